"""Where the resident of one home folder and one installation listens, and how to call it.

Every hook loads this, so it imports only what costs nothing: `_socket` in place of `socket`, and no dataclasses.
"""

import _socket
import os
import sys
import time
import zlib

import tersely

FOLDER = "resident"


def installation_id() -> str:
    """Identify this copy of tersely on this machine. The id changes when the copy is upgraded or reinstalled."""
    file = os.stat(tersely.__file__)
    file_version = f"{file.st_ino}-{file.st_size}-{file.st_mtime_ns}"
    parts = [tersely.__version__, tersely.__file__, file_version, sys.prefix, sys.hexversion, _socket.gethostname()]
    return ascii(parts)


def is_private(folder: str) -> bool:
    """Return whether only the current user can access the folder. A symbolic link doesn't count as private."""
    if sys.platform == "win32":
        return True  # a folder has the rights of the profile that holds it
    found = os.lstat(folder)
    others_have_rights = found.st_mode & 0o077
    return found.st_uid == os.geteuid() and not others_have_rights


class ResidentFiles:
    """The files through which clients find the resident of `home`."""

    def __init__(self, home: str) -> None:
        self.home = home
        self.identity = installation_id() + ascii(home)
        self.name = f"{zlib.crc32(self.identity.encode()):08x}"
        self.folder = os.path.join(home, FOLDER)
        self.address_file = os.path.join(self.folder, f"{self.name}.address")
        self.claim_file = os.path.join(self.folder, f"{self.name}.starting")  # so that parallel hooks start only one

    def make_folder(self) -> None:
        """Make the folder of the address files. Raises PermissionError if it exists and is not ours alone."""
        os.makedirs(self.home, 0o700, exist_ok=True)
        os.makedirs(self.folder, 0o700, exist_ok=True)
        if not is_private(self.folder):
            raise PermissionError("the resident's folder is not private")


class Address:
    """A Unix socket in a private folder, or a loopback port where there are no such sockets.

    Anyone can reach a port, or take it over later. So there the client first sends `key`, and the resident answers
    with `proof`. Both are new for each resident.
    """

    def __init__(self, pid: str, key: str, proof: str, where: str) -> None:
        self.pid = pid
        self.key = key
        self.proof = proof
        self.where = where  # the socket's path, or the port's number
        self.is_port = where.isdecimal()

    def __bytes__(self) -> bytes:
        return os.fsencode("\n".join([self.pid, self.key, self.proof, self.where]))

    @staticmethod
    def read(path: str) -> "Address":
        """Read the address that a resident has published. Raises OSError if there is none that can be trusted."""
        if not is_private(os.path.dirname(path)):
            raise PermissionError("the resident's folder is not private")
        with open(path, "rb") as file:
            fields = os.fsdecode(file.read()).split("\n", 3)
        if len(fields) != 4:  # pid, key, proof and where, one a line
            raise ConnectionRefusedError("the resident's address is damaged")
        return Address(*fields)

    def call(self, route: str, body: bytes, seconds: float) -> bytes:
        """POST to the resident and return the reply's body.

        Raise TimeoutError after `seconds`, and OSError for other failures.
        """
        deadline = time.monotonic() + seconds
        connection = _socket.socket(_socket.AF_INET if self.is_port else _socket.AF_UNIX)
        try:
            _set_timeout_until(connection, deadline)
            self._connect(connection)
            head = f"POST /{route} HTTP/1.1\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n"
            _set_timeout_until(connection, deadline)
            connection.sendall(head.encode() + body)
            return _body_of(_read_to_end(connection, deadline))
        finally:
            connection.close()

    def _connect(self, connection: _socket.socket) -> None:
        """Connect to the resident. Raises ConnectionRefusedError where another program might answer in its place."""
        if self.is_port:
            self._connect_to_port(connection)
        elif is_private(os.path.dirname(self.where)):  # a temporary folder may have been cleared and made again
            connection.connect(self.where)
        else:
            raise ConnectionRefusedError("the socket's folder is not private")

    def _connect_to_port(self, connection: _socket.socket) -> None:
        """Connect on loopback, send the key, and check that the answer is the resident's proof."""
        seconds = connection.gettimeout()
        connection.settimeout(0.3)  # Windows takes two seconds to admit that a port is closed
        try:
            connection.connect(("127.0.0.1", int(self.where)))
        except TimeoutError:
            raise ConnectionRefusedError("nothing listens at the resident's port") from None
        connection.settimeout(seconds)
        connection.sendall(f"{self.key}\n".encode())
        if connection.recv(len(self.proof)) != self.proof.encode():
            raise ConnectionRefusedError("another program listens at the resident's port")


def _set_timeout_until(connection: _socket.socket, deadline: float) -> None:
    """Set the connection's timeout to the time that is left until the deadline."""
    connection.settimeout(max(deadline - time.monotonic(), 0.001))  # 0 would mean non-blocking


def _read_to_end(connection: _socket.socket, deadline: float) -> bytes:
    """Read until the other end closes the connection."""
    chunks: list[bytes] = []
    while True:
        _set_timeout_until(connection, deadline)
        try:
            chunk = connection.recv(2**16)
        except ConnectionResetError:  # how a process's exit looks on Windows; the length tells whether all has come
            chunk = b""
        if not chunk:
            return b"".join(chunks)
        chunks.append(chunk)


def _body_of(response: bytes) -> bytes:
    """Return the body of an HTTP response. Raises ConnectionAbortedError unless it is a whole, successful one."""
    head, _, body = response.partition(b"\r\n\r\n")
    lines = head.split(b"\r\n")
    succeeded = lines[0] == b"HTTP/1.1 200 OK"
    is_whole = b"Content-Length: %d" % len(body) in lines
    if not succeeded or not is_whole:
        raise ConnectionAbortedError("the resident gave no whole answer")
    return body
