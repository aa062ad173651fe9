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

STDOUT = 1
CHUNK_BYTES = 2**20  # no less than a pipe holds


def readable(descriptors: list[int], seconds: float | None) -> list[int]:
    """Wait until some of the descriptors can be read, and return those. After `seconds`, return none."""
    if sys.platform != "win32":
        return select.select(descriptors, [], [], seconds)[0]
    start = time.monotonic()
    while True:  # Windows has no select for pipes
        ready = [descriptor for descriptor in descriptors if _has_bytes(descriptor)]
        timed_out = seconds is not None and time.monotonic() - start >= seconds
        if ready or timed_out:
            return ready
        time.sleep(0.005)


def _has_bytes(descriptor: int) -> bool:
    """On Windows, whether a read would return at once."""
    if sys.platform == "win32":
        try:
            waiting_bytes = _winapi.PeekNamedPipe(msvcrt.get_osfhandle(descriptor))[0]
            return bool(waiting_bytes)
        except OSError:  # a file, or a pipe that has ended
            pass
    return True


def read_some(descriptor: int) -> bytes:
    """The next bytes, or none at the end."""
    while True:
        try:
            return os.read(descriptor, CHUNK_BYTES)
        except BlockingIOError:
            readable([descriptor], None)


def write_all(descriptor: int, data: bytes) -> None:
    """Write every byte, waiting while the pipe is full."""
    is_console = sys.platform == "win32" and descriptor == STDOUT and os.isatty(STDOUT)
    if is_console:  # it takes text, which Python makes
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return
    rest = memoryview(data)
    while rest:
        try:
            written = os.write(descriptor, rest)
            rest = rest[written:]
        except BlockingIOError:
            select.select([], [descriptor], [])
        except OSError as error:
            if sys.platform == "win32" and error.errno == errno.EINVAL:  # its word for a pipe that nobody reads
                raise BrokenPipeError from None
            raise


class _WholeWriter(io.FileIO):
    """A file whose writes are never short, as Python's own are on a pipe that doesn't block."""

    def write(self, data: Any, /) -> int:
        write_all(self.fileno(), data)
        return len(data)


def set_up_streams(replace_stdout: bool) -> None:
    """Give a closed stream somewhere to go, and have standard output write the same bytes anywhere, and all of them."""
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            _open_as_null(descriptor, name)
    if not isinstance(sys.stdout, io.TextIOWrapper):
        return
    if replace_stdout and not sys.stdout.isatty():
        whole = io.BufferedWriter(_WholeWriter(STDOUT, "w", closefd=False))
        sys.stdout = io.TextIOWrapper(whole, "utf-8", line_buffering=sys.stdout.write_through)
    sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape", newline="\n")


def _open_as_null(descriptor: int, name: str) -> None:
    """Point a closed standard stream at the null device, or the next file to be opened would take its number."""
    os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    os.set_inheritable(descriptor, True)
    mode = "r" if name == "stdin" else "w"
    setattr(sys, name, os.fdopen(descriptor, mode, closefd=False))
