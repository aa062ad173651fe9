"""What was sent in place of each tool result, so that a later process or a fork can send the same."""

from __future__ import annotations

import json
import time
from dataclasses import dataclass
from typing import Any

from tersely.store.database import Database
from tersely.store.originals import MAX_DAYS
from tersely.store.packing import pack, unpack

_EXPIRED_SESSIONS = 20  # in one sweep


@dataclass(frozen=True)
class Row:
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
        values = (project, row.session, row.call, row.original, row.lineage, row.shown, pack(json.dumps(row.revision)))
        self._db.execute("INSERT INTO revisions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", values)

    def of_call(self, session: str, call: str) -> list[Row]:
        return self._rows("session = ? AND call = ?", session, call)

    def of_lineage(self, project: str, lineage: int) -> list[Row]:
        return self._rows("lineage = ? AND project = ?", lineage, project)

    def showing(self, project: str, shown: int) -> list[Row]:
        return self._rows("shown = ? AND project = ?", shown, project)

    def _rows(self, condition: str, *values: object) -> list[Row]:
        query = f"SELECT session, call, original, lineage, shown, revision FROM revisions WHERE {condition} ORDER BY n"
        return [
            Row(session, call, original, lineage, shown, json.loads(unpack(revision)))
            for session, call, original, lineage, shown, revision in self._db.execute(query, values)
        ]

    def binding(self, thinking: int) -> int | None:
        rows = self._db.execute("SELECT request FROM bindings WHERE thinking = ?", (thinking,))
        return int(rows[0][0]) if rows else None

    def bind(self, session: str, thinking: int, request: int) -> None:
        self._db.execute("INSERT OR IGNORE INTO bindings VALUES (?, ?, ?)", (thinking, request, session))

    def account(self, session: str) -> dict[str, Any]:
        rows = self._db.execute("SELECT account FROM accounts WHERE session = ?", (session,))
        return dict(json.loads(rows[0][0])) if rows else {}

    def save_account(self, session: str, account: dict[str, Any]) -> None:
        self._db.execute(
            "INSERT OR REPLACE INTO accounts VALUES (?, ?, ?)", (session, time.time(), json.dumps(account))
        )

    def expire(self, now: float) -> None:
        """Remove some of the histories that have not been sent for as long as originals are kept."""
        query = "SELECT session FROM accounts WHERE time < ? LIMIT ?"
        for (session,) in self._db.execute(query, (now - MAX_DAYS * 86400, _EXPIRED_SESSIONS)):
            for table in ("revisions", "bindings", "accounts"):
                self._db.execute(f"DELETE FROM {table} WHERE session = ?", (session,))
