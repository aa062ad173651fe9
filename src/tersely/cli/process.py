"""Run a command with its two output streams joined in order, and print them through a `Stream`.

The output is held by a second process, outside our process group. So when a time-out kills us, that process still
prints what was held, and ends the command. Windows has no fork, and there the holder is a thread.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time

from tersely.cli.child import Signals, start
from tersely.cli.descriptors import read_some, readable, write_all
from tersely.cli.stream import TICK_SECONDS, Stream
from tersely.support.errors import TerselyError

_LINGER_SECONDS = 0.3  # after the command has ended, for the last words of a filter that it left running
_GRACE_SECONDS = 3.0  # for printing, once we have been told to end
_PRINTED = b"printed"


def run(argv: list[str], stream: Stream) -> int:
    """The command's status; negative for a signal, as in `subprocess`."""
    output, output_end = os.pipe()
    with Signals() as signals:
        child = start(argv, stdout=output_end, stderr=subprocess.STDOUT)
        os.close(output_end)
        holder = _Holder(stream, output, child.pid)
        holder.start()
        signals.forward_to(child)
        status = child.wait()
    problem = holder.wait(status, _GRACE_SECONDS if signal.SIGTERM in signals.received else None)
    if problem:
        print(f"tersely: {problem}", file=sys.stderr)
        return status or TerselyError.exit_status
    return status


class _Holder:
    """Two pipes join it to `run`: the command's status goes to it, and a report comes back once all is printed."""

    def __init__(self, stream: Stream, output: int, pid: int) -> None:
        self._stream = stream
        self._output = output
        self._pid = pid
        self._status, self._status_end = os.pipe()
        self._report, self._report_end = os.pipe()
        self._output_is_open = True

    def start(self) -> None:
        try:
            is_holder = os.fork() == 0
        except (AttributeError, OSError):
            threading.Thread(target=self._hold, daemon=True).start()
            return
        if is_holder:
            self._hold_apart()
        for descriptor in (self._output, self._status, self._report_end):
            os.close(descriptor)

    def wait(self, status: int, seconds: float | None) -> str:
        """Give the holder the status, and wait until it has printed all. Returns what went wrong, if anything."""
        with contextlib.suppress(BrokenPipeError):
            os.write(self._status_end, str(status).encode())
        if not readable([self._report], seconds):
            return ""
        report = read_some(self._report) or b"the output was cut short"
        return "" if report == _PRINTED else report.decode()

    def _hold_apart(self) -> None:
        try:
            os.setsid()
            for number in signal.valid_signals():
                if callable(signal.getsignal(number)):
                    signal.signal(number, signal.SIG_DFL)
            for descriptor in (self._status_end, self._report):
                os.close(descriptor)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # or whoever feeds the command would wait for us too
            self._hold()
        except Exception:
            sys.excepthook(*sys.exc_info())
        finally:
            os._exit(0)

    def _hold(self) -> None:
        report = _PRINTED
        try:
            self._print_until_end()
        except OSError as error:
            self._close_output()  # so that the command meets the broken pipe, as it would have
            if not isinstance(error, BrokenPipeError):
                report = f"can't write the output: {error.strerror}".encode()
        finally:
            with contextlib.suppress(BrokenPipeError):
                os.write(self._report_end, report)
        # A background job may still have the pipe, and would die of it if nobody were reading.
        with contextlib.suppress(OSError):
            while self._output_is_open and (chunk := read_some(self._output)):
                write_all(1, chunk)

    def _print_until_end(self) -> None:
        while not self._step([self._status]):
            self._stream.print_due()
        status = read_some(self._status)
        if not status:  # `run` was killed, and the command would have died in its place
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(self._pid, signal.SIGKILL)
            self._stream.abandon()
            return
        deadline = time.monotonic() + _LINGER_SECONDS
        while self._output_is_open:
            self._step([])  # at least once, which empties the pipe of all that the command itself wrote
            if time.monotonic() > deadline:
                break
        self._stream.finish(int(status))

    def _step(self, others: list[int]) -> bool:
        """Wait a moment for output, and hold it. True if one of the other pipes has something."""
        ready = readable([self._output, *others] if self._output_is_open else others, TICK_SECONDS)
        if self._output in ready and not self._stream.take(self._output):
            self._close_output()
        return any(descriptor in ready for descriptor in others)

    def _close_output(self) -> None:
        if self._output_is_open:
            self._output_is_open = False
            os.close(self._output)
