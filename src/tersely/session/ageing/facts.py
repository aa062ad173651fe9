"""What ageing has to know of an exchange: how it ended, which files it shows or changes, and the names in it."""

from __future__ import annotations

import json
import re
from functools import cached_property

from tersely.messages import tools
from tersely.output.command import Command
from tersely.output.diagnostics import find_diagnostics
from tersely.output.escapes import without_escapes
from tersely.session.ageing.names import names_in_order, without_data
from tersely.session.history.exchange import Exchange

_FILE = re.compile(r"[\w@+-][\w.@+-]*\.[A-Za-z]\w{0,7}\b|\b(?:Makefile|Dockerfile)\b")  # a name, without its folder
_WRITES = re.compile(
    r"""(?x) (?<![\d&>=-]) >>? \s* (?!/dev/|\S+\.log\b) [\w./'"~$]   # output sent to a file that is no log
    | \b(?:sed|perl)\ -\w*i | \btee\  | \bapply_patch\b"""
)
_NUMBERED = re.compile(r"^ *(\d+)(?:[\t→]|[:|] )", re.MULTILINE)  # a line as file readers number it
_REMARKS = ("description", "timeout", "security_risk")  # arguments that don't change what a call does
_LONG_SCRIPT = 120  # tokens of a command, from which it is worth folding like an edit
_NOTICE_CHARS = 300  # a shorter answer to a read may be the host's notice that the file is unchanged
_SEARCHED_CHARS = 300  # of a command, for the files that it works on


class Facts:
    def __init__(self, exchange: Exchange) -> None:
        self.exchange = exchange
        tool = exchange.tool
        command = exchange.command
        first_line = tool.command.partition("\n")[0][:_SEARCHED_CHARS]
        prints_files = command is not None and command.shows_files and not command.searches
        self.may_be_prose = not tool.kind.ages_early
        self.runs = bool(command and (command.subject or command.polls))  # it does more than read
        self.views = tool.kind.reads_file or prints_files
        self.edits = tool.kind.changes_file or bool(_WRITES.search(first_line))
        self.on_files = self.views or self.edits
        self.files = set(map(file_name, tool.paths)) | set(_FILE.findall(first_line))  # names, without folders
        self.path = tool.path if self.on_files and len(tool.paths) == 1 else ""
        self.digest_size: int | None = None  # known once a digest has been drafted
        self._names_by_text: dict[str, list[str]] = {}

    @cached_property
    def lasting(self) -> bool:
        """Whether the result holds instructions or a person's words."""
        shows_instructions = self.views and any(map(tools.holds_instructions, self.files))
        return self.exchange.tool.lasting or shows_instructions or tools.speaks_for_user(self.exchange.result.text)

    @cached_property
    def foldable(self) -> bool:
        """Whether a note can stand for the call and its result. It has no place for errors, pictures or reminders."""
        exchange = self.exchange
        if exchange.result.has_media or tools.reminders_in(exchange.result.text):
            return False
        if exchange.command:
            return exchange.call_size > _LONG_SCRIPT and not self.failed
        return self.edits

    @cached_property
    def subject(self) -> str:
        """A key that is equal for calls which ask the same thing. Empty where each call may give something new."""
        tool = self.exchange.tool
        call = self.exchange.call
        if self.edits or tool.polls or not tool.kind.repeatable:
            return ""
        if self.exchange.command:
            return _subject_of(self.exchange.command)
        arguments = {key: value for key, value in call.arguments.items() if key not in _REMARKS}
        return call.name + json.dumps(arguments, sort_keys=True, default=str)

    @cached_property
    def replaces_earlier(self) -> bool:
        """Whether it puts earlier results of its subject out of date, which a read that failed does not."""
        answered = not self.exchange.refused and len(self.exchange.result.text) > _NOTICE_CHARS
        return bool(self.subject) and (self.runs or answered)

    @cached_property
    def whole_file(self) -> bool:
        """Whether the call reads all of one file."""
        tool = self.exchange.tool
        asks_for_range = tool.first_line or tool.last_line
        return bool(self.path) and tool.kind.reads_file and not asks_for_range

    @cached_property
    def lines(self) -> list[str]:
        """The lines of the tool's output, without colours."""
        return without_escapes(self.exchange.wrapped.body).splitlines()

    @cached_property
    def errors(self) -> list[str]:
        """Its error lines, once each. Only what ran something has any: a file may speak of errors all it likes."""
        if not (self.runs or self.exchange.refused):
            return []
        found = find_diagnostics(self.lines, shows_source=self.views)
        errors = [self.lines[error.line].strip() for error in found if not error.shape.frame]
        return list(dict.fromkeys(errors))

    @cached_property
    def failed(self) -> bool:
        """Whether the call failed, by its status or by its words."""
        return self.exchange.refused or bool(self.errors)

    @cached_property
    def line_range(self) -> str:
        """The lines of the file that a view showed, where its numbers or its arguments tell."""
        tool = self.exchange.tool
        if numbers := _NUMBERED.findall(self.exchange.wrapped.body):
            return f"{numbers[0]}-{numbers[-1]}"
        return f"{tool.first_line}-{tool.last_line}" if tool.first_line and tool.last_line else ""

    @cached_property
    def result_names(self) -> list[str]:
        """The names in the tool's output, less the numbers of a file's lines."""
        body = self.exchange.wrapped.body
        return names_in_order(_NUMBERED.sub("", body) if self.on_files else body)

    @cached_property
    def call_names(self) -> list[str]:
        """The names in the call's arguments."""
        return names_in_order(self.exchange.call.text)

    @cached_property
    def most_names(self) -> int:
        """How many names its digest or note would list if none stood elsewhere."""
        return len(without_data(self.result_names + self.call_names))

    def shown_names(self) -> list[str]:
        """The names in the text that stands for the result now."""
        text = self.exchange.current.text
        if text == self.exchange.result.text:
            return self.result_names
        if text not in self._names_by_text:
            self._names_by_text[text] = names_in_order(text)
        return self._names_by_text[text]


def _subject_of(command: Command) -> str:
    """A key that is equal for two runs of one program, whatever filters their output went through."""
    if command.polls:
        return ""
    has_heredoc = "<<" in command.text  # which is no part of any program's words
    if has_heredoc or not command.subject:
        return command.text
    unfiltered = [simple for simple in command.simples if not simple.piped or simple is command.subject]
    return str([simple.words for simple in unfiltered])


def file_name(path: str) -> str:
    """A path without its folders, on any platform."""
    return re.split(r"[/\\]", path)[-1]
