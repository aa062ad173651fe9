"""Start a command as it was typed, pass on our signals, and end as it ends. `run` and `wrap` share this."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from typing import Any

from tersely.support.errors import TerselyError

if sys.platform != "win32":
    import resource

_FORWARDED_NAMES = ("SIGTERM", "SIGHUP", "SIGINT", "SIGQUIT", "SIGALRM", "SIGUSR1", "SIGUSR2")
_FORWARDED = [getattr(signal, name) for name in _FORWARDED_NAMES if hasattr(signal, name)]
_WITNESS_SECONDS = 0.1  # for the witness to die of a signal that the whole group got
_CMD_SYNTAX = set('"%^&|<>!\r\n')

Child = subprocess.Popen[bytes]


class StartError(TerselyError):
    """The command is missing or can't be run. The status is the one that a shell gives."""

    def __init__(self, program: str, cause: OSError) -> None:
        missing = isinstance(cause, FileNotFoundError)
        super().__init__(f"{program}: {'command not found' if missing else cause.strerror}")
        self.exit_status = 127 if missing else 126


def start(argv: list[str], variables: dict[str, str] | None = None, **streams: Any) -> Child:
    """Start the command as a shell would, with `variables` added to our environment. `streams` go to `Popen`."""
    env = _own_environment() | (variables or {})
    resolved = on_windows(argv) if os.name == "nt" else argv
    try:
        return subprocess.Popen(resolved, env=env, close_fds=False, **streams)
    except OSError as error:
        if error.errno == errno.ENOEXEC and os.name == "posix":  # a script with no #! line is the shell's to run
            return start(["/bin/sh", "-c", '"$@"', "sh", *argv], variables, **streams)
        raise StartError(argv[0], error) from None


def on_windows(argv: list[str]) -> list[str]:
    """Return `argv` with the program's full path. Windows itself looks only for `.exe`, and misses `npm.cmd`.

    Raise TerselyError if the program is a batch file and an argument has characters that cmd.exe would interpret.
    """
    program = shutil.which(argv[0]) or argv[0]
    if program.lower().endswith((".cmd", ".bat")):
        for argument in argv[1:]:
            if _CMD_SYNTAX.intersection(argument):
                raise TerselyError(f"{argv[0]} is a batch file, and cmd.exe would take {argument!r} for its own syntax")
    return [program, *argv[1:]]


def _own_environment() -> dict[str, str]:
    """Return our environment, without the LC_CTYPE that Python sets when it starts in the C locale."""
    env = dict(os.environ)
    if env.get("LC_CTYPE") in ("C.UTF-8", "C.utf8", "UTF-8"):
        original = _original_ctype(env)
        if original is None:
            del env["LC_CTYPE"]
        else:
            env["LC_CTYPE"] = original
    return env


def _original_ctype(env: dict[str, str]) -> str | None:
    """Return the LC_CTYPE that this process was started with, or None if it had none."""
    try:
        with open("/proc/self/environ", "rb") as file:
            entries = os.fsdecode(file.read()).split("\0")
    except OSError:
        return _guessed_ctype(env)
    for entry in entries:
        name, _, value = entry.partition("=")
        if name == "LC_CTYPE":
            return value
    return None


def _guessed_ctype(env: dict[str, str]) -> str | None:
    """Guess the LC_CTYPE that this process was started with, on a system with no /proc. None means that it had none."""
    # Python overwrites LC_CTYPE only in the C locale. Before 3.15, that is also when UTF-8 mode comes on unasked.
    started_in_c_locale = sys.flags.utf8_mode and "PYTHONUTF8" not in env and sys.version_info < (3, 15)
    python_has_set_it = started_in_c_locale and not env.get("LC_ALL")
    if not python_has_set_it:
        return env["LC_CTYPE"]
    # If LANG is set, the C locale has to be named, or LANG would decide. Otherwise it is the default.
    return "C" if env.get("LANG") else None


class SignalForwarder:
    """A context manager that passes the signals which this process gets on to its child.

    A signal that is sent to the whole process group, as Ctrl-C is, has reached the child already, and some programs
    take a second one as a hard stop. To tell the two cases apart, we keep an idle "witness" process in the group: if it
    dies too, the whole group got the signal.
    """

    def __init__(self) -> None:
        self.received: list[int] = []
        self._child: Child | None = None
        self._witness: Child | None = None
        self._old_handlers: dict[int, Any] = {}

    def __enter__(self) -> "SignalForwarder":
        """Start the witness process, and handle each forwarded signal that isn't being ignored."""
        self._witness = _start_witness()
        for signal_number in _FORWARDED:
            if signal.getsignal(signal_number) != signal.SIG_IGN:
                self._old_handlers[signal_number] = signal.signal(signal_number, self._handle_signal)
        return self

    def __exit__(self, *_: object) -> None:
        """Restore the earlier signal handlers, and stop the witness process."""
        for signal_number, handler in self._old_handlers.items():
            signal.signal(signal_number, handler)
        self._stop_witness()

    def forward_to(self, child: Child) -> None:
        """Forward signals to `child` from now on, and send it those that came while it was starting."""
        self._child = child
        for signal_number in list(self.received):  # a copy, as the handler may add to the list meanwhile
            child.send_signal(signal_number)

    def _handle_signal(self, signal_number: int, _frame: object) -> None:
        """Record a signal, and send it to the child unless the child has got it too."""
        if sys.platform == "win32":
            return  # the console sends Ctrl-C to each of its processes, and there are no other signals
        self.received.append(signal_number)
        if not self._child:
            return
        if self._witness_died_of(signal_number):  # so the whole process group got it
            self._stop_witness()
            self._witness = _start_witness()  # for the next signal
            if _is_in_our_group(self._child):
                return
        self._child.send_signal(signal_number)

    def _witness_died_of(self, signal_number: int) -> bool:
        """Wait briefly, and return whether this signal has killed the idle witness process in our group."""
        if not self._witness:
            return False
        try:
            status = self._witness.wait(_WITNESS_SECONDS)
        except subprocess.TimeoutExpired:
            return False
        return status == -signal_number

    def _stop_witness(self) -> None:
        """Kill the witness process, if there is one."""
        if self._witness:
            with self._witness:  # on leaving, this closes its pipe and waits for it
                self._witness.kill()


def _is_in_our_group(child: Child) -> bool:
    """Return whether the child still exists and is in our process group."""
    try:
        return os.getpgid(child.pid) == os.getpgrp()
    except ProcessLookupError:
        return False


def _start_witness() -> Child | None:
    """Start an idle process in our group, which dies of any signal that the group gets. None if we can't."""
    if os.name != "posix":
        return None
    # `ulimit` prevents a core file. `cat` waits on our pipe, and so ends by itself if we are killed.
    argv = ["/bin/sh", "-c", "ulimit -c 0; exec cat"]
    quiet = subprocess.DEVNULL
    try:
        return subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env={"PATH": os.defpath})
    except OSError:
        return None


def exit_like_child(status: int) -> int:
    """Return the command's exit status, or die of the signal that killed it, so that our parent sees the same.

    A negative `status` is the number of that signal, as `subprocess` reports it.
    """
    if status >= 0:
        return status
    signal_number = -status
    if sys.platform != "win32":
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file of ours would replace the command's
        if signal_number != signal.SIGKILL:
            signal.signal(signal_number, signal.SIG_DFL)
        signal.raise_signal(signal_number)
    return 128 + signal_number  # as a shell reports it
