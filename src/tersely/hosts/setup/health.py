"""What `doctor` says of tersely itself: its settings, its home folder, the resident and the store."""

import os
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path

from tersely.catalog.host import Diagnosis, Status
from tersely.hosts import residents
from tersely.hosts.hooks.enrolled import enrolled
from tersely.hosts.log import last_fault
from tersely.hosts.setup.changes import can_write_in
from tersely.report.words import counted
from tersely.store import Store, database
from tersely.support.errors import TerselyError
from tersely.support.settings import Settings


def check_tersely() -> Iterator[Diagnosis]:
    """Check tersely's settings, home folder, log, resident, store and enrolled skills."""
    try:
        settings = Settings()
        skills = enrolled(settings.home)
    except TerselyError as error:
        yield Diagnosis(Status.PROBLEM, str(error))
        return
    if not can_write_in(Path(settings.home)):
        yield Diagnosis(Status.PROBLEM, f"{settings.home} can't be written, so every result passes through unchanged")
    if settings.off:
        yield Diagnosis(Status.WARNING, "the `off` setting is on, so every result passes through unchanged")
    if fault := last_fault(settings.home):
        yield Diagnosis(Status.WARNING, f"the last fault in tersely's log: {fault}")
    yield from _check_residents(settings.home)
    yield from _check_store(settings)
    yield from map(_check_enrolled, skills)


def _check_enrolled(skill: str) -> Diagnosis:
    """Say whether an enrolled file is still there."""
    if os.path.isfile(skill):
        return Diagnosis(Status.OK, f"{skill} is enrolled")
    return Diagnosis(Status.WARNING, f"{skill} is gone")


def _check_residents(home: str) -> Iterator[Diagnosis]:
    """Describe each running resident, or say that there is none."""
    running = residents.running(home)
    if not running:
        yield Diagnosis(Status.OK, "no resident is running; the next hook, `run` or `filter` starts one")
    for resident in running:
        if resident.stuck:
            yield Diagnosis(Status.WARNING, f"the resident (pid {resident.pid}) is stuck; the next hook replaces it")
        else:
            about = f"the resident (pid {resident.pid}, version {resident.version})"
            since = _date_and_time(resident.started)
            yield Diagnosis(Status.OK, f"{about} has answered {counted(resident.requests, 'request')} since {since}")


def _check_store(settings: Settings) -> Iterator[Diagnosis]:
    """Check that the store opens, if there is one, and say how the last contact with a shared pool went."""
    if not os.path.isfile(os.path.join(settings.home, database.FILE)):
        return
    try:
        with closing(Store(settings.home, settings.pool)) as store:
            waiting = store.outbox.waiting()
            last_reached, fault = store.outbox.latest()
    except TerselyError as error:
        yield Diagnosis(Status.PROBLEM, f"every result passes through unchanged: {error}")
        return
    if settings.pool and fault:
        backlog = counted(waiting, "write-back")
        yield Diagnosis(Status.WARNING, f"the shared pool could not be reached, with {backlog} waiting: {fault}")
    elif settings.pool and last_reached:
        yield Diagnosis(Status.OK, f"the shared pool was last reached on {_date_and_time(last_reached)}")


def _date_and_time(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp):%Y-%m-%d at %H:%M}"
