"""Remove from a reference what the skill's always-loaded file already says."""

from __future__ import annotations

import re
from collections import defaultdict

from tersely.skills.candidates import movable
from tersely.skills.contract import Contract, Words, is_standing, key
from tersely.skills.files import like, normalise
from tersely.skills.library.conditions import conditions, holds_anywhere, is_paragraph, sets_scope
from tersely.skills.local import is_general
from tersely.skills.render import Candidate, render
from tersely.skills.report import Change
from tersely.skills.scan import Block
from tersely.skills.scopes import Sections

_TAKES_BACK = re.compile(r"(?i)\b(?:appl(?:y|ies)|except\w*|exempt\w*|unless|above)\b|例外|除外|예외")


class Loaded:
    """The rules of an always-loaded file, each with the headings that limit it."""

    def __init__(self, text: str) -> None:
        contract = Contract(normalise(text))
        self.rules: dict[tuple[Words, tuple[Words, ...]], list[set[Words]]] = defaultdict(list)
        limits = _Limits(contract)
        for block in movable(contract):
            self.rules[key(block.text), conditions(block)].append(limits.of(block))

    def without_repeats(self, text: str) -> tuple[str, list[Change]]:
        """A rule goes only if the loaded copy holds wherever this one does."""
        contract = Contract(normalise(text))
        limits = _Limits(contract)
        gone = set()
        for block in filter(is_standing, movable(contract)):  # an action is needed at its place in a list
            own = limits.of(block)
            for theirs in [] if block.ids else self.rules.get((key(block.text), conditions(block)), []):
                if (own and theirs == own) or (theirs <= own and holds_anywhere(block)):
                    gone.add(block)
        for lead in {block.parent for block in gone if block.parent}:  # a lead-in is never left with nothing under it
            if gone.issuperset(under := [block for block in contract.blocks if block.parent is lead]):
                gone.difference_update(under)
        for body in Sections(contract).body.values():  # nor a heading, as another file may send the reader there
            if gone.issuperset(body):
                gone.difference_update(body)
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
        self.afterwords = [block for block in contract.blocks if is_paragraph(block) and _TAKES_BACK.search(block.text)]

    def of(self, block: Block) -> set[Words]:
        """Its headings, earlier sentences that speak of what follows, and later ones that make an exception."""
        said = [s.text for s in self.sentences if s.index < block.index and s.scope == block.scope[: len(s.scope)]]
        said += [s.text for s in self.afterwords if s.index > block.index and s.scope == block.scope[: len(s.scope)]]
        return {key(text) for text in [*block.scope, *said] if text != self.title and not is_general(text)}
