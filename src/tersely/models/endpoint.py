"""An OpenAI-compatible chat completions endpoint."""

from __future__ import annotations

import json
import os
import re
import time
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from tersely.models.transport import MAX_REPLY_BYTES, Busy, Reply, Request
from tersely.support.errors import ModelError
from tersely.support.secrets import MASK

if TYPE_CHECKING:
    from openai import APIStatusError


class Endpoint:
    def __init__(self, target: str, timeout: float) -> None:
        """`target` is `NAME` or `NAME@URL`. Each form has its own key, so OpenAI's never goes to a URL in a spec."""
        if named := re.fullmatch(r"(.*?)@(\w+://.*|localhost.*|[\w.-]+:\d+.*)", target):
            self._model, self._url, self._key_name = named[1], named[2], "TERSELY_API_KEY"
        else:
            self._model, self._key_name = target, "OPENAI_API_KEY"
            self._url = os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1"
        if "://" in self._model or not self._model or not _plain_url(self._url):
            raise ModelError(
                "write an endpoint as openai:NAME@http(s)://HOST/PATH, with no password or query in the URL; "
                f"its key goes in {self._key_name}"
            )
        self.name = f"openai:{self._model}@{self._url}"
        self._timeout = timeout
        self._takes_schema = True

    def send(self, request: Request) -> Reply:
        import openai

        key = os.environ.get(self._key_name, "").strip()
        if not key and urlsplit(self._url).hostname == "api.openai.com":
            raise ModelError(f"set {self._key_name}")
        if not re.fullmatch("[!-~]*", key):
            raise ModelError(f"{self._key_name} holds a space or a character that no key has")
        try:
            return _reply(self._post(request, key))
        except openai.APIStatusError as error:
            if error.status_code in (400, 422) and self._takes_schema and _about_schema(error):
                self._takes_schema = False  # the prompt states the schema too
                return self.send(request)
            raise self._refusal(error, key) from None
        except ModelError:
            raise
        except Exception as error:  # the SDK wraps its HTTP library's errors only until the body starts
            if "Timeout" in type(error).__name__:
                raise ModelError(f"no reply within {self._timeout:g} s") from None
            raise Busy(f"the connection failed ({error.__cause__ or error})") from None

    def _post(self, request: Request, key: str) -> bytes:
        import openai

        local = urlsplit(self._url).hostname in ("localhost", "127.0.0.1", "::1")
        http = openai.DefaultHttpxClient(follow_redirects=False, trust_env=not local)
        body: dict[str, Any] = {"model": self._model, "messages": [{"role": "user", "content": request.text}]}
        if self._takes_schema:
            body["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "answer", "schema": request.schema},
            }
        deadline = time.monotonic() + self._timeout
        with openai.OpenAI(
            api_key=key or "none", base_url=self._url, timeout=self._timeout, max_retries=0, http_client=http
        ) as client:
            headers: dict[str, Any] = {}
            if self._key_name != "OPENAI_API_KEY":  # the SDK adds the OpenAI account's headers from the environment
                general = ("accept", "authorization", "content-type", "user-agent")
                headers = {name: openai.Omit() for name in client.default_headers if name.lower() not in general}
            headers["Authorization"] = f"Bearer {key}" if key else openai.Omit()
            with client.chat.completions.with_streaming_response.create(**body, extra_headers=headers) as response:
                data = bytearray()
                for chunk in response.iter_bytes():
                    data += chunk
                    if time.monotonic() > deadline:
                        raise TimeoutError
                    if len(data) > MAX_REPLY_BYTES:
                        raise ModelError(f"the reply is over the limit of {MAX_REPLY_BYTES:,} bytes")
                return bytes(data)

    def _refusal(self, error: APIStatusError, key: str) -> ModelError:
        status = error.status_code
        detail = str(error.body.get("message", error.body) if isinstance(error.body, dict) else error.body or "")
        hint = f" (check {self._key_name})" if status in (401, 403) else ""
        if 300 <= status < 400:
            hint = " (redirects are not followed; name the final URL)"
        message = f"HTTP {status}{hint} {detail.replace(key, MASK) if key else detail}".strip()
        if (status in (408, 429) or status >= 500) and error.code != "insufficient_quota":
            wait = error.response.headers.get("retry-after", "")
            return Busy(message, float(wait) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", wait) else None)
        return ModelError(message)


def _plain_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        reachable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return False
    return bool(reachable) and "@" not in parts.netloc and not parts.query


def _about_schema(error: APIStatusError) -> bool:
    return bool(re.search("(?i)format|schema|grammar", str(error.body)))


def _reply(body: bytes) -> Reply:
    try:
        data = json.loads(body)
        choice = data["choices"][0]
        text, refusal = choice["message"].get("content") or "", choice["message"].get("refusal")
        if isinstance(text, list):
            text = "".join(part["text"] for part in text if part["type"] == "text")
        if not isinstance(text, str):
            raise TypeError
        usage = data.get("usage") or {}
        read, written = usage.get("prompt_tokens"), usage.get("completion_tokens")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise ModelError("the reply is not a chat completion; check the URL, which often ends in /v1") from None
    unusable = ""
    if refusal or choice.get("finish_reason") == "content_filter":
        unusable = f"the model refused. {refusal or ''}".strip()
    elif choice.get("finish_reason") == "length":
        unusable = "the reply was cut off at the model's limit of tokens"
    if isinstance(read, int) and isinstance(written, int) and read > 0 and written >= 0:
        return Reply(text, tokens=(read, written), unusable=unusable)
    return Reply(text, unusable=unusable)
