"""Run a command as it was typed, with its two output streams joined in order."""

from __future__ import annotations

import os
import signal
import subprocess
import sys

from tersely.stream import Stream

_FORWARDED = ("SIGTERM", "SIGHUP", "SIGINT", "SIGQUIT", "SIGUSR1", "SIGUSR2")


def run(argv: list[str], stream: Stream) -> int:
    """The command's status; negative for a signal, as in `subprocess`."""
    try:
        child = subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, close_fds=False)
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
    stream.pump(child.stdout.fileno())
    if child.poll() is None:  # it closed its output but goes on
        try:
            child.wait(0.5)
        except subprocess.TimeoutExpired:
            stream.finish(None)
    stream.finish(child.wait())
    return child.returncode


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
