"""A complaint gives back one kind of line, in its project, for a while."""

import json
import time
from contextlib import closing

import logs
import pytest
from repositories import make_repository

from tersely import Session
from tersely.rules.pool import Pool
from tersely.rules.schema import Origin, Rule
from tersely.rules.shipped import bundled_rules
from tersely.store import Store

TESTS = "".join(f"tests/test_cart.py::test_case_{n}x PASSED [{n + 40:3}%]\n" for n in range(60)) + "== 60 passed ==\n"


@pytest.fixture
def run(tmp_path):
    """Runs one task in the named project, and gives the lines that rules removed."""

    def run(command, output, project="shop", ask=None):
        make_repository(tmp_path / project)
        with Session(project=tmp_path / project) as session:
            seen = session.observe(command, output, 0)
            gone = "".join(session.omitted(seen.id)) if seen.dropped else ""
            if ask is not None:
                session.recall(seen.id, grep=ask or None)
        assert session.fault is None
        return gone

    return run


@pytest.fixture
def install(run):
    return lambda project="shop", ask=None: run("pip install .", logs.pip(), project, ask)


@pytest.fixture
def pass_days(monkeypatch):
    def pass_days(days):
        clock = time.time
        monkeypatch.setattr(time, "time", lambda: clock() + days * 86400)

    return pass_days


@pytest.fixture
def pool(home):
    with closing(Store(str(home))) as store:
        yield Pool(store)


def test_only_the_kind_that_was_asked_for_comes_back_and_only_in_its_project(install):
    install(ask="Collecting package7")
    gone = install()
    assert "Collecting" not in gone
    assert gone.count("Downloading") > 25
    assert "Collecting" in install("other")


def test_lines_that_come_back_do_not_bring_their_headings(install):
    install(ask="Downloading")
    gone = install()
    assert "Downloading" not in gone
    assert gone.count("Collecting") > 25


def test_one_look_at_one_test_gives_back_that_test_and_a_second_all(run):
    run("pytest -v", TESTS, ask="case_7x")
    gone = run("pytest -v", TESTS.replace("47%", "48%"), ask="case_9x")
    assert "case_7x" not in gone
    assert gone.count("PASSED") > 55
    assert not run("pytest -v", TESTS)
    assert run("pytest -v", TESTS, "other").count("PASSED") == 60


def test_a_back_off_fades_and_lasts_longer_when_it_recurs(install, pass_days, pool):
    install(ask="Collecting")
    pass_days(3)
    assert pool.back_offs() == []
    assert "Collecting" in install(ask="Collecting")
    pass_days(6)
    assert "Collecting" not in install()
    assert [back_off.times for back_off in pool.back_offs()] == [2]
    pass_days(2)
    assert "Collecting" in install()


def test_in_a_busy_project_a_back_off_ends_after_ten_outputs_that_it_served(install, run):
    install(ask="Collecting")
    run("pytest -v", TESTS)
    assert ["Collecting" in install() for _ in range(11)] == [False] * 10 + [True]


def test_a_kind_that_three_projects_ask_for_replaces_the_rule(install, cli):
    for project in "abc":
        assert "Collecting" in install(project, ask="Collecting")
    assert "Collecting" not in install("new")
    parent, replacement = json.loads(cli("rules", "show", "pip", "--json").stdout)["lineage"]
    assert (parent["replaced_by"], replacement["parent"]) == (replacement["name"], "pip")
    assert parent["confidence"] == pytest.approx(replacement["confidence"] / 2, rel=0.05)


@pytest.mark.parametrize("ask", ["", "PASSED"])
def test_no_number_of_complaints_switches_a_rule_off_everywhere(run, ask):
    for project in "abcdef":
        assert run("pytest -v", TESTS, project, ask)
        assert not run("pytest -v", TESTS, project)


@pytest.mark.parametrize("command", [("reset",), ("reset", "pip"), ("enable", "pip")])
def test_a_reset_undoes_back_offs_and_replacements(install, cli, command):
    for project in "abc":
        install(project, ask="Collecting")
    assert "Collecting package0" in cli("rules", "list").stdout
    assert cli("rules", *command).stdout == "Ended 3 back-offs. Brought back pip. Forgot 1 learned rule.\n"
    assert "Collecting" in install("a")


def test_a_reset_forgets_what_was_learned_and_keeps_what_a_person_did(run, cli, pool):
    run("packer build", logs.packer())
    pool.put(Rule("mine", programs=("x",), strip=("^Step",), origin=Origin.IMPORTED))
    cli("rules", "disable", "pip")
    assert cli("rules", "reset").stdout == "Forgot 1 learned rule.\n"
    assert [rule.name for rule in pool.top(9)] == ["mine"]
    assert pool.get("pip").disabled
    assert cli("rules", "reset").stdout == "There was nothing to undo.\n"


def test_a_rule_that_an_earlier_release_retired_can_be_brought_back(run, cli, pool):
    """That release stored whole copies, and a replacement that kept every line."""
    parent = bundled_rules()["pytest"]
    retired = parent.changed(name="pytest-0a1b2c3d", parent="pytest", keep=(r"^\s*\S+\s+PASSED(?:\s|$)",), strip=())
    pool.put(parent.changed(replaced_by=retired.name, confidence=0.4))
    pool.put(retired)
    pool.store.db.execute("UPDATE rules SET rule = ? WHERE parent != ''", (json.dumps(retired.definition()),))
    assert not run("pytest -v", TESTS)
    cli("rules", "reset", "pytest")
    assert run("pytest -v", TESTS)


def test_the_example_of_a_back_off_holds_no_secret(run, pool):
    key = "ghp_" + "a1B2" * 9
    output = logs.pip().replace("\n  Downloading", f" @ git+https://{key}@example.com/x\n  Downloading")
    run("pip install .", output, ask="Collecting")
    (back_off,) = pool.back_offs()
    assert "[masked]" in back_off.example
    assert key not in repr(back_off)
