"""Shorten prompts and the terminal's echoes. They also tell where each command's output begins."""

from __future__ import annotations

from tersely.output.command import Command, command_of
from tersely.output.echo_finder import WIDTHS, Echo, EchoFinder, Terminal, is_continuation, squeeze
from tersely.output.sheet import Segment, Sheet, Step, Verdict

__all__ = ["Terminal", "read_echoes"]

_ECHO = Verdict(Step.ECHO, "the terminal's echo of the command")
_BARE_ECHOES = ("$", "$ …")
_CONTINUED_ECHO = "> …"
_TYPED_CHARS = 30_000
_RUNNING_CHARS = 2000
_QUOTE_CHARS = 24
_WHOLE_QUOTE_CHARS = 32  # to cut a command that is no longer would save next to nothing


def read_echoes(sheet: Sheet, command: Command, terminal: Terminal) -> list[Segment]:
    """Shorten prompts and echoes, and give the lines between them to the commands that printed them."""
    screen = _Screen(sheet, command, terminal)
    screen.remember_keys()
    echoes = screen.find_echoes()
    segments = screen.divide(echoes)
    screen.shorten(echoes)
    terminal.running = segments[-1].command.text[:_RUNNING_CHARS]
    if terminal.prompt:
        screen.find_wraps()
        for segment in segments:
            screen.drop_broken_echo(segment)
    return segments


def _running_after(echo: Echo, running: Command) -> Command:
    """The command that prints the lines below an echo. `running` printed those above it."""
    if not echo.is_typed:  # either of the two may
        return command_of(f"{running.text[:_RUNNING_CHARS]}\n{echo.typed}")
    typed = command_of(echo.typed)
    only_waits = bool(echo.typed) and typed.polls
    return running if only_waits else typed


class _Screen:
    """One output, with the call that it answers and the terminal that showed it."""

    def __init__(self, sheet: Sheet, command: Command, terminal: Terminal) -> None:
        self.sheet = sheet
        self.command = command
        self.terminal = terminal

    def remember_keys(self) -> None:
        """Add the command to the terminal's keystrokes. Earlier ones are kept only once we have seen a prompt."""
        if self.command.text.strip():
            earlier = self.terminal.typed[-_TYPED_CHARS:] if self.terminal.prompt else ""
            self.terminal.typed = earlier + squeeze(self.command.text)

    def find_echoes(self) -> list[Echo]:
        """The echoes that begin on this screen. The rest of one that began on the screen before is shortened here."""
        finder = EchoFinder(self.sheet.lines, self.command, self.terminal)
        if not finder.may_echo(self.sheet.original):
            return []
        late = finder.late_echo() if self.terminal.prompt else range(0)
        if late:
            self.sheet.join(list(late), _CONTINUED_ECHO, _ECHO)
        return finder.echoes_from(late.stop)

    def divide(self, echoes: list[Echo]) -> list[Segment]:
        """The lines between the echoes, each stretch with the command that printed it."""
        running = self._running_at_top(has_echoes=bool(echoes))
        segments = []
        start = 0
        for echo in echoes:
            if echo.start > start:
                segments.append(Segment(start, echo.start, running))
            running = _running_after(echo, running)
            start = echo.end
        return [*segments, Segment(start, len(self.sheet.lines), running)]

    def _running_at_top(self, *, has_echoes: bool) -> Command:
        """The command that printed the first lines: this call's, or one that an earlier call left running."""
        command = self.command
        terminal = self.terminal
        if not terminal.running:
            return command
        if command.polls:
            return command_of(terminal.running)
        # With no echo, the keys went to a running program, and what follows is the answer to them.
        was_answered = not has_echoes and bool(command.programs)
        return command_of(terminal.running) if terminal.prompt and not was_answered else command

    def shorten(self, echoes: list[Echo]) -> None:
        """Write each echo in its short form. Of several bare ones with no output between them, the first stays."""
        last_form = ""
        last_end = 0
        for echo in echoes:
            form = self._short_form(echo)
            follows_output = any(line.strip() for line in self.sheet.lines[last_end : echo.start])
            if form in _BARE_ECHOES and form == last_form and not follows_output:
                self.sheet.drop(range(echo.start, echo.end), _ECHO)
            else:
                self.sheet.join(list(range(echo.start, echo.end)), form, _ECHO)
            self.terminal.prompt = echo.prompt or self.terminal.prompt
            last_form = form
            last_end = echo.end

    def _short_form(self, echo: Echo) -> str:
        """An echo as `$` and the start of the command. The prompt stays only as far as it has changed."""
        prompt = "$"
        if echo.prompt and echo.prompt != self.terminal.prompt:
            user_and_host = self.terminal.prompt.partition(":")[0] + ":"
            prompt = echo.prompt.removeprefix(user_and_host)
        form = f"{prompt} {self._quote(echo)}".rstrip()
        return f"{echo.output}\n{form}" if echo.output else form

    def _quote(self, echo: Echo) -> str:
        """As much of the typed command as tells the agent whose output follows."""
        if not echo.is_typed or not echo.typed:
            return echo.typed
        first_line = echo.typed.partition("\n")[0]
        if len(self.command.statements) == 1 or self._printed_nothing(echo):
            just_typed = squeeze(echo.typed) in squeeze(self.command.text)
            return "…" if just_typed else first_line[:_QUOTE_CHARS] + "…"
        if len(echo.typed) > _WHOLE_QUOTE_CHARS or first_line != echo.typed:
            return first_line[:_QUOTE_CHARS].rstrip() + "…"
        return first_line

    def _printed_nothing(self, echo: Echo) -> bool:
        """Whether the same prompt stands right below an echo."""
        below = self.sheet.lines[echo.end] if echo.end < len(self.sheet.lines) else ""
        return bool(echo.prompt) and below.strip().startswith(echo.prompt)

    def find_wraps(self) -> None:
        """Learn the terminal's width from its longest lines, and note each line that it broke off the one above."""
        lengths = list(map(len, self.sheet.lines))
        widest = max(lengths, default=0)
        looks_like_width = widest in WIDTHS and lengths.count(widest) > 1
        if looks_like_width and widest > self.terminal.width:
            self.terminal.width = widest
        if widest == self.terminal.width:
            self.sheet.wrapped = {i for i in range(1, len(lengths)) if lengths[i - 1] == widest}

    def drop_broken_echo(self, segment: Segment) -> None:
        """Drop continuation lines that we could not follow, as a busy terminal had mixed other text into them."""
        is_multiline = "\n" in segment.command.text.strip() or "\n" in self.command.text.strip()
        if not is_multiline or segment.command.shows_files:
            return
        sheet = self.sheet
        echoed = self._echoed_lines(segment)
        sheet.wrapped -= echoed
        for _, run in sheet.runs(sorted(echoed), dict.fromkeys(echoed, "")):
            has_text = any(sheet.lines[i].strip("> ") for i in run)
            if len(run) > 1 and has_text:
                sheet.join(run, _CONTINUED_ECHO, _ECHO)

    def _echoed_lines(self, segment: Segment) -> set[int]:
        """The lines that show only keystrokes, after a continuation prompt or wrapped from such a line."""
        echoed = set()
        for i in self.sheet.left(segment):
            line = self.sheet.lines[i]
            is_wrapped_echo = i in self.sheet.wrapped and i - 1 in echoed
            if is_continuation(line):
                line = line.removeprefix(">")
            elif not is_wrapped_echo:
                continue
            if squeeze(line) in self.terminal.typed:
                echoed.add(i)
        return echoed
