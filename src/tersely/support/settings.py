"""The few settings: `TERSELY_<NAME>` first, then `config.toml` in the home folder, then the default.

Nothing is read from the project folder, so a cloned repository can't change what an agent sees.
"""

from __future__ import annotations

import json
import os
from contextlib import suppress

from tersely.support.errors import SettingsError

_SWITCH = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False, "off": False}
_CHOICES = {"evolve": ("full", "task", "pool", "off"), "critical": ("lines", "whole")}
NAMES = ("off", "model", "pool", "bundled_rules", "evolve", "critical", "cache_prices", "age")


class Settings:
    off = False
    model = ""
    pool = ""
    bundled_rules = True
    evolve = "full"
    critical = "lines"
    age = False
    cache_prices = (0.1, 1.25)  # of a cached token read and written, where a plain input token costs 1

    def __init__(self, home: str | os.PathLike[str] | None = None, **overrides: object) -> None:
        self.home = os.path.abspath(os.path.expanduser(home or os.environ.get("TERSELY_HOME") or "~/.tersely"))
        path = os.path.join(self.home, "config.toml")
        for name, value in _read(path).items():
            self._set(name, value, path)
        for name in NAMES:
            if value := os.environ.get(variable := f"TERSELY_{name.upper()}", "").strip():
                self._set(name, value, variable)
        for name, value in overrides.items():
            self._set(name, value, "Settings()")

    @classmethod
    def switched_off(cls) -> Settings:
        """For going on when the real settings can't be read."""
        settings = cls.__new__(cls)
        settings.home, settings.off = "", True
        return settings

    def _set(self, name: str, value: object, source: str) -> None:
        if name not in NAMES:
            raise SettingsError(f"{source}: unknown setting {name!r}; the settings are {', '.join(NAMES)}")
        try:
            setattr(self, name, _parse(name, value))
        except ValueError as error:
            given = "" if name in ("pool", "model") else f", not {value!r}"  # these may hold a password
            raise SettingsError(f"{source}: {name} must be {error}{given}") from None


def _parse(name: str, value: object) -> object:
    word = str(value).strip().lower()
    if name in _CHOICES:
        if word not in _CHOICES[name]:
            raise ValueError("one of " + ", ".join(_CHOICES[name]))
        return word
    if name in ("off", "bundled_rules", "age"):
        if word not in _SWITCH:
            raise ValueError("1 or 0")
        return _SWITCH[word]
    if name == "cache_prices":
        prices = [part.strip() for part in word.strip("[]()").split(",")]
        if len(prices) != 2 or not all(price.replace(".", "", 1).isdecimal() for price in prices):
            raise ValueError("two numbers, the prices of a cache read and a cache write, such as 0.1,1.25")
        return float(prices[0]), float(prices[1])
    if not isinstance(value, str):
        raise ValueError("a string")
    return value.strip()


def _read(path: str) -> dict[str, object]:
    if not os.path.isfile(path):
        return {}
    try:
        with open(path, encoding="utf-8-sig") as file:
            return _parsed(file.read(), os.path.join(os.path.dirname(path), "config.cache"))
    except UnicodeDecodeError:
        raise SettingsError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (OSError, ValueError, RecursionError) as error:
        raise SettingsError(f"{path}: {error}") from None


def _parsed(text: str, cache: str) -> dict[str, object]:
    """Loading the TOML parser would double the time of an idle hook, so the last result is kept with its text."""
    with suppress(OSError, ValueError, TypeError), open(cache, "rb") as file:
        source, values = json.load(file)
        if source == text:
            return dict(values)
    import tomllib

    values = tomllib.loads(text)
    with suppress(OSError, TypeError), open(os.open(cache, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(json.dumps([text, values]).encode())
    return dict(values)
