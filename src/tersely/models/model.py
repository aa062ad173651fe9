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
_LONGEST_PAUSE = 60  # seconds
_CAUSE_CHARS = 600  # of a failure's cause, in its error
_SMALLEST_CONTEXT = 2048
_CONTEXT_SIZES = [_SMALLEST_CONTEXT * 2**doublings for doublings in range(10)]
_CONTEXT_SLACK = 5  # tokens that a server keeps back or adds when it cuts
_LOWEST_TOKEN_RATIO = 0.7  # of another tokenizer's count to tersely's, for the same text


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
    """Asks a transport for answers that fit a schema, with the prompt's secrets masked."""

    def __init__(self, transport: Transport, cache: Cache | None = None, *, attempts: int = 2) -> None:
        """`attempts` is how often to ask for one answer, while the replies don't fit its schema."""
        self.usage = Usage()
        self._transport = transport
        self._cache = cache
        self._attempts = attempts

    def ask(self, prompt: str, schema: type[T]) -> T:
        """Ask the model, or the cache, and return the answer as `schema`. Its content is still untrusted.

        Raises ModelError, or AnswerPending if the model is an `--ask` folder that has no answer yet.
        """
        if len(prompt) > MAX_PROMPT_CHARS:
            raise ModelError(f"the prompt has {len(prompt):,} characters; the limit is {MAX_PROMPT_CHARS:,}")
        valid_text = prompt.encode(errors="replace").decode()  # lone surrogates can't be sent
        request = Request(mask(valid_text), schema.model_json_schema())
        key = request.digest(self._transport.name)
        cached = self._cache.get(key) if self._cache else None
        if cached:
            with contextlib.suppress(ValueError):  # a damaged entry is a miss
                return parse_answer(cached, schema)
        return self._ask_until_valid(request, schema, key)

    def _ask_until_valid(self, original: Request, schema: type[T], key: str) -> T:
        """Ask until an answer fits the schema, and cache it under `key`. A retry tells the model what was wrong."""
        request = original
        for _ in range(self._attempts):
            reply = self._send(request)
            try:
                answer = parse_answer(reply.text, schema)
            except ValueError as error:
                problem = mask(str(error))
                prompt = f"{original.prompt}\n\nAn earlier reply to this was rejected: {problem}"
                request = Request(prompt, original.schema)
            else:
                if self._cache:
                    self._cache.put(key, reply.text)
                return answer
        raise self._error(problem, reply.source)

    def _send(self, request: Request) -> Reply:
        """Get one reply and count its tokens. Raises ModelError if it is unusable, or the prompt was cut short."""
        try:
            reply = self._send_with_retries(request)
        except ModelError as error:
            raise self._error(str(error)) from None
        reported = _plausible_counts(reply.tokens)
        if reported:
            input_tokens, output_tokens = reported
        else:
            input_tokens = tokens.count(request.text)
            output_tokens = tokens.count(reply.text)
        self.usage.calls += 1
        self.usage.input_tokens += input_tokens
        self.usage.output_tokens += output_tokens
        if reply.unusable:
            raise self._error(reply.unusable, reply.source)
        if reported and _was_prompt_truncated(request.text, input_tokens):
            raise self._error(
                f"it read only {input_tokens:,} tokens of a prompt of about {tokens.count(request.text):,}; "
                "give the model a larger context (with Ollama, OLLAMA_CONTEXT_LENGTH)"
            )
        return reply

    def _send_with_retries(self, request: Request) -> Reply:
        """Send the request, and again after a pause while the model is busy, a few times at most."""
        for default_pause in _PAUSES:
            try:
                return self._transport.send(request)
            except Busy as busy:
                pause = default_pause if busy.wait is None else busy.wait
                if pause > _LONGEST_PAUSE:
                    raise
                time.sleep(pause)
        return self._transport.send(request)

    def _error(self, cause: str, source: str = "") -> ModelError:
        """Return a ModelError with secrets masked. It starts with `source`, or else with the name of the model."""
        printable = "".join(char if char.isprintable() else " " for char in mask(cause)[:_CAUSE_CHARS])
        return ModelError(f"{source or mask(self._transport.name)}: {printable}")


def _plausible_counts(reported: tuple[int, int] | None) -> tuple[int, int] | None:
    """Return the input and output tokens that a server reported; None if they are missing or impossible."""
    if reported is None:
        return None
    input_tokens, output_tokens = reported
    return reported if input_tokens > 0 and output_tokens >= 0 else None


def _was_prompt_truncated(prompt: str, input_tokens: int) -> bool:
    """Return whether a server that reports `input_tokens` for this prompt has silently dropped part of it."""
    if len(prompt) < _SMALLEST_CONTEXT:
        return False
    expected_tokens = tokens.count(prompt)
    is_context_size = any(abs(input_tokens - size) <= _CONTEXT_SLACK for size in _CONTEXT_SIZES)
    if is_context_size:  # a count such as 4,096 is where servers cut, so any shortfall counts
        return input_tokens < expected_tokens
    # Tokenizers differ, so only a large shortfall proves anything.
    return input_tokens < _LOWEST_TOKEN_RATIO * expected_tokens
