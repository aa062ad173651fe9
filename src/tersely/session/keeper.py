"""Keeps one task: opens it, lets one caller at a time work on it, and starts afresh after a fault."""

from __future__ import annotations

import hashlib
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from tersely.session.task import Agent, Task
from tersely.store import Store
from tersely.support.errors import StoreError
from tersely.support.settings import Settings
from tersely.team import upkeep

_LOCKS = "locks"
_LOCK_SECONDS = 20
_LOCK_POLL_SECONDS = 0.002
_LOCK_LIFE_SECONDS = 86400
_log = logging.getLogger("tersely")
_log.addHandler(logging.NullHandler())


class Keeper:
    def __init__(self, agent: Agent, settings: Settings, store: Store | None) -> None:
        """A given `store` stays open when the task is put away."""
        self.agent = agent
        self.fault: Exception | None = None
        self._settings = settings
        self._store = store
        self._owns_store = store is None
        self._task: Task | None = None
        self._lock = threading.RLock()
        self._file_lock: FileLock | None = None

    @property
    def is_open(self) -> bool:
        return self._task is not None

    @contextmanager
    def working(self) -> Iterator[Task]:
        """The task as last committed by any process, to ourselves. A fault is noted, and raised."""
        with self._lock:
            try:
                store = self._open_store()
                with self._against_other_processes(store):
                    if self._task is None or self._task.is_stale():
                        self._task = Task(store, self.agent, self._settings)
                    yield self._task
            except Exception as fault:
                self._recover(fault)
                raise

    def reading(self) -> Task:
        """The task for what needs no lock, so that a home that can't be written still gives its originals."""
        with self._lock:
            self._task = self._task or Task(self._open_store(), self.agent, self._settings)
            return self._task

    def sweep(self) -> None:
        """Now and then, write back for sessions that never closed, and let old data go."""
        now = time.time()
        with self._lock, suppress(StoreError, OSError):
            if self._store and self._store.needs_sweep(now):
                sweep(self._store, now)

    def put_away(self) -> None:
        with self._lock:
            self._task = None
            if self._store:
                upkeep.release(self._store)
                if self._owns_store:
                    self._store.close()
                    self._store = None

    def _open_store(self) -> Store:
        if self._store and self._owns_store and self._store.db.is_gone():
            self._store.close()
            self._store = self._task = self._file_lock = None
        self._store = self._store or Store(self._settings.home, self._settings.pool)
        return self._store

    def _against_other_processes(self, store: Store) -> AbstractContextManager[object]:
        if not (self.agent.persists and store.home):
            return nullcontext()
        if self._file_lock is None:
            folder = Path(store.home, _LOCKS)
            folder.mkdir(0o700, exist_ok=True)
            name = hashlib.sha256(self.agent.key.encode(errors="replace")).hexdigest()[:24]
            self._file_lock = FileLock(folder / name, mode=0o600)
        Path(self._file_lock.lock_file).touch(0o600)  # so that no sweep takes it for abandoned
        try:
            return self._file_lock.acquire(_LOCK_SECONDS, poll_interval=_LOCK_POLL_SECONDS)
        except Timeout:
            raise StoreError("another process has held this session for too long") from None

    def _recover(self, fault: Exception) -> None:
        """What is in memory may be ahead of the store, and may name text that was never delivered."""
        if fault is not self.fault:
            _log.warning("a result passed through", exc_info=fault)
        self.fault = fault
        if self._task and not self.agent.persists:
            self._task.forget()
        else:
            self._task = None


def sweep(store: Store, now: float) -> None:
    upkeep.sweep(store, now)
    store.expire(now)
    if store.home:
        for lock in Path(store.home).glob(f"{_LOCKS}/*"):
            if now - lock.stat().st_mtime > _LOCK_LIFE_SECONDS:
                lock.unlink(missing_ok=True)
