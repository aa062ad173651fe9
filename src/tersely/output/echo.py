"""Shorten a terminal's prompts and its echoes of typed commands, and use them to tell whose output each line is."""

from __future__ import annotations

from tersely.output.command import Command, command_of
from tersely.output.echo_finder import TERMINAL_WIDTHS, Echo, EchoFinder, Terminal, is_continuation, without_whitespace
from tersely.output.sheet import Segment, Sheet, Step, Verdict

__all__ = ["Terminal", "read_echoes"]

_ECHO = Verdict(Step.ECHO, "the terminal's echo of the command")
_BARE_ECHOES = ("$", "$ …")
_CONTINUED_ECHO = "> …"
_MAX_KEYSTROKES = 30_000
_MAX_RUNNING_CHARS = 2000
_ABBREVIATED_CHARS = 24
_MAX_UNABBREVIATED_CHARS = 32  # to cut a command that is no longer would save next to nothing


def read_echoes(sheet: Sheet, command: Command, terminal: Terminal) -> list[Segment]:
    """Shorten the sheet's prompts and echoed commands, and return the segments of output between them.

    `terminal` is updated with what the next output needs: the keystrokes, prompt, width and running command.
    """
    screen = _Screen(sheet, command, terminal)
    screen.record_keystrokes()
    echoes = screen.find_echoes()
    segments = screen.split_at_echoes(echoes)
    screen.shorten_echoes(echoes)  # only after the split, which needs the prompt of the previous screen
    terminal.running = segments[-1].command.text[:_MAX_RUNNING_CHARS]
    if terminal.prompt:  # so this is a real terminal, which wraps long lines
        screen.mark_wrapped_lines()
        for segment in segments:
            screen.drop_broken_echo(segment)
    return segments


def _command_below(echo: Echo, command_above: Command) -> Command:
    """Return the command that printed the lines below an echo, given the one that printed those above it."""
    if not echo.is_confirmed:  # the line may be no echo at all, so describe both commands together
        return command_of(f"{command_above.text[:_MAX_RUNNING_CHARS]}\n{echo.typed}")
    echoed_command = command_of(echo.typed)
    only_waits = bool(echo.typed) and echoed_command.polls  # such as `sleep 5`
    return command_above if only_waits else echoed_command


class _Screen:
    """One output, with the call that it answers and the terminal that showed it."""

    def __init__(self, sheet: Sheet, command: Command, terminal: Terminal) -> None:
        self.sheet = sheet
        self.command = command
        self.terminal = terminal

    def record_keystrokes(self) -> None:
        """Add the command to the terminal's keystrokes. Earlier ones are kept only once we have seen a prompt."""
        if self.command.text.strip():
            earlier = self.terminal.typed[-_MAX_KEYSTROKES:] if self.terminal.prompt else ""
            self.terminal.typed = earlier + without_whitespace(self.command.text)

    def find_echoes(self) -> list[Echo]:
        """Return the echoes that begin on this screen. If one from the previous screen ends here, shorten its rest."""
        finder = EchoFinder(self.sheet.lines, self.command, self.terminal)
        if not finder.may_have_echoes(self.sheet.original):
            return []
        leftover = finder.leftover_echo_lines() if self.terminal.prompt else range(0)
        if leftover:
            self.sheet.merge_lines(list(leftover), _CONTINUED_ECHO, _ECHO)
        return finder.echoes_from(leftover.stop)

    def split_at_echoes(self, echoes: list[Echo]) -> list[Segment]:
        """Return the stretches of lines between the echoes, each with the command that printed it."""
        running = self._command_at_top(has_echoes=bool(echoes))
        segments = []
        start = 0
        for echo in echoes:
            if echo.start > start:
                segments.append(Segment(start, echo.start, running))
            running = _command_below(echo, running)
            start = echo.end
        return [*segments, Segment(start, len(self.sheet.lines), running)]

    def _command_at_top(self, *, has_echoes: bool) -> Command:
        """Return the command that printed the first lines: this call's, or one that an earlier call left running."""
        if not self.terminal.running:
            return self.command
        if self.command.polls:  # this call only waits for more output
            return command_of(self.terminal.running)
        if not self.terminal.prompt:  # with no terminal, each call gets only its own output
            return self.command
        if not has_echoes and self.command.programs:  # the keys went to a running program, and this is its answer
            return self.command
        return command_of(self.terminal.running)

    def shorten_echoes(self, echoes: list[Echo]) -> None:
        """Replace each echo by its short form. Drop a bare `$` or `$ …` that repeats the one right above it."""
        previous_form = ""
        previous_end = 0
        for echo in echoes:
            form = self._short_form(echo)
            echo_lines = list(range(echo.start, echo.end))
            has_output_above = any(line.strip() for line in self.sheet.lines[previous_end : echo.start])
            if form in _BARE_ECHOES and form == previous_form and not has_output_above:
                self.sheet.drop(echo_lines, _ECHO)
            else:
                self.sheet.merge_lines(echo_lines, form, _ECHO)
            if echo.prompt:
                self.terminal.prompt = echo.prompt
            previous_form = form
            previous_end = echo.end

    def _short_form(self, echo: Echo) -> str:
        """Return an echo as `$` and the start of its command, such as `$ make test`.

        A prompt that has changed stays, less an unchanged `user@host:`. Output in front of the prompt gets its own
        line.
        """
        prompt = "$"
        if echo.prompt and echo.prompt != self.terminal.prompt:
            user_and_host = self.terminal.prompt.partition(":")[0] + ":"
            prompt = echo.prompt.removeprefix(user_and_host)
        form = f"{prompt} {self._abbreviated_command(echo)}".rstrip()
        return f"{echo.output}\n{form}" if echo.output else form

    def _abbreviated_command(self, echo: Echo) -> str:
        """Return just enough of an echoed command for the agent to tell whose output follows."""
        if not echo.is_confirmed or not echo.typed:  # an unconfirmed echo may be output, so it stays whole
            return echo.typed
        first_line, _, _ = echo.typed.partition("\n")
        beginning = first_line[:_ABBREVIATED_CHARS]

        needs_no_label = len(self.command.statements) == 1 or self._printed_nothing(echo)
        if needs_no_label:
            is_from_this_call = without_whitespace(echo.typed) in without_whitespace(self.command.text)
            return "…" if is_from_this_call else beginning + "…"
        if len(echo.typed) > _MAX_UNABBREVIATED_CHARS or "\n" in echo.typed:
            return beginning.rstrip() + "…"
        return echo.typed

    def _printed_nothing(self, echo: Echo) -> bool:
        """Return whether an echoed command printed nothing: its prompt is back on the very next line."""
        below = self.sheet.lines[echo.end] if echo.end < len(self.sheet.lines) else ""
        return bool(echo.prompt) and below.strip().startswith(echo.prompt)

    def mark_wrapped_lines(self) -> None:
        """Learn the terminal's width from the longest lines, and mark each line that continues a full one above."""
        lengths = list(map(len, self.sheet.lines))
        widest = max(lengths, default=0)
        looks_like_width = widest in TERMINAL_WIDTHS and lengths.count(widest) > 1
        if looks_like_width and widest > self.terminal.width:
            self.terminal.width = widest
        if widest == self.terminal.width:
            self.sheet.wrapped = {i for i in range(1, len(lengths)) if lengths[i - 1] == widest}

    def drop_broken_echo(self, segment: Segment) -> None:
        """Replace leftover `> ` lines of a multi-line command's echo by `> …`.

        They are left over when a busy terminal mixed other text into the echo, so that it wasn't found in one piece.
        """
        is_multiline = "\n" in segment.command.text.strip() or "\n" in self.command.text.strip()
        if not is_multiline or segment.command.shows_files:
            return
        sheet = self.sheet
        echoed = self._echoed_lines(segment)
        sheet.wrapped -= echoed  # or `runs` would skip them
        all_in_one_group = dict.fromkeys(echoed, "")
        for _, adjacent_lines in sheet.runs(sorted(echoed), all_in_one_group):
            has_text = any(sheet.lines[i].strip("> ") for i in adjacent_lines)
            if len(adjacent_lines) > 1 and has_text:
                sheet.merge_lines(adjacent_lines, _CONTINUED_ECHO, _ECHO)

    def _echoed_lines(self, segment: Segment) -> set[int]:
        """Return the indexes of the `> ` lines, and their wrapped ends, that show only what was typed."""
        echoed = set()
        for i in self.sheet.remaining_lines(segment):
            line = self.sheet.lines[i]
            is_wrapped_echo = i in self.sheet.wrapped and i - 1 in echoed
            if is_continuation(line):
                line = line.removeprefix(">")
            elif not is_wrapped_echo:
                continue
            if without_whitespace(line) in self.terminal.typed:
                echoed.add(i)
        return echoed
