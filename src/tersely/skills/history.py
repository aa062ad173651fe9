"""Writes that can be taken back. Earlier versions live under the home folder, so removed text is never published."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from filelock import FileLock
from pydantic import BaseModel

from tersely.skills.files import read_skill
from tersely.support.errors import SkillError
from tersely.support.files import DRAFT, StrPath, check_writable, remove_drafts, write_atomic
from tersely.support.settings import Settings

HISTORY = 50  # versions kept for each skill
_GROUP_RECORD = "folder.json"

R = TypeVar("R", bound=BaseModel)


class _Version(BaseModel):
    """What `undo` needs to reverse one write of one file."""

    version: Literal[1]
    before: str
    after: str  # a digest


class _Group(BaseModel):
    """Files that were written together."""

    version: Literal[1]
    changed: dict[Path, str]  # the former text of each
    written: dict[Path, str]  # and its new text
    created: dict[Path, str]

    @classmethod
    def of(cls, writes: Sequence[FileWrite]) -> _Group:
        """Return the record of these writes."""
        return cls(
            version=1,
            changed={write.path: write.before for write in writes if write.before is not None},
            written={write.path: write.after for write in writes if write.before is not None},
            created={write.path: write.after for write in writes if write.before is None},
        )

    def not_undone(self) -> list[Path]:
        """Return the changed files that don't have their former text."""
        return [file for file, former in self.changed.items() if _differs(file, former)]

    def remove_created(self) -> None:
        """Delete the new files, but for any that was edited since."""
        for file, text in self.created.items():
            if file.is_file() and not _differs(file, text):
                _remove(file)


@dataclass(frozen=True)
class FileWrite:
    path: Path
    before: str | None  # None for a new file
    after: str


def folder_of(path: StrPath, home: StrPath | None = None) -> Path:
    """Return where all that is kept about a skill lives."""
    return Path(Settings(home).home) / "skills" / _digest(os.path.realpath(path))[:24]


class History:
    """One file's earlier versions. Hold `lock` from reading the file to writing it, and other writers wait."""

    def __init__(self, path: StrPath, home: StrPath | None = None) -> None:
        self.path = path
        self.folder = folder_of(path, home)
        # One at a time, as `mkdir` makes only the last folder of a path private.
        for folder in self.folder.parent.parent, self.folder.parent, self.folder:
            folder.mkdir(0o700, parents=True, exist_ok=True)
        self.lock = FileLock(self.folder / "lock")

    def write(self, old: str, new: str) -> None:
        """Replace the text `old` with `new`, unless someone has changed the file since it was read."""
        with self.lock:
            _check_can_write(FileWrite(Path(self.path), old, new))
            if new == old:
                return
            self._add_version(_Version(version=1, before=old, after=_digest(new)))
            self._replace(new)
            for too_old in self._versions()[:-HISTORY]:
                too_old.unlink()

    def undo(self, *, force: bool = False) -> str:
        """Put back the text from before the last write, and return it. Only `force` discards edits made since."""
        if not os.path.isfile(self.path):
            raise SkillError(f"{self.path} does not exist")
        with self.lock:
            now = Path(self.path).read_bytes()
            for version in reversed(self._versions()):
                record = _load(version, _Version, "delete it to undo past it")
                if record.before.encode() == now:  # the write never happened, or was reversed by other means
                    version.unlink()
                    continue
                if record.after != hashlib.sha256(now).hexdigest():
                    if not force:
                        raise SkillError(f"{self.path} was edited after tersely wrote it; --force discards the edits")
                    write_atomic(self.folder / "discarded.md", now, private=True)
                self._replace(record.before)
                version.unlink()
                return record.before
        raise SkillError(f"{self.path} has no change to undo")

    def sweep(self) -> None:
        """Remove the drafts that a killed writer left, beside the skill and in its history."""
        with self.lock:
            remove_drafts(self.path)
            for draft in self.folder.glob(DRAFT + "*"):
                if draft.is_file():
                    draft.unlink()

    def _replace(self, text: str) -> None:
        self.sweep()
        write_atomic(self.path, text)

    def _add_version(self, record: _Version) -> None:
        """Save the record under the next number."""
        versions = self._versions()
        number = int(versions[-1].stem) + 1 if versions else 1
        write_atomic(self.folder / f"{number:08}.undo", record.model_dump_json(), private=True)

    def _versions(self) -> list[Path]:
        """Return the files of the earlier versions, oldest first."""
        return sorted(self.folder.glob("[0-9]*.undo"))


def write_together(root: StrPath, writes: Sequence[FileWrite], home: StrPath | None = None) -> None:
    """Write all the files or none, so that `undo(root)` reverses them at once. `root` is a folder or one of them.

    New files come first, so that even a crash leaves no link without its file.
    """
    writes = [write for write in writes if write.after != write.before]
    if not writes:
        return
    group = _Group.of(writes)
    history = History(root, home)
    record = history.folder / _GROUP_RECORD
    with FileLock(history.folder / "group.lock"), contextlib.ExitStack() as rollback:
        for write in writes:
            _check_can_write(write)
        if record.exists():
            rollback.callback(write_atomic, record, record.read_bytes(), private=True)
        write_atomic(record, group.model_dump_json(), private=True)
        for path, text in group.created.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomic(path, text)
            rollback.callback(_remove, path)
        for path, before in group.changed.items():
            own = History(path, home)
            own.write(before, group.written[path])
            rollback.callback(own.undo)
        rollback.pop_all()


def undo(path: StrPath, *, force: bool = False, home: StrPath | None = None) -> list[Path]:
    """Reverse the last write of a file, or the last `write_together` of a folder. Returns the restored files."""
    history = History(path, home)
    record = history.folder / _GROUP_RECORD
    group = _load(record, _Group, "delete it, and undo each file by itself") if record.exists() else _Group.of([])
    if os.path.isdir(path):
        restored = _undo_group(path, group, force, home)
    else:
        history.undo(force=force)
        restored = [Path(os.path.abspath(path))]
    # A file that was updated since needs another undo, and until then still links to what was split off.
    if group.changed and not group.not_undone():
        group.remove_created()
        record.unlink()
    return restored


def _undo_group(root: StrPath, group: _Group, force: bool, home: StrPath | None) -> list[Path]:
    """Give the group's files their former text, and return them. Only `force` overwrites a change made since."""
    restored = group.not_undone()
    if not restored:
        raise SkillError(f"{root} has no change to undo")
    edited = [file for file in restored if _differs(file, group.written.get(file, ""))]
    if edited and not force:
        raise SkillError(f"{edited[0]} changed after the folder was written; undo that first, or add --force")
    for file in restored:
        history = History(file, home)
        with history.lock:
            # A later change is written over, not stepped back through, so the file's own undo can bring it back.
            now = read_skill(file) if file in edited else history.undo()
            history.write(now, group.changed[file])
    return restored


def _check_can_write(write: FileWrite) -> None:
    """Raise an error if the file is no longer as it was read, or may not be written."""
    if write.before is None:
        if os.path.lexists(write.path):
            raise SkillError(f"{write.path} exists already")
    elif write.path.read_bytes() != write.before.encode():
        raise SkillError(f"{write.path} changed while tersely was working; run the command again")
    elif write.after != write.before:
        check_writable(write.path)


def _differs(file: Path, text: str) -> bool:
    """Return whether the file exists and holds another text."""
    return file.is_file() and file.read_bytes() != text.encode()


def _remove(file: Path) -> None:
    """Delete a file that we made, and its folder if that is then empty."""
    file.unlink()
    with contextlib.suppress(OSError):
        file.parent.rmdir()


def _load(record: Path, shape: type[R], advice: str) -> R:
    """Read a record. If that fails, raise a SkillError that ends in `advice`."""
    try:
        return shape.model_validate(json.loads(record.read_bytes()))
    except ValueError:
        raise SkillError(f"{record} is damaged or from a later release; {advice}") from None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()
