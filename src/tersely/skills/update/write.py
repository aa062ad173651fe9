"""Zip-on-Write: read a skill and its sidecar, integrate what is new, and write both."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from tersely.models import Model
from tersely.skills.files import is_blank, normalise, read_skill
from tersely.skills.history import History, history_folder
from tersely.skills.parse.scan import scan
from tersely.skills.pipeline import open_panel
from tersely.skills.update.applying import Update
from tersely.skills.update.report import Updated
from tersely.skills.update.request import Request, validate_patch, validate_replace, validate_retire
from tersely.skills.update.sidecar import Sidecar
from tersely.support.errors import SkillError
from tersely.support.files import StrPath
from tersely.support.tokens import count

_LARGEST_BLANK = 100  # bytes; a larger file with no text is refused as empty


def update_skill(
    path: StrPath,
    patch: str | None = None,
    *,
    model: Model | str | None = None,
    audit_model: Model | str | None = None,
    replace: Mapping[str, str] | None = None,
    retire: Sequence[str] = (),
    repack: bool = False,
    dry_run: bool = False,
    home: StrPath | None = None,
) -> Updated:
    """Add a patch of Markdown to the skill at `path`, and integrate what was edited there since the last update.

    `replace` maps rules to their new text, and `retire` lists rules; both name them by their text or entry id.
    `repack` compresses the whole skill, due or not. The first call with nothing to do only records the skill as it is.
    """
    changes: dict[str, str | None] = dict.fromkeys(validate_retire(retire), None)  # a retired rule has no new text
    changes |= validate_replace(replace or {})
    request = Request(validate_patch(patch), changes, open_panel(model, audit_model, home), repack)
    source = _read_maybe_blank(path)  # first, so that a wrong path leaves nothing behind under the home folder
    if dry_run:
        return Update(source, history_folder(path, home), request).run()
    history = History(path, home)
    with history.lock:
        history.sweep()
        update = Update(_read_maybe_blank(path), history.folder, request)  # read again, now under the lock
        updated = update.run()
        if updated.text != updated.source:
            # Write the skill before the sidecar. After a crash in between, the next update just sees a manual edit.
            history.write(updated.source, updated.text)
            updated.report.written = True
        update.sidecar.save(history.folder)
    return updated


def record_base(path: StrPath, home: StrPath | None = None) -> None:
    """Record the skill's current text in its sidecar, if it has one.

    Call this after tersely rewrote the skill, so that the next update doesn't mistake that for a person's edit.
    """
    history = History(path, home)
    with history.lock:
        skill = scan(normalise(_read_maybe_blank(path)))
        try:
            stored = Sidecar.load(history.folder, skill)
        except SkillError:  # a later release wrote the sidecar; that release will see the change as a manual edit
            return
        if stored:
            sidecar = stored.updated_for(skill)
            sidecar.packed = count(skill.text)
            sidecar.applied = []
            sidecar.save(history.folder)


def _read_maybe_blank(path: StrPath) -> str:
    """Return the skill's text. Unlike `read_skill`, accept a blank file, which an agent has yet to write to."""
    file = Path(path)
    if file.is_file() and file.stat().st_size < _LARGEST_BLANK:
        text = file.read_bytes().decode(errors="replace")
        if is_blank(text):
            return text
    return read_skill(path)
