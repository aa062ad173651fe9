"""Write-backs that the shared pool has yet to confirm, and when a background process will send them."""

from __future__ import annotations

import json
import os
import time

from tersely.store.database import Database
from tersely.support.errors import StoreError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tersely.store.pool import Outcome

KEPT_DAYS = 30
PAUSE_SECONDS = 15  # between one machine's background syncs
_SHY_SECONDS = 60


class Outbox:
    def __init__(self, db: Database, url: str) -> None:
        self._db, self.url = db, url  # without a URL, nothing is queued or sent
        self.grew = False

    def add(self, outcomes: list[Outcome]) -> None:
        if self.url and outcomes:
            row = os.urandom(16).hex(), time.time(), json.dumps(outcomes)
            self._db.execute("INSERT INTO outbox VALUES (NULL, ?, ?, ?)", row)
            self.grew = True

    def oldest(self, count: int) -> dict[str, list[Outcome]]:
        rows = self._db.execute("SELECT id, outcomes FROM outbox ORDER BY n LIMIT ?", (count,))
        return {id: json.loads(outcomes) for id, outcomes in rows}

    def remove(self, ids: list[str]) -> None:
        self._db.execute_many("DELETE FROM outbox WHERE id = ?", zip(ids))

    def waiting(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM outbox")[0][0])

    def expire(self, now: float) -> None:
        self._db.execute("DELETE FROM outbox WHERE time < ?", (now - KEPT_DAYS * 86400,))

    def record(self, fault: str) -> None:
        """How the latest sync ended."""
        self._db.set_setting("synced", json.dumps([time.time(), fault]))
        self.grew = self.grew and bool(self.waiting())

    def latest(self) -> tuple[float, str]:
        """When the latest sync ended (0 for never), and why, if it failed."""
        when, fault = json.loads(self._db.setting("synced") or '[0, ""]')
        return when, fault

    def failed_lately(self) -> bool:
        when, fault = self.latest()
        return bool(fault) and 0 <= time.time() - when < _SHY_SECONDS

    def schedule(self) -> None:
        """See that a background sync starts within the pause. One that has not started yet will do."""
        if not self.url:
            return
        try:
            with self._db.transaction():
                now, planned = time.time(), float(self._db.setting("sync_planned") or 0)
                if now < planned <= now + PAUSE_SECONDS:
                    return
                start = max(now, planned + PAUSE_SECONDS) if planned <= now else now  # the clock may have gone back
                self._db.set_setting("sync_planned", str(start))
            from tersely.support.detached import start_detached

            # Other users can read a process's arguments, but not its environment.
            start_detached("tersely.team.sync", os.path.dirname(self._db.path), str(start), TERSELY_POOL=self.url)
        except (StoreError, OSError):
            return  # nothing is lost, and the next write-back or sweep tries again
