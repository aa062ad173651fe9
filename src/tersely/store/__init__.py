"""Everything that outlives a process: originals, sessions, counts and the rule pool."""

from __future__ import annotations

import time

from tersely.store.database import Database
from tersely.store.events import Events
from tersely.store.originals import Originals
from tersely.store.outbox import Outbox
from tersely.store.pool import Pool
from tersely.store.sessions import Sessions
from tersely.support.settings import Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SWEEP_SECONDS = 600
_BRIEF_SECONDS = 3.0


class Store:
    def __init__(self, home: str | None, pool: str | None = None) -> None:
        """The store under `home`, made on first use; with None, a private one in memory.

        `pool` is the URL of a shared pool. It defaults to the setting, so that no caller's write-back misses the team.
        """
        if home and pool is None:
            pool = Settings(home).pool
        self.db = Database(home)
        self.originals = Originals(self.db)
        self.sessions = Sessions(self.db)
        self.events = Events(self.db)
        self.pool = Pool(self.db, self.originals)
        self.outbox = Outbox(self.db, pool if home and pool else "")

    def write_back(self, key: str) -> list[dict[str, Any]]:
        """Move what a session learned into the pool, and queue it for the shared one, exactly once."""
        with self.db.transaction():
            outcomes = self.sessions.take_outcomes(key)
            self.pool.write_back(outcomes)
            self.outbox.add(outcomes)
        return outcomes

    def sync_briefly(self) -> None:
        """For the end of a task, after which a container may vanish. What is left goes to the background."""
        if self.outbox.grew and not self.outbox.failed_lately():
            from tersely.team.sync import sync

            sync(self, _BRIEF_SECONDS)

    def sweep(self, *, force: bool = False) -> None:
        """Now and then: write back for sessions that never closed, let old data go, and fetch the team's rules."""
        now = time.time()
        if not force and 0 <= now - float(self.db.setting("swept") or 0) < _SWEEP_SECONDS:
            return
        with self.db.transaction():
            for key in self.sessions.idle(now):
                self.write_back(key)
            for table in self.sessions, self.events, self.outbox:
                table.expire(now)
            unfinished = self.originals.expire(now) | self.db.shrink()
            self.db.set_setting("swept", "" if unfinished else str(now))  # the next caller goes on
        self.outbox.schedule()

    def close(self) -> None:
        if self.outbox.grew:
            self.outbox.schedule()
        self.db.close()
