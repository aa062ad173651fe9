"""The ledger behind `stats`: counts of tokens, and no text."""

from __future__ import annotations

import time

from tersely.store.database import Database

OUTPUT, RECALL, MODEL = "output", "recall", "model"


class Events:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, project: str, program: str, kind: str, before: int, after: int, part: int | None = None) -> None:
        """`before` is what the agent would have read without us. With `part`, the counts are estimates of its texts."""
        self._db.execute(
            "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            (time.time(), project, program, kind, before, after, part),
        )
