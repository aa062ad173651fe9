"""`tersely skill zip`, `audit`, `inspect` and `undo` on real files."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tersely import zip_skill
from tersely.skills.files import MAX_BYTES, History, read_skill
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
    assert "share 1" in done.stderr
    assert skill.read_bytes() == SOURCE.encode()


@pytest.mark.skipif(os.name == "nt", reason="modes and symlinks")
def test_write_keeps_endings_mode_and_symlink_and_undo_reverses_it(cli, skill):
    original = ("\ufeff" + SOURCE.replace("\n", "\r\n")).encode()
    skill.write_bytes(original)
    skill.chmod(0o640)
    Path("link.md").symlink_to(skill)
    assert cli("skill", "zip", "link.md", "--write").returncode == 0
    assert skill.read_bytes() == ("\ufeff" + ZIPPED.replace("\n", "\r\n")).encode()
    assert (Path("link.md").is_symlink(), skill.stat().st_mode & 0o777) == (True, 0o640)
    assert sorted(os.listdir()) == ["SKILL.md", "link.md"]
    assert cli("skill", "undo", skill).returncode == 0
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
    kill = "import os; from tersely.skills import files; os.replace = lambda *_: os._exit(9)\n"
    subprocess.run([sys.executable, "-c", kill + "files.write_atomic('SKILL.md', 'half')"], check=False)
    assert len(os.listdir()) == 2
    History(skill).write(SOURCE, ZIPPED)
    assert os.listdir() == ["SKILL.md"]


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


def test_audit_exits_1_and_names_the_loss(cli, skill):
    Path("new.md").write_bytes(ZIPPED.encode())
    assert cli("skill", "audit", skill, "new.md").returncode == 0
    Path("new.md").write_bytes(ZIPPED.replace("Never commit", "Commit").encode())
    done = cli("skill", "audit", skill, "new.md")
    assert done.returncode == 1
    assert 'SKILL.md:3: missing: negation "Never commit' in done.stdout


def test_inspect_gives_the_contract_and_each_saving(cli):
    report = json.loads(cli("skill", "inspect", Path(__file__).with_name("release-skill.md"), "--json").stdout)
    units = {unit["text"].split()[0]: unit for unit in report["units"]}
    assert [units[word]["type"] for word in ("Use", "Sign", "Run", "Never")] == [
        "interface",
        "workflow",
        "tool",
        "rule",
    ]
    assert units["Before"]["guard"] == "Before you restore a backup"
    assert units["Never"]["modality"] == "must not"
    assert units["<!--"]["locked"]
    assert report["operations"]["wording"]["saved"] > 0


def test_ask_stops_until_each_request_has_an_answer(cli, skill):
    short = {"edits": [{"units": [1], "type": "rule", "text": "Never commit generated files."}]}
    for answer in short, {"losses": []}:
        assert cli("skill", "zip", skill, "--ask", "ask", "--write").returncode == 75
        assert skill.read_bytes() == SOURCE.encode()
        answers = [Path(str(path).replace("request.md", "answer.json")) for path in Path("ask").glob("*.request.md")]
        next(path for path in answers if not path.exists()).write_text(json.dumps(answer))
    assert cli("skill", "zip", skill, "--ask", "ask", "-o", "-").stdout == ZIPPED.replace(" → ever", "")


@pytest.mark.services
def test_embeddings_find_a_duplicate_in_other_words(cli, skill):
    pytest.importorskip("onnxruntime")
    skill.write_text(
        "- Delete temporary files when the job has finished running.\n"
        "- Remove temp files once the job completes successfully.\n"
    )
    assert not json.loads(cli("skill", "zip", skill, "--json").stdout)["notes"]
    assert json.loads(cli("skill", "zip", skill, "--json", "--embeddings").stdout)["notes"][0]["lines"] == [1, 2]
