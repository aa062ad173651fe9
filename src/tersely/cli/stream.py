"""Output that arrives over time: hold it until it ends or goes quiet, then print it compressed.

Most commands end before anything is printed. Their output is one job for the client, and nothing heavy is loaded.
"""

import json
import os
import sys
import time
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from tersely.cli.descriptors import STDOUT, read_some, readable, write_all
from tersely.hosts.client import ask

if TYPE_CHECKING:
    from tersely.cli.slow_stream import SlowStream

TICK_SECONDS = 0.1
_PIECE_BYTES = 2**20
_QUESTION_BYTES = 300  # of the last line, to tell a question from a progress bar
_PROMPT_SECONDS = 0.3  # of quiet after half a line, which may be a question


class _Patience(NamedTuple):
    quiet: float  # seconds with no new output
    longest: float  # seconds in all


_USUAL = _Patience(quiet=0.5, longest=3.0)
_FOR_WORK = _Patience(quiet=2.0, longest=20.0)  # installs and builds pause often, and each piece pays for a marker


class Stream:
    def __init__(self, command: str, session: str) -> None:
        self._command = command
        self._session = session
        self._call_id = os.urandom(8).hex()
        self._held = bytearray()
        self._held_since = time.monotonic()
        self._last_heard = self._held_since
        self._printed = False

    def pump(self, descriptor: int) -> None:
        """Read to the end of the input, printing what falls due meanwhile."""
        while True:
            if readable([descriptor], TICK_SECONDS):
                has_more = self.take(descriptor)
                if not has_more:
                    return
            self.print_due()

    def take(self, descriptor: int) -> bool:
        """Hold the next bytes of the input. False at its end."""
        chunk = read_some(descriptor)
        if not chunk:
            return False
        self._last_heard = time.monotonic()
        if not self._held:
            self._held_since = self._last_heard
        self._held += chunk
        return True

    def print_due(self) -> None:
        """Print what has been held for long enough."""
        if not self._held:
            return
        now = time.monotonic()
        quiet_for = now - self._last_heard
        held_for = now - self._held_since
        patience = self._patience(quiet_for, held_for)
        quiet_limit = _PROMPT_SECONDS if self._may_end_in_question() else patience.quiet
        if quiet_for >= quiet_limit:
            self._print(len(self._held))
        elif len(self._held) >= _PIECE_BYTES or held_for >= patience.longest:
            self._print(self._end_of_whole_lines())
            self._held_since = now

    def finish(self, exit_code: int | None) -> None:
        """Print the rest."""
        data = bytes(self._held)
        self._held.clear()
        if self._printed:
            self._slow.finish(data, exit_code)
        elif data:
            self._print_whole(data, exit_code)

    def abandon(self) -> None:
        """Print the rest as it is, and at once: whoever waits for it is about to stop listening."""
        write_all(STDOUT, bytes(self._held))
        self._held.clear()

    def _patience(self, quiet_for: float, held_for: float) -> _Patience:
        """How long this command's output may be held."""
        if quiet_for < _USUAL.quiet and held_for < _USUAL.longest:
            return _USUAL  # it may end before we need to load the code that knows its kind
        return _FOR_WORK if self._slow.only_works else _USUAL

    def _may_end_in_question(self) -> bool:
        """Whether the held bytes end in half a line that is not a progress bar."""
        _, _, last_line = self._held[-_QUESTION_BYTES:].rpartition(b"\n")
        return bool(last_line) and b"\r" not in last_line

    def _end_of_whole_lines(self) -> int:
        """How many held bytes lie up to the last line end. With no line end, all of them."""
        for line_end in (b"\n", b"\r"):
            position = self._held.rfind(line_end)
            if position >= 0:
                return position + 1
        return len(self._held)

    def _print(self, size: int) -> None:
        """Print the first `size` held bytes as one piece."""
        data = bytes(self._held[:size])
        del self._held[:size]
        self._printed = True
        self._slow.print(data)

    def _print_whole(self, data: bytes, exit_code: int | None) -> None:
        """Print an output that came in one piece: compressed, or as it is if that fails."""
        reply = self._ask_resident(data, exit_code)
        shown = reply["text"].encode(errors="surrogateescape") if reply else data
        try:
            write_all(STDOUT, shown)
        except OSError:
            if self._session:
                self._slow.undelivered()
            raise
        if reply.get("warning"):
            print(f"tersely: {reply['warning']}", file=sys.stderr)

    def _ask_resident(self, data: bytes, exit_code: int | None) -> dict[str, str]:
        """The compressed `text` and any `warning`, or nothing after a fault."""
        status = "" if exit_code is None else str(exit_code)
        try:
            answer = ask("output", [self._command, self._session, self._call_id, status], data)
        except OSError:  # such as a working folder that the command removed
            return {}
        return json.loads(answer) if answer else {}

    @cached_property
    def _slow(self) -> "SlowStream":
        module = import_module("tersely.cli.slow_stream")
        slow: SlowStream = module.SlowStream(self._command, self._session, self._call_id)
        return slow
