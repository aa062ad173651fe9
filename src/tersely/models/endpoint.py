"""An OpenAI-compatible chat completions endpoint."""

from __future__ import annotations

import json
import os
import re
from http import HTTPStatus
from typing import Any
from urllib.parse import SplitResult, parse_qs, urlsplit

from tersely.models.posting import Response, post
from tersely.models.transport import Busy, Reply, Request
from tersely.support.errors import ModelError
from tersely.support.secrets import MASK

# A model's name may hold an @ too, so what follows must look like an address: a URL, localhost, or a host and a port.
_NAME_AT_URL = re.compile(r"(?P<name>.*?)@(?P<url>\w+://.*|localhost.*|[\w.-]+:\d+.*)")
_KEY = re.compile("[!-~]*")  # printable ASCII without spaces
_ABOUT_SCHEMA = re.compile("(?i)format|schema|grammar")  # in the error of a server that takes no `response_format`
_AZURE_VERSION = "api-version"
_NUMBER = r"([0-9]+(?:\.[0-9]+)?)"  # 2 or 0.5
_GEMINI_DELAY = re.compile(rf'"retryDelay"\s*:\s*"{_NUMBER}s"')  # in the body of Gemini's 429


class Endpoint:
    def __init__(self, target: str, timeout: float) -> None:
        """Prepare to ask the model `target`, which is `NAME` or `NAME@URL`.

        The second form reads its key from TERSELY_API_KEY, so that the user's OpenAI key is never sent to that URL.
        """
        name_at_url = _NAME_AT_URL.fullmatch(target)
        if name_at_url:
            self._model = name_at_url["name"]
            self._key_name = "TERSELY_API_KEY"
            url = name_at_url["url"]
        else:
            self._model = target
            self._key_name = "OPENAI_API_KEY"
            url = os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1"
        base = _parse_safe_url(url)
        is_model_name = self._model != "" and "://" not in self._model
        if not is_model_name or not base:
            raise ModelError(
                "write an endpoint as openai:NAME@http(s)://HOST/PATH, with no password in the URL and no query but "
                f"?{_AZURE_VERSION}=; its key goes in {self._key_name}"
            )
        self.name = f"openai:{self._model}@{url}"
        base_path = base.path.rstrip("/").removesuffix("/chat/completions")
        self._url = base._replace(path=f"{base_path}/chat/completions")
        self._timeout = timeout
        self._supports_schema = True

    def send(self, request: Request) -> Reply:
        """Post the request. If the server rejects `response_format`, post again without it."""
        key = self._api_key()
        response = post(self._url, self._body(request), self._headers(key), self._timeout)
        if response.status == HTTPStatus.OK:
            return _parse_reply(response.text)
        if self._supports_schema and _refuses_schema(response):
            self._supports_schema = False  # the prompt states the schema too
            return self.send(request)
        raise self._error_for(response, key)

    def _api_key(self) -> str:
        """Return the API key from the environment. It may be empty for any server but OpenAI's."""
        key = os.environ.get(self._key_name, "").strip()
        if not key and self._url.hostname == "api.openai.com":
            raise ModelError(f"set {self._key_name}")
        if not _KEY.fullmatch(key):
            raise ModelError(f"{self._key_name} holds a space or a character that no key has")
        return key

    def _body(self, request: Request) -> dict[str, Any]:
        """Return the JSON to post: one message, and the answer's schema if the server takes one."""
        body: dict[str, Any] = {"model": self._model, "messages": [{"role": "user", "content": request.text}]}
        if self._supports_schema:
            schema = {"name": "answer", "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body

    def _headers(self, key: str) -> dict[str, str]:
        """Return the header that carries the API key, if there is a key."""
        if not key:
            return {}
        is_azure = bool(self._url.query)  # only Azure's `?api-version=` is allowed as a query
        return {"api-key": key} if is_azure else {"Authorization": f"Bearer {key}"}

    def _error_for(self, response: Response, key: str) -> ModelError:
        """Return the error for a request that failed, with the key masked. It is Busy if another try may work."""
        hint = ""
        if response.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            hint = f" (check {self._key_name})"
        elif 300 <= response.status < 400:
            hint = " (redirects are not followed; name the final URL)"
        detail = _error_message(response.text)
        if key:
            detail = detail.replace(key, MASK)
        message = f"HTTP {response.status}{hint} {detail}".strip()
        return Busy(message, _retry_delay(response)) if _is_temporary(response) else ModelError(message)


def _refuses_schema(response: Response) -> bool:
    is_bad_request = response.status in (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)
    return is_bad_request and bool(_ABOUT_SCHEMA.search(response.text))


def _is_temporary(response: Response) -> bool:
    """Return whether the failure may pass: a timeout, a rate limit or a fault of the server, but no spent quota."""
    if "insufficient_quota" in response.text:
        return False
    is_server_fault = response.status >= HTTPStatus.INTERNAL_SERVER_ERROR
    return is_server_fault or response.status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


def _parse_safe_url(url: str) -> SplitResult | None:
    """Return the URL's parts; None if it is malformed, or has a password or a query that could hold a secret."""
    try:
        parts = urlsplit(url)
        is_reachable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return None
    has_credentials = "@" in parts.netloc
    query_names = list(parse_qs(parts.query, keep_blank_values=True))
    is_query_allowed = not parts.query or query_names == [_AZURE_VERSION]
    return parts if is_reachable and is_query_allowed and not has_credentials else None


def _error_message(body: str) -> str:
    """Return the message in an error's JSON, or the whole body if it has another form."""
    try:
        data = json.loads(body)
        if isinstance(data, list):  # Gemini sends a list of one
            data = data[0]
        error = data["error"]
        return str(error["message"] if isinstance(error, dict) else error)
    except (ValueError, LookupError, TypeError, RecursionError):
        return body


def _retry_delay(response: Response) -> float | None:
    """Return the seconds that the server asks to wait before a retry; None if it names none."""
    milliseconds = re.fullmatch(_NUMBER, response.headers.get("retry-after-ms", ""))
    if milliseconds:
        return float(milliseconds[1]) / 1000
    seconds = re.fullmatch(_NUMBER, response.headers.get("retry-after", "")) or _GEMINI_DELAY.search(response.text)
    return float(seconds[1]) if seconds else None


def _parse_reply(body: str) -> Reply:
    """Return the reply in a chat completion. Raises ModelError if the body is something else."""
    try:
        data = json.loads(body)
        choice = data["choices"][0]
        text = _content_text(choice["message"].get("content") or "")
        usage = data.get("usage") or {}
        input_tokens = usage.get("prompt_tokens")
        output_tokens = usage.get("completion_tokens")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise ModelError("the reply is not a chat completion; check the URL, which often ends in /v1") from None
    return Reply(text, tokens=_token_counts(input_tokens, output_tokens), unusable=_why_unusable(choice))


def _token_counts(input_tokens: object, output_tokens: object) -> tuple[int, int] | None:
    """Return the counts of input and output, unless the server left them out."""
    if isinstance(input_tokens, int) and isinstance(output_tokens, int):
        return input_tokens, output_tokens
    return None


def _content_text(content: Any) -> str:
    """Return the text of a message's content, which is a string or a list of parts."""
    return content if isinstance(content, str) else "".join(part["text"] for part in content if part["type"] == "text")


def _why_unusable(choice: dict[str, Any]) -> str:
    """Return why the reply can't be used, if the model refused or was cut off; else empty."""
    refusal = choice["message"].get("refusal")
    if refusal or choice.get("finish_reason") == "content_filter":
        return f"the model refused. {refusal or ''}".strip()
    if choice.get("finish_reason") == "length":
        return "the reply was cut off at the model's limit of tokens"
    return ""
