"""Start one of our modules as a process that the caller's host neither waits for nor ends."""

from __future__ import annotations

import os
import subprocess
import sys
from _thread import start_new_thread


def start_detached(module: str, *arguments: str, **variables: str) -> None:
    quiet = subprocess.DEVNULL  # a host waits until the pipes that it gave us are closed
    child = subprocess.Popen(
        [sys.executable, "-EP", "-m", module, *arguments],
        stdin=quiet,
        stdout=quiet,
        stderr=quiet,
        env=os.environ | variables,
        start_new_session=True,
        creationflags=getattr(subprocess, "DETACHED_PROCESS", 0) | getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )
    start_new_thread(child.wait, ())  # so that a caller that lives long collects no zombies
