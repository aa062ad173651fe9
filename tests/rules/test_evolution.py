"""Rules are learned, ranked, complained about and replaced."""

import json

import logs
import pytest

from tersely import Session


@pytest.fixture
def learned(cli):
    return lambda: [rule for rule in json.loads(cli("rules", "list", "--json").stdout) if rule["origin"] != "bundled"]


def one_task(output, command="packer build"):
    with Session("pack the assets") as session:
        return session.observe(command, output, 0).text


def test_the_whole_loop_on_a_tool_that_no_bundled_rule_knows(learned):
    assert "shard_a12x" not in one_task(logs.packer())
    (rule,) = learned()
    assert (rule["origin"], rule["programs"], rule["uses"]) == ("mined", ["packer"], 1)

    with Session("pack the assets") as session:
        seen = session.observe("packer build", logs.packer(tag="b"), 0)
        assert "shard_b12x" not in seen.text
        assert "shard_b12x" in session.recall(seen.id, grep="shard_b12x")
        text = session.observe("packer build --again", logs.packer(tag="c"), 0).text
        assert text.count("Indexing shard") == 10
        assert text.count("Packing asset") < 3

    heir, parent = learned()
    assert (parent["name"], parent["replaced_by"], heir["parent"]) == (rule["name"], heir["name"], rule["name"])
    assert parent["confidence"] < rule["confidence"] * 0.6
    assert heir["rank"] >= rule["rank"]

    text = one_task(logs.packer(tag="d"))
    assert text.count("Indexing shard") == 10
    assert text.count("Packing asset") < 3
    assert learned()[0]["uses"] == heir["uses"] + 1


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
def test_each_complaint_leaves_a_rule_that_keeps_more(signal):
    with Session() as session:
        COMPLAINTS[signal](session, session.observe("packer build", logs.packer(), 0).id)
    assert "shard_b12x" in one_task(logs.packer(tag="b"))


def test_a_repeat_gets_everything():
    with Session() as session:
        texts = [session.observe("packer build", logs.packer(), 0).text for _ in range(3)]
    assert texts[0] != texts[1] == texts[2] == logs.packer()


def test_a_run_after_other_work_is_no_complaint(learned):
    with Session() as session:
        session.observe("packer build", logs.packer(), 0)
        session.note("edited a sprite", tool=True)
        assert "omitted" in session.observe("packer build", logs.packer(), 0).text
    assert [(rule["uses"], rule["replaced_by"]) for rule in learned()] == [(2, "")]


def test_a_recall_on_the_command_line_after_the_task_is_a_complaint(cli):
    shown = cli("filter", "--command", "packer build", stdin=logs.packer()).stdout
    cli("show", logs.marker_id(shown), "--grep", "shard_a12x")
    assert "shard_b12x" in cli("filter", "--command", "packer build", stdin=logs.packer(tag="b")).stdout


def test_a_bundled_rule_backs_off_too():
    with Session() as session:
        session.recall(session.observe("pip install .", logs.pip(), 0).id, grep="Downloading")
    text = one_task(logs.pip(stem="other"), "pip install .")
    assert text.count("Downloading") == 30
    assert "Collecting" not in text


def test_confidence_follows_the_papers_arithmetic(learned):
    one_task(logs.packer())
    first = learned()[0]["confidence"]
    assert first == pytest.approx(0.8 * 1.05)
    one_task(logs.packer(tag="b"))
    assert learned()[0]["confidence"] == pytest.approx(0.7 * first + 0.3 * first * 1.05)


@pytest.mark.parametrize(
    "row",
    [
        "{n} {x:.3f} north",
        "epoch {n} loss={x:.4f}",
        "Processing user{n}: {n}",
        "12:00:{n:02} INFO accuracy={x:.2f}",
        "item_{n} ok",
    ],
)
def test_a_scripts_table_survives_any_amount_of_learning(row):
    for task in range(12):
        table = "".join(row.format(n=n, x=(n + task) / 7) + "\n" for n in range(task, task + 200))
        assert "omitted" in one_task(logs.packer(tag=f"t{task}x"), "python report.py")
        assert table in one_task(logs.packer(tag=f"u{task}x") + table, "python report.py")


def test_what_the_agent_wrote_a_print_for_stays():
    output = "".join(f"Created folder batch{n}\n" for n in range(60))
    with Session() as session:
        session.note('for name in names:\n    print(f"Created folder {name}")', tool=True)
        assert session.observe("python split.py", output, 0).text == output
    assert one_task(output, "python split.py") != output


def test_a_mined_rule_holds_nothing_private(learned):
    key = "ghp_" + "a1B2" * 9
    one_task(
        "".join(f"Uploading /home/kim/part{n} to build.corp with {key}\n" for n in range(40)), f"sender --key {key}"
    )
    (rule,) = learned()
    assert not any(word in json.dumps(rule) for word in ("ghp_", "kim", "corp"))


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
    assert ("omitted" in one_task(logs.packer(), "other build")) == learns
    too_few_to_mine = "".join(f"Packing asset {n}/4 {'long-folder/' * 9}{n}.png\n" for n in range(4))
    assert ("omitted" in one_task(too_few_to_mine + "Bundle ready\n")) == uses_pool
    assert (learned() != before) == writes
