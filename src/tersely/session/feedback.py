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


class Repeat(Enum):
    """What it means that a call follows the latest one."""

    NO = auto()
    AGAIN = auto()  # the agent wants to see everything
    COMPLAINT = auto()  # the same, because of lines that rules removed


@dataclass
class Latest:
    """The result before this one, for telling a retry from a poll or from a run after other work."""

    id: str = ""
    time: float = 0.0
    typed: int = 0  # checksums: of the call as it was made,
    core: int = 0  # of what it runs, without pipes and redirections,
    printed: int = 0  # and of its output, without the digits of times
    dropped: bool = False
    pointed: bool = False
    reasoned: bool = False  # whether the agent has written something since,
    worked: bool = False  # and whether it has used other tools

    @classmethod
    def of(cls, call: Call, command: Command | None, output: str) -> Latest:
        """Build the record of a new result, with its checksums. `command` is None for a tool that is not a shell."""
        typed = command.text.strip() if command else f"{call.name}\n{call.text}"
        simples = command.simples if command else []
        core = [each.words for each in simples if not each.piped and each.program not in _INCIDENTAL_PROGRAMS]
        return cls(
            time=time.time(),
            typed=zlib.crc32(utf8(typed)),
            core=zlib.crc32(ascii(core).encode()),
            printed=zlib.crc32(utf8(output).translate(None, b"0123456789")),
        )

    def noted(self, *, tool: bool) -> None:
        """Note that other text has entered the context. A first note is reasoning; more mean that tools ran."""
        self.worked = self.worked or self.reasoned or tool
        self.reasoned = True

    def repeated_by(self, new: Latest, command: Command | None) -> Repeat:
        """Return whether the `new` result repeats this one because the agent wants to see all of it.

        That is a complaint if rules had removed lines from this one.
        """
        was_shortened = self.dropped or self.pointed
        is_at_once = not self.worked and new.time - self.time <= _SOON_SECONDS
        is_waiting = command is not None and command.waits
        if not was_shortened or not is_at_once or is_waiting:
            return Repeat.NO
        if new.typed == self.typed:
            # After a pointer, any repeat asks for everything. After dropped lines, new output shows a poll.
            asks_again = not self.dropped or new.printed == self.printed
        else:
            asks_again = command is not None and new.core == self.core and _bypasses_tersely(command)
        if not asks_again:
            return Repeat.NO
        return Repeat.COMPLAINT if self.dropped else Repeat.AGAIN


def switches_off(command: Command) -> bool:
    """Return whether the command sets TERSELY_OFF for itself."""
    return "TERSELY_OFF" in command.text and bool(_OFF.search(command.text))


def _bypasses_tersely(command: Command) -> bool:
    """Return whether the command pipes a build or test tool through `cat`, or runs it with tersely switched off."""
    through_cat = any(simple.program == "cat" for simple in command.simples)
    return bool(command.subject) and (through_cat or switches_off(command))


def hindsight(command: Command, context: Context, task: str) -> dict[str, str]:
    """Find names in a command that the agent can only have read in a line that we removed.

    Return one such name for each recent output that hid any, keyed by the output's id. `task` is the description.
    """
    results = [entry for entry in context.entries[-_HINDSIGHT_ENTRIES:] if entry.role is Role.RESULT]
    hiding = [entry for entry in reversed(results[-_HINDSIGHT_RESULTS:]) if entry.hidden]
    if not hiding:
        return {}
    found: dict[str, str] = {}
    for name in names(command.text[:_HINDSIGHT_CHARS]):
        source = next((entry for entry in hiding if name in entry.hidden), None)
        # With another extension, a name is still one that the agent can see: `queue.o` from `queue.c`.
        stem = name.rpartition(".")[0] or name
        if source and stem not in task and not context.contains_text(stem):
            found.setdefault(source.id, name)
    return found
