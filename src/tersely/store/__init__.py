"""Everything that outlives a process: originals, sessions, counts and the rule pool. All SQL is here."""

from __future__ import annotations

import os
from contextlib import closing

from tersely.store.database import FILE, Database
from tersely.store.decisions import Decisions
from tersely.store.events import Events
from tersely.store.history import Histories
from tersely.store.originals import Originals
from tersely.store.outbox import Outbox
from tersely.store.sessions import Sessions
from tersely.support.settings import Settings

_SWEEP_SECONDS = 600


class Store:
    def __init__(self, home: str | None, pool: str | None = None) -> None:
        """Open the store under `home`, which is made on first use; with None, a private one in memory.

        `pool` is the URL of a shared pool. It defaults to the setting, so that no caller's write-back misses the team.
        """
        if home and pool is None:
            pool = Settings(home).pool
        self.home = home
        self.db = Database(home)
        self.originals = Originals(self.db)
        self.decisions = Decisions(self.db)
        self.histories = Histories(self.db)
        self.sessions = Sessions(self.db)
        self.events = Events(self.db)
        pool_url = pool if home and pool else ""  # a store in memory shares nothing
        self.outbox = Outbox(self.db, pool_url)

    def needs_sweep(self, now: float) -> bool:
        """Return whether it is time to delete old data with `expire`."""
        last_sweep = float(self.db.setting("swept") or 0)  # unset if the last one was left unfinished
        since_last = now - last_sweep
        clock_went_back = since_last < 0
        return since_last >= _SWEEP_SECONDS or clock_went_back

    def expire(self, now: float) -> None:
        """Delete old data. If there is too much for one call, `needs_sweep` stays true."""
        with self.db.transaction():
            self.sessions.expire(now)
            self.decisions.expire(now)
            self.histories.expire(now)
            self.events.expire(now)
            more_outputs = self.originals.expire(now)
            more_pages = self.db.shrink()
            is_unfinished = more_outputs or more_pages
            self.db.set_setting("swept", "" if is_unfinished else str(now))

    def close(self) -> None:
        self.db.close()


def existing_store(home: str) -> closing[Store]:
    """Open the store for a read-only command. If there is none on disk, use an empty one in memory."""
    exists = os.path.exists(os.path.join(home, FILE))
    return closing(Store(home if exists else None))
