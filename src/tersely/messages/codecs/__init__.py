"""A codec for each provider's message format. The formats don't overlap, so each message's is detected on its own."""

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
    """Return the first codec that recognises the message's format."""
    fields = as_dict(message)
    return next(codec for codec in _CODECS if codec.can_decode(fields))


def decode(message: Any) -> Message:
    """Decode a message of any API, given as a dict or as an SDK's object, into typed parts."""
    fields = as_dict(message)
    return codec_for(fields).decode(fields)
