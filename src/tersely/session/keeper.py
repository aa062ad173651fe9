"""Keeps one task: opens it, lets one caller at a time work on it, and starts afresh after a fault."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

from tersely.session.locks import SessionLock, remove_abandoned
from tersely.session.task import Agent, Task
from tersely.store import Store
from tersely.support.errors import StoreError
from tersely.support.settings import Settings
from tersely.team import upkeep

_log = logging.getLogger("tersely")
_log.addHandler(logging.NullHandler())


class Keeper:
    def __init__(self, agent: Agent, settings: Settings, store: Store | None) -> None:
        """Return a given `store` stays open when the task is put away."""
        self.agent = agent
        self.fault: Exception | None = None
        self._settings = settings
        self._store = store
        self._owns_store = store is None
        self._task: Task | None = None
        self._lock = threading.RLock()
        self._file_lock: SessionLock | None = None

    @property
    def is_open(self) -> bool:
        return self._task is not None

    @contextmanager
    def working(self) -> Iterator[Task]:
        """Lock the task against other threads and processes, reload it if it is stale, and yield it.

        An exception is recorded in `fault` and raised again.
        """
        with self._lock:
            try:
                store = self._open_store()
                with self._process_lock(store):
                    if self._task is None or self._task.is_stale():
                        self._task = Task(store, self.agent, self._settings)
                    yield self._task
            except Exception as fault:
                self._recover(fault)
                raise

    def reading(self) -> Task:
        """Return the task for reading only.

        It takes no file lock, so it works where the home folder can't be written.
        """
        with self._lock:
            self._task = self._task or Task(self._open_store(), self.agent, self._settings)
            return self._task

    def sweep(self) -> None:
        """Sweep the store if that is due. A failure is left for the next time."""
        now = time.time()
        with self._lock, suppress(StoreError, OSError):
            if self._store and self._store.needs_sweep(now):
                sweep(self._store, now)

    def put_away(self) -> None:
        """Let go of the task, and close the store if we opened it."""
        with self._lock:
            self._task = None
            if self._store:
                upkeep.release(self._store)
                if self._owns_store:
                    self._store.close()
                    self._store = None

    def _open_store(self) -> Store:
        """Return the store, opened on first use, and again if the user has deleted its file."""
        if self._store and self._owns_store and self._store.db.is_gone():
            self._store.close()
            self._store = None
            self._task = None
            self._file_lock = None
        self._store = self._store or Store(self._settings.home, self._settings.pool)
        return self._store

    def _process_lock(self, store: Store) -> AbstractContextManager[object]:
        """Return a context manager that holds the session's lock file.

        It does nothing if no other process can open this task, or if we hold the lock already.
        """
        if not (self.agent.persists and store.home):
            return nullcontext()
        self._file_lock = self._file_lock or SessionLock(store.home, self.agent.key)
        return nullcontext() if self._file_lock.is_held else self._file_lock.held()

    def _recover(self, fault: Exception) -> None:
        """Log a fault, and discard the state in memory, which may be ahead of the store or name undelivered text."""
        if fault is not self.fault:
            _log.warning("a result passed through", exc_info=fault)
        self.fault = fault
        if self._task and not self.agent.persists:
            self._task.forget()
        else:
            self._task = None


def sweep(store: Store, now: float) -> None:
    """Write back the rules of sessions that never closed, and delete old data and lock files."""
    upkeep.sweep(store, now)
    store.expire(now)
    if store.home:
        remove_abandoned(store.home, now)
