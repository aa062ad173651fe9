"""A codec for each API. Their shapes don't overlap, so each message finds its own."""

from __future__ import annotations

from typing import Any

from tersely.messages.codecs.anthropic import Anthropic
from tersely.messages.codecs.base import Codec, Drop, Edit, NewText, Note, as_dict
from tersely.messages.codecs.chat import Chat
from tersely.messages.codecs.gemini import Gemini
from tersely.messages.codecs.marks import find_cache_controls, with_cache_control
from tersely.messages.codecs.responses import Responses
from tersely.messages.parts import Message

__all__ = [
    "Codec",
    "Drop",
    "Edit",
    "NewText",
    "Note",
    "as_dict",
    "codec_for",
    "decode",
    "find_cache_controls",
    "with_cache_control",
]

_CODECS: tuple[Codec, ...] = (Gemini(), Responses(), Chat(), Anthropic())  # the last takes whatever is left


def codec_for(message: Any) -> Codec:
    """The codec of the API whose shape a message has."""
    fields = as_dict(message)
    return next(codec for codec in _CODECS if codec.reads(fields))


def decode(message: Any) -> Message:
    """The typed parts of a message of any API, given as a dict or as an SDK's object."""
    fields = as_dict(message)
    return codec_for(fields).decode(fields)
