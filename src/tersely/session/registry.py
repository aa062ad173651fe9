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
class _OpenOptions:
    """The options that a session was opened with. A request with other options reopens it from the store."""

    settings: Settings
    project: str
    pointers: bool
    program: str
    limit: int | None


@dataclass
class _Slot:
    """The slot that holds one session in memory, with the number of threads that use it or wait for it."""

    lock: threading.RLock = field(default_factory=threading.RLock)
    users: int = 0
    session: Session | None = None
    options: _OpenOptions | None = None

    def unload(self) -> None:
        """Save the session to the store, and drop it from memory."""
        with self.lock:
            if self.session:
                self.session.suspend()
            self.session = None


class Sessions:
    """Keeps the most recently used sessions in memory, and hands each to one thread at a time."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._slots: OrderedDict[tuple[str, str], _Slot] = OrderedDict()  # by home and key, least recent first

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
        """Yield the session of this key, to one thread at a time. Each of its methods commits before it returns."""
        with self._use_slot((settings.home, key)) as slot, slot.lock:
            options = _OpenOptions(settings, project_of(project), pointers, program, limit)
            if slot.session is None or slot.options != options:
                slot.unload()
                slot.session = Session(
                    key=key, settings=settings, project=project, pointers=pointers, program=program, limit=limit
                )
                slot.options = options
            slot.session.fault = None
            yield slot.session

    def close(self) -> None:
        """Save every session to the store and drop it from memory. Their tasks stay open, to go on later."""
        with self._lock:
            slots = list(self._slots.values())
            self._slots.clear()
        for slot in slots:
            slot.unload()

    @contextmanager
    def _use_slot(self, name: tuple[str, str]) -> Iterator[_Slot]:
        """Yield the slot of this name, made if need be. Afterwards, unload the oldest slots that nobody uses."""
        with self._lock:
            slot = self._slots.setdefault(name, _Slot())
            self._slots.move_to_end(name)
            slot.users += 1
        try:
            yield slot
        finally:
            with self._lock:
                slot.users -= 1
                spare = self._take_spare_slots()
            for spare_slot in spare:
                spare_slot.unload()

    def _take_spare_slots(self) -> list[_Slot]:
        """Remove and return the unused slots that are not among the `KEPT_SESSIONS` most recent."""
        older = list(self._slots)[:-KEPT_SESSIONS]
        unused = [name for name in older if not self._slots[name].users]
        spare = []
        for name in unused:
            spare.append(self._slots[name])
            del self._slots[name]
        return spare
