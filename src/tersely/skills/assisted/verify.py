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
from tersely.skills.parse.scan import Kind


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
    around = {*words(new_context), *words(" ".join(new))}
    for sentence in new:
        closest = max(old, key=lambda text: overlap(text, sentence))
        dropped = compare.dropped_qualifier(closest, sentence, around)
        problem = (
            (None if lead_in_negates else compare.reversal(closest, sentence))
            or (f'"{dropped}" is gone' if dropped else None)
            or compare.new_limit(closest, sentence, {*words(old_context), *words(" ".join(old))})
        )
        if problem:
            return problem
    return None


def _unit_faults(draft: Draft, unit: Unit, result: exact.Text, options: Options) -> Iterator[Fault]:
    covering = draft.covering[unit.number]
    number = draft.number[covering[0]] if covering else 0
    is_title = unit.block.kind is Kind.HEADING or (unit.block.kind is Kind.ROW and unit.block.leads)
    is_spare = is_title or unit.number in draft.spare
    is_ban = unit.block.kind is Kind.TEXT and not unit.block.quoted and prohibits(unit.text)
    if not covering and (is_ban or not is_spare or not _ids_have_a_place(draft, unit)):
        yield Fault(FaultKind.LOST, "no passage covers it", unit.number)
        return
    gone = exact.missing_always(unit, result)
    if not is_spare:
        gone += exact.missing_values(unit, result)
    if gone:
        yield Fault(FaultKind.LOST, "must stay exactly: " + " ; ".join(gone), unit.number, number)
    is_well_placed = any(each.file == MAIN or may_leave_main(unit, each.file, options) for each in covering)
    if covering and not is_well_placed:
        yield Fault(FaultKind.LOST, "must stay in the main file", unit.number)
    elif not all(literal in draft.files[MAIN] for literal in exact.placeholders(unit)) and not gone:
        yield Fault(FaultKind.LOST, "its placeholder works only in the main file", unit.number)


def _ids_have_a_place(draft: Draft, unit: Unit) -> bool:
    return not unit.block.ids or any(draft.covering[other.number] for other in draft.contract.of_block[unit.block])


def _passage_faults(draft: Draft, passage: Passage, source: exact.Text) -> Iterator[Fault]:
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
    old_context = {block.text: None for unit in units for block in unit.block.ancestors()}
    old_context |= {unit.block.scope[-1].text: None for unit in units if unit.block.scope[1:]}
    return altered_meaning(
        [unit.text for unit in units if unit.block.kind is Kind.TEXT],
        [text for block in place.blocks if block.kind is Kind.TEXT for text in sentences(block.text)],
        " ".join(old_context),
        " ".join(other.text for other in [*place.context, *_sharing_units(draft, passage)]),
    )


def _sharing_units(draft: Draft, passage: Passage) -> list[Passage]:
    return [other for unit in sorted(passage.units) for other in draft.covering[unit] if other is not passage]


def _lost_anchors(draft: Draft, linked: Collection[str]) -> Iterator[Fault]:
    own = [link.anchor for text in draft.files.values() for link in links(text) if not link.path]
    lost = set(map(comparable, [*linked, *own])) - anchors(draft.files[MAIN])
    for unit in draft.contract.units:
        if lost and unit.block.kind is Kind.HEADING and slug(unit.block.text) in lost:
            yield Fault(FaultKind.MISPLACED, "a link leads to this heading, so it stays word for word", unit.number)
