"""Start one of our modules as a process that the caller's host neither waits for nor ends."""

import os
import subprocess
import sys
import threading
from collections.abc import Mapping

# On Windows: a hidden console, which a venv's launcher passes on, and out of reach of the host's Ctrl-C.
_WINDOWS_FLAGS = getattr(subprocess, "CREATE_NO_WINDOW", 0) | getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)


def start_detached(module: str, *arguments: str, env: Mapping[str, str] | None = None, **variables: str) -> None:
    """Run `python -m module` with `env`, which is ours by default, and `variables`. Paths must be absolute."""
    isolation = "-EP" if sys.flags.ignore_environment else "-P"  # so that it imports the tersely that we did
    quiet = subprocess.DEVNULL  # a host waits until the pipes that it gave us are closed
    child = subprocess.Popen(
        [sys.executable, isolation, "-m", module, *arguments],
        stdin=quiet,
        stdout=quiet,
        stderr=quiet,
        cwd=os.path.abspath(os.sep),  # a folder in use can't be unmounted, or on Windows removed
        env={**(os.environ if env is None else env), **variables},
        start_new_session=True,
        creationflags=_WINDOWS_FLAGS,
    )
    threading.Thread(target=child.wait, daemon=True).start()  # so that a caller that lives long collects no zombies
