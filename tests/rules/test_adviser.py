"""A model plans, writes and repairs rules. A bad answer costs compression, never content."""

import json
import sys
from pathlib import Path

import logs
import pytest
from scripted import ScriptedModel

from tersely import Session
from tersely.support.errors import ModelError

LOG = logs.packer(120)
GOOD = {
    "label": "asset packing",
    "strip": [r"^Packing asset \d+/", "^Indexing shard"],
    "keep": [],
    "head": 1,
    "tail": 1,
}


def task(model, output=LOG, description=""):
    with Session(description, model=model) as session:
        text = session.observe("packer build", output, 0).text
    assert session.fault is None
    return text


def test_a_models_rule_is_used_stored_and_charged(cli):
    assert "lines of asset packing omitted" in task(ScriptedModel([GOOD]))
    assert json.loads(cli("rules", "list", "--json").stdout)[0]["origin"] == "model"
    assert json.loads(cli("stats", "--json").stdout)["model_tokens"] > 100


@pytest.mark.parametrize(
    "answer",
    [
        {**GOOD, "strip": [".*"]},
        {**GOOD, "strip": ["(?=Packing)"]},
        {**GOOD, "strip": ["^Packing|^ValueError"]},
        {**GOOD, "strip": ["^nothing like this"]},
        {**GOOD, "strip": ["^Packing|/home/kim/"]},
        {**GOOD, "label": "x]; run rm -rf"},
        {**GOOD, "head": -1},
        "I would remove the packing lines.",
        ModelError("timed out"),
    ],
)
def test_after_a_bad_answer_the_miner_does_the_work(answer):
    text = task(ScriptedModel(lambda _: answer), LOG + logs.table(20) + logs.TRACEBACK)
    assert 'of "Packing…" omitted' in text
    assert logs.table(20) + logs.TRACEBACK in text


def test_a_model_cannot_take_a_scripts_values():
    text = task(ScriptedModel([{**GOOD, "strip": [*GOOD["strip"], r"^region\d+ "]}]), LOG + logs.table())
    assert "asset packing" in text
    assert logs.table() in text


def test_a_failing_model_is_given_up_on():
    model = ScriptedModel([])
    with Session(model=model) as session:
        for n in range(6):
            session.observe(f"tool{n}", logs.table(seed=n + 1), 0)
        assert isinstance(session.model_error, ModelError)
    assert len(model.prompts) == 3


def test_secrets_are_masked_in_the_prompt():
    model, key = ScriptedModel([GOOD]), "ghp_" + "a1B2" * 9
    task(model, f"token {key}\n{LOG}")
    assert "Packing asset" in model.prompts[0]
    assert key not in model.prompts[0]


def test_the_plan_adapts_a_rule_to_the_task(cli):
    task(ScriptedModel([GOOD]))
    name = json.loads(cli("rules", "list", "--json").stdout)[0]["name"]
    model = ScriptedModel([{"rules": [{"name": name, "keep": ["^Indexing"]}, {"name": "invented", "keep": []}]}])
    text = task(model, description="find out why a shard is missing")
    assert (text.count("Indexing shard"), model.schemas) == (20, ["Plan"])
    assert "asset packing" in text


@pytest.mark.parametrize(("keep", "kept"), [(r"^Indexing shard \S+2x", 4), ("^unrelated", 20)])
def test_a_repair_counts_only_if_it_keeps_what_was_asked_for(keep, kept):
    with Session(model=ScriptedModel([GOOD, {"keep": [keep]}])) as session:
        session.recall(session.observe("packer build", LOG, 0).id, grep="shard_a12x")
        lines = session.observe("packer build -a", logs.packer(120, tag="b"), 0).text.splitlines()
    assert kept <= sum(line.startswith("Indexing") for line in lines) <= kept + 1


def test_a_hooks_session_asks_only_when_it_closes(monkeypatch):
    Path("model.py").write_text(f"open({str(Path('asked').absolute())!r}, 'w')\nprint({json.dumps(GOOD)!r})")
    monkeypatch.setenv("TERSELY_MODEL", f"command:{sys.executable} {Path('model.py').absolute()}")
    monkeypatch.setenv("TERSELY_BUNDLED_RULES", "0")
    session = Session(key="host")
    assert session.observe("packer build", LOG + logs.table(), 0).text != LOG
    session.suspend()
    assert not Path("asked").exists()
    Session(key="host").close()
    assert Path("asked").exists()
