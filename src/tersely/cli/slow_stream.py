"""Print an output in several pieces. A command that takes so long can afford to compress in this process."""

import codecs
import os
import sys
from collections.abc import Callable
from functools import cached_property

from tersely.cli.descriptors import write_all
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
        self._size += len(data)
        text = self._decode(data, final)
        if self._mid_line:  # the rest of a line that is already on the screen
            rest, newline, text = text.partition("\n")
            self._print_piece(rest + newline, None, whole=True)
        self._print_piece(text, exit_code, whole=False)

    def finish(self, data: bytes, exit_code: int | None) -> None:
        self.print(data, exit_code, final=True)
        omitted = self._attempt(lambda: self._pieces.after_failure(), self._size) if exit_code else None
        if omitted:
            self._write(f"\n{omitted}" if self._mid_line else omitted)
        warning = self._attempt(self._close, 0)
        if warning:
            print(f"tersely: {warning}", file=sys.stderr)

    def undelivered(self) -> None:
        in_time(lambda: self._pieces.undelivered(), allowance(0))

    def _print_piece(self, text: str, exit_code: int | None, whole: bool) -> None:
        if text:
            shown = self._attempt(lambda: self._pieces.compress(text, exit_code, whole=whole), len(text))
            self._write(text if shown is None else shown)
            self._mid_line = not text.endswith(("\n", "\r"))

    def _write(self, text: str) -> None:
        try:
            write_all(1, text.encode(errors="surrogateescape"))
        except OSError:
            self.undelivered()
            raise

    def _close(self) -> str:
        self._pieces.close()
        self._sessions.close()
        return self._pieces.warning

    def _attempt(self, work: Callable[[], str], size: int) -> str | None:
        result = None if self._gave_up else in_time(work, allowance(size))
        self._gave_up = result is None
        return result

    @cached_property
    def _pieces(self) -> Pieces:
        return Pieces(self._sessions, self._command, self._session, self._call_id, cwd=os.getcwd(), env=os.environ)
