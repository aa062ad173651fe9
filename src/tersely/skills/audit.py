"""Compare a result, parsed afresh, with the source's contract. It takes nobody's word for what was changed."""

from __future__ import annotations

import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Literal

from tersely.skills import facts, spelling
from tersely.skills.contract import Claim, Contract, Words, key, row_text
from tersely.skills.local import is_condition, is_general
from tersely.skills.scan import Block

_PASSAGE = 3_000  # characters
_STEP = re.compile(r"(?i)\bsteps? (\d{1,4})\b")
_TAKES_BACK = re.compile(r"(?i)\b(?:optional|only|unless|except|not|no longer|skip|ignore|deprecated|obsolete)\b|n't\b")
_NAMES = {
    "front": "front matter",
    "code": "code block",
    "verbatim": "tag, comment or link definition",
    "heading": "heading",
}


@dataclass(frozen=True)
class Finding:
    """`reworded` means that words are gone but no fact that we can check: a model or a person must judge it."""

    kind: Literal["missing", "moved", "order", "reworded"]
    line: int  # in the source
    text: str
    detail: str


def audit(old: Contract, new: Contract) -> list[Finding]:
    return list(_Audit(old, new).findings())


def _within(part: Words, whole: Words) -> bool:
    rest = iter(whole)
    return all(word in rest for word in part)


def _around(claim: Claim) -> str:
    """The text of the claim's block, unless reading that once for each of its sentences would take too long."""
    return claim.block.text if len(claim.block.text) <= _PASSAGE else claim.text


class _Audit:
    def __init__(self, old: Contract, new: Contract) -> None:
        self.old, self.new = old, new
        self.said: dict[Words, list[Claim]] = defaultdict(list)
        self.placed: dict[object, list[Claim]] = defaultdict(list)
        # A heading or lead-in that was itself changed is reported once, not again for all that stands under it.
        self.shared = self._governors(old) & self._governors(new)
        for claim in new.claims:
            self.said[claim.key].append(claim)
            self.placed[claim.key, self.where(claim)].append(claim)
        self.before = {(claim.key, self.where(claim)) for claim in old.claims}
        self.ids = {name for block in new.blocks for name in block.ids}
        self.old_keys = {claim.key for claim in old.claims}

    @staticmethod
    def _governors(contract: Contract) -> set[Words]:
        return {key(row_text(block)) for block in contract.blocks if block.kind not in ("code", "front")}

    def where(self, claim: Claim) -> tuple[tuple[Words, ...], tuple[Words, ...]]:
        scope, context = (tuple(w for w in above if w in self.shared) for above in (claim.scope, claim.context))
        return scope, context

    def findings(self) -> Iterator[Finding]:
        for block in self.old.blocks:
            yield from (
                Finding("missing", block.line, block.text, f"id {name}") for name in block.ids if name not in self.ids
            )
        position = {id(claim): number for number, claim in enumerate(self.new.claims)}
        reached: dict[object, int] = {}
        titles: set[object] = set()
        holders: dict[object, set[Block | None]] = defaultdict(set)
        for claim in self.old.claims:
            if claim.implied:
                continue
            matches, finding = self.match(claim)
            copies = holders[claim.key, self.where(claim)]
            copies.add(claim.block.opener)
            if finding := finding or self.detached(claim, matches):
                yield finding
            elif claim.block.kind == "heading" and (claim.key, claim.scope) in titles:
                continue
            elif len(copies) > 1 and self.lacks_a_copy(claim, len(copies), matches):
                yield Finding("missing", claim.block.line, claim.text, "from one of the sections of this name")
            elif claim.sequence or claim.block.kind == "heading":
                titles.add((claim.key, claim.scope))
                sequence = claim.sequence or "headings"
                later = bisect(matches, reached.get(sequence, -1), key=lambda match: position[id(match)])
                if later < len(matches):
                    reached[sequence] = position[id(matches[later])]
                else:
                    yield Finding("order", claim.block.line, claim.text, "no longer follows what came before it")

    def detached(self, claim: Claim, matches: list[Claim]) -> Finding | None:
        """A finding if the words are still there, but no copy of them is tied to what they were tied to."""
        faults = (self.untied(claim, match) for match in matches)
        first = next(faults)
        return Finding("moved", claim.block.line, claim.text, first) if first and all(faults) else None

    def untied(self, claim: Claim, match: Claim) -> str:
        new, old = self.conditions(match.block), self.conditions(claim.block)
        if len(new) > len(old):
            return f'now under "{new[-1]}"'
        if claim.after and claim.after[0] in self.said and claim.after[0] not in match.after:
            return "no longer follows the sentence that it refers to"
        if lost := [name for name in claim.block.ids if name in self.ids and name not in match.block.ids]:
            return f"no longer has the id {lost[0]}"
        for number in _STEP.findall(claim.text):
            meant, now = (side.get((c.scope, int(number))) for side, c in zip(self.steps, (claim, match), strict=True))
            if meant and meant != now and meant in self.said:
                return f"step {number} is now another step"
        if (added := self.riders.get(match.key)) and claim.key not in self.ridden:
            return f'now followed by "{added}"'
        return ""

    def conditions(self, block: Block) -> list[str]:
        """The headings and lead-ins above the block that limit it, and that only one of the two texts has."""
        headings = [title for title in block.scope if key(title) not in self.shared]
        leads = [lead for lead in block.ancestors() if key(row_text(lead)) not in self.shared]
        return [
            *(title for title in headings if not is_general(title) and title != self.title),
            *(lead.text for lead in leads if is_condition(lead)),
        ]

    @cached_property
    def title(self) -> str:
        """The result's title, if it has one above all else. It limits nothing."""
        headings = [block for block in self.new.document.blocks if block.kind == "heading"]
        return (
            headings[0].text
            if headings and [block.number for block in headings].count(1) == 1 == headings[0].number
            else ""
        )

    @cached_property
    def steps(self) -> list[dict[tuple[object, int], Words]]:
        """For source and result, how each step starts, by scope and number."""
        sides = (
            [claim for claim in side.claims[::-1] if claim.step and not claim.implied] for side in (self.old, self.new)
        )
        return [{(claim.scope, claim.block.number): claim.key for claim in side} for side in sides]

    @cached_property
    def riders(self) -> dict[Words, str]:
        """New sentences that take back part of the one before them, by that sentence."""
        new = chain.from_iterable(self.fresh.values())
        return {claim.after[0]: claim.text for claim in new if claim.after and _TAKES_BACK.search(claim.text)}

    @cached_property
    def ridden(self) -> set[Words]:
        return {claim.after[0] for claim in self.old.claims if claim.after}

    def lacks_a_copy(self, claim: Claim, copies: int, matches: list[Claim]) -> bool:
        """Two sections of one name may be about different things, so each keeps its copy unless they were joined."""
        old, new = self.sections
        if claim.block.ids or new[claim.block.scope] < old[claim.block.scope] or len(matches) > 50:
            return False
        return len({match.block.opener for match in matches}) < copies and matches[0].scope == claim.scope

    @cached_property
    def sections(self) -> list[Counter[tuple[str, ...]]]:
        """How many sections of each name the source and the result have."""
        return [Counter({b.opener: b.scope for b in side.blocks}.values()) for side in (self.old, self.new)]

    def match(self, claim: Claim) -> tuple[list[Claim], Finding | None]:
        scope, context = where = self.where(claim)
        if same := self.placed.get((claim.key, where)):
            return same, None
        line = claim.block.line
        if claim.block.kind == "text" and not claim.step and not context:
            for depth in range(len(scope)):  # it held in an enclosing section, and still does
                outer = (claim.key, (scope[:depth], ()))
                if outer in self.before and outer in self.placed:
                    return self.placed[outer], None
        for other in self.said.get(claim.key, []):
            if (other.key, self.where(other)) not in self.before:
                above = [*other.block.scope[-1:], *(lead.text for lead in other.block.ancestors()[-1:])]
                return [], Finding("moved", line, claim.text, f'now under "{" > ".join(above) or "no heading"}"')
        if respelled := self.respelled(claim):
            return respelled, None
        if claim.block.kind in _NAMES:
            return [], Finding("missing", line, claim.text, _NAMES[claim.block.kind])
        return self.compare(claim)

    def respelled(self, claim: Claim) -> list[Claim]:
        """The claims of a paragraph that is the same but for how it is typed, or of front matter with more fields."""
        block = claim.block
        if block.kind == "front":
            return [c for c in self.new.claims[:1] if spelling.fields(block.text) <= spelling.fields(c.block.text)]
        old, new = self.spellings
        found = new.get(old[block], []) if block in old else []
        if not found or not spelling.keeps_code(block.text, " ".join({c.block.text: 0 for c in found})):
            return []
        return found if any(self.where(other) == self.where(claim) for other in found) else []

    @cached_property
    def spellings(self) -> tuple[dict[Block, str], dict[str, list[Claim]]]:
        new, claims = spelling.paragraphs(self.new.blocks), defaultdict(list)
        for claim in self.new.claims:
            if claim.block in new:
                claims[new[claim.block]].append(claim)
        return spelling.paragraphs(self.old.blocks), claims

    @cached_property
    def fresh(self) -> dict[Block, list[Claim]]:
        """The result's new statements."""
        found = defaultdict(list)
        for claim in self.new.claims:
            if claim.key not in self.old_keys and claim.block.kind in ("text", "row") and not claim.implied:
                found[claim.block].append(claim)
        return found

    @cached_property
    def changed(self) -> dict[tuple[object, str], list[Claim]]:
        """The result's new statements, by scope and content word."""
        index: dict[tuple[object, str], list[Claim]] = defaultdict(list)
        for claim in chain.from_iterable(self.fresh.values()):
            for word in set(facts.stems(claim.text)):
                index[self.where(claim)[0], word].append(claim)
        return index

    def compare(self, claim: Claim) -> tuple[list[Claim], Finding | None]:
        """Judge a statement that is not there word for word by the new one that is most like it."""
        wanted, line = dict.fromkeys(facts.stems(claim.text)), claim.block.line
        scope = self.where(claim)[0]
        votes = Counter(other for word in wanted for other in self.changed.get((scope, word), [])[:200])
        if not votes:
            return [], Finding("missing", line, claim.text, "the whole " + ("step" if claim.step else "statement"))
        best = votes.most_common(1)[0][0]
        leads = [lead.text for lead in best.block.ancestors() if key(lead.text) not in self.shared]
        passage = " ".join([*leads, _around(best)])
        faults = facts.lost(claim.text, passage) + facts.reordered(claim.text, passage)
        if not faults and not leads and _within(best.key, claim.key):  # the same sentence, with words cut from it
            fresh = self.fresh[best.block]
            faults = facts.lost(claim.text, " ".join(other.text for other in fresh) if len(fresh) < 20 else best.text)
        faults += facts.invented([self._passage(claim)], best.text)[:1] if len(best.key) < 2 * len(claim.key) else []
        if faults:
            return [], Finding("missing", line, claim.text, ", ".join(faults))
        have = tuple(word for lead in leads for word in key(lead) if word != ":") + best.key
        if have == claim.key and self.where(best) == self.where(claim):
            return [best], None
        gone = " ".join(word for word in dict.fromkeys(claim.key) if word not in have and word[0].isalnum())
        detail = f"without: {gone}" if gone else "with more words" if _within(claim.key, have) else "in other words"
        return [], Finding("reworded", line, claim.text, detail)

    @staticmethod
    def _passage(claim: Claim) -> str:
        return " ".join([*(above.text[-_PASSAGE:] for above in claim.block.ancestors()), _around(claim)])
