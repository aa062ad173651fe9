"""Valid answers by the hash of their request. Prompts are not stored, and a cache that fails is only a miss."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from tersely.support.files import WriteError, write_atomic


class Cache:
    def __init__(self, home: Path, *, max_entries: int = 2000, max_bytes: int = 32_000_000) -> None:
        self._folder = home / "model-cache"
        self._max_entries = max_entries
        self._max_bytes = max_bytes

    def get(self, key: str) -> str | None:
        """Return the stored answer, which now counts as just used; None if there is none."""
        path = self._path(key)
        try:
            os.utime(path)
            return path.read_text(encoding="utf-8")
        except (OSError, ValueError):
            return None

    def put(self, key: str, text: str) -> None:
        """Store an answer where only this user can read it, and make room."""
        with contextlib.suppress(OSError, WriteError):
            for folder in self._folder.parent, self._folder:
                folder.mkdir(0o700, parents=True, exist_ok=True)
            write_atomic(self._path(key), text.encode(errors="replace"), private=True)
            self._drop_least_used()

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.v1"

    def _drop_least_used(self) -> None:
        """Delete the answers that were used longest ago, as far as they exceed either limit."""
        entries = sorted(os.scandir(self._folder), key=lambda entry: entry.stat().st_mtime_ns, reverse=True)
        size = 0
        for count, entry in enumerate(entries, 1):
            size += entry.stat().st_size
            if count > self._max_entries or size > self._max_bytes:
                os.unlink(entry)
