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

CHUNK_BYTES = 2**20  # no less than a pipe holds


def readable(descriptors: list[int], seconds: float | None) -> list[int]:
    """Those that can be read without waiting, as soon as there is one."""
    if sys.platform != "win32":
        return select.select(descriptors, [], [], seconds)[0]
    start = time.monotonic()
    while True:  # Windows has no select for pipes
        ready = [descriptor for descriptor in descriptors if _has_bytes(descriptor)]
        if ready or (seconds is not None and time.monotonic() - start >= seconds):
            return ready
        time.sleep(0.005)


def _has_bytes(descriptor: int) -> bool:
    if sys.platform == "win32":
        try:
            return bool(_winapi.PeekNamedPipe(msvcrt.get_osfhandle(descriptor))[0])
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
    if sys.platform == "win32" and descriptor == 1 and os.isatty(1):  # a console takes text, which Python makes
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:
            select.select([], [descriptor], [])
        except OSError as error:
            if sys.platform == "win32" and error.errno == errno.EINVAL:  # its word for a pipe that nobody reads
                raise BrokenPipeError from None
            raise


class WholeWriter(io.FileIO):
    """A file whose writes are never short, as Python's own are on a pipe that doesn't block."""

    def write(self, data: Any, /) -> int:
        write_all(self.fileno(), data)
        return len(data)
