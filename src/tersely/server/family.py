"""Whether a connection on loopback comes from our child, or from a process that it started."""

import contextlib
import os
import socket
import struct
import sys
from collections.abc import Iterator

import psutil

_LOOPBACK = "127.0.0.1"
_REMEMBERED = 4
# From Linux's sock_diag(7).
_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_NLM_F_REQUEST = 1
_ANY = 0xFFFFFFFF  # state, or cookie
_REPLY = struct.Struct("=4xH78xI")  # the type of the message, and the socket's inode


class Family:
    def __init__(self) -> None:
        self._callers: list[psutil.Process] = []  # those that have called before, to be asked first

    def owns(self, their_port: int, our_port: int) -> bool:
        inode = _inode_of(their_port, our_port)
        for process in self._members():
            with contextlib.suppress(psutil.Error, OSError):
                if _holds(process, inode) if inode else _is_connected(process, their_port, our_port):
                    self._callers = [process, *(other for other in self._callers if other != process)][:_REMEMBERED]
                    return True
        return False

    def _members(self) -> Iterator[psutil.Process]:
        yield from [process for process in self._callers if process.is_running()]
        yield from psutil.Process().children(recursive=True)


def _is_connected(process: psutil.Process, their_port: int, our_port: int) -> bool:
    ends = ((_LOOPBACK, their_port), (_LOOPBACK, our_port))
    return any((link.laddr, link.raddr) == ends for link in process.net_connections("tcp4"))


def _holds(process: psutil.Process, inode: int) -> bool:
    for name in os.listdir(f"/proc/{process.pid}/fd"):
        with contextlib.suppress(FileNotFoundError):
            if os.readlink(f"/proc/{process.pid}/fd/{name}") == f"socket:[{inode}]":
                return True
    return False


def _inode_of(their_port: int, our_port: int) -> int | None:
    """Ask Linux for the caller's socket. Codex connects for each request, and psutil takes 5 ms to list them."""
    if sys.platform != "linux":
        return None
    address = socket.inet_aton(_LOOPBACK)
    query = struct.pack("=BB2xI", socket.AF_INET, socket.IPPROTO_TCP, _ANY)
    query += struct.pack("!HH16s16s4xII", their_port, our_port, address, address, _ANY, _ANY)
    header = struct.pack("=IHH8x", 16 + len(query), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST)
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
            kernel.settimeout(1)
            kernel.send(header + query)
            kind, inode = _REPLY.unpack_from(kernel.recv(4096))
    except (OSError, struct.error):  # some sandboxes have no netlink
        return None
    return int(inode) if kind == _SOCK_DIAG_BY_FAMILY else None
