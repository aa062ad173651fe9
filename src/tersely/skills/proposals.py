"""What a model may propose, and the host's check of each proposal. Nothing here trusts the model."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Literal

from pydantic import BaseModel

from tersely.skills import facts, forms
from tersely.skills.candidates import is_pinned, wraps_a_literal
from tersely.skills.contract import Contract
from tersely.skills.prose import LITERAL, is_broken
from tersely.skills.render import Candidate, Operation, merge
from tersely.skills.scan import Block, is_label, scan
from tersely.skills.scopes import Sections, is_portable
from tersely.skills.similar import contradiction
from tersely.skills.wording import cells
from tersely.support.secrets import MASK, has_secret

_MOST_UNITS = 40


class Edit(BaseModel):
    units: list[int]
    type: Literal["interface", "workflow", "tool", "rule", "output", "evidence"]
    text: str


class Conflict(BaseModel):
    first: int
    second: int
    why: str


class SkillEdits(BaseModel):
    edits: list[Edit]
    conflicts: list[Conflict] = []


class Loss(BaseModel):
    unit: int
    kind: Literal["missing", "changed"]
    what: str


class SkillLosses(BaseModel):
    losses: list[Loss]


@dataclass(eq=False)
class Proposal:
    blocks: list[Block]  # in source order
    text: str
    faults: list[str] = field(default_factory=list)
    uncovered: list[Block] = field(default_factory=list)  # if the only faults are losses: the blocks that have them
    candidate: Candidate | None = None  # set when there is no fault


class Host:
    def __init__(self, contract: Contract) -> None:
        self.contract = contract
        self.sections = Sections(contract)
        self.pinned = is_pinned(contract)
        self.editable = {unit.block.index: unit.block for unit in contract.units if not unit.locked}
        for block in list(self.editable.values()):
            source = contract.document.source(block)
            # The model sees secrets masked, so it could not write them back.
            if has_secret(source) or wraps_a_literal(source) or forms.is_reference(block.text):
                del self.editable[block.index]

    def check(self, blocks: list[Block], text: str, restored: Sequence[Block] = ()) -> Proposal:
        """`restored` are blocks that the text also draws on, but that stay as they are."""
        text = " ".join(text.split("\n")).strip()
        proposal = Proposal(blocks, text)
        if len(blocks) > _MOST_UNITS or len(text) > sum(2 * len(block.text) + 20 for block in blocks):
            proposal.faults = ["it is no shorter, or merges too many units"]
            return proposal
        candidate = self._placed(blocks, text)
        if isinstance(candidate, str):
            proposal.faults = [candidate]
            return proposal
        sources = [block.text for block in [*blocks, *restored]]
        proposal.faults = [*_misshapen(blocks[0], text), *_unmergeable(sources), *facts.invented(sources, text)]
        proposal.faults += self._other_step(blocks[0], text)
        sound = not proposal.faults
        for block in blocks:
            above = " ".join([*block.scope, *(lead.text for lead in block.ancestors())])
            if lost := _lost(block, text, above):
                proposal.faults.append(f"@{block.index} loses {', '.join(lost)}")
                proposal.uncovered += [block] if sound else []
        if not proposal.faults:
            proposal.candidate = candidate.priced(self.contract.document)
        return proposal

    def without(self, proposal: Proposal, restored: list[Block]) -> Proposal | None:
        """The proposal for its other blocks only, so that `restored` keep their source text."""
        rest = [block for block in proposal.blocks if block not in restored]
        if not rest or (narrower := self.check(rest, proposal.text, restored)).faults:
            return None
        return narrower

    def _other_step(self, block: Block, text: str) -> list[str]:
        """Steps often share their words, so a step's text can pass for a rewording of its neighbour."""
        if block.item != "step":
            return []
        near = self.contract.blocks[max(0, block.index - 50) : block.index + 50]
        steps = [other for other in near if other.item == "step" and other.group == block.group]
        closest = min([block, *steps], key=lambda step: facts.novelty(step.text, text) + facts.novelty(text, step.text))
        return [] if closest is block else [f"it says what step {closest.number} says"]

    def _placed(self, blocks: list[Block], text: str) -> Candidate | str:
        """The edit that puts the text where it holds for all its units and no others, or why there is none."""
        first, *others = blocks
        if not others:
            return merge("wording", blocks, text)
        if any(block.kind == "row" or block.item == "step" or self.pinned(block) for block in blocks):
            return "steps, table rows and counted items can't be merged"
        operation: Operation = "exception" if re.search(r"(?i)\b(?:except|unless|otherwise)\b", text) else "share"
        adjacent = blocks[-1].index - first.index == len(others)
        if adjacent and not any(block.prefix or block.parent is not first.parent for block in blocks):
            return merge(operation, blocks, text)  # consecutive paragraphs
        if any(block.leads for block in blocks):
            return "a line that introduces others can't be merged"
        if len({(block.section, block.scope, _condition(block)) for block in blocks}) == 1:
            if not adjacent and any(self.contract.units[block.index].type == "workflow" for block in blocks):
                return "its units are in a workflow, where only neighbours can merge"
            return merge(operation, blocks, text)
        if all(map(is_portable, blocks)):
            # The text reaches further than each copy did, so it may say nothing that one of them does not.
            nested = all(block.scope[: len(first.scope)] == first.scope for block in others)
            sources = [first] if nested else blocks
            if not any(facts.lost(text, block.text) or facts.novelty(block.text, text) > 0.2 for block in sources):
                lifted = merge("lift", blocks, text) if nested else self.sections.lift([blocks], [text])
                if lifted:
                    return lifted
        return "its units stand under different headings or lead-ins"


def _condition(block: Block) -> Block | None:
    parent = block.parent
    return parent if parent and (parent.prefix or is_label(parent.text)) else None


def _lost(block: Block, text: str, above: str) -> list[str]:
    pairs = zip(cells(block.text), cells(text), strict=False) if block.kind == "row" else [(block.text, text)]
    return [fault for old, new in pairs for fault in facts.lost(old, new, above) + facts.reordered(old, new)]


def _misshapen(block: Block, text: str) -> list[str]:
    if not text or MASK in text or re.search(r"[\x00-\x08\x0b-\x1f\ud800-\udfff]|^@\d", text) or is_broken(text):
        return ["the text is empty or malformed"]
    parsed = scan(text).blocks
    if len(parsed) != 1 or parsed[0].kind != "text" or parsed[0].text != text:
        return ["the text must be one plain line, with no list marker, heading mark or id"]
    if block.kind == "row" and len(cells(text)) != len(cells(block.text)):
        return ["the row has another number of cells"]
    if block.leads and block.text.rstrip("* ").endswith((":", "：")) and not text.rstrip("* ").endswith((":", "：")):
        return ["a lead-in must keep its colon"]
    if (box := re.match(r"\[[ xX]\] ", block.text)) and not text.startswith(box[0]):
        return ["a checklist item must keep its box"]
    return []


def _unmergeable(sources: list[str]) -> list[str]:
    faults = [f"its units conflict: {clash}" for a, b in combinations(sources, 2) if (clash := contradiction(a, b))]
    for first, second in combinations(map(_calls, sources), 2):
        differ = [tool for tool in first if tool in second and first[tool].isdisjoint(second[tool])]
        faults += [f"its units use {tool} with different arguments" for tool in differ]
    return faults


def _calls(text: str) -> dict[str, set[str]]:
    """The arguments of each command or function that the text shows in use."""
    calls = defaultdict(set)
    spans = [match[0].strip("` ") for match in LITERAL.finditer(text) if match["ticks"]]
    for span in [*spans, *re.findall(r"\b[\w.]{1,80}\([^()]{1,200}\)", text)]:
        if call := re.fullmatch(r"([\w./-]+)(\(.+\)| .+)", span):
            calls[call[1]].add(call[2])
    return calls
