"""A hook's arguments as one line, for the shells in which hosts run it."""

import shlex
import subprocess

_SINGLE_QUOTES = "'‘’‚‛"  # PowerShell takes each of these for one


def posix_line(argv: list[str]) -> str:
    """The command line for sh, bash and zsh, which also works where the user's login shell is PowerShell."""
    line = shlex.join(argv)
    if line.startswith("'"):  # PowerShell would take a quoted first word for a mere string
        return f"/usr/bin/env {line}"
    return line


def powershell_line(argv: list[str]) -> str:
    """The command line for PowerShell."""
    doubled = str.maketrans({quote: quote * 2 for quote in _SINGLE_QUOTES})
    words = [f"'{word.translate(doubled)}'" for word in argv]
    return "& " + " ".join(words)


def windows_line(argv: list[str]) -> str:
    """The command line for a host that may use either PowerShell or cmd."""
    line = subprocess.list2cmdline(argv)
    if line.startswith('"'):  # the two quote a program differently, but not an argument
        return f"cmd /d /c call {line}"
    return line
