"""The few settings: `TERSELY_<NAME>` first, then `config.toml` in the home folder, then the default.

Nothing is read from the project folder, so a cloned repository can't change what an agent sees.
"""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Callable, Mapping
from enum import StrEnum
from pathlib import Path

from tersely.support.errors import SettingsError


def _parse_bool(value: object) -> bool:
    """Parse a word like `1`, `no` or `on`. A ValueError names what is expected."""
    word = str(value).strip().lower()
    if word in ("1", "true", "yes", "on"):
        return True
    if word in ("0", "false", "no", "off"):
        return False
    raise ValueError("1 or 0")


class Age(StrEnum):
    """When hooks, plugins and the proxy age old results."""

    NEVER = "0"
    COLD = "cold"  # only once the prompt cache has expired, when a rewrite is free
    ALWAYS = "1"  # also on a warm cache, where that pays


def _parse_age(value: object) -> Age:
    """Parse `cold`, or else a word for on or off. A ValueError names what is expected."""
    if str(value).strip().lower() == Age.COLD:
        return Age.COLD
    try:
        return Age.ALWAYS if _parse_bool(value) else Age.NEVER
    except ValueError:
        raise ValueError("cold, 1 or 0") from None


def _parse_text(value: object) -> str:
    """Return a string without the spaces around it. A ValueError names what is expected."""
    if not isinstance(value, str):
        raise ValueError("a string")
    return value.strip()


def _choice_parser(*choices: str) -> Callable[[object], str]:
    """Return a parser that accepts one of `choices`, in any case. Its ValueError names what is expected."""

    def parse(value: object) -> str:
        word = str(value).strip().lower()
        if word not in choices:
            raise ValueError("one of " + ", ".join(choices))
        return word

    return parse


def _parse_prices(value: object) -> tuple[float, float]:
    """Parse the prices of a cache read and a cache write, like `0.1,1.25`. A ValueError names what is expected."""
    number = r"\s*(\d+\.?\d*|\.\d+)\s*"
    pair = str(value).strip().strip("[]()")  # a TOML list, a tuple or plain text
    found = re.fullmatch(f"{number},{number}", pair)
    if not found:
        raise ValueError("two numbers, the prices of a cache read and a cache write, such as 0.1,1.25")
    return float(found[1]), float(found[2])


_PARSERS: dict[str, Callable[[object], object]] = {
    "off": _parse_bool,
    "age": _parse_age,
    "model": _parse_text,
    "pool": _parse_text,
    "bundled_rules": _parse_bool,
    "evolve": _choice_parser("full", "task", "pool", "off"),
    "critical": _choice_parser("lines", "whole"),
    "cache_prices": _parse_prices,
}
NAMES = tuple(_PARSERS)
_MAY_HOLD_A_PASSWORD = ("pool", "model")


class Settings:
    """The settings in force. The class attributes are the defaults."""

    off = False
    age = Age.COLD
    model = ""
    pool = ""
    bundled_rules = True
    evolve = "full"
    critical = "lines"
    cache_prices: tuple[float, float] | None = None  # of a cached token read and written; a plain one costs 1

    def __init__(
        self, home: str | os.PathLike[str] | None = None, *, env: Mapping[str, str] | None = None, **overrides: object
    ) -> None:
        """Read `config.toml`, then the `TERSELY_*` variables, then `overrides`. A later source wins.

        `env` is this process's environment by default. The background process passes that of the caller that it serves.
        """
        env = os.environ if env is None else env
        self.home = home_folder(env, home)
        path = os.path.join(self.home, "config.toml")
        for name, value in _read_config(path).items():
            self._set(name, value, path)
        for name in NAMES:
            variable = f"TERSELY_{name.upper()}"
            if env.get(variable, "").strip():
                self._set(name, env[variable], variable)
        for name, value in overrides.items():
            self._set(name, value, "Settings()")

    @property
    def ages(self) -> bool:
        """Return whether old tool results are ever replaced by summaries."""
        return self.age is not Age.NEVER

    @property
    def ages_warm(self) -> bool:
        """Return whether old tool results are replaced by summaries even while the prompt cache is warm."""
        return self.age is Age.ALWAYS

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Settings) and vars(self) == vars(other)

    @classmethod
    def switched_off(cls) -> Settings:
        """Return settings that pass every result through, for when the real ones can't be read."""
        settings = cls.__new__(cls)  # skip __init__, which reads the settings file
        settings.home = ""
        settings.off = True
        return settings

    def _set(self, name: str, value: object, source: str) -> None:
        """Parse and set one setting. `source` is the file or variable that gave it, for error messages."""
        if name not in NAMES:
            raise SettingsError(f"{source}: unknown setting {name!r}; the settings are {', '.join(NAMES)}")
        try:
            setattr(self, name, _PARSERS[name](value))
        except ValueError as expected:  # each parser's message says what it expects, such as "1 or 0"
            given = "" if name in _MAY_HOLD_A_PASSWORD else f", not {value!r}"
            raise SettingsError(f"{source}: {name} must be {expected}{given}") from None


def home_folder(env: Mapping[str, str], given: str | os.PathLike[str] | None = None) -> str:
    """Return the absolute path of tersely's data folder: `given`, or `TERSELY_HOME` in `env`, or `~/.tersely`."""
    path = os.fspath(given or env.get("TERSELY_HOME") or "~/.tersely")
    user_home = env.get("USERPROFILE" if os.name == "nt" else "HOME")
    is_in_user_home = path == "~" or path.startswith(("~/", "~" + os.sep))
    if user_home and is_in_user_home:  # expanduser would use this process's environment, and not `env`
        path = os.path.join(user_home, "." + path.removeprefix("~"))
    return os.path.abspath(os.path.expanduser(path))


def _read_config(path: str) -> dict[str, object]:
    """Return the values in the TOML file at `path`, or {} if there is no such file."""
    if not os.path.isfile(path):
        return {}
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise SettingsError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (OSError, ValueError, RecursionError) as error:
        raise SettingsError(f"{path}: {error}") from None
