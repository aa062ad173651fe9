"""Start one of our modules as a process that the caller's host neither waits for nor ends."""

import os
import subprocess
import sys
import threading
from collections.abc import Mapping

# On Windows: a hidden console, which a venv's launcher passes on, and out of reach of the host's Ctrl-C.
_WINDOWS_FLAGS = getattr(subprocess, "CREATE_NO_WINDOW", 0) | getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)


def start_detached(module: str, *arguments: str, env: Mapping[str, str] | None = None, **variables: str) -> None:
    """Start `python -m module arguments` in the background, and return at once.

    Its environment is `env`, or else this process's, with `variables` added. It runs in the root folder, so any paths
    among the arguments must be absolute.
    """
    # The child must import the same tersely as we did: -P ignores the working folder, and -E ignores PYTHONPATH.
    import_flags = "-EP" if sys.flags.ignore_environment else "-P"
    base_env = os.environ if env is None else env
    child = subprocess.Popen(
        [sys.executable, import_flags, "-m", module, *arguments],
        stdin=subprocess.DEVNULL,  # inherit no pipes, as an agent host waits until those that it gave us are closed
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=os.path.abspath(os.sep),  # a folder in use can't be unmounted, or on Windows removed
        env={**base_env, **variables},
        start_new_session=True,
        creationflags=_WINDOWS_FLAGS,
    )
    threading.Thread(target=child.wait, daemon=True).start()  # reap the child, so that it leaves no zombie
