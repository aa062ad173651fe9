"""What was sent in place of each tool result, so that a later process or a fork can send the same."""

from __future__ import annotations

import json
import time
from dataclasses import dataclass
from typing import Any

from tersely.store.database import Database
from tersely.store.events import DAY
from tersely.store.originals import MAX_DAYS
from tersely.store.packing import pack, unpack

_EXPIRED_SESSIONS = 20  # in one sweep


@dataclass(frozen=True)
class Row:
    """One text that has stood for a result in a request."""

    session: str
    call: str
    original: int  # the hash of the result as it first came
    lineage: int  # of the whole history up to it
    shown: int  # of the call's id and the text that was sent
    revision: dict[str, Any]


class Histories:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, project: str, row: Row) -> None:
        """Store one more text that stands for a result."""
        values = (project, row.session, row.call, row.original, row.lineage, row.shown, pack(json.dumps(row.revision)))
        self._db.execute("INSERT INTO revisions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", values)

    def of_call(self, session: str, call: str) -> list[Row]:
        """All that has stood for the result of one call in a session."""
        return self._rows("session = ? AND call = ?", session, call)

    def of_lineage(self, project: str, lineage: int) -> list[Row]:
        """All that has stood for the result at the end of this same history, in any session of the project."""
        return self._rows("lineage = ? AND project = ?", lineage, project)

    def showing(self, project: str, shown: int) -> list[Row]:
        """The rows that sent this same text for this same call id, in any session of the project."""
        return self._rows("shown = ? AND project = ?", shown, project)

    def _rows(self, condition: str, *values: object) -> list[Row]:
        """The rows that meet an SQL condition, oldest first."""
        query = f"SELECT session, call, original, lineage, shown, revision FROM revisions WHERE {condition} ORDER BY n"
        return [
            Row(session, call, original, lineage, shown, json.loads(unpack(revision)))
            for session, call, original, lineage, shown, revision in self._db.execute(query, values)
        ]

    def binding(self, thinking: int) -> int | None:
        """The hash of the request that a thinking block answered, if it is known. `thinking` is the block's hash."""
        rows = self._db.execute("SELECT request FROM bindings WHERE thinking = ?", (thinking,))
        return int(rows[0][0]) if rows else None

    def bind(self, session: str, thinking: int, request: int) -> None:
        """Note which request a thinking block answered. The first note stands."""
        self._db.execute("INSERT OR IGNORE INTO bindings VALUES (?, ?, ?)", (thinking, request, session))

    def account(self, session: str) -> dict[str, Any]:
        """The saved fields of a session's account, which are none for a new session."""
        rows = self._db.execute("SELECT account FROM accounts WHERE session = ?", (session,))
        return dict(json.loads(rows[0][0])) if rows else {}

    def save_account(self, session: str, account: dict[str, Any]) -> None:
        self._db.execute(
            "INSERT OR REPLACE INTO accounts VALUES (?, ?, ?)", (session, time.time(), json.dumps(account))
        )

    def expire(self, now: float) -> None:
        """Remove some of the histories that have not been sent for as long as originals are kept."""
        query = "SELECT session FROM accounts WHERE time < ? LIMIT ?"
        for (session,) in self._db.execute(query, (now - MAX_DAYS * DAY, _EXPIRED_SESSIONS)):
            for table in ("revisions", "bindings", "accounts"):
                self._db.execute(f"DELETE FROM {table} WHERE session = ?", (session,))
