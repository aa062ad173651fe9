"""Write-backs that the shared pool has yet to confirm, and when a background process is to send them."""

from __future__ import annotations

import json
import os
import time
from typing import Any, NamedTuple

from tersely.store.database import Database

KEPT_DAYS = 30
PAUSE_SECONDS = 15  # between one machine's background syncs
_REST_SECONDS = 60  # after a failure, before a caller waits for the server again

Outcomes = list[dict[str, Any]]  # one task's, as JSON data


class LatestSync(NamedTuple):
    time: float  # 0 for never
    fault: str  # empty if it went well


class Outbox:
    def __init__(self, db: Database, url: str) -> None:
        self._db = db
        self.url = url  # without one, nothing is queued or sent
        self.grew = False  # whether this process has queued tasks that it should see sent

    def add(self, outcomes: Outcomes) -> None:
        if self.url and outcomes:
            row = (os.urandom(16).hex(), time.time(), json.dumps(outcomes))
            self._db.execute("INSERT INTO outbox VALUES (NULL, ?, ?, ?)", row)
            self.grew = True

    def oldest(self, count: int) -> dict[str, Outcomes]:
        rows = self._db.execute("SELECT id, outcomes FROM outbox ORDER BY n LIMIT ?", (count,))
        return {id: json.loads(outcomes) for id, outcomes in rows}

    def remove(self, ids: list[str]) -> None:
        self._db.execute_many("DELETE FROM outbox WHERE id = ?", zip(ids))

    def waiting(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM outbox")[0][0])

    def expire(self, now: float) -> None:
        self._db.execute("DELETE FROM outbox WHERE time < ?", (now - KEPT_DAYS * 86400,))

    def record(self, fault: str, *, retry: bool = True) -> None:
        """Note how the latest sync ended. Without `retry`, what still waits needs no further one."""
        self._db.set_setting("synced", json.dumps([time.time(), fault]))
        self.grew = self.grew and retry and bool(self.waiting())

    def latest(self) -> LatestSync:
        return LatestSync(*json.loads(self._db.setting("synced") or '[0, ""]'))

    def failed_lately(self) -> bool:
        latest = self.latest()
        return bool(latest.fault) and 0 <= time.time() - latest.time < _REST_SECONDS

    def plan_sync(self) -> float | None:
        """When a new background sync should start. None if there is no shared pool, or one is still to start."""
        if not self.url:
            return None
        with self._db.transaction():
            now = time.time()
            planned = float(self._db.setting("sync_planned") or 0)
            if now < planned <= now + PAUSE_SECONDS:
                return None
            start = max(now, planned + PAUSE_SECONDS) if planned <= now else now  # the clock may have gone back
            self._db.set_setting("sync_planned", str(start))
        return start
