import json
import os
from contextlib import closing

import pytest
from runs.tasks import chatter, learned, save, step, task, teach
from scripted import ScriptedModel

from tersely import Session
from tersely.cli import main
from tersely.report.savings import Scope, read_savings
from tersely.rules.pool import Pool
from tersely.runs import read_runs
from tersely.runs.learn import learn, retention
from tersely.store import Store
from tersely.support.errors import ModelError, TerselyError
from tersely.support.settings import Settings
from tersely.support.workers import Workers

PROPOSAL = {"label": "indexing", "strip": [r"^Indexing \S+ into "], "keep": [], "head": 0, "tail": 0}


@pytest.fixture
def runs(tmp_path):
    return save(tmp_path / "a.jsonl", map(task, range(6)))


@pytest.fixture
def store(home):
    with closing(Store(str(home))) as store:
        yield store


def answer(prompt):
    return PROPOSAL if '"command"' in prompt else {"rules": []}


def test_rounds_go_on_until_retention_settles_and_the_next_task_gains(report, runs):
    def shown():
        with Session(settings=Settings(evolve="pool")) as session:
            return session.observe("indexer build", chatter("tile"), 0).text

    before, found = shown(), report("learn", runs)
    assert [(round["retention_10"], round["retention_30"]) for round in found["rounds"]] == [(0, 0), (1, 1)]
    assert found["settled"] and found["runs"] == 6
    assert len(shown()) < len(before) / 5


def test_learning_nothing_is_not_called_settled(report, tmp_path, capsys):
    runs = save(tmp_path / "a.jsonl", [task(0, step("ls", "a.txt\n"))])
    assert not report("learn", runs)["settled"]
    assert main(["learn", str(runs), "--jobs", "1"]) == main(["report", "-o", "-"]) == 0
    out = capsys.readouterr().out
    assert "No rule was learned" in out and "no rule to learn" in out and "settled" not in out


def test_a_limit_on_rounds_is_reported_as_not_settled(runs, capsys, home):
    assert main(["learn", str(runs), "--jobs", "1", "--rounds", "1"]) == 0
    out, err = capsys.readouterr()
    assert "had not settled after 1 round over 6 runs" in out and "round 1" in err
    assert sum(rule["uses"] for rule in learned(home)) == 2  # the first batch only proposed it


@pytest.mark.parametrize(
    ("before", "after", "share"), [("abcd", "dcba", 1), ("abcd", "abxy", 0.5), ("a", "abcd", 0.25), ("", "", 1)]
)
def test_retention(before, after, share):
    assert retention(list(before), list(after)) == share


@pytest.mark.parametrize(("batch", "asked"), [(1, 1), (4, 4), (9, 6)])
def test_a_batch_meets_the_pool_as_the_one_before_left_it(runs, store, batch, asked):
    model = ScriptedModel(answer)
    lesson = learn(read_runs([runs]), store, Settings(), Workers(), model=model, batch=batch, max_rounds=1)
    assert model.schemas.count("Proposal") == asked
    assert [(rule.origin, rule.uses) for rule in Pool(store).top(9)] == [("model", 6 - asked)]
    assert read_savings(store, Scope()).total.net_saved == -lesson.model_tokens == -model.usage.tokens < 0


def test_a_name_that_a_rule_hid_makes_the_pool_keep_such_lines(report, tmp_path):
    log = chatter() + "".join(f"Sealing volume vol_{n}x of the archive ... done\n" for n in range(30)) + "bye\n" * 3
    report("learn", save(tmp_path / "a.jsonl", [task(0, step("indexer build", log), step("stat vol_17x"))]))
    with Session() as session:
        shown = session.observe("indexer build", log, 0).text
    assert "vol_17x" in shown and "shard_41" not in shown


def test_what_a_live_agent_writes_meanwhile_is_kept(runs, store):
    teach()
    learn(read_runs([runs]), store, Settings(), Workers(), max_rounds=1, advance=lambda _: teach())
    assert sum(rule.uses for rule in Pool(store).top(9)) == 12


def test_an_interruption_leaves_the_pool_alone_but_charges_the_model(runs, store):
    def interrupt(lesson):
        if lesson.rounds:
            raise KeyboardInterrupt

    model = ScriptedModel(answer)
    with pytest.raises(KeyboardInterrupt):
        learn(read_runs([runs]), store, Settings(), Workers(), model=model, advance=interrupt)
    assert Pool(store).top(9) == []
    assert read_savings(store, Scope()).total.model_tokens == model.usage.tokens > 0


def test_requests_in_a_folder_are_answered_pass_by_pass(tmp_path, home):
    runs, folder = save(tmp_path / "a.jsonl", map(task, range(2))), tmp_path / "ask"
    statuses = []
    while 0 not in statuses and len(statuses) < 6:
        assert learned(home) == []
        statuses.append(main(["learn", str(runs), "--jobs", "1", "--ask", str(folder)]))
        for request in folder.glob("*.request.md"):
            reply = answer(request.read_text(encoding="utf-8"))
            (folder / request.name.replace("request.md", "answer.json")).write_text(json.dumps(reply))
    assert statuses[0] == 75 and statuses[-1] == 0
    assert [rule["origin"] for rule in learned(home)] == ["model"]


def test_a_model_that_never_replies_is_an_error_and_a_weak_one_is_not(runs, store):
    with pytest.raises(ModelError, match="no more answers"):
        learn(read_runs([runs]), store, Settings(), Workers(), model=ScriptedModel([]))
    assert Pool(store).top(9) == []
    lesson = learn(read_runs([runs]), store, Settings(), Workers(), model=ScriptedModel(lambda _: "no idea"))
    assert lesson.faults and {rule.origin for rule in Pool(store).top(9)} == {"mined"}


def test_a_model_is_not_sent_to_a_cluster(store):
    with pytest.raises(TerselyError, match="--model none"):
        learn([], store, Settings(), Workers(remote=True), model=ScriptedModel([]))


@pytest.mark.skipif(os.name == "nt", reason="needs /dev/stdin")
def test_a_pipe_serves_for_every_round(cli, runs):
    found = json.loads(cli("learn", "/dev/stdin", "--jobs", "1", "--json", stdin=runs.read_text()).stdout)
    assert (found["runs"], len(found["rounds"])) == (6, 2)
