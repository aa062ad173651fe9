"""What a model's transport takes and gives."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from typing import Any, Protocol

from tersely.support.errors import ModelError

MAX_REPLY_BYTES = 4_000_000


@dataclass(frozen=True)
class Request:
    prompt: str
    schema: dict[str, Any]

    @property
    def text(self) -> str:
        """The full text for the model: the prompt, and then the schema that the answer must fit."""
        schema = json.dumps(self.schema, ensure_ascii=False, separators=(",", ":"))
        return f"{self.prompt}\n\nReply with one JSON object that fits this JSON Schema, and nothing else:\n{schema}\n"

    def digest(self, salt: str = "") -> str:
        """Return a hash of all that the model reads, and of `salt`, which tells models apart."""
        return hashlib.sha256(json.dumps([salt, self.text]).encode()).hexdigest()


@dataclass(frozen=True)
class Reply:
    text: str
    source: str = ""  # named in errors, where it says more than the transport's name
    tokens: tuple[int, int] | None = None  # input and output, if the model reports them
    unusable: str = ""  # why, for a reply that was paid for but is refused or cut off


class Busy(ModelError):
    """A failure that may pass. `wait` is the pause that the other side asked for, in seconds."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


class Transport(Protocol):
    name: str  # tells this model from others, in the cache and in errors

    def send(self, request: Request) -> Reply:
        """Ask once. Raises Busy, ModelError or AnswerPending."""
        ...
