"""Failures, known by their shape, and the lines that explain them."""

from __future__ import annotations

from itertools import compress, count

from tersely.output.patterns import matcher
from tersely.output.sheet import DIAGNOSTIC, EXPLANATION, Sheet

_SHAPES = (
    r"^[^\w\n]*(?:[\w.$]*(?:Error|Exception|Interrupt)(?::|$)|Caused by"
    r"|Exception in|Uncaught\b|Assertion\b.*failed)",
    r"(?:^|[^\w\-=/.\n]|--- )(?:FAIL|FAILED|FAILURES?|ERRORS?|FATAL|PANIC|CRITICAL|ERR!)(?:$|[^\w=/])",
    r"^[\W_]+(?:ERROR|FAIL)\b",
    r"(?i)\b(?:error|fatal|panic|exception)(?:\[\w+\]| [a-z]+\d+)?(?:: |:$)",
    r"(?i)^\s*\d+:\d+\s+error\s|level\W{1,3}(?:error|fatal)\b",
    r"^\s*(?:E {3}|E: |E\d{4} |npm error|not ok\b|! |[✗✕✘×✖❌] *\S)|^\S+: \*\*\* ",
    r"^CMake Error|^Error\b|\[(?:error|fatal)\]",
    r"(?:^|[^\w.:\n])[1-9]\d*\s+(?:tests? )?(?:failed|failing|failures?|errors?)\b|(?:Failures|Errors): [1-9]",
    r"panicked at|Segmentation fault|core dumped|Bus error|Illegal instruction|Floating point exception",
    r"^Killed|^Aborted",
    r"undefined reference|undefined symbol|command not found|: not found$|No such file or directory|Permission denied",
    r"Connection refused|No space left|[Oo]ut of memory|Sanitizer:|: [Cc]annot |^(?:Failed|Cannot|Could not|Unable) ",
    r"^\S+\.go:\d+:\d+: |^goroutine \d+ \[|^\s*File \".+\", line \d+|^\s*at .+:\d+(?::\d+)?\)?$",
    r"^(?:curl: \(\d+\)|Err:\d+ |W: Failed|CONFLICT \(|INTERNALERROR>|Errors were |An error occurred|Unknown [a-z]+ ')",
    r"^(?:error|critical|fatal) +\S|^\S+: [Ee]rror |^\W*(?:ERR_[A-Z_]+|ELIFECYCLE)\b|\*\*\*(?:Failed|Timeout)",
    r"Giving up\.$|: +\d+ (?:Aborted|Killed|Terminated)\b|^(?:failed to|caution:) |no space left|^#\d+ [\d.]+ E: ",
    r"^\S+:\d+: Failure$|^\s*\d+\) (?:Failure|Error):|(?:merge|solving|Command) failed\b|, but you have \S",
    r"错误[:：]|エラー[:：]|오류[:：]|(?i:ошибка|erreur|fehler) ?:",
)
# A report that runs from its heading to a line that ends it.
_SECTIONS = (
    (r"Traceback \(most recent call last\)", r"^[A-Za-z_][\w.]*(?::|$)"),
    (r"^=+ (?:FAILURES|ERRORS) =+$", r"^=+ [a-z\d]"),
    (r"^(?:FAIL|ERROR): \w+ \(", r"^Ran \d+ tests? in "),
    (r"^\s*● .*\w|⎯ (?:Failed|Unhandled) ", r"^\s*(?:PASS |Test Suites:|Test Files )"),
    (r"^---- .* stdout ----$|^\s*\d+ failing$|^Failures:$", r"^test result: |^\d+ examples?, "),
    (r"^\S+:\d+: Failure$", r"^\[ +FAILED +\]"),
    (r"^\s*\d+\) (?:Failure|Error):$", r"^\d+ (?:runs|tests), "),
    (r"^\* What went wrong:", r"^\* Try:|^BUILD FAILED"),
    (r"^The conflict is caused by:", r"^To fix this|^ERROR"),
    (r"^! [A-Z]", r"^l\.\d+ |^! |^$"),
    (r"^panic: |^fatal error: |^==\d+==ERROR", r"^exit status \d|^FAIL\s|^SUMMARY: "),
)
# Not failures, but no learned rule may take them for routine.
TROUBLE = (
    r"(?i)\b(?:warn|err(?:or)?s?\b|fail|fatal|abort|cannot|can't|could ?n[o']t|unable|invalid|missing|denied"
    r"|refus|reject|deprecat|conflict|mismatch|unexpected|unknown|unsupported|not found|timed? ?out|corrupt"
    r"|vulnerab|retry|wrong|bad\b|broken|crash|nan\b|exception|skipp|lost\b|dropped|exceed|stopped"
    r"|roll(?:ing|ed)? ?back|(?:status|code|HTTP\S*)\W{1,3}[45]\d\d\b)|⚠"
)
_PATTERNS = (*(heading for heading, _ in _SECTIONS), *_SHAPES)
_BLOCK_LINES, _SECTION_LINES, _BATCH_LINES = 40, 2000, 64
_EXPLAINS = (
    b"|",
    b"...",
    b"^",
    b"-->",
    b"= ",
    b"note",
    b"help",
    b"hint",
    b"expected",
    b"received",
    b"actual",
    b"got",
    b"want",
)
_PASSED = r"^\s*(?:[✓✔√] |--- PASS: |PASS )|^\S+::\S+ PASSED\b"  # a test's name may speak of errors


def protect(sheet: Sheet, before: list[bytes]) -> None:
    """Fill `sheet.guard`. `before` is the end of the same command's earlier output, where a report may have begun."""
    lines = before + sheet.probes
    if not (hits := _hits(lines)):
        return
    guard = bytearray(len(lines))
    shift = len(before)
    segments = iter(sheet.segments)
    segment = next(segments)
    reached = 0  # sections are scanned once, however many headings they hold
    for i, pattern in hits:
        while i - shift >= segment.end and segment is not sheet.segments[-1]:
            segment = next(segments)
        start, limit = segment.start + shift if segment.start else 0, segment.end + shift
        end = i + 1
        if segment.command.shows_files and pattern >= len(_SECTIONS) and lines[i][:1] in b" \t+-":
            pass  # most likely source code that speaks of errors
        elif pattern < len(_SECTIONS) and i >= reached:
            reached = end = _section_end(lines, i, min(limit, i + _SECTION_LINES), _SECTIONS[pattern][1])
        elif i >= reached:
            end = _block_end(lines, i, min(limit, i + _BLOCK_LINES))
            end = max(end, min(i + 2, limit)) if lines[i].startswith(b"FAILED: ") else end  # ninja's command
            first = _block_start(lines, i, max(start, i - _BLOCK_LINES))
            guard[first:i] = bytes([EXPLANATION]) * (i - first)
        guard[i:end] = bytes([EXPLANATION]) * (end - i)
    passed, guarded = matcher((_PASSED,)), list(compress(count(), guard))
    if passed(b"\n".join(map(lines.__getitem__, guarded))):
        for i in [i for i in guarded if passed(lines[i])]:
            guard[i] = 0
    for i, _ in hits:
        guard[i] = DIAGNOSTIC
    sheet.guard = guard[shift:]
    sheet.diagnosed = any(sheet.guard)
    for i in sorted(sheet.wrapped):
        sheet.guard[i] = sheet.guard[i] or sheet.guard[i - 1]


def _hits(lines: list[bytes]) -> list[tuple[int, int]]:
    """Each diagnostic line and its first pattern. A call costs more than a line does, so batches are tried first."""
    find, hits = matcher(_PATTERNS), []
    for start in range(0, len(lines), _BATCH_LINES):
        if find(b"\n".join(batch := lines[start : start + _BATCH_LINES])):
            hits += [(i, min(found)) for i, found in enumerate(map(find, batch), start) if found]
    return hits


def _section_end(lines: list[bytes], heading: int, limit: int, closing: str) -> int:
    closes = matcher((closing,))
    end = next((i for i in range(heading + 1, limit) if closes(lines[i])), limit - 1)
    return _block_end(lines, end, limit) if b"Traceback" in lines[heading] else max(end, heading) + 1


def indent(line: bytes) -> int:
    return len(line) - len(line.lstrip())


def _block_end(lines: list[bytes], at: int, limit: int) -> int:
    """Past the lines below a diagnostic that are indented under it, or that read as its notes."""
    depth, end = indent(lines[at]), at + 1
    for i in range(at + 1, limit):
        text = lines[i].lstrip(b" \t0123456789")[:200]
        if not lines[i]:
            if i > end:
                break
        elif indent(lines[i]) > depth or text[:8].lower().startswith(_EXPLAINS) or b": note: " in text:
            end = i + 1
        else:
            break
    return end


def _block_start(lines: list[bytes], at: int, limit: int) -> int:
    """Compilers name the command and function above an error; Go, Node and Python put the details there."""
    first = at
    if lines[at].lstrip().startswith(b"--- FAIL"):
        while first > limit and lines[first - 1][:1].isspace():
            first -= 1
    elif b"rror" in lines[at]:
        while first > limit and (lines[first - 1].endswith((b":", b",", b"^")) or first == at) and lines[first - 1]:
            first -= 1
    return first
