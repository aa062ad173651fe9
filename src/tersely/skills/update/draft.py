"""The skill with a patch in it, checked to read as the two did apart."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field

from tersely.skills.candidates import movable
from tersely.skills.contract import Contract
from tersely.skills.library.conditions import reading
from tersely.skills.local import parsed
from tersely.skills.scan import Block
from tersely.skills.update.placing import Placer
from tersely.support.errors import SkillError


@dataclass
class Draft:
    """The skill with the patch in it, before anything is compressed."""

    contract: Contract
    added: list[Block]
    kept: list[Block]  # the skill's own blocks, in their order
    resent: dict[Block, Block] = field(default_factory=dict)  # what was left out, and where the skill has each
    unattached: set[Block] = field(default_factory=set)  # those of `added` that leaned on nothing in the patch


def place(skill: Contract, patch: Contract) -> Draft:
    """If a patch would read differently in its place, or change how the skill reads, it is set apart or refused."""
    if not patch.blocks:
        return Draft(skill, [], skill.blocks)
    if (front := patch.blocks[0]).kind == "front" and re.search(r"(?m)^[\w-]+ ?[:=]", front.text):
        if not skill.blocks or skill.blocks[0].text != front.text:
            raise SkillError("the patch has front matter; edit that in the skill itself")
        return place(skill, Contract("\n".join(patch.document.lines[front.end :])))
    patch = _closed(patch)
    for base, apart in (skill, False), (_closed(skill), False), (_closed(skill), True):
        placer = Placer(base, patch, apart=apart)
        placer.run()
        draft = _drafted(placer)
        same = [*map(_reading, draft.kept)] == [*map(_reading, base.blocks)]
        if same and _readings(draft.added) == _readings(placer.placed):
            draft.resent = placer.resent
            free = {block.text for block in movable(patch)}
            free -= {text for text, copies in Counter(block.text for block in patch.blocks).items() if copies > 1}
            draft.unattached = {block for block in draft.added if block.text in free}
            return draft
    raise SkillError(
        "the patch can't go in without changing how it or the skill reads; "
        "close any comment or tag that is open in either, or edit the skill itself"
    )


def _reading(block: Block) -> object:
    return None if block.kind == "break" else reading(block)  # a break between sections belongs to neither


def _readings(blocks: list[Block]) -> Counter[object]:
    return Counter(reading(block)[1:] for block in blocks if block.kind != "break")


def _closed(contract: Contract) -> Contract:
    """An open fence would swallow all that is put after it. The text's end closes it anyway, so no meaning changes."""
    if not contract.blocks or (last := contract.blocks[-1]).kind != "code":
        return contract
    first, *rest = contract.document.source(last).rstrip().split("\n")
    fence = re.match(r" {0,3}(`{3,}|~{3,})", first)
    if not fence or (rest and re.fullmatch(rf"\s*{fence[1]}{fence[1][0]}*", rest[-1])):
        return contract
    return Contract(contract.document.text.removesuffix("\n") + f"\n{fence[0]}\n")


def _drafted(placer: Placer) -> Draft:
    lines: list[str] = []
    new: set[int] = set()
    rows = {block.start for block in placer.skill.blocks if block.kind == "row" and not block.leads}
    for number, line in enumerate([*placer.lines, None]):
        if more := placer.inserts.get(number):
            new.update(range(len(lines), len(lines) + len(more)))
            joined = line is not None and (not line.strip() or number in rows or _continues(more[-1], line))
            lines += more if joined else [*more, ""]
        if line is not None:
            lines.append(line)
    contract = parsed("\n".join(lines))
    added, kept = ([block for block in contract.blocks if (block.start in new) == side] for side in (True, False))
    return Draft(contract, added, kept)


def _continues(before: str, line: str) -> bool:
    """Whether `line` needs no blank line above it."""
    listed = all(re.match(r"\s*(?:[-+*]|\d+[.)]) ", each) for each in (before, line))
    return listed or bool(re.match(r"\s*</|#+ ", line))
