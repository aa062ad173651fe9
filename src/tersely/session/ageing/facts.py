"""What ageing needs to know about a tool call: how it ended, which files it shows or changes, and its identifiers."""

from __future__ import annotations

import json
import re
from functools import cached_property

from tersely.messages import tools
from tersely.output.command import Command
from tersely.output.diagnostics import find_diagnostics
from tersely.output.escapes import without_escapes
from tersely.session.ageing.names import names_in_order, trim_numbered_series
from tersely.session.history.exchange import Exchange

_FILE_NAME = re.compile(r"[\w@+-][\w.@+-]*\.[A-Za-z]\w{0,7}\b|\b(?:Makefile|Dockerfile)\b")  # without its folder
_WRITES_FILE = re.compile(
    r"""(?x) (?<![\d&>=-]) >>? \s* (?!/dev/|\S+\.log\b) [\w./'"~$]   # output sent to a file that is no log
    | \b(?:sed|perl)\ -\w*i | \btee\  | \bapply_patch\b"""
)
_LINE_NUMBER = re.compile(r"^ *(\d+)(?:[\t→]|[:|] )", re.MULTILINE)  # as file readers put it before each line
_IGNORED_ARGUMENTS = ("description", "timeout", "security_risk")  # these don't change what a call does
_LONG_SCRIPT_TOKENS = 120  # a longer command is worth replacing by a note
_MAX_NOTICE_CHARS = 300  # a shorter answer to a read may be the host's notice that the file is unchanged
_MAX_SEARCHED_CHARS = 300  # of a command, when looking for the files that it works on


class ExchangeFacts:
    """Facts about one tool call and its result. The costly ones are computed on first use."""

    def __init__(self, exchange: Exchange) -> None:
        self.exchange = exchange
        tool = exchange.tool
        command = exchange.command  # None unless the tool is a shell
        command_start = tool.command.partition("\n")[0][:_MAX_SEARCHED_CHARS]

        # What the call does. A shell command counts too: `cat a.py` views a file, and `sed -i` edits one.
        prints_file = command is not None and command.shows_files and not command.searches
        self.views_file = tool.kind.reads_file or prints_file
        self.edits_file = tool.kind.changes_file or bool(_WRITES_FILE.search(command_start))
        self.views_or_edits_file = self.views_file or self.edits_file
        self.runs_program = bool(command and (command.subject or command.polls))  # or waits for a running one
        self.may_be_prose = not tool.kind.ages_early  # such as a subagent's report

        # Which files it works on.
        self.file_names = {base_name(path) for path in tool.paths} | set(_FILE_NAME.findall(command_start))
        has_single_path = self.views_or_edits_file and len(tool.paths) == 1
        self.single_path = tool.path if has_single_path else None

        self.digest_tokens: int | None = None  # set once a digest has been written
        self._names_by_text: dict[str, list[str]] = {}

    @cached_property
    def never_ages(self) -> bool:
        """Whether the result must stay because it holds instructions, such as AGENTS.md, or the user's own words."""
        shows_instructions = self.views_file and any(tools.is_instruction_file(name) for name in self.file_names)
        return self.exchange.tool.never_ages or shows_instructions or tools.is_user_answer(self.exchange.result.text)

    @cached_property
    def is_foldable(self) -> bool:
        """Whether one note can replace both call and result. That suits file edits, and long scripts that succeeded."""
        exchange = self.exchange
        if exchange.result.has_media or tools.reminders_in(exchange.result.text):
            return False  # a note can't carry pictures or the host's instructions
        if exchange.command:
            return exchange.call_tokens > _LONG_SCRIPT_TOKENS and not self.has_failed
        return self.edits_file

    @cached_property
    def repeat_key(self) -> str | None:
        """A key that is equal for calls that ask the same thing. None if a repeat wouldn't make this one outdated."""
        tool = self.exchange.tool
        call = self.exchange.call
        if self.edits_file or tool.polled_process or not tool.kind.repeatable:
            return None
        if self.exchange.command:
            return _repeat_key_of(self.exchange.command)
        arguments = {name: value for name, value in call.arguments.items() if name not in _IGNORED_ARGUMENTS}
        return call.name + json.dumps(arguments, sort_keys=True, default=str)

    @cached_property
    def supersedes_earlier(self) -> bool:
        """Whether this result makes the earlier results of the same call outdated."""
        if not self.repeat_key:
            return False
        if self.runs_program:  # even a failed run is the newer outcome
            return True
        # A read has to return real content: not an error, or a short notice that the file is unchanged.
        return not self.exchange.reports_failure and len(self.exchange.result.text) > _MAX_NOTICE_CHARS

    @cached_property
    def reads_whole_file(self) -> bool:
        """Whether the call reads one file, without asking for a range of lines."""
        tool = self.exchange.tool
        asks_for_range = tool.first_line or tool.last_line
        return bool(self.single_path) and tool.kind.reads_file and not asks_for_range

    @cached_property
    def output_lines(self) -> list[str]:
        """The lines of the tool's output, without colour codes."""
        return without_escapes(self.exchange.wrapped.body).splitlines()

    @cached_property
    def error_lines(self) -> list[str]:
        """The output's distinct error messages, in order and without stack frames."""
        if not self.runs_program and not self.exchange.reports_failure:
            return []  # a file that was merely read may mention errors without having any
        errors = []
        for diagnostic in find_diagnostics(self.output_lines, shows_source=self.views_file):
            is_stack_frame = diagnostic.shape.frame
            if not is_stack_frame:
                errors.append(self.output_lines[diagnostic.line].strip())
        return list(dict.fromkeys(errors))

    @cached_property
    def has_failed(self) -> bool:
        """Whether the call's status reports a failure, or its output has error messages."""
        return self.exchange.reports_failure or bool(self.error_lines)

    @cached_property
    def line_range(self) -> str | None:
        """The lines that a file view showed, such as "10-80", from its line numbers or arguments. None if unknown."""
        line_numbers = _LINE_NUMBER.findall(self.exchange.wrapped.body)
        if line_numbers:
            return f"{line_numbers[0]}-{line_numbers[-1]}"
        tool = self.exchange.tool
        if tool.first_line and tool.last_line:
            return f"{tool.first_line}-{tool.last_line}"
        return None

    @cached_property
    def result_names(self) -> list[str]:
        """The identifiers in the tool's original output."""
        output = self.exchange.wrapped.body
        if self.views_or_edits_file:
            output = _LINE_NUMBER.sub("", output)  # or long line numbers would count as identifiers
        return names_in_order(output)

    @cached_property
    def call_names(self) -> list[str]:
        """The identifiers in the call's arguments."""
        return names_in_order(self.exchange.call.text)

    @cached_property
    def name_count(self) -> int:
        """The most identifiers that a digest of this call and result could have to list."""
        return len(trim_numbered_series(self.result_names + self.call_names))

    def names_in_current_text(self) -> list[str]:
        """Return the identifiers in the text that is currently sent for the result. The answer is cached."""
        text = self.exchange.current.text
        if text == self.exchange.result.text:
            return self.result_names
        if text not in self._names_by_text:
            self._names_by_text[text] = names_in_order(text)
        return self._names_by_text[text]


def _repeat_key_of(command: Command) -> str | None:
    """Return a key that is equal for repeats of a command, ignoring filters: `pytest | tail` repeats `pytest`.

    Returns None for a command that only waits for more output, since each wait shows something new.
    """
    if command.polls:
        return None
    main_program = command.subject
    has_heredoc = "<<" in command.text  # the parsed words leave out its body, so they can't serve as the key
    if has_heredoc or not main_program:
        return command.text
    without_filters = [program for program in command.stages if program is main_program or not program.reads_pipe]
    return str([program.words for program in without_filters])


def base_name(path: str) -> str:
    """Return the last component of a POSIX or Windows path."""
    return re.split(r"[/\\]", path)[-1]
