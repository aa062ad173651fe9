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
        self.outbox = Outbox(self.db, pool if home and pool else "")

    def needs_sweep(self, now: float) -> bool:
        """Return whether the last sweep was long ago, was left unfinished, or lies ahead because the clock has gone
        back.
        """
        since_last = now - float(self.db.setting("swept") or 0)
        return not 0 <= since_last < _SWEEP_SECONDS

    def expire(self, now: float) -> None:
        """Let old data go. If there is too much for one call, a sweep stays due."""
        with self.db.transaction():
            self.sessions.expire(now)
            self.decisions.expire(now)
            self.histories.expire(now)
            self.events.expire(now)
            more_outputs = self.originals.expire(now)
            more_pages = self.db.shrink()
            self.db.set_setting("swept", "" if more_outputs or more_pages else str(now))

    def close(self) -> None:
        self.db.close()


def existing_store(home: str) -> closing[Store]:
    """Return the store, for commands that only look. Where there is none yet, an empty one that leaves no file."""
    exists = os.path.exists(os.path.join(home, FILE))
    return closing(Store(home if exists else None))
