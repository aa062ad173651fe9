"""A shared pool that never answers, or that this installation has no driver for."""

import os
import socket
import sys
import time

import pytest
from store.pools import INSTALL, INSTALLED, one_task, outcome, rule, write_back

from tersely.store.outbox import PAUSE_SECONDS
from tersely.support import detached
from tersely.support.errors import StoreError
from tersely.team import upkeep
from tersely.team.sync import sync


@pytest.fixture
def silent():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"postgresql://tersely:secret@127.0.0.1:{server.getsockname()[1]}/pool"


@pytest.fixture
def started(monkeypatch):
    """The arguments of each background process, none of which runs."""
    calls = []
    monkeypatch.setattr(detached, "start_detached", lambda *arguments, **_: calls.append(arguments))
    return calls


def test_filter_queues_its_task_without_the_driver(silent, cli, store):
    env = os.environ | {"TERSELY_POOL": silent, "PYTHONPROFILEIMPORTTIME": "1"}
    done = cli("filter", "--command", INSTALL, stdin=INSTALLED, env=env)
    assert "omitted" in done.stdout
    assert "psycopg" not in done.stderr
    assert store.outbox.waiting() == 1


def test_without_the_driver_tasks_wait_and_the_fault_names_the_extra(home, silent, store, started, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    first, second = one_task(home, silent), one_task(home, silent)
    assert "`postgres` extra" in str(first[0].fault) and first[1].dropped
    assert not second[0].fault  # so soon after a failure, it doesn't try
    assert store.outbox.waiting() == 2


@pytest.mark.services
def test_the_end_of_a_task_gives_up_on_a_silent_server(home, silent, store, started):
    session, seen = one_task(home, silent)
    assert "took over 3 s" in str(session.fault) and seen.dropped and store.outbox.waiting() == 1


def test_a_burst_of_tasks_starts_one_sync_at_once_and_one_after_it(home, silent, stores, started):
    for _ in range(6):
        write_back(store := stores(home, silent), outcome(rule()))
        upkeep.sync_if_needed(store)
    times = [float(arguments[-1]) for arguments in started]
    assert times[1] >= times[0] + PAUSE_SECONDS - 0.001 and len(times) <= 1 + (times[-1] - times[0] + 1) / PAUSE_SECONDS
    assert "secret" not in str(started)


def test_what_could_not_be_sent_for_a_month_is_dropped(home, silent, stores, started, travel):
    write_back(store := stores(home, silent), outcome(rule()))
    for days, waiting in (29, 1), (2, 0):
        travel(days=days)
        upkeep.sweep(store, time.time())
        assert store.outbox.waiting() == waiting


def test_with_no_shared_pool_nothing_is_queued_or_started(home, store, started):
    one_task(home)
    assert store.outbox.waiting() == 0 and not started
    with pytest.raises(StoreError, match="no shared pool is set"):
        sync(store)
