"""As much of HTTP as hooks and plugins speak to the resident: POST, with a length.

`http.server` reads headers through the `email` package, which is slow beside the rest of a round trip.
"""

import hmac
import select
import socket
from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus

from tersely.hosts.address import Address
from tersely.hosts.client import MAX_BODY

_MAX_LENGTH = MAX_BODY + 8 * 2**20  # a job also holds the caller's environment
_MAX_LENGTH_DIGITS = 20
_MAX_LINE_BYTES = 65536
_MAX_HEADERS = 100
_GREETING_SECONDS = 2
_SILENCE_SECONDS = 300  # on a connection that a plugin keeps open


class RefusedError(Exception):
    """A request that gets only a status, after which its connection closes."""

    def __init__(self, status: HTTPStatus) -> None:
        self.status = status


@dataclass(frozen=True)
class Request:
    route: str  # the path, without its first slash
    body: bytes


class Connection:
    """One client's socket."""

    def __init__(self, client: socket.socket, *, is_tcp: bool) -> None:
        client.settimeout(_SILENCE_SECONDS)
        self._socket = client
        self._is_tcp = is_tcp
        self._reader = client.makefile("rb")

    def close(self) -> None:
        self._reader.close()
        self._socket.close()

    def authenticate(self, address: Address) -> bool:
        """Exchange the secrets that guard a loopback port. Return False if the client sends the wrong key."""
        self._socket.settimeout(_GREETING_SECONDS)
        key = self._reader.readline(_MAX_LINE_BYTES).strip()
        if not hmac.compare_digest(key, address.key.encode()):
            return False
        self._socket.settimeout(_SILENCE_SECONDS)
        self._socket.sendall(address.proof.encode())
        return True

    def requests(self) -> Iterator[Request]:
        """Yield each request until the client disconnects or asks us to close. Raise RefusedError for a bad one."""
        while first_line := self._read_line():
            headers = self._read_headers()
            # The first line looks like "POST /hook HTTP/1.1".
            method, _, rest = first_line.partition(" /")
            route, _, version = rest.partition(" ")
            if method != "POST":
                raise RefusedError(HTTPStatus.NOT_IMPLEMENTED)
            yield Request(route, self._read_body(headers))
            if version != "HTTP/1.1" or headers.get("connection") == "close":
                return

    def reply(self, body: bytes) -> None:
        """Send a response, in one write so that the client wakes once. Raise OSError if the client has left."""
        if self._is_tcp and self._has_client_left():  # there, unlike on a Unix socket, the write would still succeed
            raise BrokenPipeError
        self._socket.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))

    def refuse(self, status: HTTPStatus) -> None:
        """Send a status alone, and tell the client not to use this connection again."""
        response = f"HTTP/1.1 {status.value} {status.phrase}\r\nConnection: close\r\nContent-Length: 2\r\n\r\n{{}}"
        self._socket.sendall(response.encode())

    def _has_client_left(self) -> bool:
        """Return whether the client has closed its end."""
        has_news, _, _ = select.select([self._socket], [], [], 0)
        return bool(has_news) and not self._socket.recv(1, socket.MSG_PEEK)

    def _read_line(self) -> str:
        """Read the next header line. It is empty at the end of the headers, or once the client has disconnected."""
        line = self._reader.readline(_MAX_LINE_BYTES)
        if len(line) == _MAX_LINE_BYTES:
            raise RefusedError(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE)
        return line.decode("latin-1").strip()

    def _read_headers(self) -> dict[str, str]:
        """Read the headers, and return them with names and values in lower case."""
        headers: dict[str, str] = {}
        for _number in range(_MAX_HEADERS):
            line = self._read_line()
            if not line:
                return headers
            name, _, value = line.lower().partition(":")
            headers[name] = value.strip()
        raise RefusedError(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE)

    def _read_body(self, headers: dict[str, str]) -> bytes:
        """Read the body, of the length that the headers give."""
        length = headers.get("content-length", "")
        if not length.isdecimal():
            raise RefusedError(HTTPStatus.LENGTH_REQUIRED)
        if len(length) > _MAX_LENGTH_DIGITS or int(length) > _MAX_LENGTH:
            raise RefusedError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        if headers.get("expect") == "100-continue":
            self._socket.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = self._reader.read(int(length))
        if len(body) < int(length):
            raise RefusedError(HTTPStatus.BAD_REQUEST)
        return body
