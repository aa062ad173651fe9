"""Buffer a command's output until it ends or goes quiet, and then print it compressed.

Most commands end before anything is printed. Their output goes to the background process in one request, so nothing
heavy is imported here.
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


class _WaitLimits(NamedTuple):
    """How long output may stay in the buffer before it is printed."""

    quiet: float  # seconds with no new output
    longest: float  # seconds in all


_USUAL_LIMITS = _WaitLimits(quiet=0.5, longest=3.0)
# Installs and builds pause often, and each piece pays for a marker.
_BUILD_LIMITS = _WaitLimits(quiet=2.0, longest=20.0)


class Stream:
    """Buffers one command's output, and prints it compressed. `session` names its conversation, or is "" for none."""

    def __init__(self, command: str, session: str) -> None:
        self._command = command
        self._session = session
        self._call_id = os.urandom(8).hex()
        self._buffer = bytearray()
        self._buffered_since = time.monotonic()
        self._last_read_at = self._buffered_since
        self._has_printed = False

    def read_to_end(self, descriptor: int) -> None:
        """Read the whole input, and meanwhile print any output that has waited long enough."""
        while True:
            if readable([descriptor], TICK_SECONDS):
                has_more = self.read_chunk(descriptor)
                if not has_more:
                    return
            self.print_due()

    def read_chunk(self, descriptor: int) -> bool:
        """Add the next bytes of the input to the buffer. Return False at the end of the input."""
        chunk = read_some(descriptor)
        if not chunk:
            return False
        self._last_read_at = time.monotonic()
        if not self._buffer:
            self._buffered_since = self._last_read_at
        self._buffer += chunk
        return True

    def print_due(self) -> None:
        """Print the buffer if the command has gone quiet, or its whole lines if it is too large or too old."""
        if not self._buffer:
            return
        now = time.monotonic()
        quiet_for = now - self._last_read_at
        buffered_for = now - self._buffered_since
        limits = self._wait_limits(quiet_for, buffered_for)
        quiet_limit = _PROMPT_SECONDS if self._may_end_in_question() else limits.quiet
        if quiet_for >= quiet_limit:
            self._print_piece(len(self._buffer))
        elif len(self._buffer) >= _PIECE_BYTES or buffered_for >= limits.longest:
            self._print_piece(self._end_of_whole_lines())
            self._buffered_since = now

    def finish(self, exit_code: int | None) -> None:
        """Print what is left in the buffer, now that the command has ended."""
        data = bytes(self._buffer)
        self._buffer.clear()
        if self._has_printed:  # earlier pieces went through the slow stream, so the last one does too
            self._slow_stream.finish(data, exit_code)
        elif data:
            self._print_whole(data, exit_code)

    def flush_uncompressed(self) -> None:
        """Print the buffer as it is and at once, for when the reader is about to stop listening."""
        write_all(STDOUT, bytes(self._buffer))
        self._buffer.clear()

    def _wait_limits(self, quiet_for: float, buffered_for: float) -> _WaitLimits:
        """Return how long this command's output may stay in the buffer. Installs and builds get longer limits."""
        # Classifying the command needs slow imports, so put that off until one of the usual limits is reached.
        if quiet_for < _USUAL_LIMITS.quiet and buffered_for < _USUAL_LIMITS.longest:
            return _USUAL_LIMITS
        return _BUILD_LIMITS if self._slow_stream.is_only_work else _USUAL_LIMITS

    def _may_end_in_question(self) -> bool:
        """Return whether the buffer ends in an unfinished line, such as `Continue? [y/n] `."""
        _, _, last_line = self._buffer[-_QUESTION_BYTES:].rpartition(b"\n")
        return bool(last_line) and b"\r" not in last_line  # a carriage return means a progress bar

    def _end_of_whole_lines(self) -> int:
        """Return the position after the buffer's last line end, or its length if it has none."""
        for line_end in (b"\n", b"\r"):
            position = self._buffer.rfind(line_end)
            if position >= 0:
                return position + 1
        return len(self._buffer)

    def _print_piece(self, size: int) -> None:
        """Take the first `size` bytes out of the buffer, and print them compressed."""
        data = bytes(self._buffer[:size])
        del self._buffer[:size]
        self._has_printed = True
        self._slow_stream.print(data)

    def _print_whole(self, data: bytes, exit_code: int | None) -> None:
        """Print an output that came in one piece: compressed, or as it is if that fails."""
        reply = self._ask_resident(data, exit_code)
        shown = reply["text"].encode(errors="surrogateescape") if reply else data
        try:
            write_all(STDOUT, shown)
        except OSError:
            if self._session:
                self._slow_stream.mark_undelivered()
            raise
        if reply.get("warning"):
            print(f"tersely: {reply['warning']}", file=sys.stderr)

    def _ask_resident(self, data: bytes, exit_code: int | None) -> dict[str, str]:
        """Have the background process compress `data`. Return its `text` and any `warning`, or {} on failure."""
        status = "" if exit_code is None else str(exit_code)
        try:
            answer = ask("output", [self._command, self._session, self._call_id, status], data)
        except OSError:  # such as a working folder that the command removed
            return {}
        return json.loads(answer) if answer else {}

    @cached_property
    def _slow_stream(self) -> "SlowStream":
        """Return the printer for output that comes in several pieces. It is slow to import, so it loads late."""
        module = import_module("tersely.cli.slow_stream")
        slow_stream: SlowStream = module.SlowStream(self._command, self._session, self._call_id)
        return slow_stream
