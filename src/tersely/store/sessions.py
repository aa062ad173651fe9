"""What a session needs in its next process: its state, and the index of its agent's context."""

from __future__ import annotations

import json
import time
from collections.abc import Iterable
from typing import Any

from tersely.store.database import Database
from tersely.store.events import DAY
from tersely.store.packing import pack_json, unpack_json

_KEPT_DAYS = 30


class Sessions:
    def __init__(self, db: Database) -> None:
        self._db = db

    def state(self, key: str) -> dict[str, Any]:
        """Return the session's saved state, which is empty for an unknown key."""
        rows = self._db.execute("SELECT state FROM sessions WHERE key = ?", (key,))
        return dict(json.loads(rows[0][0])) if rows else {}

    def revision(self, key: str) -> int:
        """Return how often the session has been saved."""
        rows = self._db.execute("SELECT revision FROM sessions WHERE key = ?", (key,))
        return int(rows[0][0]) if rows else 0

    def is_open(self, key: str) -> bool:
        """Return whether the session exists and has not been closed."""
        return bool(self._db.execute("SELECT 1 FROM sessions WHERE key = ? AND open", (key,)))

    def save(self, key: str, state: dict[str, Any], *, open: bool = True) -> int:
        """Store the session's state, mark it as seen now, and return its new revision number."""
        query = """INSERT INTO sessions VALUES (?, ?, ?, ?, 1) ON CONFLICT (key) DO UPDATE
            SET seen = excluded.seen, open = excluded.open, state = excluded.state, revision = revision + 1"""
        with self._db.transaction():
            self._db.execute(query, (key, time.time(), open, json.dumps(state)))
            return self.revision(key)

    def entries(self, key: str) -> list[dict[str, Any]]:
        """Return the entries of the session's context, oldest first."""
        rows = self._db.execute("SELECT entry FROM entries WHERE session = ? ORDER BY n", (key,))
        return [unpack_json(entry) for (entry,) in rows]

    def add_entries(self, key: str, entries: Iterable[dict[str, Any]]) -> None:
        """Append entries to the session's context. Their keys are stored escaped, as they may hold lone surrogates."""
        rows = ((key, ascii(entry["key"]), pack_json(entry)) for entry in entries)
        self._db.execute_many("INSERT INTO entries VALUES (NULL, ?, ?, ?)", rows)

    def drop_entries(self, key: str, entry_keys: Iterable[str]) -> None:
        """Delete the entries with these keys from the session's context."""
        rows = ((key, ascii(entry_key)) for entry_key in entry_keys)
        self._db.execute_many("DELETE FROM entries WHERE session = ? AND key = ?", rows)

    def trim_entries(self, key: str, keep: int) -> None:
        """Delete all but the latest `keep` entries of the session's context."""
        older = "SELECT n FROM entries WHERE session = ? ORDER BY n DESC LIMIT -1 OFFSET ?"  # -1 is no limit
        self._db.execute(f"DELETE FROM entries WHERE n IN ({older})", (key, keep))

    def expire(self, now: float) -> None:
        """Delete the context of sessions that have been silent for a day, and the sessions themselves after a month.

        A closed session with no state, such as each `tersely run` leaves, is deleted after a day.
        """
        a_day_ago = now - DAY
        a_month_ago = now - _KEPT_DAYS * DAY
        recent_sessions = "SELECT key FROM sessions WHERE seen > ?"
        self._db.execute(f"DELETE FROM entries WHERE session NOT IN ({recent_sessions})", (a_day_ago,))
        self._db.execute(
            "DELETE FROM sessions WHERE seen < CASE WHEN open OR state != '{}' THEN ? ELSE ? END",
            (a_month_ago, a_day_ago),
        )
