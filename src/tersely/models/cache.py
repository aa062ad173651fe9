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
        """Return the cached answer and mark it as recently used. Return None if there is none."""
        path = self._path(key)
        try:
            os.utime(path)
            return path.read_text(encoding="utf-8")
        except (OSError, ValueError):
            return None

    def put(self, key: str, text: str) -> None:
        """Store an answer where only this user can read it, and evict old ones if the cache is full."""
        with contextlib.suppress(OSError, WriteError):
            for folder in self._folder.parent, self._folder:
                folder.mkdir(0o700, parents=True, exist_ok=True)
            write_atomic(self._path(key), text.encode(errors="replace"), private=True)
            self._evict_oldest()

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.v1"

    def _evict_oldest(self) -> None:
        """Delete the least recently used answers until the cache is within its limits of entries and bytes."""
        newest_first = sorted(os.scandir(self._folder), key=lambda entry: entry.stat().st_mtime_ns, reverse=True)
        total_bytes = 0
        for count, entry in enumerate(newest_first, 1):
            total_bytes += entry.stat().st_size
            if count > self._max_entries or total_bytes > self._max_bytes:
                os.unlink(entry)
