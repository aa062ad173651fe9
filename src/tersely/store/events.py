"""Writes the ledger behind `stats`: counts of tokens, and no text. store/ledger.py reads it."""

from __future__ import annotations

import os
import time
from dataclasses import astuple, dataclass
from itertools import pairwise

from tersely.store.database import Database

OUTPUT = "output"  # a tool's result, compressed before the model read it
RECALL = "recall"  # an original that was given back
MODEL = "model"  # what a model spent on writing rules
AGED = "aged"  # old results that became digests
CACHE_BROKEN = "cache broken"  # that rewrite came while the prompt cache was warm
COMPACTED = "compacted"  # the host dropped its history
RECOUNTED = "recounted"  # a stored text's size: `before` as we estimate it, and `after` exactly

DETAILED_DAYS = 31  # older events are merged into daily sums, and older model calls are deleted
_KEPT_DAYS = 730  # older sums are deleted too
DAY = 86400
_MERGED_UNTIL_SETTING = "folded"  # holds the time up to which events have been merged
_SET_USAGE = "fresh = ?, read = ?, written = ?, output = ?"


@dataclass(frozen=True)
class Usage:
    """The tokens of one model call, as its provider counts them."""

    fresh: int = 0  # input that was neither read from the cache nor written to it
    read: int = 0
    written: int = 0
    output: int = 0

    @property
    def input(self) -> int:
        """Return all the input tokens, cached or not."""
        return self.fresh + self.read + self.written


class Events:
    """Records what tersely saved and cost, and the model calls that were made."""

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
        """Record an event. `before` is the tokens that the agent would have read without tersely, `after` with it.

        If the counts are only estimates, `part` is the id of the stored text, which `stats` later counts exactly.
        """
        self._db.execute(
            """INSERT INTO events (time, project, program, kind, before, after, part, session, count)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, 1)""",
            (time.time(), project, program, kind, before, after, part, session),
        )

    def add_ageing(self, project: str, session: str, before: int, after: int, *, warm: bool, kept: int = 0) -> None:
        """Record that ageing shortened old tool results from `before` tokens to `after`.

        If the prompt cache was `warm`, also record that this broke it, leaving only the first `kept` tokens cached.
        """
        with self._db.transaction():
            self.add(project, "", AGED, before, after, session=session)
            if warm:
                self.add(project, "", CACHE_BROKEN, 0, kept, session=session)

    def add_compaction(self, project: str, session: str) -> None:
        """Record that the host compacted the history, after which earlier savings no longer count."""
        self.add(project, "", COMPACTED, 0, 0, session=session)

    def add_call(
        self,
        project: str,
        session: str,
        model: str,
        *,
        tokens: int,
        idle: float | None = None,
        cache_ttl: float | None = None,
    ) -> None:
        """Record a model call that is about to be made. `tokens` is the estimated size of its history."""
        self._db.execute(
            "INSERT INTO calls (time, project, session, model, tokens, idle, cache_ttl) VALUES (?, ?, ?, ?, ?, ?, ?)",
            (time.time(), project, session, model, tokens, idle, cache_ttl),
        )

    def add_usage(self, project: str, session: str, model: str, usage: Usage) -> None:
        """Record the provider's token counts on the session's latest model call, adding a call if necessary.

        An empty `model` keeps the name that the call already has.
        """
        with self._db.transaction():
            if not self._latest_call_lacks_usage(session):
                self._make_room_for_usage(project, session, model)
            self._db.execute(
                f"""UPDATE calls SET {_SET_USAGE}, model = coalesce(nullif(?, ''), model)
                WHERE n = (SELECT max(n) FROM calls WHERE session = ?)""",
                (*astuple(usage), model, session),
            )

    def _latest_call_lacks_usage(self, session: str) -> bool:
        """Return whether the session's latest call has no usage yet. False if the session has no calls."""
        query = "SELECT fresh IS NULL FROM calls WHERE session = ? ORDER BY n DESC LIMIT 1"
        return self._db.execute(query, (session,)) == [(True,)]

    def _make_room_for_usage(self, project: str, session: str, model: str) -> None:
        """Make sure that the session's latest call can take a new usage without overwriting another call's.

        Normally that means adding a call. But some hosts report a call's usage only after the next call has begun,
        so each usage was stored one call too late, and an earlier call has none. Then each is moved back by one.
        """
        last_call_without_usage = "SELECT max(n) FROM calls WHERE session = ? AND fresh IS NULL"
        query = f"""SELECT n, fresh, read, written, output FROM calls
            WHERE session = ? AND n >= ({last_call_without_usage}) ORDER BY n"""
        calls_to_shift = self._db.execute(query, (session, session))
        if not calls_to_shift:
            self.add_call(project, session, model, tokens=0)
            return
        for call, next_call in pairwise(calls_to_shift):
            call_id = call[0]
            next_usage = next_call[1:]
            self._db.execute(f"UPDATE calls SET {_SET_USAGE} WHERE n = ?", (*next_usage, call_id))

    def link_transcript(self, project: str, session: str, path: str | os.PathLike[str]) -> None:
        """Record the file in which the host logs this session's calls, so that `stats` can import their usage."""
        # `stamp` is the version of the file that was last imported, which is none so far.
        self._db.execute(
            "INSERT OR REPLACE INTO transcripts (session, path, project, time, stamp) VALUES (?, ?, ?, ?, '')",
            (session, os.fspath(path), project, time.time()),
        )

    def expire(self, now: float) -> None:
        """Merge old events into daily sums, and delete old calls and very old sums. Runs at most once a day."""
        previous_cutoff = float(self._db.setting(_MERGED_UNTIL_SETTING) or 0)
        cutoff = now - DETAILED_DAYS * DAY
        ran_within_a_day = 0 <= cutoff - previous_cutoff < DAY
        if ran_within_a_day:
            return
        self._merge_into_daily_sums(previous_cutoff, cutoff)
        self._db.execute("DELETE FROM events WHERE time < ?", (now - _KEPT_DAYS * DAY,))
        for table in ("calls", "transcripts", "summaries"):
            self._db.execute(f"DELETE FROM {table} WHERE time < ?", (cutoff,))
        self._db.set_setting(_MERGED_UNTIL_SETTING, str(cutoff))

    def _merge_into_daily_sums(self, start: float, end: float) -> None:
        """Replace the events between two times with one sum for each local day, project, program and kind."""
        [(last_original_id,)] = self._db.execute("SELECT max(n) FROM events")
        # `part` is NULL for exact counts, and a stored text's id for estimates. The two are summed separately.
        # A sum of estimates has no single text, so it gets the unused id 0, which still marks it as an estimate.
        self._db.execute(
            """INSERT INTO events (time, project, program, kind, before, after, count, session, part)
            SELECT min(time), project, program, kind, sum(before), sum(after), sum(count), '' AS session,
                CASE WHEN part IS NULL THEN NULL ELSE 0 END
            FROM events WHERE time BETWEEN ? AND ?
            GROUP BY date(time, 'unixepoch', 'localtime'), project, program, kind, part IS NULL""",
            (start, end),
        )
        # The new sums fall in the same time range, but have higher ids, so this deletes only the originals.
        self._db.execute("DELETE FROM events WHERE time BETWEEN ? AND ? AND n <= ?", (start, end, last_original_id))
