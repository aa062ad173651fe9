"""`tersely skill zip`, `audit`, `inspect` and `undo` on real files."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tersely import zip_skill
from tersely.cli import main
from tersely.skills.files import MAX_BYTES, read_skill
from tersely.skills.history import History
from tersely.support.errors import SkillError

RULE = "- Never commit generated files → ever."
SOURCE, ZIPPED = f"# Rules\n\n{RULE}\n- Be brief.\n{RULE}\n", f"# Rules\n\n{RULE}\n- Be brief.\n"


@pytest.fixture
def skill():
    path = Path("SKILL.md")
    path.write_bytes(SOURCE.encode())
    return path


def test_by_default_it_shows_a_diff_and_writes_nothing(cli, skill):
    done = cli("skill", "zip", skill, env={**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0"})
    assert done.returncode == 0
    assert f"\n-{RULE}\n" in done.stdout
    assert "merged 1" in done.stderr
    assert skill.read_bytes() == SOURCE.encode()


@pytest.mark.skipif(os.name == "nt", reason="modes and symlinks")
def test_write_keeps_endings_mode_and_links_and_undo_reverses_it(skill):
    original = ("\ufeff" + SOURCE.replace("\n", "\r\n")).encode()
    skill.write_bytes(original)
    skill.chmod(0o640)
    Path("link.md").symlink_to(skill)
    assert main(["skill", "zip", "link.md", "--write"]) == 0
    assert skill.read_bytes() == ("\ufeff" + ZIPPED.replace("\n", "\r\n")).encode()
    assert (Path("link.md").is_symlink(), skill.stat().st_mode & 0o777) == (True, 0o640)
    assert sorted(os.listdir()) == [".git", "SKILL.md", "link.md"]
    assert main(["skill", "undo", str(skill)]) == 0
    assert skill.read_bytes() == original


def test_undo_steps_back_and_spares_later_edits(skill):
    history = History(skill)
    history.write(SOURCE, "one")
    history.write("one", "two")
    assert history.undo() == "one"
    skill.write_text("edited")
    with pytest.raises(SkillError, match="--force"):
        history.undo()
    with pytest.raises(SkillError, match="changed while"):
        history.write("one", "three")
    assert history.undo(force=True) == SOURCE
    with pytest.raises(SkillError, match="no change to undo"):
        history.undo()


def test_a_write_clears_the_draft_that_a_killed_writer_left(skill):
    kill = "import os; from tersely.support import files; os.replace = lambda *_: os._exit(9)\n"
    subprocess.run([sys.executable, "-c", kill + "files.write_atomic('SKILL.md', 'half')"], check=False)
    assert len(os.listdir()) == 3
    History(skill).write(SOURCE, ZIPPED)
    assert sorted(os.listdir()) == [".git", "SKILL.md"]


def test_mixed_line_endings_stay():
    assert zip_skill(f"# A\r\n\n{RULE}\r\n{RULE}\n- Be brief.\n").text == f"# A\r\n\n{RULE}\r\n- Be brief.\n"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b" \n", "empty"),
        (b"a\0b", "binary"),
        ("règle".encode("latin-1"), "not UTF-8"),
        ("rule".encode("utf-16"), "not UTF-8"),
        (b"x" * (MAX_BYTES + 1), "over the limit"),
    ],
    ids=["empty", "binary", "latin-1", "utf-16", "large"],
)
def test_a_bad_file_is_refused(skill, data, cause):
    skill.write_bytes(data)
    with pytest.raises(SkillError, match=f"SKILL.md .*{cause}"):
        read_skill(skill)


@pytest.mark.skipif(os.name == "nt", reason="modes")
def test_a_hard_link_stays_one_and_a_new_file_gets_the_usual_mode(skill):
    os.link(skill, "AGENTS.md")
    assert main(["skill", "zip", "SKILL.md", "-o", "new.md"]) == main(["skill", "zip", "SKILL.md", "--write"]) == 0
    assert (Path("AGENTS.md").read_bytes(), skill.samefile("AGENTS.md")) == (ZIPPED.encode(), True)
    assert Path("new.md").stat().st_mode == skill.stat().st_mode


def test_a_file_that_the_output_replaces_can_be_restored(skill):
    Path("out.md").write_text("mine")
    assert main(["skill", "zip", "SKILL.md", "-o", "out.md"]) == main(["skill", "undo", "out.md"]) == 0
    assert Path("out.md").read_text() == "mine"


@pytest.mark.parametrize(
    ("new", "status", "said"),
    [
        ("Never commit", 0, "keeps all"),
        ("Commit", 1, "SKILL.md:3: changed: a negation is gone"),
        ("Keep out of Git all", 3, "SKILL.md:3: reworded"),
    ],
)
def test_the_status_of_audit_tells_a_loss_from_a_rewording(skill, capsys, new, status, said):
    Path("new.md").write_bytes(ZIPPED.replace("Never commit", new).encode())
    assert main(["skill", "audit", "SKILL.md", "new.md"]) == status
    assert said in capsys.readouterr().out


def test_inspect_gives_the_numbered_contract(capsys):
    assert main(["skill", "inspect", str(Path(__file__).with_name("release-skill.md")), "--json"]) == 0
    units = json.loads(capsys.readouterr().out)["units"]
    assert [unit["number"] for unit in units] == list(range(1, len(units) + 1))
    assert [unit["text"][:3] for unit in units if unit["locked"]] == ["---", "<!-"]
