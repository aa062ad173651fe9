"""Run a command with its two output streams joined in order, and print them through a `Stream`.

The output is buffered and printed by a second process, outside our process group. So when a time-out kills us, that
process still prints what it has, and ends the command. Windows has no fork, and there a thread does the printing.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time

from tersely.cli.child import SignalForwarder, start
from tersely.cli.descriptors import STDIN, STDOUT, read_some, readable, write_all
from tersely.cli.stream import TICK_SECONDS, Stream
from tersely.support.errors import TerselyError

_LINGER_SECONDS = 0.3  # after the command has ended, for the last words of a filter that it left running
_GRACE_SECONDS = 3.0  # for printing, once we have been told to end
_SUCCESS = b"printed"


def run(argv: list[str], stream: Stream) -> int:
    """Run the command and print its output through the stream. Return its status, which is negative for a signal."""
    output_read, output_write = os.pipe()
    with SignalForwarder() as signals:
        child = start(argv, stdout=output_write, stderr=subprocess.STDOUT)
        os.close(output_write)
        printer = _Printer(stream, output_read, child.pid)
        printer.start()
        signals.forward_to(child)
        status = child.wait()
    was_told_to_end = signal.SIGTERM in signals.received
    error = printer.finish(status, timeout=_GRACE_SECONDS if was_told_to_end else None)
    if error:
        print(f"tersely: {error}", file=sys.stderr)
        return status or TerselyError.exit_status  # fail even if the command succeeded
    return status


class _Printer:
    """Reads the command's output and prints it compressed, in a process or thread of its own.

    Two pipes join it to `run`: one brings it the command's exit status, and one takes back a report once all is
    printed.
    """

    def __init__(self, stream: Stream, output: int, pid: int) -> None:
        """Prepare to print from `output`, the reading end of the pipe that the command with this `pid` writes to."""
        self._stream = stream
        self._output = output
        self._pid = pid
        self._status_read, self._status_write = os.pipe()
        self._report_read, self._report_write = os.pipe()
        self._output_is_open = True

    def start(self) -> None:
        """Start printing in a forked process, or in a thread where we can't fork."""
        try:
            is_forked_process = os.fork() == 0
        except (AttributeError, OSError):  # Windows has no os.fork
            threading.Thread(target=self._print_and_report, daemon=True).start()
            return
        if is_forked_process:
            self._run_in_fork()  # never returns
        for descriptor in (self._output, self._status_read, self._report_write):  # only the fork uses these
            os.close(descriptor)

    def finish(self, status: int, timeout: float | None) -> str | None:
        """Send the command's exit status to the printer, and wait up to `timeout` seconds for it to print the rest.

        Return an error message if the printing failed, or else None.
        """
        with contextlib.suppress(BrokenPipeError):
            os.write(self._status_write, str(status).encode())
        if not readable([self._report_read], timeout):
            return None  # it is still printing, and goes on without us
        report = read_some(self._report_read)
        if not report:  # the printer died before it could report
            return "the output was cut short"
        return None if report == _SUCCESS else report.decode()

    def _run_in_fork(self) -> None:
        """Detach the forked process from its parent, print the output, and exit."""
        try:
            os.setsid()  # so that a time-out which kills the parent's process group spares us
            for number in signal.valid_signals():
                has_python_handler = callable(signal.getsignal(number))
                if has_python_handler:
                    signal.signal(number, signal.SIG_DFL)
            for descriptor in (self._status_write, self._report_read):  # only the parent uses these
                os.close(descriptor)
            # Let go of standard input, or whoever feeds the command would wait for us too.
            os.dup2(os.open(os.devnull, os.O_RDONLY), STDIN)
            self._print_and_report()
        except Exception:
            sys.excepthook(*sys.exc_info())  # print the traceback
        finally:
            os._exit(0)  # never return into the parent's code

    def _print_and_report(self) -> None:
        """Print the command's output, and then send `run` a report of success or an error message."""
        report = _SUCCESS
        try:
            self._print_until_end()
        except OSError as error:
            self._close_output()  # so that the command gets a broken pipe, as it would without us
            if not isinstance(error, BrokenPipeError):
                report = f"can't write the output: {error.strerror}".encode()
        finally:
            with contextlib.suppress(BrokenPipeError):
                os.write(self._report_write, report)
        if self._output_is_open:
            self._pass_on_late_output()

    def _pass_on_late_output(self) -> None:
        """Copy what the command's background jobs still write, or a broken pipe would kill them."""
        with contextlib.suppress(OSError):
            while chunk := read_some(self._output):
                write_all(STDOUT, chunk)

    def _print_until_end(self) -> None:
        """Print the output in pieces while the command runs, and the rest once it has ended."""
        while True:
            ready = self._read_output(also_watch=[self._status_read])
            if self._status_read in ready:
                break
            self._stream.print_due()

        status = read_some(self._status_read)
        if status:
            self._read_last_output()
            self._stream.finish(int(status))
        else:  # `run` was killed before it sent a status, and that kill was meant for the command
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(self._pid, signal.SIGKILL)
            self._stream.flush_uncompressed()

    def _read_last_output(self) -> None:
        """Read on after the command has ended, until its pipe closes or a short time has passed."""
        deadline = time.monotonic() + _LINGER_SECONDS
        while self._output_is_open:
            self._read_output(also_watch=[])  # at least once, which gets all that the command itself wrote
            if time.monotonic() > deadline:
                break

    def _read_output(self, also_watch: list[int]) -> list[int]:
        """Wait a moment for output, and read any into the stream. Return the descriptors that became readable.

        The wait also ends as soon as a descriptor in `also_watch` is readable.
        """
        watched = [self._output, *also_watch] if self._output_is_open else also_watch
        ready = readable(watched, TICK_SECONDS)
        if self._output in ready:
            has_more = self._stream.read_chunk(self._output)
            if not has_more:
                self._close_output()
        return ready

    def _close_output(self) -> None:
        """Close the command's output pipe, unless it is closed already."""
        if self._output_is_open:
            self._output_is_open = False
            os.close(self._output)
