"""Print an output in several pieces. A command that takes so long can afford to compress in this process."""

import codecs
import os
import sys
from collections.abc import Callable
from functools import cached_property

from tersely.cli.descriptors import STDOUT, write_all
from tersely.hosts.client import allowance, home_folder
from tersely.hosts.jobs import in_time
from tersely.hosts.log import keep_log
from tersely.hosts.pieces import Pieces
from tersely.output.command import command_of
from tersely.session.registry import Sessions


class SlowStream:
    def __init__(self, command: str, session: str, call_id: str) -> None:
        keep_log(home_folder())
        self.only_works = command_of(command).only_works
        self._command = command
        self._session = session
        self._call_id = call_id
        self._sessions = Sessions()
        self._decode = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode
        self._size = 0
        self._mid_line = False
        self._gave_up = False  # after a fault or a long wait, the rest passes through

    def print(self, data: bytes, exit_code: int | None = None, *, final: bool = False) -> None:
        """Print the next piece of the output, compressed."""
        self._size += len(data)
        text = self._decode(data, final)
        if self._mid_line:  # the rest of a line that is already on the screen
            rest, newline, text = text.partition("\n")
            self._print_piece(rest + newline, None, whole=True)
        self._print_piece(text, exit_code, whole=False)

    def finish(self, data: bytes, exit_code: int | None) -> None:
        """Print the last piece, and end the output."""
        self.print(data, exit_code, final=True)
        if exit_code:
            self._print_omitted()
        warning = self._attempt(self._close, size=0)
        if warning:
            print(f"tersely: {warning}", file=sys.stderr)

    def undelivered(self) -> None:
        """Tell the session that the agent did not get this output, so that nothing points to it."""
        in_time(lambda: self._pieces.undelivered(), allowance(0))

    def _print_omitted(self) -> None:
        """After a failure that no line explains, print the lines that earlier pieces left out."""
        omitted = self._attempt(lambda: self._pieces.after_failure(), self._size)
        if omitted:
            self._write(f"\n{omitted}" if self._mid_line else omitted)

    def _print_piece(self, text: str, exit_code: int | None, whole: bool) -> None:
        if not text:
            return
        shown = self._attempt(lambda: self._pieces.compress(text, exit_code, whole=whole), len(text))
        self._write(text if shown is None else shown)
        self._mid_line = not text.endswith(("\n", "\r"))

    def _write(self, text: str) -> None:
        try:
            write_all(STDOUT, text.encode(errors="surrogateescape"))
        except OSError:
            self.undelivered()
            raise

    def _close(self) -> str:
        """Store the output and close the session. Returns any warning for the user."""
        self._pieces.close()
        self._sessions.close()
        return self._pieces.warning

    def _attempt(self, work: Callable[[], str], size: int) -> str | None:
        """The work's result, or None if it or earlier work failed or took too long for `size` bytes."""
        if self._gave_up:
            return None
        result = in_time(work, allowance(size))
        self._gave_up = result is None
        return result

    @cached_property
    def _pieces(self) -> Pieces:
        return Pieces(self._sessions, self._command, self._session, self._call_id, cwd=os.getcwd(), env=os.environ)
