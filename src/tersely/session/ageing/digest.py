"""The few lines that stand for an aged result."""

from __future__ import annotations

import re
from collections import Counter

from tersely.session.ageing.names import is_name, words
from tersely.session.ageing.results import Result

_ERROR_LINES, _LINE_CHARS, _NAME_CHARS = 3, 160, 60
_NAMES, _LOG_NAMES = 300, 30  # the agent asked for a file or a script's results, but not for the log of a build
_SERIES, _SAMPLES = 8, 3
_FRAME = re.compile(r'File "|at |Traceback')
# Our own markers, and the numbers of listed lines, say nothing once the lines are gone.
_APPARATUS = re.compile(r" show \d+\]|\[lines \d+-\d+|^ *\d+[\t→]", re.MULTILINE)
_FOLDER = re.compile(r"(?<![\w./@-])((?:\.{0,2}/)?(?:[\w.@-]++/)++)(\w[\w-]*+\.[a-z]++)")


def header(result: Result, recall: str) -> str:
    ran = result.command.name if result.command else result.call.tool[-40:]
    facts = ["aged " + (ran if ran.isprintable() and ran != "other" else "")]
    if result.exit_code or (result.exit_code == 0 and result.runs):
        facts.append(f"exit {result.exit_code}")
    elif result.failed:
        facts.append("failed")
    if result.superseded:
        facts.append("superseded")
    return f"[{', '.join(map(str.strip, facts))}; {recall}]"


def body(result: Result, known: set[str], caution: int) -> str:
    """`known` holds the words that stay elsewhere in the history; those of this digest are added to it."""
    lines = [] if result.superseded else _outcome(result)  # a later run of the same thing says it better
    known.update(words("\n".join(lines)))
    if names := _names(result, known, caution):
        known.update(names)
        lines.append("mentions " + " ".join(_with_folders(names, result)))
    return "".join("\n" + line for line in lines)


def _outcome(result: Result) -> list[str]:
    """The first and last errors, and the line on which a run ended."""
    errors = list(dict.fromkeys(line for line in result.errors if not _FRAME.match(line)))
    lines = errors if len(errors) <= _ERROR_LINES else [*errors[: _ERROR_LINES - 1], errors[-1]]
    if result.is_error or (result.command and result.runs):
        printed = result.observed.shown if result.observed else result.plain
        ending = map(str.strip, reversed(printed[-2000:].splitlines()))
        # Not a host's tag, a marker or a prompt.
        lines += [line for line in ending if " " in line and line[0] not in "<[" and line[-1] not in "$#"][:1]
    return [line if len(line) <= _LINE_CHARS else line[:_LINE_CHARS] + "…" for line in dict.fromkeys(lines)]


def _names(result: Result, known: set[str], caution: int) -> list[str]:
    """Names that the history would otherwise lose, in the order of the text. Of too many, the most repeated."""
    counts = Counter(words(_APPARATUS.sub(" ", result.plain)))
    fresh = [word for word in counts if word not in known and len(word) <= _NAME_CHARS and is_name(word)]
    # Series such as `row17`, `0x4005d0` or `0.031s` are data. A few show the form, and the rest can be recalled.
    series: dict[str, list[str]] = {}
    for word in fresh:
        form = "0" if re.fullmatch(r"(?:0x)?[\da-f]+", word) else re.sub(r"\d+", "0", word)
        series.setdefault(form, []).append(word)
    longest = _SERIES * (1 + caution)
    chosen = [word for alike in series.values() for word in (alike if len(alike) <= longest else alike[:_SAMPLES])]
    most = _LOG_NAMES if result.command and result.command.only_works and not result.failed else _NAMES
    best = set(sorted(chosen, key=lambda word: -counts[word])[: most * (1 + caution)])
    return [word for word in fresh if word in best]


def _with_folders(names: list[str], result: Result) -> list[str]:
    """A file that a listing or search found is of no use without its folder, given wherever the folder changes."""
    if not (result.command and (result.command.lists or result.command.searches)):
        return names
    folders = {file: folder for folder, file in reversed(_FOLDER.findall(result.plain))}
    placed, last = [], ""
    for name in names:
        folder = folders.get(name, last)
        placed.append(name if folder == last else folder + name)
        last = folder
    return placed
