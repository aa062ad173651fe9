"""Write-backs that the shared pool has yet to confirm, and when a background process is to send them."""

from __future__ import annotations

import json
import os
import time
from typing import Any, NamedTuple

from tersely.store.database import Database
from tersely.store.events import DAY

KEPT_DAYS = 30
PAUSE_SECONDS = 15  # between one machine's background syncs
_SECONDS_AFTER_FAILURE = 60  # after a failure, before a caller waits for the server again

Outcomes = list[dict[str, Any]]  # one task's, as JSON data


class LatestSync(NamedTuple):
    time: float  # 0 for never
    fault: str  # empty if it went well


class Outbox:
    def __init__(self, db: Database, url: str) -> None:
        self._db = db
        self.url = url  # without one, nothing is queued or sent
        self.needs_sync = False  # whether this process has queued tasks that it should see sent

    def add(self, outcomes: Outcomes) -> None:
        """Queue one task's outcomes under a random id, if there is a shared pool."""
        if self.url and outcomes:
            task_id = os.urandom(16).hex()
            self._db.execute("INSERT INTO outbox VALUES (NULL, ?, ?, ?)", (task_id, time.time(), json.dumps(outcomes)))
            self.needs_sync = True

    def oldest(self, count: int) -> dict[str, Outcomes]:
        """Return the `count` tasks that have waited longest, by their ids."""
        rows = self._db.execute("SELECT id, outcomes FROM outbox ORDER BY n LIMIT ?", (count,))
        return {task_id: json.loads(outcomes) for task_id, outcomes in rows}

    def remove(self, ids: list[str]) -> None:
        self._db.execute_many("DELETE FROM outbox WHERE id = ?", [(task_id,) for task_id in ids])

    def waiting(self) -> int:
        """Return how many tasks are queued."""
        return int(self._db.execute("SELECT count(*) FROM outbox")[0][0])

    def expire(self, now: float) -> None:
        self._db.execute("DELETE FROM outbox WHERE time < ?", (now - KEPT_DAYS * DAY,))

    def record_sync(self, fault: str, *, retry: bool = True) -> None:
        """Record that a sync just ended. `fault` is its error message, or empty if it succeeded.

        With `retry=False`, tasks that are still queued don't call for another sync.
        """
        self._db.set_setting("synced", json.dumps([time.time(), fault]))
        if self.needs_sync:
            self.needs_sync = retry and self.waiting() > 0

    def latest(self) -> LatestSync:
        """Return the time and the error message of the latest sync."""
        saved = self._db.setting("synced")
        return LatestSync(*json.loads(saved)) if saved else LatestSync(time=0, fault="")

    def has_failed_recently(self) -> bool:
        """Return whether a sync failed so recently that no caller should wait for the server."""
        latest = self.latest()
        return bool(latest.fault) and 0 <= time.time() - latest.time < _SECONDS_AFTER_FAILURE

    def schedule_sync(self) -> float | None:
        """Schedule a background sync, at least PAUSE_SECONDS after the last one, and return its start time.

        Return None if there is no shared pool, or another sync is already waiting to start.
        """
        if not self.url:
            return None
        with self._db.transaction():
            now = time.time()
            last_start = float(self._db.setting("sync_planned") or 0)
            if last_start > now + PAUSE_SECONDS:  # the clock has gone back
                last_start = 0
            if last_start > now:  # that sync has yet to start, and will send everything
                return None
            start = max(now, last_start + PAUSE_SECONDS)
            self._db.set_setting("sync_planned", str(start))
        return start
