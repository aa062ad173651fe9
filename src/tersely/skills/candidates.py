"""Changes within one place that can be proved: shorter wording, repeats, shared guards and near-copies."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from itertools import chain, pairwise
from typing import TypeVar

from tersely.skills import forms
from tersely.skills.contract import Contract, Words, holds, is_instruction
from tersely.skills.prose import (
    DEPENDENT,
    EXPLAINS,
    capitalise,
    hide,
    implied_by,
    join,
    opens_guard,
    sentences,
    split_guard,
    words,
)
from tersely.skills.render import Candidate, merge
from tersely.skills.scan import Block
from tersely.skills.wording import canonical, cells, shorten

T = TypeVar("T")

_POSITION = re.compile(
    r"(?i)\b(?:first|second|third|fourth|fifth|last|previous|next|preceding) (?:bullet|item|rule|point)s?\b"
    r"|\b(?:bullet|item|rule|point) #?\d"
)
_REPEATS = re.compile(r"(?i)\b(?:above|below|again|once more)\b")
_COUNTED = re.compile(r"(?i)\b(?:two|three|four|five|six|seven|eight|nine|ten|\d+) (?:\w+ )?\w+s\b")
_NARROWS = re.compile(r"(?i)(?:otherwise|except|exception|but|however|unless)\b|否则|否則|但|ただし|단,")


def exact(text: str) -> Words:
    """Equal only for texts that differ in nothing but spacing, emphasis and the swaps of `wording`."""
    return words(canonical(text))


def wordings(contract: Contract) -> Iterator[Candidate]:
    document = contract.document
    for unit, after in zip(contract.units, [*contract.blocks[1:], None], strict=False):
        block, source = unit.block, document.source(unit.block)
        if block.kind == "break" and after and after.kind == "heading" and block.section and not block.quoted:
            if not document.lines[block.start - 1].strip() and not contract.units[block.index - 1].locked:
                yield Candidate("wording", {block: ""})
        elif block.kind == "divider":
            yield from _table(contract, block)
        elif block.kind == "text" and not unit.locked and not wraps_a_literal(source):
            hard_break = "  " if source.endswith("  ") and after and after.start == block.end else ""
            if (new := block.written(shorten(block.text)) + hard_break) != source:
                yield Candidate("wording", {block: new})


def wraps_a_literal(source: str) -> bool:
    """A comment, tag or formula keeps its line breaks. In a code span or a quotation they are spaces anyway."""
    return "\n" in source and bool(re.search(r"<[!A-Za-z][^>`]*\n|\\[(\[][^)\]]*\n|\$\$", source))


def _table(contract: Contract, divider: Block) -> Iterator[Candidate]:
    rows = [header := contract.blocks[divider.index - 1]]
    for index in range(divider.index + 1, len(contract.blocks)):
        if contract.blocks[index].kind != "row" or contract.blocks[index].parent is not header:
            break
        rows.append(contract.blocks[index])
    table = [[shorten(cell, in_cell=True) for cell in cells(row.text)] for row in rows]
    marks = [re.sub("-+", "-", cell) for cell in cells(divider.text)]
    if any(contract.units[row.index].locked for row in rows) or any(len(row) != len(marks) for row in table):
        return
    # The outer bars are optional, unless a row would then lose a cell or start another kind of block.
    bare = len(marks) > 1 and all(row[-1] and re.match(r"(?!\d+[.)]|```)[\w`\"(]", row[0]) for row in table)
    form = "{}" if bare and not header.prefix else "| {} |"
    edits = {row: row.prefix + form.format(" | ".join(texts)) for row, texts in zip(rows, table, strict=True)}
    rule = "|".join(mark.replace("-", "---") for mark in marks)
    yield Candidate("wording", edits | {divider: divider.prefix + form.replace(" ", "").format(rule)})


def is_pinned(contract: Contract) -> Callable[[Block], bool]:
    """A test for items that the skill counts or points to by position, as in "these three rules" or "the last item"."""
    pointed = {block.section for block in contract.blocks if block.kind == "text" and holds(_POSITION, block.text)}

    def pinned(block: Block) -> bool:
        counted = block.parent and _COUNTED.search(block.parent.text[-120:])
        return not block.ids and (block.section in pointed or bool(counted))

    return pinned


def movable(contract: Contract) -> list[Block]:
    """Rules that stand by themselves: nothing depends on where they are, and they depend on no neighbour."""
    pinned = is_pinned(contract)
    found = []
    for unit, after in zip(contract.units, [*contract.blocks[1:], None], strict=False):
        block = unit.block
        if unit.locked or block.kind != "text" or block.leads or unit.type in ("workflow", "evidence"):
            continue
        if not block.ids:  # an entry with an id is written to be read alone
            if pinned(block) or _REPEATS.search(block.text):
                continue
            if DEPENDENT.match(block.text) or (after and after.group == block.group and DEPENDENT.match(after.text)):
                continue
            if not (block.item or is_instruction(block.text)) or len(words(block.text)) < 3:
                continue
        if not wraps_a_literal(contract.document.source(block)):
            found.append(block)
    return found


def place(block: Block) -> Hashable:
    """Equal for blocks that hold under the same conditions."""
    return (block.scope, block.parent) if block.ids else block.group


def _parts(block: Block) -> tuple[Words, list[Words]]:
    guard, _, body = split_guard(canonical(block.text))
    return words(guard), [words(sentence) for sentence in sentences(body)]


def sharings(contract: Contract, blocks: list[Block]) -> Iterator[Candidate]:
    """Rules in one place that are equal, or that start with the same guard or the same sentence."""
    equal: dict[Hashable, list[Block]] = defaultdict(list)
    for block in blocks:
        guard, body = _parts(block)
        equal[place(block), guard, *body].append(block)
    alike: dict[Hashable, list[Block]] = defaultdict(list)
    for same in equal.values():
        if len(same) > 1:
            yield merge("share", same, same[0].text)
        elif ": the same" not in same[0].text:  # a rule with copies joins its group in the next round
            said = canonical(same[0].text)
            start = split_guard(said)[0] or implied_by(sentences(said)[0])[0]
            alike[place(same[0]), bool(same[0].item), words(start)].append(same[0])
    for some in chain.from_iterable(map(_passages, alike.values())):
        yield from _joined(some)


def _passages(group: list[T]) -> list[list[T]]:
    """The group in runs of two to six, as a longer passage is hard to read."""
    return [group[first : first + 6] for first in range(0, len(group) - 1, 6)]


def _one_implies_other(a: str, b: str) -> bool:
    return exact(b) in map(exact, implied_by(a)) or exact(a) in map(exact, implied_by(b))


def _joined(blocks: list[Block]) -> Iterator[Candidate]:
    guard, mark, _ = split_guard(shorten(blocks[0].text))
    taken: list[Block] = []
    said: list[str] = []
    for block in blocks:
        own_guard, own_mark, body = split_guard(shorten(block.text))
        parts = list(sentences(body))
        # After `When X, do A.` a second sentence may or may not hold only when X, so it can't go under a shared guard.
        unclear = own_guard and own_mark not in ":：" and not all(map(EXPLAINS.match, parts[1:]))
        if bool(own_guard) != bool(guard) or unclear or body.endswith((":", "：")) or "*" in hide(body[:2]):
            continue
        common = 0
        while common < min(len(said), len(parts)) and _one_implies_other(said[common], parts[common]):
            said[common] = max(said[common], parts[common], key=lambda part: len(exact(part)))
            common += 1
        rest = parts[common:]
        while rest and not any(map(DEPENDENT.match, rest[:2])) and exact(rest[0]) in map(exact, said):
            rest.pop(0)
        if said and rest:
            leans = DEPENDENT.match(rest[0]) or capitalise(rest[0])[0].islower()
            open_ended = any(opens_guard(part) or _NARROWS.match(part) for part in said[max(common, not guard) :])
            if (leans and common < len(said)) or open_ended or any(map(_NARROWS.match, rest)) or len(join(said)) > 1200:
                continue
            if len(said) > 1 and EXPLAINS.match(said[-1]) and _one_implies_other(said[-1], rest[-1]):
                rest[-1] = max(said.pop(), rest[-1], key=len)  # the same reason closes both
        taken.append(block)
        said += rest
    if len(taken) > 1:
        colon = "：" if mark in "，、：" else ": "
        yield merge("share", taken, (guard + colon if guard else "") + join(said))


def repeated_sentences(contract: Contract) -> Iterator[Candidate]:
    """An instruction said twice in a row within one block."""
    for unit in contract.units:
        block = unit.block
        if block.kind == "text" and not unit.locked and unit.type not in ("workflow", "evidence"):
            parts = sentences(block.text)
            again = [len(a) > 20 and exact(a) == exact(b) for a, b in pairwise(parts)]
            if any(again):
                kept = [parts[0], *(part for part, repeat in zip(parts[1:], again, strict=True) if not repeat)]
                yield merge("share", [block], join(kept))


def exceptions(blocks: list[Block]) -> Iterator[Candidate]:
    """Rules under different guards whose bodies are equal, or differ in one plain word."""
    index: dict[Hashable, list[tuple[Block, str]]] = defaultdict(list)
    for block in blocks:
        guard, mark, body = split_guard(block.text)
        clear = mark == ":" or len(sentences(body)) == 1
        if not guard or not guard.isascii() or not clear or ": the same" in body or len(body) > 1000:
            continue
        index[place(block), body].append((block, ""))
        for word in re.finditer(r"(?<![^ ])[a-z]{3,}(?=[,.]?(?: |$))", hide(body)):
            # Beside a tool's name, a word may be its argument, and two uses of a tool never merge.
            if body.count(word[0]) == 1 and not re.search(
                r"[_`(=]|--|\ue000", hide(body)[max(0, word.start() - 25) : word.start()]
            ):
                index[place(block), hash((body[: word.start()], body[word.end() :]))].append((block, word[0]))
    for (first, old), *others in chain.from_iterable(map(_passages, index.values())):
        guards = {exact(split_guard(first.text)[0])}
        taken, texts = [first], [first.text]
        for block, new in others:
            guard = split_guard(block.text)[0]
            if exact(guard) not in guards and (new != old or not old):
                guards.add(exact(guard))
                taken.append(block)
                texts.append(forms.variant(guard, new, old))
        if len(taken) > 1:
            yield merge("exception", taken, join(texts))
