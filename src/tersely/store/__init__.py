"""Everything that outlives a process: originals, sessions, counts and the rule pool."""

from __future__ import annotations

import time

from tersely.store.database import Database
from tersely.store.events import Events
from tersely.store.originals import Originals
from tersely.store.pool import Pool
from tersely.store.sessions import Sessions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SWEEP_SECONDS = 600


class Store:
    def __init__(self, home: str | None) -> None:
        """The store under `home`, made on first use; with None, a private one in memory."""
        self.db = Database(home)
        self.originals = Originals(self.db)
        self.sessions = Sessions(self.db)
        self.events = Events(self.db)
        self.pool = Pool(self.db, self.originals)

    def write_back(self, key: str) -> list[dict[str, Any]]:
        """Move what a session learned into the pool, exactly once."""
        with self.db.transaction():
            outcomes = self.sessions.take_outcomes(key)
            self.pool.write_back(outcomes)
        return outcomes

    def sweep(self, *, force: bool = False) -> None:
        """Now and then: write back for sessions that never closed, and let old originals go."""
        now = time.time()
        if not force and 0 <= now - float(self.db.setting("swept") or 0) < _SWEEP_SECONDS:
            return
        with self.db.transaction():
            self.db.set_setting("swept", str(now))
            for key in self.sessions.idle(now):
                self.write_back(key)
            self.originals.expire(now)
            self.sessions.expire(now)

    def close(self) -> None:
        self.db.close()
