"""Units that look alike. Similarity only finds pairs for a model or a person to read; it never decides a merge."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from rapidfuzz import fuzz

from tersely.skills import facts
from tersely.skills.contract import Contract, is_instruction
from tersely.skills.prose import split_guard
from tersely.skills.scan import Block

# Texts in; out, the positions of each pair that is close in meaning.
Neighbours = Callable[[Sequence[str]], list[tuple[int, int]]]

_COMMON = 40  # a word in more units than this says little, and skipping it keeps the search linear
_DISPUTED = re.compile(r"(?i)\b\d\w*|\bavoid\w*|必须|必須|务必|務必|不要|不得|禁止")
_CONTRADICTS = ("negation", "new negation", "number", "comparison", "modality")


@dataclass(frozen=True)
class Note:
    kind: Literal["duplicate", "conflict"]
    lines: tuple[int, int]
    texts: tuple[str, str]
    detail: str = ""


def lexical_pairs(texts: Sequence[str], overlap: float = 0.6) -> list[tuple[int, int]]:
    """For each text, up to three earlier ones with which it shares most of its content words."""
    sets = [frozenset(facts.stems(text)) for text in texts]
    frequency = Counter(word for held in sets for word in held)
    index: dict[str, list[int]] = defaultdict(list)
    pairs = []
    for number, held in enumerate(sets):
        rare = sorted(held, key=lambda word: (frequency[word], word))[: len(held) // 2 + 1]
        votes = Counter(other for word in rare for other in index[word][-_COMMON:])
        close = [n for n, _ in votes.most_common(6) if 2 * len(held & sets[n]) >= overlap * (len(held) + len(sets[n]))]
        pairs += [(other, number) for other in close[:3]]
        for word in rare:
            index[word].append(number)
    return pairs


def notes(contract: Contract, neighbours: Neighbours | None = None) -> list[Note]:
    blocks = [
        unit.block
        for unit in contract.units
        if unit.block.kind == "text"
        and not unit.locked
        and unit.type != "evidence"
        and len(facts.stems(unit.block.text)) > 1
    ]
    texts = [block.text for block in blocks]
    pairs = sorted({*lexical_pairs(texts), *(neighbours(texts) if neighbours else [])})
    return [note for first, second in pairs for note in relate(blocks[first], blocks[second])]


def relocated(earlier: list[Note], contract: Contract, found: list[Note]) -> list[Note]:
    """Notes on an earlier text with the lines that their units have now, and those of `found` that are new."""
    lines = {block.text: block.line for block in contract.blocks}
    moved = [replace(n, lines=(lines.get(n.texts[0], 0), lines.get(n.texts[1], 0))) for n in earlier]
    return list({frozenset(note.lines): note for note in [*found, *moved]}.values())


def relate(a: Block, b: Block) -> Iterator[Note]:
    lines, texts = (a.line, b.line), (a.text, b.text)
    nested = a.scope == b.scope[: len(a.scope)] and a.parent is b.parent and not (a.item == b.item == "step")
    rules = is_instruction(a.text) and is_instruction(b.text) and not (a.leads or b.leads)
    if nested and rules and (clash := contradiction(a.text, b.text)):
        yield Note("conflict", lines, texts, clash)
    elif min(len(facts.stems(text)) for text in texts) > 4:
        yield Note("duplicate", lines, texts)


def contradiction(a: str, b: str) -> str:
    """How two rules under the same guard disagree, if they are the same but for a negation, number or comparison."""
    if facts.stems(split_guard(a)[0]) != facts.stems(split_guard(b)[0]):
        return ""
    bare = [" ".join(facts.stems(_DISPUTED.sub("", text))) for text in (a, b)]
    if fuzz.ratio(*bare) < 80:
        return ""
    one, other = ([fault for fault in facts.lost(x, y) if fault.startswith(_CONTRADICTS)] for x, y in ((a, b), (b, a)))
    if one and other:
        return f"{one[0]} against {other[0]}"
    return next((fault for fault in one + other if fault.startswith("negation") and fuzz.ratio(*bare) > 90), "")
