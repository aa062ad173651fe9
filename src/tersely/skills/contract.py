"""What a skill requires: its blocks as typed units, and each unit as claims that a result must still make."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import zip_longest
from typing import Literal

from tersely.skills import forms
from tersely.skills.prose import (
    DEPENDENT,
    EXPLAINS,
    IMPERATIVE,
    LITERAL,
    hide,
    implied_by,
    is_broken,
    opens_guard,
    sentences,
    split_guard,
    words,
)
from tersely.skills.scan import Block, Document, scan
from tersely.skills.wording import canonical, cells

Type = Literal["interface", "workflow", "tool", "rule", "output", "evidence", "residual"]
Words = tuple[str, ...]

_SEQUENCE = re.compile(
    r"(?i)\b(?:steps?|workflow|procedure|sequence|in (?:this )?order|loop|checklist)\b|步骤|步驟|流程|手順|단계|절차"
)
_BOX = re.compile(r"\[[ xX]\] |[☐☑□] ?")
# A rule that holds at all times, or says itself when it does, as against an action whose place in a list is its time.
_STANDING = re.compile(
    r"(?i)^(?:use|keep|treat|follow|be|no)\b|\b(?:always|never|do not|don't|must|should|avoid|prefer|before|whenever|"
    r"after (?:each|every)|(?:on|for|in) (?:each|every))\b"
    r"|必须|必須|务必|不要|不得|禁止|必ず|常に|ないで|반드시|항상|지 마"
)
_RULES_TITLE = re.compile(
    r"(?i)\b(?:rules|guidelines|conventions|principles|tips|learnings|lessons|preferences|style)\b|规则|規則|ルール|규칙"
)
_INTERFACE = re.compile(
    r"(?i)when (?:not )?to use|\btriggers?\b|\buse this skill\b|\bthis skill\b|何时使用|使用场景|使用時|사용 시점"
)
_OUTPUT = re.compile(r"(?i)\b(?:output|response|reply|answer format|deliverables?|report format)\b|输出|輸出|出力|출력")
_EVIDENCE = re.compile(r"(?i)\b(?:examples?|samples?|rationale|background|why)\b|示例|範例|例|예시|예제")
_TOOL = re.compile(r"`[^`]*(?:\(| -|\.(?:py|sh)\b)[^`]*`|\w\(\)|\b[a-z]+_\w+ API\b")
_MUST_NOT = re.compile(r"(?i)\b(?:never|do not|don't|must not|avoid)\b|禁止|不要|不得|ないで|지 마|금지")
_SHOULD = re.compile(r"(?i)\b(?:should|prefer|recommended|consider)\b|建议|建議|推奨|권장")
_MUST = re.compile(r"(?i)\b(?:must|always|required?)\b|必须|必須|务必|必ず|ください|반드시|세요|해야")
# Text under these is shown, not said: its exact look may be the requirement.
_SHOWN_UNDER_TITLE = re.compile(
    r"(?i)\btemplates?\b|^<[\w-]*(?:example|sample|output|format|template)|^examples?\b|模板|テンプレート|템플릿"
)
_SHOWN_UNDER_LEAD = re.compile(
    r"(?i)\b(?:templates?|verbatim|exactly as|like this|(?:this|following|exact) (?:format|text|message|structure))\b"
    r"|\b(?:say|print|reply|respond|output|examples?|bad|good|before|after|with|append|paste|post|write|message|text|"
    r"footer|signature)\W*$|模板|格式|形式|형식"
)
_FORMAT = re.compile(r"(?i)\b(?:format|structure|output|report)\b[^.]{0,30}[:：]$")
_PLACEHOLDER = re.compile(r"(?:\*\*|: )\s*(?:\[[^\]]+\]|<[^>]+>|\{[^}]+\}|\.\.\.|…)\s*$")
_LOOKS_LIKE_CODE = re.compile(
    r"[{};(]$|\w=[^=]{1,200},$|^[$>] |^[\w.\[\]]+ ?[-+]?= |^(?:def|import|from|class) |\S {3,}\S|[│├└┌═]"
)
_IGNORED = frozenset({"an", "the", ",", "，", "、"})
_AFTER_ARTICLE = re.compile(r"(?!(?:and|or|is|to|in|by|with|for)$)[\w`\"'“]")


@dataclass(eq=False)
class Unit:
    block: Block
    type: Type
    locked: bool  # copied verbatim

    @property
    def guard(self) -> str:
        return split_guard(canonical(self.block.text))[0] if self.block.kind == "text" else ""

    @property
    def modality(self) -> str:
        prose = hide(self.block.text) if self.block.kind == "text" else ""
        found = (("must not", _MUST_NOT), ("should", _SHOULD), ("must", _MUST))
        return next((name for name, pattern in found if pattern.search(prose)), "")

    def to_dict(self) -> dict[str, object]:
        block = self.block
        return {
            "lines": [block.line, block.end],
            "type": self.type,
            "locked": self.locked,
            "scope": block.scope,
            "under": block.parent.line if block.parent else None,
            "step": block.number if block.item == "step" else None,
            "ids": block.ids,
            "guard": self.guard,
            "modality": self.modality,
            "text": block.text,
        }


@dataclass(frozen=True)
class Claim:
    """One sentence, table row, heading or verbatim block, with all that governs it."""

    block: Block
    text: str  # with its guard
    key: Words  # equal for two claims that say the same
    scope: tuple[Words, ...]
    context: tuple[Words, ...]  # the lead-ins and list items above it
    step: Block | None = None  # the step whose place in a sequence it takes
    sequence: Hashable = None  # equal for claims that must keep their order
    after: tuple[Words, ...] = ()  # if it leans on the sentence before it: that sentence, and what it implies
    implied: bool = False  # follows from another claim of the block


@lru_cache(maxsize=1 << 15)
def key(text: str) -> Words:
    said = words(canonical(text))
    return tuple(word for word, after in zip_longest(said, said[1:], fillvalue="") if not _is_ignored(word, after))


def _is_ignored(word: str, after: str) -> bool:
    return word in _IGNORED or (word == "a" and bool(_AFTER_ARTICLE.match(after)))  # `a` may be a variable


class Contract:
    """`units[i]` describes `document.blocks[i]`."""

    def __init__(self, text: str) -> None:
        self.document: Document = scan(text)
        self.blocks = self.document.blocks

    def edited(self, text: str) -> Contract:
        """The contract of a changed text. A subclass carries its own locks over."""
        return Contract(text)

    @cached_property
    def units(self) -> list[Unit]:
        return [Unit(block, kind := _type(block), kind == "residual" or _locked(block)) for block in self.blocks]

    @cached_property
    def steps(self) -> dict[str, dict[int, Block]]:
        """By heading and number, the steps that a reference can name without doubt."""
        titles: dict[str, list[Block]] = defaultdict(list)
        lists: dict[Block | None, list[Block]] = defaultdict(list)
        for block in self.blocks:
            if block.kind == "heading":
                titles[block.text].append(block)
            elif block.item == "step":
                lists[block.section].append(block)
        return {
            title: {step.number: step for step in steps}
            for title, (heading, *others) in titles.items()
            if not others and (steps := lists[heading]) and len({step.number for step in steps}) == len(steps)
        }

    @cached_property
    def claims(self) -> list[Claim]:
        return [claim for block in self.blocks for claim in self._claims(block)]

    def _claims(self, block: Block) -> list[Claim]:
        scope = tuple(map(key, block.scope))
        context = tuple(key(row_text(above)) for above in block.ancestors() if not forms.lifted_to(above.text))
        if block.kind in ("break", "divider"):
            return []
        if block.kind in ("front", "code", "verbatim"):
            among = ("code", block.opener) if block.kind == "code" else None
            return [Claim(block, block.text, (block.kind, block.text), scope, context, sequence=among)]
        if block.kind != "text":
            return [Claim(block, block.text, (block.kind, *key(row_text(block))), scope, context)]
        if forms.lifted_to(block.text):
            return []
        titles = forms.lifted_to(block.parent.text) if block.parent else []
        texts = [block.text]
        if reference := forms.referred_steps(block.text):
            steps = self.steps.get(reference[0], {})
            if all(number in steps for number in reference[1]):
                texts = [steps[number].text for number in reference[1]]
        step = block if block.item == "step" else None
        sequence = block.group if _type(block) == "workflow" else block
        claims = []
        for place in [(*scope, key(title)) for title in titles] or [scope]:
            before = self._last_sentence(block)
            for forms_of_one in (sentence for source in texts for sentence in _statements(source)):
                for number, (text, said, leans) in enumerate(forms_of_one):
                    order = None if EXPLAINS.match(split_guard(text)[2]) else (sequence, place)
                    claims.append(Claim(block, text, said, place, context, step, order, before * leans, number > 0))
                before = tuple(said for _, said, _ in forms_of_one)
        return claims

    def _last_sentence(self, block: Block) -> tuple[Words, ...]:
        """The end of the block's neighbour above, if the block leans on it."""
        above = block.previous
        if not above or above.kind != "text" or above.group != block.group or block.ids or block.item == "step":
            return ()
        said = _statements(above.text) if DEPENDENT.match(block.text) else []
        return tuple(words for _, words, _ in said[-1]) if said else ()


def row_text(block: Block) -> str:
    return " | ".join(map(canonical, cells(block.text))) if block.kind == "row" else block.text


@lru_cache(maxsize=1 << 15)
def _statements(text: str) -> list[list[tuple[str, Words, bool]]]:
    """For each sentence, itself and then what it implies: the text, its key, and whether it leans on the one before."""
    found = []
    for rule in forms.spell_out(canonical(text)):
        guard, _, body = split_guard(rule)
        for number, sentence in enumerate(sentences(body)):
            leans = bool(DEPENDENT.match(sentence if number else rule)) and not EXPLAINS.match(sentence)
            parts = implied_by(sentence)[::-1]
            found.append([(f"{guard}: {part}" if guard else part, key(guard) + key(part), leans) for part in parts])
    return found


def _type(block: Block) -> Type:
    if block.kind == "front":
        return "interface"
    if block.kind == "code":
        return "tool" if re.match(r"(?:ba|z)?sh\b|shell|console|powershell", block.text) else "evidence"
    if block.kind not in ("text", "row") or is_broken(block.text):
        return "residual"
    above = " ".join([*block.scope[-1:], *(lead.text[-80:] for lead in block.ancestors()[-1:])])
    if block.item == "step" or (not block.ids and (holds(_SEQUENCE, above) or _BOX.match(block.text))):
        return "workflow"
    if block.quoted or holds(_EVIDENCE, above) or _EVIDENCE.match(block.text.lstrip("*")):
        return "evidence"
    if holds(_INTERFACE, above) or holds(_INTERFACE, block.text[:40]):
        return "interface"
    if holds(_OUTPUT, above):
        return "output"
    return "tool" if holds(_TOOL, block.text) else "rule"


@lru_cache(maxsize=1 << 16)
def holds(pattern: re.Pattern[str], text: str) -> bool:
    """Each round parses the text afresh, and most of it is as it was."""
    return bool(pattern.search(text))


def _locked(block: Block) -> bool:
    if block.kind not in ("text", "row") or block.quoted or any(holds(_SHOWN_UNDER_TITLE, t) for t in block.scope):
        return True
    leads = [lead.text.rstrip("* ") for lead in block.ancestors()]
    if any(lead.endswith((":", "：")) and holds(_SHOWN_UNDER_LEAD, lead) for lead in leads):
        return True
    if "**" in block.text and any(map(_FORMAT.search, leads)):
        return True
    code = block.kind == "text" and holds(_LOOKS_LIKE_CODE, LITERAL.sub("x", block.text))
    return code or holds(_PLACEHOLDER, block.text)


def is_action(text: str) -> bool:
    """Whether the text may be something to do once, at its place in a list."""
    return not opens_guard(text.lstrip("*")) and not holds(_STANDING, hide(canonical(text)))


def is_standing(block: Block) -> bool:
    """Whether a rule would hold just the same higher up in its list."""
    titled = block.scope and holds(_RULES_TITLE, block.scope[-1])
    return bool(block.ids or titled or holds(_STANDING, hide(split_guard(canonical(block.text))[2])))


def is_instruction(text: str) -> bool:
    """Whether the text tells the reader what to do, and so means the same wherever it stands in its scope."""
    body = split_guard(canonical(text))[2]
    return bool(IMPERATIVE.match(body)) or any(pattern.search(hide(body)) for pattern in (_MUST, _MUST_NOT, _SHOULD))


def wording_of(block: Block) -> object:
    """What a block says, in a form that two copies of it share."""
    return key(row_text(block)) if block.kind in ("text", "row") else block.text * (block.kind != "divider")
