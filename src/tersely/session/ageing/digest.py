"""The few lines that stand for an aged result, or for an old edit and its result."""

from __future__ import annotations

import re
from dataclasses import dataclass

from tersely.messages import tools
from tersely.output import markers
from tersely.session.ageing.facts import Facts, file_name
from tersely.session.ageing.names import names, without_data

_ERROR_LINES = 3
_CLOSING_LINES = 20  # among which we look for the last one that says something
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
        """The digest as the agent reads it, under a heading that says how to recall the original."""
        return "\n".join([markers.aged(self.about, program, id), *self.lines])


class DigestWriter:
    """Writes the digests of one rewrite. Each lists only the names that stand nowhere else in the history."""

    def __init__(self, staying_names: set[str]) -> None:
        self._known = staying_names  # and those of the digests so far

    def of_result(self, facts: Facts, *, superseded: bool) -> Digest:
        """The digest of a result whose call stays: what it was, how it ended, and the names in it."""
        lines = [] if superseded else _outcome_lines(facts)  # the later run says it better
        self._known.update(names("\n".join(lines)))
        lines += self._mentions(facts, facts.result_names)
        if reminders := tools.reminders_in(facts.exchange.result.text):
            lines.append(reminders)
        return Digest(_listed(_what(facts), _outcome(facts), "superseded" if superseded else ""), lines)

    def of_exchange(self, facts: Facts) -> Digest:
        """The note that stands for a call and its result.

        It is sent as the user's text, so it holds names from a command's output but none of its sentences.
        """
        opening = _command_note(facts.exchange.tool.command) if facts.exchange.command else self._edit_note(facts)
        self._known.update(names(" ".join([opening.about, *opening.lines])))
        all_names = list(dict.fromkeys(facts.call_names + facts.result_names))
        return Digest(_listed(opening.about, _outcome(facts)), opening.lines + self._mentions(facts, all_names))

    def _edit_note(self, facts: Facts) -> Digest:
        """The start of an edit's note: the tool, its files, and the line in which it says whether it made the edit."""
        paths = facts.exchange.tool.paths
        status = facts.lines[0] if facts.lines else ""
        for path in paths:
            status = status.replace(path, file_name(path))
        # A file's folder is given only once in the history.
        new_paths = [path for path in paths if path not in self._known]
        known_files = [file_name(path) for path in paths if path in self._known]
        self._known.update(paths)
        files = new_paths + [file for file in known_files if file not in status]
        about = " ".join(["your", facts.exchange.call.name, *files])
        return Digest(about, [_cut(status, _LINE_CHARS)] if status else [])

    def _mentions(self, facts: Facts, found: list[str]) -> list[str]:
        """A line with those of the names that the history would otherwise lose, or no line if there are none."""
        unknown = [name for name in found if name not in self._known and len(name) <= _NAME_CHARS]
        most = _LOG_NAMES if _is_routine_log(facts) else _NAMES
        fresh = without_data(unknown)[:most]
        self._known.update(fresh)
        if _finds_files(facts):
            fresh = _with_folders(fresh, facts.exchange.wrapped.body)
        return ["mentions " + " ".join(fresh)] if fresh else []


def _command_note(command: str) -> Digest:
    """The start of a command's note: its first line, and how many more it had."""
    first_line, *rest = command.strip().split("\n")
    about = f"you ran `{_cut(first_line, _LABEL_CHARS)}`"
    if rest:
        about += f" and {len(rest)} more lines"
    return Digest(about, [])


def _what(facts: Facts) -> str:
    """What a result was of: a file and its lines, or else the program or tool."""
    exchange = facts.exchange
    if facts.views and len(facts.files) == 1 and not facts.runs:
        (file,) = facts.files
        return f"{file} lines {facts.line_range}" if facts.line_range else file
    name = exchange.command.name if exchange.command else exchange.call.name
    is_telling = name.isprintable() and name not in ("", "other")
    return _cut(name, _NAME_CHARS) if is_telling else "output"


def _outcome(facts: Facts) -> str:
    """How the call ended, in a word or two. It is empty where we can't tell."""
    exchange = facts.exchange
    code = exchange.wrapped.exit_code
    if code:
        return f"exit {code}"
    if exchange.refused:
        return "failed"
    if facts.errors:
        return "with errors"
    # A pipeline's status is only its last command's.
    is_piped = exchange.command and any(simple.piped for simple in exchange.command.simples)
    return "exit 0" if code == 0 and facts.runs and not is_piped else ""


def _outcome_lines(facts: Facts) -> list[str]:
    """The first and last errors, and the line on which a run ended."""
    lines = list(facts.errors)
    if len(lines) > _ERROR_LINES:
        lines = [*lines[: _ERROR_LINES - 1], lines[-1]]
    is_run = facts.runs and not facts.views
    if is_run or facts.exchange.refused:
        closing = [line.strip() for line in facts.lines[-_CLOSING_LINES:]]
        telling = list(filter(_says_something, closing))
        lines += telling[-1:]
    return [_cut(line, _LINE_CHARS) for line in dict.fromkeys(lines)]


def _says_something(line: str) -> bool:
    """Whether a line is more than a ruled line, a prompt or one of our markers."""
    has_words = any(map(str.isalnum, line))
    return has_words and not line.endswith(("$", "#")) and not markers.found_in(line)


def _is_routine_log(facts: Facts) -> bool:
    """Whether the result is the log of a build, install or test run that went well."""
    command = facts.exchange.command
    return command is not None and command.only_works and not facts.failed


def _finds_files(facts: Facts) -> bool:
    """Whether the call is a listing or a search."""
    command = facts.exchange.command
    if command:
        return command.lists or command.searches
    return facts.exchange.tool.kind.lists_names


def _with_folders(found: list[str], text: str) -> list[str]:
    """The names, with a file's folder from the text put before it wherever the folder changes."""
    folder_of: dict[str, str] = {}
    for folder, file in _PATH.findall(text):
        folder_of.setdefault(file, folder)
    placed = []
    last_folder = ""
    for name in found:
        folder = folder_of.get(name, last_folder)
        placed.append(name if folder == last_folder else folder + name)
        last_folder = folder
    return placed


def _listed(*phrases: str) -> str:
    """The phrases that aren't empty, with commas between them."""
    return ", ".join(filter(None, phrases))


def _cut(text: str, chars: int) -> str:
    """The text, cut to this length with an ellipsis if it is longer."""
    return text if len(text) <= chars else text[:chars] + "…"
