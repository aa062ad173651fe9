"""What one tool result is: what ran, how it ended, and which later result would replace it."""

from __future__ import annotations

import json
import posixpath
import re
from functools import cached_property

from tersely.output import diagnostics
from tersely.output.command import READ, command_of
from tersely.output.context import keys_of
from tersely.output.screen import without_escapes
from tersely.output.sheet import DIAGNOSTIC, Segment, Sheet, split_lines
from tersely.session.ageing.archive import Observed
from tersely.session.ageing.formats import Call, Slot
from tersely.session.ageing.names import words
from tersely.session.recall import request_in
from tersely.support.tokens import estimate

_EXIT = re.compile(r"(?i)(?:exit[ _]?code|return[ _]?code|exited with (?:code|status))\W{0,4}?(-?\d{1,3})\b")
_INPUTS = re.compile(r"(?<!\S)(?:\w+=|< *)\S+")  # variables and redirected input
_EDGE = 160  # hosts report the status just before or after the output
_DIGEST = re.compile(r"\[aged[^\n]* show \d+\]")
_POINTER = re.compile(r"\[(?:\+\d+ lines?|lines \d+-\d+) (?:as (?!above)|likewise)")
_RULED = re.compile(r"([^\w\s]|_)\1{3,}")
_ESCAPED = re.compile(r'\\(?:[nrt"\\]|u[\da-f]{4})')
_REFUSAL = re.compile(r"(?i)\W{0,4}(?:tool_use_)?error\b[:>]")
_PAGING = {"offset", "limit", "view_range", "start_line", "end_line"}
_REMARKS = {"description", "timeout", "security_risk"}
_READERS = {"read", "read_file", "view", "view_file"}


def outline(lines: list[str]) -> tuple[str, list[int]]:
    """The lines as a pointer compares them, blank ones aside, and where each stands."""
    keys = [key.rstrip() for key in keys_of([_RULED.sub(r"\1\1\1", without_escapes("\n".join(lines)))])]
    return "\n".join(["", *filter(None, keys), ""]), [i for i, key in enumerate(keys) if key]


class Result:
    def __init__(self, slot: Slot, call: Call, observed: Observed | None, key: str, turn: int) -> None:
        self.message, self.call, self.observed, self.key, self.turn = slot.message, call, observed, key, turn
        self.text = self.current = slot.text  # as the caller first passed it, and as the model is to read it
        self.forms = [slot.text]  # what the caller may pass for it
        self.size = self.whole_size = estimate(slot.text)
        self.digest = slot.text if _DIGEST.match(slot.text) else ""
        self.settled = bool(self.digest)  # nothing more can be saved
        self.points = observed.points if observed else bool(_POINTER.search(slot.text))
        self.superseded = False
        typed = observed.command if observed else call.command
        self.command = None if typed is None else command_of(typed)
        self.exit_code = observed.exit_code if observed else None
        # Only what ran something can fail by its words: a file may speak of errors all it likes.
        self.runs = self.command.kind != READ or bool(self.command.subject) if self.command else not call.path
        if self.exit_code is None and self.command:
            status = _EXIT.search(slot.text[:_EDGE]) or _EXIT.search(slot.text[-_EDGE:])
            self.exit_code = int(status[1]) if status else None
        self.is_error = slot.is_error or (not self.command and bool(_REFUSAL.match(slot.text)))
        self.failed = self.is_error or (self.runs and (bool(self.exit_code) or bool(self.command and self.errors)))
        self.subject, self.file, self.whole_file = self._subject()

    def age(self, digest: str, quote: str) -> None:
        self.digest, self.current, self.settled = digest, digest + quote, not quote
        self.size = estimate(self.current)
        self.forms.append(self.current)
        self.vocabulary = set(words(digest))

    @property
    def label(self) -> str:
        return self.command.text if self.command else f"{self.call.tool} {self.call.path}".strip()

    @property
    def requests(self) -> list[str]:
        return (self.command and request_in(self.command)) or []

    @property
    def original(self) -> str:
        return self.observed.within(self.text) if self.observed else self.text

    @cached_property
    def vocabulary(self) -> set[str]:
        return set(words(self.plain))

    @cached_property
    def lines(self) -> list[str]:
        return self.observed.lines() if self.observed else split_lines(self.plain)[0]

    @cached_property
    def outline(self) -> tuple[str, list[int]]:
        return outline(self.lines)

    @cached_property
    def plain(self) -> str:
        """The text, with the line breaks of a JSON string made real."""
        if self.text[:1] in ("{", "[") and self.text.count("\\n") > self.text.count("\n"):
            return _ESCAPED.sub(lambda found: json.loads(f'"{found[0]}"'), self.text)
        return self.text

    @cached_property
    def errors(self) -> list[str]:
        if not (self.runs or self.is_error):
            return []
        sheet = Sheet(without_escapes(self.plain))
        sheet.segments = [Segment(0, len(sheet.lines), self.command or command_of(""))]
        diagnostics.protect(sheet, [])
        return [line.strip() for line, level in zip(sheet.lines, sheet.guard, strict=True) if level == DIAGNOSTIC]

    def _subject(self) -> tuple[str, str, bool]:
        """What a repeat of this call has in common with it; the file that it views; and whether it views all of it."""
        if command := self.command:
            if command.waits or "<<" in command.text:
                return "" if command.waits else command.text, "", False
            folders = [simple.words[-1] for simple in command.simples if simple.program == "cd"]
            if command.subject:  # the same tests, however their output was trimmed
                feeding = [s.words for s in command.simples if command.subject.piped and not s.piped]
                return str([folders, feeding, _INPUTS.findall(command.text[:2000]), command.subject.words]), "", False
            first, *rest = [s for s in command.simples if s.program != "cd"] or command.simples
            views = first.program in ("cat", "nl", "sed", "head", "tail") and all(s.piped for s in rest)
            file = posixpath.join(*folders, first.words[-1]) if views and command.shows_files else ""
            return command.text, file, bool(file) and first.program in ("cat", "nl") and not rest
        if not self.call.tool:
            return "", "", False
        arguments = {key: value for key, value in self.call.arguments.items() if key not in _REMARKS}
        views = self.call.tool.lower() in _READERS or arguments.get("command") == "view"
        subject = self.call.tool + json.dumps(arguments, sort_keys=True, default=str)
        return subject, self.call.path * views, views and not any(map(arguments.get, _PAGING))
