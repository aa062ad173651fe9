"""Fit new units into a skill by the cheapest of the four operations, looking only at their neighbours."""

from __future__ import annotations

from itertools import accumulate, takewhile, zip_longest
from typing import TYPE_CHECKING

from tersely.skills import candidates, offline, pipeline
from tersely.skills.contract import Contract, is_standing
from tersely.skills.library.conditions import reading
from tersely.skills.local import Excerpt, Local, parsed
from tersely.skills.render import Candidate, render
from tersely.skills.report import Change
from tersely.skills.scan import Block
from tersely.skills.update.draft import Draft
from tersely.skills.update.neighbours import conflicts, find_neighbours, restatements, rival_steps, twins
from tersely.skills.update.report import Outcome, UpdateReport, is_unit, trace
from tersely.skills.update.sidecar import Sidecar, name
from tersely.support.tokens import estimate

if TYPE_CHECKING:
    from tersely.models import Model

_REQUEST = 6000  # tokens of a patch and its neighbours that a model is shown


class Integration:
    """One update. `index` describes `draft`; `added` and `changed` are blocks of it."""

    def __init__(
        self, draft: Contract, index: Sidecar, added: list[Block], changed: list[Block], report: UpdateReport
    ) -> None:
        self.draft, self.index, self.added, self.changed, self.report = draft, index, added, changed, report
        neighbours = self.neighbours = find_neighbours(draft, index, [*added, *changed])
        report.notes = conflicts(draft, index, neighbours) + rival_steps(draft, added)
        self.fixed = {*index.typed, *(text for note in report.notes for text in note.texts)}
        self.near = {*added, *(block for each in added for block in neighbours[each])}
        self.known = {block.text for block in draft.blocks}
        self.absorbed: dict[Block, Block] = {}
        self.contract = self.around(draft)
        self.movable = candidates.movable(self.contract)
        self.new = added

    def around(self, contract: Contract) -> Contract:
        """With all locked but the new units, their neighbours and what has become of them."""
        near = {block.text for block in self.near}
        closed = (self.known - near) | self.fixed
        return Local(contract, lambda block: block.text in closed)

    def absorb(self, draft: Draft) -> None:
        """Drop the new rules and table rows that the skill says already, or all of the patch if it has the rest."""
        free, added = set(self.movable), set(self.added)
        alone = [b for b in self.added if b in free or b in draft.unattached or (b.kind == "row" and not b.leads)]
        found = restatements(self.draft, {block: self.neighbours[block] for block in alone}, added)
        found |= twins(
            self.draft, [block for block in draft.added if block not in found and block.kind != "break"], added
        )
        # Among new actions, one that the skill has already may be meant to be done again.
        acting = {b.group for b in self.added if b.kind == "text" and b not in found and not is_standing(b)}
        self.absorbed = {
            b: old for b, old in found.items() if b.kind != "text" or b.group not in acting or is_standing(b)
        }
        if not self.absorbed:
            return
        gone = set(self.absorbed)
        for header in {row.parent for row in gone if row.kind == "row" and row.parent and row.parent.kind == "row"}:
            if header in added and gone.issuperset(block for block in self.added if block.parent is header):
                gone |= {header, self.draft.blocks[header.index + 1]}  # no table is left without rows
        for block in self.added:  # a break that only set such rules apart goes with them
            if block.kind == "break":
                run = [*takewhile(lambda b: b in added and b.kind != "heading", self.draft.blocks[block.index + 1 :])]
                gone |= {block} if run and gone.issuperset(run) else set()
        removal = Candidate("share", dict.fromkeys(gone, "")).priced(self.draft.document)
        rest = parsed(render(self.draft.document, [removal]))
        kept = [block for block in self.draft.blocks if block not in gone]
        if [block.text for block in kept] != [block.text for block in rest.blocks]:  # its neighbours would run together
            self.absorbed = {}
            return
        self.report.changes.append(Change.of(removal, self.draft.document))
        self.new = [block for old, block in zip(kept, rest.blocks, strict=True) if old in added]
        self.contract = self.around(rest)
        self.movable = [block for old, block in zip(kept, rest.blocks, strict=True) if old in free]

    def locally(self, model: Model | None) -> Contract:
        """All the ways to write a new unit compete in one selection, and the one that adds the fewest tokens wins."""
        contract, new = self.contract, set(self.new)
        if not new:
            return contract
        proposed = [
            *candidates.wordings(contract),
            *offline.structural(contract),
            *candidates.exceptions(self.movable),
        ]
        older = {block.text for block in contract.blocks if block not in new}
        contract = self.applied([candidate for candidate in proposed if not new.isdisjoint(candidate.edits)])
        if not model:
            return contract
        from tersely.skills import assisted

        focus = [block for block in contract.blocks if block.text not in older]
        near = self.nearest(max(_REQUEST // 4, _REQUEST - sum(estimate(block.text) for block in focus)))
        shown = _with_context(contract, [*focus, *(b for b in contract.blocks if (b.scope, b.text) in near)])
        return assisted.compress(contract, model, self.report, focus=set(focus), shown=shown) if focus else contract

    def applied(self, proposed: list[Candidate]) -> Contract:
        """The audit reads the units in play. All others must be there word for word, under the same conditions."""
        blocks = self.contract.blocks
        in_play = {block.text for candidate in proposed for block in [*candidate.edits, *candidate.needs]}
        in_play |= {block.text for block in [*self.near, *(b for b in blocks if b.kind != "text" or b.leads)]}
        before, done = Excerpt(self.contract, self.known - in_play), len(self.report.changes)
        after = offline.apply(before, proposed, self.report)
        if isinstance(after, Excerpt) and [*map(reading, after.rest())] == [*map(reading, before.rest())]:
            return after.whole
        del self.report.changes[done:]
        return self.contract

    def nearest(self, tokens: int) -> set[tuple[tuple[str, ...], str]]:
        """The closest neighbour of each new unit, then the next closest, as far as they fit."""
        ranked = zip_longest(*(self.neighbours[block] for block in self.added if block not in self.absorbed))
        blocks = [*dict.fromkeys(block for rank in ranked for block in rank if block and block not in self.added)]
        sizes = accumulate(self.index.contract[block.index].size for block in blocks)
        return {name(block) for block, size in zip(blocks, sizes, strict=True) if size <= tokens}

    def repack(self, model: Model | None) -> Contract:
        return pipeline.compress(Local(self.contract, lambda block: block.text in self.fixed), self.report, model)

    def outcomes(self) -> list[Outcome]:
        source = self.draft.document.source
        changes = self.report.changes[bool(self.absorbed) :]
        lines = {line for block in self.added for line in source(block).split("\n")}
        lines |= {change.after for change in changes if change.before in lines}
        found = {block: Outcome("keep", block.scope, block.text, source(block)) for block in self.changed}
        for block in self.added:
            action, result = trace(source(self.absorbed.get(block, block)), changes, lines)
            found[block] = Outcome("absorb" if block in self.absorbed else action, block.scope, block.text, result)
        return [found[block] for block in sorted(filter(is_unit, found), key=lambda block: block.index)]


def _with_context(contract: Contract, blocks: list[Block]) -> list[Block]:
    """The blocks in order, with the headings, tags and lead-ins that govern them."""
    shown = set()
    for block in blocks:
        shown |= {block, *block.ancestors()}
        above = block.opener
        while above:
            shown.add(above)
            above = above.opener
    return [block for block in contract.blocks if block in shown]
