"""SkillZip with a model: it proposes, the host checks each unit and decides, and a separate call audits."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import TypeVar

from pydantic import BaseModel

from tersely.models import Model, load_prompt
from tersely.skills import similar
from tersely.skills.audit import Finding
from tersely.skills.contract import Contract
from tersely.skills.proposals import Host, Proposal, SkillEdits, SkillLosses
from tersely.skills.render import Candidate, render
from tersely.skills.report import Change, Refusal, Report
from tersely.skills.scan import Block
from tersely.skills.select import select
from tersely.support.errors import AnswerPending, ModelError
from tersely.support.tokens import count

T = TypeVar("T", bound=BaseModel)

SMALL = 6_000  # tokens; a skill under this takes three calls at most
_PART = 8_000  # tokens in one request, unless a single section is longer
_LONGEST_PART = 12_000
_WORTH_REVISING = 1_000  # characters of draft


def compress(
    contract: Contract,
    model: Model,
    report: Report,
    *,
    focus: Collection[Block] | None = None,
    shown: list[Block] | None = None,
    neighbours: similar.Neighbours | None = None,
) -> Contract:
    """The contract of the shorter text. With `focus`, each edit must involve one of those blocks, and none is repaired.

    The model sees only `shown`, if given. If it fails on a part, that part stays as it is and `report.faults` says why.
    """
    host = Host(contract)
    patient = focus is None and count(contract.document.text) >= SMALL
    chosen: list[Candidate] = []
    waiting = []
    for blocks in _parts(shown or contract.blocks):
        try:
            chosen += _Part(host, blocks, model, report, focus).run(neighbours, second_audit=patient)
        except AnswerPending as pending:  # go on, so that the requests of all parts can be answered together
            waiting.append(str(pending))
        except ModelError as error:
            report.faults.append(str(error))
    if waiting:
        raise AnswerPending("\n".join(waiting))
    chosen = select(chosen)
    result = contract.edited(render(contract.document, chosen))
    if not chosen or _frame(result) != _frame(contract):
        report.refused += [Refusal("", "the edits would change headings, code or steps")] if chosen else []
        return contract
    report.changes += [Change.of(candidate, contract.document) for candidate in chosen]
    return result


def review(old: Contract, new: str, model: Model) -> list[Finding]:
    """What a model finds lost between any two texts."""
    units = {block.index: block for block in old.blocks if block.kind in ("text", "row")}
    losses = model.ask(_audit_prompt(_listing(old, old.blocks, units), new), SkillLosses).losses
    found = [(units.get(loss.unit), loss.what) for loss in losses]
    return [Finding("missing", block.line if block else 1, block.text if block else "", what) for block, what in found]


def _frame(contract: Contract) -> object:
    """All that no model's edit may change."""
    fixed = [(block.kind, block.text, block.scope) for block in contract.blocks if block.kind not in ("text", "row")]
    steps = [(block.kind, block.number) for block in contract.blocks if block.item == "step" or block.kind == "row"]
    return fixed, steps, {name for block in contract.blocks for name in block.ids}


def _parts(blocks: list[Block]) -> Iterator[list[Block]]:
    part: list[Block] = []
    size = 0
    for _, run in groupby(blocks, lambda block: block if block.kind == "heading" else block.section):
        section = [(block, count(block.text)) for block in run]
        if size > _PART // 8 and size + sum(tokens for _, tokens in section) > _PART:
            yield part
            part, size = [], 0
        for block, tokens in section:
            if size > _LONGEST_PART:
                yield part
                part, size = [], 0
            part.append(block)
            size += tokens
    yield part


def _listing(contract: Contract, blocks: list[Block], numbered: Collection[int]) -> str:
    """The blocks as a model sees them. Entry ids are left out, since the host carries them over."""
    lines = [f"(under: {' > '.join(blocks[0].scope)})"] if blocks and blocks[0].scope else []
    for block in blocks:
        shown = block.index in numbered
        lines.append(f"@{block.index} {block.written(block.text, ())}" if shown else contract.document.source(block))
    return "\n".join(lines)


def _audit_prompt(source: str, result: str) -> str:
    return f"{load_prompt('skill_audit')}\n<source>\n{source}\n</source>\n\n<result>\n{result}\n</result>"


class _Part:
    """A run of sections that fits one request."""

    def __init__(
        self, host: Host, blocks: list[Block], model: Model, report: Report, focus: Collection[Block] | None
    ) -> None:
        self.host, self.blocks, self.model, self.report, self.focus = host, blocks, model, report, focus
        self.units = {block.index: block for block in blocks if block.index in host.editable}
        self.disputed: set[Block] = set()
        self.listing = _listing(host.contract, blocks, self.units)

    def run(self, neighbours: similar.Neighbours | None, *, second_audit: bool) -> list[Candidate]:
        if not any(self.focus is None or block in self.focus for block in self.units.values()):
            return []
        proposals = self.propose(self.hints(neighbours), self.units.values())
        if self.focus is None:
            proposals = self.revised(proposals)
        passed, failed = self.audited([], self.settled(proposals))
        done = {block for proposal in passed for block in proposal.blocks}
        latest = {proposal.blocks[0]: proposal for proposal in proposals + failed if proposal.faults}
        if second_audit and (faulty := [p for p in latest.values() if done.isdisjoint(p.blocks)]):
            repairs = self.again("skill_repair", faulty, [block for p in faulty for block in p.blocks])
            again, still = self.audited(passed, self.settled(repairs))
            retried = {block for proposal in again + still for block in proposal.blocks}
            passed, failed = passed + again, still + [p for p in failed if retried.isdisjoint(p.blocks)]
        return [proposal.candidate for proposal in passed + self.settled(failed) if proposal.candidate]

    def ask(self, prompt: str, schema: type[T]) -> T:
        self.report.calls += 1
        return self.model.ask(prompt, schema)

    def hints(self, neighbours: similar.Neighbours | None) -> str:
        if self.focus is not None:
            new = [block for block in self.units.values() if block in self.focus]
            size, names = sum(len(block.text) for block in new), ", ".join(f"@{block.index}" for block in new)
            return (
                f"{load_prompt('skill_update')}\n"
                f"Only these units are new, and each edit must include one of them: {names}\n"
                f"The new units hold {size:,} characters. Aim to add {size * 45 // 100:,} or fewer."
            )
        blocks = [block for block in self.units.values() if block.kind == "text"]
        texts = [block.text for block in blocks]
        found = sorted({*similar.lexical_pairs(texts, 0.5), *(neighbours(texts) if neighbours else [])})
        pairs = [f"{blocks[a].index}+{blocks[b].index}" for a, b in found if blocks[a].scope == blocks[b].scope]
        size = sum(len(block.text) for block in self.units.values())
        budget = f"The units hold {size:,} characters. Aim for {size * 45 // 100:,} or fewer, but lose nothing for it."
        alike = f"These units look alike, though they may differ in what matters: {', '.join(pairs)}\n"
        return (alike if pairs else "") + budget

    def propose(self, closing: str, allowed: Iterable[Block], task: str = "") -> list[Proposal]:
        prompt = f"{load_prompt('skill_rewrite')}\n{task}\n<skill>\n{self.listing}\n</skill>\n\n{closing}".rstrip()
        answer = self.ask(prompt, SkillEdits)
        for conflict in answer.conflicts:
            if (a := self.units.get(conflict.first)) and (b := self.units.get(conflict.second)) and a is not b:
                self.report.notes.append(similar.Note("conflict", (a.line, b.line), (a.text, b.text), conflict.why))
                self.disputed |= {a, b}
        units = {block.index: block for block in allowed if block not in self.disputed}
        proposals = []
        for edit in answer.edits[: 2 * len(self.units)]:
            if not edit.units or not all(number in units for number in edit.units):
                self.report.refused.append(Refusal(edit.text, "it names a unit that is locked or in conflict"))
                continue
            blocks = [units[number] for number in sorted(set(edit.units))]
            if self.focus is None or any(block in self.focus for block in blocks):
                proposals.append(self.host.check(blocks, edit.text))
        return proposals

    def again(self, task: str, draft: list[Proposal], allowed: Iterable[Block], budget: str = "") -> list[Proposal]:
        """The model's answer to a list of earlier proposals and their faults. If it fails, the earlier ones stand."""
        listed = []
        for proposal in sorted(draft, key=lambda proposal: proposal.blocks[0].index):
            listed.append(f"units {[block.index for block in proposal.blocks]}: {proposal.text}")
            if budget and (size := len(proposal.text.split())) > 14:  # with only a total, a model skips most edits
                listed.append(f"  target: {size * 7 // 10} words, from {size}")
            if proposal.faults:
                listed.append(f"  refused: {'; '.join(proposal.faults)}")
        with contextlib.suppress(ModelError):
            return self.propose("\n".join([*listed, "", budget]), allowed, load_prompt(task))
        return []

    def revised(self, draft: list[Proposal]) -> list[Proposal]:
        """The draft and a second editor's proposals, which compete with it. A first pass stops well short."""
        size = sum(len(proposal.text) for proposal in draft)
        if size < _WORTH_REVISING and not any(proposal.faults for proposal in draft):
            return draft
        budget = f"The draft holds {size:,} characters. Aim for {size * 3 // 4:,} or fewer, but lose nothing for it."
        fresh = self.again("skill_revise", draft, self.units.values(), budget)
        # Where the second editor has an edit that is sound, it stands even if longer: it may restore something.
        redone = {block for proposal in fresh if not proposal.faults for block in proposal.blocks}
        return [proposal for proposal in draft if not redone.issuperset(proposal.blocks)] + fresh

    def settled(self, proposals: list[Proposal]) -> list[Proposal]:
        """The best set of sound proposals. Where a merge loses from only some units, those keep their source text."""
        sound = {}
        for proposal in proposals:
            self.report.refused += [Refusal(proposal.text, "; ".join(proposal.faults))] if proposal.faults else []
            usable = self.host.without(proposal, proposal.uncovered) if proposal.uncovered else proposal
            if usable and usable.candidate and self.disputed.isdisjoint(usable.blocks):
                sound[usable.candidate] = usable
        return [sound[candidate] for candidate in select(list(sound))]

    def audited(self, passed: list[Proposal], trial: list[Proposal]) -> tuple[list[Proposal], list[Proposal]]:
        """Of `trial`, the proposals in which a separate call finds no loss, and the others with their faults."""
        if not trial:
            return [], []
        contract = self.host.contract
        edits = {b: new for p in passed + trial if p.candidate for b, new in p.candidate.edits.items()}
        result = "\n".join(filter(None, (edits.get(block, contract.document.source(block)) for block in self.blocks)))
        owners = {block.index: proposal for proposal in trial for block in proposal.blocks}
        losses = self.ask(_audit_prompt(_listing(contract, self.blocks, owners), result), SkillLosses).losses
        if any(loss.unit not in owners for loss in losses):
            raise ModelError("the audit reports a loss that it does not tie to a changed unit")
        good, bad = [], []
        for proposal in trial:
            if own := [loss for loss in losses if owners[loss.unit] is proposal]:
                faults = [f"audit: @{loss.unit} {loss.kind}: {loss.what}" for loss in own]
                missing = [self.units[loss.unit] for loss in own] if all(x.kind == "missing" for x in own) else []
                bad.append(replace(proposal, faults=faults, uncovered=missing, candidate=None))
            else:
                good.append(proposal)
        return good, bad
