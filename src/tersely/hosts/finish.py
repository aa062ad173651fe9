"""Close a session in a process of its own, which the host neither waits for nor ends."""

from __future__ import annotations

import subprocess
import sys


def close_detached(key: str, project: str) -> None:
    quiet = subprocess.DEVNULL  # a host waits until the hook's pipes are closed
    flags = getattr(subprocess, "DETACHED_PROCESS", 0) | getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
    argv = [sys.executable, "-EP", "-m", __name__, key, project]
    subprocess.Popen(argv, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True, creationflags=flags)


if __name__ == "__main__":
    from tersely.session import Session

    Session(key=sys.argv[1], project=sys.argv[2]).close()
