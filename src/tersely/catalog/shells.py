"""A hook's arguments as one line, for the shells in which hosts run it."""

import shlex
import subprocess


def posix_line(argv: list[str]) -> str:
    """For sh, bash and zsh, and for PowerShell as a login shell, which takes a quoted first word for a mere string."""
    line = shlex.join(argv)
    return f"/usr/bin/env {line}" if line.startswith("'") else line


def powershell_line(argv: list[str]) -> str:
    quotes = "'‘’‚‛"  # PowerShell takes each of these for a single quote
    doubled = str.maketrans({quote: quote * 2 for quote in quotes})
    return "& " + " ".join(f"'{word.translate(doubled)}'" for word in argv)


def windows_line(argv: list[str]) -> str:
    """For a host that may use either PowerShell or cmd. They quote a program differently, but not an argument."""
    line = subprocess.list2cmdline(argv)
    return f"cmd /d /c call {line}" if line.startswith('"') else line
