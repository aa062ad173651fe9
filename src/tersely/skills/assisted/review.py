"""Build the review that the user reads: each requirement of the source beside its new wording."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import groupby

from tersely.skills.assisted.draft import Draft
from tersely.skills.assisted.passages import COMPANIONS, MAIN, Passage
from tersely.skills.checks import exact
from tersely.skills.parse.blocks import Kind
from tersely.skills.parse.contract import Unit
from tersely.skills.parse.inline import LIST_MARKER, plain
from tersely.skills.report import Change, Quote, Status, in_review_order


def review(draft: Draft, doubts: Mapping[int, str]) -> list[Change]:
    """Return a review entry for each passage and each dropped block. `doubts` maps units to the auditor's doubts."""
    result = exact.Text("\n".join(draft.files.values()))
    passages = [passage for passage in draft.passages if passage.text != "---"]  # a separator says nothing
    changes = [_entry_for_passage(draft, passage, doubts, result) for passage in passages]
    return in_review_order(changes + _entries_for_dropped_units(draft, doubts))


def _entries_for_dropped_units(draft: Draft, doubts: Mapping[int, str]) -> list[Change]:
    """Return an entry for each block with units that no passage covers. Dropped headings share a single entry."""
    dropped = [unit for unit in draft.contract.units if not draft.covering[unit.number]]
    headings = [unit for unit in dropped if unit.block.kind is Kind.HEADING and unit.number not in doubts]
    others = [unit for unit in dropped if unit not in headings]
    changes = []
    for _, group in groupby(others, lambda unit: unit.block):
        units = list(group)
        note = "; ".join(doubts[unit.number] for unit in units if unit.number in doubts)
        status = Status.DOUBTFUL if note else Status.DROPPED
        changes.append(Change(status, _quotes(units), "", note=note))
    if headings:
        changes.append(Change(Status.DROPPED, _quotes(headings), ""))
    return changes


def _entry_for_passage(draft: Draft, passage: Passage, doubts: Mapping[int, str], result: exact.Text) -> Change:
    """Return the entry that shows a passage beside the units that it covers. `result` is the whole new text."""
    units = [draft.contract[number] for number in sorted(passage.units)]
    doubt = _doubt_about(units, doubts, result)
    if passage.restore_reason:
        status = Status.RESTORED
    elif doubt:
        status = Status.DOUBTFUL
    else:
        status = _status_of_approved(passage, units)
    note = passage.restore_reason or doubt
    return Change(status, _quotes(units), passage.text, _breadcrumbs(draft, passage), note)


def _doubt_about(units: list[Unit], doubts: Mapping[int, str], result: exact.Text) -> str:
    """Describe the auditor's doubts about these units, and any of their example values that `result` lacks.

    Returns an empty string if there is nothing to report.
    """
    notes = [doubts[unit.number] for unit in units if unit.number in doubts]
    gone = []
    for unit in units:
        gone += exact.missing_values(unit, result, examples_too=True)
    if gone:
        notes.append("left out as an example: " + ", ".join(dict.fromkeys(gone)))
    return "; ".join(notes)


def _status_of_approved(passage: Passage, units: list[Unit]) -> Status:
    """Return the status of a passage that is neither restored nor doubtful: kept, reworded, merged or moved."""
    if passage.file == COMPANIONS:
        return Status.MERGED
    if passage.file != MAIN:
        return Status.MOVED
    if _is_unchanged(passage, units):
        return Status.KEPT
    blocks = {unit.block for unit in units}
    return Status.MERGED if len(blocks) > 1 else Status.REWORDED


def _breadcrumbs(draft: Draft, passage: Passage) -> str:
    """Return the passage's file, headings and lead-ins, as in `references/a.md > Tests`."""
    names = [passage.file]
    for parent in draft.parsed[passage].parents:
        if draft.parsed[parent].kind is not Kind.ROW:  # skip a table's header
            names.append(plain(parent.text).lstrip("#- "))
    return " > ".join(name for name in names if name)


def _is_unchanged(passage: Passage, units: list[Unit]) -> bool:
    """Return whether the passage has the same text as its units, ignoring formatting and a list marker."""
    source = plain(" ".join(unit.text for unit in units))
    marker = LIST_MARKER.match(passage.text)
    without_marker = passage.text[marker.end() :] if marker else ""
    return source in (plain(passage.text), plain(without_marker))


def _quotes(units: Iterable[Unit]) -> list[Quote]:
    """Quote the units, joining consecutive ones from the same block into one quotation."""
    by_block = groupby(units, lambda unit: unit.block)
    return [Quote(block.line, " ".join(unit.text for unit in group)) for block, group in by_block]
