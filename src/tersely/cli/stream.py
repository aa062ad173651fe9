"""Output that arrives over time: hold it until it ends or goes quiet, then print it compressed."""

from __future__ import annotations

import codecs
import os
import time
from _queue import Empty, SimpleQueue
from _thread import allocate_lock, start_new_thread

from tersely.output.command import command_of
from tersely.session import Session
from tersely.session.observation import Observation
from tersely.support.errors import TerselyError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_PIECE_BYTES = 2**20
_LINGER_WAITS = 3  # of a tenth of a second
_PROMPT_SECONDS = 0.3  # of quiet after half a line, which may be a question
# Of quiet, and of holding at most. Installs and builds pause often, and each piece pays for a marker of its own.
_PATIENCE = {True: (2.0, 20.0), False: (0.5, 3.0)}


class Stream:
    def __init__(self, session: Session, command: str, write: Callable[[bytes], object]) -> None:
        self._session, self._command, self._write = session, command, write
        self._decode = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode
        self._held = bytearray()
        self._last: Observation | None = None
        self._mid_line = self._raw = self._dropped = False

    def pump(self, descriptor: int, ended: Callable[[], bool] = lambda: False) -> bool:
        """Read to the end of the input. False if the command has `ended`, and its background jobs hold that open."""
        chunks: SimpleQueue[bytes] = SimpleQueue()
        taken = allocate_lock()  # so that a fast writer waits for us, and memory stays flat

        def read() -> None:
            try:
                while taken.acquire() and (chunk := os.read(descriptor, _PIECE_BYTES)):
                    chunks.put(chunk)
            finally:
                chunks.put(b"")

        start_new_thread(read, ())
        quiet, longest = _PATIENCE[command_of(self._command).only_works]
        since = heard = time.monotonic()
        quiet_after_end = 0
        while True:
            try:
                if not (chunk := chunks.get(timeout=0.1)):
                    return True
                taken.release()
                quiet_after_end = 0
                heard = time.monotonic()
                since = since if self._held else heard
                self._held += chunk
            except Empty:
                # Its last words may still be on their way from the reader, so the quiet has to outlast its end.
                if quiet_after_end >= _LINGER_WAITS:
                    return False
                quiet_after_end += ended()
            now, drawing = time.monotonic(), b"\r" in self._held[-300:].rpartition(b"\n")[2]
            if now - heard >= (quiet if drawing or self._held.endswith(b"\n") else _PROMPT_SECONDS):
                self._print(len(self._held))
            elif len(self._held) >= _PIECE_BYTES or now - since >= longest:
                self._print(self._held.rfind(b"\n") + 1 or self._held.rfind(b"\r") + 1 or len(self._held))
                since = now

    def finish(self, exit_code: int | None) -> None:
        """Print the rest. A failure with no diagnostic may be in any line, so what was dropped is printed too."""
        last, dropped = self._last, self._dropped
        self._print(len(self._held), exit_code, final=True)
        if exit_code and dropped and last and last.id and not (self._last or last).diagnosed:
            self._write(
                b"\n" * self._mid_line + b"[the command failed with no clear error; the lines omitted above:]\n"
            )
            try:
                for text in self._session.omitted(last.id):
                    self._write(text.encode(errors="surrogateescape"))
            except TerselyError as error:
                self._write(f"tersely: {error}\n".encode(errors="replace"))

    def _print(self, size: int, exit_code: int | None = None, final: bool = False) -> None:
        text = self._decode(self._held[:size], final)
        del self._held[:size]
        if self._mid_line:  # the rest of a line that is already on the screen
            rest, newline, text = text.partition("\n")
            self._piece(rest + newline, None, whole=True)
        self._piece(text, exit_code, whole=False)

    def _piece(self, text: str, exit_code: int | None, whole: bool) -> None:
        if not text:
            return
        shown = text
        if not self._raw:
            fits = (lambda _: False) if whole else None
            self._last = self._session.observe(self._command, text, exit_code, fits=fits, after=self._last)
            shown = self._last.text
            self._raw = not self._last.id  # with a piece missing from the store, later markers would mislead
            self._dropped |= self._last.dropped
        self._write(shown.encode(errors="surrogateescape"))
        self._mid_line = not text.endswith(("\n", "\r"))
