"""Read and write pipes and files completely, whether or not they block."""

import errno
import io
import os
import select
import sys
import time
from typing import Any

if sys.platform == "win32":
    import _winapi
    import msvcrt

STDIN = 0
STDOUT = 1
CHUNK_BYTES = 2**20  # no less than a pipe holds


def readable(descriptors: list[int], seconds: float | None) -> list[int]:
    """Wait until some of the descriptors can be read, and return those. Return [] after `seconds`, if given."""
    if sys.platform != "win32":
        return select.select(descriptors, [], [], seconds)[0]
    start = time.monotonic()
    while True:  # Windows has no select for pipes
        ready = [descriptor for descriptor in descriptors if _is_ready_on_windows(descriptor)]
        timed_out = seconds is not None and time.monotonic() - start >= seconds
        if ready or timed_out:
            return ready
        time.sleep(0.005)


def _is_ready_on_windows(descriptor: int) -> bool:
    """Return whether a read from the descriptor would return at once. This is for Windows only."""
    if sys.platform == "win32":
        try:
            waiting_bytes = _winapi.PeekNamedPipe(msvcrt.get_osfhandle(descriptor))[0]
            return bool(waiting_bytes)
        except OSError:  # a file, or a pipe that has ended
            pass
    return True


def read_some(descriptor: int) -> bytes:
    """Wait for the next bytes and return them. Return b"" at the end of the input."""
    while True:
        try:
            return os.read(descriptor, CHUNK_BYTES)
        except BlockingIOError:  # a non-blocking descriptor has nothing yet
            readable([descriptor], None)


def write_all(descriptor: int, data: bytes) -> None:
    """Write every byte, waiting while the pipe is full."""
    is_console = sys.platform == "win32" and descriptor == STDOUT and os.isatty(STDOUT)
    if is_console:  # a Windows console needs UTF-16, and sys.stdout converts to that
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return
    rest = memoryview(data)
    while rest:
        try:
            written = os.write(descriptor, rest)
            rest = rest[written:]
        except BlockingIOError:
            select.select([], [descriptor], [])  # wait until the pipe has room
        except OSError as error:
            if sys.platform == "win32" and error.errno == errno.EINVAL:  # how Windows reports a broken pipe
                raise BrokenPipeError from None
            raise


class _BlockingWriter(io.FileIO):
    """A file that writes every byte. Python's own may write only a part to a non-blocking pipe."""

    def write(self, data: Any, /) -> int:
        write_all(self.fileno(), data)
        return len(data)


def set_up_streams(replace_stdout: bool) -> None:
    """Point any closed standard stream at the null device, and make standard output UTF-8 with LF line ends.

    With `replace_stdout`, output to a pipe or a file also goes through a writer that waits while the pipe is full.
    """
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            _open_as_null(descriptor, name)
    if not isinstance(sys.stdout, io.TextIOWrapper):  # a caller has put its own object there
        return
    if replace_stdout and not sys.stdout.isatty():
        writer = io.BufferedWriter(_BlockingWriter(STDOUT, "w", closefd=False))
        was_unbuffered = sys.stdout.write_through  # as with `python -u`
        sys.stdout = io.TextIOWrapper(writer, "utf-8", line_buffering=was_unbuffered)
    sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape", newline="\n")


def flush_or_discard_stdout() -> None:
    """Flush standard output. If that fails, discard the text, or Python's own flush at exit would print a traceback."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _open_as_null(descriptor: int, name: str) -> None:
    """Point a closed standard stream at the null device, or the next file to be opened would take its number."""
    os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    os.set_inheritable(descriptor, True)
    mode = "r" if name == "stdin" else "w"
    setattr(sys, name, os.fdopen(descriptor, mode, closefd=False))
