"""The SQLite file: owner-only, safe under parallel callers, and migrated when it is opened."""

from __future__ import annotations

import os
import sqlite3
import time

from tersely.store.migrations import MIGRATIONS
from tersely.support.errors import StoreError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any

FILE = "store.db"
_BUSY_SECONDS = 10.0
_FAILURES = sqlite3.Error, UnicodeDecodeError  # SQLite's message may quote damaged bytes
_UNWRITABLE = sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL
_RETURNED_PAGES = 2000  # at a time


class Database:
    def __init__(self, home: str | None) -> None:
        self.path = os.path.join(home, FILE) if home else ":memory:"
        self._depth = 0
        try:
            if home and not os.path.exists(self.path):
                os.makedirs(home, mode=0o700, exist_ok=True)
                os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))  # SQLite's own files copy this mode
            self._open()
        except (OSError, *_FAILURES) as error:
            raise self._error(error) from None

    def _open(self) -> None:
        options: dict[str, Any] = {"timeout": _BUSY_SECONDS, "isolation_level": None, "check_same_thread": False}
        self._connection = sqlite3.connect(self.path, **options)
        self._unwritable: Exception | None = None
        try:
            version = self._connection.execute("PRAGMA user_version").fetchone()[0]
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF not in _UNWRITABLE:
                raise
            # A sandbox or a full disk may leave no way to make the write-ahead log's files. `show` has to work still.
            self._connection.close()
            self._unwritable = error
            from pathlib import Path

            self._connection = sqlite3.connect(f"{Path(self.path).as_uri()}?immutable=1", uri=True, **options)
            version = self._connection.execute("PRAGMA user_version").fetchone()[0]
        self._connection.executescript(
            "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = 8000000"
        )
        if version > len(MIGRATIONS):
            raise StoreError(f"{self.path} was written by a newer tersely (format {version}); upgrade tersely")
        if version < len(MIGRATIONS):
            if self._unwritable:
                raise self._unwritable
            self._migrate()

    def _migrate(self) -> None:
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self._connection.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:  # SQLite doesn't wait for this lock by itself
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        with self.transaction():
            for migration in MIGRATIONS[self.execute("PRAGMA user_version")[0][0] :]:
                for statement in migration.split(";"):
                    self.execute(statement)
            self.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def execute(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        try:
            if self._unwritable and not self._depth:  # there may be room by now, and others may have written
                self._connection.close()
                self._open()
            return list(self._connection.execute(query, values))
        except _FAILURES as error:
            raise self._error(self._unwritable or error) from None

    def execute_many(self, query: str, rows: Iterable[Sequence[object]]) -> None:
        with self.transaction():
            for values in rows:
                self.execute(query, values)

    def shrink(self) -> bool:
        """Give some free pages back to the file system. True if more are left."""
        with self.transaction():
            for _ in range(min(free := self.execute("PRAGMA freelist_count")[0][0], _RETURNED_PAGES)):
                self.execute("PRAGMA incremental_vacuum(1)")  # Python stops this statement after one page anyway
        return bool(free > _RETURNED_PAGES)

    def transaction(self) -> Database:
        """For `with`: all or nothing, and alone. An inner one joins the outer."""
        return self

    def __enter__(self) -> None:
        if not self._depth:
            self.execute("BEGIN IMMEDIATE")
        self._depth += 1

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._depth -= 1
        if not self._depth:
            try:
                if kind is None:
                    self.execute("COMMIT")
            finally:
                self._connection.rollback()

    def setting(self, name: str) -> str:
        rows = self.execute("SELECT value FROM settings WHERE name = ?", (name,))
        return str(rows[0][0]) if rows else ""

    def set_setting(self, name: str, value: str) -> None:
        self.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (name, value))

    def close(self) -> None:
        self._connection.close()

    def _error(self, error: Exception) -> StoreError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or isinstance(error, UnicodeError):
            return StoreError(f"{self.path} is damaged; move it away and tersely will start a new one")
        return StoreError(f"{self.path}: {error}" + "; is the disk full?" * (code == sqlite3.SQLITE_IOERR))
