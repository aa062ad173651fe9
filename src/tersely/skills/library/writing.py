"""Put a compressed file or folder on disk, in place or as a copy."""

from __future__ import annotations

import os
import secrets
import shutil
from pathlib import Path

from tersely.skills import history
from tersely.skills.files import read_skill
from tersely.skills.history import FileWrite, History, create_file, write_together
from tersely.skills.library.folder import File, Folder
from tersely.skills.update import record_base
from tersely.support.errors import SkillError
from tersely.support.files import DRAFT, StrPath, write_atomic


def write_in_place(root: StrPath, writes: list[FileWrite], home: StrPath | None = None) -> None:
    """Write all the files or none, so that `undo(root)` reverses it.

    Each changed file is recorded as the new base, so that `skill update` doesn't mistake the change for a person's
    edit.
    """
    write_together(root, writes, home)
    for write in writes:
        if write.before is not None:
            record_base(write.path, home)


def undo(path: StrPath, *, force: bool = False, home: StrPath | None = None) -> history.Undone:
    """Reverse the last write of a file or folder, and record each restored file as the base for `skill update`."""
    undone = history.undo(path, force=force, home=home)
    for restored in undone.restored:
        record_base(restored, home)
    return undone


def write_copy(folder: Folder, target: StrPath) -> None:
    """Write the result to `target`: one file with its new references beside it, or a copy of the whole folder."""
    target = Path(os.path.abspath(target))
    if folder.root.is_dir():
        _copy_folder(folder, target)
    else:
        _copy_file(folder.files[0], target)


def _copy_file(file: File, target: Path) -> None:
    """Write a compressed skill to `target`, and its split-off files beside it. Overwriting can be undone."""
    zipped = file.zipped
    references = {target.parent / moved.name: moved.text for moved in zipped.moved}
    for path, text in references.items():
        if os.path.lexists(path) and path.read_bytes() != text.encode():
            raise SkillError(f"{path} exists already")
    for path, text in references.items():
        path.parent.mkdir(exist_ok=True)
        if not path.exists():
            create_file(path, text, sources=[file.path])
    overwrites_text = target.is_file() and target.stat().st_size > 0
    can_be_created = target.parent.is_dir() and not os.path.lexists(target)
    if overwrites_text:
        History(target).write(read_skill(target), zipped.text)
    elif can_be_created:
        create_file(target, zipped.text, sources=[file.path])
    else:
        write_atomic(target, zipped.text)


def _copy_folder(folder: Folder, target: Path) -> None:
    """Copy the folder to `target`, with its new texts. The copy is built under a temporary name, then renamed."""
    if folder.root.resolve() in target.resolve().parents:
        raise SkillError(f"{target} is inside {folder.root}; name a folder outside it")
    is_empty_folder = target.is_dir() and not any(target.iterdir())
    if os.path.lexists(target) and not is_empty_folder:
        raise SkillError(f"{target} exists already; name a new or empty folder")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(DRAFT + secrets.token_hex(4))
    try:
        shutil.copytree(folder.root, draft, symlinks=True)
        for write in folder.writes():
            _write_into_copy(draft / write.path.relative_to(folder.root), write)
        if target.is_dir():
            target.rmdir()
        os.replace(draft, target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _write_into_copy(copy: Path, write: FileWrite) -> None:
    """Put a file's new text at its place in a copied folder, with the permissions of the original."""
    if copy.parent.is_symlink():
        raise SkillError(f"{write.path.parent} is a symbolic link, so a copy can't hold new files there")
    copy.parent.mkdir(exist_ok=True)
    copy.unlink(missing_ok=True)  # it may be read-only
    create_file(copy, write.after, sources=[write.source or write.path])
    if write.before is not None:
        shutil.copymode(write.path, copy)
