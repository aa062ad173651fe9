"""Working on part of a skill: a few units are open to change, and the rest is a locked residual."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Collection
from functools import cached_property, lru_cache

from tersely.skills import forms
from tersely.skills.contract import Contract, Unit
from tersely.skills.scan import Block, is_label
from tersely.skills.scopes import Sections

_GENERAL = re.compile(
    r"(?i)\W*(?:(?:general|core|key|hard) )?(?:general|rules|guidelines|instructions|principles|notes|learnings|"
    r"lessons(?: learned)?|规则|規則|ルール|규칙)\W*"
)
_NEUTRAL = re.compile(
    r"(?i)\W*(?:(?:always )?follow|keep in mind|remember|(?:the |these |general |key |core )*"
    r"(?:rules|guidelines|principles|notes))(?: (?:these|the following)(?: rules| guidelines| principles)?)?\W*"
)


@lru_cache(maxsize=1)
def parsed(text: str) -> Contract:
    """In a process that lives on, each update starts from the text that the one before it parsed last."""
    return Contract(text)


class Local(Contract):
    """The one-shot stages run on this unchanged. They pass over locked units quickly, yet see the whole document."""

    def __init__(self, whole: Contract, locked: Callable[[Block], bool]) -> None:
        self.document, self.blocks = whole.document, whole.blocks
        self._locked = locked

    @cached_property
    def units(self) -> list[Unit]:
        found = {unit.block: unit for unit in units_of(self, [b for b in self.blocks if not self._locked(b)])}
        return [found.get(block) or Unit(block, "residual", True) for block in self.blocks]

    def edited(self, text: str) -> Contract:
        return Local(parsed(text), self._locked)


class Excerpt(Contract):
    """All but the blocks with `hidden` texts, so that an audit reads only what an edit could have touched."""

    def __init__(self, whole: Contract, hidden: Collection[str]) -> None:
        self.whole, self.document, self.steps, self._hidden = whole, whole.document, whole.steps, hidden
        self.blocks = [block for block in whole.blocks if block.text not in hidden]

    def edited(self, text: str) -> Contract:
        return Excerpt(self.whole.edited(text), self._hidden)

    def rest(self) -> list[Block]:
        return [block for block in self.whole.blocks if block.text in self._hidden]


def part_of(contract: Contract, blocks: list[Block]) -> Contract:
    """A contract that analyses only `blocks`, each still under its headings and lead-ins."""
    part = copy.copy(_EMPTY)
    part.document, part.blocks, part.steps = contract.document, blocks, contract.steps
    return part


def units_of(contract: Contract, blocks: list[Block]) -> list[Unit]:
    return part_of(contract, blocks).units


def subtree(sections: Sections, heading: Block | None) -> list[Block]:
    """A heading and all that stands under it."""
    blocks = [*([heading] if heading else []), *sections.body[heading]]
    return blocks + [block for child in sections.children[heading] for block in subtree(sections, child)]


def is_general(title: str) -> bool:
    """Whether a heading, such as `Rules`, names no case to which its section is limited."""
    return bool(_GENERAL.fullmatch(title))


def is_condition(lead: Block) -> bool:
    """Whether what stands under this block holds only there. `Follow these rules:` limits nothing."""
    if lead.prefix or lead.kind == "row":
        return True
    return is_label(lead.text) and not is_neutral(lead.text)


def is_neutral(text: str) -> bool:
    return bool(_NEUTRAL.fullmatch(text) or forms.lifted_to(text))


_EMPTY = Contract("")
