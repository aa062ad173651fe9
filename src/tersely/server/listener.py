"""A listening socket that only this user can use, and the threads that take its connections."""

import contextlib
import os
import secrets
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator

from tersely.hosts.address import Address, ResidentFiles, is_private

_MAX_PATH_BYTES = 100  # macOS allows a socket 103, and Claude Code about 100
_BACKLOG = 128
_WAITING_THREADS = 2  # one takes a connection while the other still waits, so calls in turn start no thread


class Acceptors:
    """Threads that each take a connection and talk to it. One more always waits, so no client holds up another."""

    def __init__(
        self,
        listener: socket.socket,
        serve_client: Callable[[socket.socket], None],
        on_fault: Callable[[Exception], None],
    ) -> None:
        self._listener = listener
        self._serve_client = serve_client
        self._on_fault = on_fault
        self._lock = threading.Lock()
        self._waiting = 0

    def add_thread(self) -> None:
        threading.Thread(target=self._run_thread, daemon=True).start()

    def _run_thread(self) -> None:
        """Accept and serve one client after another, until enough other threads are waiting for clients."""
        try:
            while self._start_waiting():
                client = self._accept()
                still_waiting = self._stop_waiting()
                if still_waiting == 0:
                    self.add_thread()
                self._serve_client(client)
        except (OSError, RuntimeError) as fault:  # out of descriptors or threads
            self._on_fault(fault)

    def _accept(self) -> socket.socket:
        """Wait for the next client that is still there."""
        while True:
            with contextlib.suppress(ConnectionError):  # that client has left already
                client, _ = self._listener.accept()
                return client

    def _start_waiting(self) -> bool:
        """Count this thread as waiting for a client. Return False instead if enough others are."""
        with self._lock:
            if self._waiting >= _WAITING_THREADS:
                return False
            self._waiting += 1
            return True

    def _stop_waiting(self) -> int:
        """Count this thread as busy, and return how many are still waiting."""
        with self._lock:
            self._waiting -= 1
            return self._waiting


def listen(files: ResidentFiles) -> tuple[socket.socket, Address]:
    """Open a Unix socket in the first private folder that can hold one, or else a loopback port."""
    for folder in _socket_folders(files):
        path = os.path.join(folder, f"{files.name}.sock")
        if len(os.fsencode(path)) <= _MAX_PATH_BYTES:
            with contextlib.suppress(OSError):  # some file systems hold no sockets
                return _listen_at(path), _new_address(path)
    listener = socket.create_server(("127.0.0.1", 0), backlog=_BACKLOG)
    _, port = listener.getsockname()
    return listener, _new_address(str(port))


def _socket_folders(files: ResidentFiles) -> Iterator[str]:
    """Yield the folders that could hold the socket, best first. There are none without Unix sockets."""
    if sys.platform == "win32" or not hasattr(socket, "AF_UNIX"):
        return
    yield files.folder
    # These are never removed: a plugin remembers the path, and another user could make the folder again.
    for parent in (tempfile.gettempdir(), "/tmp"):
        yield os.path.join(parent, f"tersely-{os.geteuid()}")


def _listen_at(path: str) -> socket.socket:
    """Open a Unix socket at this path. Raise OSError if other users could reach its folder."""
    assert sys.platform != "win32"
    folder = os.path.dirname(path)
    os.makedirs(folder, 0o700, exist_ok=True)
    if not is_private(folder):
        raise PermissionError(f"{folder} is not private")
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
    return socket.create_server(path, family=socket.AF_UNIX, backlog=_BACKLOG)


def _new_address(where: str) -> Address:
    """Return this process's address for a socket path or port, with fresh secrets."""
    return Address(str(os.getpid()), key=secrets.token_hex(16), proof=secrets.token_hex(16), where=where)
