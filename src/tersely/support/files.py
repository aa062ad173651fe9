"""Writing a file so that a crash leaves the old content or the new, never half."""

from __future__ import annotations

import contextlib
import hashlib
import os
import secrets
import shutil
from pathlib import Path

from tersely.support.errors import TerselyError

StrPath = str | os.PathLike[str]

DRAFT = ".tersely-"  # how the name of an unfinished write starts
_BACKUP_NAME_CHARS = 50  # how much of a file's name its backup repeats, so that the result is never too long


class WriteError(TerselyError):
    """The file can't be written. It is unchanged, or else the message names a copy of its old content."""


def write_atomic(path: StrPath, content: str | bytes, *, private: bool = False) -> None:
    """Replace the file's content, or create it. Text is written as UTF-8, with its line endings as they are.

    An existing file keeps its mode, its owner and its links. A new one gets the permissions of any new file in that
    folder, or with `private` those of its owner alone.
    """
    target = Path(os.path.realpath(path))
    check_writable(path)
    if not target.parent.is_dir():
        raise WriteError(f"the folder of {path} does not exist")
    data = content.encode() if isinstance(content, str) else content
    exists = target.exists()
    has_hard_links = exists and target.stat().st_nlink > 1
    if has_hard_links:  # a rename would leave the other links with the old content
        if private:
            target.chmod(0o600)
        _overwrite_with_backup(target, data)
        return
    draft = target.with_name(_draft_prefix(target) + secrets.token_hex(4))
    try:
        # Write a temporary draft first. For an existing file it starts private, since that file may be.
        _write_new_file(draft, data, mode=0o600 if private or exists else 0o666)
        if exists and not private:
            _copy_permissions(target, draft)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def check_writable(path: StrPath) -> None:
    """Raise WriteError if something is at `path` that `write_atomic` may not replace."""
    if not os.path.exists(path):
        return
    if not os.path.isfile(path):
        raise WriteError(f"{path} is not a file")
    if not os.access(path, os.W_OK):
        raise WriteError(f"{path} is read-only")


def remove_drafts(path: StrPath) -> None:
    """Delete the temporary files that killed writers left beside `path`. The caller must keep writers out."""
    target = Path(os.path.realpath(path))
    for draft in target.parent.glob(_draft_prefix(target) + "*"):
        if draft.is_dir():
            shutil.rmtree(draft, ignore_errors=True)
        else:
            draft.unlink(missing_ok=True)


def _draft_prefix(target: Path) -> str:
    """Return how the names of `target`'s temporary files start, such as `.tersely-1a2b3c4d-`."""
    name_hash = hashlib.sha256(os.fsencode(target.name)).hexdigest()[:8]
    return f"{DRAFT}{name_hash}-"


def _write_new_file(path: Path, data: bytes, mode: int) -> None:
    """Create a file with the permissions `mode`, and flush the data to the disk. Fail if it exists."""
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _overwrite_with_backup(target: Path, data: bytes) -> None:
    """Write `data` into the existing file. If that fails midway, as on a full disk, put the old content back.

    This is not atomic, so a backup stands beside the file until the file is whole again, and survives a crash.
    """
    old_data = target.read_bytes()
    backup = _save_backup(target, old_data)
    try:
        _overwrite_in_place(target, data)
    except BaseException:  # Ctrl-C too
        try:
            _overwrite_in_place(target, old_data)
        except OSError as error:
            raise WriteError(f"{target} may be half-written ({error}); its old content is in {backup}") from error
        backup.unlink()
        raise
    backup.unlink()


def _save_backup(target: Path, data: bytes) -> Path:
    """Write `data` to a new private file beside `target`, and return its path. `remove_drafts` never deletes it."""
    backup = target.with_name(f"{target.name[:_BACKUP_NAME_CHARS]}.{secrets.token_hex(4)}.bak")
    try:
        _write_new_file(backup, data, mode=0o600)
    except BaseException:
        backup.unlink(missing_ok=True)
        raise
    return backup


def _overwrite_in_place(target: Path, data: bytes) -> None:
    """Write into the existing file, so that all its hard links get the new content."""
    with open(target, "r+b") as file:
        file.write(data)
        file.truncate()
        file.flush()
        os.fsync(file.fileno())


def _copy_permissions(source: Path, draft: Path) -> None:
    """Give `draft` the mode of `source`, and its owner too where that is allowed."""
    if hasattr(os, "chown"):
        status = source.stat()
        with contextlib.suppress(OSError):  # only root may give a file away
            os.chown(draft, status.st_uid, status.st_gid)
    shutil.copymode(source, draft)
