"""The keyed sessions of a process that serves many agents."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from tersely.session.session import Session
from tersely.support.projects import project_of
from tersely.support.settings import Settings

KEPT_SESSIONS = 6  # in memory; any other is read from the store when its turn comes


@dataclass(frozen=True)
class _Terms:
    """What a session was opened with. A request on other terms gets it anew from the store."""

    settings: Settings
    project: str
    pointers: bool
    program: str
    limit: int | None


@dataclass
class _Seat:
    """The place of one session in memory, with the number of threads that use it or wait for it."""

    lock: threading.RLock = field(default_factory=threading.RLock)
    users: int = 0
    session: Session | None = None
    terms: _Terms | None = None

    def vacate(self) -> None:
        """Save the session and let go of it."""
        with self.lock:
            if self.session:
                self.session.suspend()
            self.session = None


class Sessions:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._seats: OrderedDict[tuple[str, str], _Seat] = OrderedDict()  # by home and key, least recent first

    @contextmanager
    def open(
        self,
        key: str,
        *,
        settings: Settings,
        project: str,
        pointers: bool = True,
        program: str = "tersely",
        limit: int | None = None,
    ) -> Iterator[Session]:
        """The session of this key, to one thread at a time. Each of its methods commits before it returns."""
        with self._seat((settings.home, key)) as seat, seat.lock:
            terms = _Terms(settings, project_of(project), pointers, program, limit)
            if seat.session is None or seat.terms != terms:
                seat.vacate()
                seat.session = Session(
                    key=key, settings=settings, project=project, pointers=pointers, program=program, limit=limit
                )
                seat.terms = terms
            seat.session.fault = None
            yield seat.session

    def close(self) -> None:
        """Save what the sessions have learned, and let go of them. Their tasks go on."""
        with self._lock:
            seats = list(self._seats.values())
            self._seats.clear()
        for seat in seats:
            seat.vacate()

    @contextmanager
    def _seat(self, name: tuple[str, str]) -> Iterator[_Seat]:
        """The seat of this name, made if need be. Afterwards, the least recent seats that nobody uses are vacated."""
        with self._lock:
            seat = self._seats.setdefault(name, _Seat())
            self._seats.move_to_end(name)
            seat.users += 1
        try:
            yield seat
        finally:
            with self._lock:
                seat.users -= 1
                spare = self._take_spare_seats()
            for each in spare:
                each.vacate()

    def _take_spare_seats(self) -> list[_Seat]:
        """Remove and return the unused seats that are not among the most recent."""
        older = list(self._seats)[:-KEPT_SESSIONS]
        unused = [name for name in older if not self._seats[name].users]
        return [self._seats.pop(name) for name in unused]
