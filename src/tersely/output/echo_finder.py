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
TERMINAL_WIDTHS = range(80, 400, 10)  # that a terminal may have
CONTINUATION = "> "  # the prompt for a command's further lines
_SEARCH_CHARS = 400  # of an echo's first line, by which we find it among the keystrokes
_SHORT_STATEMENT = 15  # characters; a line that is no longer may be output that only looks like the command
_LEFTOVER_STARTS_WITHIN = 3  # lines from the top of a screen
_MIN_LEFTOVER_LINES = 3
_MIN_LEFTOVER_CHARS = 4  # of its first line


@dataclass
class Terminal:
    """What has to be remembered between outputs to read a screen."""

    prompt: str = ""  # the last one shown in full
    typed: str = ""  # recent keystrokes without white space, because an echo can arrive late and wrapped
    running: str = ""  # the command that a poll waits for
    width: int = 0  # in columns; 0 until we have seen it wrap lines


@dataclass(frozen=True)
class Echo:
    """The lines from `start` to before `end`, in which the terminal shows a command."""

    start: int
    end: int
    typed: str  # the command as it is shown; empty for a prompt with nothing after it
    prompt: str = ""
    output: str = ""  # before the prompt on its line, where the last command printed no final newline
    is_confirmed: bool = True  # False where we never saw these keys, so that they may be a background job's output


def without_whitespace(text: str) -> str:
    """Return the text without any white space, which is how `Terminal.typed` holds keystrokes."""
    return "".join(text.split())


def is_continuation(line: str) -> bool:
    """Return whether a line starts with `> `, the shell's prompt for a command's further lines."""
    return line[: len(CONTINUATION)].rstrip() == ">"


class EchoFinder:
    """Finds the lines of one screen in which the terminal repeats (echoes) what the agent typed."""

    def __init__(self, lines: list[str], command: Command, terminal: Terminal) -> None:
        self._lines = lines
        self._command = command
        self._terminal = terminal

    def may_have_echoes(self, screen: str) -> bool:
        """Return whether the text may be a terminal's screen, and so is worth searching for echoes."""
        if self._terminal.prompt:  # an earlier output showed one
            return True
        if self._command.shows_files:  # a file may quote commands and prompts, so the screen has to open with one
            first_line = next((line for line in self._lines if line.strip()), "")
            return bool(self._find_prompt(first_line))
        may_have_prompt = "@" in screen  # as in user@host
        return may_have_prompt or bool(self._statements_by_first_line())

    def leftover_echo_lines(self) -> range:
        """Return the lines at the top that finish an echo begun on the previous screen, or an empty range."""
        keystrokes = self._terminal.typed
        for i, line in enumerate(self._lines[:_LEFTOVER_STARTS_WITHIN]):
            if self._find_prompt(line):
                break
            if not line.startswith(CONTINUATION):
                continue
            keys = without_whitespace(line.removeprefix(CONTINUATION))
            if len(keys) < _MIN_LEFTOVER_CHARS or keys not in keystrokes:
                continue
            # The line may have been typed more than once. Try its first and last position, and take the longer echo.
            positions = (keystrokes.find(keys), keystrokes.rfind(keys))
            echoes = [self._extend_echo(i, typed="", next_key=position + len(keys)) for position in positions]
            lines = range(i, max(echo.end for echo in echoes))
            return lines if len(lines) >= _MIN_LEFTOVER_LINES else range(0)
        return range(0)

    def echoes_from(self, start: int) -> list[Echo]:
        """Return each echo from line `start` on. One begins at a prompt, or at a line that repeats a statement."""
        unseen_statements = self._statements_by_first_line()
        echoes: list[Echo] = []
        i = start
        while i < len(self._lines):
            line = self._lines[i]
            prompt = self._find_prompt(line) if "@" in line else None  # a quick test, as every prompt has user@host
            echo = None
            if prompt:
                previous_had_prompt = bool(echoes and echoes[-1].prompt)
                echo = self._prompted_echo(i, prompt, previous_had_prompt=previous_had_prompt)
            elif line.strip() in unseen_statements:
                statement = unseen_statements.pop(line.strip())  # each is echoed only once
                echo = self._unprompted_echo(i, statement)
            if echo:
                echoes.append(echo)
                i = echo.end
            else:
                i += 1
        return echoes

    def _statements_by_first_line(self) -> dict[str, str]:
        """Return the statements that may be echoed with no prompt, each under its first line.

        Some terminals echo a batch of statements that way. Short ones are left out, as output may look like them.
        """
        statements = self._command.statements
        is_batch = len(statements) > 1
        if not is_batch and not self._terminal.prompt:
            return {}
        distinctive = [text for text in statements if len(text) > _SHORT_STATEMENT and " " in text]
        return {text.partition("\n")[0].strip(): text for text in distinctive}

    def _find_prompt(self, line: str) -> re.Match[str] | None:
        """Match a shell prompt at the start of the line, or wherever the line has the prompt that we last saw.

        A prompt is in the middle of a line when the output before it had no final newline.
        """
        known_prompt = self._terminal.prompt
        start = line.index(known_prompt) if known_prompt and known_prompt in line else 0
        return _PROMPT.match(line, start)

    def _prompted_echo(self, i: int, found: re.Match[str], *, previous_had_prompt: bool) -> Echo | None:
        """Return the echo that starts at the prompt `found` in line `i`, or None if that only looks like a prompt."""
        line = self._lines[i]
        output = line[: found.start()]
        prompt = found[0].strip()
        typed = line[found.end() :].strip()

        # It is an echo if the agent typed what follows the prompt, unless a printed file quotes another machine.
        keys = without_whitespace(typed)
        keys_position = self._terminal.typed.rfind(keys[:_SEARCH_CHARS])
        was_typed = bool(typed) and keys_position >= 0
        may_be_quoted = self._command.shows_files and self._is_from_another_machine(prompt)
        if was_typed and not may_be_quoted:
            echo = self._extend_echo(i, typed, next_key=keys_position + len(keys))
            return replace(echo, prompt=prompt, output=output)

        # Otherwise accept only the prompt that we know, or an idle one below an earlier prompt.
        is_idle = not typed
        if prompt == self._terminal.prompt or (is_idle and previous_had_prompt):
            return Echo(i, i + 1, typed, prompt, output, is_confirmed=is_idle)
        return None

    def _is_from_another_machine(self, prompt: str) -> bool:
        """Return whether a `user@host:folder$` prompt has another user or host than the prompt that we last saw."""
        if not self._terminal.prompt:
            return False
        user_and_host, _, _ = prompt.rpartition(":")
        known_user_and_host, _, _ = self._terminal.prompt.rpartition(":")
        return user_and_host != known_user_and_host

    def _unprompted_echo(self, i: int, statement: str) -> Echo:
        """Return the echo of a statement whose first line is shown in line `i` with no prompt."""
        lines = self._lines
        statement_position = self._terminal.typed.rfind(without_whitespace(statement))
        first_line_keys = without_whitespace(lines[i])
        echo = self._extend_echo(i, lines[i], next_key=statement_position + len(first_line_keys))

        # The statement's other lines may be shown with no `> ` either, and its blank lines not at all.
        lines_matched = len(echo.typed.split("\n"))
        end = echo.end
        for expected in statement.split("\n")[lines_matched:]:
            if end < len(lines) and lines[end].strip() == expected.strip():
                end += 1
            elif expected.strip():
                break
        return Echo(i, end, statement)

    def _extend_echo(self, start: int, typed: str, next_key: int) -> Echo:
        """Return the echo that begins in line `start`, extended over the lines below that show the next keystrokes.

        `typed` is the command's text in that first line, and `next_key` is the position after it in the keystrokes.
        """
        keystrokes = self._terminal.typed
        end = start + 1
        while end < len(self._lines):
            keys = self._continued_keys(end, next_key)
            if keys is None or not keystrokes.startswith(keys, next_key):
                break
            line = self._lines[end]
            if is_continuation(line):
                typed += "\n" + line[len(CONTINUATION) :]
            else:  # the terminal wrapped a long line
                typed += line
            next_key += len(keys)
            end += 1
        return Echo(start, end, typed)

    def _continued_keys(self, i: int, next_key: int) -> str | None:
        """Return line `i` without white space if it can continue an echo, or else None.

        It can if it starts with `> `, or if the line above fills the terminal's width. `next_key` is the position of
        the first keystroke that the echo has not shown yet.
        """
        line = self._lines[i]
        if is_continuation(line):
            keys = without_whitespace(line.removeprefix(">"))
            all_keys_are_shown = next_key >= len(self._terminal.typed)
            if not keys and all_keys_are_shown:
                return None  # the shell is waiting for more input, which the agent has to see
            return keys
        width = self._terminal.width or TERMINAL_WIDTHS[0]
        line_above = self._lines[i - 1]
        is_wrapped = len(line_above) >= width - 1  # a space in the last column is trimmed
        keys = without_whitespace(line)
        return keys if is_wrapped and keys else None
