"""The ledger behind `stats`: counts of tokens, and no text."""

from __future__ import annotations

import time

from tersely.store.database import Database

OUTPUT, RECALL, MODEL = "output", "recall", "model"
_DETAILED_DAYS, _KEPT_DAYS = 31, 730
_INSERT = "INSERT INTO events (time, project, program, kind, before, after, part, count)"


class Events:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, project: str, program: str, kind: str, before: int, after: int, part: int | None = None) -> None:
        """`before` is what the agent would have read without us. With `part`, the counts are estimates of its texts."""
        self._db.execute(
            f"{_INSERT} VALUES (?, ?, ?, ?, ?, ?, ?, 1)", (time.time(), project, program, kind, before, after, part)
        )

    def expire(self, now: float) -> None:
        """Fold old rows into one for each local day, project, program and kind, which leaves the sums as they are."""
        span = float(self._db.setting("folded") or 0), now - _DETAILED_DAYS * 86400
        if 0 <= span[1] - span[0] < 86400:
            return
        last = self._db.execute("SELECT max(n) FROM events")[0][0]
        # Counts that are still estimates stay apart, under a part that doesn't exist.
        self._db.execute(
            f"""{_INSERT} SELECT min(time), project, program, kind, sum(before), sum(after), min(part) * 0, sum(count)
            FROM events WHERE time BETWEEN ? AND ?
            GROUP BY date(time, 'unixepoch', 'localtime'), project, program, kind, part IS NULL""",
            span,
        )
        self._db.execute("DELETE FROM events WHERE time BETWEEN ? AND ? AND n <= ?", (*span, last))
        self._db.execute("DELETE FROM events WHERE time < ?", (now - _KEPT_DAYS * 86400,))
        self._db.set_setting("folded", str(span[1]))
