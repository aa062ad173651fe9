"""Find a terminal's prompts, and its echoes of what the agent typed."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from tersely.output.command import Command

_PROMPT = re.compile(
    r"""(?: \([\w.-]{1,40}\)[ ] )?                          # a virtual environment
        (?: [\w.-]{1,40}@[\w.-]{1,80}:[~/][^\#$]{0,200}     # user@host:folder
          | \[[\w.-]{1,40}@[^\]]{1,200}\] )                 # [user@host folder]
        [\#$](?:[ ]|$)""",
    re.VERBOSE,
)
WIDTHS = range(80, 400, 10)  # that a terminal may have
CONTINUATION = "> "  # the prompt for a command's further lines
_SOUGHT_CHARS = 400  # of an echo's first line, by which we find it among the keystrokes
_SHORT_STATEMENT = 15  # characters; a line that is no longer may be output that only looks like the command
_LATE_ECHO_WITHIN = 3  # lines from the top of a screen
_LATE_ECHO_LINES = 3  # at least
_LATE_ECHO_CHARS = 4  # of its first line, at least


@dataclass
class Terminal:
    """What has to be remembered between outputs to read a screen."""

    prompt: str = ""  # the last one shown in full
    typed: str = ""  # recent keystrokes without white space, because an echo can arrive late and wrapped
    running: str = ""  # the command that a poll waits for
    width: int = 0


@dataclass(frozen=True)
class Echo:
    """The lines from `start` to before `end`, in which the terminal shows a command."""

    start: int
    end: int
    typed: str
    prompt: str = ""
    output: str = ""  # before the prompt on its line, where the last command printed no final newline
    is_typed: bool = True  # False where we never saw these keys, so that they may be a background job's output


def squeeze(text: str) -> str:
    """The text without any white space, as keystrokes are remembered."""
    return "".join(text.split())


def is_continuation(line: str) -> bool:
    """Whether a line starts with the prompt for a command's further lines."""
    return line[: len(CONTINUATION)].rstrip() == ">"


class EchoFinder:
    """Looks at the lines of one screen, and changes nothing."""

    def __init__(self, lines: list[str], command: Command, terminal: Terminal) -> None:
        self._lines = lines
        self._command = command
        self._terminal = terminal

    def may_echo(self, screen: str) -> bool:
        """Whether the screen may be a terminal's, and so is worth a search."""
        if self._terminal.prompt:
            return True
        if self._command.shows_files:  # a file may quote commands and prompts, so the screen has to open with one
            first_line = next(filter(str.strip, self._lines), "")
            return bool(self._prompt_in(first_line))
        return bool(self._statements_by_first_line()) or "@" in screen

    def late_echo(self) -> range:
        """The lines that finish a long echo which began on the screen before. The range is empty if none do."""
        keystrokes = self._terminal.typed
        for i, line in enumerate(self._lines[:_LATE_ECHO_WITHIN]):
            if self._prompt_in(line):
                break
            keys = squeeze(line.removeprefix(CONTINUATION))
            if line.startswith(CONTINUATION) and len(keys) >= _LATE_ECHO_CHARS and keys in keystrokes:
                places = (keystrokes.rfind(keys), keystrokes.find(keys))
                end = max(self._follow(i, "", place + len(keys)).end for place in places)
                return range(i, end) if end - i >= _LATE_ECHO_LINES else range(0)
        return range(0)

    def echoes_from(self, start: int) -> list[Echo]:
        """Each echo from this line on."""
        statements = self._statements_by_first_line()
        echoes: list[Echo] = []
        i = start
        while i < len(self._lines):
            line = self._lines[i]
            echo = None
            if "@" in line and (prompt := self._prompt_in(line)):
                after_prompt = bool(echoes and echoes[-1].prompt)
                echo = self._prompted_echo(i, prompt, after_prompt=after_prompt)
            elif statement := statements.pop(line.strip(), None):
                echo = self._bare_echo(i, statement)
            if echo:
                echoes.append(echo)
            i = echo.end if echo else i + 1
        return echoes

    def _statements_by_first_line(self) -> dict[str, str]:
        """The command's statements that we could recognise with no prompt, as some terminals echo a batch."""
        statements = self._command.statements
        if len(statements) < 2 and not self._terminal.prompt:
            return {}
        distinctive = [text for text in statements if len(text) > _SHORT_STATEMENT and " " in text]
        return {text.partition("\n")[0].strip(): text for text in distinctive}

    def _prompt_in(self, line: str) -> re.Match[str] | None:
        """The prompt in a line. One that we know may stand behind an output that had no final newline."""
        known_at = line.find(self._terminal.prompt) if self._terminal.prompt else 0
        return _PROMPT.match(line, max(known_at, 0))

    def _prompted_echo(self, i: int, found: re.Match[str], *, after_prompt: bool) -> Echo | None:
        """The echo that starts at the prompt in line `i`. None if the line only looks like a prompt."""
        line = self._lines[i]
        output = line[: found.start()]
        prompt = found[0].strip()
        typed = line[found.end() :].strip()
        keys = squeeze(typed)
        keys_at = self._terminal.typed.rfind(keys[:_SOUGHT_CHARS]) if typed else -1
        may_be_quoted = self._command.shows_files and self._is_of_another_machine(prompt)
        if keys_at >= 0 and not may_be_quoted:
            return replace(self._follow(i, typed, keys_at + len(keys)), prompt=prompt, output=output)
        if prompt == self._terminal.prompt or (after_prompt and not typed):
            return Echo(i, i + 1, typed, prompt, output, is_typed=not typed)
        return None

    def _is_of_another_machine(self, prompt: str) -> bool:
        """Whether a prompt differs from the one that we know in more than its folder."""
        known = self._terminal.prompt
        return bool(known) and prompt.rpartition(":")[0] != known.rpartition(":")[0]

    def _bare_echo(self, i: int, statement: str) -> Echo:
        """The echo of a statement whose first line stands in line `i`, with no prompt."""
        lines = self._lines
        keys_at = self._terminal.typed.rfind(squeeze(statement))
        followed = self._follow(i, lines[i], keys_at + len(squeeze(lines[i])))
        # Its further lines may have no prompt either.
        lines_followed = followed.typed.count("\n") + 1
        end = followed.end
        for expected in statement.split("\n")[lines_followed:]:
            if end < len(lines) and lines[end].strip() == expected.strip():
                end += 1
            elif expected.strip():
                break
        return Echo(i, end, statement)

    def _follow(self, start: int, typed: str, next_key: int) -> Echo:
        """The echo that shows `typed` in line `start`, with the lines below that show the keys from `next_key` on."""
        end = start + 1
        while end < len(self._lines):
            keys = self._keys_in(end, next_key)
            if keys is None or not self._terminal.typed.startswith(keys, next_key):
                break
            line = self._lines[end]
            typed += "\n" + line[len(CONTINUATION) :] if is_continuation(line) else line
            next_key += len(keys)
            end += 1
        return Echo(start, end, typed)

    def _keys_in(self, i: int, next_key: int) -> str | None:
        """The keys that line `i` shows, if it can go on an echo: after a continuation prompt, or as a wrapped line."""
        line = self._lines[i]
        if is_continuation(line):
            keys = squeeze(line.removeprefix(">"))
            shell_waits_for_more = not keys and next_key >= len(self._terminal.typed)  # which the agent has to see
            return None if shell_waits_for_more else keys
        width = self._terminal.width or WIDTHS[0]
        is_wrapped = len(self._lines[i - 1]) >= width - 1  # a space in the last column is trimmed
        keys = squeeze(line)
        return keys if is_wrapped and keys else None
