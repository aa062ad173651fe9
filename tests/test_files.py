"""A write that fails midway loses nothing, even where hard links force it to overwrite the file in place."""

import errno
import os
from pathlib import Path

import pytest

from tersely.support.files import WriteError, remove_drafts, write_atomic

OLD = "- Never push from a dirty work tree.\n"
NEW = "- Sign each tag with the team's key.\n" * 4
DISK_FULL = OSError(errno.ENOSPC, "No space left on device")


@pytest.fixture
def linked(tmp_path):
    """A file with a second name, AGENTS.md, alone in a folder."""
    path = tmp_path / "linked" / "CLAUDE.md"
    path.parent.mkdir()
    path.write_text(OLD)
    os.link(path, path.with_name("AGENTS.md"))
    return path


@pytest.fixture
def fail_writes(monkeypatch):
    """Make the next writes to a file leave garbage in it and raise these errors, one each."""

    def fail_writes(path, *errors):
        remaining = list(errors)
        real_fsync = os.fsync

        def fsync(descriptor):
            if remaining and os.path.samestat(os.fstat(descriptor), path.stat()):
                path.write_text("half")
                raise remaining.pop(0)
            real_fsync(descriptor)

        monkeypatch.setattr(os, "fsync", fsync)

    return fail_writes


def texts_in(folder: Path):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_every_link_gets_the_new_text_and_no_backup_stays(linked):
    write_atomic(linked, NEW)
    assert texts_in(linked.parent) == {"CLAUDE.md": NEW, "AGENTS.md": NEW}


@pytest.mark.parametrize("error", [DISK_FULL, KeyboardInterrupt()], ids=["full disk", "Ctrl-C"])
def test_a_failed_overwrite_puts_the_old_text_back(linked, fail_writes, error):
    fail_writes(linked, error)
    with pytest.raises(type(error)):
        write_atomic(linked, NEW)
    assert texts_in(linked.parent) == {"CLAUDE.md": OLD, "AGENTS.md": OLD}


def test_if_the_old_text_cannot_go_back_the_error_names_a_copy_that_stays(linked, fail_writes):
    fail_writes(linked, DISK_FULL, DISK_FULL)
    with pytest.raises(WriteError, match="No space left") as raised:
        write_atomic(linked, NEW)
    remove_drafts(linked)
    (backup,) = linked.parent.glob("CLAUDE.md.*.bak")
    assert backup.name in str(raised.value)
    assert backup.read_text() == OLD
