"""Each compressed output as it was, what was shown instead, and why."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tersely.store.database import Database
from tersely.store.events import DAY
from tersely.store.packing import DAMAGED, pack, unpack
from tersely.support.errors import RecallError, StoreError

MAX_DAYS = 30
MAX_BYTES = 512 * 2**20
_OUTPUTS_A_SWEEP = 1000
_BYTES_A_SWEEP = 8 * 2**20
_HOUR = 3600
# A session is in use until it closes, or until a week passes with no sign of it. Its ids outlive it by an hour.
_IN_USE = f"SELECT key FROM sessions WHERE seen > ? - CASE WHEN open THEN {7 * DAY} ELSE {_HOUR} END"
_OUTPUTS = "SELECT id, time, project, session, program, command, exit_code FROM outputs"


class Span(NamedTuple):
    """A run of lines that one verdict removed. It is stored as a JSON list, in this order."""

    start: int
    end: int  # past the last line
    step: str
    reason: str
    rule: str


@dataclass(frozen=True)
class Output:
    id: str
    time: float
    project: str
    session: str
    program: str
    command: str
    exit_code: int | None


@dataclass(frozen=True)
class Part:
    """An output has one part, unless `run` or `filter` printed it piece by piece."""

    original: str
    shown: str
    baseline: str  # what the host would have shown
    spans: list[Span]


class _PartSize(NamedTuple):
    """What the store says of one part's size. An output with no parts has one of these, with None for the part."""

    number: int
    output_bytes: int  # that all of the output's parts should add up to
    part_bytes: int | None


class Originals:
    def __init__(self, db: Database) -> None:
        self._db = db

    def begin(self, project: str, session: str, program: str, command: str, exit_code: int | None) -> str:
        """Make an output with no parts yet, and return its id."""
        query = "INSERT INTO outputs (time, project, session, program, command, exit_code) VALUES (?, ?, ?, ?, ?, ?)"
        return str(self._db.insert(query, (time.time(), project, session, program, pack(command), exit_code)))

    def append(
        self,
        id: str,
        original: str,
        shown: str,
        spans: Sequence[tuple[int, int, str, str, str]],
        baseline: str | None = None,
    ) -> int:
        """Store one piece of the output `id`, and return the new part's number.

        `shown` is what the agent read, or empty if that was the original. `spans` are the removed lines. `baseline` is
        what the host would have shown, or None if that was the original.
        """
        blobs = [pack(original), pack(shown), None if baseline is None else pack(baseline)]
        spans_json = json.dumps(spans, separators=(",", ":"))
        size = len(spans_json) + sum(len(blob or b"") for blob in blobs)
        with self._db.transaction():
            self._db.execute("UPDATE outputs SET bytes = bytes + ? WHERE id = ?", (size, id))
            return self._db.insert("INSERT INTO parts VALUES (NULL, ?, ?, ?, ?, ?)", (id, spans_json, *blobs))

    def get(self, id: str) -> Output:
        """Return the output with this id. Raise RecallError if there is none."""
        found = self._select_outputs("WHERE id = ?", id) if id.isascii() and id.isdecimal() else []
        if not found:
            raise RecallError(f"no output has the id {id[:40]!r}; it may have expired, so run the command again")
        return found[0]

    def recent(self, count: int, program: str | None = None, max_bytes: int = MAX_BYTES) -> list[Output]:
        """Return up to `count` of the latest outputs of at most `max_bytes`, newest first, of any or one `program`."""
        if program is None:
            return self._select_outputs("WHERE bytes <= ? ORDER BY id DESC LIMIT ?", max_bytes, count)
        return self._select_outputs(
            "WHERE bytes <= ? AND program = ? ORDER BY id DESC LIMIT ?", max_bytes, program, count
        )

    def parts(self, id: str) -> Iterator[Part]:
        """Yield the stored pieces of an output, in order.

        Raise StoreError if their sizes don't add up to the recorded total, so that a fragment never passes for the
        whole.
        """
        size = "length(verdicts) + length(original) + length(shown) + coalesce(length(baseline), 0)"
        query = f"SELECT n, bytes, {size} FROM outputs LEFT JOIN parts ON output = id WHERE id = ? ORDER BY n"
        sizes = [_PartSize(*row) for row in self._db.execute(query, (id,))]
        if not sizes:
            return
        expected_bytes = sizes[0].output_bytes  # the same in every row
        if sum(row.part_bytes or 0 for row in sizes) != expected_bytes:
            raise StoreError(DAMAGED)
        for row in sizes:
            if part := self.part(row.number):
                yield part
            elif expected_bytes:  # with no bytes, the output simply has no parts yet
                raise StoreError(f"output {id} expired while it was being read")

    def part(self, number: int) -> Part | None:
        """Return the part with this number, or None if it has expired."""
        rows = self._db.execute("SELECT verdicts, original, shown, baseline FROM parts WHERE n = ?", (number,))
        if not rows:
            return None
        verdicts, packed_original, packed_shown, packed_baseline = rows[0]
        try:
            spans = [Span(*span) for span in json.loads(verdicts)]
        except (ValueError, TypeError):
            raise StoreError(DAMAGED) from None
        original = unpack(packed_original)
        shown = unpack(packed_shown) or original  # it is stored empty if it was the same
        baseline = original if packed_baseline is None else unpack(packed_baseline)
        return Part(original, shown, baseline, spans)

    def expire(self, now: float) -> bool:
        """Delete the oldest outputs that are past the age limit or the size limit, and belong to no session in use.

        An agent is waiting, so one call deletes only a bounded amount. Return True if more is left to delete.
        """
        total_bytes = self._db.execute("SELECT total(bytes) FROM outputs")[0][0]
        excess_bytes = total_bytes - MAX_BYTES
        age_limit = now - MAX_DAYS * DAY
        is_over_size = excess_bytes > 0  # then outputs of any age may go
        query = f"""SELECT id, time, bytes FROM outputs WHERE session NOT IN ({_IN_USE}) AND (time < ? OR ?)
            ORDER BY id LIMIT ?"""
        rows = self._db.execute(query, (now, age_limit, is_over_size, _OUTPUTS_A_SWEEP))
        deleted_bytes = 0
        for id, created, size in rows:
            if deleted_bytes > _BYTES_A_SWEEP:
                return True
            is_within_limits = created >= age_limit and deleted_bytes >= excess_bytes
            if is_within_limits:
                return False
            self._db.execute("DELETE FROM outputs WHERE id = ?", (id,))
            deleted_bytes += size
        return len(rows) == _OUTPUTS_A_SWEEP

    def _select_outputs(self, condition: str, *values: object) -> list[Output]:
        """Return the outputs that match `condition`, which is the rest of an SQL query from its WHERE on."""
        outputs = []
        for row in self._db.execute(f"{_OUTPUTS} {condition}", values):
            id, created, project, session, program, command, exit_code = row
            outputs.append(Output(str(id), created, project, session, program, unpack(command), exit_code))
        return outputs
