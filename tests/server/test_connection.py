"""The resident's side of HTTP, spoken to over its socket."""

import http.client
from contextlib import ExitStack, closing

import logs
import pytest
from server.talk import Plugin, event, shown

pytestmark = pytest.mark.usefixtures("resident")

REFUSED = {
    b"GET /status HTTP/1.1\r\n\r\n": 501,
    b"\x00\xff nonsense\r\n\r\n": 501,
    b"POST /hook HTTP/1.1\r\n\r\n": 411,
    b"POST /hook HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n": 411,
    b"POST /hook HTTP/1.1\r\nContent-Length: -1\r\n\r\n": 411,
    b"POST /hook HTTP/1.1\r\nContent-Length: " + b"9" * 5000 + b"\r\n\r\n": 413,
    b"POST /hook HTTP/1.1\r\n" + b"Name: value\r\n" * 200 + b"\r\n": 431,
    b"POST /other HTTP/1.1\r\nContent-Length: 0\r\n\r\n": 400,
}


def status_of(plugin, request):
    with closing(plugin.connect()) as connection:
        connection.sock.sendall(request)
        with closing(http.client.HTTPResponse(connection.sock)) as response:
            response.begin()
            assert response.will_close == (response.status != 200)
            return response.status


def test_a_bad_request_is_refused_and_the_next_is_served():
    plugin = Plugin()
    assert [status_of(plugin, request) for request in REFUSED] == list(REFUSED.values())
    assert status_of(plugin, b"POST /status HTTP/1.1\r\ncontent-length:0\r\n\r\n") == 200


def test_connections_that_stay_open_are_served_again_and_hold_up_no_other():
    plugin = Plugin()
    with ExitStack() as stack:
        connections = [stack.enter_context(closing(plugin.connect())) for _ in range(8)]
        for connection in [*reversed(connections), *connections]:
            connection.sock.settimeout(30)
            connection.request("POST", "/status", b"{}")
            assert b"pid" in connection.getresponse().read()


def test_a_request_may_come_byte_by_byte_after_others_that_broke_off():
    plugin = Plugin()
    body = plugin.head + event("pip install .", logs.pip())
    request = b"POST /hook HTTP/1.1\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)
    for end in (0, 5, 25, 100, -1):
        with closing(plugin.connect()) as connection:
            connection.sock.sendall(request[:end])
    with closing(plugin.connect()) as connection:
        for byte in request:
            connection.sock.sendall(bytes([byte]))
        with closing(http.client.HTTPResponse(connection.sock)) as response:
            response.begin()
            assert "omitted" in shown(response.read())
