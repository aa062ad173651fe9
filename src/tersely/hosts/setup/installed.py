"""Which hosts this machine has, and in which version. No host is started to find out."""

import json
import os
import re
import shutil
from pathlib import Path

from tersely.catalog import HOSTS, host_named
from tersely.catalog.reading import read_text

_VERSION = re.compile(r"\d+\.\d+\.\d+")
_PACKAGE_DEPTH = 3  # a program lies at most this far inside its npm package


def installed_hosts() -> list[str]:
    """Those whose program is on the PATH, or that have a folder of settings."""
    return [name for name in HOSTS if shutil.which(name) or host_named(name).user_folder(os.environ).is_dir()]


def version_of(name: str) -> str | None:
    """From the npm package that holds the program, or from its path, as Homebrew and Claude's installer name it."""
    found = shutil.which(name)
    if not found:
        return None
    program = Path(found).resolve()
    if "node_modules" in program.parts:
        packages = (folder / "package.json" for folder in program.parents[:_PACKAGE_DEPTH])
        return next(filter(None, map(_package_version, packages)), None)
    inside = program.as_posix().partition(f"/{name}")[2]  # so that it is not the version of some other tool
    version = _VERSION.search(inside)
    return version[0] if version else None


def _package_version(path: Path) -> str | None:
    try:
        return str(json.loads(read_text(path))["version"])
    except (ValueError, LookupError, TypeError):
        return None
