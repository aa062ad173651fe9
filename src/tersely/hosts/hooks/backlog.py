"""Events that need no answer wait in a file, so that the hook opens the store only when it has work to do."""

from __future__ import annotations

import json
import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tersely.session import Session

_VERSION = 1
_FULL = 32_000  # bytes; bounds the work that one later call inherits
_STALE = 86_400  # seconds


class Backlog:
    def __init__(self, home: str, key: str) -> None:
        self._home, self._folder = home, os.path.join(home, "backlog")
        name = "".join(letter if letter.isascii() and letter.isalnum() else "-" for letter in key)
        self._path = os.path.join(self._folder, f"{name[:200]}.v{_VERSION}.jsonl")

    def add(self, *entry: Any) -> bool:
        """Keep a note, `(text)`, or a result, `(command, output, exit_code)`. True when it is time to replay."""
        for folder in self._home, self._folder:
            os.makedirs(folder, 0o700, exist_ok=True)
        with open(os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab", buffering=0) as file:
            file.write(json.dumps(entry).encode() + b"\n")  # one write, so parallel hooks don't interleave
            return file.tell() > _FULL

    def replay(self, session: Session) -> None:
        mine = f"{self._path}.{os.getpid()}"
        try:
            os.replace(self._path, mine)  # of parallel hooks, only one gets the entries
        except OSError:
            return
        with open(mine, "rb") as file:
            rows = file.read().splitlines()
        os.unlink(mine)
        for row in rows:
            try:
                entry = json.loads(row)
            except ValueError:  # cut short by a crash
                continue
            if len(entry) == 1:
                session.note(*entry, tool=True)
            else:
                session.observe(*entry, fits=lambda text: False)  # the agent has read it as it was

    def sweep(self) -> None:
        """Remove the backlogs of sessions that never ended."""
        for entry in os.scandir(self._folder) if os.path.isdir(self._folder) else ():
            if entry.stat().st_mtime < time.time() - _STALE:
                os.unlink(entry)
