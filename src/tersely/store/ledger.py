"""Reads the ledger that store/events.py writes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import astuple, dataclass, replace
from datetime import date, datetime, time, timedelta

from tersely.store.database import Database
from tersely.store.events import RECOUNTED, Usage

_IN_SCOPE = "time >= ? AND project = coalesce(?, project)"
_LAST_RECOUNTED = "recounted"  # a setting: the number of the last part that has been recounted
_EARLIEST_DAY = date(1971, 1, 1)  # an earlier one may have no timestamp


@dataclass(frozen=True)
class Scope:
    """The part of the ledger to report on."""

    days: int | None = None  # counting today
    project: str | None = None

    @property
    def since(self) -> float:
        """The local midnight at which the scope begins, in seconds; 0 for all time."""
        today = date.today()
        if self.days is None or self.days > (today - _EARLIEST_DAY).days:
            return 0.0
        first_day = today - timedelta(self.days - 1)
        return datetime.combine(first_day, time.min).timestamp()


@dataclass(frozen=True)
class DaySum:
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
    time: float
    project: str
    program: str
    kind: str
    before: int
    after: int


@dataclass(frozen=True)
class BookedCall:
    time: float
    project: str
    model: str
    tokens: int | None = None  # our estimate of the history
    idle: float | None = None
    cache_ttl: float | None = None
    usage: Usage | None = None
    identity: str | None = None  # shared with its copies in forks


@dataclass(frozen=True)
class Link:
    """A session's transcript."""

    session: str
    path: str
    project: str
    stamp: str  # of the file when its calls were last taken in


@dataclass(frozen=True)
class StoredPart:
    """Which text of store/originals.py, and whose."""

    number: int
    time: float
    project: str
    session: str


@dataclass(frozen=True)
class Recount:
    """A text's tokens, counted both ways."""

    part: StoredPart
    exact: int
    estimate: int


class Ledger:
    def __init__(self, db: Database) -> None:
        self._db = db

    def sums(self, scope: Scope) -> list[DaySum]:
        """The sum of the events of each local day, project, program and kind, oldest first."""
        query = f"""SELECT date(time, 'unixepoch', 'localtime'), project, program, kind, sum(count), sum(before),
            sum(after), sum(count * (part IS NOT NULL)) FROM events WHERE {_IN_SCOPE} GROUP BY 1, 2, 3, 4 ORDER BY 1"""
        return [DaySum(*row) for row in self._db.execute(query, (scope.since, scope.project))]

    def estimates(self, scope: Scope) -> dict[int, int]:
        """For each event whose counts are estimates, the stored part that holds its texts."""
        query = f"SELECT n, part FROM events WHERE part IN (SELECT n FROM parts) AND {_IN_SCOPE}"
        return dict(self._db.execute(query, (scope.since, scope.project)))

    def correct(self, event: int, before: int, after: int) -> None:
        """Replace an event's estimates by exact counts."""
        self._db.execute("UPDATE events SET before = ?, after = ?, part = NULL WHERE n = ?", (before, after, event))

    def parts_to_recount(self) -> list[StoredPart]:
        """The parts that were stored since the last recount, oldest first."""
        query = "SELECT n, time, project, session FROM parts JOIN outputs ON output = id WHERE n > ? ORDER BY n"
        last_part = int(self._db.setting(_LAST_RECOUNTED) or 0)
        return [StoredPart(*row) for row in self._db.execute(query, (last_part,))]

    def add_recounts(self, recounts: Iterable[Recount], last_part: int) -> None:
        """Book an event for each recount, and note that all parts up to `last_part` are done."""
        query = """INSERT INTO events (time, project, session, program, kind, before, after)
            VALUES (?, ?, ?, '', ?, ?, ?)"""
        with self._db.transaction():
            for recount in recounts:
                part = recount.part
                values = (part.time, part.project, part.session, RECOUNTED, recount.estimate, recount.exact)
                self._db.execute(query, values)
            self._db.set_setting(_LAST_RECOUNTED, str(last_part))

    def output_ids(self, scope: Scope) -> list[str]:
        """The ids of the stored outputs, newest first."""
        query = f"SELECT id FROM outputs WHERE {_IN_SCOPE} ORDER BY id DESC"
        return [str(id) for (id,) in self._db.execute(query, (scope.since, scope.project))]

    def events(self, since: float, project: str | None) -> dict[str, list[Event]]:
        """Each session's events, in order. With no `project`, those of all."""
        query = f"SELECT session, time, project, program, kind, before, after FROM events WHERE {_IN_SCOPE} ORDER BY n"
        found = defaultdict(list)
        for session, *fields in self._db.execute(query, (since, project)):
            found[session].append(Event(*fields))
        return found

    def calls(self, since: float, project: str | None) -> dict[str, list[BookedCall]]:
        """Each session's model calls, in order. With no `project`, those of all."""
        query = f"""SELECT session, fresh, read, written, output, time, project, model, tokens, idle, cache_ttl
            FROM calls WHERE {_IN_SCOPE} ORDER BY time, n"""
        found = defaultdict(list)
        for session, fresh, read, written, output, *fields in self._db.execute(query, (since, project)):
            usage = None if fresh is None else Usage(fresh, read, written, output)
            found[session].append(replace(BookedCall(*fields), usage=usage))
        return found

    def links(self) -> dict[str, list[Link]]:
        """Each session's transcripts. The oldest come first, so that a fork comes after its source."""
        found = defaultdict(list)
        for row in self._db.execute("SELECT session, path, project, stamp FROM transcripts ORDER BY time"):
            link = Link(*row)
            found[link.session].append(link)
        return found

    def take_in(self, links: list[Link], calls: Iterable[BookedCall]) -> None:
        """Replace a session's calls by those of its transcripts. A call that another session has stays there."""
        session = links[0].session
        with self._db.transaction():
            self._db.execute("DELETE FROM calls WHERE session = ?", (session,))
            for call in calls:
                self._add_call(session, call)
            for link in links:
                query = "UPDATE transcripts SET stamp = ? WHERE session = ? AND path = ?"
                self._db.execute(query, (link.stamp, session, link.path))

    def _add_call(self, session: str, call: BookedCall) -> None:
        """Book a call with its usage, unless one with the same identity is booked already."""
        query = """INSERT OR IGNORE INTO calls
            (time, project, session, model, cache_ttl, identity, fresh, read, written, output)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"""
        usage = astuple(call.usage or Usage())
        self._db.execute(query, (call.time, call.project, session, call.model, call.cache_ttl, call.identity, *usage))
