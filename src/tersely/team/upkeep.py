"""What the start and the end of a task do to the pools, this machine's and the team's."""

from __future__ import annotations

from contextlib import suppress

from tersely.rules import backoff
from tersely.rules.pool import Outcome, Pool
from tersely.store import Store
from tersely.support import detached
from tersely.support.errors import StoreError
from tersely.team.sync import sync

_BRIEF_SECONDS = 3.0


def write_back_session(store: Store, key: str) -> list[Outcome]:
    """Write what the session `key` learned into the pool, queue it for the shared pool, and return it.

    The pending outcomes are deleted in the same transaction, so they count exactly once.
    """
    pool = Pool(store)
    with store.db.transaction():
        outcomes = [Outcome.from_row(row) for row in pool.pending_outcomes.take(key)]
        pool.write_back(outcomes)
    return outcomes


def sync_briefly(store: Store) -> None:
    """Sync within a few seconds, if tasks were queued and the server hasn't just failed.

    This is for the end of a task, after which a container may vanish. What is left goes to the background.
    """
    if store.outbox.needs_sync and not store.outbox.has_failed_recently():
        sync(store, _BRIEF_SECONDS)


def sweep(store: Store, now: float) -> None:
    """Finish the sessions that were never closed, delete old queued tasks and back-offs, and start a sync."""
    pool = Pool(store)
    with store.db.transaction():
        for key in pool.pending_outcomes.idle_sessions(now):
            write_back_session(store, key)
        store.outbox.expire(now)
        backoff.expire(pool.back_off_rows, now)
    _sync_in_background(store)


def sync_if_needed(store: Store) -> None:
    """Start a background sync if this process queued tasks for the shared pool. Call it before closing the store."""
    if store.outbox.needs_sync:
        _sync_in_background(store)


def _sync_in_background(store: Store) -> None:
    """Start a process that will sync, unless there is no shared pool or one such process is waiting already."""
    with suppress(StoreError, OSError):  # nothing is lost, and the next write-back or sweep tries again
        start = store.outbox.schedule_sync()
        if start is not None:
            # Other users can read a process's arguments, but not its environment.
            detached.start_detached("tersely.team.sync", str(store.home), str(start), TERSELY_POOL=store.outbox.url)
