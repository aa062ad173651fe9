"""Signs, in what the agent does next, that a result left out too much."""

from __future__ import annotations

import re
import time
import zlib

from tersely.output.command import Command
from tersely.output.context import Context
from tersely.output.patterns import utf8

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_OFF = r"(?i)(?:^|[\s;&(])TERSELY_OFF=['\"]?(?:1|true|yes|on)\b"
_NAME = r"[A-Za-z_][\w.-]{4,80}"
_UNGUESSABLE = r"[a-z]_[a-z]|[a-z][A-Z]|[A-Za-z]\d|\d[a-z]{2}|\w\.[A-Za-z]"
_HINDSIGHT_OUTPUTS = 6
_SOON_SECONDS = 300


def switches_off(command: Command) -> bool:
    return "TERSELY_OFF" in command.text and bool(re.search(_OFF, command.text))


def _digests(command: Command, output: str) -> tuple[int, int, int]:
    """Of the command as typed, of what it runs without pipes and redirections, and of its output without times."""
    core = [s.words for s in command.simples if not s.piped and s.program not in ("cd", "cat", "export")]
    digits_aside = utf8(output).translate(None, b"0123456789")
    return zlib.crc32(utf8(command.text.strip())), zlib.crc32(ascii(core).encode()), zlib.crc32(digits_aside)


class Latest:
    """The result before this one, for telling a retry from a poll or from a run after other work."""

    def __init__(self, state: dict[str, Any] | None = None) -> None:
        self.id = ""
        self.digests = [0, 0, 0]
        self.time = 0.0
        self.dropped = self.pointed = False
        self.notes = 0  # one is the agent's reasoning; more mean that other tools ran
        vars(self).update(state or {})

    def retried(self, command: Command, output: str) -> tuple[bool, bool]:
        """Whether the agent is asking again to see everything, and whether that is a complaint about rules."""
        if not (self.dropped or self.pointed) or self.notes > 1 or command.waits:
            return False, False
        if time.time() - self.time > _SOON_SECONDS:
            return False, False
        typed, core, printed = _digests(command, output)
        if typed != self.digests[0]:
            detour = switches_off(command) or any(simple.program == "cat" for simple in command.simples)
            again = detour and core == self.digests[1] and bool(command.subject)
            return again, again and self.dropped
        complaint = self.dropped and printed == self.digests[2]
        return complaint or (self.pointed and not self.dropped), complaint

    def record(self, command: Command, output: str, id: str, steps: set[str], goes_on: bool) -> None:
        """An output that comes in pieces is known by its first, as a retry has to be recognised from that."""
        self.id, self.notes, self.time = id, 0, time.time()
        if not goes_on:
            self.digests, self.dropped, self.pointed = list(_digests(command, output)), False, False
        self.dropped |= "rule" in steps
        self.pointed |= "repeat" in steps


def hindsight(command: Command, context: Context, task: str) -> dict[str, str]:
    """Outputs in which only a removed line held a name that the agent has now typed: id -> name."""
    outputs = [entry for entry in context.entries[-4 * _HINDSIGHT_OUTPUTS :] if entry.label][-_HINDSIGHT_OUTPUTS:]
    hiding = [entry for entry in reversed(outputs) if entry.hidden]
    found: dict[str, str] = {}
    for name in dict.fromkeys(re.findall(_NAME, command.text[:2000])) if hiding else ():
        name = name.rstrip(".-")
        entry = next((entry for entry in hiding if name in entry.hidden), None)
        # With another extension, a name is still one that the agent can see: `queue.o` from `queue.c`.
        stem = name.rpartition(".")[0] or name
        if entry and re.search(_UNGUESSABLE, name) and stem not in task and not context.holds(stem):
            found.setdefault(entry.id, name)
    return found
