"""Have a model merge a skill's new blocks into similar older ones (Zip-on-Write). No other block is changed."""

from __future__ import annotations

import heapq
import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain

from tersely.models import load_prompt
from tersely.skills.assisted import answers
from tersely.skills.assisted.audit import Fault, FaultKind, Panel, Question, Verdicts, join_paragraphs, prompt_section
from tersely.skills.assisted.passages import without_invalid_characters
from tersely.skills.assisted.verify import altered_meaning
from tersely.skills.checks import exact
from tersely.skills.checks.words import words
from tersely.skills.parse.blocks import Block, Item, Kind
from tersely.skills.parse.contract import Contract, Unit
from tersely.skills.parse.inline import LIST_MARKER, sentences, squeezed
from tersely.skills.parse.scan import scan
from tersely.skills.report import Note, NoteKind, Quote
from tersely.support.tokens import count

_NEIGHBOURS = 4  # older blocks shown for each new one
_ROUNDS = 2  # the second is for the merges that were refused


@dataclass(frozen=True, eq=False)
class Merge:
    """One wording for one or more blocks, as the writer proposes it."""

    blocks: list[Block]  # the text replaces the first of these, and the others are removed
    text: str


@dataclass
class Merges:
    """What came of the writer's proposals."""

    accepted: list[Merge] = field(default_factory=list)
    refused: dict[Merge, str] = field(default_factory=dict)  # with the reason
    conflicts: list[Note] = field(default_factory=list)


def merge_new(contract: Contract, new: Collection[Block], panel: Panel) -> Merges:
    """Have the writer merge the new blocks with older ones, and check each merge. Refused merges get one more try."""
    panel.hide_secrets_of(contract.document.text)
    merges = Merges()
    older = [block for block in contract.document.blocks if _can_merge(contract, block) and block not in new]
    to_merge = [block for block in new if _can_merge(contract, block)]
    for _ in range(_ROUNDS):
        if not to_merge:
            break
        merges = _run_round(contract, to_merge, older, merges, panel)
        to_merge = [block for block in _blocks_of(merges.refused) if block in new]
    return merges


def _run_round(contract: Contract, new: list[Block], older: list[Block], earlier: Merges, panel: Panel) -> Merges:
    """Ask for merges of the new blocks once, and check them. Return the `earlier` rounds' results with this one's."""
    already_merged = set(_blocks_of(earlier.accepted))
    similar = _similar_blocks(new, [block for block in older if block not in already_merged])
    shown = _number_blocks(contract, [*new, *similar, *_blocks_of(earlier.refused)])
    answer = panel.ask_writer(_merge_prompt(contract, shown, new, earlier.refused), answers.Merged)

    block_by_number = {number: block for block, number in shown.items()}
    conflicts = _conflict_notes(answer, block_by_number)
    proposed = _usable_merges(answer, block_by_number, new)
    refused = _check_merges(contract, proposed, panel)
    accepted = [merge for merge in proposed if merge not in refused]
    return Merges(earlier.accepted + accepted, refused, earlier.conflicts + conflicts)


def _number_blocks(contract: Contract, blocks: list[Block]) -> dict[Block, int]:
    """Return the number by which the writer knows each of these blocks: its position in the file, from 1."""
    numbers = {block: number for number, block in enumerate(contract.document.blocks, 1)}
    return {block: numbers[block] for block in blocks}


def _blocks_of(merges: Iterable[Merge]) -> list[Block]:
    return list(chain.from_iterable(merge.blocks for merge in merges))


def _units_of(contract: Contract, merge: Merge) -> list[Unit]:
    return list(chain.from_iterable(contract.of_block[block] for block in merge.blocks))


def _with_context(contract: Contract, blocks: Iterable[Block]) -> list[Block]:
    """Return these blocks with their headings and lead-ins, in the order of the file."""
    return contract.with_context(contract.of_block[block][0].number for block in blocks)


def _can_merge(contract: Contract, block: Block) -> bool:
    """Return whether the block may be reworded: it is prose, and neither a quotation nor locked."""
    units = contract.of_block[block]
    return block.kind is Kind.TEXT and not block.quoted and bool(units) and not units[0].locked


def _similar_blocks(new: Sequence[Block], older: Sequence[Block]) -> set[Block]:
    """Return the few older blocks that are most similar to each new block.

    Two blocks are scored by the words that they share, and rarer words count for more (inverse document frequency).
    """
    vocabulary = {block: set(words(block.text)) for block in older}
    frequency = Counter(chain.from_iterable(vocabulary.values()))
    rarity = {word: math.log(1 + len(older) / blocks_with_it) for word, blocks_with_it in frequency.items()}
    found: set[Block] = set()
    for block in new:
        own_words = set(words(block.text))
        scores = {other: math.fsum(rarity[word] for word in own_words & vocabulary[other]) for other in older}
        closest = heapq.nlargest(_NEIGHBOURS, scores, key=lambda other: scores[other])
        found.update(other for other in closest if scores[other] > 0)
    return found


def _merge_prompt(contract: Contract, shown: dict[Block, int], new: list[Block], refused: dict[Merge, str]) -> str:
    """Build the writer's prompt: the `shown` blocks, numbered and under their headings, then any refused merges."""
    lines = []
    for block in _with_context(contract, shown):
        if block in shown:
            mark = " (new)" if block in new else ""
            lines.append(f"{block.prefix}#{shown[block]}{mark} {block.text}")
        else:
            lines.append(contract.document.source(block))
    failures = []
    for merge, why in refused.items():
        entries = [shown[block] for block in merge.blocks]
        failures.append(f"{entries} {merge.text}\n  {why}")
    failed = prompt_section("refused merges, to be mended", "\n".join(failures)) if failures else ""
    return join_paragraphs([load_prompt("skill_update"), prompt_section("entries", "\n".join(lines)), failed])


def _conflict_notes(answer: answers.Merged, by_number: dict[int, Block]) -> list[Note]:
    """Turn each conflict that the writer reports into a note that quotes its first and last block."""
    notes = []
    for conflict in answer.conflicts:
        listed = words(conflict.units.replace(",", " "))  # here `units` lists block numbers, as in "4, 17"
        named = [by_number[number] for number in sorted(by_number) if str(number) in listed]
        if len(named) > 1:
            quotes = [Quote(block.line, block.text) for block in named]
            notes.append(Note(NoteKind.CONFLICT, quotes[0], quotes[-1], conflict.note))
    return notes


def _usable_merges(answer: answers.Merged, by_number: dict[int, Block], new: Collection[Block]) -> list[Merge]:
    """Return the answer's merges that include a new block, share no block with an earlier merge, and save tokens."""
    merges = []
    used: set[Block] = set()
    for proposal in answer.merges:
        blocks = [by_number[number] for number in dict.fromkeys(proposal.entries) if number in by_number]
        holds_a_new_block = any(block in new for block in blocks)
        if not holds_a_new_block or used.intersection(blocks):
            continue
        # A proposal without text means that the first block already says it all.
        text = squeezed(without_invalid_characters(proposal.text)) or blocks[0].text
        if count(text) < sum(count(block.text) for block in blocks):
            merges.append(Merge(blocks, text))
            used.update(blocks)
    return merges


def _check_merges(contract: Contract, merges: list[Merge], panel: Panel) -> dict[Merge, str]:
    """Check the merges in code, then have the auditor check those that pass. Return each refused one with why."""
    problems = {merge: _problem_found_by_code(contract, merge) for merge in merges}
    refused = {merge: problem for merge, problem in problems.items() if problem}
    passed_code_checks = [merge for merge in merges if merge not in refused]
    if not passed_code_checks:
        return refused
    verdicts = panel.audit(_audit_question(contract, passed_code_checks))
    for passage, merge in enumerate(passed_code_checks, 1):
        units = {unit.number for unit in _units_of(contract, merge)}
        objection = _audit_objection(verdicts, passage, units)
        if objection:
            refused[merge] = objection
    return refused


def _audit_question(contract: Contract, merges: list[Merge]) -> Question:
    """Build the auditor's request. Each merge is one numbered passage, shown in the place that it would take."""
    passages = dict(enumerate(merges, 1))
    replacements = {merge.blocks[0]: f"¶{number} {merge.text}" for number, merge in passages.items()}
    lines = []
    for block in _with_context(contract, replacements):
        if block in replacements:
            lines.append(block.prefix + replacements[block])
        else:
            lines.append(contract.document.source(block))
    units: set[int] = set()
    for merge in merges:
        units.update(unit.number for unit in _units_of(contract, merge))
    return Question(contract, units, "\n".join(lines), list(passages), last_passage=len(passages))


def _audit_objection(verdicts: Verdicts, passage: int, units: set[int]) -> str | None:
    """Return why the auditor doesn't approve the numbered passage as a merge of these units, or None if it does."""
    faults = [fault for fault in verdicts.faults if fault.passage == passage or fault.unit in units]
    if faults:
        return _describe_faults(faults)
    if passage not in verdicts.supported or not units.issubset(verdicts.kept):
        return "the audit gave no verdict on it"
    for unit in units:
        other_passages = verdicts.kept[unit] - {passage}
        if other_passages:
            return "part of it is covered only by another merge"
    return None


def _describe_faults(faults: list[Fault]) -> str:
    """Join the faults' notes into one line. A fault without a note is described by its kind."""
    descriptions = []
    for fault in faults:
        if fault.note:
            descriptions.append(fault.note)
        elif fault.kind is not FaultKind.UNSURE:
            descriptions.append(fault.kind)
    return "; ".join(descriptions) or "the audit is unsure"


def _problem_found_by_code(contract: Contract, merge: Merge) -> str | None:
    """Run the checks that need no model on a merge. Return the first problem, or None."""
    first, *removed = merge.blocks
    if any(block.has_children or block.item is Item.STEP for block in removed):
        return "a step, or an entry with others under it, must keep its place"
    is_plain_line = scan(merge.text).blocks[0].kind is Kind.TEXT and not LIST_MARKER.match(merge.text)
    if merge.text != first.text and not is_plain_line:
        return "the text must be one plain line"
    units = _units_of(contract, merge)
    gone = _missing_literals(units, exact.Text(merge.text))
    if gone:
        return "must stay exactly: " + " ; ".join(gone)
    old_text = "\n".join(block.text for block in merge.blocks)
    invented = exact.invented_values(merge.text, exact.Text(old_text))
    if invented:
        return "not so in the entries: " + " ; ".join(invented)
    lead_ins = chain.from_iterable(block.ancestors() for block in merge.blocks)
    old_context = " ".join(above.text for above in lead_ins)
    return altered_meaning([unit.text for unit in units], sentences(merge.text), old_context, new_context="")


def _missing_literals(units: list[Unit], result: exact.Text) -> list[str]:
    """Return the units' commands, links, placeholders, code spans and numbers that the result lacks."""
    gone = []
    for unit in units:
        gone += exact.missing_always(unit, result) + exact.missing_values(unit, result)
    return gone
