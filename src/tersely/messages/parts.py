"""The parts of a message, whatever the API that carried it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Text:
    """What a person or the model wrote."""

    text: str


@dataclass(frozen=True)
class Thinking:
    """The model's reasoning. Only Anthropic's has a `signature`, which may bind it to all that precedes it."""

    text: str = ""
    signature: str = ""


@dataclass(frozen=True)
class Call:
    """The model's request to run a tool. A tool that takes free text has it as the argument `input`."""

    id: str
    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)

    @property
    def text(self) -> str:
        """The values of all the arguments, joined by newlines."""
        return "\n".join(strings(self.arguments))


@dataclass(frozen=True)
class Result:
    """A tool's answer. `has_media` says that it holds more than its text, such as a picture."""

    call_id: str
    text: str
    is_error: bool = False
    has_media: bool = False


@dataclass(frozen=True)
class Opaque:
    """A block that we don't read and never change."""

    kind: str = ""
    text: str = ""


Part = Text | Thinking | Call | Result | Opaque


@dataclass(frozen=True)
class Message:
    from_model: bool
    parts: tuple[Part, ...]


def strings(value: Any) -> Iterator[str]:
    """Yield every string, number and boolean in a nested JSON value as text, in order. Keys and nulls are skipped."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        for item in value.values():
            yield from strings(item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from strings(item)
    elif value is not None:
        yield str(value)
