"""A small log of the resident's life and of faults. It holds no output, no command and no credential."""

import contextlib
import logging
import os
import re
import traceback
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import IO, Any

from tersely.support.errors import TerselyError
from tersely.support.secrets import mask

FILE = "tersely.log"
_MAX_BYTES = 64 * 2**10  # and one older file of that size
_FAULT_LINE = re.compile(r"\S+ \S+ (warning|error)( |$)")  # the date, the time and the level

log = logging.getLogger("tersely")


def describe(fault: BaseException) -> str:
    """Describe an exception for the log, such as "KeyError at hook.py:12".

    Only tersely's and the operating system's messages are kept, because any other might quote a tool's output.
    """
    if isinstance(fault, TerselyError):
        return mask(str(fault))
    if isinstance(fault, OSError) and fault.errno:
        return f"{type(fault).__name__}: {os.strerror(fault.errno)}"
    frames = traceback.extract_tb(fault.__traceback__)
    if not frames:
        return type(fault).__name__
    innermost = frames[-1]
    return f"{type(fault).__name__} at {Path(innermost.filename).name}:{innermost.lineno}"


class _Handler(RotatingFileHandler):
    """Writes to a file that several processes share, one line a record."""

    def format(self, record: logging.LogRecord) -> str:
        """Format a record as one line with the time, the level, the message and any exception."""
        text = record.getMessage()
        if record.exc_info and record.exc_info[1]:
            text += f": {describe(record.exc_info[1])}"
        when = logging.Formatter().formatTime(record, "%Y-%m-%d %H:%M:%S")
        words = text.split()  # drops line breaks
        return " ".join([when, record.levelname.lower(), *words])

    def emit(self, record: logging.LogRecord) -> None:
        """Write a record and close the file, since any of the processes may rotate it."""
        super().emit(record)
        with contextlib.suppress(OSError):
            self.close_file()

    def close_file(self) -> None:
        """Close the file. The next record opens it again."""
        stream: IO[str] | None = self.stream
        self.stream = None
        if stream:
            stream.close()

    def handleError(self, record: logging.LogRecord) -> None:
        """Do nothing: a log that can't be written is no reason to print anything."""

    def _open(self) -> Any:
        """Open the file for appending. Create it and its folder, if needed, readable only by the user."""
        os.makedirs(os.path.dirname(self.baseFilename), 0o700, exist_ok=True)
        descriptor = os.open(self.baseFilename, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        return open(descriptor, "a", encoding="utf-8", errors="replace")


def start_file_log(home: str) -> None:
    """Send what the package logs to the file in `home`, and nowhere else."""
    log.handlers = [_Handler(os.path.join(home, FILE), maxBytes=_MAX_BYTES, backupCount=1, delay=True)]
    log.setLevel(logging.INFO)
    log.propagate = False


def last_fault(home: str) -> str | None:
    """Return the newest line about a fault, for `doctor`."""
    try:
        lines = Path(home, FILE).read_text(encoding="utf-8", errors="replace").splitlines()
    except OSError:
        return None
    return next(filter(_FAULT_LINE.match, reversed(lines)), None)
