"""Which hosts this machine has, and in which version. No host is started to find out."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from tersely.catalog import all_hosts
from tersely.catalog.reading import read_text

OLDEST_NODE = 18  # that runs our plugins
_NODE_SECONDS = 20
_VERSION = re.compile(r"(?P<major>\d+)\.\d+\.\d+")
_PACKAGE_DEPTH = 3  # a program lies at most this far inside its npm package


def installed_hosts() -> list[str]:
    """Return the hosts whose program is on the PATH, or that have a folder of settings."""
    return [host.name for host in all_hosts() if shutil.which(host.name) or host.user_folder(os.environ).is_dir()]


def version_of(name: str) -> str | None:
    """Return the version of a host's program, read from its npm package or its path. None if neither tells."""
    found = shutil.which(name)
    if not found:
        return None
    program = Path(found).resolve()
    if "node_modules" in program.parts:
        return _package_version(program)
    # Homebrew and Claude's installer use paths like .../claude/versions/2.1.0. A version earlier in the path would
    # belong to another tool.
    _, _, after_name = program.as_posix().partition(f"/{name}")
    version = _VERSION.search(after_name)
    return version[0] if version else None


def _package_version(program: Path) -> str | None:
    """Return the version in the nearest package.json above a program."""
    for folder in program.parents[:_PACKAGE_DEPTH]:
        try:
            return str(json.loads(read_text(folder / "package.json"))["version"])
        except (ValueError, LookupError, TypeError):
            continue
    return None


def usable_node() -> str | None:
    """Return the path of Node, if the PATH has one that starts and is new enough for our plugins."""
    node = shutil.which("node")
    if not node or not os.path.isabs(node):  # Windows also looks in the working folder, which a clone fills
        return None
    try:
        done = subprocess.run([node, "--version"], capture_output=True, errors="replace", timeout=_NODE_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return None
    version = _VERSION.search(done.stdout)
    return node if version and int(version["major"]) >= OLDEST_NODE else None
