"""How a host starts the hook, and how an agent spells our command."""

import os
import re
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path

# -E and -P keep PYTHONPATH and the working folder, which a cloned repository fills, out of the imports.
_ISOLATED = "-EP"
PROBING = "TERSELY_PROBING"  # set for a hook that `init` or `doctor` runs on a sample


def hook_argv(host: str, program: str, *, project: bool) -> list[str]:
    """Return the command that starts a host's hook. `program` is how its markers are to spell our command."""
    argv = [sys.executable, _ISOLATED, "-c", "import tersely.hosts.start", host]
    if program != "tersely":
        argv.append(f"--program={program}")
    if project:
        argv.append("--project")
    return argv


def starts_hook(text: str, host: str) -> bool:
    """Return whether the text (a command or a settings file) contains the command that `hook_argv` builds."""
    return bool(re.search(rf"import tersely\.hosts\.start\W+{host}\b", text))


def in_shell(line: str) -> list[str]:
    """Return the arguments that run a hook's command line as a host would."""
    return ["powershell.exe", "-NoProfile", "-Command", line] if os.name == "nt" else ["sh", "-c", line]


def full_program() -> str:
    """Return a shell command that starts tersely by absolute path."""
    if script := _installed_script():
        return shlex.quote(Path(script).as_posix())
    return shlex.join([Path(sys.executable).as_posix(), _ISOLATED, "-m", "tersely"])


def program() -> str:
    """Return the command that an agent should type: `tersely` if that will be on its PATH, or else a full path."""
    found = shutil.which("tersely")
    script = _installed_script()
    if not found or not script or not os.path.samefile(found, script):
        return full_program()
    in_environment = sys.prefix != sys.base_prefix or os.path.isdir(os.path.join(sys.prefix, "conda-meta"))
    # A venv's or conda environment's own bin folder is on the PATH only while it is activated. A pipx link stays.
    only_activated = in_environment and os.path.samefile(Path(found).parent, Path(script).parent)
    return full_program() if only_activated else "tersely"


def _installed_script() -> str | None:
    """Return the path of this installation's `tersely` program, if it has one."""
    schemes = [sysconfig.get_default_scheme()]
    if sys.prefix == sys.base_prefix:
        schemes.append(sysconfig.get_preferred_scheme("user"))
    folders = [sysconfig.get_path("scripts", scheme) for scheme in schemes]
    return shutil.which("tersely", path=os.pathsep.join(folders))
