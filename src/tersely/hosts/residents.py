"""Find and end the residents of a home folder, whichever installation started them. For `doctor` and `uninstall`."""

import contextlib
import json
import os
import signal
from dataclasses import dataclass
from pathlib import Path

from tersely.hosts.address import FOLDER, Address

_PROBE_SECONDS = 2.0
_STOP_SECONDS = 15.0


@dataclass(frozen=True)
class Resident:
    pid: int
    version: str = ""
    started: float = 0.0
    requests: int = 0
    stuck: bool = False  # it listens but doesn't answer, so only `pid` is known


def running(home: str) -> list[Resident]:
    """Return the residents that listen for this home folder."""
    found = []
    for address in _addresses(home):
        try:
            status = json.loads(address.call("status", b"", _PROBE_SECONDS))
            found.append(Resident(**status))
        except TimeoutError:
            found.append(Resident(int(address.pid), stuck=True))
        except OSError:
            continue  # a stale address, left by a resident that was killed
    return found


def stop(home: str) -> int:
    """End each resident once it has finished its work, and return how many there were."""
    stopped = 0
    for address in _addresses(home):
        try:
            address.call("stop", b"", _STOP_SECONDS)
        except TimeoutError:
            _kill(address)
        except OSError:
            continue
        stopped += 1
    return stopped


def _kill(address: Address) -> None:
    """Kill a resident that doesn't answer, if the process is known to be ours."""
    if address.is_port:
        return  # whatever listens there has not proved that it is ours, so the pid may be another program's by now
    with contextlib.suppress(OSError):
        os.kill(int(address.pid), signal.SIGKILL)


def _addresses(home: str) -> list[Address]:
    """Return the addresses that residents have published in this home folder."""
    addresses = []
    for path in sorted(Path(home, FOLDER).glob("*.address")):
        with contextlib.suppress(OSError):
            addresses.append(Address.read(str(path)))
    return addresses
