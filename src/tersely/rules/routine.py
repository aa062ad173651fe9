"""What a rule that is not bundled may remove. Nobody has tested such a rule, so each line must look routine too."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from itertools import chain

from tersely.output.patterns import matcher


class Look(IntEnum):
    """How a line reads, from the safest to remove to the least."""

    ROUTINE = 0  # it reports a step, a pass or progress
    PLAIN = 1  # nothing tells either way
    NEWS = 2  # a warning, a measurement or quoted code


@dataclass(frozen=True)
class Sign:
    name: str
    look: Look
    pattern: str
    example: str


# What may stand before a line's first word: marks, a clock, a log level, [a tag] and a counter.
_LEAD = (
    r"^[^\w\n]*(?:[\d/:.,TZ+ -]*\d\d:\d\d:\d\d[\d.,Z+:]*\W+)?(?:(?i:info|debug)\W+)?"
    r"(?:\[[\w./: -]+\]:? *)?(?:\d+ ?(?:[/%]|of) ?\d*\W+)?"
)
_PAST = (
    "processed|downloaded|uploaded|fetched|loaded|saved|copied|extracted|unpacked|packed|compiled|built|linked"
    "|installed|generated|created|wrote|written|parsed|scanned|indexed|converted|rendered|synced|resolved|prepared"
    "|cached|checked|added|pulled|pushed|restored|finished|using|get|hit"
)
_TROUBLE = (
    r"(?i)\b(?:warn|err(?:or)?s?\b|fail|fatal|abort|cannot|can't|could ?n[o']t|unable|invalid|missing|denied"
    r"|refus|reject|deprecat|conflict|mismatch|unexpected|unknown|unsupported|not found|timed? ?out|corrupt"
    r"|vulnerab|retry|wrong|bad\b|broken|crash|nan\b|exception|skipp|lost\b|dropped|exceed|stopped"
    r"|roll(?:ing|ed)? ?back|(?:status|code|HTTP\S*)\W{1,3}[45]\d\d\b)|⚠"
)

SIGNS = (
    Sign("trouble", Look.NEWS, _TROUBLE, "Retrying the download"),
    Sign("loss", Look.NEWS, _LEAD + r"(?i:delet|destroy|dropp|truncat|overwrit|downgrad)", "Deleting data/users.db"),
    Sign("code with a gutter", Look.NEWS, r"^\s*\d*\s*\|(?:\s|$)", "12 |     let total = 0"),
    Sign("code", Look.NEWS, r"^\s*(?:if|for|def|class|return|import|fn|let|const)\s|[;{]$", "    return total"),
    Sign("place in a file", Look.NEWS, r"^\s*In (?:file|function)|^\S+\.\w+:\d+:", "app.c:3: unused variable"),
    Sign("measurement", Look.NEWS, r"[a-z] ?[=:] *-?\d+\.\d+(?:e[-+]?\d+)?(?:$|[\s,\]])", "Training loss=0.25"),
    Sign("row of numbers", Look.NEWS, r"(?:^|\s)-?\d[\d.]*[\s,|]+-?\d[\d.]*(?:$|[\s,|])", "north 1204 37.5"),
    Sign("bar", Look.ROUTINE, r"\d%\s*\|[^\w|]*\||\[[=#>. -]{8,}\]|[█━]{4}.*\d[%/]", "3/9 [===>      ]"),
    Sign("meter", Look.ROUTINE, r"\d[%/].*\b(?:ETA|eta|it/s|s/it)\b|\d\s*% (?:complete|done)", "40% ETA 00:12"),
    Sign("numbered step", Look.ROUTINE, r"^\W{0,3}[\[(] *\d+ ?(?:%|(?:/|of) ?\d+)[\])] \S", "[3 of 9] Queue.hs"),
    Sign("step under way", Look.ROUTINE, _LEAD + r"(?:[A-Za-z][a-z]{2,}ing:? )", "Packing asset 7"),
    Sign("step done", Look.ROUTINE, _LEAD + rf"(?i:{_PAST})[: ]", "Compiled lib/queue.ex"),
    Sign("step that went well", Look.ROUTINE, r"\.\. ?(?i:ok|done|passed|success)\.?$", "t/queue.t .. ok"),
    Sign("pass", Look.ROUTINE, r"^\s*(?:[✓✔√]|ok|OK|PASS|PASSED|Passed):? |\sPASSED\b", "ok 7 adds an item"),
    Sign("dots", Look.ROUTINE, r"^(?:\S+ )?\.{8,}[ \d%/()\[\]]*$", "............ [ 40%]"),
    Sign("nothing to do", Look.ROUTINE, r"(?i)already (?:satisfied|installed)|up.to.date|\(cached\)", "lib (cached)"),
    Sign("debug log", Look.ROUTINE, r"^(?:\S+ ){0,2}\W*(?:DEBUG|TRACE)\b", "12:00:01 DEBUG opened the cache"),
    Sign(
        "compiler call",
        Look.ROUTINE,
        r"^\s*(?:libtool: |(?:\S*[/-])?(?:g?cc|[gc]\+\+|clang\S*|gfortran|ar|ranlib) .*(?: -[coI]|\.[oa]\b))",
        "gcc -O2 -c queue.c",
    ),
    Sign("short build step", Look.ROUTINE, r"^\s*[A-Z]{2,10}(?: \[M\])? +\S+\.[a-z]{1,3}$", "  CC  queue.o"),
)
_PATTERNS = tuple(sign.pattern for sign in SIGNS)

# Error lines that say that something failed, but not why.
_BARE_FAILURES = (
    r"\*\*\* .*Error \d+|not remade because",  # make
    r"^\s*npm (?:error|ERR!)|ELIFECYCLE",
    r"(?i)exit(?:ed with)? (?:code|status)|non-zero",
    r"(?i)\d\s+(?:\w+ )?(?:failed|failing|failures?|errors?)\b|(?:failed|failures|errors): \d",
    r"(?i)\bfail(?:ed|ure)?\W*$",
)
_WORD = re.compile(rb"[A-Za-z]{2,}")
# A word or a symbol such as ✓ that stands alone, and so is no part of a path or a version.
_LONE_WORD = re.compile(r"(?<!\S)[(\[]?([^\W\d_]+|[^\w\x00-\x7f])[)\].,:!]*(?!\S)")
_PASS_MARKS = frozenset(["ok", "pass", "passed", "✓", "✔", "√"])
_GOOD_OUTCOMES = _PASS_MARKS | {"done", "success", "cached"}
_MIN_OUTCOME_LINES = 4  # a rarer outcome stays anyway, as the odd one out


def look_of(line: bytes) -> Look:
    """Classify a line by the `SIGNS` that it matches: routine progress, plain text, or news such as a warning.

    If it matches several, the one that is least safe to remove counts.
    """
    sign_indexes = matcher(_PATTERNS)(line)
    return _least_safe(tuple(sign_indexes)) if sign_indexes else Look.PLAIN


@cache
def _least_safe(sign_indexes: tuple[int, ...]) -> Look:
    """Return the least safe look among the `SIGNS` at these indexes."""
    return max(SIGNS[n].look for n in sign_indexes)


def gives_a_cause(errors: Iterable[bytes]) -> bool:
    """Return whether any of these error lines says more than that something failed, as make's `Error 1` does."""
    is_bare_failure = matcher(_BARE_FAILURES)
    return not all(map(is_bare_failure, errors))


def steps_with_mixed_outcomes(lines: Mapping[int, bytes]) -> set[int]:
    """Return the indexes of steps of one kind that differ in recurring words, such as `same` and `differs`.

    Any of those words may be the bad news, so only the steps that plainly went well are left out.
    """
    steps_by_kind: dict[bytes, dict[int, list[str]]] = defaultdict(dict)
    for i, line in lines.items():
        first_word = _WORD.search(line)
        if first_word:
            steps_by_kind[first_word[0]][i] = _LONE_WORD.findall(line.decode(errors="replace").lower())
    mixed: set[int] = set()
    for steps in steps_by_kind.values():
        if _is_divided_by_a_word(steps.values()):
            mixed.update(i for i, words in steps.items() if not _went_well(words))
    return mixed


def _is_divided_by_a_word(steps: Collection[list[str]]) -> bool:
    """Return whether several of the steps have some word that several others lack."""
    counts = Counter(chain.from_iterable(map(set, steps)))
    return any(_MIN_OUTCOME_LINES <= count <= len(steps) - _MIN_OUTCOME_LINES for count in counts.values())


def _went_well(words: list[str]) -> bool:
    """Return whether a step's words start as a passed test's do, or end in a good outcome."""
    if not words:
        return False
    ends_well = words[-1] in _GOOD_OUTCOMES and "not" not in words
    return words[0] in _PASS_MARKS or ends_well
