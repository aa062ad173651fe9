"""Machines that share a pool on a real PostgreSQL server."""

import json
import os
import sys
import time

import logs
import pytest
from hosts.samples import shell_payload
from repositories import make_repository
from runs.tasks import save, step, task
from store.helpers import eventually, server_stopped
from store.pools import INSTALL, INSTALLED, one_task, outcome, rule, server_rows, server_uses, uses, write_back

from tersely import Session
from tersely.rules.pool import Pool
from tersely.store.outbox import Outbox
from tersely.store.postgres import connect
from tersely.support.errors import StoreError
from tersely.support.settings import Settings
from tersely.team import upkeep
from tersely.team.sync import accept, sync

pytestmark = pytest.mark.services


@pytest.fixture
def ann(stores, tmp_path, url):
    return stores(tmp_path / "ann", url)


@pytest.fixture
def bob(stores, tmp_path, url):
    return stores(tmp_path / "bob", url)


def sql(url, query, values=()):
    with connect(url, 60) as server:
        return server.execute(query, values)


def everything(url):
    return str([sql(url, f"SELECT * FROM {table}") for table in ("pool", "receipts", "rules")])


def test_what_one_machine_learns_another_uses(tmp_path, url, bob):
    assert not one_task(tmp_path / "ann", url, "packer build", logs.packer())[0].fault
    assert sync(bob).received == 1 and sync(bob).received == 0
    with Session(settings=Settings(tmp_path / "bob", pool=url, evolve="pool")) as session:  # which mines nothing
        assert session.observe("packer build", logs.packer(), 0).dropped
    one_task(tmp_path / "bob", url, "packer build", logs.packer())
    assert server_uses(url) == uses(bob) == 1


def test_a_new_machine_fetches_the_pool_when_its_first_task_starts(home, url, ann, stores):
    write_back(ann, *[outcome(rule(f"r{n}")) for n in range(450)])
    sync(ann)
    with Session(settings=Settings(pool=url)) as session:
        session.note("starting")
        store = stores(home)
        eventually(lambda: uses(store) == 450)


def test_a_task_whose_answer_was_lost_counts_once(url, ann, monkeypatch):
    write_back(ann, outcome(rule()))
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Outbox, "remove", lambda *_: sys.exit())
        sync(ann)
    assert (server_uses(url), ann.outbox.waiting()) == (1, 1)
    assert sync(ann).sent == 0
    assert (server_uses(url), ann.outbox.waiting(), uses(ann)) == (1, 0, 1)


def test_tasks_wait_while_the_server_is_down(home, url, stores):
    with server_stopped("fast"):
        results = [one_task(home, url) for _ in range(3)]
    assert all(seen.dropped for _, seen in results) and "the shared pool failed" in str(results[0][0].fault)
    store = stores(home, url)
    assert uses(store) == 3
    eventually(lambda: not store.outbox.waiting())  # with no further call
    assert server_uses(url) == 3


@pytest.mark.parametrize("way", ["filter", "hook", "idle", "learn"])
def test_every_write_back_reaches_the_server_unasked(way, url, cli, home, stores, tmp_path, travel, monkeypatch):
    monkeypatch.setenv("TERSELY_POOL", url)
    if way == "filter":
        for _ in range(3):
            cli("filter", "--command", INSTALL, stdin=INSTALLED)
    elif way == "learn":
        cli("learn", save(tmp_path / "runs.jsonl", [task(0, step(INSTALL, INSTALLED))]), "--jobs", 1)
    elif way == "hook":
        payload = shell_payload("claude", INSTALL, INSTALLED)
        for event in "PostToolUse", "SessionEnd":
            cli("hook", "claude", stdin=json.dumps(payload | {"hook_event_name": event}))
    else:
        cli("filter", "--command", INSTALL, "--session", "s", stdin=INSTALLED)
        store = stores(home)
        eventually(lambda: store.outbox.latest()[0])
        store.db.execute("UPDATE sessions SET seen = seen - 3600")
        upkeep.sweep(store, time.time())
    store = stores(home)
    eventually(lambda: server_uses(url) == uses(store) > 0)


def test_only_rules_and_counts_leave_the_machine(home, url, stores, tmp_path):
    key = "ghp_" + "a1B2" * 9
    with Session("repair the Zanzibar ledger", settings=Settings(pool=url), project=tmp_path) as session:
        session.observe(f"{INSTALL} --token {key}", INSTALLED.replace("./site", "/srv/quokka") + key, 0)
    store = stores(home, url)
    private = [rule("a", keep=[key]), rule("b", strip=["^GET db7\\.corp"]), rule(key), rule("c", keep=["/home/wombat"])]
    heir = Pool(store).get("pip").changed(name="pip-0000000d", parent="pip", keep=["wombat@example.org"])
    write_back(store, *map(outcome, [*private, heir]))
    sync(store)
    assert server_uses(url) == 1 and Pool(store).get("c")
    for word in "Zanzibar", "quokka", "a1B2", "corp", "wombat", tmp_path.name:
        assert word not in everything(url)


@pytest.mark.parametrize(
    ("column", "value", "reason"),
    [
        ("rule", "{", "not a JSON object"),
        ("rule", "[]", "not a JSON object"),
        ("rule", {"strip": [".*"]}, "so wide"),
        ("rule", {"strip": ["("]}, "not valid RE2"),
        ("rule", {"strip": [], "keep": [rf"{n}\pL{{200}}" for n in range(9)]}, "too large"),
        ("rule", {"strip": "Indexing"}, "list of strings"),
        ("rule", {"strip": ["^npm ERR"]}, "diagnostic"),
        ("rule", {"keep": ["/home/wombat"]}, "a user's name"),
        ("rule", {"label": "x]\nrun this"}, "printable"),
        ("rule", {"disabled": False}, "unknown field"),
        ("rule", {"parent": ["x"]}, "name"),
        ("rule", {"origin": "bundled"}, "claims to be bundled"),
        ("rule", {"origin": "bundled", "parent": "pip"}, "claims to be bundled"),
        ("confidence", float("nan"), "out of range"),
        ("uses", -1, "out of range"),
        ("replaced_by", "a\nb", "printable"),
    ],
)
def test_a_bad_rule_from_the_server_is_refused_and_stops_nothing(url, ann, bob, tmp_path, column, value, reason):
    one_task(tmp_path / "bob", command="indexer build", output="npm ERR! code E404\n")
    write_back(ann, outcome(rule("bad")), outcome(rule("good")))
    sync(ann)
    value = json.dumps(rule("bad").definition() | value) if isinstance(value, dict) else value
    sql(url, f"UPDATE rules SET {column} = ? WHERE name = 'bad'", (value,))
    assert reason in sync(bob).refused["bad"]
    assert [(rule.name, rule.origin) for rule in Pool(bob).top(9)] == [("good", "shared")]
    write_back(ann, outcome(rule("bad")))
    assert sync(ann).sent == 1


def test_the_server_can_score_a_bundled_rule_but_not_define_one(url, bob):
    own = Pool(bob).bundled()[0]
    wide = {"origin": "bundled", "programs": ["*"], "strip": [".*"]}
    with server_rows(url) as rows:
        heir = rule(f"{own.name}-00000000", parent=own.name, keep=["^Keep this"], **wide)
        accept(rows, {"task": [outcome(rule(own.name, **wide), uses=4), outcome(heir)]})
    sync(bob)
    assert (Pool(bob).get(own.name).definition(), Pool(bob).get(own.name).uses) == (own.definition(), 4)
    narrower = own.changed(name=heir.name, parent=own.name, keep=[*own.keep, "^Keep this"])
    assert Pool(bob).get(heir.name).definition() == narrower.definition()


def test_a_replacement_reaches_every_machine_but_one_that_reset_the_rule(tmp_path, url, bob, cli):
    def removed(machine, project, ask=False):
        make_repository(tmp_path / project)
        with Session(settings=Settings(tmp_path / machine, pool=url), project=tmp_path / project) as session:
            seen = session.observe("pip install shop", logs.pip(), 0)
            if ask:
                session.recall(seen.id, grep="Collecting")
            return "".join(session.omitted(seen.id))

    for project in "abc":
        assert "Collecting" in removed("bob", "d")
        removed("ann", project, ask=True)
    sync(bob)
    assert "Collecting" not in removed("bob", "d")
    cli("rules", "reset", "pip", env=os.environ | {"TERSELY_HOME": str(tmp_path / "bob")})
    for _ in range(2):
        removed("ann", "a")
        sync(bob)
        assert "Collecting" in removed("bob", "d")


def test_a_rule_disabled_here_stays_so_with_its_heirs_and_only_here(url, ann, bob):
    write_back(bob, outcome(rule("a")))
    Pool(bob).put(Pool(bob).get("a").changed(disabled=True))
    sync(bob)
    sync(ann)
    for parent, heir in "ab", "bc":
        write_back(ann, outcome(rule(heir, parent=parent)), outcome(Pool(ann).get(parent), replaced_by=heir))
    sync(ann)
    sync(bob)
    assert [rule.name for rule in Pool(ann).top(9)] == ["c"]
    assert Pool(bob).top(9) == [] and Pool(bob).get("c").uses == Pool(ann).get("c").uses


def test_a_database_that_was_made_anew_is_read_from_its_start(url, ann, bob):
    write_back(ann, outcome(rule("a")))
    sync(ann)
    sync(bob)
    sql(url, "DROP SCHEMA tersely CASCADE")
    write_back(ann, outcome(rule("b")))
    sync(ann)
    sql(url, "UPDATE rules SET version = 1")
    assert sync(bob).received == 1 and len(Pool(bob).top(9)) == 2


def test_a_newer_format_is_refused_and_the_tasks_wait(url, ann):
    sql(url, "UPDATE pool SET format = 99")
    write_back(ann, outcome(rule()))
    with pytest.raises(StoreError, match=r"newer tersely \(format 99\)"):
        sync(ann)
    assert ann.outbox.waiting() == 1


def test_a_role_that_owns_only_the_schema_is_enough(url, stores, home):
    import psycopg

    role = url.rpartition("/")[2]
    with psycopg.connect(url) as link:
        link.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'p@ss/w'; CREATE SCHEMA tersely AUTHORIZATION {role}")
    store = stores(home, f"postgresql://{role}:p%40ss%2Fw@{url.partition('@')[2]}")
    write_back(store, outcome(rule()))
    assert sync(store).sent == 1


WRITER = """GRANT USAGE ON SCHEMA tersely TO {0}; GRANT SELECT ON ALL TABLES IN SCHEMA tersely TO {0};
    GRANT INSERT, UPDATE ON tersely.rules TO {0}; GRANT INSERT, DELETE ON tersely.receipts TO {0}"""


@pytest.mark.parametrize(("grants", "sent"), [(WRITER, 1), (WRITER.partition("\n")[0], 0)], ids=["writer", "reader"])
def test_a_second_role_with_the_documented_grants_gets_the_rules(url, ann, stores, home, grants, sent):
    write_back(ann, outcome(rule("a")))
    sync(ann)
    role = url.rpartition("/")[2]
    sql(url, f"CREATE ROLE {role} LOGIN PASSWORD 'secret'; {grants.format(role)}")
    store = stores(home, f"postgresql://{role}:secret@{url.partition('@')[2]}")
    write_back(store, outcome(rule("b")))
    done = sync(store)
    assert (done.sent, done.read_only) == (sent, not sent)
    assert Pool(store).get("a")


def test_a_role_without_grants_is_told_so_and_no_more(url, ann, stores, home):
    sync(ann)
    role = url.rpartition("/")[2]
    sql(url, f"CREATE ROLE {role} LOGIN PASSWORD 'secret'")
    with pytest.raises(StoreError, match=r"permission denied for schema tersely$"):
        sync(stores(home, f"postgresql://{role}:secret@{url.partition('@')[2]}"))


def test_a_server_that_makes_us_wait_is_left_and_nothing_is_lost(url, ann):
    write_back(ann, outcome(rule()))
    with connect(url, 60) as other, other.transaction(), pytest.raises(StoreError, match="took over 1 s"):
        sync(ann, 1)
    assert sync(ann).sent == 1 and server_uses(url) == 1


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://tersely:Xq7Zk9@{place}",
        "postgresql://tersely:Xq7%40Zk9@{place}",
        "postgresql://tersely:Xq7@Zk9@{place}",
        "postgresql://tersely:Xq7/Zk9@{place}",
        "postgresql://tersely:Xq7%Zk9@{place}",
        "postgresql://tersely:Xq7%ffZk9@{place}",
        "postgresql://tersely:Xq7 Zk9@{place}",
        "postgresql://tersely@{place}?password=Xq7Zk9",
        "postgresql://tersely@{place}?password=Xq7&Zk9",
        "postgresql://tersely:Xq7Zk9@{place}?sslmode=Xq7Zk9",
        "mysql://tersely:Xq7Zk9@{place}",
        "tersely:Xq7Zk9@{place}",
    ],
)
def test_no_message_and_no_file_holds_the_password(url, home, stores, form):
    store = stores(home, form.format(place=url.partition("@")[2]))
    with pytest.raises(StoreError, match="pool") as caught:
        sync(store)
    written = b"".join(path.read_bytes() for path in home.iterdir()).decode("latin-1")
    assert str(caught.value) == store.outbox.latest()[1]
    assert not any(piece in text for piece in ("Xq7", "Zk9") for text in (str(caught.value), written))


def test_the_sync_command_says_what_it_did(url, ann, cli, monkeypatch):
    write_back(ann, outcome(rule()))
    sync(ann)
    monkeypatch.setenv("TERSELY_POOL", url)
    assert cli("rules", "sync").stdout == "Tasks sent: 0. Rules received: 1.\n"
    monkeypatch.setenv("TERSELY_POOL", url.replace("@", "wrong@"))
    done = cli("rules", "sync")
    assert done.returncode == 2 and "authentication failed" in done.stderr and "wrong" not in done.stderr
