"""The proxy of `tersely wrap codex` changes tool results, and is otherwise not to be noticed."""

import http.client
import json
import os
import socket
import sqlite3
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import logs
import pytest
import zstandard
from server.talk import until
from server.wrapped import Provider, Wrapped, request

from tersely.server.codex import KEY_URL, LOGIN_URL, Codex
from tersely.server.descendants import Descendants
from tersely.server.rewrite import MAX_BODY
from tersely.support.errors import HostError


@pytest.fixture(scope="module")
def server():
    with Provider() as server:
        yield server
        server.shutdown()


@pytest.fixture
def provider(server):
    server.reset()
    return server


@pytest.fixture(scope="module")
def codex(server, tmp_path_factory):
    with Wrapped(tmp_path_factory.mktemp("wrapped"), server.url) as codex:
        yield codex


def test_results_are_compressed_the_same_each_time_and_the_rest_stays(codex, provider):
    body = request(logs.pip())
    assert [codex.post(body, "same", **{"X-Other": "1"}).read() for _ in range(2)] == [b"ok"] * 2
    first, second = provider.received
    assert first.body == second.body
    sent, original = json.loads(first.body), json.loads(body)
    assert "omitted" in sent["input"].pop()["output"]
    original["input"].pop()
    assert sent == original
    assert first.path == "/v1/responses"
    assert (first.headers["Authorization"], first.headers["X-Other"]) == ("Bearer dummy-credential", "1")
    assert first.headers["User-Agent"] is None


def test_a_zstd_body_stays_zstd(codex, provider):
    codex.post(zstandard.compress(request(logs.pip())), "zstd", **{"Content-Encoding": "zstd"}).read()
    assert provider.received[0].headers["Content-Encoding"] == "zstd"
    assert b"omitted" in zstandard.decompress(provider.received[0].body)


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (b'{"input": [', {}),
        (b"[1]", {}),
        (b'{"input": [3, {"type": "function_call_output"}]}', {}),
        (b"not zstd", {"Content-Encoding": "zstd"}),
        (b"not gzip", {"Content-Encoding": "gzip"}),
        (request(logs.pip()).replace(b'"stream"', b'"previous_response_id"'), {}),
        (request("short\n"), {}),
    ],
    ids=range(7),
)
def test_what_cannot_be_improved_goes_as_it_came(codex, provider, body, headers):
    assert codex.post(body, "odd", **headers).status == 200
    assert provider.received[0].body == body


def test_a_refused_request_is_sent_again_as_it_came(codex, provider):
    body = request(logs.pip())
    provider.answer = lambda handler: handler.reply(200 if handler.body == body else 400, b"")
    assert [codex.post(body, "refused").status for _ in range(2)] == [200, 200]
    assert [sent.body == body for sent in provider.received] == [False, True, True]


@pytest.mark.parametrize("status", [307, 401, 429, 500])
def test_errors_and_redirects_come_back_untouched(codex, provider, status):
    provider.answer = lambda handler: handler.reply(status, b"why", **{"Retry-After": "3", "Location": "/elsewhere"})
    reply = codex.post(request())
    assert (reply.status, reply.read(), reply.headers["Retry-After"]) == (status, b"why", "3")
    assert len(provider.received) == 1


def test_32_replies_stream_at_once(codex, provider):
    all_heard = threading.Barrier(64)

    def stream(handler):
        handler.begin(200)
        handler.chunk(b"data: first\n")
        all_heard.wait(60)
        handler.chunk(b"data: last\n")
        handler.chunk(b"")

    def listen(number):
        reply = codex.post(request(), f"stream{number}")
        first = reply.readline()
        all_heard.wait(60)
        return first + reply.read()

    provider.answer = stream
    with ThreadPoolExecutor(32) as pool:
        assert set(pool.map(listen, range(32))) == {b"data: first\ndata: last\n"}


def test_hanging_up_reaches_the_provider(codex, provider):
    heard = []

    def stream(handler):
        handler.begin(200)
        handler.chunk(b"data: first\n")
        heard.append(handler.rfile.read(1))

    provider.answer = stream
    reply = codex.post(request())
    reply.readline()
    reply.close()
    assert until(lambda: heard) == [b""]


def test_a_reply_that_breaks_off_does_not_look_complete(codex, provider):
    def stream(handler):
        handler.begin(200)
        handler.chunk(b"data: first\n")
        handler.close_connection = True

    provider.answer = stream
    with pytest.raises(http.client.IncompleteRead):
        codex.post(request()).read()


def test_a_websocket_is_turned_down(codex, provider):
    assert codex.post(None, Upgrade="websocket", Connection="Upgrade").status == 426
    assert not provider.received


def test_a_body_past_the_limit_gets_a_clear_error(codex, provider):
    declared = codex.post(None, **{"Content-Length": str(MAX_BODY + 1)})
    unpacked = codex.post(zstandard.compress(bytes(MAX_BODY + 1), 1), **{"Content-Encoding": "zstd"})
    for reply in (declared, unpacked):
        assert reply.status == 413
        assert "over 128 MB" in json.load(reply)["error"]["message"]
    assert not provider.received


def test_only_the_child_is_served_and_only_under_its_path(codex, provider):
    stranger = http.client.HTTPConnection("127.0.0.1", codex.url.port)
    for connection, path in [(stranger, codex.url.path), (codex.connect(), "/v1")]:
        connection.request("POST", f"{path}/responses", request())
        assert connection.getresponse().status == 403
        connection.close()
    assert not provider.received


def test_the_child_is_also_known_on_systems_other_than_linux(monkeypatch):
    monkeypatch.setattr("tersely.server.descendants._inode_of", lambda *_: None)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        connect = f"import socket, sys; link = socket.create_connection({address}); sys.stdin.read()"
        with subprocess.Popen([sys.executable, "-c", connect], stdin=subprocess.PIPE):
            connection, (_, port) = listener.accept()
            with connection, socket.create_connection(address) as stranger:
                assert Descendants().has_connection(port, address[1])
                assert not Descendants().has_connection(stranger.getsockname()[1], address[1])


def test_a_request_cannot_choose_its_host(codex, provider):
    with Provider() as other:
        host = f"127.0.0.1:{other.server_port}"
        codex.post(b"", route=f"/@{host}/a%2Fb?c=%20d", Host=host).read()
        other.shutdown()
    assert [sent.path for sent in provider.received] == [f"/v1/@{host}/a%2Fb?c=%20d"]
    assert not other.received


def test_it_books_the_usage_keeps_no_credential_and_ends_with_its_child(provider, tmp_path):
    usage = {"input_tokens": 9000, "input_tokens_details": {"cached_tokens": 7654}, "output_tokens": 50}
    event = json.dumps({"type": "response.completed", "response": {"usage": usage}})
    provider.answer = lambda handler: handler.reply(200, f"data: {event}\n\n".encode())
    with Wrapped(tmp_path, provider.url) as codex:
        codex.post(request(logs.pip())).read()
        codex.post(b"{dummy-credential").read()
    assert codex.process.returncode == 7
    assert codex.child["env"]["TERSELY_WRAPPED"]
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", codex.url.port))
    with closing(sqlite3.connect(codex.home / "store.db")) as store:
        assert "7654" in "".join(store.iterdump())
    assert "as it came" in (codex.home / "tersely.log").read_text()
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"dummy-credential" in path.read_bytes()]


def test_a_damaged_store_and_an_absent_provider_are_no_crash(provider, tmp_path):
    (tmp_path / ".tersely").mkdir()
    (tmp_path / ".tersely/store.db").write_text("damaged " * 999)
    with Wrapped(tmp_path, provider.url) as codex:
        assert codex.post(request(logs.pip())).status == 200
        assert provider.received[0].body == request(logs.pip())
        provider.answer = lambda handler: handler.connection.shutdown(socket.SHUT_RDWR)
        reply = codex.post(request())
        assert (reply.status, "no answer from 127.0.0.1" in reply.read().decode()) == (502, True)
    assert codex.process.returncode == 7


@pytest.mark.slow
@pytest.mark.parametrize("trusted", [True, False])
def test_an_https_upstream_needs_a_certificate_that_codex_would_trust(tmp_path, trusted):
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", "key", "-out", "cert"], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert", "key")
    variables = {"CODEX_CA_CERTIFICATE": os.path.abspath("cert")} if trusted else {}
    with Provider(tls) as provider, Wrapped(tmp_path, provider.url, **variables) as codex:
        assert codex.post(request()).status == (200 if trusted else 502)
        provider.shutdown()
    assert len(provider.received) == trusted


@pytest.mark.slow
def test_the_users_own_proxy_carries_our_requests_and_not_codexs(provider, tmp_path):
    with Provider() as theirs, Wrapped(tmp_path, provider.url, HTTP_PROXY=theirs.url.removesuffix("/v1")) as codex:
        codex.post(request()).read()
        theirs.shutdown()
    assert [sent.path for sent in theirs.received] == [f"{provider.url}/responses"]
    assert codex.child["env"]["NO_PROXY"] == "127.0.0.1"


def test_by_default_a_key_and_a_login_each_go_to_their_own_address():
    upstream = Codex([], os.environ).upstream
    assert str(upstream.for_request({})) == KEY_URL
    assert str(upstream.for_request({"chatgpt-account-id": "1"})) == LOGIN_URL


@pytest.mark.parametrize(
    ("arguments", "provider", "port", "at"),
    [
        (["exec", "hi"], "a", 1, 0),
        (["-p", "work"], "b", 2, 0),
        (["exec", "-c", "model_provider=b", "hi"], "b", 2, 3),
        (['--config=model_providers.a.base_url="http://127.0.0.1:3"', "--", "-c", "x"], "a", 3, 1),
    ],
)
def test_the_upstream_is_the_one_that_codex_would_use(tmp_path, arguments, provider, port, at):
    lines = ['model_provider = "a"']
    lines += [f'model_providers.{name}.base_url = "http://127.0.0.1:{n}"' for n, name in enumerate("ab", 1)]
    (tmp_path / "config.toml").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    (tmp_path / "work.config.toml").write_text('model_provider = "b"')
    codex = Codex(arguments, {"CODEX_HOME": str(tmp_path)})
    assert codex.upstream.for_request({"chatgpt-account-id": "1"}).port == port
    assert codex.redirected_arguments("U") == [
        *arguments[:at],
        "-c",
        f"model_providers.{provider}.base_url=U",
        *arguments[at:],
    ]


@pytest.mark.parametrize(
    ("arguments", "upstream", "cause"),
    [
        (["--oss"], None, "without wrap"),
        (["-c", "model_provider=ollama"], None, "doesn't define it"),
        ([], "127.0.0.1:1", "http or https"),
        ([], "http://me:pass@127.0.0.1:1", "no user"),
    ],
)
def test_what_wrap_cannot_serve_is_named(arguments, upstream, cause):
    with pytest.raises(HostError, match=cause):
        Codex(arguments, os.environ, upstream)
