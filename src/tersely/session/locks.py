"""The lock files by which processes take turns at a session."""

from __future__ import annotations

import hashlib
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tersely.support.errors import StoreError

_FOLDER = "locks"
_WAIT_SECONDS = 20
_POLL_SECONDS = 0.002
_LIFE_SECONDS = 86400  # since its last use

# A session is locked for each result, and `filelock` would add a tenth to the round trip.
if sys.platform == "win32":
    import msvcrt

    def _lock(file: int) -> None:
        msvcrt.locking(file, msvcrt.LK_NBLCK, 1)

    def _unlock(file: int) -> None:
        msvcrt.locking(file, msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    def _lock(file: int) -> None:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _unlock(file: int) -> None:
        fcntl.flock(file, fcntl.LOCK_UN)


class SessionLock:
    """One session's lock file. The system releases it if its process is killed. Use it from one thread at a time."""

    def __init__(self, home: str, key: str) -> None:
        folder = os.path.join(home, _FOLDER)
        os.makedirs(folder, 0o700, exist_ok=True)
        name = hashlib.sha256(key.encode(errors="replace")).hexdigest()[:24]
        self._path = os.path.join(folder, name)
        self.is_held = False

    @contextmanager
    def held(self) -> Iterator[None]:
        """Hold the lock, once no other process does."""
        file = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            os.utime(self._path)  # so that no sweep takes it for abandoned
            _wait_for_lock(file)
            self.is_held = True
            yield
        finally:
            if self.is_held:
                self.is_held = False
                _unlock(file)
            os.close(file)


def remove_abandoned(home: str, now: float) -> None:
    """Delete the lock files that nobody has used for a day."""
    for path in Path(home).glob(f"{_FOLDER}/*"):
        if now - path.stat().st_mtime > _LIFE_SECONDS:
            path.unlink(missing_ok=True)


def _wait_for_lock(file: int) -> None:
    """Lock an open file. Raise StoreError if another process keeps it for too long."""
    deadline = time.monotonic() + _WAIT_SECONDS
    while time.monotonic() < deadline:
        try:
            return _lock(file)
        except (BlockingIOError, PermissionError):  # how Unix and Windows say that it is taken
            time.sleep(_POLL_SECONDS)
    raise StoreError("another process has held this session for too long")
