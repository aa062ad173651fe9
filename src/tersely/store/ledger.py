"""Reads and corrects the ledger of token counts that store/events.py writes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import astuple, dataclass, replace
from datetime import date, datetime, time, timedelta

from tersely.store.database import Database
from tersely.store.events import RECOUNTED, Usage

_IN_SCOPE = "time >= ? AND project = coalesce(?, project)"  # takes a start time and a project; None matches any
_LAST_RECOUNTED_SETTING = "recounted"  # holds the number of the last part that has been recounted
_EARLIEST_DAY = date(1971, 1, 1)  # an earlier one may have no timestamp


@dataclass(frozen=True)
class Scope:
    """The part of the ledger to report on."""

    days: int | None = None  # counting today
    project: str | None = None

    @property
    def since(self) -> float:
        """Return the local midnight at which the scope begins, in seconds since 1970, or 0 for all time."""
        today = date.today()
        max_days = (today - _EARLIEST_DAY).days
        if self.days is None or self.days > max_days:
            return 0.0
        first_day = today - timedelta(days=self.days - 1)
        return datetime.combine(first_day, time.min).timestamp()


@dataclass(frozen=True)
class DaySum:
    """The sum of one day's events of one kind, for one project and program."""

    day: str
    project: str
    program: str
    kind: str
    count: int
    before: int
    after: int
    estimated: int  # how many of them were never counted exactly


@dataclass(frozen=True)
class Event:
    """One row of the ledger. store/events.py lists the kinds; `before` and `after` are tokens."""

    time: float
    project: str
    program: str
    kind: str
    before: int
    after: int


@dataclass(frozen=True)
class LedgerCall:
    """One model call in the ledger."""

    time: float
    project: str
    model: str
    tokens: int | None = None  # tersely's estimate of the size of the history
    idle: float | None = None  # seconds since the previous call, if the caller gave them
    cache_ttl: float | None = None
    usage: Usage | None = None
    content_hash: str | None = None  # the same for its copies in forked sessions


@dataclass(frozen=True)
class TranscriptLink:
    """Links a session to a file in which its host records the model calls."""

    session: str
    path: str
    project: str
    file_version: str  # the file's size and modification time when its calls were last imported


@dataclass(frozen=True)
class StoredPart:
    """Identifies one stored piece of a tool's output (see store/originals.py), and the session that it is from."""

    number: int
    time: float
    project: str
    session: str


@dataclass(frozen=True)
class Recount:
    """A stored text's size in tokens, both counted exactly and estimated."""

    part: StoredPart
    exact: int
    estimate: int


class Ledger:
    """The queries behind `stats` and `report`."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def daily_sums(self, scope: Scope) -> list[DaySum]:
        """Return the sum of the events for each local day, project, program and kind, oldest first."""
        # An event's `part` is set for as long as its token counts are only estimates.
        query = f"""
            SELECT date(time, 'unixepoch', 'localtime') AS day, project, program, kind,
                sum(count), sum(before), sum(after),
                sum(CASE WHEN part IS NULL THEN 0 ELSE count END) AS estimated
            FROM events WHERE {_IN_SCOPE}
            GROUP BY day, project, program, kind
            ORDER BY day"""
        return [DaySum(*row) for row in self._db.execute(query, (scope.since, scope.project))]

    def estimated_events(self, scope: Scope) -> dict[int, int]:
        """Map the id of each event whose token counts are estimates to the id of the stored text that it counts."""
        query = f"SELECT n, part FROM events WHERE part IN (SELECT n FROM parts) AND {_IN_SCOPE}"
        return dict(self._db.execute(query, (scope.since, scope.project)))

    def set_exact_counts(self, event_id: int, before: int, after: int) -> None:
        """Replace an event's estimated token counts with exact ones. Clearing `part` marks them as exact."""
        self._db.execute("UPDATE events SET before = ?, after = ?, part = NULL WHERE n = ?", (before, after, event_id))

    def parts_to_recount(self) -> list[StoredPart]:
        """Return the pieces of output that were stored since the last recount, oldest first."""
        query = "SELECT n, time, project, session FROM parts JOIN outputs ON output = id WHERE n > ? ORDER BY n"
        last_recounted = int(self._db.setting(_LAST_RECOUNTED_SETTING) or 0)
        return [StoredPart(*row) for row in self._db.execute(query, (last_recounted,))]

    def add_recounts(self, recounts: Iterable[Recount], last_part: int) -> None:
        """Add an event for each recount, and remember that all parts up to number `last_part` are done."""
        query = """INSERT INTO events (time, project, session, program, kind, before, after)
            VALUES (?, ?, ?, '', ?, ?, ?)"""
        with self._db.transaction():
            for recount in recounts:
                part = recount.part
                values = (part.time, part.project, part.session, RECOUNTED, recount.estimate, recount.exact)
                self._db.execute(query, values)
            self._db.set_setting(_LAST_RECOUNTED_SETTING, str(last_part))

    def output_ids(self, scope: Scope) -> list[str]:
        """Return the ids of the stored outputs, newest first."""
        query = f"SELECT id FROM outputs WHERE {_IN_SCOPE} ORDER BY id DESC"
        return [str(id) for (id,) in self._db.execute(query, (scope.since, scope.project))]

    def events_by_session(self, since: float, project: str | None) -> dict[str, list[Event]]:
        """Return each session's events from `since` on, in order. A `project` of None means all projects."""
        query = f"SELECT session, time, project, program, kind, before, after FROM events WHERE {_IN_SCOPE} ORDER BY n"
        events = defaultdict(list)
        for session, *event_fields in self._db.execute(query, (since, project)):
            events[session].append(Event(*event_fields))
        return events

    def calls_by_session(self, since: float, project: str | None) -> dict[str, list[LedgerCall]]:
        """Return each session's model calls from `since` on, in order. A `project` of None means all projects."""
        query = f"""SELECT session, fresh, read, written, output, time, project, model, tokens, idle, cache_ttl
            FROM calls WHERE {_IN_SCOPE} ORDER BY time, n"""
        calls = defaultdict(list)
        for session, fresh, read, written, output, *call_fields in self._db.execute(query, (since, project)):
            call = LedgerCall(*call_fields)
            has_usage = fresh is not None
            if has_usage:
                call = replace(call, usage=Usage(fresh, read, written, output))
            calls[session].append(call)
        return calls

    def transcripts_by_session(self) -> dict[str, list[TranscriptLink]]:
        """Return each session's transcripts, oldest first, so that a forked session comes after its parent."""
        transcripts = defaultdict(list)
        for row in self._db.execute("SELECT session, path, project, stamp FROM transcripts ORDER BY time"):
            transcript = TranscriptLink(*row)
            transcripts[transcript.session].append(transcript)
        return transcripts

    def replace_session_calls(self, transcripts: list[TranscriptLink], calls: Iterable[LedgerCall]) -> None:
        """Replace one session's calls with those read from its transcripts, and save which file versions were read."""
        session = transcripts[0].session
        with self._db.transaction():
            self._db.execute("DELETE FROM calls WHERE session = ?", (session,))
            for call in calls:
                self._add_call(session, call)
            for transcript in transcripts:
                query = "UPDATE transcripts SET stamp = ? WHERE session = ? AND path = ?"
                self._db.execute(query, (transcript.file_version, session, transcript.path))

    def _add_call(self, session: str, call: LedgerCall) -> None:
        """Insert a call with its usage. The `identity` column is unique, so a fork's copy of a call is ignored."""
        query = """INSERT OR IGNORE INTO calls
            (time, project, session, model, cache_ttl, identity, fresh, read, written, output)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"""
        usage_values = astuple(call.usage or Usage())
        values = (call.time, call.project, session, call.model, call.cache_ttl, call.content_hash, *usage_values)
        self._db.execute(query, values)
