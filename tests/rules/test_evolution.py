"""Rules are learned after the reply, ranked, and narrowed by complaints."""

import json
from contextlib import closing

import logs
import pytest

from tersely import Session
from tersely.output.compress import Arrival, compress
from tersely.output.source import Source
from tersely.rules.pool import Pool
from tersely.rules.task import Complaint, RulesState, TaskRules
from tersely.store import Store
from tersely.support.settings import Settings


@pytest.fixture
def learned(home):
    with closing(Store(str(home))) as store:
        yield lambda: Pool(store).top(99)


def taken(session, output, command="packer build"):
    seen = session.observe(command, output, 0)
    return "".join(session.omitted(seen.id)) if seen.dropped else ""


def one_task(output, command="packer build"):
    """The lines that rules removed."""
    with Session("pack the assets") as session:
        return taken(session, output, command)


def test_a_rule_is_learned_from_one_output_and_used_on_the_next(learned):
    assert not one_task(logs.packer())
    (rule,) = learned()
    assert (rule.origin, rule.programs, rule.uses) == ("mined", ("packer",), 0)
    assert "shard_b12x" in one_task(logs.packer(tag="b"))
    assert [(each.name, each.uses) for each in learned()] == [(rule.name, 1)]


def test_applying_only_takes_notes_and_a_study_needs_no_store():
    def see(rules):
        return compress(Arrival(logs.packer(), Source.shell("packer build")), choose=rules.apply)

    with closing(Store(None)) as store:
        first = TaskRules(store, Settings(), key="a", project="/shop")
        assert not see(first).dropped
        assert not see(first).dropped
        study = first.take_study()
    proposals = study.propose()
    with closing(Store(None)) as store:
        rules = TaskRules(store, Settings(), key="a", project="/shop")
        rules.adopt(proposals)
        rules.complain(Complaint(proposals.rules[0].name, logs.packer().splitlines(), ["Indexing shard shard_a0x"]))
        assert not see(rules).dropped
        rules.learn()
        state = RulesState.load(json.loads(json.dumps(rules.state.dump())))
        assert state == rules.state
        hidden = see(TaskRules(store, Settings(), key="a", project="/shop", state=state)).sheet.hidden()
    assert "Packing" in hidden
    assert "Indexing" not in hidden


COMPLAINTS = {
    "recall": lambda session, id: session.recall(id),
    "show": lambda session, id: session.observe(f"tersely show {id}", "sh: tersely: not found", 127),
    "explicit": lambda session, id: session.complain(),
    "repeat": lambda session, id: session.observe("packer build", logs.packer(), 0),
    "switched off": lambda session, id: session.observe("TERSELY_OFF=1 packer build", logs.packer(), 0),
    "detour": lambda session, id: session.observe("packer build > out.txt; cat out.txt", logs.packer(), 0),
    "hindsight": lambda session, id: session.observe("rm shard_a12x", "", 0),
}


@pytest.mark.parametrize("signal", COMPLAINTS)
def test_each_complaint_gives_lines_back(signal):
    one_task(logs.packer(tag="z"))
    with Session() as session:
        COMPLAINTS[signal](session, session.observe("packer build", logs.packer(), 0).id)
    gone = one_task(logs.packer(tag="b"))
    assert "Indexing" not in gone
    assert "Packing" in gone


def test_a_run_after_other_work_is_no_complaint():
    one_task(logs.packer(tag="z"))
    with Session() as session:
        session.observe("packer build", logs.packer(), 0)
        session.note("edited a sprite", tool=True)
        assert "Indexing" in taken(session, logs.packer())
    assert "Indexing" in one_task(logs.packer(tag="b"))


def test_a_recall_on_the_command_line_after_the_task_is_a_complaint(cli):
    one_task(logs.packer(tag="z"))
    with Session() as session:
        seen = session.observe("packer build", logs.packer(), 0)
    cli("show", seen.id, "--grep", "shard_a12x")
    assert "Indexing" not in one_task(logs.packer(tag="b"))


def test_confidence_follows_the_papers_arithmetic(learned):
    one_task(logs.packer())
    assert learned()[0].confidence == 0.8
    one_task(logs.packer(tag="b"))
    assert learned()[0].confidence == pytest.approx(0.7 * 0.8 + 0.3 * 0.8 * 1.05)


def test_a_mined_rule_holds_nothing_private(learned):
    key = "ghp_" + "a1B2" * 9
    output = "".join(f"Uploading /home/kim/part{n} to build.corp with {key}\n" for n in range(40))
    one_task(output, f"sender deploy --key {key}")
    (rule,) = learned()
    assert not any(word in repr(rule) for word in ("ghp_", "kim", "corp"))


@pytest.mark.parametrize(
    ("evolve", "learns", "uses_pool", "writes"),
    [
        ("full", True, True, True),
        ("task", True, False, False),
        ("pool", False, True, False),
        ("off", False, False, False),
    ],
)
def test_the_evolve_setting(monkeypatch, learned, evolve, learns, uses_pool, writes):
    one_task(logs.packer())
    before = learned()
    monkeypatch.setenv("TERSELY_EVOLVE", evolve)
    with Session() as session:
        taken(session, logs.packer(), "other build")
        assert bool(taken(session, logs.packer(tag="b"), "other build -j2")) == learns
    assert bool(one_task(logs.packer())) == uses_pool
    assert (learned() != before) == writes


@pytest.mark.parametrize(
    ("ending", "exit_code"), [("make: *** [Makefile:3: test] Error 1", 2), ("error Command failed.", None)]
)
def test_a_learned_rule_takes_nothing_from_a_failure_that_no_error_explains(ending, exit_code):
    steps = "".join(f"Checking data/part{i}.json against its schema\n" for i in range(60))
    with Session() as session:
        session.observe("make test", steps, 0)
    with Session() as session:
        assert session.observe("make test", f"{steps}a.c:3: error: no stock\n{ending}\n", exit_code).dropped
    with Session() as session:
        assert not session.observe("make test", f"{steps}{ending}\n", exit_code).dropped


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("same", "differs"),
        ("ok", "differs"),
        ("up to date", "out of date"),
        ("same (12ms)", "differs (12ms)"),
        ("valid after 12 ms", "stale after 12 ms"),
        ("✓", "≠"),
    ],
)
def test_no_rule_is_ever_learned_that_hides_a_common_bad_outcome(good, bad):
    outcomes = [good if i % 3 else bad for i in range(90)]
    lines = [f"Checking data/part{i}.json against its schema ... {outcome}" for i, outcome in enumerate(outcomes)]
    for _ in range(4):  # each task learns from what the last one's rules have left
        with Session() as session:
            seen = session.observe("make test", "\n".join(lines), 0)
            assert bad not in "".join(session.omitted(seen.id))
    assert seen.dropped == (good in ("ok", "✓"))
