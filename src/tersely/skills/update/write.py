"""Zip-on-Write: read a skill and its sidecar, integrate what is new, and write both."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tersely.models import Model
from tersely.skills.assisted.audit import Panel
from tersely.skills.checks.pairs import find_conflicts
from tersely.skills.files import check_text, like, normalise, read_skill
from tersely.skills.history import History, folder_of
from tersely.skills.parse.contract import Contract
from tersely.skills.parse.scan import Block, Document, scan
from tersely.skills.pipeline import open_panel
from tersely.skills.report import Note
from tersely.skills.update import integrate
from tersely.skills.update.placing import Placed, place
from tersely.skills.update.report import Action, Outcome, Updated, UpdateReport
from tersely.skills.update.retire import change_rule
from tersely.skills.update.sidecar import Sidecar, content
from tersely.support.errors import ModelError, SkillError
from tersely.support.files import StrPath
from tersely.support.tokens import count

# A model's repack costs money and changes every line, so the skill must have grown by this share and this many tokens.
_GROWTH_SHARE = 0.5
_GROWTH_TOKENS = 1000
_REMEMBERED_PATCHES = 1000


@dataclass(frozen=True)
class _Request:
    patch: str
    changes: Mapping[str, str | None]  # each rule to replace, with its new text or None
    panel: Panel | None
    repack: bool


def update_skill(
    path: StrPath,
    patch_text: str | None = None,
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

    `replace` and `retire` name rules by their text or entry id. `repack` compresses the whole skill, due or not.
    The first call with nothing to do only records the skill as it is.
    """
    changes = {**dict.fromkeys([retire] if isinstance(retire, str) else retire), **(replace or {})}
    request = _Request(_checked(patch_text), changes, open_panel(model, audit_model, home), repack)
    source = _read(path)  # first, so that a wrong path leaves nothing behind under the home folder
    if dry_run:
        return _Update(source, folder_of(path, home), request).run()
    history = History(path, home)
    with history.lock:
        history.sweep()
        update = _Update(_read(path), history.folder, request)
        updated = update.run()
        if updated.text != updated.source:
            # The skill goes first. If the sidecar never follows, the next update takes the new text for an edit.
            history.write(updated.source, updated.text)
            updated.report.written = True
        update.sidecar.save(history.folder)
    return updated


def record_base(path: StrPath, home: StrPath | None = None) -> None:
    """After tersely itself has replaced a skill, keep the next update from taking that for a person's edit."""
    history = History(path, home)
    with history.lock:
        skill = scan(normalise(_read(path)))
        try:
            stored = Sidecar.load(history.folder, skill)
        except SkillError:  # it is a later release's, which will take the change for an edit
            return
        if stored:
            stored.of(skill).model_copy(update={"packed": count(skill.text), "applied": []}).save(history.folder)


class _Update:
    """One update, in memory. Afterwards `sidecar` describes the new text."""

    def __init__(self, source: str, folder: Path, request: _Request) -> None:
        self.source = source
        self.request = request
        self.skill = scan(normalise(source))
        stored = Sidecar.load(folder, self.skill)
        self.sidecar = stored or Sidecar(blocks=[], packed=count(source)).of(self.skill)
        self.report = UpdateReport(created=stored is None)

    def run(self) -> Updated:
        original = self.skill.text
        self._change_rules()
        edits = self.sidecar.edits(self.skill)
        if edits.has_removals:
            self.sidecar.applied = []
        self.sidecar.typed += [block.text for block in edits.changed]
        replaced = {outcome.result for outcome in self.report.units}
        by_hand = [block for block in edits.changed if not any(text in block.text for text in replaced)]
        self.report.units += [Outcome.of(Action.KEEP, block) for block in by_hand]
        placed = self._place_patch()
        added = {*placed.added, *(placed.kept[block] for block in edits.added)}
        new = [block for block in content(placed.document) if block in added]
        self.report.before += count(placed.document.text)
        result = self._integrate(placed.document, new, added)
        self.report.units += result.outcomes
        self.report.review = result.review
        touched = [*new, *(placed.kept[block] for block in edits.changed)]
        self.report.notes = placed.conflicts + (result.conflicts or _conflicts_with(touched, result.text))
        self.sidecar = self.sidecar.of(scan(result.text))
        text = self.source if result.text.split() == original.split() else like(self.source, result.text)
        if text != self.source:
            check_text(text, "the updated skill")
        self.report.after = count(text)
        return Updated(text, self.report, self.source)

    def _change_rules(self) -> None:
        for named, new in self.request.changes.items():
            known = {block.text for block in self.skill.blocks}
            text, outcome = change_rule(self.skill, named, new and _checked(new))
            self.skill = scan(text)
            self.report.units.append(outcome)
            # The new wording is the user's own, and no addition to integrate.
            typed = [block.text for block in content(self.skill) if block.text not in known]
            self.sidecar.blocks += typed
            self.sidecar.typed += typed

    def _place_patch(self) -> Placed:
        patch = scan(self.request.patch)
        unchanged = {block: block for block in self.skill.blocks}
        digest = hashlib.sha256(patch.text.strip().encode()).hexdigest()[:16]
        if not patch.blocks or digest in self.sidecar.applied:
            placed = Placed(self.skill, [], unchanged, patch.blocks)
        else:
            placed = place(self.skill, patch)
            self.sidecar.applied = [*self.sidecar.applied, digest][-_REMEMBERED_PATCHES:]
        for block in content(Document("", [], placed.resent)):
            if not block.leads:
                self.report.units.append(Outcome.of(Action.ABSORB, block))
                self.report.before += count(block.text + "\n")
        return placed

    def _integrate(self, document: Document, new: list[Block], added: set[Block]) -> integrate.Integrated:
        panel = self.request.panel
        typed = self.sidecar.typed
        growth = count(document.text) - self.sidecar.packed
        if self.request.repack:
            self.report.repacked = "asked for"
        elif panel and new and growth >= max(_GROWTH_TOKENS, _GROWTH_SHARE * self.sidecar.packed):
            self.report.repacked = f"it grew by {growth:,} tokens"
        offline = integrate.absorb_repeats(document, new, added)
        try:
            if self.report.repacked:
                result = integrate.repack(document, new, typed, panel)
                self.sidecar.packed = count(result.text) if panel else min(self.sidecar.packed, count(result.text))
                return result
            if panel and any(outcome.action is Action.EXTEND for outcome in offline.outcomes):
                return integrate.merge_with_neighbours(document, new, typed, panel)
        except ModelError as error:
            self.report.faults.append(str(error))
            self.report.repacked = ""
        finally:
            self.report.calls = panel.calls if panel else 0
        return offline


def _conflicts_with(blocks: list[Block], text: str) -> list[Note]:
    """The conflicts in the new text that involve one of these blocks."""
    if not blocks:
        return []
    said = "\n".join(block.text for block in blocks)
    return [
        note for note in find_conflicts({"": Contract(text)}) if note.first.text in said or note.second.text in said
    ]


def _read(path: StrPath) -> str:
    """The skill's text. One that an agent has yet to write to may be blank."""
    file = Path(path)
    if file.is_file() and file.stat().st_size < 100:
        text = file.read_bytes().decode(errors="replace")
        if not text.strip("\ufeff \t\r\n"):
            return text
    return read_skill(path)


def _checked(patch: str | None) -> str:
    if not patch or not patch.strip("\ufeff \t\r\n"):
        return ""
    check_text(patch, "the patch")
    if patch.encode(errors="replace").decode() != patch:
        raise SkillError("the patch is not UTF-8; save it as UTF-8 text")
    return normalise(patch)
