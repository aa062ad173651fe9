"""The SQLite file: owner-only, safe under parallel threads and processes, and migrated when it is opened."""

from __future__ import annotations

import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from tersely.store import migrations
from tersely.store.disks import is_local
from tersely.support.errors import StoreError

FILE = "store.db"
_BUSY_SECONDS = 5.0
_FAILURES = sqlite3.Error, UnicodeDecodeError  # SQLite's message may quote damaged bytes
_UNWRITABLE = sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL
_PAGES_PER_SHRINK = 2000  # at a time


class Database:
    def __init__(self, home: str | None) -> None:
        """Open the store's file in the folder `home`, creating it if need be. With no `home`, use memory."""
        self._home = home
        self.path = os.path.join(home, FILE) if home else ":memory:"
        self._lock = threading.RLock()  # held for a whole transaction, since the threads share one connection
        self._transaction_thread: int | None = None  # the thread that is in a transaction
        self._write_error: Exception | None = None  # why the file had to be opened read-only
        try:
            if home and not os.path.exists(self.path):
                os.makedirs(home, mode=0o700, exist_ok=True)
                os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))  # SQLite's own files copy this mode
            self._open()
            self._file_stat = os.stat(self.path) if home else None
        except (OSError, *_FAILURES) as error:
            raise self._store_error(error) from None

    def is_gone(self) -> bool:
        """Return whether the file that we hold open has been deleted or moved away, as the user may do at any time."""
        try:
            return self._file_stat is not None and not os.path.samestat(self._file_stat, os.stat(self.path))
        except FileNotFoundError:
            return True

    def execute(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        """Run one statement, and return its rows. Raise StoreError if it fails."""
        with self._lock:
            try:
                # A read-only file is reopened each time, as it may be writable by now or hold newer data.
                if self._write_error and self._transaction_thread is None:
                    self._connection.close()
                    self._open()
                return list(self._connection.execute(query, values))
            except _FAILURES as error:
                raise self._store_error(self._write_error or error) from None

    def execute_many(self, query: str, rows: Iterable[Sequence[object]]) -> None:
        """Run one statement for each row of values, in one transaction."""
        with self.transaction():
            for values in rows:
                self.execute(query, values)

    def insert(self, query: str, values: Sequence[object]) -> int:
        """Run an INSERT, and return the new row's number."""
        with self._lock:
            self.execute(query, values)
            return int(self.execute("SELECT last_insert_rowid()")[0][0])

    def transaction(self) -> AbstractContextManager[None]:
        """Return a context manager that runs its block as one exclusive transaction. An inner one joins the outer."""
        is_nested = self._transaction_thread == threading.get_ident()
        return nullcontext() if is_nested else self._new_transaction()

    @contextmanager
    def _new_transaction(self) -> Iterator[None]:
        """Begin a transaction, and commit it, or roll it back after an exception."""
        with self._lock:
            self.execute("BEGIN IMMEDIATE")
            self._transaction_thread = threading.get_ident()
            try:
                yield
                self.execute("COMMIT")
            finally:
                self._transaction_thread = None
                self._connection.rollback()  # does nothing after a commit

    def shrink(self) -> bool:
        """Give some free pages back to the file system. Return True if more are left."""
        with self.transaction():
            free: int = self.execute("PRAGMA freelist_count")[0][0]
            for _ in range(min(free, _PAGES_PER_SHRINK)):
                self.execute("PRAGMA incremental_vacuum(1)")  # Python stops this statement after one page anyway
        return free > _PAGES_PER_SHRINK

    def setting(self, name: str) -> str:
        """Return the stored setting of this name, or "" if there is none."""
        rows = self.execute("SELECT value FROM settings WHERE name = ?", (name,))
        return str(rows[0][0]) if rows else ""

    def set_setting(self, name: str, value: str) -> None:
        self.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (name, value))

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _open(self) -> None:
        """Connect to the file, read-only if it can't be written, and bring it to this release's format."""
        self._write_error = None
        try:
            file_format = self._connect(self.path)
        except sqlite3.OperationalError as error:
            if _result_code(error) not in _UNWRITABLE:
                raise
            # A sandbox or a full disk may leave no way to make the write-ahead log's files. `show` has to work still.
            self._write_error = error
            file_format = self._connect(f"{Path(self.path).as_uri()}?immutable=1", uri=True)
        if file_format > migrations.FORMAT:
            raise StoreError(f"{self.path} was written by a newer tersely (format {file_format}); upgrade tersely")
        if file_format < migrations.FORMAT:
            if self._write_error:
                raise self._write_error
            self._choose_journal()
            self._migrate()

    def _connect(self, target: str, *, uri: bool = False) -> int:
        """Open the connection, and return the file's format."""
        self._connection = sqlite3.connect(
            target, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=uri
        )
        file_format = self._read_format()
        self._connection.executescript(
            "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = 8000000"
        )
        return file_format

    def _read_format(self) -> int:
        """Return the version of the file's schema."""
        return int(self._connection.execute("PRAGMA user_version").fetchone()[0])

    def _choose_journal(self) -> None:
        """Give the file a write-ahead log, unless it lies on a network disk, where that is unsafe."""
        journal = "WAL" if self._home and is_local(self._home) else "DELETE"
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self._connection.executescript(f"PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = {journal}")
                return
            except sqlite3.OperationalError as error:  # SQLite doesn't wait for this lock by itself
                if _result_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _migrate(self) -> None:
        """Run the migrations from the file's format to this release's."""
        with self.transaction():
            file_format = self._read_format()  # read it again, as another process may have migrated meanwhile
            for step in range(file_format + 1, migrations.FORMAT + 1):
                for statement in migrations.statements(step):
                    self.execute(statement)
            self.execute(f"PRAGMA user_version = {migrations.FORMAT}")

    def _store_error(self, error: Exception) -> StoreError:
        """Turn a failure of SQLite or of the disk into the error to show the user."""
        code = _result_code(error)
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or isinstance(error, UnicodeError):
            return StoreError(f"{self.path} is damaged; move it away and tersely will start a new one")
        if code == sqlite3.SQLITE_IOERR:
            return StoreError(f"{self.path}: {error}; is the disk full?")
        return StoreError(f"{self.path}: {error}")


def _result_code(error: Exception) -> int:
    """Return SQLite's primary result code, or 0 for another kind of error."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF  # the higher bits give a more detailed code
