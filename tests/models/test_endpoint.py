"""The endpoint transport, through the real client, against a server on loopback."""

import contextlib
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from pydantic import BaseModel

from tersely.models import open_model
from tersely.support.errors import ModelError


class Count(BaseModel):
    n: int


def completion(content='{"n": 1}', finish="stop", **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 30, "completion_tokens": 4}}


def failure(status, message="no", code=None, **headers):
    return status, {"error": {"message": message, "code": code}}, headers


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
        reply = self.server.replies.pop(0)
        with contextlib.suppress(OSError):
            reply(self) if callable(reply) else self.answer(*reply)

    def answer(self, status, body, headers=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **(headers or {})}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr("tersely.models.model.time", SimpleNamespace(sleep=taken.append))
    return taken


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.done = [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "the-openai-key")

        def model(*replies, spec=f"openai:small@{server.url}", timeout=60):
            server.replies = list(replies)
            return open_model(spec, timeout=timeout)

        server.model = model
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.done.set()
        server.shutdown()


def test_a_question_is_masked_sent_with_its_schema_counted_and_cached(server):
    model = server.model(completion())
    assert model.ask("count; DB_PASSWORD=hunter2", Count).n == 1
    assert server.model().ask("count; DB_PASSWORD=hunter2", Count).n == 1
    [request] = server.requests
    assert (request.path, request.body["model"]) == ("/v1/chat/completions", "small")
    assert request.body["response_format"]["json_schema"]["schema"] == Count.model_json_schema()
    assert "hunter2" not in str(request.body)
    assert (model.usage.calls, model.usage.input_tokens, model.usage.output_tokens) == (1, 30, 4)


def test_each_key_goes_only_to_its_own_endpoint(server, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "the-openai-account")
    server.model(completion()).ask("a", Count)
    monkeypatch.setenv("TERSELY_API_KEY", "our-key")
    server.model(completion()).ask("b", Count)
    server.model(completion(), spec="openai:small").ask("c", Count)
    keys = [request.headers["Authorization"] for request in server.requests]
    assert keys == [None, "Bearer our-key", "Bearer the-openai-key"]
    assert not any("the-openai" in str(request.headers) for request in server.requests[:2])


def test_a_rate_limit_is_waited_out_for_as_long_as_the_server_asks(server, pauses):
    model = server.model(failure(429, retry_after=7), failure(503), completion())
    assert model.ask("q", Count).n == 1
    assert pauses == [7, 2]


@pytest.mark.parametrize(
    ("reply", "tries", "says"),
    [
        (failure(429, "slow down"), 3, "HTTP 429 slow down"),
        (failure(429, retry_after=3600), 1, "HTTP 429"),
        (failure(429, "no credit", "insufficient_quota"), 1, "no credit"),
        (failure(500), 3, "HTTP 500"),
        (failure(401, "our-key is wrong"), 1, r"check TERSELY_API_KEY\) \[masked\] is wrong"),
        (failure(404, "no such model\x1b[2J"), 1, r"no such model \[2J"),
        (failure(307, location="/elsewhere"), 1, "redirects are not followed"),
        (lambda handler: None, 3, "connection failed"),
        ((200, b'{"choices"', {"Content-Length": 99}), 3, "connection failed"),
        ((200, b"<html>"), 1, "not a chat completion"),
        ((200, {"choices": []}), 1, "not a chat completion"),
        ((200, b" " * 4_000_001), 1, "over the limit"),
        (completion(7), 1, "not a chat completion"),
        (completion("I think one."), 2, "no JSON object"),
        (completion('{"n": "many"}'), 2, "does not fit the schema"),
        (completion(None, refusal="Not this."), 1, "refused. Not this."),
        (completion(finish="content_filter"), 1, "refused"),
        (completion(finish="length"), 1, "cut off"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_is_named_after_bounded_tries_and_is_not_cached(server, monkeypatch, reply, tries, says):
    monkeypatch.setenv("TERSELY_API_KEY", "our-key")
    with pytest.raises(ModelError, match=says):
        server.model(*[reply] * 5).ask("q", Count)
    assert len(server.requests) == tries
    assert server.model(completion('{"n": 2}')).ask("q", Count).n == 2


def silent(handler):
    handler.server.done.wait()


def dripping(handler):
    handler.answer(200, b"", {"Content-Length": 10**6})
    while not handler.server.done.wait(0.02):
        handler.wfile.write(b" ")


@pytest.mark.parametrize("reply", [silent, dripping])
def test_a_slow_reply_is_given_up_and_not_asked_for_again(server, pauses, reply):
    with pytest.raises(ModelError, match=r"no reply within 0\.3 s"):
        server.model(reply, timeout=0.3).ask("q", Count)
    assert not pauses


def test_a_refused_connection_is_named():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(ModelError, match="connection failed"):
            open_model(f"openai:small@http://127.0.0.1:{closed.getsockname()[1]}/v1").ask("q", Count)


def test_a_server_without_structured_output_reads_the_schema_in_the_prompt(server):
    model = server.model(failure(400, "response_format is not supported"), completion(), completion())
    assert model.ask("a", Count).n == model.ask("b", Count).n == 1
    assert ["response_format" in request.body for request in server.requests] == [True, False, False]
    assert '"required":["n"]' in server.requests[1].body["messages"][0]["content"]


def test_a_refusal_is_still_paid_for(server):
    model = server.model(completion(None, refusal="No."))
    with pytest.raises(ModelError):
        model.ask("q", Count)
    assert model.usage.tokens == 34


def test_each_way_of_asking_for_a_pause_is_followed(server, pauses):
    gemini = 429, [{"error": {"message": "quota", "details": [{"retryDelay": "31s"}]}}]
    assert server.model(failure(429, retry_after_ms=1500, retry_after=2), gemini, completion()).ask("q", Count).n == 1
    assert pauses == [1.5, 31]


def test_an_azure_deployment_keeps_its_version_and_gets_its_key(server, monkeypatch):
    monkeypatch.setenv("TERSELY_API_KEY", "our-key")
    server.model(completion(), spec=f"openai:small@{server.url}?api-version=2026-05-01").ask("q", Count)
    [request] = server.requests
    assert (request.path, request.headers["api-key"]) == ("/v1/chat/completions?api-version=2026-05-01", "our-key")


def test_reasoning_with_only_its_closing_tag_is_skipped(server):
    assert server.model(completion('Perhaps {"n": 2}, or {"n"\n</think>\n\n{"n": 1}')).ask("q", Count).n == 1


@pytest.mark.parametrize(("read", "is_cut"), [(2050, True), (3000, True), (4096, True), (4500, False), (6000, False)])
def test_an_answer_to_a_prompt_that_the_server_cut_is_refused(server, read, is_cut):
    status, body = completion()
    body["usage"]["prompt_tokens"] = read
    model = server.model((status, body))
    with pytest.raises(ModelError, match="larger context") if is_cut else contextlib.nullcontext():
        model.ask("word " * 4900, Count)
