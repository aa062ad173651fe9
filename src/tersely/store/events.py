"""Writes the ledger behind `stats`: counts of tokens, and no text. store/ledger.py reads it."""

from __future__ import annotations

import os
import time
from dataclasses import astuple, dataclass
from itertools import pairwise

from tersely.store.database import Database

OUTPUT = "output"  # a tool's result, at first sight
RECALL = "recall"  # an original that was given back
MODEL = "model"  # what a model spent on writing rules
AGED = "aged"  # old results that became digests
CACHE_BROKEN = "cache broken"  # that rewrite came while the prompt cache was warm
COMPACTED = "compacted"  # the host dropped its history
RECOUNTED = "recounted"  # a stored text's size: `before` as we estimate it, and `after` exactly

DETAILED_DAYS = 31
_KEPT_DAYS = 730
DAY = 86400
_INSERT = "INSERT INTO events (time, project, program, kind, before, after, part, count, session)"
_USAGE = "fresh = ?, read = ?, written = ?, output = ?"


@dataclass(frozen=True)
class Usage:
    """The tokens of one model call, as its provider counts them."""

    fresh: int = 0  # input that was neither read from the cache nor written to it
    read: int = 0
    written: int = 0
    output: int = 0

    @property
    def input(self) -> int:
        return self.fresh + self.read + self.written


class Events:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(
        self,
        project: str,
        program: str,
        kind: str,
        before: int,
        after: int,
        part: int | None = None,
        *,
        session: str = "",
    ) -> None:
        """Book an event. `before` is what the agent would have read without us.

        With `part`, the counts are estimates of that stored part's texts, and `stats` later makes them exact.
        """
        values = (time.time(), project, program, kind, before, after, part, session)
        self._db.execute(f"{_INSERT} VALUES (?, ?, ?, ?, ?, ?, ?, 1, ?)", values)

    def aged(self, project: str, session: str, before: int, after: int, *, warm: bool, kept: int = 0) -> None:
        """Book a rewrite of the history, in which `before` tokens became `after`.

        On a `warm` cache, `kept` is how many tokens at the start of the history the provider will still find.
        """
        with self._db.transaction():
            self.add(project, "", AGED, before, after, session=session)
            if warm:
                self.add(project, "", CACHE_BROKEN, 0, kept, session=session)

    def compacted(self, project: str, session: str) -> None:
        """Book the host's own compaction, after which earlier savings no longer count."""
        self.add(project, "", COMPACTED, 0, 0, session=session)

    def call(
        self,
        project: str,
        session: str,
        model: str,
        *,
        tokens: int,
        idle: float | None = None,
        cache_ttl: float | None = None,
    ) -> None:
        """Book a model call that is about to be made, with a history of `tokens`."""
        self._db.execute(
            "INSERT INTO calls (time, project, session, model, tokens, idle, cache_ttl) VALUES (?, ?, ?, ?, ?, ?, ?)",
            (time.time(), project, session, model, tokens, idle, cache_ttl),
        )

    def usage(self, project: str, session: str, model: str, usage: Usage) -> None:
        """Book the provider's counts for the call that has just ended, whether or not `call` announced it."""
        with self._db.transaction():
            if not self._awaits_usage(session):
                self._make_room(project, session, model)
            self._db.execute(
                f"""UPDATE calls SET {_USAGE}, model = coalesce(nullif(?, ''), model)
                WHERE n = (SELECT max(n) FROM calls WHERE session = ?)""",
                (*astuple(usage), model, session),
            )

    def _awaits_usage(self, session: str) -> bool:
        """Whether the session's latest call has been booked, and its usage has not."""
        query = "SELECT fresh IS NULL FROM calls WHERE session = ? ORDER BY n DESC LIMIT 1"
        return self._db.execute(query, (session,)) == [(True,)]

    def _make_room(self, project: str, session: str, model: str) -> None:
        """Free the session's latest call for a usage that has just come, or else book a new call for it.

        Some hosts report a call's usage only after the next call has begun, so each lands one call late. That shows
        at the end of the turn, as an earlier call with no usage. Each usage since then moves back by one call.
        """
        query = """SELECT n, fresh, read, written, output FROM calls WHERE session = ?
            AND n >= (SELECT max(n) FROM calls WHERE session = ? AND fresh IS NULL) ORDER BY n"""
        calls_from_the_gap = self._db.execute(query, (session, session))
        if not calls_from_the_gap:
            self.call(project, session, model, tokens=0)
        for call, following in pairwise(calls_from_the_gap):
            number, *_ = call
            _, *its_usage = following
            self._db.execute(f"UPDATE calls SET {_USAGE} WHERE n = ?", (*its_usage, number))

    def transcript(self, project: str, session: str, path: str | os.PathLike[str]) -> None:
        """Note the file in which the host records this session's calls and their usage."""
        values = (session, os.fspath(path), project, time.time())
        self._db.execute("INSERT OR REPLACE INTO transcripts VALUES (?, ?, ?, ?, '')", values)

    def expire(self, now: float) -> None:
        """Fold old events into one for each local day, project, program and kind, and let old calls go."""
        folded_until = float(self._db.setting("folded") or 0)
        oldest_detail = now - DETAILED_DAYS * DAY
        was_done_today = 0 <= oldest_detail - folded_until < DAY
        if was_done_today:
            return
        self._fold(folded_until, oldest_detail)
        self._db.execute("DELETE FROM events WHERE time < ?", (now - _KEPT_DAYS * DAY,))
        for table in ("calls", "transcripts", "summaries"):
            self._db.execute(f"DELETE FROM {table} WHERE time < ?", (oldest_detail,))
        self._db.set_setting("folded", str(oldest_detail))

    def _fold(self, start: float, end: float) -> None:
        """Replace the events between two times by their sums."""
        [(last_unfolded,)] = self._db.execute("SELECT max(n) FROM events")
        # Counts that are still estimates stay apart, under part 0, which doesn't exist.
        self._db.execute(
            f"""{_INSERT} SELECT min(time), project, program, kind, sum(before), sum(after), min(part) * 0,
            sum(count), '' FROM events WHERE time BETWEEN ? AND ?
            GROUP BY date(time, 'unixepoch', 'localtime'), project, program, kind, part IS NULL""",
            (start, end),
        )
        self._db.execute("DELETE FROM events WHERE time BETWEEN ? AND ? AND n <= ?", (start, end, last_unfolded))
