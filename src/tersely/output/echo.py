"""Prompts, and the terminal's echo of what the agent typed. They also tell where each command's output begins."""

from __future__ import annotations

import re
from dataclasses import dataclass

from tersely.output.command import Command, command_of
from tersely.output.sheet import Segment, Sheet, Step, Verdict

_PROMPT = re.compile(
    r"""(?: \([\w.-]{1,40}\)[ ] )?                          # a virtual environment
        (?: [\w.-]{1,40}@[\w.-]{1,80}:[~/][^\#$]{0,200}     # user@host:folder
          | \[[\w.-]{1,40}@[^\]]{1,200}\] )                 # [user@host folder]
        [\#$](?:[ ]|$)""",
    re.VERBOSE,
)
_ECHO = Verdict(Step.ECHO, "the terminal's echo of the command")
_BARE_ECHOES = ("$", "$ …")
_CONTINUED_ECHO = "> …"
_TYPED_CHARS = 30_000
_RUNNING_CHARS = 2000
_QUOTE_CHARS = 24
_WIDTHS = range(80, 400, 10)


@dataclass
class Terminal:
    """What has to be remembered between outputs to read a screen."""

    prompt: str = ""  # the last one shown in full
    typed: str = ""  # recent keystrokes without white space, because an echo can arrive late and wrapped
    running: str = ""  # the command that a poll waits for
    width: int = 0


@dataclass(frozen=True)
class _Echo:
    start: int
    end: int
    typed: str
    prompt: str = ""
    output: str = ""  # before the prompt on its line, where the last command printed no final newline
    is_typed: bool = True  # False where we never saw these keys, so that they may be a background job's output


def read_echoes(sheet: Sheet, command: Command, terminal: Terminal) -> list[Segment]:
    """Shorten prompts and echoes, and give the lines between them to the commands that printed them."""
    return _Reader(sheet, command, terminal).segments()


def _squeeze(text: str) -> str:
    return "".join(text.split())


def _is_continuation(line: str) -> bool:
    return line[:2].rstrip() == ">"


class _Reader:
    def __init__(self, sheet: Sheet, command: Command, terminal: Terminal) -> None:
        self.sheet = sheet
        self.command = command
        self.terminal = terminal
        if command.text.strip():
            earlier = terminal.typed[-_TYPED_CHARS:] if terminal.prompt else ""
            terminal.typed = earlier + _squeeze(command.text)

    def segments(self) -> list[Segment]:
        terminal = self.terminal
        command = self.command
        inherits = terminal.running and (command.polls or terminal.prompt)
        current = command_of(terminal.running) if inherits else command
        segments = []
        start = 0
        last_shown = ""
        for echo in self._echoes():
            if echo.start > start:
                segments.append(Segment(start, echo.start, current))
            if any(line.strip() for line in self.sheet.lines[start : echo.start]):
                last_shown = ""
            last_shown = self._shorten(echo, last_shown)
            start = echo.end
            following = command_of(echo.typed)
            if not echo.is_typed:  # either command may have printed what follows
                current = command_of(f"{current.text[:_RUNNING_CHARS]}\n{echo.typed}")
            elif not following.polls or not echo.typed:
                current = following
        if start == 0 and not command.polls and (command.programs or not terminal.prompt):
            current = command  # no echo: there is no terminal, or the keys went to a running program
        segments.append(Segment(start, len(self.sheet.lines), current))
        terminal.running = current.text[:_RUNNING_CHARS]
        if terminal.prompt:
            self._find_wraps()
            for segment in segments:
                is_multiline = "\n" in segment.command.text.strip() or "\n" in command.text.strip()
                if is_multiline and not segment.command.shows_files:
                    self._drop_broken_echo(segment)
        return segments

    def _shorten(self, echo: _Echo, last_shown: str) -> str:
        """Rewrite one echo, and return its short form. The prompt stays only as far as it has changed."""
        terminal = self.terminal
        prompt = "$"
        if echo.prompt and echo.prompt != terminal.prompt:
            user_and_host = terminal.prompt.partition(":")[0] + ":"
            prompt = echo.prompt.removeprefix(user_and_host)
            terminal.prompt = echo.prompt
        short = f"{prompt} {self._quote(echo)}".rstrip()
        if echo.output:
            short = f"{echo.output}\n{short}"
        if short == last_shown and short in _BARE_ECHOES:
            self.sheet.drop(range(echo.start, echo.end), _ECHO)
        else:
            self.sheet.join(list(range(echo.start, echo.end)), short, _ECHO)
        return short

    def _quote(self, echo: _Echo) -> str:
        """As much of the typed command as tells the agent whose output follows."""
        if not echo.is_typed:
            return echo.typed
        first_line = echo.typed.partition("\n")[0]
        following = "".join(self.sheet.lines[echo.end : echo.end + 1]).strip()
        printed_nothing = echo.prompt and following.startswith(echo.prompt)
        if echo.typed and (len(self.command.statements) == 1 or printed_nothing):
            just_typed = _squeeze(echo.typed) in _squeeze(self.command.text)
            return "…" if just_typed else first_line[:_QUOTE_CHARS] + "…"
        if len(echo.typed) > _QUOTE_CHARS + 8 or first_line != echo.typed:
            return first_line[:_QUOTE_CHARS].rstrip() + "…"
        return first_line

    def _echoes(self) -> list[_Echo]:
        lines = self.sheet.lines
        openings = self._openings()
        if not self._may_echo(openings):
            return []
        echoes: list[_Echo] = []
        i = self._drop_late_echo() if self.terminal.prompt else 0
        while i < len(lines):
            echo = None
            if "@" in lines[i] and (found := self._prompt_in(lines[i])):
                echo = self._prompted_echo(i, found, after_prompt=bool(echoes and echoes[-1].prompt))
            elif statement := openings.pop(lines[i].strip(), None):
                echo = self._bare_echo(i, statement)
            if echo:
                echoes.append(echo)
            i = echo.end if echo else i + 1
        return echoes

    def _openings(self) -> dict[str, str]:
        """Statements by their first line, for terminals that echo a batch with no prompt. A word may be output."""
        statements = self.command.statements
        if len(statements) < 2 and not self.terminal.prompt:
            return {}
        return {text.partition("\n")[0].strip(): text for text in statements if len(text) > 15 and " " in text}

    def _may_echo(self, openings: dict[str, str]) -> bool:
        if self.terminal.prompt:
            return True
        if self.command.shows_files:  # a file may quote commands and prompts, so we need a sign
            return bool(self._prompt_in(next(filter(str.strip, self.sheet.lines), "")))
        return bool(openings) or "@" in self.sheet.original

    def _prompt_in(self, line: str) -> re.Match[str] | None:
        """A prompt starts its line, unless the last output had no final newline; then it must be one that we know."""
        at = line.find(self.terminal.prompt) if self.terminal.prompt else 0
        return _PROMPT.match(line, max(at, 0))

    def _prompted_echo(self, i: int, found: re.Match[str], *, after_prompt: bool) -> _Echo | None:
        known = self.terminal.prompt
        line = self.sheet.lines[i]
        output = line[: found.start()]
        prompt = found[0].strip()
        rest = line[found.end() :].strip()
        at = self.terminal.typed.rfind(_squeeze(rest)[:400]) if rest else -1
        is_foreign = known and prompt.rpartition(":")[0] != known.rpartition(":")[0]
        if at >= 0 and not (is_foreign and self.command.shows_files):
            echo = self._follow(i, at + len(_squeeze(rest)), rest)
            return _Echo(i, echo.end, echo.typed, prompt, output)
        if prompt == known or (after_prompt and not rest):
            return _Echo(i, i + 1, rest, prompt, output, is_typed=not rest)
        return None

    def _bare_echo(self, i: int, statement: str) -> _Echo:
        lines = self.sheet.lines
        at = self.terminal.typed.rfind(_squeeze(statement))
        echo = self._follow(i, at + len(_squeeze(lines[i])), lines[i])
        end = echo.end
        for expected in statement.split("\n")[echo.typed.count("\n") + 1 :]:
            if end < len(lines) and lines[end].strip() == expected.strip():
                end += 1
            elif expected.strip():
                break
        return _Echo(i, end, statement)

    def _follow(self, start: int, at: int, typed: str) -> _Echo:
        """Follow an echo over wrapped lines and continuation prompts, from position `at` of the keystrokes."""
        lines = self.sheet.lines
        keystrokes = self.terminal.typed
        full = (self.terminal.width or _WIDTHS[0]) - 1  # a space in the last column is trimmed
        end = start + 1
        while end < len(lines):
            line = lines[end]
            continued = _is_continuation(line)
            text = _squeeze(line[1:] if continued else line)
            if continued and not text and at >= len(keystrokes):
                break  # the shell is waiting for more, which the agent has to see
            if not continued and (len(lines[end - 1]) < full or not text):
                break
            if not keystrokes.startswith(text, at):
                break
            typed += "\n" + line[2:] if continued else line
            at += len(text)
            end += 1
        return _Echo(start, end, typed)

    def _drop_late_echo(self) -> int:
        """Drop the rest of a long echo that began on the screen before. Returns the first line after it."""
        keystrokes = self.terminal.typed
        for i, line in enumerate(self.sheet.lines[:3]):
            if self._prompt_in(line):
                break
            text = _squeeze(line[2:])
            if line.startswith("> ") and len(text) > 3 and text in keystrokes:
                places = (keystrokes.rfind(text), keystrokes.find(text))
                end = max(self._follow(i, place + len(text), "").end for place in places)
                if end - i < 3:
                    break
                self.sheet.join(list(range(i, end)), _CONTINUED_ECHO, _ECHO)
                return end
        return 0

    def _drop_broken_echo(self, segment: Segment) -> None:
        """Drop continuation lines that we could not follow, as a busy terminal had mixed other text into them."""
        sheet = self.sheet
        echoed: dict[int, str] = {}
        for i in sheet.left(segment):
            line = sheet.lines[i]
            if _is_continuation(line):
                line = line[1:]
            elif i not in sheet.wrapped or i - 1 not in echoed:
                continue
            if _squeeze(line) in self.terminal.typed:
                echoed[i] = ""
        sheet.wrapped -= echoed.keys()
        for _, run in sheet.runs(list(echoed), echoed):
            if len(run) > 1 and any(sheet.lines[i].strip("> ") for i in run):
                sheet.join(run, _CONTINUED_ECHO, _ECHO)

    def _find_wraps(self) -> None:
        lengths = list(map(len, self.sheet.lines))
        widest = max(lengths, default=0)
        if widest in _WIDTHS and widest > self.terminal.width and lengths.count(widest) > 1:
            self.terminal.width = widest
        if widest == self.terminal.width:
            self.sheet.wrapped = {i + 1 for i, length in enumerate(lengths[:-1]) if length == widest}
