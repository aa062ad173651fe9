"""Run a command as it was typed, with its two output streams joined in order."""

from __future__ import annotations

import errno
import os
import signal
import subprocess
import sys

from tersely.cli.stream import Stream

_FORWARDED = ("SIGTERM", "SIGHUP", "SIGINT", "SIGQUIT", "SIGUSR1", "SIGUSR2")


def run(argv: list[str], stream: Stream) -> int:
    """The command's status; negative for a signal, as in `subprocess`."""
    try:
        child = _start(argv)
    except OSError as error:
        missing = isinstance(error, FileNotFoundError)
        print(f"tersely: {argv[0]}: {'command not found' if missing else error.strerror}", file=sys.stderr)
        return 127 if missing else 126

    def forward(number: int, _: object) -> None:
        if signal.Signals(number).name not in ("SIGINT", "SIGQUIT") or not _in_foreground():
            child.send_signal(number)

    for name in _FORWARDED:
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), forward)
    assert child.stdout
    if not stream.pump(child.stdout.fileno(), lambda: os.name == "posix" and child.poll() is not None):
        # A background job still has the pipe, and would die of it if nobody were reading.
        stream.finish(child.wait())
        subprocess.Popen(["cat"], stdin=child.stdout, start_new_session=True)
        return child.returncode
    if child.poll() is None:  # it closed its output but goes on
        try:
            child.wait(0.5)
        except subprocess.TimeoutExpired:
            stream.finish(None)
    stream.finish(child.wait())
    return child.returncode


def _start(argv: list[str]) -> subprocess.Popen[bytes]:
    # In the C locale Python sets this for itself, and switches to UTF-8 mode unasked.
    coerced = sys.flags.utf8_mode and "PYTHONUTF8" not in os.environ and sys.version_info < (3, 15)
    if coerced and not os.environ.get("LC_ALL"):
        os.environ.pop("LC_CTYPE", None)
    try:
        return subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, close_fds=False)
    except OSError as error:
        if error.errno != errno.ENOEXEC or os.name != "posix":
            raise
        return _start(["/bin/sh", "-c", '"$@"', "sh", *argv])  # a script with no #! line is the shell's to run


def _in_foreground() -> bool:
    """A terminal sends Ctrl-C to the command as well as to us, and some programs take a second one as a hard stop."""
    if sys.platform == "win32":
        return True
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def end_as(status: int) -> int:
    """Die of the signal that the command died of, so that our parent sees what it would have seen."""
    if status < 0 and sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file of ours would replace the command's
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    return status if status >= 0 else 128 - status
