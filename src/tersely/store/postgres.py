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
_LOCK = int.from_bytes(b"tersely")
_CONNECT_SECONDS = 10


class Postgres:
    def __init__(self, connection: Connection[Any], seconds: float) -> None:
        self._connection = connection
        self._inside = False
        # The server gives up on a client that hangs while it holds the lock, and on work that nobody waits for.
        # These last for one transaction, as a pooler may hand the connection to someone else after it.
        self._begin = f"""SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL search_path = tersely;
            SET LOCAL idle_in_transaction_session_timeout = '10s'; SET LOCAL statement_timeout = '{seconds + 1:.0f}s'"""

    def execute(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        with self.transaction(alone=False):
            cursor = self._connection.execute(query.replace("?", "%s"), values or None)
            return cursor.fetchall() if cursor.description else []

    def execute_many(self, query: str, rows: Iterable[Sequence[object]]) -> None:
        with self.transaction():
            self._connection.cursor().executemany(query.replace("?", "%s"), rows)

    @contextmanager
    def transaction(self, *, alone: bool = True) -> Iterator[None]:
        """All or nothing, and one writer at a time, as in SQLite. An inner one joins the outer."""
        if self._inside:
            yield
            return
        self._inside = True
        try:
            with self._connection.transaction():
                lock = f"; SELECT pg_advisory_xact_lock({_LOCK})" if alone else ""
                self._connection.execute(self._begin + lock)
                yield
        finally:
            self._inside = False

    def migrate(self) -> None:
        if self._format() < len(MIGRATIONS):
            with self.transaction():
                if not self.execute("SELECT 1 FROM pg_namespace WHERE nspname = 'tersely'"):
                    self.execute("CREATE SCHEMA tersely")  # IF NOT EXISTS would ask for the privilege regardless
                for migration in MIGRATIONS[self._format() :]:
                    self.execute(migration + "; UPDATE pool SET format = format + 1")

    def _format(self) -> int:
        made = self.execute("SELECT 1 FROM pg_tables WHERE schemaname = 'tersely' AND tablename = 'pool'")
        format = int(self.execute("SELECT format FROM tersely.pool")[0][0]) if made else 0
        if format > len(MIGRATIONS):
            raise StoreError(f"the shared pool was written by a newer tersely (format {format}); upgrade tersely")
        return format


@contextmanager
def connect(url: str, seconds: float) -> Iterator[Postgres]:
    """A connection that is cut after `seconds`. Every failure is a StoreError that holds no password."""
    try:
        import psycopg
    except ImportError:
        raise StoreError("a shared pool needs psycopg: install tersely with its `postgres` extra") from None
    password = _password_in(url)
    deadline = time.monotonic() + seconds
    patience = math.ceil(min(seconds, _CONNECT_SECONDS))
    options: dict[str, Any] = {"client_encoding": "utf8", "fallback_application_name": "tersely"}
    try:
        with (
            psycopg.connect(url, autocommit=True, prepare_threshold=None, connect_timeout=patience, **options) as link,
            _cut_at(deadline, link.fileno()),
        ):
            server = Postgres(link, seconds)
            server.migrate()
            yield server
    except (psycopg.Error, UnicodeError) as error:
        reason = " ".join(str(error).replace(password or "\0", "***").split())[:400]
        late = time.monotonic() >= deadline
        raise StoreError("the shared pool " + (f"took over {seconds:g} s" if late else f"failed: {reason}")) from None


def _password_in(url: str) -> str:
    """Refuses a URL that libpq would misread, as its message would then quote pieces of the password."""
    import psycopg

    # After an "@" or a "/" in the password, the rest of it would be taken for the host or the database.
    if re.fullmatch(r"postgres(?:ql)?://(?:[^@/]*@)?[^@]*", url):
        with suppress(psycopg.Error, UnicodeError):
            return str(psycopg.conninfo.conninfo_to_dict(url).get("password", ""))
    raise StoreError(
        "pool must be a URL such as postgresql://USER:PASSWORD@HOST:5432/DATABASE; "
        "in the password, write @ as %40, / as %2F, % as %25 and a space as %20"
    )


@contextmanager
def _cut_at(deadline: float, descriptor: int) -> Iterator[None]:
    """No timeout of libpq's ends the wait for a server that holds the line but never answers."""

    def cut() -> None:
        with suppress(OSError):
            line.shutdown(socket.SHUT_RDWR)

    with socket.socket(fileno=socket.dup(descriptor)) as line:
        timer = threading.Timer(deadline - time.monotonic(), cut)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
