"""Zip-on-Write with a model: work new blocks into their neighbours, and touch nothing else."""

from __future__ import annotations

import heapq
import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain

from tersely.models import load_prompt
from tersely.skills.assisted import answers
from tersely.skills.assisted.audit import FaultKind, Panel, Question, Verdicts, joined, quoted
from tersely.skills.assisted.draft import savable
from tersely.skills.assisted.verify import altered_meaning
from tersely.skills.checks import exact
from tersely.skills.checks.words import words
from tersely.skills.parse.contract import Contract, Unit
from tersely.skills.parse.inline import LIST_MARKER, sentences, squeezed
from tersely.skills.parse.scan import Block, Item, Kind, scan
from tersely.skills.report import Note, NoteKind, Quote
from tersely.support.tokens import count

_NEIGHBOURS = 4  # older blocks shown for each new one
_ROUNDS = 2  # the second is for the merges that were refused


@dataclass(frozen=True, eq=False)
class Merge:
    blocks: list[Block]  # the first is the one whose place the text takes
    text: str


@dataclass
class Merges:
    accepted: list[Merge] = field(default_factory=list)
    refused: dict[Merge, str] = field(default_factory=dict)  # with why
    conflicts: list[Note] = field(default_factory=list)


def merge_new(contract: Contract, new: Collection[Block], panel: Panel) -> Merges:
    """Have the writer merge the new blocks with older ones, and the auditor judge each merge by itself."""
    merges = Merges()
    numbers = {block: number for number, block in enumerate(contract.document.blocks, 1)}
    older = [block for block in numbers if _can_merge(contract, block) and block not in new]
    waiting = [block for block in new if _can_merge(contract, block)]
    for _ in range(_ROUNDS):
        if not waiting:
            break
        settled = set(_blocks_of(merges.accepted))
        neighbours = _neighbours(waiting, [block for block in older if block not in settled])
        shown = {block: numbers[block] for block in [*waiting, *neighbours, *_blocks_of(merges.refused)]}
        answer = panel.write(_prompt(contract, shown, waiting, merges.refused), answers.Merged)
        by_number = {number: block for block, number in shown.items()}
        merges.conflicts += _conflicts(answer, by_number)
        proposed = _proposed(answer, by_number, waiting)
        merges.refused = _refusals(contract, proposed, panel)
        merges.accepted += [merge for merge in proposed if merge not in merges.refused]
        waiting = [block for block in _blocks_of(merges.refused) if block in new]
    return merges


def _blocks_of(merges: Iterable[Merge]) -> list[Block]:
    return list(chain.from_iterable(merge.blocks for merge in merges))


def _units_of(contract: Contract, merge: Merge) -> list[Unit]:
    return list(chain.from_iterable(contract.of_block[block] for block in merge.blocks))


def _with_context(contract: Contract, blocks: Iterable[Block]) -> list[Block]:
    """These blocks with their headings and lead-ins, in the order of the file."""
    return contract.with_context(contract.of_block[block][0].number for block in blocks)


def _can_merge(contract: Contract, block: Block) -> bool:
    """Whether the block is prose of the skill's own that may be reworded."""
    units = contract.of_block[block]
    return block.kind is Kind.TEXT and not block.quoted and bool(units) and not units[0].locked


def _neighbours(new: Sequence[Block], older: Sequence[Block]) -> set[Block]:
    """For each new block, the older ones that hold the most of its rarer words."""
    vocabulary = {block: set(words(block.text)) for block in older}
    frequency = Counter(chain.from_iterable(vocabulary.values()))
    rarity = {word: math.log(1 + len(older) / blocks_with_it) for word, blocks_with_it in frequency.items()}
    found: set[Block] = set()
    for block in new:
        own_words = set(words(block.text))
        scores = {other: math.fsum(rarity[word] for word in own_words & vocabulary[other]) for other in older}
        closest = heapq.nlargest(_NEIGHBOURS, scores, key=lambda other: scores[other])
        found.update(other for other in closest if scores[other])
    return found


def _prompt(contract: Contract, shown: dict[Block, int], new: list[Block], refused: dict[Merge, str]) -> str:
    """The writer's request: the shown blocks with their numbers, under their headings, and the refused merges."""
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
    failed = quoted("refused merges, to be mended", "\n".join(failures)) if failures else ""
    return joined([load_prompt("skill_update"), quoted("entries", "\n".join(lines)), failed])


def _conflicts(answer: answers.Merged, by_number: dict[int, Block]) -> list[Note]:
    """A note for each conflict that the writer reports, which quotes the first and the last block named."""
    notes = []
    for conflict in answer.conflicts:
        listed = words(conflict.units.replace(",", " "))
        named = [by_number[number] for number in sorted(by_number) if str(number) in listed]
        if len(named) > 1:
            quotes = [Quote(block.line, block.text) for block in named]
            notes.append(Note(NoteKind.CONFLICT, quotes[0], quotes[-1], conflict.note))
    return notes


def _proposed(answer: answers.Merged, by_number: dict[int, Block], new: Collection[Block]) -> list[Merge]:
    """The answer's merges that hold a new block, share none with an earlier merge, and save tokens."""
    merges = []
    used: set[Block] = set()
    for proposal in answer.merges:
        blocks = [by_number[number] for number in dict.fromkeys(proposal.entries) if number in by_number]
        holds_a_new_block = any(block in new for block in blocks)
        if not holds_a_new_block or used.intersection(blocks):
            continue
        text = squeezed(savable(proposal.text)) or blocks[0].text  # no text means that the first stays as it is
        if count(text) < sum(count(block.text) for block in blocks):
            merges.append(Merge(blocks, text))
            used.update(blocks)
    return merges


def _refusals(contract: Contract, merges: list[Merge], panel: Panel) -> dict[Merge, str]:
    """The merges that code or else the audit refuses, each with why."""
    problems = {merge: _problem(contract, merge) for merge in merges}
    refused = {merge: problem for merge, problem in problems.items() if problem}
    sound = [merge for merge in merges if merge not in refused]
    if not sound:
        return refused
    verdicts = panel.audit(_question(contract, sound))
    for passage, merge in enumerate(sound, 1):
        units = {unit.number for unit in _units_of(contract, merge)}
        objection = _objection(verdicts, passage, units)
        if objection:
            refused[merge] = objection
    return refused


def _question(contract: Contract, merges: list[Merge]) -> Question:
    """The audit of these merges. Each is one passage, shown in the place that it would take."""
    passages = dict(enumerate(merges, 1))
    replacements = {merge.blocks[0]: f"¶{number} {merge.text}" for number, merge in passages.items()}
    lines = []
    for block in _with_context(contract, replacements):
        lines.append(block.prefix + replacements[block] if block in replacements else contract.document.source(block))
    units: set[int] = set()
    for merge in merges:
        units.update(unit.number for unit in _units_of(contract, merge))
    return Question(contract, units, "\n".join(lines), list(passages), last_passage=len(passages))


def _objection(verdicts: Verdicts, passage: int, units: set[int]) -> str | None:
    """Why the audit does not approve the passage as a merge of these units. None if it does."""
    faults = [fault for fault in verdicts.faults if fault.passage == passage or fault.unit in units]
    if faults:
        notes = [fault.note or fault.kind for fault in faults if fault.note or fault.kind is not FaultKind.UNSURE]
        return "; ".join(notes) or "the audit is unsure"
    if passage not in verdicts.supported or not units.issubset(verdicts.kept):
        return "the audit gave no verdict on it"
    if any(verdicts.kept[unit] - {passage} for unit in units):
        return "part of it is covered only by another merge"
    return None


def _problem(contract: Contract, merge: Merge) -> str | None:
    """What code can find wrong with a merge."""
    kept, *absorbed = merge.blocks
    if any(block.leads or block.item is Item.STEP for block in absorbed):
        return "a step, or an entry with others under it, must keep its place"
    is_plain_line = scan(merge.text).blocks[0].kind is Kind.TEXT and not LIST_MARKER.match(merge.text)
    if merge.text != kept.text and not is_plain_line:
        return "the text must be one plain line"
    units = _units_of(contract, merge)
    gone = _missing_literals(units, exact.Text(merge.text))
    if gone:
        return "must stay exactly: " + " ; ".join(gone)
    invented = exact.invented_values(merge.text, exact.Text("\n".join(block.text for block in merge.blocks)))
    if invented:
        return "not so in the entries: " + " ; ".join(invented)
    lead_ins = chain.from_iterable(block.ancestors() for block in merge.blocks)
    old_context = " ".join(above.text for above in lead_ins)
    return altered_meaning([unit.text for unit in units], sentences(merge.text), old_context, new_context="")


def _missing_literals(units: list[Unit], result: exact.Text) -> list[str]:
    """The units' commands, links, placeholders, code spans and numbers that the result lacks."""
    gone = []
    for unit in units:
        gone += exact.missing_always(unit, result) + exact.missing_values(unit, result)
    return gone
