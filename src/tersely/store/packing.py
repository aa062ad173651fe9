"""Texts as they lie in the store: compressed, with a checksum that shows damage."""

from __future__ import annotations

import json
import zlib
from typing import Any

from tersely.support.errors import StoreError

DAMAGED = "a stored output is damaged"
_SHORT_TEXT_CHARS = 32_000  # setting up a large table would take longer than compressing such a text
_SMALL_MEM_LEVEL = 4


def pack(text: str) -> bytes:
    """Encode and compress a text at zlib's fastest level. A short text gets a smaller, quicker table."""
    memory_level = zlib.DEF_MEM_LEVEL if len(text) > _SHORT_TEXT_CHARS else _SMALL_MEM_LEVEL
    packer = zlib.compressobj(zlib.Z_BEST_SPEED, memLevel=memory_level)
    return packer.compress(text.encode(errors="surrogatepass")) + packer.flush()


def unpack(data: bytes) -> str:
    """Return the text that `pack` was given. Raise StoreError if the data is damaged."""
    try:
        return zlib.decompress(data).decode(errors="surrogatepass")
    except (zlib.error, UnicodeDecodeError, TypeError):
        raise StoreError(DAMAGED) from None


def pack_json(value: object) -> bytes:
    return pack(json.dumps(value, ensure_ascii=False))


def unpack_json(data: bytes) -> Any:
    return json.loads(unpack(data))
