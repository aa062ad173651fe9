"""`--zip`: a rule goes only where all who load its file will find it, and one undo takes all back."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from context.writer import API, RELEASE_STEPS, SOURCE, Mover

from tersely.cli import main
from tersely.context import read_setup
from tersely.context.zipping import zip_setup
from tersely.skills.library.writing import write_in_place

RULE = "- Never push to the main branch.\n"
OTHER = "- Always sign your commits.\n"
CODE = {"project/api/orders.py": ""}
SKILL = ".claude/skills/release/SKILL.md"


def new_files(zipped, workspace):
    return {workspace.display_path(write.path): write.after for write in zipped.writes if write.before is None}


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*.md")}


def test_text_moves_and_one_undo_takes_it_back(make):
    workspace = make(CODE | {"project/CLAUDE.md": SOURCE.replace("\n", "\r\n")})
    before = contents()
    zipped = zip_setup("claude", workspace, Mover())
    assert contents() == before
    write_in_place(workspace.folder, zipped.writes)
    assert zipped.after == read_setup("claude", workspace).always_loaded_tokens < zipped.before / 4
    rules = Path(".claude/rules/api.md").read_text()
    assert rules.startswith('---\npaths: ["api/**"]\n---\n')
    assert "(../../guide.md)" in rules
    assert "stage29" in Path(SKILL).read_text()
    assert b"\n" not in Path("CLAUDE.md").read_bytes().replace(b"\r\n", b"")
    assert ".claude/rules/api.md" in read_setup("pi", workspace).items[0].sent_text  # a teammate's host is sent there
    assert main(["skill", "undo", "."]) == 0
    assert contents() == before


@pytest.mark.parametrize(
    ("files", "made"),
    [
        ({"home/.pi/agent/settings.json": "{}"}, {".agents/skills/release/SKILL.md"}),
        ({"project/opencode.json": "{}"}, {SKILL, "api/CLAUDE.md"}),
        ({"project/opencode.json": "{}", "project/api/AGENTS.md": "Be brief."}, {SKILL}),
        ({"project/.gitignore": ".claude/\n"}, set()),
        ({"project/.gitignore": "CLAUDE.md\n"}, set()),
        ({"project/.claude": ("../home",), "home/notes": ""}, set()),
        ({"project/.claude/rules/api.md": "Be brief.", f"project/{SKILL}": "Ours."}, {".claude/rules/api-by-path.md"}),
    ],
)
def test_text_moves_only_to_where_all_its_readers_look(make, files, made):
    workspace = make(CODE | {"project/CLAUDE.md": SOURCE} | files)
    assert set(new_files(zip_setup("claude", workspace, Mover()), workspace)) == made


def test_private_text_stays_private(make):
    workspace = make(CODE | {"project/CLAUDE.local.md": SOURCE, "home/.claude/CLAUDE.md": SOURCE})
    assert set(new_files(zip_setup("claude", workspace, Mover()), workspace)) == {f"~/{SKILL}"}


@pytest.mark.parametrize(
    "fault", [{"name": "../api"}, {"paths": ["apis/**"]}, {"paths": ["../**"]}, {"paths": ["**"]}, {"paths": ["api"]}]
)
def test_a_place_that_would_lose_the_rule_is_not_offered(make, fault):
    workspace = make(CODE | {"project/CLAUDE.md": SOURCE})
    assert new_files(zip_setup("claude", workspace, Mover([API | fault])), workspace) == {}


def test_a_rewrite_may_not_switch_an_import_off(make):
    source = SOURCE.replace("## API", "Read @more.md first.\n\n## API")
    workspace = make(CODE | {"project/CLAUDE.md": source, "project/more.md": "Be brief."})
    model = Mover(change=lambda text: text.replace("@more.md", "(@more.md)"))
    write_in_place(workspace.folder, zip_setup("claude", workspace, model).writes)
    assert workspace.folder / "more.md" in read_setup("claude", workspace).always_loaded_files


@pytest.mark.parametrize(
    ("files", "loses"),
    [
        ({"project/CLAUDE.md": RULE, "project/.claude/rules/a.md": OTHER + RULE}, {".claude/rules/a.md"}),
        (
            {"project/CLAUDE.md": "# Us\n" + RULE, "project/CLAUDE.local.md": "# Me\n" + OTHER + RULE},
            {"CLAUDE.local.md"},
        ),
        ({"project/CLAUDE.md": RULE + "\n@AGENTS.md\n", "project/AGENTS.md": OTHER + RULE}, {"CLAUDE.md"}),
        ({"project/CLAUDE.md": OTHER + RULE, "home/.claude/CLAUDE.md": OTHER + RULE}, set()),
        ({"project/CLAUDE.md": "## Forks\n" + RULE, "project/.claude/rules/a.md": OTHER + RULE}, set()),
        ({"project/.claude/rules/a.md": "# Go\n" + RULE, "project/.claude/rules/b.md": "# C\n" + OTHER + RULE}, set()),
        ({"project/AGENTS.md": RULE, "project/.claude/rules/a.md": OTHER + RULE}, set()),
        ({"project/CLAUDE.md": RULE, "project/.claude/rules/a.md": OTHER + RULE, "project/.gitignore": "CL*"}, set()),
        ({"project/CLAUDE.md": RULE + "\n@README.md", "project/README.md": OTHER + RULE}, set()),
    ],
)
def test_a_repeat_goes_only_where_its_copy_is_always_beside_it(make, files, loses):
    workspace = make(files)
    subprocess.run(["git", "add", "."], check=True)
    before = contents()
    assert main(["context", "claude", "--zip", "--write"]) == 0
    assert {path.as_posix() for path, text in contents().items() if text != before[path]} == loses
    assert RULE.strip() in "".join(item.sent_text for item in read_setup("claude", workspace).items)


def test_with_ask_nothing_is_written_until_all_is_answered(make, tmp_path):
    make(CODE | {"project/CLAUDE.md": SOURCE})
    before = contents()
    assert main(["context", "--zip", "--write", "--ask", str(tmp_path / "ask")]) == 75
    assert contents() == before


def test_the_users_new_skill_does_not_hide_the_projects(make):
    workspace = make(CODE | {"project/CLAUDE.md": SOURCE, "home/.claude/CLAUDE.md": SOURCE})
    write_in_place(workspace.folder, zip_setup("claude", workspace, Mover()).writes)
    reachable = [item for item in read_setup("claude", workspace).items if item.scope.folder == workspace.folder]
    assert any("stage29" in item.text for item in reachable)


def test_it_says_why_a_short_file_needed_no_model(make, tmp_path, capsys):
    make({"project/CLAUDE.md": RULE})
    assert main(["context", "--zip", "--ask", str(tmp_path / "ask")]) == 0
    assert "CLAUDE.md: left as it is: at under 150 tokens" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_whose_name_is_not_utf8_is_reviewed_written_and_restored(make, tmp_path):
    make({"project/CLAUDE.md": RULE, "project/.claude/rules/caf\udce9.md": OTHER + RULE})
    subprocess.run(["git", "add", "."], check=True)
    before = contents()
    assert main(["context", "--zip", "--write", "--html", str(tmp_path / "review.html")]) == 0
    assert contents() != before
    assert main(["skill", "undo", "."]) == 0
    assert contents() == before


def test_it_says_that_an_importer_grows(make, monkeypatch, capsys):
    make({"project/CLAUDE.md": "@guide.md\n", "project/guide.md": RELEASE_STEPS})
    model = Mover([], documents=[{"file": "guide.md", "description": "Use when releasing."}])
    monkeypatch.setattr("tersely.cli.context.model_from", lambda _args: model)
    assert main(["context", "--zip"]) == 0
    assert re.search(r"^CLAUDE.md: \d+ -> \d+ tokens, so that other files", capsys.readouterr().err, re.M)
