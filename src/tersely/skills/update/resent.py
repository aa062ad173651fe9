"""An agent often sends a whole section again with a line added. Such a patch is aligned with the section."""

from __future__ import annotations

from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import pairwise

from tersely.skills import facts
from tersely.skills.contract import is_standing, wording_of
from tersely.skills.library.conditions import conditions, is_paragraph
from tersely.skills.prose import DEPENDENT
from tersely.skills.scan import Block


@dataclass
class Alignment:
    same: dict[Block, Block] = field(default_factory=dict)  # each block of the patch that the section has
    inserts: list[tuple[int, list[Block]]] = field(default_factory=list)  # the others, by the index they go before


def align(section: list[Block], patch: list[Block], *, renumber: bool = False) -> Alignment | None:
    """None unless the section has half of the patch, in order, and the rest fits between without changing it.

    With `renumber`, a step may have another number in the patch, if the patch has all of its list.
    """
    if not section or all(block.ids for block in patch):  # entries with ids are read alone, wherever they stand
        return None
    endings = {_ending(block) for block in patch}  # a quick test that spares reading most of a long section
    old = [_identity(b, renumber) if b.kind != "text" or _ending(b) in endings else b for b in section]
    found = Alignment()
    opcodes = SequenceMatcher(None, old, [_identity(block, renumber) for block in patch], autojunk=False).get_opcodes()
    for tag, start, end, first, last in opcodes:
        new, after = patch[first:last], section[end : end + 1]
        if tag == "equal":
            found.same.update(zip(new, section[start:end], strict=True))
        elif new:
            if tag == "replace" and first and _is_action(new[0]) and _is_action(patch[first - 1]):
                return None  # the action before it may be one to do again, after those that the patch leaves out
            if last == len(patch) and not any(block.item == "step" for block in new):
                end = _list_end(section, start, new[0])
                after = section[end : end + 1]
            renumbers = any(b.item == "step" for b in new) and any(b.item == "step" for b in section[start : end + 1])
            if (renumbers and not renumber) or (
                after and DEPENDENT.match(after[0].text) and (tag != "insert" or last == len(patch))
            ):
                return None
            found.inserts.append((section[end - 1].index + 1 if end else section[0].index, new))
    pairs = list(found.same.items())
    steps = [(new, old) for new, old in pairs if new.item == "step"]
    if (
        2 * len(pairs) < len(patch)
        or (found.inserts and all(is_paragraph(new) and new.leads for new, _ in pairs))
        or any(not set(new.ids) <= set(old.ids) for new, old in pairs)
        or any(a.group == c.group and b.group != d.group for (a, b), (c, d) in pairwise(steps))
        or (DEPENDENT.match(patch[0].text) and found.same.get(patch[0], section[0]) is not section[0])
    ):
        return None
    if renumber:
        lists, matched = {old.group for _, old in steps}, set(found.same.values())
        whole = all(block in matched for block in section if block.item == "step" and block.group in lists)
        if not whole or {block.group for block in patch if block.item == "step"} != {new.group for new, _ in steps}:
            return None
    return found


def _is_action(block: Block) -> bool:
    return block.item == "bullet" and not is_standing(block)


def _ending(block: Block) -> tuple[str, ...]:
    return facts.stems(block.text[-30:])[-1:]


def _list_end(section: list[Block], position: int, new: Block) -> int:
    """An item or row that ends the patch goes after the others of its list, which the patch may have left out."""
    for block in section[position:] if new.item or new.kind == "row" else []:
        listed = block.kind in ("row", "divider") if new.kind == "row" else block.prefix.startswith((new.prefix, " "))
        if not listed or len(block.prefix) < len(new.prefix):
            break
        position += 1
    return position


def _identity(block: Block, renumber: bool) -> object:
    return block.kind, wording_of(block), conditions(block), block.item == "step" if renumber else block.number
