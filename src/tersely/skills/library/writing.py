"""Put a compressed folder on disk, in place or as a copy, and take that back."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import tempfile
from pathlib import Path

from tersely.skills.files import DRAFT, History, StrPath, read_skill, write_atomic
from tersely.skills.library.folder import Folder
from tersely.support.errors import SkillError

_RECORD = "folder.json"


def write_in_place(folder: Folder, home: StrPath | None = None) -> list[Path]:
    """Each file is replaced atomically, and new ones come first, so that a crash leaves no link without its file."""
    created = [file for file in folder.files if not file.source]
    changed = [file for file in folder.files if file.source and file.text != file.source]
    for file in changed:
        if not os.access(file.path, os.W_OK):
            raise SkillError(f"{file.path} is read-only")
    for path in (file.path for file in folder.files if any(file.path.parent.glob(f"{DRAFT}*"))):
        History(path, home).sweep()
    if not changed:
        return []
    history = History(folder.root, home)
    with history.lock if folder.root.is_dir() else contextlib.nullcontext():
        record = {
            "version": 1,
            "changed": {str(file.path): file.source for file in changed},
            "written": {str(file.path): file.text for file in changed},
            "created": {str(file.path): file.text for file in created},
        }
        write_atomic(history.folder / _RECORD, json.dumps(record), private=True)
        for file in created:
            file.path.parent.mkdir(exist_ok=True)
            write_atomic(file.path, file.text)
        for file in changed:
            History(file.path, home).write(file.source, file.text)
    return [file.path for file in changed]


def write_copy(folder: Folder, target: StrPath) -> None:
    """Copy the whole folder to a new one, with the compressed files in place of their sources."""
    target = Path(os.path.abspath(target))
    if not folder.root.is_dir():
        for file in reversed(folder.files):
            path = target if file.source else target.parent / file.path.relative_to(folder.root.parent)
            if not file.source and os.path.lexists(path) and path.read_bytes() != file.text.encode():
                raise SkillError(f"{path} exists already")
            path.parent.mkdir(exist_ok=True)
            write_atomic(path, file.text)
        return
    if folder.root.resolve() in target.resolve().parents:
        raise SkillError(f"{target} is inside {folder.root}; name a folder outside it")
    if os.path.lexists(target) and not (target.is_dir() and not any(target.iterdir())):
        raise SkillError(f"{target} exists already; name a new or empty folder")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=DRAFT) as scratch:
        draft = Path(scratch, "draft")
        texts = {file.path: file for file in folder.files if file.text != file.source}
        new = {draft / path.relative_to(folder.root): file for path, file in texts.items()}

        def copy(source: str, copied: str) -> None:
            if file := new.pop(Path(copied), None):
                Path(copied).write_bytes(file.text.encode())
                shutil.copymode(source, copied)
            else:
                shutil.copy2(source, copied)

        shutil.copytree(folder.root, draft, symlinks=True, copy_function=copy)
        for path, file in new.items():
            if path.parent.is_symlink():
                raise SkillError(f"{file.path.parent} is a symbolic link, so a copy can't hold new files there")
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(file.text.encode())
        os.replace(draft, target)


def undo_writes(path: StrPath, *, force: bool = False, home: StrPath | None = None) -> list[Path]:
    """Reverse the last write of a file, or the last `write_in_place` of a folder. Returns the restored files."""
    history = History(path, home)
    record = history.folder / _RECORD
    changed, written, created = _recorded(record)
    if os.path.isdir(path):
        restored = [file for file, text in changed.items() if file.is_file() and file.read_bytes() != text.encode()]
        if not restored:
            raise SkillError(f"{path} has no change to undo")
        later = [file for file in restored if file.read_bytes() != written[file].encode()]
        if later and not force:
            raise SkillError(f"{later[0]} changed after the folder was written; undo that first, or add --force")
        for file in restored:
            own = History(file, home)
            with own.lock:
                # A later change is written over, not stepped back through, so the file's own undo can bring it back.
                own.write(read_skill(file) if file in later else own.undo(), changed[file])
    else:
        restored = [Path(os.path.abspath(path))]
        history.undo(force=force)
    # A file that was updated since needs another undo, and still links to what was split off.
    if changed and all(not file.is_file() or file.read_bytes() == text.encode() for file, text in changed.items()):
        for file, text in created.items():
            if file.is_file() and file.read_bytes() == text.encode():
                file.unlink()
                with contextlib.suppress(OSError):
                    file.parent.rmdir()
        record.unlink()
    return restored


def _recorded(record: Path) -> list[dict[Path, str]]:
    """The former and the new text of each changed file, and the text of each created one."""
    if not record.exists():
        return [{}, {}, {}]
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
        if (stored := json.loads(record.read_bytes()))["version"] == 1:
            parts = (stored[part] for part in ("changed", "written", "created"))
            changed, written, created = ({Path(path): str(text) for path, text in part.items()} for part in parts)
            return [changed, {path: written[path] for path in changed}, created]
    raise SkillError(f"{record} is damaged or from a later release; delete it, and undo each file by itself")
