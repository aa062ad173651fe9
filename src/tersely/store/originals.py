"""Each compressed output as it was, what was shown instead, and why."""

from __future__ import annotations

import json
import os
import time
import zlib

from tersely.store.database import Database
from tersely.support.errors import RecallError, StoreError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    Span = tuple[int, int, str, str, str]  # first line, past the last, step, reason, rule

MAX_DAYS = 30
MAX_BYTES = 512 * 2**20
_EXPIRED_OUTPUTS, _EXPIRED_BYTES = 1000, 8 * 2**20  # in one sweep
# A session is in use until it closes, or until a week passes with no sign of it. Its ids outlive it by an hour.
_IN_USE = "SELECT key FROM sessions WHERE seen > ? - CASE WHEN open THEN 7 * 86400 ELSE 3600 END"
_DAMAGED = "a stored output is damaged"


def pack(text: str) -> bytes:
    packer = zlib.compressobj(1, memLevel=8 if len(text) > 4000 else 3)  # setting up a large table takes 30 µs
    return packer.compress(text.encode(errors="surrogatepass")) + packer.flush()


def unpack(data: bytes) -> str:
    try:
        return zlib.decompress(data).decode(errors="surrogatepass")
    except (zlib.error, UnicodeDecodeError, TypeError):
        raise StoreError(_DAMAGED) from None


class Output:
    def __init__(
        self, id: int, time: float, project: str, session: str, program: str, command: bytes, code: int | None
    ):
        self.id, self.time, self.project, self.session = str(id), time, project, session
        self.program, self.command, self.exit_code = program, unpack(command), code


class Part:
    """An output has one part, unless `run` or `filter` printed it piece by piece."""

    def __init__(self, verdicts: str, original: bytes, shown: bytes, baseline: bytes | None) -> None:
        try:
            self.spans: list[Span] = [tuple(span) for span in json.loads(verdicts)]
        except (ValueError, TypeError):
            raise StoreError(_DAMAGED) from None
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
        with self._db.transaction():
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
        """All of them or an error, so that a piece of an output is never taken for the whole."""
        size = "length(verdicts) + length(original) + length(shown) + coalesce(length(baseline), 0)"
        query = f"SELECT n, bytes, {size} FROM outputs LEFT JOIN parts ON output = id WHERE id = ? ORDER BY n"
        rows = self._db.execute(query, (id,))
        if rows and rows[0][1] != sum(size or 0 for _, _, size in rows):
            raise StoreError(_DAMAGED)
        for n, total, _ in rows:
            if part := self.part(n):
                yield part
            elif total:
                raise StoreError(f"output {id} expired while it was being read")

    def part(self, n: int) -> Part | None:
        rows = self._db.execute("SELECT verdicts, original, shown, baseline FROM parts WHERE n = ?", (n,))
        return Part(*rows[0]) if rows else None

    def recent(self, count: int, program: str | None = None, max_bytes: int = MAX_BYTES) -> list[Output]:
        where, values = ("", ()) if program is None else ("AND program = ?", (program,))
        query = f"{self._OUTPUT} WHERE bytes <= ? {where} ORDER BY id DESC LIMIT ?"
        return [Output(*row) for row in self._db.execute(query, (max_bytes, *values, count))]

    def expire(self, now: float) -> bool:
        """Remove a part of what is too old or too much, as an agent is waiting. True if more is left."""
        excess = self._db.execute("SELECT total(bytes) FROM outputs")[0][0] - MAX_BYTES
        query = f"""SELECT id, time, bytes FROM outputs WHERE session NOT IN ({_IN_USE}) AND (time < ? OR ?)
            ORDER BY id LIMIT ?"""
        oldest, removed = now - MAX_DAYS * 86400, 0
        rows = self._db.execute(query, (now, oldest, excess > 0, _EXPIRED_OUTPUTS))
        for id, made, size in rows:
            if removed > _EXPIRED_BYTES:
                return True
            if made >= oldest and removed >= excess:
                return False
            self._db.execute("DELETE FROM outputs WHERE id = ?", (id,))
            removed += size
        return len(rows) == _EXPIRED_OUTPUTS
