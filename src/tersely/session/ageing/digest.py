"""Writes digests: the few lines that replace an aged tool result, or an old call together with its result.

A digest has a heading that says what the result was and how to recall it, then its main error lines, and then a
"mentions" line with the identifiers ("names") that would otherwise disappear from the conversation.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

from tersely.messages import tools
from tersely.output import markers
from tersely.session.ageing.facts import ExchangeFacts, base_name
from tersely.session.ageing.names import names, trim_numbered_series

_MAX_ERROR_LINES = 3
_CLOSING_LINES = 20  # how far from the end we look for the last informative line
_MAX_LINE_CHARS = 160
_MAX_COMMAND_CHARS = 80
_MAX_NAME_CHARS = 60
_MAX_NAMES = 400
_MAX_NAMES_FROM_LOG = 30  # the agent asked for a file or a script's results, but not for the log of a build
_PATH = re.compile(r"(?<![\w./@-])((?:\.{0,2}/)?(?:[\w.@-]++/)++)(\w[\w-]*+\.[a-z]++)")  # a folder, and a file in it


@dataclass(frozen=True)
class Digest:
    heading: str  # which file or command, and how it ended
    lines: list[str]

    def render(self, program: str, recall_id: str) -> str:
        """Return the text that the agent reads. Its first line says to run `program show recall_id` for the rest."""
        return "\n".join([markers.aged(self.heading, program, recall_id), *self.lines])


class DigestWriter:
    """Writes the digests of one rewrite. Each lists only the names that occur nowhere else in the conversation."""

    def __init__(self, visible_names: set[str]) -> None:
        self._visible_names = visible_names  # what the model can read elsewhere; each digest adds its own names

    def write_for_result(self, facts: ExchangeFacts, *, superseded: bool) -> Digest:
        """Write the digest of a result whose call stays. `superseded` means that a later call has made it outdated."""
        lines = [] if superseded else _outcome_lines(facts)
        self._visible_names.update(names("\n".join(lines)))
        mentions = self._write_mentions(facts, facts.result_names)
        if mentions:
            lines.append(mentions)
        reminders = tools.reminders_in(facts.exchange.result.text)  # instructions from the host are never dropped
        if reminders:
            lines.append(reminders)
        heading = _join_non_empty(_source_label(facts), _outcome_label(facts), "superseded" if superseded else "")
        return Digest(heading, lines)

    def write_for_call_and_result(self, facts: ExchangeFacts) -> Digest:
        """Write the note that replaces a command or a file edit together with its result.

        The note is sent as user text, so it lists names from a command's output but never quotes that output.
        """
        is_command = facts.exchange.command is not None
        summary = _summarise_command(facts.exchange.tool.command) if is_command else self._summarise_edit(facts)
        lines = list(summary.lines)
        self._visible_names.update(names(" ".join([summary.heading, *lines])))
        unique_names = list(dict.fromkeys(facts.call_names + facts.result_names))
        mentions = self._write_mentions(facts, unique_names)
        if mentions:
            lines.append(mentions)
        return Digest(_join_non_empty(summary.heading, _outcome_label(facts)), lines)

    def _summarise_edit(self, facts: ExchangeFacts) -> Digest:
        """Summarise a file edit: a heading such as "your Edit src/cart.py", and the first line of the tool's answer."""
        paths = facts.exchange.tool.paths
        status_line = facts.output_lines[0] if facts.output_lines else ""
        for path in paths:
            status_line = status_line.replace(path, base_name(path))

        # Give a full path only once in the conversation. After that the base name will do, unless the status has it.
        new_paths = [path for path in paths if path not in self._visible_names]
        known_files = [base_name(path) for path in paths if path in self._visible_names]
        files = new_paths + [file for file in known_files if file not in status_line]
        self._visible_names.update(paths)

        heading = " ".join(["your", facts.exchange.call.name, *files])
        lines = [_truncate(status_line, _MAX_LINE_CHARS)] if status_line else []
        return Digest(heading, lines)

    def _write_mentions(self, facts: ExchangeFacts, found: list[str]) -> str:
        """Return a line such as "mentions cart.py add_item" with the names in `found` that aren't visible elsewhere.

        Those names count as visible from then on. Returns "" if there are none.
        """
        missing = [name for name in found if name not in self._visible_names and len(name) <= _MAX_NAME_CHARS]
        limit = _MAX_NAMES_FROM_LOG if _is_routine_log(facts) else _MAX_NAMES
        listed = trim_numbered_series(missing)[:limit]
        if not listed:
            return ""
        self._visible_names.update(listed)
        if _is_listing_or_search(facts):
            listed = _with_folders(listed, facts.exchange.wrapped.body)
        return "mentions " + " ".join(listed)


def _summarise_command(command: str) -> Digest:
    """Summarise a command in a heading such as "you ran `python - <<EOF` and 12 more lines"."""
    first_line, *other_lines = command.strip().split("\n")
    heading = f"you ran `{_truncate(first_line, _MAX_COMMAND_CHARS)}`"
    if other_lines:
        heading += f" and {len(other_lines)} more lines"
    return Digest(heading, [])


def _source_label(facts: ExchangeFacts) -> str:
    """Return where a result came from: a file, as in "cart.py lines 1-80", or else the program's or tool's name."""
    only_views_one_file = facts.views_file and len(facts.file_names) == 1 and not facts.runs_program
    if only_views_one_file:
        (file,) = facts.file_names
        return f"{file} lines {facts.line_range}" if facts.line_range else file
    exchange = facts.exchange
    name = exchange.command.name if exchange.command else exchange.call.name
    is_informative = name.isprintable() and name not in ("", "other")  # an unrecognised command is named "other"
    return _truncate(name, _MAX_NAME_CHARS) if is_informative else "output"


def _outcome_label(facts: ExchangeFacts) -> str:
    """Return how the call ended, such as "exit 1" or "with errors". Returns "" if we can't tell."""
    exchange = facts.exchange
    exit_code = exchange.wrapped.exit_code
    if exit_code:
        return f"exit {exit_code}"
    if exchange.reports_failure:
        return "failed"
    if facts.error_lines:
        return "with errors"
    # A pipeline has the exit code of its last program, so there 0 doesn't prove success.
    has_pipe = exchange.command and any(program.reads_pipe for program in exchange.command.stages)
    if exit_code == 0 and facts.runs_program and not has_pipe:
        return "exit 0"
    return ""


def _outcome_lines(facts: ExchangeFacts) -> list[str]:
    """Return the output lines that show how a call ended: its first and last errors, and its last informative line."""
    lines = list(facts.error_lines)
    if len(lines) > _MAX_ERROR_LINES:
        lines = [*lines[: _MAX_ERROR_LINES - 1], lines[-1]]
    is_program_output = facts.runs_program and not facts.views_file  # a file's last line says nothing of the outcome
    if is_program_output or facts.exchange.reports_failure:
        closing_lines = [line.strip() for line in facts.output_lines[-_CLOSING_LINES:]]
        informative = [line for line in closing_lines if _is_informative(line)]
        if informative:
            lines.append(informative[-1])
    unique_lines = dict.fromkeys(lines)
    return [_truncate(line, _MAX_LINE_CHARS) for line in unique_lines]


def _is_informative(line: str) -> bool:
    """Return whether a line is more than a separator, a shell prompt or one of tersely's own markers."""
    has_words = any(map(str.isalnum, line))
    is_prompt = line.endswith(("$", "#"))
    return has_words and not is_prompt and not markers.has_marker(line)


def _is_routine_log(facts: ExchangeFacts) -> bool:
    """Return whether the result is the log of a successful build, install or test run."""
    command = facts.exchange.command
    return command is not None and command.is_only_work and not facts.has_failed


def _is_listing_or_search(facts: ExchangeFacts) -> bool:
    """Return whether the call lists or searches files, with a shell command or with a tool of its own."""
    command = facts.exchange.command
    if command:
        return command.lists_names or command.searches
    return facts.exchange.tool.kind.lists_names


def _with_folders(file_names: list[str], output: str) -> list[str]:
    """Prefix each file name with its folder in `output`, unless the file before it is in the same folder.

    For example, ["a.py", "b.py", "c.md"] may become ["src/a.py", "b.py", "docs/c.md"].
    """
    folder_by_file: dict[str, str] = {}
    for folder, file in _PATH.findall(output):
        if file not in folder_by_file:
            folder_by_file[file] = folder
    prefixed = []
    previous_folder = ""
    for name in file_names:
        folder = folder_by_file.get(name, previous_folder)  # a name with no known folder gets no prefix
        prefixed.append(name if folder == previous_folder else folder + name)
        previous_folder = folder
    return prefixed


def _join_non_empty(*phrases: str) -> str:
    """Join the non-empty phrases with commas."""
    return ", ".join(phrase for phrase in phrases if phrase)


def _truncate(text: str, max_chars: int) -> str:
    """Cut a text to `max_chars` and add an ellipsis, if it is longer than that."""
    return text if len(text) <= max_chars else text[:max_chars] + "…"
