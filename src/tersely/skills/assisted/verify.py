"""The checks on a draft that need no model. They apply whatever the audit says."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence

from tersely.skills.assisted.audit import NO_NUMBER, Fault, FaultKind
from tersely.skills.assisted.draft import Draft
from tersely.skills.assisted.moves import may_leave_main
from tersely.skills.assisted.passages import COMPANIONS, MAIN, Passage
from tersely.skills.checks import compare, exact
from tersely.skills.checks.words import NOT, essential_words, overlap, words
from tersely.skills.options import Options
from tersely.skills.parse.blocks import Block, Kind
from tersely.skills.parse.contract import Unit
from tersely.skills.parse.inline import sentences
from tersely.skills.parse.links import anchors, link_targets, links, normalised_anchor, slug

_LABEL_WORDS = frozenset(words("never what things actions patterns practices"))  # of a title that names no deed


def find_faults(draft: Draft, options: Options) -> list[Fault]:
    """Return every fault that code can prove in the draft's units, passages and link anchors."""
    source = exact.Text(draft.contract.document.text)
    result = exact.Text("\n".join(draft.files.values()))
    faults: list[Fault] = []
    for unit in draft.contract.units:
        faults += _unit_faults(draft, unit, result, options)
    for passage in draft.passages:
        faults += _passage_faults(draft, passage, source)
    return [*faults, *_lost_anchor_faults(draft, options.linked)]


def altered_meaning(old: Sequence[str], new: Sequence[str], old_context: str, new_context: str) -> str | None:
    """Describe how the `new` sentences provably differ in meaning from the `old` ones, or return None.

    Each context is the text of the headings and lead-ins above those sentences.
    """
    substitution = compare.substitution(old, new)
    if substitution:
        return substitution
    if not old:
        return None
    # Under a lead-in such as "Never:", a sentence can gain or lose a "not" and keep its meaning.
    lead_in_negates = NOT in words(old_context) or NOT in words(new_context)
    old_words = {*words(old_context), *words(" ".join(old))}
    new_words = {*words(new_context), *words(" ".join(new))}
    for sentence in new:
        closest_old = max(old, key=lambda text: overlap(text, sentence))
        reversal = compare.reversal(closest_old, sentence)
        if reversal and not lead_in_negates:
            return reversal
        dropped_qualifier = compare.dropped_qualifier(closest_old, sentence, new_words)
        if dropped_qualifier:
            return f'"{dropped_qualifier}" is gone'
        added_limit = compare.new_limit(closest_old, sentence, old_words)
        if added_limit:
            return added_limit
    return None


def _unit_faults(draft: Draft, unit: Unit, result: exact.Text, options: Options) -> Iterator[Fault]:
    """Yield a fault if the unit is not covered, has lost a string that must stay exact, or has moved illegally."""
    covering = draft.covering[unit.number]
    if not covering and not _may_be_dropped(draft, unit):
        yield Fault(FaultKind.LOST, "no passage covers it", unit.number)
        return

    if _rests_on_managed_text(draft, unit) and not _may_be_dropped(draft, unit):
        yield Fault(FaultKind.LOST, "only text that another program replaces states it", unit.number)
        return

    missing = exact.missing_always(unit, result)  # links, placeholders and commands, which even an example keeps
    if not _is_inessential(draft, unit):
        missing += exact.missing_values(unit, result)  # code spans, addresses and numbers
    if missing:
        passage_number = draft.numbers[covering[0]] if covering else NO_NUMBER
        yield Fault(FaultKind.LOST, "must stay exactly: " + " ; ".join(missing), unit.number, passage_number)

    files = [passage.file for passage in covering]
    is_in_allowed_file = any(file == MAIN or may_leave_main(unit, file, options) for file in files)
    placeholders_are_in_main = all(placeholder in draft.files[MAIN] for placeholder in exact.placeholders(unit))
    if covering and not is_in_allowed_file:
        yield Fault(FaultKind.LOST, "must stay in the main file", unit.number)
    elif not placeholders_are_in_main and not missing:
        yield Fault(FaultKind.LOST, "its placeholder works only in the main file", unit.number)


def _rests_on_managed_text(draft: Draft, unit: Unit) -> bool:
    """Return whether the unit is the user's own, and only copies of another program's text cover it."""
    for passage in draft.covering[unit.number]:
        is_managed = passage.is_copied and any(block.managed for block in draft.parsed[passage].blocks)
        if not is_managed:
            return False
    return not unit.locked


def _is_inessential(draft: Draft, unit: Unit) -> bool:
    """Return whether the unit is a heading, a table's header, or what the writer calls an example or a reason."""
    return _is_title(unit.block) or unit.number in draft.inessential_units


def _is_title(block: Block) -> bool:
    """Return whether the block is a heading or a table's header."""
    is_table_header = block.kind is Kind.ROW and block.has_children
    return block.kind is Kind.HEADING or is_table_header


def _may_be_dropped(draft: Draft, unit: Unit) -> bool:
    """Return whether the unit may be left out: it is inessential, and no ban or entry id is lost with it."""
    block = unit.block
    block_is_covered = any(draft.covering[other.number] for other in draft.contract.of_block[block])
    would_lose_entry_id = bool(block.ids) and not block_is_covered
    would_lose_ban = exact.is_ban(unit) and not _is_folded_into_items(draft, block)
    return _is_inessential(draft, unit) and not would_lose_ban and not would_lose_entry_id


def _is_folded_into_items(draft: Draft, title: Block) -> bool:
    """Return whether a title such as `## Never` only negates what stands under it, and the draft negates that too."""
    only_negates = _LABEL_WORDS.issuperset(essential_words(title.text))  # `## Never rebase` is a ban of its own
    if not _is_title(title) or not only_negates:
        return False
    items: list[Unit] = []
    for block in draft.contract.document.under(title):
        items += draft.contract.of_block[block]
    needing_title = [item for item in items if words(item.text)[:1] != (NOT,)]
    return bool(needing_title) and all(_has_gained_negation(draft, item) for item in needing_title)


def _has_gained_negation(draft: Draft, unit: Unit) -> bool:
    """Return whether the unit's new wording has a negation that the unit lacks, or stands under one."""
    own_negations = words(unit.text).count(NOT)  # as in "push code that doesn't compile"
    for passage in draft.covering[unit.number]:
        wording = max(sentences(passage.text), key=lambda sentence: overlap(sentence, unit.text))
        is_under_negation = any(NOT in words(parent.text) for parent in draft.parsed[passage].parents)
        if is_under_negation or words(wording).count(NOT) > own_negations:
            return True
    return False


def _passage_faults(draft: Draft, passage: Passage, source: exact.Text) -> Iterator[Fault]:
    """Yield a fault if the passage is malformed, invents a value, or provably changes the meaning of its units."""
    number = draft.numbers[passage]
    parsed = draft.parsed[passage]
    if parsed.is_unclosed:
        yield Fault(FaultKind.CHANGED, "a code fence or comment is left open", passage=number)
    if not passage.is_copied:
        if parsed.kind is Kind.FRONT_MATTER:
            yield Fault(FaultKind.INVENTED, "front matter may only be copied", passage=number)
        invented = _invented_values(draft, passage, source)
        if invented:
            yield Fault(FaultKind.INVENTED, "not so in the source: " + " ; ".join(invented), passage=number)
    # A quotation from a companion file is a copy, but not of the units that it covers.
    is_reworded = not passage.is_copied or passage.file == COMPANIONS
    problem = _meaning_change(draft, passage) if is_reworded else None
    if problem:
        yield Fault(FaultKind.CHANGED, problem, passage=number)


def _invented_values(draft: Draft, passage: Passage, source: exact.Text) -> list[str]:
    """Return the passage's code, numbers, link targets and stray `§N` or `¶N` marks that the source lacks.

    The name of a new file in the draft doesn't count as invented.
    """
    invented = exact.invented_values(passage.text, source)
    for block in draft.parsed[passage].blocks:
        linked = [target.removeprefix("./") for target in link_targets(block)]
        invented += [target for target in linked if not source.holds_target(target)]
    invented += [mark for mark in re.findall(r"[§¶]\d+", passage.text) if not source.holds(mark)]
    return [value for value in invented if value not in draft.files]


def _meaning_change(draft: Draft, passage: Passage) -> str | None:
    """Describe how the passage provably differs in meaning from the units that it covers, or return None."""
    parsed = draft.parsed[passage]
    units = [draft.contract[unit] for unit in sorted(passage.units)]
    old_sentences = [unit.text for unit in units if unit.block.kind is Kind.TEXT]
    new_sentences: list[str] = []
    for block in parsed.blocks:
        if block.kind is Kind.TEXT:
            new_sentences += sentences(block.text)
    related_passages = [*parsed.parents, *_passages_sharing_units(draft, passage)]
    new_context = " ".join(other.text for other in related_passages)
    return altered_meaning(old_sentences, new_sentences, _source_context(units), new_context)


def _source_context(units: list[Unit]) -> str:
    """Return the text of the units' lead-ins and nearest headings, without duplicates."""
    lead_ins: list[Block] = []
    headings: list[Block] = []
    for unit in units:
        lead_ins += unit.block.ancestors()
        headings_above = unit.block.scope
        if len(headings_above) > 1:  # a lone heading is just the file's title
            headings.append(headings_above[-1])
    return " ".join(dict.fromkeys(block.text for block in lead_ins + headings))


def _passages_sharing_units(draft: Draft, passage: Passage) -> list[Passage]:
    """Return the other passages that cover one of this passage's units."""
    others = []
    for unit in sorted(passage.units):
        others += [other for other in draft.covering[unit] if other is not passage]
    return others


def _lost_anchor_faults(draft: Draft, linked: Collection[str]) -> Iterator[Fault]:
    """Yield a fault for each heading that is linked to but is no longer in the main file.

    `linked` holds the anchors that other files link to. The draft's own `#anchor` links count too.
    """
    needed_anchors = list(linked)
    for text in draft.files.values():
        needed_anchors += [link.anchor for link in links(text) if not link.path]
    lost_anchors = {normalised_anchor(anchor) for anchor in needed_anchors} - anchors(draft.files[MAIN])
    if not lost_anchors:
        return
    for unit in draft.contract.units:
        if unit.block.kind is Kind.HEADING and slug(unit.block.text) in lost_anchors:
            yield Fault(FaultKind.MISPLACED, "a link leads to this heading, so it stays word for word", unit.number)
