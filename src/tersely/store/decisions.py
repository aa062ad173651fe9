"""What each result became. A row goes with its original, so that no stored marker outlives what it recalls."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any

from tersely.store.database import Database
from tersely.store.events import DAY
from tersely.store.originals import MAX_DAYS
from tersely.store.packing import pack_json, unpack_json

_CANDIDATES = 8  # of other sessions' decisions, only the latest are looked at


@dataclass(frozen=True)
class Identity:
    """Which result this is. `call` and `content` are digests."""

    project: str
    session: str
    call: str
    content: str


class Decisions:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, identity: Identity, sent: str, output: str | None, decision: dict[str, Any]) -> None:
        """Store a decision. `sent` is the digest of the text shown, and `output` the id of the stored original."""
        result = (identity.project, identity.session, identity.call, identity.content)
        values = (time.time(), *result, sent, output, pack_json(decision))
        self._db.execute("INSERT INTO decisions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", values)

    def latest_of_session(self, identity: Identity) -> dict[str, Any] | None:
        """Return the session's latest decision for this call, or None.

        The content may be the original, or the text that we sent for it, which a host may hand back to us.
        """
        query = "SELECT decision FROM decisions WHERE call = ? AND session = ? AND ? IN (given, sent) ORDER BY n DESC"
        rows = self._db.execute(query, (identity.call, identity.session, identity.content))
        return dict(unpack_json(rows[0][0])) if rows else None

    def of_project(self, identity: Identity) -> list[dict[str, Any]]:
        """Return the decisions that any session of the project has made for this result, latest first."""
        query = """SELECT decision FROM decisions WHERE call = ? AND project = ? AND ? IN (given, sent)
            ORDER BY n DESC LIMIT ?"""
        rows = self._db.execute(query, (identity.call, identity.project, identity.content, _CANDIDATES))
        return [unpack_json(decision) for (decision,) in rows]

    def expire(self, now: float) -> None:
        """Delete old decisions that have no stored original, once their session has gone too.

        The others are deleted together with their original.
        """
        self._db.execute(
            "DELETE FROM decisions WHERE output IS NULL AND time < ? AND session NOT IN (SELECT key FROM sessions)",
            (now - MAX_DAYS * DAY,),
        )
