"""Changes within one place that can be proved: shorter wording, repeats, shared guards and near-copies."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from itertools import chain, pairwise

from tersely.skills import forms
from tersely.skills.contract import Contract, Words, holds, is_action, is_instruction, is_standing
from tersely.skills.prose import (
    DEPENDENT,
    EXPLAINS,
    QUOTATION,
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

_POSITION = re.compile(
    r"(?i)\b(?:first|second|third|fourth|fifth|last|previous|next|preceding) (?:bullet|item|rule|point)s?\b"
    r"|\b(?:bullet|item|rule|point) #?\d"
)
_REPEATS = re.compile(r"(?i)\b(?:above|below|again|once more)\b")
_COUNTED = re.compile(r"(?i)\b(?:two|three|four|five|six|seven|eight|nine|ten|\d+) (?:\w+ )?\w+s\b")
_IF = re.compile(r"\W*(?:(?:If|Unless|Once)\b|如果|若|もし|만약)")
_CHOICE = re.compile(r"(?i)\b(?:one of|either|pick|choose|alternatives?|options?)\b|之一|任选|いずれか|중 하나")
_NARROWS = re.compile(
    r"(?i)^(?:except|exception|but|however|unless)\b|\b(?:otherwise|else)\b|[;—] ?(?:except|but|if|when|unless)\b"
    r"|否则|否則|^(?:但|ただし|단,)"
)
_EMPHASIS = re.compile(r"(?i)\b(?:bold|italic)|粗体|粗體|斜体|太字|굵은|굵게")
# Under these, a phrase may be named rather than used.
_ABOUT_WORDS = re.compile(
    r"(?i)\b(?:avoid|banned|forbidden|replace|instead of|words?|phras\w+|wording|terms?|terminology|glossary|say|"
    r"labels?|messages?|strings?)\b|用词|措辞|表現|표현"
)


def exact(text: str) -> Words:
    """Equal only for texts that differ in nothing but spacing, emphasis and the swaps of `wording`."""
    return words(canonical(text))


def wordings(contract: Contract) -> Iterator[Candidate]:
    document, typed = contract.document, stays_as_typed(contract)
    for unit, after in zip(contract.units, [*contract.blocks[1:], None], strict=False):
        block, source = unit.block, document.source(unit.block)
        if block.kind == "break" and after and after.kind == "heading" and block.section and not block.quoted:
            if not document.lines[block.start - 1].strip() and not contract.units[block.index - 1].locked:
                yield Candidate("wording", {block: ""})
        elif block.kind == "divider":
            yield from _table(contract, block, typed)
        elif block.kind == "text" and not unit.locked and not wraps_a_literal(source) and not typed(block):
            hard_break = "  " if source.endswith("  ") and after and after.start == block.end else ""
            if (new := block.written(shorten(block.text)) + hard_break) != source:
                yield Candidate("wording", {block: new})


def stays_as_typed(contract: Contract) -> Callable[[Block], bool]:
    """A test for blocks whose very words or emphasis may be the point, as in a style guide."""
    marks_mean = holds(_EMPHASIS, contract.document.text)

    def typed(block: Block) -> bool:
        above = [*block.scope[-1:], *(lead.text[-120:] for lead in block.ancestors()[-1:])]
        return (marks_mean and "*" in block.text) or (not block.ids and any(holds(_ABOUT_WORDS, t) for t in above))

    return typed


def wraps_a_literal(source: str) -> bool:
    """A comment, tag, formula or quoted message keeps its line breaks. In a code span they are spaces anyway."""
    if "\n" not in source:
        return False
    quoted = (match[0] for match in QUOTATION.finditer(source))
    message = any(re.search(r"[.:!?]\n|\n\s*[^\sa-z]", text) for text in quoted)
    return message or bool(re.search(r"<[!A-Za-z][^>`]*\n|\\[(\[][^)\]]*\n|\$\$", source))


def _table(contract: Contract, divider: Block, typed: Callable[[Block], bool]) -> Iterator[Candidate]:
    rows = [header := contract.blocks[divider.index - 1]]
    for index in range(divider.index + 1, len(contract.blocks)):
        if contract.blocks[index].kind != "row" or contract.blocks[index].parent is not header:
            break
        rows.append(contract.blocks[index])
    table = [[cell if typed(row) else shorten(cell, in_cell=True) for cell in cells(row.text)] for row in rows]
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
    """A test for items that a skill counts, offers or points to: "these three rules", "pick one", "the last item"."""
    pointed = {block.section for block in contract.blocks if block.kind == "text" and holds(_POSITION, block.text)}

    def pinned(block: Block) -> bool:
        counted = block.parent and any(holds(p, block.parent.text[-120:]) for p in (_COUNTED, _CHOICE))
        return not block.ids and (block.section in pointed or bool(counted))

    return pinned


def movable(contract: Contract) -> list[Block]:
    """Rules that stand by themselves: nothing depends on where they are, and they depend on no neighbour."""
    pinned, typed = is_pinned(contract), stays_as_typed(contract)
    found = []
    for unit, after in zip(contract.units, [*contract.blocks[1:], None], strict=False):
        block = unit.block
        if unit.locked or block.kind != "text" or block.leads or unit.type in ("workflow", "evidence"):
            continue
        if not block.ids:  # an entry with an id is written to be read alone
            if pinned(block) or _REPEATS.search(block.text):
                continue
            if _leans(block) or (after and after.group == block.group and _leans(after)):
                continue
            if not (block.item or is_instruction(block.text)) or len(words(block.text)) < 3:
                continue
        if not wraps_a_literal(contract.document.source(block)) and not (typed(block) and _would_change(block)):
            found.append(block)
    return found


def _leans(block: Block) -> bool:
    """Whether the block refers to the one above it. After an action, any `If` may be about its outcome."""
    above = block.previous
    after_action = above and above.group == block.group and is_action(above.text)
    return bool(DEPENDENT.match(block.text) or (after_action and _IF.match(block.text)))


def _would_change(block: Block) -> bool:
    return canonical(block.text) != block.text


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
        for run in _runs(same):
            if len(run) > 1:
                yield merge("share", run, run[0].text)
            elif ": the same" not in run[0].text:  # a rule with copies joins its group in the next round
                said = canonical(run[0].text)
                start = split_guard(said)[0] or implied_by(sentences(said)[0])[0]
                alike[place(run[0]), bool(run[0].item), words(start)].append(run[0])
    for some in chain.from_iterable(map(_passages, alike.values())):
        yield from _joined(some)


def _runs(group: list[Block]) -> list[list[Block]]:
    """The group in parts that can each be stated in the place of its first block. No action passes another."""
    runs: list[list[Block]] = []
    for block in sorted(group, key=lambda block: block.index):
        if runs and _can_join(runs[-1], block):
            runs[-1].append(block)
        else:
            runs.append([block])
    return runs


def _can_join(run: list[Block], block: Block) -> bool:
    if is_standing(block):
        return True
    above = block.previous
    while above and above is not run[-1] and block.index - above.index < 50 and is_standing(above):
        above = above.previous
    # A standing rule in the run may itself have passed an action.
    return above is run[-1] and (len(run) == 1 or not is_standing(above) or above.index < run[0].index + len(run))


def _passages(group: list[Block]) -> list[list[Block]]:
    """The group in runs of two to six, as a longer passage is hard to read."""
    return [run[first : first + 6] for run in _runs(group) for first in range(0, len(run) - 1, 6)]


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
        if taken and not _can_join(taken, block):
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
            open_ended = any(opens_guard(part) or _NARROWS.search(part) for part in said[max(common, not guard) :])
            if (
                (leans and common < len(said))
                or open_ended
                or any(map(_NARROWS.search, rest))
                or len(join(said)) > 1200
            ):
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
    index: dict[Hashable, dict[Block, str]] = defaultdict(dict)
    for block in blocks:
        guard, mark, body = split_guard(block.text)
        clear = mark == ":" or len(sentences(body)) == 1
        if not guard or not guard.isascii() or not clear or ": the same" in body or len(body) > 1000:
            continue
        index[place(block), body][block] = ""
        for word in re.finditer(r"(?<![^ ])[a-z]{3,}(?=[,.]?(?: |$))", hide(body)):
            # Beside a tool's name, a word may be its argument, and two uses of a tool never merge.
            if body.count(word[0]) == 1 and not re.search(
                r"[_`(=]|--|\ue000", hide(body)[max(0, word.start() - 25) : word.start()]
            ):
                index[place(block), hash((body[: word.start()], body[word.end() :]))][block] = word[0]
    groups = (group for group in index.values() if len(group) > 1)
    for (first, old), *others in ([(b, group[b]) for b in some] for group in groups for some in _passages([*group])):
        guards = {exact(split_guard(first.text)[0])}
        taken, texts = [first], [first.text]
        for block, new in others:
            guard = split_guard(block.text)[0]
            if exact(guard) not in guards and (new != old or not old) and _can_join(taken, block):
                guards.add(exact(guard))
                taken.append(block)
                texts.append(forms.variant(guard, new, old))
        if len(taken) > 1:
            yield merge("exception", taken, join(texts))
