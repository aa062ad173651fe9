"""Whether a connection on loopback comes from our child, or from a process that it started."""

import contextlib
from collections.abc import Iterator

import psutil


class Family:
    def __init__(self) -> None:
        self._callers: list[psutil.Process] = []  # those that have called before, to be asked first

    def owns(self, their_port: int, our_port: int) -> bool:
        for process in self._members():
            with contextlib.suppress(psutil.Error):
                if _is_connected(process, their_port, our_port):
                    self._callers = [process, *(other for other in self._callers if other != process)][:4]
                    return True
        return False

    def _members(self) -> Iterator[psutil.Process]:
        yield from [process for process in self._callers if process.is_running()]
        yield from psutil.Process().children(recursive=True)


def _is_connected(process: psutil.Process, their_port: int, our_port: int) -> bool:
    ends = (("127.0.0.1", their_port), ("127.0.0.1", our_port))
    return any((link.laddr, link.raddr) == ends for link in process.net_connections("tcp4"))
