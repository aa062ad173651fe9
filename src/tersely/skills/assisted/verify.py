"""What code can find wrong with a draft, whatever the audit says."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence

from tersely.skills.assisted.audit import Fault, FaultKind
from tersely.skills.assisted.draft import ELSEWHERE, MAIN, Draft, Passage
from tersely.skills.assisted.moves import may_leave_main
from tersely.skills.checks import compare, exact
from tersely.skills.checks.words import NOT, overlap, prohibits, words
from tersely.skills.options import Options
from tersely.skills.parse.contract import Unit
from tersely.skills.parse.inline import sentences
from tersely.skills.parse.links import anchors, comparable, links, slug, targets
from tersely.skills.parse.scan import Block, Kind


def find_faults(draft: Draft, options: Options) -> list[Fault]:
    """Every fault that code can show in the draft's units, passages and anchors."""
    source = exact.Text(draft.contract.document.text)
    result = exact.Text("\n".join(draft.files.values()))
    faults: list[Fault] = []
    for unit in draft.contract.units:
        faults += _unit_faults(draft, unit, result, options)
    for passage in draft.passages:
        faults += _passage_faults(draft, passage, source)
    return [*faults, *_lost_anchors(draft, options.linked)]


def altered_meaning(old: Sequence[str], new: Sequence[str], old_context: str, new_context: str) -> str | None:
    """How the `new` sentences provably differ from the `old` ones that they claim to cover, if they do."""
    problem = compare.substitution(old, new)
    if problem or not old:
        return problem
    # Under a lead-in such as "Never:", a sentence changes its form and keeps its meaning.
    lead_in_negates = NOT in words(old_context) or NOT in words(new_context)
    old_words = {*words(old_context), *words(" ".join(old))}
    new_words = {*words(new_context), *words(" ".join(new))}
    for sentence in new:
        closest = max(old, key=lambda text: overlap(text, sentence))
        reversal = compare.reversal(closest, sentence)
        if reversal and not lead_in_negates:
            return reversal
        dropped = compare.dropped_qualifier(closest, sentence, new_words)
        if dropped:
            return f'"{dropped}" is gone'
        limit = compare.new_limit(closest, sentence, old_words)
        if limit:
            return limit
    return None


def _unit_faults(draft: Draft, unit: Unit, result: exact.Text, options: Options) -> Iterator[Fault]:
    """The faults of a unit that is not covered, has lost an exact string, or has moved where it may not."""
    covering = draft.covering[unit.number]
    if not covering and not _may_be_dropped(draft, unit):
        yield Fault(FaultKind.LOST, "no passage covers it", unit.number)
        return
    gone = exact.missing_always(unit, result)
    if not _is_spare(draft, unit):
        gone += exact.missing_values(unit, result)
    if gone:
        passage = draft.number[covering[0]] if covering else 0
        yield Fault(FaultKind.LOST, "must stay exactly: " + " ; ".join(gone), unit.number, passage)
    is_well_placed = any(each.file == MAIN or may_leave_main(unit, each.file, options) for each in covering)
    keeps_placeholders = all(literal in draft.files[MAIN] for literal in exact.placeholders(unit))
    if covering and not is_well_placed:
        yield Fault(FaultKind.LOST, "must stay in the main file", unit.number)
    elif not keeps_placeholders and not gone:
        yield Fault(FaultKind.LOST, "its placeholder works only in the main file", unit.number)


def _is_spare(draft: Draft, unit: Unit) -> bool:
    """Whether the unit is a heading or a table's header, or the writer holds that it only illustrates or explains."""
    is_table_header = unit.block.kind is Kind.ROW and unit.block.leads
    return unit.block.kind is Kind.HEADING or is_table_header or unit.number in draft.spare


def _may_be_dropped(draft: Draft, unit: Unit) -> bool:
    """Whether no passage need cover the unit: it is spare, is no ban, and leaves no entry id without a place."""
    block = unit.block
    is_ban = block.kind is Kind.TEXT and not block.quoted and prohibits(unit.text)
    entry_is_covered = any(draft.covering[other.number] for other in draft.contract.of_block[block])
    return _is_spare(draft, unit) and not is_ban and (entry_is_covered or not block.ids)


def _passage_faults(draft: Draft, passage: Passage, source: exact.Text) -> Iterator[Fault]:
    """The faults of a passage that is malformed, invents a value, or provably says something else."""
    number = draft.number[passage]
    place = draft.places[passage]
    if place.overruns:
        yield Fault(FaultKind.CHANGED, "a code fence or comment is left open", passage=number)
    if not passage.copied:
        invented = _invented_values(draft, passage, source)
        if invented:
            yield Fault(FaultKind.INVENTED, "not so in the source: " + " ; ".join(invented), passage=number)
    is_reworded = not passage.copied or passage.file == ELSEWHERE
    problem = _altered_in(draft, passage) if is_reworded else None
    if problem:
        yield Fault(FaultKind.CHANGED, problem, passage=number)


def _invented_values(draft: Draft, passage: Passage, source: exact.Text) -> list[str]:
    """The passage's code, numbers, link targets and unit marks that the source lacks. A new file's name is allowed."""
    invented = exact.invented_values(passage.text, source)
    for block in draft.places[passage].blocks:
        linked = [target.removeprefix("./") for target in targets(block)]
        invented += [target for target in linked if not source.holds_target(target)]
    invented += [mark for mark in re.findall(r"[§¶]\d+", passage.text) if not source.holds(mark)]
    return [value for value in invented if value not in draft.files]


def _altered_in(draft: Draft, passage: Passage) -> str | None:
    """How the passage provably differs from the units that it covers, if it does."""
    place = draft.places[passage]
    units = [draft.contract[unit] for unit in sorted(passage.units)]
    old = [unit.text for unit in units if unit.block.kind is Kind.TEXT]
    new: list[str] = []
    for block in place.blocks:
        if block.kind is Kind.TEXT:
            new += sentences(block.text)
    new_context = " ".join(other.text for other in [*place.context, *_sharing_units(draft, passage)])
    return altered_meaning(old, new, _source_context(units), new_context)


def _source_context(units: list[Unit]) -> str:
    """The lead-ins of the units and their nearest headings, each once. The outermost heading is only a title."""
    above: list[Block] = []
    for unit in units:
        above += unit.block.ancestors()
    above += [unit.block.scope[-1] for unit in units if len(unit.block.scope) > 1]
    return " ".join(dict.fromkeys(block.text for block in above))


def _sharing_units(draft: Draft, passage: Passage) -> list[Passage]:
    """The other passages that cover one of this passage's units."""
    others = []
    for unit in sorted(passage.units):
        others += [other for other in draft.covering[unit] if other is not passage]
    return others


def _lost_anchors(draft: Draft, linked: Collection[str]) -> Iterator[Fault]:
    """A fault for each heading that a link leads to and the main file no longer has."""
    wanted = list(linked)
    for text in draft.files.values():
        wanted += [link.anchor for link in links(text) if not link.path]
    lost = set(map(comparable, wanted)) - anchors(draft.files[MAIN])
    for unit in draft.contract.units:
        if lost and unit.block.kind is Kind.HEADING and slug(unit.block.text) in lost:
            yield Fault(FaultKind.MISPLACED, "a link leads to this heading, so it stays word for word", unit.number)
