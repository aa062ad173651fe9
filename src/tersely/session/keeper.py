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


class TaskKeeper:
    """Opens one agent's task and its store, and lets one thread or process at a time work on them."""

    def __init__(self, agent: Agent, settings: Settings, store: Store | None) -> None:
        """Prepare to open the task on first use. A `store` that the caller gives is never closed here."""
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
    def locked_task(self) -> Iterator[Task]:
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

    def task_for_reading(self) -> Task:
        """Return the task for reading only.

        It takes no file lock, so it works where the home folder can't be written.
        """
        with self._lock:
            if self._task is None:
                self._task = Task(self._open_store(), self.agent, self._settings)
            return self._task

    def delete_expired_data(self) -> None:
        """Delete expired data from the store, if that is due. A failure is ignored; the next sweep tries again."""
        now = time.time()
        with self._lock, suppress(StoreError, OSError):
            if self._store and self._store.needs_sweep(now):
                sweep(self._store, now)

    def release_task(self) -> None:
        """Drop the task from memory, and close the store unless the caller gave it."""
        with self._lock:
            self._task = None
            if self._store:
                upkeep.sync_if_needed(self._store)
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
        if self._store is None:
            self._store = Store(self._settings.home, self._settings.pool)
        return self._store

    def _process_lock(self, store: Store) -> AbstractContextManager[object]:
        """Return a context manager that holds the session's lock file.

        It does nothing if no other process can open this task, or if we hold the lock already.
        """
        if not (self.agent.persists and store.home):
            return nullcontext()
        if self._file_lock is None:
            self._file_lock = SessionLock(store.home, self.agent.key)
        return nullcontext() if self._file_lock.is_held else self._file_lock.held()

    def _recover(self, fault: Exception) -> None:
        """Log a fault, and discard the state in memory, which may describe text that the agent never got.

        A task that is saved in the store is loaded again on its next use. Any other only forgets its context.
        """
        if fault is not self.fault:  # nested calls see the same fault twice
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
