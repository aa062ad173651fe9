"""After a complaint: a variant of the rule that keeps more."""

from __future__ import annotations

from collections import Counter

from tersely.output.patterns import matcher, utf8
from tersely.rules.learning.gate import refusal
from tersely.rules.learning.miner import kind_of
from tersely.rules.schema import MAX_PATTERNS, Rule


def conservative(rule: Rule, removed: list[str], wanted: list[str]) -> Rule:
    """It keeps the kinds of the `wanted` lines or, if nobody said which, all but the commonest kind."""
    if not wanted:
        kinds = Counter(map(kind_of, removed[:5000]))
        commonest = kinds.most_common(1)[0][0]
        wanted = [line for line in removed if kind_of(line) != commonest] if len(kinds) > 1 else removed
    keep = list(dict.fromkeys(map(kind_of, wanted[:5000])))
    narrow = rule.changed(strip=(), blocks=(), titles=(), keep=tuple(keep))
    if "" in keep or len(rule.keep) + len(keep) > MAX_PATTERNS // 2 or refusal(narrow, []):
        find = matcher(rule.removing)
        patterns = [find(utf8(line.rstrip())) for line in wanted]
        # A line that no pattern matches went as part of a block.
        keep = [*dict.fromkeys(rule.removing[n] for found in patterns for n in found or ())]
        keep += rule.blocks if None in patterns else ()
    return replacement(rule, keep)


def replacement(rule: Rule, keep: list[str]) -> Rule:
    """A keep pattern also binds other rules and the miner, so the same mistake is not learned again."""
    fields = {name: [p for p in getattr(rule, name) if p not in keep] for name in ("strip", "blocks", "titles")}
    stem = rule.name if rule.bundled and not rule.parent else rule.name.rpartition("-")[0] or rule.name
    return rule.changed(**fields, keep=[*dict.fromkeys([*rule.keep, *keep])], parent=rule.name).named(stem)
