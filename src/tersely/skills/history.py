"""Writes that can be taken back. Earlier versions live under the home folder, so removed text is never published."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import stat
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from filelock import FileLock
from pydantic import BaseModel

from tersely.support.errors import SkillError
from tersely.support.files import DRAFT, StrPath, check_writable, remove_drafts, write_atomic
from tersely.support.settings import Settings

HISTORY = 50  # versions kept for each skill, and groups of writes for each folder

R = TypeVar("R", bound=BaseModel)


class _Version(BaseModel):
    """What `undo` needs to reverse one write of one file."""

    version: Literal[1]
    before: str
    after: str  # a digest


class _WriteGroup(BaseModel):
    """Files that were written together."""

    version: Literal[1]
    changed: dict[Path, str]  # the former text of each
    written: dict[Path, str]  # and its new text
    created: dict[Path, str]
    created_folders: list[Path] = []  # each before its parent

    @classmethod
    def from_writes(cls, writes: Sequence[FileWrite]) -> _WriteGroup:
        """Return the record of these writes."""
        missing_folders = {folder for write in writes for folder in write.path.parents if not os.path.lexists(folder)}
        return cls(
            version=1,
            changed={write.path: write.before for write in writes if write.before is not None},
            written={write.path: write.after for write in writes if write.before is not None},
            created={write.path: write.after for write in writes if write.before is None},
            created_folders=sorted(missing_folders, reverse=True),
        )

    def to_json(self) -> str:
        """Return the record's text. Pydantic's own JSON can't hold a path that is not UTF-8."""
        fields = self.model_dump()
        for name in ("changed", "written", "created"):
            fields[name] = {str(file): text for file, text in fields[name].items()}
        return json.dumps(fields, default=str)

    def files_to_restore(self) -> list[Path]:
        """Return the changed files that don't have their former text back yet."""
        return [file for file, former in self.changed.items() if _has_other_text(file, former)]

    def missing_files(self) -> list[Path]:
        """Return the changed files that were renamed or deleted since."""
        return [file for file in self.changed if not file.is_file()]

    def is_restored(self) -> bool:
        """Return whether every changed file is in its place, with its former text."""
        return not self.missing_files() and not self.files_to_restore()

    def files_to_remove(self) -> list[Path]:
        """Return the new files that are still as they were written."""
        return [file for file, text in self.created.items() if file.is_file() and not _has_other_text(file, text)]

    def remove_created(self) -> None:
        """Delete the new files that are still as they were written, and the new folders that are then empty."""
        for file in self.files_to_remove():
            file.unlink()
        for folder in self.created_folders:
            with contextlib.suppress(OSError):  # it is not empty, or is gone already
                folder.rmdir()

    def remaining_created(self) -> list[Path]:
        """Return the new files that still exist."""
        return [file for file in self.created if file.is_file()]


class _GroupStack:
    """The records of the groups of writes under one root. Hold `lock` while using them."""

    def __init__(self, root: StrPath, home: StrPath | None) -> None:
        self.folder = History(root, home).folder
        self.lock = FileLock(self.folder / "group.lock")

    def push(self, group: _WriteGroup) -> None:
        """Save the group as the newest record."""
        numbered = sorted(self.folder.glob("folder_*.json"))
        number = int(numbered[-1].stem.removeprefix("folder_")) + 1 if numbered else 1
        write_atomic(self.folder / f"folder_{number:08}.json", group.to_json(), private=True)

    def newest(self) -> _WriteGroup | None:
        """Return the group that was written last, or None if there is none."""
        records = self._records()
        if not records:
            return None
        return _load_record(records[-1], _WriteGroup, "delete it, and undo each file by itself")

    def drop_newest(self) -> None:
        """Delete the newest record."""
        self._records()[-1].unlink()

    def drop_too_old(self) -> None:
        """Delete all but the newest `HISTORY` records."""
        for record in self._records()[:-HISTORY]:
            record.unlink()

    def _records(self) -> list[Path]:
        """Return the records' files, oldest first. Earlier releases kept one, `folder.json`, which sorts first."""
        return sorted(self.folder.glob("folder*.json"))


@dataclass(frozen=True)
class FileWrite:
    path: Path
    before: str | None  # None for a new file
    after: str
    source: Path | None = None  # where a new file's text comes from; None means any of the files changed with it


@dataclass(frozen=True)
class Undone:
    """What an undo did."""

    restored: list[Path]
    kept: list[Path]  # new files that stay, since they were edited or hold text that could not be put back


def history_folder(path: StrPath, home: StrPath | None = None) -> Path:
    """Return the folder, under tersely's home, that holds a skill's earlier versions and its sidecar."""
    return Path(Settings(home).home) / "skills" / _digest(os.path.realpath(path))[:24]


class History:
    """One file's earlier versions. Hold `lock` from reading the file to writing it, and other writers wait."""

    def __init__(self, path: StrPath, home: StrPath | None = None) -> None:
        self.path = path
        self.folder = history_folder(path, home)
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
            self._overwrite(new)
            for too_old in self._versions()[:-HISTORY]:  # all but the newest
                too_old.unlink()

    def undo(self, *, force: bool = False) -> str:
        """Put back the text from before the last write, and return it. Only `force` discards edits made since."""
        if not os.path.isfile(self.path):
            raise SkillError(f"{self.path} does not exist")
        with self.lock:
            current = Path(self.path).read_bytes()
            for version_file in reversed(self._versions()):
                version = _load_record(version_file, _Version, "delete it to undo past it")
                if version.before.encode() == current:  # the write never happened, or was reversed by other means
                    version_file.unlink()
                    continue
                was_edited_since = version.after != hashlib.sha256(current).hexdigest()
                if was_edited_since:
                    if not force:
                        raise SkillError(f"{self.path} was edited after tersely wrote it; --force discards the edits")
                    self._save_discarded(current)
                self._overwrite(version.before)
                version_file.unlink()
                return version.before
        raise SkillError(f"{self.path} has no change to undo")

    def restore(self, text: str) -> None:
        """Put back an earlier text, whatever the file holds now.

        Unless that just reverses the last write, it is a new write, so that `undo` can bring back what it replaces.
        """
        with self.lock:
            current = Path(self.path).read_bytes()
            if self._last_write_changed(text, current):
                self.undo()
                return
            try:
                self.write(current.decode(), text)
            except UnicodeDecodeError:  # a version can only hold text
                self._save_discarded(current)
                self._overwrite(text)

    def sweep(self) -> None:
        """Remove the temporary files that a killed writer left, beside the skill and in its history folder."""
        with self.lock:
            remove_drafts(self.path)
            for draft in self.folder.glob(DRAFT + "*"):
                if draft.is_file():
                    draft.unlink()

    def _last_write_changed(self, before: str, after: bytes) -> bool:
        """Return whether the newest version records exactly this change."""
        versions = self._versions()
        if not versions:
            return False
        version = _load_record(versions[-1], _Version, "delete it to undo past it")
        return version.before == before and version.after == hashlib.sha256(after).hexdigest()

    def _save_discarded(self, content: bytes) -> None:
        """Keep a copy of the edits that `force` is about to overwrite."""
        write_atomic(self.folder / "discarded.md", content, private=True)

    def _overwrite(self, text: str) -> None:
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
    group = _WriteGroup.from_writes(writes)
    groups = _GroupStack(root, home)
    with groups.lock:
        for write in writes:
            _check_can_write(write)
        groups.push(group)
        try:
            _write_files(writes, home)
        except BaseException:  # Ctrl-C too
            _roll_back(group, home)  # if this fails too, the new files and the record stay, for `undo`
            groups.drop_newest()
            raise
        groups.drop_too_old()


def _write_files(writes: Sequence[FileWrite], home: StrPath | None) -> None:
    """Create the new files, and then change the others."""
    changed_paths = [write.path for write in writes if write.before is not None]
    for write in writes:
        if write.before is None:
            write.path.parent.mkdir(parents=True, exist_ok=True)
            create_file(write.path, write.after, sources=[write.source] if write.source else changed_paths)
    for write in writes:
        if write.before is not None:
            History(write.path, home).write(write.before, write.after)


def _roll_back(group: _WriteGroup, home: StrPath | None) -> None:
    """Reverse the part of a group that has been written. A file that someone else has changed is left alone."""
    for file in group.files_to_restore():
        if not _has_other_text(file, group.written[file]):
            History(file, home).restore(group.changed[file])
    group.remove_created()


def create_file(path: Path, text: str, sources: Iterable[Path]) -> None:
    """Write a new file that gives other users no permission that one of the files `sources` denies them."""
    mode = 0o666
    for source in filter(Path.is_file, sources):
        mode &= source.stat().st_mode
    # The file starts empty, so that it has its mode, narrowed by the umask, before it has any text.
    path.touch(mode | stat.S_IRUSR | stat.S_IWUSR, exist_ok=False)
    try:
        write_atomic(path, text)
    except BaseException:  # Ctrl-C too
        path.unlink()
        raise


def undo(path: StrPath, *, force: bool = False, home: StrPath | None = None) -> Undone:
    """Reverse the last write of a file, or the last `write_together` of a folder."""
    groups = _GroupStack(path, home)
    with groups.lock:
        if os.path.isdir(path):
            return _undo_folder(path, groups, force, home)
        group = groups.newest()
        History(path, home).undo(force=force)
        kept = _close_newest(group, groups) if group and group.is_restored() else []
        return Undone([Path(os.path.abspath(path))], kept)


def _undo_folder(root: StrPath, groups: _GroupStack, force: bool, home: StrPath | None) -> Undone:
    """Reverse the newest group of writes that is still in effect."""
    while group := groups.newest():
        was_reversed_by_other_means = group.is_restored() and not group.files_to_remove()
        if was_reversed_by_other_means:
            groups.drop_newest()
            continue
        restored = _restore_group(group, force, home)
        kept = _close_newest(group, groups)
        if group.missing_files() and not restored:
            raise SkillError(f"no file of the last write in {root} is left to restore; the next undo goes past it")
        return Undone(restored, kept)
    raise SkillError(f"{root} has no change to undo")


def _close_newest(group: _WriteGroup, groups: _GroupStack) -> list[Path]:
    """Delete the newest group's record and its new files, and return those of the files that must stay."""
    if group.is_restored():  # otherwise the new files hold the only copy of some text
        group.remove_created()
    groups.drop_newest()
    return group.remaining_created()


def _restore_group(group: _WriteGroup, force: bool, home: StrPath | None) -> list[Path]:
    """Give the group's files their former text, and return them.

    Only `force` overwrites a change made since, or goes on without a file that is missing.
    """
    missing = group.missing_files()
    if missing and not force:
        raise SkillError(
            f"{missing[0]} was renamed or deleted after the folder was written; put it back, "
            "or add --force to restore the other files and keep the new ones"
        )
    to_restore = group.files_to_restore()
    edited = [file for file in to_restore if _has_other_text(file, group.written.get(file, ""))]
    if edited and not force:
        raise SkillError(f"{edited[0]} changed after the folder was written; undo that first, or add --force")
    for file in to_restore:  # first, so that a read-only file doesn't stop the undo halfway
        check_writable(file)
    for file in to_restore:
        History(file, home).restore(group.changed[file])
    return to_restore


def _check_can_write(write: FileWrite) -> None:
    """Raise an error if the file is no longer as it was read, or may not be written."""
    if write.before is None:
        if os.path.lexists(write.path):
            raise SkillError(f"{write.path} exists already")
    elif write.path.read_bytes() != write.before.encode():
        raise SkillError(f"{write.path} changed while tersely was working; run the command again")
    elif write.after != write.before:
        check_writable(write.path)


def _has_other_text(file: Path, text: str) -> bool:
    """Return whether the file exists and holds another text."""
    return file.is_file() and file.read_bytes() != text.encode()


def _load_record(record: Path, schema: type[R], advice: str) -> R:
    """Read a JSON file as the model `schema`. If it is damaged, raise a SkillError that ends in `advice`."""
    try:
        return schema.model_validate(json.loads(record.read_bytes()))
    except ValueError:
        raise SkillError(f"{record} is damaged or from a later release; {advice}") from None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()
