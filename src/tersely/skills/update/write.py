"""Zip-on-Write: read a skill and its sidecar, integrate what is new, and write both."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from tersely.skills import similar
from tersely.skills.contract import Contract
from tersely.skills.files import History, StrPath, check_text, like, normalise, read_skill
from tersely.skills.local import parsed
from tersely.skills.pipeline import opened
from tersely.skills.update.draft import Draft, place
from tersely.skills.update.edits import Edits, find_edits
from tersely.skills.update.integrate import Integration
from tersely.skills.update.report import Outcome, Updated, UpdateReport, is_unit
from tersely.skills.update.sidecar import Sidecar, digest
from tersely.support.errors import SkillError
from tersely.support.tokens import count

if TYPE_CHECKING:
    from tersely.models import Model

# What triggers a repack, as a share of the skill and a least number of tokens. A model's repack costs money and time.
_GROWTH, _GROWTH_WITH_MODEL = (0.2, 200), (0.5, 1000)
_RECOVERABLE, _RECOVERABLE_WITH_MODEL = (0.02, 100), (0.1, 500)
_REMEMBERED = 1000  # patches


def update_skill(
    path: StrPath,
    patch_text: str | None = None,
    *,
    model: Model | str | None = None,
    repack: bool = False,
    home: StrPath | None = None,
) -> Updated:
    """Add a patch of Markdown to the skill at `path`, and integrate what was edited there since the last update.

    The first call without a patch only records the skill as it is. `repack` compresses all of it, due or not.
    """
    patch = _checked(patch_text)
    _read(path)  # a wrong path leaves nothing behind under the home folder
    history = History(path, home)
    with history.lock:
        history.sweep()
        source = _read(path)
        stored = Sidecar.load(history.folder)
        report = UpdateReport(created=stored is None)
        text, sidecar = _updated(source, stored, patch, opened(model, home), repack, report)
        if text != source:
            check_text(text, f"{path} with the patch")
            # The skill goes first. If the sidecar never follows, the next update takes the new text for an edit.
            history.write(source, text)
            report.written = True
        if sidecar != stored:
            sidecar.save(history.folder)
    return Updated(text, report)


def record_base(path: StrPath, home: StrPath | None = None) -> None:
    """After tersely itself has replaced a skill, keep the next update from taking that for a person's edit."""
    history = History(path, home)
    with history.lock:
        if stored := Sidecar.load(history.folder):
            sidecar = stored.of(Contract(normalise(_read(path))))
            sidecar.packed, sidecar.irreducible, sidecar.applied = sidecar.size, sidecar.repeated, []
            sidecar.packed_by_model = min(sidecar.packed_by_model, sidecar.size)
            sidecar.save(history.folder)


def _read(path: StrPath) -> str:
    """A skill that an agent has yet to write to may be blank."""
    file = Path(path)
    if file.is_file() and file.stat().st_size < 100 and not (data := file.read_bytes()).strip(b"\xef\xbb\xbf \t\r\n"):
        return data.decode(errors="replace")
    return read_skill(path)


def _checked(patch: str | None) -> str:
    if not patch or not patch.strip("\ufeff \t\r\n"):
        return ""
    check_text(patch, "the patch")
    if patch.encode(errors="replace").decode() != patch:
        raise SkillError("the patch is not UTF-8; save it as UTF-8 text")
    return normalise(patch)


def _updated(
    source: str, stored: Sidecar | None, patch: str, model: Model | None, repack: bool, report: UpdateReport
) -> tuple[str, Sidecar]:
    skill = parsed(normalise(source))
    edits = find_edits(stored, skill) if stored else Edits()
    if stored is None:
        stored = Sidecar().of(skill)
        stored.packed = stored.packed_by_model = stored.size
    applied = [] if edits.removed else stored.applied
    repeat = Contract(patch).blocks if patch and digest(patch) in applied else []
    draft = place(skill, Contract(patch)) if patch and not repeat else Draft(skill, [], skill.blocks)
    lines = dict(zip(skill.blocks, draft.kept, strict=False))
    added = sorted([*draft.added, *(lines[block] for block in edits.added)], key=lambda block: block.index)
    changed = [lines[block] for block in edits.changed]
    index = stored.of(draft.contract)
    index.typed = [*index.typed, *(block.text for block in changed)]
    index.applied = [*applied, *([digest(patch)] if patch and not repeat else [])][-_REMEMBERED:]
    for block in [block for block in [*repeat, *draft.resent] if is_unit(block)]:
        report.units.append(Outcome("absorb", block.scope, block.text, ""))
        report.before += count(block.text + "\n")
    if not (added or changed or repack):
        report.after = count(source)
        report.before += report.after
        return source, index

    work = Integration(draft.contract, index, added, changed, report)
    work.absorb(draft)
    due = _due(index.of(work.contract) if work.absorbed else index, bool(model)) if work.new else ""
    report.repacked = "asked for" if repack else due
    result = work.repack(model) if report.repacked else work.locally(model)
    report.units += work.outcomes()
    report.notes = similar.relocated([note for note in report.notes if note.kind == "conflict"], result, [])
    sidecar = index if result.document is draft.contract.document else index.of(result)
    if report.repacked and not report.faults:
        sidecar.packed, sidecar.irreducible = sidecar.size, sidecar.repeated
        sidecar.packed_by_model = sidecar.size if model else sidecar.packed_by_model
    text = source if _lines(result) == _lines(skill) else like(source, result.document.text)
    report.before += count(like(source, draft.contract.document.text))
    report.after = count(text)
    return text, sidecar


def _lines(contract: Contract) -> list[str]:
    return [line for line in contract.document.lines if line.strip()]


def _due(sidecar: Sidecar, with_model: bool) -> str:
    """Why a repack is worth its cost, by estimated counts; empty if it is not."""
    size = sidecar.size
    share, least = _GROWTH_WITH_MODEL if with_model else _GROWTH
    packed = sidecar.packed_by_model if with_model else sidecar.packed
    if (growth := size - packed) >= max(least, share * packed):
        return f"it grew by about {growth:,} tokens"
    share, least = _RECOVERABLE_WITH_MODEL if with_model else _RECOVERABLE
    if (recoverable := sidecar.repeated - sidecar.irreducible) >= max(least, share * size):
        return f"about {recoverable:,} tokens were repeats"
    return ""
