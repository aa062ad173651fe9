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
from tersely.cli.descriptors import STDOUT, read_some, readable, write_all
from tersely.cli.stream import TICK_SECONDS, Stream
from tersely.support.errors import TerselyError

_LINGER_SECONDS = 0.3  # after the command has ended, for the last words of a filter that it left running
_GRACE_SECONDS = 3.0  # for printing, once we have been told to end
_PRINTED = b"printed"


def run(argv: list[str], stream: Stream) -> int:
    """Run the command and print its output through the stream. Returns its status, negative for a signal."""
    output, output_end = os.pipe()
    with Signals() as signals:
        child = start(argv, stdout=output_end, stderr=subprocess.STDOUT)
        os.close(output_end)
        holder = _Holder(stream, output, child.pid)
        holder.start()
        signals.forward_to(child)
        status = child.wait()
    told_to_end = signal.SIGTERM in signals.received
    problem = holder.wait(status, seconds=_GRACE_SECONDS if told_to_end else None)
    if problem:
        print(f"tersely: {problem}", file=sys.stderr)
        return status or TerselyError.exit_status
    return status


class _Holder:
    """Holds and prints the command's output.

    Two pipes join it to `run`: the command's status goes to it, and a report comes back once all is printed.
    """

    def __init__(self, stream: Stream, output: int, pid: int) -> None:
        self._stream = stream
        self._output = output
        self._pid = pid
        self._status, self._status_end = os.pipe()
        self._report, self._report_end = os.pipe()
        self._output_is_open = True

    def start(self) -> None:
        """Begin to hold the output: in a forked process, or in a thread where there is no fork."""
        try:
            is_holder = os.fork() == 0
        except (AttributeError, OSError):
            threading.Thread(target=self._hold, daemon=True).start()
            return
        if is_holder:
            self._become_holder()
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

    def _become_holder(self) -> None:
        """In the forked process: leave the parent's group and signal handlers, hold the output, and exit."""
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
        """Print the output, and report to `run` how that went."""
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
        if self._output_is_open:
            self._pass_on_late_output()

    def _pass_on_late_output(self) -> None:
        """Copy what a background job of the command still writes. It would die of the pipe if nobody were reading."""
        with contextlib.suppress(OSError):
            while chunk := read_some(self._output):
                write_all(STDOUT, chunk)

    def _print_until_end(self) -> None:
        """Print the output as it falls due, and the rest once the command has ended."""
        while not self._step(also_watch=[self._status]):
            self._stream.print_due()
        status = read_some(self._status)
        if not status:  # `run` was killed, and the command would have died in its place
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(self._pid, signal.SIGKILL)
            self._stream.abandon()
            return
        deadline = time.monotonic() + _LINGER_SECONDS
        while self._output_is_open:
            self._step(also_watch=[])  # at least once, which empties the pipe of all that the command itself wrote
            if time.monotonic() > deadline:
                break
        self._stream.finish(int(status))

    def _step(self, also_watch: list[int]) -> bool:
        """Wait a moment for output, and hold it. True if a pipe in `also_watch` has something."""
        watched = [self._output, *also_watch] if self._output_is_open else also_watch
        ready = readable(watched, TICK_SECONDS)
        if self._output in ready:
            has_more = self._stream.take(self._output)
            if not has_more:
                self._close_output()
        return any(descriptor in ready for descriptor in also_watch)

    def _close_output(self) -> None:
        if self._output_is_open:
            self._output_is_open = False
            os.close(self._output)
