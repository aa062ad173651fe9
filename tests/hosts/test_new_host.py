"""A new host takes one file: programs/host_acme.py, put into the catalog of a copy of tersely."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from hosts.samples import ERROR, SKILL, log, recall_command

import tersely

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name == "nt", reason="uses sh")]
PIP = "pip install -r requirements.txt"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """The interpreter of an environment whose tersely has the one more file."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    (packages / "dependencies.pth").write_text("\n".join(sys.path))
    shutil.copytree(Path(tersely.__file__).parent, packages / "tersely")
    shutil.copy(Path(__file__).parent / "programs/host_acme.py", packages / "tersely/catalog")
    return folder / "bin/python"


@pytest.fixture
def command(python):
    return lambda *words: printed_by([python, "-m", "tersely", *words])


def printed_by(argv, stdin=""):
    done = subprocess.run(argv, input=stdin, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_it_is_installed_answered_proved_and_uninstalled(command, resident):
    settings = Path.home() / ".acme/hooks.json"
    write(settings, '{"theme": "dark"}')
    assert "registered with Acme Agent" in command("init", "acme")
    command("init", "acme", "--project")

    [group] = json.loads(settings.read_text())["hooks"]["ToolDone"]
    call = {"id": "1", "tool": "Launch", "given": {"line": PIP}}
    payload = {"on": "ToolDone", "chat": "c1", **call, "printed": log(last=ERROR), "status": 1}
    shown = json.loads(printed_by(["sh", "-c", group["hooks"][0]["command"]], json.dumps(payload)))["show"]
    assert ERROR in shown
    assert len(shown) < len(log()) / 4
    assert command(*recall_command(shown).split()[-2:]) == log(last=ERROR)

    findings = command("doctor", "acme")
    assert "Acme Agent (user): the registered hook compressed a sample" in findings
    assert "Acme Agent (project): the registered hook compressed a sample" in findings

    command("uninstall")
    command("uninstall", "--project")
    assert list(settings.parent.iterdir()) == [settings]
    assert settings.read_text() == '{"theme": "dark"}'
    assert not Path(".acme").exists()


def test_context_counts_and_compresses_the_files_that_it_declares(command):
    rule = "- Never push a tag from a dirty work tree.\n"
    write(Path.home() / ".acme/ACME.md", "Answer in English.\n")
    write(Path("ACME.md"), f"# Rules\n\n{rule}- Keep the changelog short.\n{rule}")
    write(Path("AGENTS.md"), "Read only where there is no other file.\n")
    write(Path("api/ACME.md"), "Version each route.\n")
    write(Path(".acme/skills/release/SKILL.md"), SKILL)

    report = json.loads(command("context", "--json"))
    assert report["host"] == "acme"
    always = [Path.home() / ".acme/ACME.md", Path("ACME.md"), Path(".acme/skills/release/SKILL.md")]
    assert {Path(file["path"]) for file in report["files"]} == {path.resolve() for path in always}
    assert str(Path("api/ACME.md").resolve()) in [file["path"] for file in report["on_demand"]]

    command("context", "acme", "--zip", "--write")
    assert Path("ACME.md").read_text().count(rule) == 1

    Path("ACME.md").unlink()
    report = json.loads(command("context", "acme", "--json"))
    assert str(Path("AGENTS.md").resolve()) in [file["path"] for file in report["files"]]


def test_replay_finds_its_transcripts_and_knows_its_tools(command):
    call = {"type": "tool_use", "id": "t1", "name": "Launch", "input": {"line": PIP}}
    result = {"type": "tool_result", "tool_use_id": "t1", "content": log()}
    turns = [("user", "Install it."), ("assistant", [call]), ("user", [result]), ("assistant", "Done.")]
    rows = [json.dumps({"type": role, "message": {"content": content}}) for role, content in turns]
    write(Path.home() / ".acme/history/one.jsonl", "\n".join(rows))

    report = json.loads(command("replay", "--json", "--jobs", "1"))
    [host] = report["hosts"]
    assert (host["title"], host["route"]) == ("Acme Agent", "tersely init acme")
    by_program = command("replay", "--details", "--jobs", "1")
    assert re.search(r"(?m)^pip\b", by_program)
