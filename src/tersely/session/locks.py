"""The lock files by which processes take turns at a session."""

from __future__ import annotations

import hashlib
import os
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from tersely.support.errors import StoreError

_FOLDER = "locks"
_WAIT_SECONDS = 20
_POLL_SECONDS = 0.002
_LIFE_SECONDS = 86400  # since its last use


class SessionLock:
    """One session's lock file. The system releases it if its process is killed. Use it from one thread at a time."""

    def __init__(self, home: str, key: str) -> None:
        folder = os.path.join(home, _FOLDER)
        os.makedirs(folder, 0o700, exist_ok=True)
        name = hashlib.sha256(key.encode(errors="replace")).hexdigest()[:24]
        self._file = FileLock(os.path.join(folder, name), mode=0o600)

    @property
    def is_held(self) -> bool:
        return self._file.is_locked

    def held(self) -> AbstractContextManager[object]:
        """Take the lock, and return a context manager that releases it.

        Raise StoreError if another process keeps it for too long.
        """
        with suppress(FileNotFoundError):
            os.utime(self._file.lock_file)  # so that `remove_abandoned` leaves it alone
        try:
            return self._file.acquire(_WAIT_SECONDS, poll_interval=_POLL_SECONDS)
        except Timeout:
            raise StoreError("another process has held this session for too long") from None


def remove_abandoned(home: str, now: float) -> None:
    """Delete the lock files that nobody has used for a day."""
    for path in Path(home).glob(f"{_FOLDER}/*"):
        if now - path.stat().st_mtime > _LIFE_SECONDS:
            path.unlink(missing_ok=True)
