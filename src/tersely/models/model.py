"""What every transport shares: masking, the cache, retries, validation and the count of tokens."""

from __future__ import annotations

import contextlib
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from tersely.models.answers import parse_answer
from tersely.models.cache import Cache
from tersely.models.transport import Busy, Reply, Request, Transport
from tersely.support import tokens
from tersely.support.errors import ModelError
from tersely.support.secrets import mask

if TYPE_CHECKING:
    from pydantic import BaseModel

T = TypeVar("T", bound="BaseModel")

MAX_PROMPT_CHARS = 2_000_000
_PAUSES = (0.5, 2.0)  # before each new try of a busy model
_LONGEST_PAUSE = 60
_CAUSE_CHARS = 600
_SMALLEST_CONTEXT = 2048
_CONTEXT_SIZES = [_SMALLEST_CONTEXT * 2**doublings for doublings in range(10)]
_CONTEXT_SLACK = 5  # tokens that a server keeps back or adds when it cuts
_FEWEST_TOKENS = 0.7  # that any vocabulary needs for one of ours


@dataclass
class Usage:
    """What a model has been paid for, unusable answers included. Answers from the cache cost nothing."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class Model:
    def __init__(self, transport: Transport, cache: Cache | None = None, *, attempts: int = 2) -> None:
        self.usage = Usage()
        self._transport = transport
        self._cache = cache
        self._attempts = attempts

    def ask(self, prompt: str, schema: type[T]) -> T:
        """Return the answer, which fits `schema` but is still untrusted.

        Raises ModelError, or AnswerPending for a folder.
        """
        if len(prompt) > MAX_PROMPT_CHARS:
            raise ModelError(f"the prompt has {len(prompt):,} characters; the limit is {MAX_PROMPT_CHARS:,}")
        valid_text = prompt.encode(errors="replace").decode()
        request = Request(mask(valid_text), schema.model_json_schema())
        key = request.digest(self._transport.name)
        cached = self._cache.get(key) if self._cache else None
        if cached:
            with contextlib.suppress(ValueError):  # a damaged entry is a miss
                return parse_answer(cached, schema)
        return self._ask_anew(request, schema, key)

    def _ask_anew(self, first: Request, schema: type[T], key: str) -> T:
        """Ask until an answer fits the schema, and cache it under `key`. Each retry says why the last one didn't."""
        request = first
        for _ in range(self._attempts):
            reply = self._send(request)
            try:
                answer = parse_answer(reply.text, schema)
            except ValueError as error:
                fault = mask(str(error))
                request = Request(f"{first.prompt}\n\nAn earlier reply to this was rejected: {fault}", first.schema)
            else:
                if self._cache:
                    self._cache.put(key, reply.text)
                return answer
        raise self._failure(fault, reply.source)

    def _send(self, request: Request) -> Reply:
        """Get one reply and count its tokens. Raises ModelError if it is unusable, or the prompt was cut short."""
        try:
            reply = self._send_patiently(request)
        except ModelError as error:
            raise self._failure(str(error)) from None
        reported = _credible(reply.tokens)
        read, written = reported or (tokens.count(request.text), tokens.count(reply.text))
        self.usage.calls += 1
        self.usage.input_tokens += read
        self.usage.output_tokens += written
        if reply.unusable:
            raise self._failure(reply.unusable, reply.source)
        if reported and _was_cut(request.text, read):
            raise self._failure(
                f"it read only {read:,} tokens of a prompt of about {tokens.count(request.text):,}; give the model a "
                "larger context (with Ollama, OLLAMA_CONTEXT_LENGTH)"
            )
        return reply

    def _send_patiently(self, request: Request) -> Reply:
        """Send the request, and again after a pause while the model is busy, a few times at most."""
        for own_pause in _PAUSES:
            try:
                return self._transport.send(request)
            except Busy as busy:
                pause = own_pause if busy.wait is None else busy.wait
                if pause > _LONGEST_PAUSE:
                    raise
                time.sleep(pause)
        return self._transport.send(request)

    def _failure(self, cause: str, source: str = "") -> ModelError:
        """Return an error that names the model, or `source` if given, and is safe to print."""
        printable = "".join(char if char.isprintable() else " " for char in mask(cause)[:_CAUSE_CHARS])
        return ModelError(f"{source or mask(self._transport.name)}: {printable}")


def _credible(reported: tuple[int, int] | None) -> tuple[int, int] | None:
    """Return the reported counts of input and output, unless they are made up, as with 0 for a prompt."""
    if reported is None:
        return None
    read, written = reported
    return reported if read > 0 and written >= 0 else None


def _was_cut(prompt: str, read: int) -> bool:
    """Return whether a server that says it read so many tokens has silently left some of the prompt out.

    Vocabularies differ, so a count somewhat below ours proves nothing, unless it is just the size of a context.
    """
    if len(prompt) < _SMALLEST_CONTEXT:
        return False
    ours = tokens.count(prompt)
    fills_a_context = any(abs(read - size) <= _CONTEXT_SLACK for size in _CONTEXT_SIZES)
    return read < (ours if fills_a_context else _FEWEST_TOKENS * ours)
