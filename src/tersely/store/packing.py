"""Texts as they lie in the store: compressed, with a checksum that shows damage."""

from __future__ import annotations

import json
import zlib
from typing import Any

from tersely.support.errors import StoreError

DAMAGED = "a stored output is damaged"
_SHORT = 4000  # setting up a large table would take longer than compressing such a text


def pack(text: str) -> bytes:
    packer = zlib.compressobj(1, memLevel=8 if len(text) > _SHORT else 3)
    return packer.compress(text.encode(errors="surrogatepass")) + packer.flush()


def unpack(data: bytes) -> str:
    try:
        return zlib.decompress(data).decode(errors="surrogatepass")
    except (zlib.error, UnicodeDecodeError, TypeError):
        raise StoreError(DAMAGED) from None


def pack_json(value: object) -> bytes:
    return pack(json.dumps(value, ensure_ascii=False))


def unpack_json(data: bytes) -> Any:
    return json.loads(unpack(data))
