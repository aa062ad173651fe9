"""`tersely wrap codex` between a stand-in for Codex and a provider on loopback."""

import http.client
import json
import os
import subprocess
import sys
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

# The proxy serves only its child. This one passes on whatever comes to a port of its own, until its input ends.
STAND_IN = """
import json, os, socket, sys, threading
from urllib.parse import urlsplit

def copy(source, sink):
    try:
        while chunk := source.recv(2**20):
            sink.sendall(chunk)
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        pass

def serve():
    while True:
        ends = listener.accept()[0], socket.create_connection(("127.0.0.1", urlsplit(url).port))
        for source, sink in ends, ends[::-1]:
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=copy, args=(source, sink), daemon=True).start()

url = [word for word in sys.argv if "base_url=" in word][-1].partition("=")[2]
listener = socket.create_server(("127.0.0.1", 0))
threading.Thread(target=serve, daemon=True).start()
print(json.dumps({"url": url, "port": listener.getsockname()[1], "env": dict(os.environ)}), flush=True)
sys.stdin.read()
sys.exit(7)
"""


@dataclass
class Received:
    path: str
    headers: Message
    body: bytes


class Provider(ThreadingHTTPServer):
    """Records each request, and lets `answer(handler)` reply."""

    request_queue_size = 64

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}/v1"
        self.reset()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def reset(self):
        self.received = []
        self.answer = lambda handler: handler.reply(200, b"ok")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.received.append(Received(self.path, self.headers, self.body))
        self.server.answer(self)

    do_GET = do_POST

    def reply(self, status, body, **headers):
        self.begin(status, **{"Content-Length": len(body)}, **headers)
        self.wfile.write(body)

    def begin(self, status, **headers):
        self.send_response(status)
        for name, value in (headers or {"Transfer-Encoding": "chunked"}).items():
            self.send_header(name, value)
        self.end_headers()

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def log_message(self, *_):
        pass


class Wrapped:
    def __init__(self, folder, upstream, **variables):
        self.home = folder / ".tersely"
        (folder / "codex").write_text(f"#!{sys.executable}\n{STAND_IN}")
        (folder / "codex").chmod(0o755)
        env = {"HOME": str(folder), "PATH": f"{folder}{os.pathsep}{os.defpath}", "TERSELY_WAIT": "60"} | variables
        argv = [sys.executable, "-m", "tersely", "wrap", "codex", "--upstream", upstream]
        self.process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=folder, env=env)
        self.child = json.loads(self.process.stdout.readline())
        self.url = urlsplit(self.child["url"])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate(timeout=60)

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.child["port"], timeout=60)

    def post(self, body, thread="t1", route="/responses", **headers):
        connection = self.connect()
        headers = {"thread-id": thread, "Authorization": "Bearer dummy-credential", "Connection": "close"} | headers
        connection.request("POST", self.url.path + route, body, headers)
        return connection.getresponse()


def request(*outputs, command="pip install ."):
    """A Responses request in which the shell has printed each output."""
    items = [{"type": "message", "role": "user", "content": [{"type": "input_text", "text": "build it"}]}]
    for number, output in enumerate(outputs):
        call = {"call_id": f"call_{number}"}
        arguments = json.dumps({"cmd": command.format(number)})
        items.append(call | {"type": "function_call", "name": "exec_command", "arguments": arguments})
        head = "Chunk ID: 1a\nWall time: 0.1000 seconds\nProcess exited with code 0\nOutput:\n"
        items.append(call | {"type": "function_call_output", "output": head + output})
    return json.dumps({"model": "gpt-5.5", "input": items, "stream": True, "unknown": {"é": [1.5, None]}}).encode()
