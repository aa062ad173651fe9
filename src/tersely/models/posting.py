"""One POST, with a deadline and a limit on its reply. It follows no redirect, so a key reaches only the named host."""

from __future__ import annotations

import http.client
import json
import ssl
import time
import urllib.request
from dataclasses import dataclass
from urllib.parse import SplitResult

import truststore

from tersely.models.transport import MAX_REPLY_BYTES, Busy
from tersely.support.errors import ModelError

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Response:
    status: int
    headers: dict[str, str]  # by lower-case name
    text: str


def post(url: SplitResult, body: object, headers: dict[str, str], timeout: float) -> Response:
    """Post `body` as JSON, and return the response whatever its status.

    Raises Busy where another try may work, and ModelError where it won't.
    """
    deadline = time.monotonic() + timeout
    headers = {"Content-Type": "application/json", "User-Agent": "tersely", **headers}
    request = urllib.request.Request(url.geturl(), json.dumps(body).encode(), headers)
    try:
        with _opener(url).open(request, timeout=timeout) as response:
            text = _read_body(response, deadline).decode(errors="replace")
            return Response(response.status, {name.lower(): value for name, value in response.getheaders()}, text)
    except TimeoutError:
        raise ModelError(f"no reply within {timeout:g} s") from None
    except (OSError, http.client.HTTPException) as error:
        raise Busy(f"the connection failed ({getattr(error, 'reason', error)})") from None


def _opener(url: SplitResult) -> urllib.request.OpenerDirector:
    """Return an opener that follows no redirect, trusts the system's certificates, and uses no proxy for loopback."""
    opener = urllib.request.OpenerDirector()
    if url.hostname not in _LOOPBACK:
        opener.add_handler(urllib.request.ProxyHandler())
    opener.add_handler(urllib.request.HTTPHandler())
    opener.add_handler(urllib.request.HTTPSHandler(context=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)))
    return opener


def _read_body(response: http.client.HTTPResponse, deadline: float) -> bytes:
    """Return the whole body of a response. Raises an error if it is late, too large or cut short."""
    data = bytearray()
    while chunk := response.read1(65536):
        data += chunk
        if time.monotonic() > deadline:
            raise TimeoutError
        if len(data) > MAX_REPLY_BYTES:
            raise ModelError(f"the reply is over the limit of {MAX_REPLY_BYTES:,} bytes")
    if response.length:  # bytes that Content-Length promised and that never came
        raise http.client.IncompleteRead(b"", response.length)
    return bytes(data)
