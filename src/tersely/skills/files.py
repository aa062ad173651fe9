"""Skills on disk: reading, line endings, atomic writes, and the history that `undo` steps back through."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
import shutil
import tempfile
from collections import Counter, defaultdict, deque
from pathlib import Path

from filelock import FileLock

from tersely.support.errors import SkillError
from tersely.support.settings import Settings

StrPath = str | os.PathLike[str]

MAX_BYTES = 2_000_000
HISTORY = 50  # versions kept for each skill
DRAFT = ".tersely-"  # how the name of a folder with an unfinished write starts
_ENDING = re.compile(r"(\r\n|\r|\n)")


def check_text(text: str, name: str = "the skill") -> None:
    if len(text) > MAX_BYTES or len(text.encode(errors="replace")) > MAX_BYTES:
        raise SkillError(f"{name} is over the limit of {MAX_BYTES:,} bytes")
    if "\0" in text:
        raise SkillError(f"{name} is binary, or not UTF-8; save it as UTF-8 text")
    if not text.strip("\ufeff \t\r\n"):
        raise SkillError(f"{name} is empty")


def read_skill(path: StrPath) -> str:
    """The file's text as it is, line endings and byte order mark included."""
    if not os.path.isfile(path):
        raise SkillError(f"{path} is not a file" if os.path.exists(path) else f"{path} does not exist")
    with open(path, "rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise SkillError(f"{path} is over the limit of {MAX_BYTES:,} bytes")
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        raise SkillError(f"{path} is binary, or not UTF-8 (at byte {error.start}); save it as UTF-8 text") from None
    check_text(text, str(path))
    return text


def normalise(text: str) -> str:
    return _ENDING.sub("\n", text.removeprefix("\ufeff"))


def like(original: str, text: str) -> str:
    """Normalised `text` with the byte order mark and line endings of `original`. A new line gets the commonest."""
    mark = "\ufeff" if original.startswith("\ufeff") else ""
    if "\r" not in original:
        return mark + text
    parts = _ENDING.split(original.removeprefix("\ufeff"))
    endings: dict[str, deque[str]] = defaultdict(deque)
    for line, ending in zip(parts[::2], parts[1::2], strict=False):
        endings[line].append(ending)
    usual = Counter(parts[1::2]).most_common(1)[0][0]
    *lines, last = text.split("\n")
    return mark + "".join(line + (endings[line].popleft() if endings[line] else usual) for line in lines) + last


def write_atomic(path: StrPath, text: str, *, private: bool = False) -> None:
    """Leave the old file or the new one, never half. A symlink stays one, and the file keeps its mode."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise SkillError(f"{path} is not a file")
    if target.exists() and not os.access(target, os.W_OK):
        raise SkillError(f"{path} is read-only")
    if not target.parent.is_dir():
        raise SkillError(f"the folder of {path} does not exist")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=_draft_prefix(target)) as folder:
        draft = Path(folder, "draft")
        with open(draft, "wb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        if private:
            draft.chmod(0o600)
        elif target.exists():
            if hasattr(os, "chown"):
                with contextlib.suppress(OSError):
                    os.chown(draft, target.stat().st_uid, target.stat().st_gid)
            shutil.copymode(target, draft)
        os.replace(draft, target)


def _draft_prefix(target: Path) -> str:
    return f"{DRAFT}{_digest(target.name)[:8]}-"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


class History:
    """A skill's earlier versions. They live under the home folder, so that removed text is never published.

    Hold `lock` from reading a skill to writing it, and other writers wait. It is re-entrant.
    """

    def __init__(self, path: StrPath, home: StrPath | None = None) -> None:
        self.path = path
        home = Path(Settings(home).home)
        self.folder = home / "skills" / _digest(os.path.realpath(path))[:24]
        for folder in home, self.folder.parent, self.folder:
            folder.mkdir(0o700, parents=True, exist_ok=True)
        self.lock = FileLock(self.folder / "lock")

    def write(self, old: str, new: str) -> None:
        """Replace the skill's text `old` with `new`, unless someone has changed it since it was read."""
        with self.lock:
            if Path(self.path).read_bytes() != old.encode():
                raise SkillError(f"{self.path} changed while tersely was working; run the command again")
            if new == old:
                return
            versions = self._versions()
            record = self.folder / f"{int(versions[-1].stem) + 1 if versions else 1:08}.undo"
            write_atomic(record, json.dumps({"version": 1, "before": old, "after": _digest(new)}), private=True)
            self._replace(new)
            for version in versions[: 1 - HISTORY]:
                version.unlink()

    def undo(self, *, force: bool = False) -> str:
        """Put back the text from before the last write, and return it. Only `force` discards edits made since."""
        if not os.path.isfile(self.path):
            raise SkillError(f"{self.path} does not exist")
        with self.lock:
            now = Path(self.path).read_bytes().decode(errors="surrogateescape")
            for version in reversed(self._versions()):
                before, after = self._read(version)
                if before == now:  # the write never happened, or was reversed by other means
                    version.unlink()
                    continue
                if after != _digest(now):
                    if not force:
                        raise SkillError(f"{self.path} was edited after tersely wrote it; --force discards the edits")
                    (self.folder / "discarded.md").write_bytes(now.encode(errors="surrogateescape"))
                self._replace(before)
                version.unlink()
                return before
        raise SkillError(f"{self.path} has no change to undo")

    def sweep(self) -> None:
        """Remove the drafts that a killed writer left, beside the skill and in its history."""
        target = Path(os.path.realpath(self.path))
        with self.lock:
            for stale in [*target.parent.glob(_draft_prefix(target) + "*"), *self.folder.glob(DRAFT + "*")]:
                shutil.rmtree(stale, ignore_errors=True)

    def _replace(self, text: str) -> None:
        self.sweep()
        write_atomic(self.path, text)

    def _versions(self) -> list[Path]:
        return sorted(self.folder.glob("[0-9]*.undo"))

    @staticmethod
    def _read(version: Path) -> tuple[str, str]:
        try:
            record = json.loads(version.read_bytes())
            if record["version"] == 1:
                return str(record["before"]), str(record["after"])
        except (ValueError, LookupError, TypeError):
            pass
        raise SkillError(f"{version} is damaged or from a later release; delete it to undo past it")
