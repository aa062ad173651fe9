"""The store's file: its making, its privacy and its format."""

import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from store.helpers import COMMAND, OUTPUT
from store.pools import one_task, uses

from tersely import Session
from tersely.store import migrations
from tersely.support.errors import StoreError


def test_it_is_made_on_first_use_and_only_its_owner_can_read_it(home):
    before = os.umask(0)
    try:
        with Session() as session:
            assert not home.exists()
            session.observe(COMMAND, OUTPUT, 0)
            modes = {path.name: path.stat().st_mode & 0o777 for path in [home, *home.iterdir()]}
    finally:
        os.umask(before)
    assert modes == {".tersely": 0o700, "store.db": 0o600, "store.db-wal": 0o600, "store.db-shm": 0o600}


def test_callers_that_all_come_first_get_ids_of_their_own(home, stores):
    def call(n):
        session, seen = one_task(home, output=f"{OUTPUT}caller {n}\n")
        assert not session.fault
        return seen.id

    with ThreadPoolExecutor(8) as threads:
        ids = list(threads.map(call, range(16)))
    store = stores(home)
    assert [next(store.originals.parts(id)).original for id in ids] == [f"{OUTPUT}caller {n}\n" for n in range(16)]
    assert uses(store) == 16


def test_a_newer_format_is_refused_by_name_and_left_alone(home, cli):
    id = one_task(home, output=OUTPUT)[1].id
    with closing(sqlite3.connect(home / "store.db")) as db:
        db.execute("PRAGMA user_version = 99")
    before = (home / "store.db").read_bytes()
    shown, filtered = cli("show", id), cli("filter", "--command", COMMAND, stdin=OUTPUT)
    assert (shown.returncode, filtered.returncode, filtered.stdout) == (2, 0, OUTPUT)
    for done in shown, filtered:
        assert "store.db was written by a newer tersely (format 99); upgrade" in done.stderr
    assert (home / "store.db").read_bytes() == before


def test_a_migration_happens_whole_or_not_at_all(home, stores, monkeypatch):
    id = one_task(home, output=OUTPUT)[1].id
    step = ["ALTER TABLE outputs ADD COLUMN extra TEXT", "DROP TABLE missing"]
    monkeypatch.setattr(migrations, "FORMAT", migrations.FORMAT + 1)
    monkeypatch.setattr(migrations, "statements", lambda _: step)
    with pytest.raises(StoreError, match="missing"):
        stores(home)
    step.pop()
    assert stores(home).db.execute("SELECT id, extra FROM outputs") == [(int(id), None)]
