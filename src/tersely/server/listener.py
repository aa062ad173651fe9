"""A listening socket that only this user can use."""

import contextlib
import os
import secrets
import socket
import sys
import tempfile
from collections.abc import Iterator

from tersely.hosts.address import Address, Place, is_private

_MAX_PATH_BYTES = 100  # macOS allows a socket 103, and Claude Code about 100
_BACKLOG = 128


def listen(place: Place) -> tuple[socket.socket, Address]:
    """A Unix socket in the first private folder that can hold one, or else a loopback port."""
    for folder in _folders(place):
        path = os.path.join(folder, f"{place.name}.sock")
        if len(os.fsencode(path)) <= _MAX_PATH_BYTES:
            with contextlib.suppress(OSError):  # some file systems hold no sockets
                return _listen_at(path), _address(path)
    listener = socket.create_server(("127.0.0.1", 0), backlog=_BACKLOG)
    return listener, _address(str(listener.getsockname()[1]))


def _folders(place: Place) -> Iterator[str]:
    if sys.platform == "win32" or not hasattr(socket, "AF_UNIX"):
        return
    yield place.folder
    # These are never removed: a plugin remembers the path, and another user could make the folder again.
    for parent in (tempfile.gettempdir(), "/tmp"):
        yield os.path.join(parent, f"tersely-{os.geteuid()}")


def _listen_at(path: str) -> socket.socket:
    assert sys.platform != "win32"
    folder = os.path.dirname(path)
    os.makedirs(folder, 0o700, exist_ok=True)
    if not is_private(folder):
        raise PermissionError(f"{folder} is not private")
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
    return socket.create_server(path, family=socket.AF_UNIX, backlog=_BACKLOG)


def _address(where: str) -> Address:
    return Address(str(os.getpid()), key=secrets.token_hex(16), proof=secrets.token_hex(16), where=where)
