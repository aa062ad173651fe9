"""Whether a connection on loopback comes from our child, or from a process that it started."""

import contextlib
import os
import socket
import struct
import sys
from collections.abc import Iterator

import psutil

_LOOPBACK = "127.0.0.1"
_MAX_RECENT_CALLERS = 4
# From Linux's sock_diag(7).
_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_NLM_F_REQUEST = 1
_ANY = 0xFFFFFFFF  # state, or cookie
_HEADER = struct.Struct("=IHH8x")  # the message's length, type and flags
_SOCKET_KIND = struct.Struct("=BB2xI")  # the address family, the protocol and the states
_SOCKET_ENDS = struct.Struct("!HH16s16s4xII")  # both ports, both addresses, and the halves of the cookie
_REPLY = struct.Struct("=4xH78xI")  # the type of the message, and the socket's inode


class Descendants:
    """The processes that descend from this one."""

    def __init__(self) -> None:
        self._recent_callers: list[psutil.Process] = []  # checked first

    def has_connection(self, their_port: int, our_port: int) -> bool:
        """Return whether one of our descendants holds the far end of the connection between these ports."""
        inode = _inode_of(their_port, our_port)  # the fast way, on Linux only
        for process in self._candidates():
            with contextlib.suppress(psutil.Error, OSError):  # it has ended meanwhile
                is_caller = _has_socket(process, inode) if inode else _is_connected(process, their_port, our_port)
                if is_caller:
                    self._remember_caller(process)
                    return True
        return False

    def _remember_caller(self, caller: psutil.Process) -> None:
        """Move a process to the front of the recent callers."""
        others = [process for process in self._recent_callers if process != caller]
        self._recent_callers = [caller, *others][:_MAX_RECENT_CALLERS]

    def _candidates(self) -> Iterator[psutil.Process]:
        """Yield the latest callers, and only then all our descendants, which take longer to list."""
        yield from [process for process in self._recent_callers if process.is_running()]
        yield from psutil.Process().children(recursive=True)


def _is_connected(process: psutil.Process, their_port: int, our_port: int) -> bool:
    """Return whether a process has the connection between these ports, by psutil's list."""
    ends = ((_LOOPBACK, their_port), (_LOOPBACK, our_port))
    return any((link.laddr, link.raddr) == ends for link in process.net_connections("tcp4"))


def _has_socket(process: psutil.Process, inode: int) -> bool:
    """Return whether a process has the socket with this inode open. Linux only."""
    for name in os.listdir(f"/proc/{process.pid}/fd"):
        with contextlib.suppress(FileNotFoundError):
            if os.readlink(f"/proc/{process.pid}/fd/{name}") == f"socket:[{inode}]":
                return True
    return False


def _inode_of(their_port: int, our_port: int) -> int | None:
    """Ask Linux for the inode of the caller's socket. None if it can't be asked.

    Codex connects for each request, and psutil takes 5 ms to list the connections.
    """
    if sys.platform != "linux":
        return None
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
            kernel.settimeout(1)
            kernel.send(_socket_query(their_port, our_port))
            message_type, inode = _REPLY.unpack_from(kernel.recv(4096))
    except (OSError, struct.error):  # some sandboxes have no netlink
        return None
    return int(inode) if message_type == _SOCK_DIAG_BY_FAMILY else None


def _socket_query(their_port: int, our_port: int) -> bytes:
    """Return the netlink message that asks for the TCP socket between these ports on loopback."""
    address = socket.inet_aton(_LOOPBACK)
    kind = _SOCKET_KIND.pack(socket.AF_INET, socket.IPPROTO_TCP, _ANY)
    ends = _SOCKET_ENDS.pack(their_port, our_port, address, address, _ANY, _ANY)
    length = _HEADER.size + len(kind) + len(ends)
    return _HEADER.pack(length, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST) + kind + ends
