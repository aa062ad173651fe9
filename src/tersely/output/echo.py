"""Prompts, and the terminal's echo of what the agent typed. They also tell where each command's output begins."""

from __future__ import annotations

import re

from tersely.output.command import Command, command_of
from tersely.output.sheet import Segment, Sheet, Verdict

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PROMPT = (
    r"(?:\([\w.-]{1,40}\) )?(?:[\w.-]{1,40}@[\w.-]{1,80}:[~/][^#$]{0,200}|\[[\w.-]{1,40}@[^\]]{1,200}\])[#$](?: |$)"
)
_ECHO = Verdict("echo", "the terminal's echo of the command")
_TYPED_CHARS = 30_000
_QUOTE_CHARS = 24
_WIDTHS = range(80, 400, 10)


def _squeeze(text: str) -> str:
    return "".join(text.split())


class Terminal:
    """What has to be remembered between outputs to read a screen."""

    def __init__(self, state: dict[str, Any] | None = None) -> None:
        self.prompt = ""  # the last one shown in full
        self.typed = ""  # recent keystrokes without white space, because an echo can arrive late and wrapped
        self.running = ""  # the command that a poll waits for
        self.width = 0
        vars(self).update(state or {})

    def divide(self, sheet: Sheet, command: Command) -> None:
        """Shorten prompts and echoes, and give the lines between them to the commands that printed them."""
        if command.text.strip():
            self.typed = (self.typed[-_TYPED_CHARS:] if self.prompt else "") + _squeeze(command.text)
        inherits = command.polls or bool(self.prompt)
        current = command_of(self.running) if inherits and self.running else command
        start, searched, shown = 0, 0, -1
        for first, end, lead, prompt, typed in self._echoes(sheet, command):
            above = reversed(range(searched, first))
            searched, shown = first, next((i for i in above if not sheet.gone[i] and sheet.lines[i].strip()), shown)
            if first > start:
                sheet.segments.append(Segment(start, first, current))
            self._shorten(sheet, first, end, lead, prompt, typed, command)
            if sheet.rewritten.get(first) == sheet.rewritten.get(shown) == "$ …":
                del sheet.rewritten[first]
                sheet.gone[first] = _ECHO
            start = end
            if not (following := command_of(typed)).polls or not typed:
                current = following
        if start == 0 and not command.polls and (command.subject or command.programs or not self.prompt):
            current = command  # no echo: there is no terminal, or the keys went to a running program
        sheet.segments.append(Segment(start, len(sheet.lines), current))
        self.running = current.text[:2000]
        if self.prompt:
            self._find_wraps(sheet)
            for segment in sheet.segments:
                if "\n" in segment.command.text.strip() and not segment.command.shows_files:
                    self._broken_echo(sheet, segment)

    def _shorten(
        self, sheet: Sheet, first: int, end: int, lead: str, prompt: str, typed: str, command: Command
    ) -> None:
        sheet.drop(first + 1, end, _ECHO)
        changed = bool(prompt) and prompt != self.prompt
        place = prompt.removeprefix(self.prompt.partition(":")[0] + ":")  # the user and the host seldom change
        self.prompt = prompt or self.prompt
        quote = typed.partition("\n")[0]
        following = sheet.lines[end].strip() if end < len(sheet.lines) else ""
        if typed and (len(command.statements) == 1 or (prompt and following.startswith(prompt))):
            quote = "…" if _squeeze(typed) in _squeeze(command.text) else quote[:_QUOTE_CHARS] + "…"
        elif len(typed) > _QUOTE_CHARS + 8 or quote != typed:
            quote = quote[:_QUOTE_CHARS].rstrip() + "…"
        sheet.rewritten[first] = (lead and lead + "\n") + f"{place if changed else '$'} {quote}".rstrip()

    def _echoes(self, sheet: Sheet, command: Command) -> list[tuple[int, int, str, str, str]]:
        """For each echo: its lines, the output before it on its first line, its prompt and the command."""
        lines, echoes = sheet.lines, []
        # Some terminals echo each statement of a batch with no prompt. A lone word may just as well be output.
        batch = command.statements if len(command.statements) > 1 or self.prompt else []
        openings = {text.partition("\n")[0].strip(): text for text in batch if len(text) > 15 and " " in text}
        if command.shows_files and not self.prompt:  # a file may quote commands and prompts, so we need a sign
            first = next(filter(str.strip, lines), "")
            if not self._prompt_in(first):
                return []
        if not openings and "@" not in sheet.original and not self.prompt:
            return []
        i = self._late_echo(sheet) if self.prompt else 0
        while i < len(lines):
            line, end = lines[i], i + 1
            if "@" in line and (found := self._prompt_in(line)):
                lead, prompt, rest = line[: found.start()], found[0].strip(), line[found.end() :].strip()
                at = self.typed.rfind(_squeeze(rest)[:400]) if rest else -1
                foreign = self.prompt and prompt.rpartition(":")[0] != self.prompt.rpartition(":")[0]
                if at >= 0 and not (foreign and command.shows_files):
                    end, typed = self._continue(sheet, i, at + len(_squeeze(rest)), rest)
                    echoes.append((i, end, lead, prompt, typed))
                elif prompt == self.prompt or (echoes and echoes[-1][3] and not rest):
                    echoes.append((i, end, lead, prompt, rest))
            elif statement := openings.pop(line.strip(), None):
                end, typed = self._continue(sheet, i, self.typed.rfind(_squeeze(statement)) + len(_squeeze(line)), line)
                for expected in statement.split("\n")[typed.count("\n") + 1 :]:
                    if end < len(lines) and lines[end].strip() == expected.strip():
                        end += 1
                    elif expected.strip():
                        break
                echoes.append((i, end, "", "", statement))
            i = end
        return echoes

    def _prompt_in(self, line: str) -> re.Match[str] | None:
        """A prompt starts its line, unless the last output had no final newline; then it must be one that we know."""
        at = line.find(self.prompt) if self.prompt else 0
        return re.compile(_PROMPT).match(line, max(at, 0))

    def _continue(self, sheet: Sheet, first: int, at: int, typed: str) -> tuple[int, str]:
        """Follow an echo over wrapped lines and continuation prompts."""
        end = first + 1
        while end < len(sheet.lines):
            line = sheet.lines[end]
            continued = line[:2].rstrip() == ">"
            text = _squeeze(line[1:] if continued else line)
            if continued and not text and not self.typed[at:]:
                break  # the shell is waiting for more, which the agent has to see
            if not continued and (len(sheet.lines[end - 1]) < self._narrowest() or not text):
                break
            if not self.typed.startswith(text, at):
                break
            typed += "\n" + line[2:] if continued else line
            at, end = at + len(text), end + 1
        return end, typed

    def _late_echo(self, sheet: Sheet) -> int:
        """Drop the rest of a long echo that began on the screen before. Returns the first line after it."""
        for i, line in enumerate(sheet.lines[:3]):
            if self._prompt_in(line):
                break
            if line.startswith("> ") and len(text := _squeeze(line[2:])) > 3 and (at := self.typed.rfind(text)) >= 0:
                places = (at, self.typed.find(text))
                end = max(self._continue(sheet, i, place + len(text), "")[0] for place in places)
                if end - i < 3:
                    break
                sheet.drop(i + 1, end, _ECHO)
                sheet.rewritten[i] = "> …"
                return end
        return 0

    def _broken_echo(self, sheet: Sheet, segment: Segment) -> None:
        """Continuation lines that we could not follow, as a busy terminal had mixed other text into them."""
        lines, echoed = sheet.lines, {}
        for i in sheet.left(segment):
            text = (
                lines[i][1:]
                if lines[i][:2].rstrip() == ">"
                else lines[i]
                if i in sheet.wrapped and i - 1 in echoed
                else None
            )
            if text is not None and _squeeze(text) in self.typed:
                echoed[i] = ""
        sheet.wrapped -= echoed.keys()
        for _, run in sheet.runs(list(echoed), echoed):
            if len(run) > 1 and any(lines[i].strip("> ") for i in run):
                sheet.rewritten[run[0]] = "> …"
                sheet.drop(run[0] + 1, run[-1] + 1, _ECHO)

    def _narrowest(self) -> int:
        return (self.width or _WIDTHS[0]) - 1  # a space in the last column is trimmed

    def _find_wraps(self, sheet: Sheet) -> None:
        lengths = list(map(len, sheet.lines))
        widest = max(lengths, default=0)
        if widest in _WIDTHS and widest > self.width and lengths.count(widest) > 1:
            self.width = widest
        if widest == self.width:
            sheet.wrapped = {i + 1 for i, length in enumerate(lengths[:-1]) if length == widest}
