"""Undoing a folder's writes loses no text, and new files are as private as their sources."""

import os
from pathlib import Path

import pytest

from tersely.cli import main
from tersely.skills.history import FileWrite, History, history_folder, write_together
from tersely.skills.library.writing import undo
from tersely.support.errors import SkillError


@pytest.fixture
def root():
    folder = Path("project").absolute()
    folder.mkdir()
    (folder / "a.md").write_bytes(b"one two three")
    (folder / "b.md").write_bytes(b"four five")
    return folder


def texts(root):
    return {file.name: file.read_text() for file in root.iterdir()}


def move_word(source, word):
    """Return the writes that move `word` out of `source`, into a new file."""
    before = source.read_text()
    return [FileWrite(source.with_name(word), None, word), FileWrite(source, before, before.replace(word, ""))]


def test_undo_refuses_until_a_renamed_file_is_back(root):
    original = texts(root)
    write_together(root, move_word(root / "a.md", "one") + move_word(root / "b.md", "four"))
    (root / "a.md").rename(root / "c.md")
    renamed = texts(root)
    with pytest.raises(SkillError, match=r"a\.md was renamed or deleted"):
        undo(root)
    assert texts(root) == renamed
    (root / "c.md").rename(root / "a.md")
    undo(root)
    assert texts(root) == original


@pytest.mark.parametrize("undone", [".", "b.md"])
def test_new_files_stay_while_a_changed_file_is_missing(root, undone):
    write_together(root / undone, move_word(root / "a.md", "one") + move_word(root / "b.md", "four"))
    (root / "a.md").rename(root / "c.md")
    undo(root / undone, force=True)
    assert texts(root) == {"c.md": " two three", "b.md": "four five", "one": "one", "four": "four"}


def test_force_gets_past_a_write_whose_files_are_all_gone(root):
    write_together(root, move_word(root / "a.md", "one"))
    write_together(root, move_word(root / "b.md", "four"))
    (root / "b.md").unlink()
    with pytest.raises(SkillError, match="left to restore"):
        undo(root, force=True)
    undo(root)
    assert texts(root) == {"a.md": "one two three", "four": "four"}


@pytest.mark.parametrize("undone", [".", "a.md"])
def test_writes_are_undone_one_by_one_down_to_that_of_an_earlier_release(root, undone):
    target = root / undone
    states = [texts(root)]
    write_together(target, move_word(root / "a.md", "one"))
    [record] = history_folder(target).glob("folder*.json")
    record.rename(record.with_name("folder.json"))
    for word in "two", "three":
        states.append(texts(root))
        write_together(target, move_word(root / "a.md", word))
    for state in reversed(states):
        undo(target)
        assert texts(root) == state
    with pytest.raises(SkillError, match="no change to undo"):
        undo(target)


def test_undo_goes_past_a_write_that_was_reversed_by_hand(root):
    original = texts(root)
    write_together(root, move_word(root / "a.md", "one"))
    write_together(root, move_word(root / "b.md", "four"))
    (root / "b.md").write_text(original["b.md"])
    (root / "four").unlink()
    undo(root)
    assert texts(root) == original


def test_undo_keeps_an_empty_folder_that_was_there_before(root):
    (root / "rules").mkdir()
    write_together(root, [FileWrite(root / "rules/api/new.md", None, "two"), FileWrite(root / "b.md", "four five", "")])
    undo(root)
    assert list((root / "rules").iterdir()) == []


def test_undo_removes_the_folders_that_the_write_made(root):
    source = root / "a.md"
    skill = root / ".agents/skills/one/SKILL.md"
    write_together(root, [FileWrite(skill, None, "one"), FileWrite(source, "one two three", "two three")])
    undo(root)
    assert sorted(os.listdir(root)) == ["a.md", "b.md"]


def test_undo_restores_a_file_whose_later_versions_were_reversed_by_hand(root):
    original = texts(root)
    write_together(root, move_word(root / "a.md", "one"))
    History(root / "a.md").write(" two three", "two")
    History(root / "a.md").write("two", "2")
    (root / "a.md").write_text(" two three")
    undo(root)
    assert texts(root) == original


def test_undo_restores_a_file_that_has_become_a_link(root):
    write_together(root, move_word(root / "a.md", "one"))
    (root / "a.md").rename(root / "c.md")
    (root / "a.md").symlink_to("c.md")
    undo(root)
    assert (root / "c.md").read_text() == "one two three"


@pytest.mark.parametrize("edit", [b"", b"caf\xe9"])
def test_force_restores_a_file_that_is_no_longer_a_text(root, edit):
    original = texts(root)
    write_together(root, move_word(root / "a.md", "one"))
    (root / "a.md").write_bytes(edit)
    undo(root, force=True)
    assert texts(root) == original


def test_moved_text_survives_a_write_that_can_be_neither_finished_nor_reversed(root, monkeypatch):
    original = texts(root)
    rename = os.replace

    def full_disk(draft, target):
        if Path(target).suffix == ".md" and (root / "a.md").read_text() != original["a.md"]:
            raise OSError("no space left")
        rename(draft, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", full_disk)
        with pytest.raises(OSError, match="no space"):
            write_together(root, move_word(root / "a.md", "one") + move_word(root / "b.md", "four"))
    assert "one" in texts(root).values()
    undo(root)
    assert texts(root) == original


def test_undo_names_a_new_file_that_it_keeps_because_it_was_edited(root, capsys):
    write_together(root, move_word(root / "a.md", "one"))
    (root / "one").write_text("one more")
    assert main(["skill", "undo", str(root)]) == 0
    assert texts(root)["one"] == "one more"
    assert f"{root / 'one'}: kept" in capsys.readouterr().out


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_a_new_file_is_as_private_as_the_files_changed_with_it(root):
    (root / "a.md").chmod(0o600)
    write_together(root, move_word(root / "a.md", "one"))
    write_together(root, move_word(root / "b.md", "four"))
    assert (root / "one").stat().st_mode & 0o777 == 0o600
    assert (root / "four").stat().st_mode == (root / "b.md").stat().st_mode


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
@pytest.mark.parametrize("arguments", ["mail --write", "mail -o out", "mail/SKILL.md -o out/SKILL.md"])
def test_a_split_or_copy_of_a_private_skill_is_private(arguments):
    Path("out").mkdir()
    Path("mail").mkdir()
    commands = "".join(f"send --to user{number}\n" for number in range(200))
    Path("mail/SKILL.md").write_text(f"# Mail\n\n## Examples\n\n```sh\n{commands}```\n")
    Path("mail/SKILL.md").chmod(0o600)
    assert main(["skill", "zip", "--split", *arguments.split()]) == 0
    result = Path("mail" if "--write" in arguments else "out")
    modes = {file.name: file.stat().st_mode & 0o777 for file in result.rglob("*.md")}
    assert modes == {"SKILL.md": 0o600, "examples.md": 0o600}


def test_check_does_not_say_that_a_line_contradicts_itself(capsys):
    Path("rules.md").write_text("Always sign each outgoing message. Never sign each outgoing message.\n")
    main(["skill", "check", "rules.md"])
    assert "rules.md:1: conflict: contradicts another statement in the paragraph" in capsys.readouterr().out
