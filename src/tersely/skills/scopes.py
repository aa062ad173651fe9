"""Changes across sections that can be proved: lifted rules, inherited rules and shared procedures."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

from tersely.skills import forms
from tersely.skills.candidates import exact
from tersely.skills.contract import Contract, Words, is_instruction, is_standing
from tersely.skills.render import Candidate, merged_ids
from tersely.skills.scan import Block

# Under such a heading a line is shown as wrong, or as one choice among others, and does not mean what it says.
_TURNS_MEANING = re.compile(
    r"(?i)\b(?:don'?ts?|not|never|avoid|bad|wrong|anti|mistakes?|pitfalls?|dislikes?|forbidden|deprecated|old|"
    r"red flags?|options?|exceptions?)\b|[❌✗🚫]|禁止|不要|错误|錯誤|避け|금지"
)
STEP_NUMBER = re.compile(r"(?i)\bsteps? #?\d|步骤 ?\d|ステップ ?\d|\d ?단계")
_LOCAL = re.compile(r"(?i)\b(?:above|below|here|this|these)\b")


def is_portable(block: Block) -> bool:
    """Whether a movable rule means the same under another heading."""
    turned = any(map(_TURNS_MEANING.search, block.scope))
    return not block.parent and not turned and not _LOCAL.search(block.text) and is_instruction(block.text)


class Sections:
    """The tree of headings."""

    def __init__(self, contract: Contract) -> None:
        self.children: dict[Block | None, list[Block]] = defaultdict(list)
        self.body: dict[Block | None, list[Block]] = defaultdict(list)
        for block in contract.blocks:
            (self.children if block.kind == "heading" else self.body)[block.section].append(block)
        self.document = contract.document

    def lift(self, copies: list[list[Block]], texts: list[str]) -> Candidate | None:
        """State each text once above the sections that hold its copies, if they are all the branches of one parent."""
        first = copies[0][0].section
        branches = self.children[first.section] if first else []
        titles = [branch.text for branch in branches]
        moved = {block for group in copies for block in group}
        if len(set(titles)) < max(2, len(titles)) or forms.lifted_to(forms.lift(titles)) != titles:
            return None
        if any({block.section for block in group} != set(branches) for group in copies):
            return None
        if any(moved.issuperset(self.body[branch]) or branch.scope != branches[0].scope for branch in branches):
            return None
        rules = [" ".join(["-", *merged_ids(group), text]) for group, text in zip(copies, texts, strict=True)]
        above = "\n".join([forms.lift(titles), *rules, "", self.document.source(branches[0])])
        if branches[0].start and self.document.lines[branches[0].start - 1].strip():
            above = "\n" + above
        return Candidate("lift", dict.fromkeys(moved, "") | {branches[0]: above})


def lifts(contract: Contract, blocks: list[Block]) -> Iterator[Candidate]:
    sections = Sections(contract)
    rules: dict[Block | None, dict[Words, Block]] = defaultdict(dict)
    for block in filter(is_standing, filter(is_portable, blocks)):
        if block.scope == ((*block.section.scope, block.section.text) if block.section else ()):  # in no tag
            rules[block.section].setdefault(exact(block.text), block)
    for branches in list(sections.children.values()):
        shared = [said for said in rules[branches[0]] if all(said in rules[branch] for branch in branches)]
        copies = [[rules[branch][said] for branch in branches] for said in shared]
        if copies and (candidate := sections.lift(copies, [group[0].text for group in copies])):
            yield candidate
    for section, own in list(rules.items()):
        # A rule that the enclosing section states holds here already.
        outer = rules[section.section] if section and section.section else {}
        inherited = {block: outer[said] for said, block in own.items() if said in outer and not block.ids}
        if inherited and len(inherited) < len(sections.body[section]):
            yield Candidate("lift", dict.fromkeys(inherited, ""), needs=list(inherited.values()))


def repeated_headings(contract: Contract) -> Iterator[Candidate]:
    """Appending to a skill repeats its headings. One goes if it has nothing under it, or only continues a list."""
    sections = Sections(contract)
    if re.search(r"#[^\s)#]{0,200}-\d+\b", contract.document.text):
        return  # a link to `#rules-1` counts the headings of that name
    for siblings in list(sections.children.values()):
        seen = set()
        for before, heading in pairwise(siblings):
            seen.add((before.text, before.number))
            if (heading.text, heading.number) not in seen or sections.children[heading]:
                continue
            body = sections.body[before] + sections.body[heading]
            rules = all(not b.parent and (b.ids or (b.item == "bullet" and is_instruction(b.text))) for b in body)
            continues = before.text == heading.text and not sections.children[before] and rules
            if not sections.body[heading] or (continues and len({block.prefix for block in body}) == 1):
                yield Candidate("share", {heading: ""})


def procedures(contract: Contract) -> Iterator[Candidate]:
    """A run of steps that an earlier section has too becomes a reference to it. No step's number changes."""
    texts = [block.text for block in contract.blocks if block.kind == "text"]
    references = [found for text in texts if (found := forms.referred_steps(text))]
    if sum(bool(STEP_NUMBER.search(text)) for text in texts) > len(references):
        return  # the skill points to steps by number, so each must stay where a reader will look for it
    targets = Counter(title for title, _ in references)
    seen: dict[tuple[Words, Words], tuple[str, int]] = {}
    for title, steps in contract.steps.items():
        said = {number: _step(contract, step) for number, step in steps.items()}
        done = 0
        for number in sorted(steps):
            if number <= done or not said[number] or not said.get(number + 1) or '"' in title:
                continue
            source, start = seen.setdefault((said[number], said[number + 1]), (title, number))
            if source == title or targets[title]:
                continue
            theirs, length = contract.steps[source], 0
            while (
                said.get(number + length)
                and start + length in theirs
                and said[number + length] == _step(contract, theirs[start + length])
                and steps[number + length].index == steps[number].index + length
            ):
                length += 1
            if length > 1:
                own, other = range(number, number + length), range(start, start + length)
                reference = steps[number].written(forms.refer_to_steps(own, source, other))
                edits = {steps[n]: "" for n in own} | {steps[number]: reference}
                yield Candidate("procedure", edits, needs=[theirs[n] for n in other])
                done = own[-1]


def _step(contract: Contract, step: Block) -> Words:
    """What a step says, or nothing if it can't be shared."""
    fixed = step.leads or step.ids or contract.units[step.index].locked or forms.referred_steps(step.text)
    local = re.search(r"(?i)\b(?:above|below|here)\b", step.text) or any(map(_TURNS_MEANING.search, step.scope))
    return () if fixed or local else exact(step.text)
