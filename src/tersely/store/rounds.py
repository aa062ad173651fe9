"""What `learn` and `replay` need of a store: a copy to send to workers, and a place for the Retention curve."""

from __future__ import annotations

import json
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from tersely.store import Store

SETTLED = 0.9
_KEY = "rounds"


@dataclass(frozen=True)
class Round:
    """One pass over the tasks."""

    number: int
    retention_10: float
    retention_30: float
    rules: int  # learned and in use when it ended
    new_rules: int
    complaints: int
    characters_saved: float  # percent of shell output

    @property
    def settled(self) -> bool:
        """Whether learning can stop, because enough of the 10 and the 30 best rules stayed the same in this round."""
        return min(self.retention_10, self.retention_30) >= SETTLED


@dataclass(frozen=True)
class Curve:
    time: float
    runs: int
    rounds: list[Round]


def save_curve(store: Store, runs: int, rounds: list[Round]) -> None:
    """Store the rounds of a `tersely learn`, replacing those of the last one. `runs` is how many runs it read."""
    curve = Curve(time.time(), runs, rounds)
    store.db.set_setting(_KEY, json.dumps(asdict(curve)))


def load_curve(store: Store) -> Curve | None:
    """Return the curve of the latest `learn`, or None if there was none."""
    saved = store.db.setting(_KEY)
    if not saved:
        return None
    fields = json.loads(saved)
    rounds = [Round(**round_fields) for round_fields in fields["rounds"]]
    return Curve(fields["time"], fields["runs"], rounds)


def freeze(store: Store) -> bytes:
    """Return the store as the bytes of an SQLite file. Loading those is much faster than inserting each rule."""
    with _scratch_file() as path:
        with closing(sqlite3.connect(path)) as copy:
            copy.execute("PRAGMA synchronous = OFF")
            store.db._connection.backup(copy)
        return path.read_bytes()


def thaw(frozen: bytes) -> Store:
    """Return a private store in memory, from the bytes that `freeze` gave."""
    store = Store(None)
    with _scratch_file() as path:
        path.write_bytes(frozen)
        with closing(sqlite3.connect(path)) as copy:
            copy.backup(store.db._connection)
    return store


@contextmanager
def _scratch_file() -> Iterator[Path]:
    """Yield the path of a temporary database file. It is needed as SQLite before 3.36 has no `serialize`."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, "pool.db")
