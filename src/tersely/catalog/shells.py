"""A hook's arguments as one line, for the shells in which hosts run it."""

import shlex
import subprocess

_SINGLE_QUOTES = "'‘’‚‛"  # PowerShell treats each of these as a single quote


def posix_line(argv: list[str]) -> str:
    """Return the command line for sh, bash and zsh, which also works where the user's login shell is PowerShell."""
    line = shlex.join(argv)
    if line.startswith("'"):  # PowerShell would take a quoted first word for a mere string
        return f"/usr/bin/env {line}"
    return line


def powershell_line(argv: list[str]) -> str:
    """Return the command line for PowerShell, which escapes a single quote by doubling it."""
    doubled = str.maketrans({quote: quote * 2 for quote in _SINGLE_QUOTES})
    words = [f"'{word.translate(doubled)}'" for word in argv]
    return "& " + " ".join(words)


def windows_line(argv: list[str]) -> str:
    """Return the command line for a host that may use either PowerShell or cmd."""
    line = subprocess.list2cmdline(argv)
    if line.startswith('"'):
        # The two shells quote a program's path differently, but an argument alike. So pass the path as an argument.
        return f"cmd /d /c call {line}"
    return line
