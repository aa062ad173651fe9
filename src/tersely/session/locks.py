"""The lock files by which processes take turns at a session."""

from __future__ import annotations

import hashlib
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tersely.support.errors import StoreError

_FOLDER = "locks"
_WAIT_SECONDS = 20
_POLL_SECONDS = 0.002
_LIFE_SECONDS = 86400  # since its last use
_TOO_LONG = "another process has held this session for too long"

if sys.platform == "win32":
    from filelock import FileLock, Timeout

    @contextmanager
    def _locked(path: str) -> Iterator[None]:
        """Hold the lock on this file, once no other process does."""
        try:
            held = FileLock(path).acquire(_WAIT_SECONDS, poll_interval=_POLL_SECONDS)
        except Timeout:
            raise StoreError(_TOO_LONG) from None
        with held:
            yield

else:  # a session is locked for each result, and here `filelock` would add a tenth to a plugin's round trip
    import fcntl

    @contextmanager
    def _locked(path: str) -> Iterator[None]:
        """Hold the lock on this file, once no other process does."""
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            _wait_for_lock(descriptor)
            yield
        finally:
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # closing would not release it if a fork shares the descriptor
            os.close(descriptor)

    def _wait_for_lock(descriptor: int) -> None:
        """Lock an open file. Raise StoreError if another process keeps it for too long."""
        deadline = time.monotonic() + _WAIT_SECONDS
        while time.monotonic() < deadline:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return
            except BlockingIOError:
                time.sleep(_POLL_SECONDS)
        raise StoreError(_TOO_LONG)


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
        """Hold the lock, once no other process does. Raise StoreError if that takes too long."""
        with suppress(FileNotFoundError):
            os.utime(self._path)  # so that no sweep takes it for abandoned
        with _locked(self._path):
            self.is_held = True
            try:
                yield
            finally:
                self.is_held = False


def remove_abandoned(home: str, now: float) -> None:
    """Delete the lock files that nobody has used for a day."""
    for path in Path(home).glob(f"{_FOLDER}/*"):
        if now - path.stat().st_mtime > _LIFE_SECONDS:
            path.unlink(missing_ok=True)
