"""The shared pool's database: a connection with a deadline, and the schema."""

from __future__ import annotations

import math
import re
import socket
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from tersely.support.errors import StoreError

if TYPE_CHECKING:
    from psycopg import Connection

# A released step never changes; a later format is a new step at the end.
MIGRATIONS = (
    """
    CREATE TABLE pool (id TEXT NOT NULL, format INTEGER NOT NULL);
    INSERT INTO pool VALUES (gen_random_uuid(), 0);
    CREATE TABLE receipts (id TEXT PRIMARY KEY, time TIMESTAMPTZ NOT NULL DEFAULT now());
    CREATE INDEX ON receipts (time);
    CREATE TABLE rules (
        name TEXT COLLATE "C" PRIMARY KEY, rule TEXT NOT NULL, program TEXT NOT NULL, programs TEXT NOT NULL,
        origin TEXT NOT NULL, parent TEXT NOT NULL, confidence DOUBLE PRECISION NOT NULL, uses BIGINT NOT NULL,
        replaced_by TEXT NOT NULL, disabled INTEGER NOT NULL, version BIGINT NOT NULL DEFAULT 0);
    CREATE INDEX ON rules (version)
    """,
)
_LOCK = int.from_bytes(b"tersely")  # the number of the advisory lock at which writers take turns
_CONNECT_SECONDS = 10
_REASON_CHARS = 400
# One "@" at most, with no "/" before it. After either in a password, the rest would be taken for the host or database.
_PLAIN_URL = re.compile(r"postgres(?:ql)?://(?:[^@/]*@)?[^@]*")


class Postgres:
    """A connection that takes the same queries as the local database, with `?` for each value."""

    def __init__(self, connection: Connection[Any], seconds: float) -> None:
        """Wrap a psycopg connection. The server will cancel any statement that takes over `seconds`."""
        self._connection = connection
        self._in_transaction = False
        # The server gives up on a client that hangs while it holds the lock, and on work that nobody waits for.
        # These last for one transaction, as a pooler may hand the connection to someone else after it.
        self._transaction_setup = f"""SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL search_path = tersely;
            SET LOCAL idle_in_transaction_session_timeout = '10s'; SET LOCAL statement_timeout = '{seconds + 1:.0f}s'"""

    def execute(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        """Run one query, and return its rows if it has any."""
        with self.transaction(exclusive=False):
            cursor = self._connection.execute(query.replace("?", "%s"), values or None)
            return cursor.fetchall() if cursor.description else []

    def execute_many(self, query: str, rows: Iterable[Sequence[object]]) -> None:
        with self.transaction():
            self._connection.cursor().executemany(query.replace("?", "%s"), rows)

    @contextmanager
    def transaction(self, *, exclusive: bool = True) -> Iterator[None]:
        """Run the block in a transaction. With `exclusive`, wait for other writers first, as SQLite does.

        A nested call joins the transaction that is already open.
        """
        if self._in_transaction:
            yield
            return
        self._in_transaction = True
        try:
            with self._connection.transaction():
                lock = f"; SELECT pg_advisory_xact_lock({_LOCK})" if exclusive else ""
                self._connection.execute(self._transaction_setup + lock)
                yield
        finally:
            self._in_transaction = False

    def migrate(self) -> None:
        """Make the schema, or bring it up to this release's format."""
        if self._stored_format() < len(MIGRATIONS):
            with self.transaction():
                if not self.execute("SELECT 1 FROM pg_namespace WHERE nspname = 'tersely'"):
                    self.execute("CREATE SCHEMA tersely")  # IF NOT EXISTS would ask for the privilege regardless
                current_format = self._stored_format()  # read again: another client may have migrated meanwhile
                for migration in MIGRATIONS[current_format:]:
                    self.execute(migration + "; UPDATE pool SET format = format + 1")

    def _stored_format(self) -> int:
        """Return the pool's format; 0 if it has no tables yet. Raises StoreError for a later release's."""
        if not self.execute("SELECT 1 FROM pg_tables WHERE schemaname = 'tersely' AND tablename = 'pool'"):
            return 0
        stored = int(self.execute("SELECT format FROM tersely.pool")[0][0])
        if stored > len(MIGRATIONS):
            raise StoreError(f"the shared pool was written by a newer tersely (format {stored}); upgrade tersely")
        return stored


@contextmanager
def connect(url: str, seconds: float) -> Iterator[Postgres]:
    """Yield a connection that is shut down after `seconds`. Any failure is a StoreError without the password."""
    try:
        import psycopg
    except ImportError:
        raise StoreError("a shared pool needs psycopg: install tersely with its `postgres` extra") from None
    password = _password_in(url)
    deadline = time.monotonic() + seconds
    options: dict[str, Any] = {
        "autocommit": True,
        "prepare_threshold": None,  # a pooler may not keep prepared statements
        "connect_timeout": math.ceil(min(seconds, _CONNECT_SECONDS)),
        "client_encoding": "utf8",
        "fallback_application_name": "tersely",
    }
    try:
        with psycopg.connect(url, **options) as connection, _shut_down_at(deadline, connection.fileno()):
            server = Postgres(connection, seconds)
            server.migrate()
            yield server
    except (psycopg.Error, UnicodeError) as error:
        if time.monotonic() >= deadline:
            raise StoreError(f"the shared pool took over {seconds:g} s") from None
        raise StoreError(f"the shared pool failed: {_safe_message(error, password)}") from None


def _safe_message(error: Exception, password: str) -> str:
    """Return the error's message as one short line, without the password or the query that the server quotes."""
    message = str(error).partition("\nLINE ")[0]
    if password:
        message = message.replace(password, "***")
    return " ".join(message.split())[:_REASON_CHARS]


def _password_in(url: str) -> str:
    """Return the URL's password; empty if it has none.

    Raises StoreError for a URL that libpq would misread, since libpq's own error would quote the password.
    """
    import psycopg

    if _PLAIN_URL.fullmatch(url):
        with suppress(psycopg.Error, UnicodeError):
            return str(psycopg.conninfo.conninfo_to_dict(url).get("password", ""))
    raise StoreError(
        "pool must be a URL such as postgresql://USER:PASSWORD@HOST:5432/DATABASE; "
        "in the password, write @ as %40, / as %2F, % as %25 and a space as %20"
    )


@contextmanager
def _shut_down_at(deadline: float, descriptor: int) -> Iterator[None]:
    """Shut down the socket `descriptor` at the deadline, unless the `with` block has ended by then.

    libpq has no timeout for a server that keeps the connection open but never answers.
    """

    def shut_down() -> None:
        with suppress(OSError):
            duplicate.shutdown(socket.SHUT_RDWR)

    # Use a duplicate of the descriptor, since closing this socket object must not close libpq's own.
    with socket.socket(fileno=socket.dup(descriptor)) as duplicate:
        timer = threading.Timer(deadline - time.monotonic(), shut_down)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
