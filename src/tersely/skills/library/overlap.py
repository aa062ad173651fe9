"""Remove from a reference what the skill's always-loaded file already says."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

from tersely.skills.candidates import movable
from tersely.skills.contract import Contract, Words, key
from tersely.skills.files import like, normalise
from tersely.skills.library.conditions import conditions, holds_anywhere, sets_scope
from tersely.skills.library.links import slug
from tersely.skills.local import is_general
from tersely.skills.render import Candidate, render
from tersely.skills.report import Change
from tersely.skills.scan import Block
from tersely.skills.scopes import Sections


class Loaded:
    """The rules of an always-loaded file, each with the headings that limit it."""

    def __init__(self, text: str) -> None:
        contract = Contract(normalise(text))
        self.rules: dict[tuple[Words, tuple[Words, ...]], list[set[Words]]] = defaultdict(list)
        limits = _Limits(contract)
        for block in movable(contract):
            self.rules[key(block.text), conditions(block)].append(limits.of(block))

    def without_repeats(self, text: str, linked: Collection[str]) -> tuple[str, list[Change]]:
        """A rule goes only if the loaded copy holds wherever this one does. `linked` are anchors that must stay."""
        contract = Contract(normalise(text))
        limits, sections = _Limits(contract), Sections(contract)
        gone = set()
        for block in movable(contract):
            own = limits.of(block)
            for theirs in [] if block.ids else self.rules.get((key(block.text), conditions(block)), []):
                if (own and theirs == own) or (theirs <= own and holds_anywhere(block)):
                    gone.add(block)
        for lead in {block.parent for block in gone if block.parent}:  # a lead-in is never left with nothing under it
            if gone.issuperset(under := [block for block in contract.blocks if block.parent is lead]):
                gone.difference_update(under)
        for heading in {block.section for block in gone if block.section}:
            emptied = gone.issuperset(sections.body[heading]) and not sections.children[heading]
            if emptied and heading.section and not any(name.startswith(slug(heading.text)) for name in linked):
                gone.add(heading)
        removal = Candidate("share", dict.fromkeys(gone, "")).priced(contract.document)
        result = render(contract.document, [removal])
        kept = [block.text for block in contract.blocks if block not in gone]
        if not gone or not kept or [block.text for block in Contract(result).blocks] != kept:
            return text, []
        return like(text, result), [Change.of(removal, contract.document)]


class _Limits:
    def __init__(self, contract: Contract) -> None:
        top = Sections(contract).children[None]
        self.title = top[0].text if len(top) == 1 and top[0].number == 1 else None
        self.sentences = [*filter(sets_scope, contract.blocks)]

    def of(self, block: Block) -> set[Words]:
        """Its headings, and each earlier sentence under them that speaks of what follows."""
        said = [s.text for s in self.sentences if s.index < block.index and s.scope == block.scope[: len(s.scope)]]
        return {key(text) for text in [*block.scope, *said] if text != self.title and not is_general(text)}
