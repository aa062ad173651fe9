"""A model plans, writes and repairs rules. A bad answer costs compression, never content."""

import json
import sys
from contextlib import closing
from pathlib import Path

import logs
import pytest
from scripted import ScriptedModel

from tersely import Session
from tersely.output.compress import Arrival, compress
from tersely.output.source import Source
from tersely.rules.learning.adviser import ModelAdviser
from tersely.rules.task import TaskRules
from tersely.store import Store
from tersely.support.errors import ModelError
from tersely.support.settings import Settings

LOG = logs.packer(120)
GOOD = {
    "label": "asset packing",
    "strip": [r"^Packing asset \d+/", "^Indexing shard"],
    "keep": [],
    "head": 1,
    "tail": 1,
}


def task(model, output=LOG, command="packer build"):
    """The result of a second run, after the model has studied the first."""
    with Session(model=model) as session:
        session.observe(command, output, 0)
    assert session.fault is None
    with Session() as session:
        seen = session.observe(command, output, 0)
    assert session.fault is None
    return seen.text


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
    text = task(ScriptedModel(lambda _: answer), LOG + logs.TRACEBACK)
    assert 'of "Packing…", "Indexing…" omitted' in text
    assert logs.TRACEBACK in text


def test_a_model_cannot_take_a_row_of_values():
    model = ScriptedModel([{**GOOD, "strip": [*GOOD["strip"], r"^region\d+ "]}])
    text = task(model, LOG + logs.table(4))
    assert "asset packing" in text
    assert logs.table(4) in text


def test_a_failing_model_is_given_up_on():
    model = ScriptedModel([])
    with Session(model=model) as session:
        for n in range(6):
            session.observe(f"tool{n} build", logs.table(seed=n + 1), 0)
    assert isinstance(session.model_error, ModelError)
    assert len(model.prompts) == 3


SECRET = "q8Zr" + "T4vN7xKp" * 2
KEY_LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7" + SECRET[:12]


@pytest.mark.parametrize(
    ("command", "lines"),
    [
        ("packer build", f"database:\n  password: {SECRET}\n"),
        ("packer build", f"machine example.com\n  login kim\n  password {SECRET}\n"),
        ("packer build", f"Sending {'x' * 135} ghp_{SECRET}{'a1B2' * 4}\n"),
        ("packer build", f"-----BEGIN PRIVATE KEY-----\n{KEY_LINE}\n{KEY_LINE[::-1]}\n-----END PRIVATE KEY-----\n"),
        (f'packer build --password "a b {SECRET}"', ""),
        (f"packer build {'x' * 270} ghp_{SECRET}{'a1B2' * 4}", ""),
    ],
)
def test_no_piece_of_a_secret_reaches_a_prompt(command, lines):
    model = ScriptedModel([GOOD])
    task(model, lines + LOG, command=command)
    assert "Packing asset" in model.prompts[0]
    assert not any(SECRET[:8] in prompt or SECRET[7::-1] in prompt for prompt in model.prompts)


def test_the_plan_adapts_a_rule_to_the_task(cli, home):
    task(ScriptedModel([GOOD]))
    name = json.loads(cli("rules", "list", "--json").stdout)[0]["name"]
    model = ScriptedModel([{"rules": [{"name": name, "keep": ["^Indexing"]}, {"name": "invented", "keep": []}]}])
    with closing(Store(str(home))) as store:
        rules = TaskRules(store, Settings(), key="task", project="/shop")
        rules.plan("find out why a shard is missing")
        arrival = Arrival(LOG, Source.shell("packer build"), exit_code=0)
        compress(arrival, choose=rules.apply)
        rules.learn(ModelAdviser(model, str(home)))
        text = compress(arrival, choose=rules.apply).text()
    assert ("shard_a12x" in text, model.schemas) == (True, ["Plan"])
    assert "asset packing" in text


@pytest.mark.parametrize(("keep", "gone"), [(r"^Indexing shard \S+2x", 16), ("^unrelated", 0)])
def test_a_repair_counts_only_if_it_keeps_what_was_asked_for(keep, gone):
    task(ScriptedModel([GOOD]))
    with Session(model=ScriptedModel([{"keep": [keep]}])) as session:
        session.recall(session.observe("packer build", LOG, 0).id, grep="shard_a12x")
    with Session() as session:
        seen = session.observe("packer build", logs.packer(120, tag="b"), 0)
        assert "".join(session.omitted(seen.id)).count("Indexing") == gone


def test_a_hooks_session_asks_only_when_it_closes(monkeypatch):
    Path("model.py").write_text(f"open({str(Path('asked').absolute())!r}, 'w')\nprint({json.dumps(GOOD)!r})")
    monkeypatch.setenv("TERSELY_MODEL", f"command:{sys.executable} {Path('model.py').absolute()}")
    monkeypatch.setenv("TERSELY_BUNDLED_RULES", "0")
    session = Session(key="host")
    session.observe("packer build", LOG, 0)
    session.suspend()
    assert not Path("asked").exists()
    Session(key="host").close()
    assert Path("asked").exists()
