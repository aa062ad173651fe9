"""What a session needs in its next process, and what it owes the pool if it never closes."""

from __future__ import annotations

import json
import time

from tersely.output.context import WINDOW_ENTRIES, Entry
from tersely.store.database import Database

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

IDLE_SECONDS = 1800
_KEPT_DAYS = 30


def _storable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


class Sessions:
    def __init__(self, db: Database) -> None:
        self._db = db

    def state(self, key: str) -> dict[str, Any]:
        rows = self._db.execute("SELECT state FROM sessions WHERE key = ?", (key,))
        return dict(json.loads(rows[0][0])) if rows else {}

    def is_open(self, key: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM sessions WHERE key = ? AND open", (key,)))

    def save(self, key: str, state: dict[str, Any], *, open: bool = True) -> None:
        self._db.execute(
            "INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?, 0)", (key, time.time(), open, json.dumps(state))
        )

    def context(self, key: str) -> list[Entry]:
        query = "SELECT text, label, id, hidden, keys FROM context WHERE session = ? ORDER BY n"
        return [Entry(*row) for row in self._db.execute(query, (key,))]

    def remember(self, key: str, entries: list[Entry], window: int | None) -> None:
        """Add to the stored context, of which the last `window` entries are still wanted."""
        for entry in entries:
            texts = map(_storable, (entry.label, entry.id, entry.text, entry.stored, entry.hidden))
            self._db.execute("INSERT INTO context VALUES (NULL, ?, ?, ?, ?, ?, ?)", (key, *texts))
        older = "SELECT n FROM context WHERE session = ? ORDER BY n DESC LIMIT -1 OFFSET ?"
        self._db.execute(
            f"DELETE FROM context WHERE n IN ({older})", (key, WINDOW_ENTRIES if window is None else window)
        )

    def add_outcomes(self, key: str, outcomes: list[dict[str, Any]]) -> None:
        for outcome in outcomes:
            rule = outcome["rule"]
            self._db.execute(
                """INSERT INTO outcomes VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET uses = uses + excluded.uses,
                confidence = excluded.confidence, replaced_by = max(replaced_by, excluded.replaced_by)""",
                (key, rule["name"], json.dumps(rule), outcome["confidence"], outcome["uses"], outcome["replaced_by"]),
            )

    def take_outcomes(self, key: str) -> list[dict[str, Any]]:
        """Call this in the transaction that writes them back, so that each counts exactly once."""
        query = "SELECT rule, confidence, uses, replaced_by FROM outcomes WHERE session = ? ORDER BY rowid"
        rows = self._db.execute(query, (key,))
        self._db.execute("DELETE FROM outcomes WHERE session = ?", (key,))
        return [
            {"rule": json.loads(row[0]), "confidence": row[1], "uses": row[2], "replaced_by": row[3]} for row in rows
        ]

    def idle(self, now: float) -> list[str]:
        query = "SELECT DISTINCT session FROM outcomes WHERE session NOT IN (SELECT key FROM sessions WHERE seen > ?)"
        return [key for (key,) in self._db.execute(query, (now - IDLE_SECONDS,))]

    def expire(self, now: float) -> None:
        self._db.execute(
            "DELETE FROM context WHERE session NOT IN (SELECT key FROM sessions WHERE seen > ?)", (now - 86400,)
        )
        # Each `run` leaves a closed session with nothing to resume.
        self._db.execute(
            "DELETE FROM sessions WHERE seen < ? - 86400 * CASE WHEN open OR state != '{}' THEN ? ELSE 1 END",
            (now, _KEPT_DAYS),
        )
