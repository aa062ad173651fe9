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
    """The command that starts a host's hook. `program` is how its markers are to spell our command."""
    argv = [sys.executable, _ISOLATED, "-c", "import tersely.hosts.start", host]
    if program != "tersely":
        argv.append(f"--program={program}")
    if project:
        argv.append("--project")
    return argv


def starts_hook(text: str, host: str) -> bool:
    """Whether a command, or a file of them, holds the one that `hook_argv` gives."""
    return bool(re.search(rf"import tersely\.hosts\.start\W+{host}\b", text))


def in_shell(line: str) -> list[str]:
    """The arguments that run a hook's command line as a host would."""
    return ["powershell.exe", "-NoProfile", "-Command", line] if os.name == "nt" else ["sh", "-c", line]


def full_program() -> str:
    """A spelling of our command that needs no PATH."""
    if script := _script():
        return shlex.quote(Path(script).as_posix())
    return shlex.join([Path(sys.executable).as_posix(), _ISOLATED, "-m", "tersely"])


def program() -> str:
    """How an agent is to spell our command: `tersely` if that will be on its PATH, and otherwise in full."""
    found = shutil.which("tersely")
    script = _script()
    if not found or not script or not os.path.samefile(found, script):
        return full_program()
    in_environment = sys.prefix != sys.base_prefix or os.path.isdir(os.path.join(sys.prefix, "conda-meta"))
    # The folder of an environment is on the PATH only while that is activated, unlike a link to it that pipx makes.
    only_activated = in_environment and os.path.samefile(Path(found).parent, Path(script).parent)
    return full_program() if only_activated else "tersely"


def _script() -> str | None:
    """The path of this installation's `tersely` program, if it has one."""
    schemes = [sysconfig.get_default_scheme()]
    if sys.prefix == sys.base_prefix:
        schemes.append(sysconfig.get_preferred_scheme("user"))
    folders = [sysconfig.get_path("scripts", scheme) for scheme in schemes]
    return shutil.which("tersely", path=os.pathsep.join(folders))
