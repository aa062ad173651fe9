"""Print an output in several pieces. A command that takes so long can afford to compress in this process."""

import codecs
import os
import sys
from collections.abc import Callable
from functools import cached_property

from tersely.cli.descriptors import STDOUT, write_all
from tersely.hosts.client import home_folder, time_limit
from tersely.hosts.jobs import run_with_timeout
from tersely.hosts.log import start_file_log
from tersely.hosts.pieces import PieceCompressor
from tersely.output.command import command_of
from tersely.session.registry import Sessions


class SlowStream:
    """Compresses and prints one command's output piece by piece, while the command is still running."""

    def __init__(self, command: str, session: str, call_id: str) -> None:
        start_file_log(home_folder())
        self.is_only_work = command_of(command).is_only_work
        self._command = command
        self._session = session
        self._call_id = call_id
        self._sessions = Sessions()
        self._decode = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode
        self._total_bytes = 0
        self._mid_line = False  # whether the last piece ended without a line break
        self._gave_up = False  # after a fault or a long wait, the rest passes through

    def print(self, data: bytes, exit_code: int | None = None, *, final: bool = False) -> None:
        """Print the next piece of the output, compressed. `final` says that no more bytes will follow."""
        self._total_bytes += len(data)
        text = self._decode(data, final)
        if self._mid_line:  # the start of this line is printed already, so its rest must not change
            rest_of_line, newline, text = text.partition("\n")
            self._print_piece(rest_of_line + newline, exit_code=None, verbatim=True)
        self._print_piece(text, exit_code, verbatim=False)

    def finish(self, data: bytes, exit_code: int | None) -> None:
        """Print the last piece, close the session, and print any warning for the user."""
        self.print(data, exit_code, final=True)
        if exit_code:
            self._print_omitted()
        warning = self._run_or_give_up(self._close, size=0)
        if warning:
            print(f"tersely: {warning}", file=sys.stderr)

    def mark_undelivered(self) -> None:
        """Tell the session that the agent didn't get this output, so that no later one refers to it."""
        run_with_timeout(lambda: self._pieces.undelivered(), time_limit(0))

    def _print_omitted(self) -> None:
        """After a failure that no line explains, print the lines that earlier pieces left out."""
        omitted = self._run_or_give_up(lambda: self._pieces.after_failure(), self._total_bytes)
        if omitted:
            self._write(f"\n{omitted}" if self._mid_line else omitted)

    def _print_piece(self, text: str, exit_code: int | None, *, verbatim: bool) -> None:
        """Store a piece and print it compressed. Print it unchanged if it is `verbatim`, or if compression fails."""
        if not text:
            return
        compressed = self._run_or_give_up(lambda: self._pieces.compress(text, exit_code, whole=verbatim), len(text))
        self._write(text if compressed is None else compressed)
        self._mid_line = not text.endswith(("\n", "\r"))

    def _write(self, text: str) -> None:
        """Write to standard output. If that fails, tell the session that the agent didn't get the output."""
        try:
            write_all(STDOUT, text.encode(errors="surrogateescape"))
        except OSError:
            self.mark_undelivered()
            raise

    def _close(self) -> str:
        """Store the output and close the session. Return a warning for the user, or "" if there is none."""
        self._pieces.close()
        self._sessions.close()
        return self._pieces.warning

    def _run_or_give_up(self, work: Callable[[], str], size: int) -> str | None:
        """Return `work()`, or None if it fails or takes longer than is allowed for `size` bytes.

        After one such failure no more work is tried, and the result is always None.
        """
        if self._gave_up:
            return None
        result = run_with_timeout(work, time_limit(size))
        self._gave_up = result is None
        return result

    @cached_property
    def _pieces(self) -> PieceCompressor:
        """Return the compressor. It is made on first use, so that opening its session is under a time limit."""
        return PieceCompressor(
            self._sessions, self._command, self._session, self._call_id, cwd=os.getcwd(), env=os.environ
        )
