"""What a rule that is not bundled may remove. A table is the answer, however regular it looks."""

from __future__ import annotations

import re
from functools import cache

from tersely.output.diagnostics import TROUBLE
from tersely.output.patterns import matcher

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

# How far a rule is trusted.
ACTIVITY = 0  # meters, info logs, "packing item 7"
PASSES = 1  # and passing tests and compiler calls
STEPS = 2  # and the other steps of an install, a build or a test run
PLAIN = 3  # and any other line with no values in it, for a rule whose author has read the lines

_VERBS = (
    "process|download|upload|fetch|load|sav|cop(?:y|i)|mov|extract|unpack|pack|compil|build|link|install|generat|creat"
    "|writ|read|pars|scann|index|convert|render|sync|migrat|import|export|send|wait|poll|start|initiali[sz]|clean|remov"
    "|delet|updat|prepar|resolv|compress|encod|decod|clon|pull|push|transferr|ingest|visit|crawl|queu|warm|flush|cach"
)
_TIME = r"\d\d:\d\d:\d\d"
_LEAD = (
    rf"^[^\w\n]*(?:[\d/:.,TZ+ -]*{_TIME}[\d.,Z+:]*\W+)?(?:(?i:info|debug)\W+)?(?:\[[\w./ -]+\]:? *)?(?:\d+[/%]\d*\W+)?"
)
_SIGNS = {
    # Source code, a heading, a checklist or a linter's note, which a tool prints because it matters.
    "quoted": r"^\s*(?:\d*\s*\|(?:\s|$)|#+ |[-*] \[|(?:if|for|def|class|return|import|fn|let|const)\s)"
    r"|^\s*In (?:file|function)|[;{]$|^\S+\.\w+:\d+:",
    "trouble": TROUBLE,
    "meter": r"\d%\s*\|[^\w|]*\||\[[=#>. -]{8,}\]\s*\d|\d\s*\[[=#>. -]{8,}\]|[█━]{4}.*\d[%/]"
    r"|\d[%/].*\b(?:ETA|eta|it/s|s/it)\b|(?i:progress)\W+\d[\d.]*\s*[%/]|\d\s*% (?:complete|done)"
    r"|^\W*(?:[A-Za-z]+:? )?\d+ ?(?:/|of) ?\d+\W*(?:done|complete\w*)?$",
    "doing": rf"{_LEAD}(?:(?i:(?:{_VERBS})(?:ing|ed)|wrote|sent|built)\b"
    r"(?:\.\.\.| +(?:[^\d\s-]|\d+ ?(?:/|of) ?\d))|[A-Za-z][a-z]{2,}ing [a-z]+ #?\d)",
    "log": rf"^(?:[\w.-]+ +\| )?\W*[\d/:.,TZ+ -]*{_TIME}.{{0,60}}\b(?:INFO?|DEBUG|DBG|TRACE|info|debug)\b"
    r"|^(?:INFO|DEBUG):[\w.]+:|^I\d{4,8} \d\d:|^(?:time|ts)=\S+ level=(?:info|debug) "
    rf"|^\W*(?:INFO|DEBUG|TRACE)\b.{{0,30}}{_TIME}",
    "step": rf"{_LEAD}(?:[A-Za-z][a-z]{{2,}}ing:? |(?i:(?:{_VERBS})ed|using|get:\d+|hit:\d+) )",
    "pass": r"^\s*(?:[✓✔√]|ok|PASS|--- PASS:|=== RUN) |(?:\.\.\. ?ok|\sPASSED(?: +\[ *\d+%\])?|\s\.+ +\[ *\d+%\])$"
    r"|^\s*(?:libtool: |(?:\S*[/-])?(?:g?cc|[gc]\+\+|clang\S*|gfortran|ar|ranlib) .*(?: -[coI]|\.[oa]\b))"
    r"|^\s*[A-Z]{2,10}(?: \[M\])? +\S*[./]\w+\.[a-z]{1,3}$|^\s+[A-Z]{2,10} {2,}\S+\.[a-z]{1,3}$|already satisfied",
    "pair": r"[\w)] ?= ?[^\s=]",
    "metric": r"[a-z] ?[=:] *-?\d+\.\d+(?:e[-+]?\d+)?(?:$|[\s,\]])",
    "value": r"[\w)] ?= ?[-+$]?\d[\d.e-]*%?(?:$|[\s,;)])|\b(?:took|got|expected|returned)\b|[a-z] \d[\d.]*%"
    r"|[\w)]: +(?:[-+$]?[\d.,]+%?(?:$|[ ,;])|[\[{('\"]|(?i:true|false|none|null)\b)|=> "
    r"|(?:^|\s)[-+$]?\d+\.\d+(?:e[-+]?\d+)?(?:$|[,;]|\s+(?:[^smkKMG]|[smkKMG][^\sesBi]))"
    r"|(?:^|\s)-?\d[\d.]*[\s,|]+-?\d[\d.]*(?:$|[\s,|])",
}
_COUNTER = rb"(?i)\b(?:\w*id|seq|n|i|idx|index|item|step|batch|size|part|shard|worker|port)=\d+\b(?!\.)"  # no result
_PATTERNS = tuple(_SIGNS.values())


def removable(lines: list[bytes], numbers: Iterable[int], trust: int) -> list[int]:
    find = matcher(_PATTERNS)
    uncounted = re.compile(_COUNTER).sub
    return [
        i
        for i in numbers
        if _trust_needed(*find(line := lines[i]) or ()) <= trust
        or (b"=" in line and _trust_needed(*find(uncounted(b"", line)) or ()) <= trust)
    ]


def shows(sign: str, line: bytes) -> bool:
    return list(_SIGNS).index(sign) in (matcher(_PATTERNS)(line) or ())


@cache
def _trust_needed(*found: int) -> int:
    signs = {name for n, name in enumerate(_SIGNS) if n in found}
    if not signs & {"quoted", "trouble", "metric"}:
        # A log names its requests and files as key=value.
        if "meter" in signs or ("value" not in signs and ("log" in signs or signs & {"doing", "pair"} == {"doing"})):
            return ACTIVITY
        if "pass" in signs:
            return PASSES
        if "value" not in signs:
            return STEPS if "step" in signs else PLAIN
    return PLAIN + 1
