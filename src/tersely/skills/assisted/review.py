"""Each requirement of the source beside its new wording."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import groupby

from tersely.skills.assisted.draft import ELSEWHERE, Draft, Passage
from tersely.skills.checks import exact
from tersely.skills.parse.contract import Unit
from tersely.skills.parse.inline import LIST_MARKER, plain
from tersely.skills.parse.scan import Kind
from tersely.skills.report import Change, Quote, Status, in_review_order


def review(draft: Draft, doubts: Mapping[int, str]) -> list[Change]:
    """One entry for each passage and each dropped block. `doubts` holds the auditor's, by unit."""
    result = exact.Text("\n".join(draft.files.values()))
    changes = [_of_passage(draft, passage, doubts, result) for passage in draft.passages if passage.text != "---"]
    return in_review_order(changes + _of_dropped_units(draft, doubts))


def _of_dropped_units(draft: Draft, doubts: Mapping[int, str]) -> list[Change]:
    """An entry for each block with units that no passage covers, and one for all such headings together."""
    dropped = [unit for unit in draft.contract.units if not draft.covering[unit.number]]
    headings = [unit for unit in dropped if unit.block.kind is Kind.HEADING and unit.number not in doubts]
    others = [unit for unit in dropped if unit not in headings]
    changes = []
    for _, group in groupby(others, lambda unit: unit.block):
        units = list(group)
        note = "; ".join(doubts[unit.number] for unit in units if unit.number in doubts)
        changes.append(Change(Status.DOUBTFUL if note else Status.DROPPED, _quotes(units), "", note=note))
    if headings:
        changes.append(Change(Status.DROPPED, _quotes(headings), ""))
    return changes


def _of_passage(draft: Draft, passage: Passage, doubts: Mapping[int, str], result: exact.Text) -> Change:
    """The entry that sets a passage beside the units that it covers."""
    units = [draft.contract[number] for number in sorted(passage.units)]
    doubt = _doubt_about(units, doubts, result)
    if passage.restored:
        status = Status.RESTORED
    elif doubt:
        status = Status.DOUBTFUL
    else:
        status = _status_of_sound(passage, units)
    return Change(status, _quotes(units), passage.text, _address(draft, passage), passage.restored or doubt)


def _doubt_about(units: list[Unit], doubts: Mapping[int, str], result: exact.Text) -> str:
    """The auditor's doubts about these units, and the values of theirs that were left out as examples."""
    notes = [doubts[unit.number] for unit in units if unit.number in doubts]
    gone = []
    for unit in units:
        gone += exact.missing_values(unit, result, examples_too=True)
    if gone:
        notes.append("left out as an example: " + ", ".join(dict.fromkeys(gone)))
    return "; ".join(notes)


def _status_of_sound(passage: Passage, units: list[Unit]) -> Status:
    """What became of the units in a passage that nothing is wrong with."""
    if passage.file == ELSEWHERE:
        return Status.MERGED
    if passage.file:
        return Status.MOVED
    if _is_unchanged(passage, units):
        return Status.KEPT
    blocks = {unit.block for unit in units}
    return Status.MERGED if len(blocks) > 1 else Status.REWORDED


def _address(draft: Draft, passage: Passage) -> str:
    """The passage's file, headings and lead-ins, as in `references/a.md > Tests`."""
    above = [other for other in draft.places[passage].context if draft.places[other].kind is not Kind.ROW]
    names = [passage.file, *(plain(other.text).lstrip("#- ") for other in above)]
    return " > ".join(filter(None, names))


def _is_unchanged(passage: Passage, units: list[Unit]) -> bool:
    """Whether the passage is the units' own text, but for formatting and a list marker."""
    source = plain(" ".join(unit.text for unit in units))
    marker = LIST_MARKER.match(passage.text)
    without_marker = passage.text[marker.end() :] if marker else ""
    return source in (plain(passage.text), plain(without_marker))


def _quotes(units: Iterable[Unit]) -> list[Quote]:
    """One quotation for each block that the units come from."""
    by_block = groupby(units, lambda unit: unit.block)
    return [Quote(block.line, " ".join(unit.text for unit in group)) for block, group in by_block]
