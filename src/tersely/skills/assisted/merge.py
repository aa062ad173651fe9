"""Zip-on-Write with a model: work new blocks into their neighbours, and touch nothing else."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from tersely.models import load_prompt
from tersely.skills.assisted import answers
from tersely.skills.assisted.audit import FaultKind, Panel, Question, joined, quoted
from tersely.skills.assisted.verify import altered_meaning
from tersely.skills.checks import exact
from tersely.skills.checks.words import words
from tersely.skills.parse.contract import Contract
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
    """Two calls, and two more if any merge is refused. No block is in two merges, so each stands or falls alone."""
    merges = Merges()
    numbers = {block: number for number, block in enumerate(contract.document.blocks, 1)}
    waiting = [block for block in new if _can_merge(contract, block)]
    for _ in range(_ROUNDS):
        if not waiting:
            break
        settled = {block for merge in merges.accepted for block in merge.blocks}
        older = [
            block for block in numbers if _can_merge(contract, block) and block not in new and block not in settled
        ]
        shown = {*waiting, *_neighbours(waiting, older), *(b for merge in merges.refused for b in merge.blocks)}
        answer = panel.write(_prompt(contract, numbers, shown, waiting, merges.refused), answers.Merged)
        by_number = {numbers[block]: block for block in shown}
        merges.conflicts += _conflicts(answer, by_number)
        proposed = _proposed(answer, by_number, waiting)
        merges.refused = _refusals(contract, proposed, panel)
        merges.accepted += [merge for merge in proposed if merge not in merges.refused]
        waiting = [block for merge in merges.refused for block in merge.blocks if block in new]
    return merges


def _can_merge(contract: Contract, block: Block) -> bool:
    units = contract.of_block[block]
    return block.kind is Kind.TEXT and not block.quoted and bool(units) and not units[0].locked


def _neighbours(new: Sequence[Block], older: Sequence[Block]) -> set[Block]:
    """For each new block, the older ones that hold the most of its rarer words."""
    vocabulary = {block: set(words(block.text)) for block in older}
    frequency = Counter(word for own in vocabulary.values() for word in own)
    found: set[Block] = set()
    for block in new:
        weights = {word: math.log(1 + len(older) / frequency[word]) for word in words(block.text) if frequency[word]}
        scores = {other: math.fsum(weights[word] for word in own & weights.keys()) for other, own in vocabulary.items()}
        found.update(other for other, score in Counter(scores).most_common(_NEIGHBOURS) if score)
    return found


def _prompt(
    contract: Contract, numbers: dict[Block, int], shown: set[Block], new: list[Block], refused: dict[Merge, str]
) -> str:
    lines = []
    for block in contract.with_context(contract.of_block[block][0].number for block in shown):
        if block in shown:
            lines.append(f"{block.prefix}#{numbers[block]}{' (new)' if block in new else ''} {block.text}")
        else:
            lines.append(contract.document.source(block))
    failures = [f"{[numbers[block] for block in merge.blocks]} {merge.text}\n  {why}" for merge, why in refused.items()]
    failed = quoted("refused merges, to be mended", "\n".join(failures)) if failures else ""
    return joined([load_prompt("skill_update"), quoted("entries", "\n".join(lines)), failed])


def _conflicts(answer: answers.Merged, by_number: dict[int, Block]) -> list[Note]:
    notes = []
    for conflict in answer.conflicts:
        named = [
            block
            for number, block in sorted(by_number.items())
            if str(number) in words(conflict.units.replace(",", " "))
        ]
        if len(named) > 1:
            quotes = [Quote(block.line, block.text) for block in named]
            notes.append(Note(NoteKind.CONFLICT, quotes[0], quotes[-1], conflict.note))
    return notes


def _proposed(answer: answers.Merged, by_number: dict[int, Block], new: Collection[Block]) -> list[Merge]:
    """The merges that are well formed and save tokens."""
    merges = []
    used: set[Block] = set()
    for proposal in answer.merges:
        blocks = [by_number[number] for number in dict.fromkeys(proposal.entries) if number in by_number]
        if not any(block in new for block in blocks) or not used.isdisjoint(blocks):
            continue
        text = squeezed(proposal.text.encode(errors="replace").decode().replace("\0", "")) or blocks[0].text
        if count(text) < sum(count(block.text) for block in blocks):
            merges.append(Merge(blocks, text))
            used.update(blocks)
    return merges


def _refusals(contract: Contract, merges: list[Merge], panel: Panel) -> dict[Merge, str]:
    problems = {merge: _problem(contract, merge) for merge in merges}
    refused = {merge: problem for merge, problem in problems.items() if problem}
    sound = [merge for merge in merges if merge not in refused]
    if not sound:
        return refused
    units = {merge: {unit.number for block in merge.blocks for unit in contract.of_block[block]} for merge in sound}
    homes = {merge.blocks[0]: f"¶{number} {merge.text}" for number, merge in enumerate(sound, 1)}
    blocks = contract.with_context(contract.of_block[home][0].number for home in homes)
    listing = "\n".join(
        block.prefix + homes[block] if block in homes else contract.document.source(block) for block in blocks
    )
    asked = set[int]().union(*units.values())
    verdicts = panel.audit(Question(contract, asked, listing, range(1, len(sound) + 1), len(sound)))
    for number, merge in enumerate(sound, 1):
        own = [fault for fault in verdicts.faults if fault.passage == number or fault.unit in units[merge]]
        notes = [fault.note or fault.kind for fault in own if fault.kind is not FaultKind.UNSURE or fault.note]
        if own:
            refused[merge] = "; ".join(notes) or "the audit is unsure"
        elif number not in verdicts.supported or not units[merge] <= verdicts.kept.keys():
            refused[merge] = "the audit gave no verdict on it"
        elif any(verdicts.kept[unit] - {number} for unit in units[merge]):
            refused[merge] = "part of it is covered only by another merge"
    return refused


def _problem(contract: Contract, merge: Merge) -> str | None:
    """What code can find wrong with a merge."""
    if any(block.leads or block.item is Item.STEP for block in merge.blocks[1:]):
        return "a step, or an entry with others under it, must keep its place"
    parsed = scan(merge.text).blocks
    if merge.text != merge.blocks[0].text and (parsed[0].kind is not Kind.TEXT or LIST_MARKER.match(merge.text)):
        return "the text must be one plain line"
    units = [unit for block in merge.blocks for unit in contract.of_block[block]]
    result = exact.Text(merge.text)
    gone = [
        value for unit in units for value in exact.missing_always(unit, result) + exact.missing_values(unit, result)
    ]
    if gone:
        return "must stay exactly: " + " ; ".join(gone)
    invented = exact.invented_values(merge.text, exact.Text("\n".join(block.text for block in merge.blocks)))
    if invented:
        return "not so in the entries: " + " ; ".join(invented)
    lead_ins = " ".join(above.text for block in merge.blocks for above in block.ancestors())
    return altered_meaning([unit.text for unit in units], sentences(merge.text), lead_ins, "")
