"""How a host starts the hook, and how an agent spells our command."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

# -E and -P keep PYTHONPATH and the working folder, which a cloned repository fills, out of the imports.
_MODULE = ["-EP", "-m", "tersely"]


def hook_argv(host: str, program: str, *, project: bool) -> list[str]:
    options = [f"--program={program}"] * (program != "tersely") + ["--project"] * project
    return [sys.executable, "-EP", "-c", "import tersely.hosts.start", host, *options]


def hook_command(host: str, argv: list[str]) -> str:
    """`argv` for the shell in which the host runs hooks."""
    if os.name == "nt" and host == "gemini":
        return "& " + " ".join("'" + word.replace("'", "''") + "'" for word in argv)
    if os.name == "nt" and host == "codex":
        return subprocess.list2cmdline(argv)
    # Gemini fills in $NAME in its settings, and hides a result when a hook's status is over 1, as a dead one's is.
    return shlex.join(argv).replace("$", "$''") + " || exit 1"


def shell_argv(host: str, command: str) -> list[str] | str:
    """Run `command` as the host would."""
    if os.name == "nt" and host == "codex":
        return f'cmd.exe /C "{command}"'
    if os.name == "nt" and host == "gemini":
        return ["powershell.exe", "-NoProfile", "-Command", command]
    return ["bash" if os.name == "nt" else "sh", "-c", command]


def full_program() -> str:
    """A spelling of our command that needs no PATH."""
    script = _script()
    return shlex.join([Path(script).as_posix()] if script else [Path(sys.executable).as_posix(), *_MODULE])


def program() -> str:
    """`tersely` if that will be on the agent's PATH, which an environment that is only activated will not."""
    found, script = shutil.which("tersely"), _script()
    if not found or not script or not os.path.samefile(found, script):
        return full_program()
    activated = sys.prefix != sys.base_prefix or os.path.isdir(os.path.join(sys.prefix, "conda-meta"))
    return full_program() if activated and os.path.samefile(Path(found).parent, Path(script).parent) else "tersely"


def _script() -> str | None:
    schemes = sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")
    folders = [sysconfig.get_path("scripts", scheme) for scheme in schemes[: 1 if sys.prefix != sys.base_prefix else 2]]
    return shutil.which("tersely", path=os.pathsep.join(folders))
