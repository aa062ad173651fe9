"""Signs, in what the agent does next, that a result left out too much."""

from __future__ import annotations

import re
import time
import zlib
from dataclasses import dataclass
from enum import Enum, auto

from tersely.messages.parts import Call
from tersely.output.command import Command
from tersely.output.context import Context, Role
from tersely.output.patterns import utf8
from tersely.session.ageing.names import names

_OFF = re.compile(r"(?i)(?:^|[\s;&(])TERSELY_OFF=['\"]?(?:1|true|yes|on)\b")
_INCIDENTAL_PROGRAMS = ("cd", "cat", "export")
_HINDSIGHT_RESULTS = 6
_HINDSIGHT_ENTRIES = 24  # among which those results are looked for
_HINDSIGHT_CHARS = 2000  # of a command
_SOON_SECONDS = 300


class Retry(Enum):
    """Whether a call repeats the one before it in order to see the whole output."""

    NO = auto()
    AGAIN = auto()  # the agent wants to see everything
    COMPLAINT = auto()  # the same, because of lines that rules removed


@dataclass
class Latest:
    """What is remembered of the latest result, to tell whether the next call is a retry of it."""

    id: str = ""
    time: float = 0.0
    typed: int = 0  # checksums: of the call as it was made,
    core: int = 0  # of what it runs, without pipes and redirections,
    printed: int = 0  # and of its output, without the digits of times
    dropped: bool = False  # whether rules removed lines from it
    pointed: bool = False  # whether lines were replaced by pointers to earlier text
    reasoned: bool = False  # whether the agent has written something since,
    worked: bool = False  # and whether it has used other tools

    @classmethod
    def of(cls, call: Call, command: Command | None, output: str) -> Latest:
        """Build the record of a new result, with its checksums. `command` is None for a tool that is not a shell."""
        call_text = command.text.strip() if command else f"{call.name}\n{call.text}"
        # What the command runs, without `cd` and pipes, so that `make` and `make | cat` are the same.
        simple_commands = command.stages if command else []
        core_words = [
            each.words for each in simple_commands if not each.reads_pipe and each.program not in _INCIDENTAL_PROGRAMS
        ]
        output_without_digits = utf8(output).translate(None, delete=b"0123456789")  # timings differ between runs
        return cls(
            time=time.time(),
            typed=zlib.crc32(utf8(call_text)),
            core=zlib.crc32(ascii(core_words).encode()),
            printed=zlib.crc32(output_without_digits),
        )

    def record_note(self, *, tool: bool) -> None:
        """Record that other text has entered the agent's context since this result.

        One note is taken for the agent's reasoning. A second, or one from a `tool`, means that it has done other work.
        """
        self.worked = self.worked or self.reasoned or tool
        self.reasoned = True

    def classify_retry(self, new: Latest, command: Command | None) -> Retry:
        """Decide whether the agent ran `command`, with the result `new`, in order to see all of this earlier result.

        If so, return COMPLAINT where rules had removed lines, and AGAIN where lines were only replaced by pointers.
        """
        was_shortened = self.dropped or self.pointed
        follows_at_once = not self.worked and new.time - self.time <= _SOON_SECONDS
        is_waiting = command is not None and command.waits
        if not was_shortened or not follows_at_once or is_waiting:
            return Retry.NO
        if not self._is_repeated_by(new, command):
            return Retry.NO
        return Retry.COMPLAINT if self.dropped else Retry.AGAIN

    def _is_repeated_by(self, new: Latest, command: Command | None) -> bool:
        """Return whether a new call asks for this result again: as it was typed, or by a way around us."""
        if new.typed == self.typed:
            # If rules removed lines and the output has changed since, the agent is only watching progress.
            is_watching = self.dropped and new.printed != self.printed
            return not is_watching
        runs_the_same = new.core == self.core
        return command is not None and runs_the_same and _bypasses_tersely(command)


def switches_tersely_off(command: Command) -> bool:
    """Return whether the command sets TERSELY_OFF for itself."""
    return "TERSELY_OFF" in command.text and bool(_OFF.search(command.text))


def _bypasses_tersely(command: Command) -> bool:
    """Return whether the command pipes a build or test tool through `cat`, or runs it with tersely switched off."""
    through_cat = any(simple.program == "cat" for simple in command.stages)
    return bool(command.subject) and (through_cat or switches_tersely_off(command))


def names_from_hidden_lines(command: Command, context: Context, description: str) -> dict[str, str]:
    """Find names in a command that occur in a line which we removed, and nowhere that the agent could see.

    That suggests that the agent needed the line. Return one such name for each recent output, keyed by the output's id.
    `description` is the text of the agent's task.
    """
    results = [entry for entry in context.entries[-_HINDSIGHT_ENTRIES:] if entry.role is Role.RESULT]
    with_hidden_lines = [entry for entry in reversed(results[-_HINDSIGHT_RESULTS:]) if entry.hidden]
    if not with_hidden_lines:
        return {}
    found: dict[str, str] = {}
    for name in names(command.text[:_HINDSIGHT_CHARS]):
        source = next((entry for entry in with_hidden_lines if name in entry.hidden), None)
        # With another extension, a name is still one that the agent can see: `queue.o` from `queue.c`.
        stem = name.rpartition(".")[0] or name
        if source and stem not in description and not context.contains_text(stem):
            found.setdefault(source.id, name)
    return found
