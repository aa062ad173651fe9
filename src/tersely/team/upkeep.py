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


def finish(store: Store, key: str) -> list[Outcome]:
    """Move what a session learned into the pool, and queue it for the shared one, exactly once."""
    pool = Pool(store)
    with store.db.transaction():
        outcomes = [Outcome.from_row(row) for row in pool.owed.take(key)]
        pool.write_back(outcomes)
    return outcomes


def sync_briefly(store: Store) -> None:
    """Sync within a few seconds, if tasks were queued and the server hasn't just failed.

    This is for the end of a task, after which a container may vanish. What is left goes to the background.
    """
    if store.outbox.grew and not store.outbox.failed_lately():
        sync(store, _BRIEF_SECONDS)


def sweep(store: Store, now: float) -> None:
    """Write back for sessions that never closed, let old notes go, and fetch the team's rules."""
    pool = Pool(store)
    with store.db.transaction():
        for key in pool.owed.idle_sessions(now):
            finish(store, key)
        store.outbox.expire(now)
        backoff.expire(pool.back_off_rows, now)
    _sync_in_background(store)


def release(store: Store) -> None:
    """See that what the store has queued will be sent. Call this before closing it."""
    if store.outbox.grew:
        _sync_in_background(store)


def _sync_in_background(store: Store) -> None:
    """Start a process that will sync, unless there is no shared pool or one such process is waiting already."""
    with suppress(StoreError, OSError):  # nothing is lost, and the next write-back or sweep tries again
        start = store.outbox.plan_sync()
        if start is not None:
            # Other users can read a process's arguments, but not its environment.
            detached.start_detached("tersely.team.sync", str(store.home), str(start), TERSELY_POOL=store.outbox.url)
