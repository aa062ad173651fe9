import json
import time
from contextlib import closing
from datetime import date, timedelta

import logs
import pytest
from repositories import make_repository
from runs.tasks import chatter

from tersely import Session
from tersely.cli import main
from tersely.report.savings import Scope, read_savings
from tersely.store import Store
from tersely.support import tokens

LOG = chatter("数据")


@pytest.fixture
def stats(capsys):
    def run(*args):
        assert main(["stats", "--json", *map(str, args)]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def observe(command="indexer", project=None, **options):
    with Session(project=project) as session:
        return session.observe(command, LOG, 0, **options)


def change(home, query):
    with closing(Store(str(home))) as store:
        store.db.execute(query)


def test_no_store_is_made_just_to_say_that_nothing_was_saved(stats, home, capsys):
    assert stats()["net_saved"] == 0
    assert main(["stats"]) == 0
    assert "tersely init" in capsys.readouterr().out and not home.exists()


def test_counts_are_exact_and_outlive_the_texts(stats, home):
    saved = tokens.count(LOG) - tokens.count(observe().text)
    assert stats()["net_saved"] == saved > 0
    change(home, "DELETE FROM outputs")
    assert (stats()["net_saved"], stats()["estimated_outputs"]) == (saved, 0)


@pytest.mark.parametrize("loss", ["DELETE FROM outputs", "UPDATE parts SET original = x'00'"])
def test_a_text_that_is_lost_before_it_is_counted_is_named_an_estimate(stats, home, loss):
    observe()
    change(home, loss)
    assert stats()["estimated_outputs"] == 1 and stats()["net_saved"] > 0


def test_a_store_that_cannot_be_written_still_reports(home):
    observe()
    with closing(Store(str(home))) as store:
        store.db.execute("PRAGMA query_only = ON")
        savings = read_savings(store, Scope())
    assert savings.estimated == 1 and savings.total.net_saved > 0


def test_a_saving_counts_against_what_the_host_would_have_shown(stats):
    seen = observe(baseline=LOG[:2000])
    assert stats()["net_saved"] == tokens.count(LOG[:2000]) - tokens.count(seen.text)


def test_a_recall_turns_the_saving_into_a_loss(stats):
    seen = observe()
    with Session() as session:
        session.recall(seen.id)
    found = stats()
    assert found["recalls"] == found["programs"][0]["recalls"] == 1
    assert found["recall_tokens"] == pytest.approx(tokens.count(LOG), rel=0.15)
    assert found["net_saved"] == found["before"] - found["after"] - found["recall_tokens"]


def test_groups_add_up_and_can_be_narrowed(stats, home, tmp_path):
    one, two = tmp_path / "one", tmp_path / "two"
    for project in one, two:
        make_repository(project)
    observe("indexer build", one)
    change(home, "UPDATE events SET time = time - 3 * 86400")
    observe("indexer build", two)
    observe("packer", two)
    found = stats()
    assert [day["day"] for day in found["days"]] == [str(date.today() - timedelta(3)), str(date.today())]
    assert [(row["project"], row["outputs"]) for row in found["projects"]] == [(str(two), 2), (str(one), 1)]
    for group in "days", "projects", "programs":
        assert sum(row["net_saved"] for row in found[group]) == found["net_saved"]
    narrowed = [stats(*options) for options in (("--days", 3), ("--days", 10**12), ("--project", one))]
    assert [each["outputs"] for each in narrowed] == [2, 3, 1]


def test_the_sums_stay_when_old_rows_are_folded(stats, home):
    for _ in range(3):
        observe()
    change(home, "UPDATE events SET time = time - 40 * 86400")
    change(home, "DELETE FROM settings WHERE name = 'folded'")
    before = stats()
    with closing(Store(str(home))) as store:
        store.events.expire(time.time())
        assert store.db.execute("SELECT count(*) FROM events WHERE kind = 'output'") == [(1,)]
    assert stats() == before and before["outputs"] == 3


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="sets the time zone")
def test_a_day_is_the_users_own(cli, home, monkeypatch):
    observe()
    change(home, "UPDATE events SET time = strftime('%s', '2024-05-01 20:00')")
    monkeypatch.setenv("TZ", "JST-9")
    assert json.loads(cli("stats", "--json").stdout)["days"][0]["day"] == "2024-05-02"


def test_the_table_shows_a_folders_name_as_text(capsys):
    token = "ghp_" + "a1B2c3D4e5F6" * 3
    observe(project=f"/[red]\x1b[2J/{token}")
    assert main(["stats"]) == 0
    assert r"[red]\x1b[2J/[masked]" in capsys.readouterr().out


def test_a_rule_that_gave_back_several_kinds_of_line_is_listed_once(stats):
    with Session() as session:
        id = session.observe("pip install .", logs.pip(), 0).id
        session.recall(id, grep="Collecting|Downloading")
    assert [row["rule"] for row in stats()["back_offs"]] == ["pip"]
