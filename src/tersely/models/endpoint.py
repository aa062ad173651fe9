"""An OpenAI-compatible chat completions endpoint."""

from __future__ import annotations

import json
import os
import re
from typing import Any
from urllib.parse import SplitResult, parse_qs, urlsplit

from tersely.models.posting import Response, post
from tersely.models.transport import Busy, Reply, Request
from tersely.support.errors import ModelError
from tersely.support.secrets import MASK

_NAME_AT_URL = re.compile(r"(.*?)@(\w+://.*|localhost.*|[\w.-]+:\d+.*)")  # a model's name may hold an @ too
_AZURE_VERSION = "api-version"
_SECONDS = r"([0-9]+(?:\.[0-9]+)?)"


class Endpoint:
    def __init__(self, target: str, timeout: float) -> None:
        """`target` is `NAME` or `NAME@URL`. Each form has its own key, so OpenAI's never goes to a URL in a spec."""
        if named := _NAME_AT_URL.fullmatch(target):
            self._model = named[1]
            self._key_name = "TERSELY_API_KEY"
            url = named[2]
        else:
            self._model = target
            self._key_name = "OPENAI_API_KEY"
            url = os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1"
        base = _plain_url(url)
        if "://" in self._model or not self._model or not base:
            raise ModelError(
                "write an endpoint as openai:NAME@http(s)://HOST/PATH, with no password in the URL and no query but "
                f"?{_AZURE_VERSION}=; its key goes in {self._key_name}"
            )
        self.name = f"openai:{self._model}@{url}"
        self._url = base._replace(path=base.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions")
        self._timeout = timeout
        self._takes_schema = True

    def send(self, request: Request) -> Reply:
        key = os.environ.get(self._key_name, "").strip()
        if not key and self._url.hostname == "api.openai.com":
            raise ModelError(f"set {self._key_name}")
        if not re.fullmatch("[!-~]*", key):
            raise ModelError(f"{self._key_name} holds a space or a character that no key has")
        response = post(self._url, self._body(request), self._headers(key), self._timeout)
        if response.status == 200:
            return _reply(response.text)
        if (
            response.status in (400, 422)
            and self._takes_schema
            and re.search("(?i)format|schema|grammar", response.text)
        ):
            self._takes_schema = False  # the prompt states the schema too
            return self.send(request)
        raise self._refusal(response, key)

    def _body(self, request: Request) -> dict[str, Any]:
        body: dict[str, Any] = {"model": self._model, "messages": [{"role": "user", "content": request.text}]}
        if self._takes_schema:
            schema = {"name": "answer", "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body

    def _headers(self, key: str) -> dict[str, str]:
        if not key:
            return {}
        return {"api-key": key} if self._url.query else {"Authorization": f"Bearer {key}"}

    def _refusal(self, response: Response, key: str) -> ModelError:
        status = response.status
        hint = ""
        if status in (401, 403):
            hint = f" (check {self._key_name})"
        elif 300 <= status < 400:
            hint = " (redirects are not followed; name the final URL)"
        detail = _error_message(response.text)
        message = f"HTTP {status}{hint} {detail.replace(key, MASK) if key else detail}".strip()
        may_pass = status in (408, 429) or status >= 500
        if may_pass and "insufficient_quota" not in response.text:
            return Busy(message, _wait(response))
        return ModelError(message)


def _plain_url(url: str) -> SplitResult | None:
    """The URL's parts, unless it is malformed or could hold a secret."""
    try:
        parts = urlsplit(url)
        is_reachable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return None
    has_other_query = bool(parts.query) and list(parse_qs(parts.query, keep_blank_values=True)) != [_AZURE_VERSION]
    return parts if is_reachable and "@" not in parts.netloc and not has_other_query else None


def _error_message(body: str) -> str:
    try:
        data = json.loads(body)
        error = (data[0] if isinstance(data, list) else data)["error"]  # Gemini sends a list of one
        return str(error["message"] if isinstance(error, dict) else error)
    except (ValueError, LookupError, TypeError, RecursionError):
        return body


def _wait(response: Response) -> float | None:
    """The pause that the server asks for, in seconds."""
    if found := re.fullmatch(_SECONDS, response.headers.get("retry-after-ms", "")):
        return float(found[1]) / 1000
    found = re.fullmatch(_SECONDS, response.headers.get("retry-after", ""))
    found = found or re.search(rf'"retryDelay"\s*:\s*"{_SECONDS}s"', response.text)  # Gemini's way
    return float(found[1]) if found else None


def _reply(body: str) -> Reply:
    try:
        data = json.loads(body)
        choice = data["choices"][0]
        text = _text(choice["message"].get("content") or "")
        usage = data.get("usage") or {}
        read = usage.get("prompt_tokens")
        written = usage.get("completion_tokens")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise ModelError("the reply is not a chat completion; check the URL, which often ends in /v1") from None
    if isinstance(read, int) and isinstance(written, int) and read > 0 and written >= 0:
        return Reply(text, tokens=(read, written), unusable=_why_unusable(choice))
    return Reply(text, unusable=_why_unusable(choice))


def _text(content: Any) -> str:
    return content if isinstance(content, str) else "".join(part["text"] for part in content if part["type"] == "text")


def _why_unusable(choice: dict[str, Any]) -> str:
    refusal = choice["message"].get("refusal")
    if refusal or choice.get("finish_reason") == "content_filter":
        return f"the model refused. {refusal or ''}".strip()
    if choice.get("finish_reason") == "length":
        return "the reply was cut off at the model's limit of tokens"
    return ""
