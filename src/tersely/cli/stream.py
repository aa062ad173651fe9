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

from tersely.cli.descriptors import read_some, readable, write_all
from tersely.hosts.client import ask

if TYPE_CHECKING:
    from tersely.cli.slow_stream import SlowStream

TICK_SECONDS = 0.1
_PIECE_BYTES = 2**20
_PROMPT_SECONDS = 0.3  # of quiet after half a line, which may be a question


class _Patience(NamedTuple):
    quiet: float
    longest: float


_USUAL = _Patience(quiet=0.5, longest=3.0)
_FOR_WORK = _Patience(quiet=2.0, longest=20.0)  # installs and builds pause often, and each piece pays for a marker


class Stream:
    def __init__(self, command: str, session: str) -> None:
        self._command = command
        self._session = session
        self._call_id = os.urandom(8).hex()
        self._held = bytearray()
        self._held_since = self._heard = time.monotonic()
        self._printed = False

    def pump(self, descriptor: int) -> None:
        """Read to the end of the input."""
        while not readable([descriptor], TICK_SECONDS) or self.take(descriptor):
            self.print_due()

    def take(self, descriptor: int) -> bool:
        """Hold the next bytes of the input. False at its end."""
        chunk = read_some(descriptor)
        if chunk:
            self._heard = time.monotonic()
            if not self._held:
                self._held_since = self._heard
            self._held += chunk
        return bool(chunk)

    def print_due(self) -> None:
        """Print what has been held for long enough."""
        if not self._held:
            return
        now = time.monotonic()
        last_line = self._held[-300:].rpartition(b"\n")[2]
        may_be_question = last_line and b"\r" not in last_line
        quiet = now - self._heard
        age = now - self._held_since
        is_quick = quiet < _USUAL.quiet and age < _USUAL.longest  # it may end before we need to know what kind it is
        patience = _USUAL if is_quick else self._patience
        if quiet >= (_PROMPT_SECONDS if may_be_question else patience.quiet):
            self._print(len(self._held))
        elif len(self._held) >= _PIECE_BYTES or age >= patience.longest:
            self._print(self._held.rfind(b"\n") + 1 or self._held.rfind(b"\r") + 1 or len(self._held))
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
        write_all(1, bytes(self._held))
        self._held.clear()

    def _print(self, size: int) -> None:
        data = bytes(self._held[:size])
        del self._held[:size]
        self._printed = True
        self._slow.print(data)

    def _print_whole(self, data: bytes, exit_code: int | None) -> None:
        arguments = [self._command, self._session, self._call_id, "" if exit_code is None else str(exit_code)]
        try:
            reply = json.loads(ask("output", arguments, data) or b"{}")
        except OSError:  # such as a working folder that the command removed
            reply = {}
        try:
            write_all(1, reply["text"].encode(errors="surrogateescape") if reply else data)
        except OSError:
            if self._session:
                self._slow.undelivered()
            raise
        if reply.get("warning"):
            print(f"tersely: {reply['warning']}", file=sys.stderr)

    @cached_property
    def _patience(self) -> _Patience:
        return _FOR_WORK if self._slow.only_works else _USUAL

    @cached_property
    def _slow(self) -> "SlowStream":
        module = import_module("tersely.cli.slow_stream")
        slow: SlowStream = module.SlowStream(self._command, self._session, self._call_id)
        return slow
