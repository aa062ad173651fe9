"""Where Codex would send its requests, and the arguments that send them to us instead. No file of Codex's changes."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

from yarl import URL

from tersely.catalog import host_named
from tersely.support.errors import HostError

KEY_URL = "https://api.openai.com/v1"
LOGIN_URL = "https://chatgpt.com/backend-api/codex"
_SYSTEM_FOLDER = Path(os.environ.get("PROGRAMDATA", ""), "OpenAI", "Codex") if os.name == "nt" else Path("/etc/codex")
# With these, Codex's requests don't go through the base URL that `wrap` sets.
_UNSUPPORTED_OPTIONS = ("--oss", "--remote", "--cloud")


@dataclass(frozen=True)
class Upstream:
    """The only place to which requests go. OpenAI itself has one address for API keys and one for logins."""

    url: URL
    login_url: URL

    def for_request(self, headers: Mapping[str, str]) -> URL:
        """Return the address for one request. It is chosen each time, since the user may sign in while Codex runs."""
        return self.login_url if "chatgpt-account-id" in headers else self.url


@dataclass(frozen=True)
class _Option:
    """One use of an option. `end` is the index of the argument after it."""

    value: str
    end: int


class Codex:
    """One run of Codex: its provider and working folder, by its arguments and settings."""

    def __init__(self, arguments: list[str], env: Mapping[str, str], upstream: str | None = None) -> None:
        self._arguments = arguments
        self._options = list(takewhile(lambda word: word != "--", arguments))  # no option follows a `--`
        self._check_options()
        config = self._load_config(host_named("codex").user_folder(env))
        self._url_setting = _base_url_setting(config)
        custom_url = upstream or config.get(self._url_setting)
        self.upstream = Upstream(_parse_upstream(custom_url or KEY_URL), _parse_upstream(custom_url or LOGIN_URL))
        self.folder = os.path.abspath(self._last_value("-C", "--cd") or ".")

    def redirected_arguments(self, base_url: str) -> list[str]:
        """Return the user's arguments, with one more that sends the requests to `base_url`."""
        # Codex reads only the `-c` options of one level of subcommand, so ours goes right after the user's last.
        insert_at = max((option.end for option in self._find_option("-c", "--config")), default=0)
        # With no quotes, which a batch file on Windows would lose. Codex takes what is not TOML as a string.
        return [*self._arguments[:insert_at], "-c", f"{self._url_setting}={base_url}", *self._arguments[insert_at:]]

    def _check_options(self) -> None:
        """Raise HostError for an option with which Codex's requests would not come to us."""
        for word in self._options:
            name, _, _ = word.partition("=")
            if name in _UNSUPPORTED_OPTIONS:
                raise HostError(f"wrap can't serve Codex with {name}; run it without wrap")

    def _load_config(self, home: Path) -> dict[str, Any]:
        """Merge Codex's config files and `-c` options into one dict with dotted keys.

        A project's own config can't choose a provider, so it is not read.
        """
        files = [_SYSTEM_FOLDER / "config.toml"]
        if "--ignore-user-config" not in self._options:
            files.append(home / "config.toml")
        if profile := self._last_value("-p", "--profile"):
            files.append(home / f"{profile}.config.toml")
        config: dict[str, Any] = {}
        for path in files:
            config |= _flattened(_read_toml(path))
        for option in self._find_option("-c", "--config"):
            name, _, text = option.value.partition("=")
            config |= _flattened({name.strip(): _parse_config_value(text.strip())})
        return config

    def _last_value(self, short: str, long: str) -> str | None:
        """Return the value that an option was last given, if any."""
        found = self._find_option(short, long)
        return found[-1].value if found else None

    def _find_option(self, short: str, long: str) -> list[_Option]:
        """Each use of an option, spelt `-c X`, `--config X`, `--config=X`, `-cX` or `-c=X`."""
        found = []
        for index, word in enumerate(self._options):
            following = index + 1
            if word in (short, long):
                if following < len(self._options):
                    found.append(_Option(self._options[following], end=following + 1))
            elif word.startswith(f"{long}="):
                found.append(_Option(word.removeprefix(f"{long}="), end=following))
            elif word.startswith(short):
                found.append(_Option(word.removeprefix(short).removeprefix("="), end=following))
        return found


def _base_url_setting(config: dict[str, Any]) -> str:
    """Return the name of the setting that holds the chosen provider's address."""
    provider = config.get("model_provider", "openai")
    if provider == "openai":
        return "openai_base_url"
    section = f"model_providers.{provider}."
    if not any(name.startswith(section) for name in config):
        raise HostError(f"wrap can't redirect Codex's provider {provider!r}, as config.toml doesn't define it")
    return f"{section}base_url"


def _parse_upstream(text: object) -> URL:
    """Parse the upstream's address. Raises HostError unless it is a plain web address."""
    problem = HostError("the upstream must be an http or https URL with no user, password, query or fragment")
    try:
        url = URL(str(text))
    except ValueError:
        raise problem from None
    is_web_address = url.scheme in ("http", "https") and url.host
    has_extras = url.user or url.password or url.query or url.fragment
    if not is_web_address or has_extras:
        raise problem
    return url


def _read_toml(path: Path) -> dict[str, Any]:
    """Parse a TOML file. A missing one is empty."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:  # a guess might send a key to the wrong provider
        raise HostError(f"{path}: {error}") from None


def _parse_config_value(text: str) -> Any:
    """Parse the value of `-c` as Codex does: as TOML if it is, and otherwise as a string."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except ValueError:
        return text.strip("\"'")


def _flattened(table: dict[str, Any]) -> dict[str, Any]:
    """Flatten a nested table into dotted keys: {"a": {"b": 1}} gives {"a.b": 1}."""
    flat: dict[str, Any] = {}
    for name, value in table.items():
        if isinstance(value, dict):
            flat |= {f"{name}.{inner}": leaf for inner, leaf in _flattened(value).items()}
        else:
            flat[name] = value
    return flat
