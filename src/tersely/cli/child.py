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
    """Start the command as a shell would, with `variables` added to our environment."""
    env = _own_environment() | (variables or {})
    resolved = on_windows(argv) if os.name == "nt" else argv
    try:
        return subprocess.Popen(resolved, env=env, close_fds=False, **streams)
    except OSError as error:
        if error.errno == errno.ENOEXEC and os.name == "posix":  # a script with no #! line is the shell's to run
            return start(["/bin/sh", "-c", '"$@"', "sh", *argv], variables, **streams)
        raise StartError(argv[0], error) from None


def on_windows(argv: list[str]) -> list[str]:
    """Find the program as a shell does. Windows itself looks only for `.exe`, and so misses `npm.cmd`."""
    program = shutil.which(argv[0]) or argv[0]
    if program.lower().endswith((".cmd", ".bat")):
        for argument in argv[1:]:
            if _CMD_SYNTAX.intersection(argument):
                raise TerselyError(f"{argv[0]} is a batch file, and cmd.exe would take {argument!r} for its own syntax")
    return [program, *argv[1:]]


def _own_environment() -> dict[str, str]:
    """Our environment, without the LC_CTYPE that Python sets for itself when it starts in the C locale."""
    env = dict(os.environ)
    if env.get("LC_CTYPE") in ("C.UTF-8", "C.utf8", "UTF-8"):
        given = _given_ctype(env)
        if given is None:
            del env["LC_CTYPE"]
        else:
            env["LC_CTYPE"] = given
    return env


def _given_ctype(env: dict[str, str]) -> str | None:
    """The LC_CTYPE that this process was started with, or None if it had none."""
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
    """Where the system keeps no record of the given LC_CTYPE, a value that has the same effect."""
    # Before 3.15, UTF-8 mode comes on unasked only in the C locale, which is when Python sets LC_CTYPE.
    started_in_c_locale = sys.flags.utf8_mode and "PYTHONUTF8" not in env and sys.version_info < (3, 15)
    if not started_in_c_locale or env.get("LC_ALL"):
        return env["LC_CTYPE"]
    return "C" if env.get("LANG") else None


class Signals:
    """While in `with`, a signal that only we get goes on to the child.

    One that is sent to the whole process group, as Ctrl-C is, has reached the child already, and some programs take a
    second one as a hard stop. A witness in the group tells the two apart, by dying of the second kind.
    """

    def __init__(self) -> None:
        self.received: list[int] = []
        self._child: Child | None = None
        self._witness: Child | None = None
        self._old_handlers: dict[int, Any] = {}

    def __enter__(self) -> "Signals":
        self._witness = _start_witness()
        for number in _FORWARDED:
            if signal.getsignal(number) != signal.SIG_IGN:
                self._old_handlers[number] = signal.signal(number, self._receive)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._old_handlers.items():
            signal.signal(number, handler)
        self._dismiss_witness()

    def forward_to(self, child: Child) -> None:
        self._child = child
        for number in list(self.received):  # those that came while it was starting
            child.send_signal(number)

    def _receive(self, number: int, _: object) -> None:
        if sys.platform == "win32":
            return  # the console sends Ctrl-C to each of its processes, and there are no other signals
        self.received.append(number)
        if self._child and not self._has_reached(self._child, number):
            self._child.send_signal(number)

    def _has_reached(self, child: Child, number: int) -> bool:
        """Whether the signal went to our whole process group, and so to the child as well."""
        if not self._witness:
            return False
        try:
            witness_died_of_it = self._witness.wait(_WITNESS_SECONDS) == -number
            if not witness_died_of_it:
                return False
            self._dismiss_witness()
            self._witness = _start_witness()
            return os.getpgid(child.pid) == os.getpgrp()
        except (subprocess.TimeoutExpired, ProcessLookupError):
            return False

    def _dismiss_witness(self) -> None:
        if self._witness:
            with self._witness:
                self._witness.kill()


def _start_witness() -> Child | None:
    """Start an idle process in our group, which dies of any signal that the group gets."""
    if os.name != "posix":
        return None
    argv = ["/bin/sh", "-c", "ulimit -c 0; exec cat"]  # it ends with its input, should we be killed
    quiet = subprocess.DEVNULL
    try:
        return subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env={"PATH": os.defpath})
    except OSError:
        return None


def end_as(status: int) -> int:
    """Die of the signal that the command died of, so that our parent sees what it would have seen."""
    if status >= 0:
        return status
    number = -status
    if sys.platform != "win32":
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file of ours would replace the command's
        if number != signal.SIGKILL:
            signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
    return 128 + number  # as a shell reports it
