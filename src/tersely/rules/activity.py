"""What a learned rule may remove. A script's table is the answer, however regular it looks."""

from __future__ import annotations

from functools import cache

from tersely.output.diagnostics import TROUBLE
from tersely.output.patterns import matcher

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

_VERBS = (
    "process|download|upload|fetch|load|sav|cop(?:y|i)|mov|extract|unpack|pack|compil|build|link|install|generat|creat"
    "|writ|read|pars|scann|index|convert|render|sync|migrat|import|export|send|wait|poll|start|initiali[sz]|clean|remov"
    "|delet|updat|prepar|resolv|compress|encod|decod|clon|pull|push|transferr|ingest|visit|crawl|queu|warm|flush|cach"
)
_TIME = r"\d\d:\d\d:\d\d"
_LEAD = rf"^[^\w\n]*(?:[\d/:.,TZ+ -]*{_TIME}[\d.,Z+:]*\W+)?(?:(?i:info|debug)\W+)?(?:\[[\w./ -]+\]:? *)?(?:\d+/\d+\W+)?"
_PROGRESS = (
    r"\d%\s*[|\[]|[|\]]\s*\d+(?:\.\d+)?%|\b(?:it|[kKMG]i?B)/s\b|\bs/it\b|\bETA\b",
    r"(?i)progress\W+\d[\d.]*\s*[%/]|\d\s*% (?:complete|done)",
)
_DOING = (
    rf"{_LEAD}(?i:(?:{_VERBS})(?:ing|ed)|wrote|sent|built)\b"
    r"(?:\.\.\.| +(?:[^\d\s-]|\d+ ?(?:/|of) ?\d|\d+ [a-z]))",
    rf"^\W*[\d/:.,TZ+ -]*{_TIME}.{{0,60}}\b(?:INFO|DEBUG|TRACE|info|debug)\b",
    r"^\W*(?:INFO|DEBUG|TRACE)\b.{{0,30}}{_TIME}",
)
_VALUES = (
    r"[\w)] ?= ?[^\s=]",
    r"(?:[^\Wd]|[^i]d|\)) ?= ?[-+$]?\d[\d.e-]*%?(?:$|[\s,;)])",  # a number, other than an id
    r"[\w)]: +(?:[-+$]?[\d.,]+%?(?:$|[ ,;])|[\[{('\"]|(?i:true|false|none|null)\b)|=> ",
    r"(?:^|\s)[-+$]?\d+\.\d+(?:e[-+]?\d+)?(?:$|[,;]|\s+(?:[^smkKMG]|[smkKMG][^\sesBi]))",
    r"(?:^|\s)-?\d[\d.]*[\s,|]+-?\d[\d.]*(?:$|[\s,|])",
)
# Source code, a heading or a checklist, which a tool quotes because it matters.
_QUOTED = (
    r"^\s*(?:\d*\s*\||#+ |[-*] \[|(?:if|for|def|class|return|import|fn|let|const)\s)|[;{]$|^\s*In (?:file|function)"
)
_PATTERNS = (f"{_QUOTED}|{TROUBLE}", *_PROGRESS, *_DOING, *_VALUES)
_FIRST_DOING, _FIRST_VALUES = 1 + len(_PROGRESS), len(_PATTERNS) - len(_VALUES)
_FIRST_LOG = _FIRST_DOING + 1


def is_meter(line: bytes) -> bool:
    return any(0 < pattern < _FIRST_DOING for pattern in matcher(_PATTERNS)(line) or ())


def removable(lines: list[bytes], numbers: Iterable[int], worker: bool) -> list[int]:
    """Unless they come from a `worker` (an install, a build or a test run), lines have to report activity."""
    find = matcher(_PATTERNS)
    return [i for i in numbers if (_is_activity(*found) if (found := find(lines[i])) else worker)]


@cache
def _is_activity(*found: int) -> bool:
    if min(found) < _FIRST_DOING:
        return min(found) > 0
    values = [pattern for pattern in found if pattern >= _FIRST_VALUES]
    is_log = any(_FIRST_LOG <= pattern < _FIRST_VALUES for pattern in found)
    return not values or (is_log and values == [_FIRST_VALUES])  # a log names its requests and files as key=value
