"""The few lines that stand for an aged result, or for an old edit and its result."""

from __future__ import annotations

import re
from dataclasses import dataclass

from tersely.messages import tools
from tersely.output import markers
from tersely.session.ageing.facts import Facts, file_name
from tersely.session.ageing.names import names, without_data

_ERROR_LINES = 3
_LINE_CHARS = 160
_LABEL_CHARS = 80
_NAME_CHARS = 60
_NAMES = 400
_LOG_NAMES = 30  # the agent asked for a file or a script's results, but not for the log of a build
_PATH = re.compile(r"(?<![\w./@-])((?:\.{0,2}/)?(?:[\w.@-]++/)++)(\w[\w-]*+\.[a-z]++)")  # a folder, and a file in it


@dataclass(frozen=True)
class Digest:
    about: str  # which file or command, and how it ended
    lines: list[str]

    def text(self, program: str, id: str) -> str:
        return "\n".join([markers.aged(self.about, program, id), *self.lines])


def of_result(facts: Facts, known: set[str], *, superseded: bool) -> Digest:
    """`known` holds the names that stay elsewhere in the history. Those of this digest are added to it."""
    lines = [] if superseded else _outcome_lines(facts)  # the later run says it better
    known.update(names("\n".join(lines)))
    lines += _mentions(facts, facts.result_names, known)
    if reminders := tools.reminders_in(facts.exchange.result.text):
        lines.append(reminders)
    about = [_what(facts), _outcome(facts), "superseded" if superseded else ""]
    return Digest(", ".join(filter(None, about)), lines)


def of_exchange(facts: Facts, known: set[str]) -> Digest:
    """A note is sent as the user's text, so it holds names from a command's output but none of its sentences."""
    exchange = facts.exchange
    tool = exchange.tool
    if exchange.command:
        opening, *rest = tool.command.strip().split("\n")
        about = f"you ran `{_cut(opening, _LABEL_CHARS)}`" + (f" and {len(rest)} more lines" if rest else "")
        lines = []
    else:  # an editor says in its first line whether it made the edit
        status = "".join(facts.lines[:1])
        for path in tool.paths:
            status = status.replace(path, file_name(path))
        lines = [_cut(status, _LINE_CHARS)] if status else []
        paths = [path for path in tool.paths if path not in known]  # a folder is given once
        paths += [file_name(path) for path in tool.paths if path in known and file_name(path) not in status]
        known.update(tool.paths)
        about = " ".join(["your", exchange.call.name, *paths])
    known.update(names(" ".join([about, *lines])))
    lines += _mentions(facts, list(dict.fromkeys(facts.call_names + facts.result_names)), known)
    return Digest(", ".join(filter(None, [about, _outcome(facts)])), lines)


def _what(facts: Facts) -> str:
    exchange = facts.exchange
    if facts.views and len(facts.files) == 1 and not facts.runs:
        (file,) = facts.files
        return f"{file} lines {facts.line_range}" if facts.line_range else file
    name = exchange.command.name if exchange.command else exchange.call.name
    return _cut(name, _NAME_CHARS) if name.isprintable() and name not in ("", "other") else "output"


def _outcome(facts: Facts) -> str:
    """A pipeline's status is its last command's, so a zero is stated only where nothing speaks against it."""
    exchange = facts.exchange
    code = exchange.wrapped.exit_code
    if code:
        return f"exit {code}"
    if exchange.refused:
        return "failed"
    if facts.errors:
        return "with errors"
    piped = exchange.command and any(simple.piped for simple in exchange.command.simples)
    return "exit 0" if code == 0 and facts.runs and not piped else ""


def _outcome_lines(facts: Facts) -> list[str]:
    """The first and last errors, and the line on which a run ended."""
    lines = list(facts.errors)
    if len(lines) > _ERROR_LINES:
        lines = [*lines[: _ERROR_LINES - 1], lines[-1]]
    if facts.exchange.refused or (facts.runs and not facts.views):
        lines += [line for line in map(str.strip, reversed(facts.lines[-20:])) if _says_something(line)][:1]
    return [_cut(line, _LINE_CHARS) for line in dict.fromkeys(lines)]


def _says_something(line: str) -> bool:
    """Not a prompt, a rule or one of our markers."""
    return any(map(str.isalnum, line)) and line[-1] not in "$#" and not markers.found_in(line)


def _cut(text: str, chars: int) -> str:
    return text if len(text) <= chars else text[:chars] + "…"


def _mentions(facts: Facts, found: list[str], known: set[str]) -> list[str]:
    """A line with the names that the history would otherwise lose."""
    command = facts.exchange.command
    most = _LOG_NAMES if command and command.only_works and not facts.failed else _NAMES
    fresh = without_data([name for name in found if name not in known and len(name) <= _NAME_CHARS])[:most]
    known.update(fresh)
    lists = facts.exchange.tool.kind.lists_names or (command and (command.lists or command.searches))
    if lists:
        fresh = _with_folders(fresh, facts.exchange.wrapped.body)
    return ["mentions " + " ".join(fresh)] if fresh else []


def _with_folders(found: list[str], text: str) -> list[str]:
    """A file that a listing or search found is of no use without its folder, given wherever the folder changes."""
    folders = {file: folder for folder, file in reversed(_PATH.findall(text))}
    placed = []
    last = ""
    for name in found:
        folder = folders.get(name, last)
        placed.append(name if folder == last else folder + name)
        last = folder
    return placed
