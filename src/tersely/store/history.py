"""The text that was sent for each tool result, stored so that a later process or a fork can send the same text."""

from __future__ import annotations

import json
import time
from dataclasses import dataclass
from typing import Any

from tersely.store.database import Database
from tersely.store.events import DAY
from tersely.store.originals import MAX_DAYS
from tersely.store.packing import pack, unpack

_MAX_SESSIONS_PER_SWEEP = 20


@dataclass(frozen=True)
class RevisionRow:
    """One version of a tool result's text. The fields are in the order of the table's columns."""

    session: str
    call_key: str
    original_hash: int  # of the result's text as it first arrived
    history_hash: int  # of the whole conversation up to this result
    shown_hash: int  # of the call's id and the text that was sent
    revision: dict[str, Any]


class Histories:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add_revision(self, project: str, row: RevisionRow) -> None:
        """Store one more version of a tool result's text."""
        packed = pack(json.dumps(row.revision))
        values = (project, row.session, row.call_key, row.original_hash, row.history_hash, row.shown_hash, packed)
        self._db.execute("INSERT INTO revisions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", values)

    def find_by_call(self, session: str, call_key: str) -> list[RevisionRow]:
        """Return the revisions that one session has stored for one tool call's result."""
        return self._find_where("session = ? AND call = ?", session, call_key)

    def find_by_history_hash(self, project: str, history_hash: int) -> list[RevisionRow]:
        """Return the revisions, from any session, of the result that ends the conversation with this hash."""
        return self._find_where("lineage = ? AND project = ?", history_hash, project)

    def find_by_shown_hash(self, project: str, shown_hash: int) -> list[RevisionRow]:
        """Return the revisions, from any session, whose call id and sent text have this hash."""
        return self._find_where("shown = ? AND project = ?", shown_hash, project)

    def _find_where(self, condition: str, *values: object) -> list[RevisionRow]:
        """Return the revisions that meet an SQL condition, oldest first."""
        query = f"SELECT session, call, original, lineage, shown, revision FROM revisions WHERE {condition} ORDER BY n"
        rows = []
        for session, call_key, original_hash, history_hash, shown_hash, packed in self._db.execute(query, values):
            revision = json.loads(unpack(packed))
            rows.append(RevisionRow(session, call_key, original_hash, history_hash, shown_hash, revision))
        return rows

    def load_binding(self, block_hash: int) -> int | None:
        """Return the hash of the request that a thinking block was written in reply to, or None if it is unknown."""
        rows = self._db.execute("SELECT request FROM bindings WHERE thinking = ?", (block_hash,))
        return int(rows[0][0]) if rows else None

    def save_binding(self, session: str, block_hash: int, request_hash: int) -> None:
        """Store which request a thinking block was written in reply to, unless that is stored already."""
        self._db.execute("INSERT OR IGNORE INTO bindings VALUES (?, ?, ?)", (block_hash, request_hash, session))

    def load_account(self, session: str) -> dict[str, Any]:
        """Return a session's saved totals of cost and savings, or an empty dict for a new session."""
        rows = self._db.execute("SELECT account FROM accounts WHERE session = ?", (session,))
        return dict(json.loads(rows[0][0])) if rows else {}

    def save_account(self, session: str, account: dict[str, Any]) -> None:
        """Store a session's totals of cost and savings, with the current time."""
        values = (session, time.time(), json.dumps(account))
        self._db.execute("INSERT OR REPLACE INTO accounts VALUES (?, ?, ?)", values)

    def expire(self, now: float) -> None:
        """Delete a batch of the sessions that have made no request in the last `MAX_DAYS` days."""
        cutoff = now - MAX_DAYS * DAY
        query = "SELECT session FROM accounts WHERE time < ? LIMIT ?"
        for (session,) in self._db.execute(query, (cutoff, _MAX_SESSIONS_PER_SWEEP)):
            for table in ("revisions", "bindings", "accounts"):
                self._db.execute(f"DELETE FROM {table} WHERE session = ?", (session,))
