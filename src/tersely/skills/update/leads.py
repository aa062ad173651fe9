"""New text must not come under a lead-in that was not written for it, such as `Never do any of the following.`"""

from __future__ import annotations

import re
from itertools import takewhile

from tersely.skills.contract import Contract, is_instruction, is_standing
from tersely.skills.library.conditions import is_paragraph, may_govern, sets_scope
from tersely.skills.local import units_of
from tersely.skills.prose import DEPENDENT
from tersely.skills.scan import Block, is_label

_POINTS_DOWN = re.compile(r"(?i)\b(?:this|these)\W*[:：]\W*$")
_COMES_LATER = re.compile(r"(?i)\b(?:afterwards?|again|above|finally|lastly|at the end)\b")


def open_leads(body: list[Block], blocks: list[Block]) -> list[Block]:
    """The paragraphs that would govern `blocks` at the end of `body`. A lead-in of their own shuts out most."""
    new = blocks[0]
    closed = {block.opener for block in body if block.kind == "verbatim" and block.text.startswith("</")}
    reach = [*takewhile(lambda block: block.kind != "break", reversed(body))][::-1]
    reach = [b for b in reach if b.opener not in closed or b.opener is b.section or b.text.startswith("</")]
    if is_paragraph(new) and is_label(new.text) and len(blocks) > 1 and "|" not in new.text:
        return [*filter(sets_scope, reach)]
    listing = {block.parent for block in reach if block.item and new.item}
    found = [block for block in reach if is_paragraph(block) and (is_label(block.text) or block in listing)]
    # A title without a colon is taken to head the tagged part below it, and no more.
    tagged = max((block.index for block in reach if block.text.startswith("</")), default=0)
    found = [block for block in found if block.index >= tagged or block.text.rstrip("*_").endswith((":", "："))]
    found += [block for block in reach[-1:] if _would_lead(block, new)]
    return sorted([*filter(may_govern, found), *filter(sets_scope, reach)], key=lambda block: block.index)


def may_precede(skill: Contract, new: list[Block], passed: list[Block]) -> bool:
    """Whether `new` holds only rules, which mean the same above the blocks that they pass."""
    roots = [block for block in new if not block.parent or block.parent not in new]
    if not all(block.item == "bullet" or stands_alone(block) for block in roots):
        return False
    if all(block.ids for block in roots):
        return True
    later = DEPENDENT.match(new[0].text) or any(_COMES_LATER.search(block.text) for block in roots)
    ordered = not all(map(is_standing, roots)) and any(u.type == "workflow" for u in units_of(skill, passed[-1:]))
    return not (later or ordered)


def above(skill: Contract, lead: Block, new: Block) -> Block | None:
    """What `new` can follow above a lead-in, without parting that from what it leans on or coming under another."""
    while lead.index and (before := skill.blocks[lead.index - 1]).opener is lead.opener:
        leans = (
            lead.prefix or lead.kind != "text" or (DEPENDENT.match(lead.text) and not _POINTS_DOWN.search(lead.text))
        )
        if before.kind in ("heading", "front", "break") or not (leans or _would_lead(before, new)):
            break
        lead = before
    return skill.blocks[lead.index - 1] if lead.index else None


def stands_alone(block: Block) -> bool:
    rule = block.ids or block.item == "bullet" or (not block.item and is_instruction(block.text))
    return bool(rule) and block.kind == "text" and not (block.parent or block.leads or DEPENDENT.match(block.text))


def _would_lead(before: Block, new: Block) -> bool:
    return is_paragraph(before) and may_govern(before) and bool(new.item or new.kind in ("row", "code"))
