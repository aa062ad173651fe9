"""Each compressed output as it was, what was shown instead, and why."""

from __future__ import annotations

import json
import os
import time
import zlib

from tersely.errors import RecallError, StoreError
from tersely.store.database import Database

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    Span = tuple[int, int, str, str, str]  # first line, past the last, step, reason, rule

MAX_DAYS = 30
MAX_BYTES = 512 * 2**20
# A session is in use until it closes, or until a week passes with no sign of it. Its ids outlive it by an hour.
_IN_USE = "SELECT key FROM sessions WHERE seen > ? - CASE WHEN open THEN 7 * 86400 ELSE 3600 END"


def pack(text: str) -> bytes:
    return zlib.compress(text.encode(errors="surrogatepass"), 1)


def unpack(data: bytes) -> str:
    try:
        return zlib.decompress(data).decode(errors="surrogatepass")
    except (zlib.error, UnicodeDecodeError):
        raise StoreError("a stored output is damaged") from None


class Output:
    def __init__(
        self, id: int, time: float, project: str, session: str, program: str, command: bytes, code: int | None
    ):
        self.id, self.time, self.project, self.session = str(id), time, project, session
        self.program, self.command, self.exit_code = program, unpack(command), code


class Part:
    """An output has one part, unless `run` or `filter` printed it piece by piece."""

    def __init__(self, verdicts: str, original: bytes, shown: bytes, baseline: bytes | None) -> None:
        self.spans: list[Span] = [tuple(span) for span in json.loads(verdicts)]
        self.original = unpack(original)
        self.shown = unpack(shown) or self.original  # an unchanged output is stored once
        self.baseline = self.original if baseline is None else unpack(baseline)


class Originals:
    _OUTPUT = "SELECT id, time, project, session, program, command, exit_code FROM outputs"

    def __init__(self, db: Database) -> None:
        self._db = db

    def begin(self, project: str, session: str, program: str, command: str, exit_code: int | None) -> str:
        query = "INSERT INTO outputs (time, project, session, program, command, exit_code) VALUES (?, ?, ?, ?, ?, ?)"
        self._db.execute(query, (time.time(), project, session, program, pack(command), exit_code))
        return str(self._db.execute("SELECT last_insert_rowid()")[0][0])

    def append(self, id: str, original: str, shown: str, spans: list[Span], baseline: str | None = None) -> int:
        """Returns the part's number."""
        blobs = [pack(original), pack(shown), None if baseline is None else pack(baseline)]
        verdicts = json.dumps(spans, separators=(",", ":"))
        size = len(verdicts) + sum(len(blob or b"") for blob in blobs)
        self._db.execute("UPDATE outputs SET bytes = bytes + ? WHERE id = ?", (size, id))
        self._db.execute("INSERT INTO parts VALUES (NULL, ?, ?, ?, ?, ?)", (id, verdicts, *blobs))
        return int(self._db.execute("SELECT last_insert_rowid()")[0][0])

    def get(self, id: str, project: str | None = None) -> Output:
        """With `project`, only an output of that project, or of one that holds it."""
        rows = self._db.execute(f"{self._OUTPUT} WHERE id = ?", (id,)) if id.isascii() and id.isdecimal() else []
        if not rows:
            raise RecallError(f"no output has the id {id[:40]!r}; it may have expired, so run the command again")
        output = Output(*rows[0])
        inside = project and project.startswith(output.project + os.sep) and output.project != os.path.expanduser("~")
        if project and project != output.project and not inside:
            raise RecallError(f"output {id} belongs to another project; run this where that output was made")
        return output

    def parts(self, id: str) -> Iterator[Part]:
        for (n,) in self._db.execute("SELECT n FROM parts WHERE output = ? ORDER BY n", (id,)):
            if part := self.part(n):
                yield part

    def part(self, n: int) -> Part | None:
        rows = self._db.execute("SELECT verdicts, original, shown, baseline FROM parts WHERE n = ?", (n,))
        return Part(*rows[0]) if rows else None

    def recent(self, count: int, program: str | None = None, max_bytes: int = MAX_BYTES) -> list[Output]:
        where, values = ("", ()) if program is None else ("AND program = ?", (program,))
        query = f"{self._OUTPUT} WHERE bytes <= ? {where} ORDER BY id DESC LIMIT ?"
        return [Output(*row) for row in self._db.execute(query, (max_bytes, *values, count))]

    def expire(self, now: float) -> None:
        self._db.execute(
            f"""DELETE FROM outputs WHERE session NOT IN ({_IN_USE}) AND (time < ? OR id IN (
                SELECT id FROM (SELECT id, sum(bytes) OVER (ORDER BY id DESC) AS total FROM outputs)
                WHERE total > ?))""",
            (now, now - MAX_DAYS * 86400, MAX_BYTES),
        )
        self._db.execute("PRAGMA incremental_vacuum")
