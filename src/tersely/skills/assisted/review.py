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
    dropped = [unit for unit in draft.contract.units if not draft.covering[unit.number]]
    titles = [unit for unit in dropped if unit.block.kind is Kind.HEADING and unit.number not in doubts]
    for _, group in groupby([unit for unit in dropped if unit not in titles], lambda unit: unit.block):
        units = list(group)
        note = "; ".join(doubts[unit.number] for unit in units if unit.number in doubts)
        changes.append(Change(Status.DOUBTFUL if note else Status.DROPPED, _quotes(units), "", note=note))
    if titles:
        changes.append(Change(Status.DROPPED, _quotes(titles), ""))
    return in_review_order(changes)


def _of_passage(draft: Draft, passage: Passage, doubts: Mapping[int, str], result: exact.Text) -> Change:
    units = [draft.contract[number] for number in sorted(passage.units)]
    notes = [doubts[unit.number] for unit in units if unit.number in doubts]
    gone = [value for unit in units for value in exact.missing_values(unit, result, examples_too=True)]
    if gone:
        notes.append("left out as an example: " + ", ".join(dict.fromkeys(gone)))
    if passage.restored:
        status = Status.RESTORED
        notes = [passage.restored]
    elif notes:
        status = Status.DOUBTFUL
    elif passage.file == ELSEWHERE:
        status = Status.MERGED
    elif passage.file:
        status = Status.MOVED
    elif _is_unchanged(passage, units):
        status = Status.KEPT
    elif len({unit.block for unit in units}) > 1:
        status = Status.MERGED
    else:
        status = Status.REWORDED
    above = [other for other in draft.places[passage].context if draft.places[other].kind is not Kind.ROW]
    place = [passage.file, *(plain(other.text).lstrip("#- ") for other in above)]
    return Change(status, _quotes(units), passage.text, " > ".join(filter(None, place)), "; ".join(notes))


def _is_unchanged(passage: Passage, units: list[Unit]) -> bool:
    marker = LIST_MARKER.match(passage.text)
    wordings = [passage.text, passage.text[marker.end() :] if marker else ""]
    return plain(" ".join(unit.text for unit in units)) in map(plain, wordings)


def _quotes(units: Iterable[Unit]) -> list[Quote]:
    by_block = groupby(units, lambda unit: unit.block)
    return [Quote(block.line, " ".join(unit.text for unit in group)) for block, group in by_block]
