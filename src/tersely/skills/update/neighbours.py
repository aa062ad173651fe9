"""What the skill already says on the subject of each new unit: restatements, contradictions and likely partners."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection
from itertools import starmap, takewhile
from math import log

from tersely.skills import facts, similar
from tersely.skills.contract import Claim, Contract, Words, key, wording_of
from tersely.skills.library.conditions import conditions, names_a_case
from tersely.skills.local import is_condition, part_of
from tersely.skills.prose import DEPENDENT, split_guard
from tersely.skills.scan import Block
from tersely.skills.update.sidecar import Sidecar

_NEAREST = 5
_ELSEWHERE = 0.7  # the share of its words that a unit under another heading must have in common


def find_neighbours(contract: Contract, index: Sidecar, new: Collection[Block]) -> dict[Block, list[Block]]:
    """For each new unit, those that share its guard or most of its rarer words. `index` describes `contract`."""
    entries, blocks = index.contract, contract.blocks
    wanted = {term for block in new for term in entries[block.index].terms.split()}
    holders: dict[str, list[int]] = defaultdict(list)
    guarded: dict[tuple[int, str], list[int]] = defaultdict(list)
    for number, entry in enumerate(entries):
        for term in wanted.intersection(entry.terms.split()):
            holders[term].append(number)
        if entry.guard:
            guarded[entry.scope, entry.guard.lower()].append(number)
    found = {}
    for block in new:
        entry = entries[block.index]
        weights = {term: log(1 + len(entries) / len(holders[term])) for term in entry.terms.split()}
        scores: Counter[int] = Counter()
        for term in heapq.nlargest(12, weights, key=weights.__getitem__):
            scores.update(dict.fromkeys(holders[term][-200:], round(100 * weights[term])))
        own = scores.pop(block.index, 0)
        ranked = sorted(scores, key=lambda n: (-scores[n], entries[n].size, n))
        near = [n for n in ranked if entries[n].scope == entry.scope][:_NEAREST]
        near += [n for n in ranked[:20] if entries[n].scope != entry.scope and scores[n] >= _ELSEWHERE * own]
        near += guarded[entry.scope, entry.guard.lower()][-_NEAREST * 2 :]
        found[block] = [blocks[number] for number in dict.fromkeys(near) if number != block.index]
    return found


def conflicts(contract: Contract, index: Sidecar, neighbours: dict[Block, list[Block]]) -> list[similar.Note]:
    """Statement by statement, since the rule that a patch contradicts may have been merged with others."""
    involved = {*neighbours, *(block for near in neighbours.values() for block in near)}
    said: dict[Block, list[tuple[str, frozenset[str]]]] = defaultdict(list)
    for claim in part_of(contract, list(involved)).claims:
        stated = index.contract[claim.block.index].type not in ("evidence", "residual") and not claim.block.leads
        if stated and claim.block.kind == "text" and not claim.implied:
            said[claim.block].append((claim.text, frozenset(facts.stems(claim.text))))
    notes = []
    pairs = {tuple(sorted([a, b], key=lambda block: block.index)) for a, near in neighbours.items() for b in near}
    for first, second in sorted(pairs, key=lambda pair: (pair[1].index, pair[0].index)):
        nested = all(a == b for a, b in zip(first.scope, second.scope, strict=False))
        if nested and _cases(first) == _cases(second) and not first.item == second.item == "step":
            alike = [
                (a, b) for a, one in said[first] for b, two in said[second] if len(one ^ two) <= len(one & two) + 1
            ]
            if clash := next(filter(None, starmap(similar.contradiction, alike)), ""):
                notes.append(similar.Note("conflict", (first.line, second.line), (first.text, second.text), clash))
    return notes


def _cases(block: Block) -> list[Words]:
    """Its conditions, but for a paragraph that may only describe the list: a doubtful conflict is worth a note."""
    return [key(lead.text) for lead in block.ancestors() if is_condition(lead) or names_a_case(lead.text)]


def rival_steps(contract: Contract, added: list[Block]) -> list[similar.Note]:
    """For each new list of steps, the first that differs from an older step of the same number, in the same place."""
    new = {block for block in added if block.item == "step"}
    older = [block for block in contract.blocks if block.item == "step" and block not in new] if new else []
    places = {(block.scope, conditions(block), block.number): block for block in older}
    notes: dict[int, similar.Note] = {}
    for step in sorted(new, key=lambda block: block.index):
        other = places.get((step.scope, conditions(step), step.number))
        if other and other.group != step.group and key(other.text) != key(step.text):
            detail = f"two lists differ at step {step.number}"
            note = similar.Note("conflict", (other.line, step.line), (other.text, step.text), detail)
            notes.setdefault(step.group, note)
    return list(notes.values())


def restatements(
    contract: Contract, neighbours: dict[Block, list[Block]], new: Collection[Block]
) -> dict[Block, Block]:
    """Each key of `neighbours` that an older unit says in full, under the same conditions, with that unit."""
    older = [block for block in dict.fromkeys(b for near in neighbours.values() for b in near) if block not in new]
    said: dict[Block, list[Claim]] = defaultdict(list)
    for claim in part_of(contract, [*older, *neighbours]).claims:
        said[claim.block].append(claim)
    found = {}
    for block, near in neighbours.items():
        claims = [claim for claim in said[block] if not claim.implied]
        for other in (other for other in near if claims and other not in new and other.item != "step"):
            held = {(claim.key, claim.scope) for claim in said[other]}
            if not held.issuperset((claim.key, claim.scope) for claim in claims) or conditions(other) != conditions(
                block
            ):
                continue
            # A later sentence of a rule may hold only in the case that an earlier one sets up.
            first = [said[other][0], *takewhile(lambda claim: claim.implied, said[other][1:])]
            opens = claims[0].key in [claim.key for claim in first] or split_guard(claims[0].text)[0]
            if opens and set(block.ids) <= set(other.ids):
                found[block] = other
                break
    return found


def twins(contract: Contract, wanted: list[Block], new: Collection[Block]) -> dict[Block, Block]:
    """For each of `wanted`, an older block that is the same, in the same place. Empty unless all have one."""

    def identity(block: Block) -> object:
        return block.kind, wording_of(block), block.number, conditions(block)

    def follows_alike(block: Block, other: Block) -> bool:
        before, theirs = contract.blocks[block.index - 1], contract.blocks[other.index - 1]
        tied = DEPENDENT.match(block.text) or (before in wanted and block.item and before.group == block.group)
        return not tied or identity(before) == identity(theirs)

    older: dict[object, list[Block]] = defaultdict(list)
    for block in contract.blocks:
        if block not in new:
            older[block.scope, block.kind, block.ids].append(block)
    found = {}
    for block in wanted:
        same = (other for other in older[block.scope, block.kind, block.ids] if identity(other) == identity(block))
        if not (twin := next((other for other in same if follows_alike(block, other)), None)):
            return {}
        found[block] = twin
    return found
