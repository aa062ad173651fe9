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


def _switch(value: object) -> bool:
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


def _age(value: object) -> Age:
    if str(value).strip().lower() == Age.COLD:
        return Age.COLD
    try:
        return Age.ALWAYS if _switch(value) else Age.NEVER
    except ValueError:
        raise ValueError("cold, 1 or 0") from None


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("a string")
    return value.strip()


def _one_of(*choices: str) -> Callable[[object], str]:
    def parse(value: object) -> str:
        word = str(value).strip().lower()
        if word not in choices:
            raise ValueError("one of " + ", ".join(choices))
        return word

    return parse


def _prices(value: object) -> tuple[float, float]:
    number = r"\s*(\d+\.?\d*|\.\d+)\s*"
    pair = str(value).strip().strip("[]()")  # a TOML list, a tuple or plain text
    found = re.fullmatch(f"{number},{number}", pair)
    if not found:
        raise ValueError("two numbers, the prices of a cache read and a cache write, such as 0.1,1.25")
    return float(found[1]), float(found[2])


_PARSERS: dict[str, Callable[[object], object]] = {
    "off": _switch,
    "age": _age,
    "model": _text,
    "pool": _text,
    "bundled_rules": _switch,
    "evolve": _one_of("full", "task", "pool", "off"),
    "critical": _one_of("lines", "whole"),
    "cache_prices": _prices,
}
NAMES = tuple(_PARSERS)
_MAY_HOLD_A_PASSWORD = ("pool", "model")


class Settings:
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
        """Read the file, then the environment, then `overrides`. The resident passes its caller's `env`."""
        env = os.environ if env is None else env
        self.home = home_folder(env, home)
        path = os.path.join(self.home, "config.toml")
        for name, value in _read(path).items():
            self._set(name, value, path)
        for name in NAMES:
            variable = f"TERSELY_{name.upper()}"
            if env.get(variable, "").strip():
                self._set(name, env[variable], variable)
        for name, value in overrides.items():
            self._set(name, value, "Settings()")

    @property
    def ages(self) -> bool:
        return self.age is not Age.NEVER

    @property
    def ages_warm(self) -> bool:
        return self.age is Age.ALWAYS

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Settings) and vars(self) == vars(other)

    @classmethod
    def switched_off(cls) -> Settings:
        """Settings that pass every result through, for when the real ones can't be read."""
        settings = cls.__new__(cls)
        settings.home = ""
        settings.off = True
        return settings

    def _set(self, name: str, value: object, source: str) -> None:
        """Parse and set one value. An error names its `source`."""
        if name not in NAMES:
            raise SettingsError(f"{source}: unknown setting {name!r}; the settings are {', '.join(NAMES)}")
        try:
            setattr(self, name, _PARSERS[name](value))
        except ValueError as error:
            given = "" if name in _MAY_HOLD_A_PASSWORD else f", not {value!r}"
            raise SettingsError(f"{source}: {name} must be {error}{given}") from None


def home_folder(env: Mapping[str, str], given: str | os.PathLike[str] | None = None) -> str:
    """The state folder, as a process with this environment finds it."""
    path = os.fspath(given or env.get("TERSELY_HOME") or "~/.tersely")
    user_home = env.get("USERPROFILE" if os.name == "nt" else "HOME")
    is_in_user_home = path == "~" or path.startswith(("~/", "~" + os.sep))
    if user_home and is_in_user_home:
        path = os.path.join(user_home, "." + path.removeprefix("~"))
    return os.path.abspath(os.path.expanduser(path))


def _read(path: str) -> dict[str, object]:
    """The values in the settings file, if there is one."""
    if not os.path.isfile(path):
        return {}
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise SettingsError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (OSError, ValueError, RecursionError) as error:
        raise SettingsError(f"{path}: {error}") from None
