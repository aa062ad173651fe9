import os

import pytest
from runs.tasks import chatter, learned, save, step, task, teach

from tersely import Session
from tersely.cli import main
from tersely.messages.parts import Call
from tersely.runs import ModelCall, Run, Step
from tersely.runs.trial import masked_runs
from tersely.support import tokens
from tersely.support.workers import Workers

TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


def test_the_figures_are_those_of_a_live_session(report, tmp_path, home):
    log, note = chatter(), "a short note\n"
    found = report("replay", save(tmp_path / "a.jsonl", [task(0, step("indexer build", log), step("cat a", note))]))
    assert not home.exists()
    with Session("rebuild the catalogue") as session:
        after = tokens.count(session.observe("indexer build", log, 0).text)
    rows = [(row["program"], row["before"], row["after"]) for row in found["programs"]]
    assert rows == [("indexer", tokens.count(log), after), ("cat", tokens.count(note), tokens.count(note))]
    assert found["output_saved"] > 50 and found["faults"] == []
    # One later call reads it, and Claude counts more tokens than o200k_base does.
    assert found["total_before"] - found["total_after"] == pytest.approx(1.3 * (tokens.count(log) - after), abs=3)


def test_the_pool_is_used_and_left_as_it_was(report, tmp_path, home, monkeypatch):
    runs = save(tmp_path / "a.jsonl", map(task, range(3)))
    monkeypatch.setenv("TERSELY_EVOLVE", "pool")
    empty = report("replay", runs)
    report("learn", runs)
    before = learned(home), (home / "store.db").read_bytes()
    assert report("replay", runs)["output_saved"] > empty["output_saved"] + 20
    monkeypatch.delenv("TERSELY_EVOLVE")
    report("replay", runs)
    assert (learned(home), (home / "store.db").read_bytes()) == before


def test_a_name_that_was_removed_is_listed_and_costs_a_recall(report, tmp_path):
    teach()
    steps = step("indexer build", chatter()), step("stat shard_41.dat shard_42.dat")
    found = report("replay", save(tmp_path / "a.jsonl", [task(0, *steps)]))
    assert (found["evidence"], found["lost"], found["recalls"], found["evidence_kept"]) == (2, 2, 1, 0)
    assert found["losses"][0] == {"name": "shard_41.dat", "command": "indexer build", "run": "task0", "step": 1}
    assert found["total_saved"] < 0 < found["output_saved"]


def test_a_name_that_the_agent_knew_or_could_still_read_is_no_loss(report, tmp_path):
    teach()
    steps = (
        step("indexer build shard_41.dat", chatter() + "wrote index_v2.bin\n"),
        step("stat shard_41.dat index_v2.bin"),
    )
    found = report("replay", save(tmp_path / "a.jsonl", [task(0, *steps)]))
    assert (found["evidence"], found["lost"], found["recalls"]) == (1, 0, 0)


@pytest.mark.parametrize("compacted", [False, True])
def test_no_pointer_is_counted_across_a_compaction(report, tmp_path, compacted):
    steps = step("cat a.txt", chatter()), step("ls"), step("cat a.txt", chatter(), compacted_before=compacted)
    assert (report("replay", save(tmp_path / "a.jsonl", [task(0, *steps)]))["output_saved"] == 0) == compacted


def test_a_recorded_recall_is_not_a_saving(report, tmp_path):
    found = report("replay", save(tmp_path / "a.jsonl", [task(0, step("tersely show 123456", chatter()), step("ls"))]))
    assert found["total_saved"] == found["output_saved"] == 0


def test_ageing_saves_on_results_of_any_tool(report, tmp_path):
    steps = [step(f'{{"path": "{n}.txt"}}', f"page {n}\n" + "some plain words\n" * 400, tool="Read") for n in range(40)]
    runs = save(tmp_path / "a.jsonl", [task(0, *steps) | {"model": "gemini-2.5-flash"}])
    plain, aged = report("replay", runs), report("replay", runs, "--age")
    assert plain["total_saved"] == 0 and plain["total_before"] == aged["total_before"]
    assert aged["total_saved"] > 15 and 0 < aged["cost_saved"] < aged["total_saved"] and aged["faults"] == []


def test_the_table_lists_uncovered_outputs_as_plain_text_without_secrets(tmp_path, capsys):
    rows = "".join(f"{n**9 % 9973} {n**7 % 7919} {n / 7:.4f}\n" for n in range(600))
    steps = step("python small.py", rows[:3500]), step(f"python big.py [bold] \x1b]0;x\x07 {TOKEN}", rows[3500:])
    (runs := save(tmp_path / "a.jsonl", [task(0, *steps)])).write_text(runs.read_text() + '{"task": "cut')
    assert main(["replay", str(runs), "--jobs", "1", "--details"]) == 0
    out, err = capsys.readouterr()
    assert out.index(r"big.py [bold] \x1b]0;x\x07 [masked]") < out.index("small.py")
    assert "skipped 1 row:" in err and "a.jsonl:2" in err


def test_secrets_are_masked_before_a_run_goes_to_a_cluster():
    steps = [Step(Call("a", "login", {"hosts": [{"note": TOKEN}], "password": "hunter2-blue"}), TOKEN)]
    run = Run(TOKEN, "", TOKEN, TOKEN, [ModelCall(input_texts=[TOKEN], thinking=[TOKEN], text=[TOKEN], steps=steps)])
    unusable = object()  # as an executor, it fails if anything is sent
    sent = repr(list(masked_runs([run] * 3, Workers(unusable, remote=True))))
    assert TOKEN not in sent and "hunter2" not in sent


@pytest.mark.parametrize("command", ["replay", "learn"])
def test_input_with_no_steps_is_an_error(tmp_path, capsys, command):
    runs = save(tmp_path / "a.jsonl", [{"task": "nothing", "steps": []}])
    assert main([command, str(runs), "--jobs", "1"]) == 2
    assert "a.jsonl: no run has a step" in capsys.readouterr().err


@pytest.mark.parametrize(
    "place", [pytest.param("cores", marks=pytest.mark.slow), pytest.param("cluster", marks=pytest.mark.services)]
)
def test_the_result_is_the_same_wherever_the_work_is_done(report, tmp_path, monkeypatch, place):
    upset = task(5, step("indexer build", chatter() + f"TOKEN={TOKEN}\n"), step("stat shard_41.dat"))
    runs = save(tmp_path / "a.jsonl", [*map(task, range(5)), upset, *map(task, range(6, 10))])
    elsewhere = ("--jobs", "2") if place == "cores" else ("--cluster", os.environ["TEST_DASK_ADDRESS"])
    results = []
    for where in ("--jobs", "1"), elsewhere:
        monkeypatch.setenv("TERSELY_HOME", str(home := tmp_path / f"home{len(results)}"))
        results.append((report("replay", runs, where=where), report("learn", runs, where=where), learned(home)))
    assert results[0] == results[1]
    assert results[0][0]["recalls"] == 1 and results[0][2]
