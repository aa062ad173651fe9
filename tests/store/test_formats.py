"""What format 1 wrote stays readable. The dumps never change; a new format gets dumps of its own."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from runs.tasks import chatter
from store.pools import outcome, server_uses, uses, write_back

from tersely import Session
from tersely.rules.pool import Pool
from tersely.team.sync import sync

HERE = Path(__file__).parent


@pytest.fixture
def old(home, stores, monkeypatch):
    home.mkdir()
    with closing(sqlite3.connect(home / "store.db")) as db:
        db.executescript((HERE / "format-1.sqlite.sql").read_text())
        recorded = db.execute("SELECT max(time) FROM outputs").fetchone()[0]
    monkeypatch.setattr(time, "time", lambda: recorded + 3600)
    return stores(home)


def test_a_format_1_store_recalls_resumes_and_writes_back(old):
    assert (uses(old), old.outbox.waiting()) == (2, 1)
    with Session(key="open", project="/shop") as session:
        assert session.task == "rebuild the catalogue"
        assert session.observe("indexer build", chatter("chunk"), 0).dropped
    assert uses(old) == 4 and not session.fault
    with Session(project="/shop") as session:
        assert session.recall(old.originals.recent(9)[-1].id) == chatter("shard", 12)


def test_a_format_1_store_ends_up_with_the_schema_of_a_new_one(old, stores, tmp_path):
    query = "SELECT name, replace(sql, ' ', '') FROM sqlite_master ORDER BY name"
    assert old.db.execute(query) == stores(tmp_path / "new").db.execute(query)


@pytest.mark.services
def test_a_format_1_outbox_reaches_a_format_1_server(old, url, stores, home, tmp_path):
    import psycopg

    with psycopg.connect(url) as link:
        link.execute((HERE / "format-1.postgres.sql").read_text())
    assert sync(stores(home, url)).sent == 1 and server_uses(url) == 2
    new = stores(tmp_path / "new", url)
    assert sync(new).received == 1
    write_back(new, outcome(Pool(new).top(1)[0]))
    assert sync(new).sent == 1 and server_uses(url) == 3
