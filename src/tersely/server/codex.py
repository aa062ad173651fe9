"""Where Codex would send its requests, and the arguments that send them to us instead. No file of Codex's changes."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from yarl import URL

from tersely.support.errors import HostError

KEY_URL = "https://api.openai.com/v1"
LOGIN_URL = "https://chatgpt.com/backend-api/codex"
_SYSTEM_FOLDER = Path(os.environ.get("PROGRAMDATA", ""), "OpenAI", "Codex") if os.name == "nt" else Path("/etc/codex")
_ELSEWHERE = ("--oss", "--remote", "--cloud")  # with these, the requests are not made through a base URL of ours


@dataclass(frozen=True)
class Upstream:
    """The only place to which requests go. OpenAI itself has one address for API keys and one for logins."""

    url: URL
    login_url: URL

    def for_request(self, headers: Mapping[str, str]) -> URL:
        """By the request, since the user may sign in while Codex runs."""
        return self.login_url if "chatgpt-account-id" in headers else self.url


@dataclass(frozen=True)
class _Option:
    """One use of an option. `end` is the index of the argument after it."""

    value: str
    end: int


class Codex:
    def __init__(self, arguments: list[str], env: Mapping[str, str], upstream: str | None = None) -> None:
        self._arguments = arguments
        self._options = arguments[: arguments.index("--")] if "--" in arguments else arguments
        for word in self._options:
            if word.partition("=")[0] in _ELSEWHERE:
                raise HostError(f"wrap can't serve Codex with {word.partition('=')[0]}; run it without wrap")
        config = self._config(Path(env.get("CODEX_HOME") or os.path.expanduser("~/.codex")))
        provider = config.get("model_provider", "openai")
        if provider != "openai" and not any(key.startswith(f"model_providers.{provider}.") for key in config):
            raise HostError(f"wrap can't redirect Codex's provider {provider!r}, as config.toml doesn't define it")
        self._setting = "openai_base_url" if provider == "openai" else f"model_providers.{provider}.base_url"
        named = upstream or config.get(self._setting)
        self.upstream = Upstream(_url(named or KEY_URL), _url(named or LOGIN_URL))
        self.folder = os.path.abspath(self._last("-C", "--cd") or ".")

    def arguments(self, base_url: str) -> list[str]:
        """Codex reads only the `-c` options of one level of subcommand, so ours goes right after the user's last."""
        at = max((option.end for option in self._find("-c", "--config")), default=0)
        # With no quotes, which a batch file on Windows would lose. Codex takes what is not TOML as a string.
        return [*self._arguments[:at], "-c", f"{self._setting}={base_url}", *self._arguments[at:]]

    def _config(self, home: Path) -> dict[str, Any]:
        """Codex's settings by dotted name. A project's own file can't name a provider, so it is not read."""
        files = [_SYSTEM_FOLDER / "config.toml"]
        if "--ignore-user-config" not in self._options:
            files.append(home / "config.toml")
        if profile := self._last("-p", "--profile"):
            files.append(home / f"{profile}.config.toml")
        config: dict[str, Any] = {}
        for path in files:
            config |= _flattened(_read(path))
        for option in self._find("-c", "--config"):
            name, _, text = option.value.partition("=")
            config |= _flattened({name.strip(): _value(text.strip())})
        return config

    def _last(self, short: str, long: str) -> str | None:
        found = self._find(short, long)
        return found[-1].value if found else None

    def _find(self, short: str, long: str) -> list[_Option]:
        found = []
        for index, word in enumerate(self._options):
            if word in (short, long):
                found += [_Option(value, index + 2) for value in self._options[index + 1 : index + 2]]
            elif word.startswith(f"{long}="):
                found.append(_Option(word.removeprefix(f"{long}="), index + 1))
            elif word.startswith(short):
                found.append(_Option(word.removeprefix(short).removeprefix("="), index + 1))
        return found


def _url(text: object) -> URL:
    problem = HostError("the upstream must be an http or https URL with no user, password, query or fragment")
    try:
        url = URL(str(text))
    except ValueError:
        raise problem from None
    if url.scheme not in ("http", "https") or not url.host or url.user or url.password or url.query or url.fragment:
        raise problem
    return url


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:  # a guess might send a key to the wrong provider
        raise HostError(f"{path}: {error}") from None


def _value(text: str) -> Any:
    """As Codex reads the value of `-c`: TOML if it is, and otherwise a string."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except ValueError:
        return text.strip("\"'")


def _flattened(table: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in table.items():
        if isinstance(value, dict):
            flat |= {f"{name}.{inner}": leaf for inner, leaf in _flattened(value).items()}
        else:
            flat[name] = value
    return flat
