"""What the store lets go of, and when."""

import os
import random
from dataclasses import replace

import pytest
from store.helpers import COMMAND, OUTPUT, sweep
from store.pools import one_task, uses

from tersely import Session
from tersely.report.savings import Scope, read_savings
from tersely.store import originals
from tersely.support.errors import RecallError


def kept(store):
    return [output.id for output in store.originals.recent(10_000)][::-1]


def count(store, table):
    return store.db.execute(f"SELECT count(*) FROM {table}")[0][0]


def test_an_original_expires_by_age_and_its_id_is_never_reused(home, travel):
    old = one_task(home, output=OUTPUT)[1].id
    travel(days=29)
    with Session() as session:
        assert session.recall(old) == OUTPUT
    travel(days=2)
    with Session() as session:
        assert session.observe(COMMAND, OUTPUT, 0).id != old
        with pytest.raises(RecallError, match="expired"):
            session.recall(old)


def test_the_oldest_originals_go_when_the_store_is_too_big_and_the_file_shrinks(home, stores, travel, monkeypatch):
    noise = random.Random(1).randbytes
    ids = [one_task(home, output=noise(100_000).hex())[1].id for _ in range(10)]
    size = (home / "store.db").stat().st_size
    monkeypatch.setattr(originals, "MAX_BYTES", 400_000)
    travel(hours=2)
    store = stores(home)
    sweep(store)
    assert kept(store) == ids[-3:]
    store.close()
    assert (home / "store.db").stat().st_size < size / 2


def test_nothing_expires_while_its_session_is_in_use(store, travel, monkeypatch):
    monkeypatch.setattr(originals, "MAX_BYTES", 1)
    session = Session(key="long")
    id = session.observe(COMMAND, OUTPUT, 0).id
    for _ in range(7):
        travel(days=6)
        sweep(store)
        session.observe("date", "Monday\n", 0)
    assert session.recall(id) == OUTPUT
    session.close()
    sweep(store)
    assert id in kept(store)  # `run` has closed its session by the time that the agent reads the marker
    travel(hours=2)
    sweep(store)
    assert id not in kept(store)


def test_a_session_that_never_closes_is_written_back_once(store, travel):
    session = Session(key="abandoned")
    session.observe(COMMAND, OUTPUT, 0)
    session.suspend()
    sweep(store)
    assert uses(store) == 0
    travel(hours=1)
    with Session() as other:
        other.note("anything opens the store")
    assert uses(store) == 1
    Session(key="abandoned").close()
    assert uses(store) == 1


@pytest.mark.parametrize("sweeps", [[40], [2, 38]])
def test_nothing_stays_of_old_sessions(home, store, travel, sweeps):
    one_task(home, output=OUTPUT)
    session = Session(key="abandoned")
    session.observe(COMMAND, OUTPUT, 0)
    session.note("a line of the agent's reasoning")
    session.suspend()
    tables = "sessions", "entries", "outcomes", "outputs", "parts"
    assert all(count(store, table) for table in tables)
    for days in sweeps:
        travel(days=days)
        sweep(store)
        assert count(store, "sessions") <= 1
    assert not any(count(store, table) for table in tables)


def test_the_ledger_is_folded_by_day_and_its_sums_stay(store, travel):
    for _ in range(5):
        for n in range(60):
            store.events.add(f"/project{n % 2}", "make", "recall" if n % 3 else "output", 100, n, 7 if n < 6 else None)
        travel(days=1)
    before = read_savings(store, Scope())
    for days in 28, 2, 9:
        travel(days=days)
        sweep(store)
        assert replace(read_savings(store, Scope()), bill=before.bill) == before  # the bill is of the last month
    assert count(store, "events") <= 6 * 8
    travel(days=730)
    sweep(store)
    assert count(store, "events") == 0


def test_only_the_lock_of_an_abandoned_session_is_swept(home, store):
    sessions = [Session(key=key) for key in ("busy", "abandoned")]
    for session in sessions:
        session.note("the first step")
    for lock in (home / "locks").iterdir():
        os.utime(lock, (1, 1))
    sessions[0].note("a step of today")
    sweep(store)
    assert len(list((home / "locks").iterdir())) == 1
