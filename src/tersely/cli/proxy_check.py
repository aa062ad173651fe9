"""For `doctor`: send one made-up request through the proxy of `wrap`, to a stand-in provider on loopback."""

import json
import os
import subprocess
import sys
import tempfile
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer

from yarl import URL

from tersely.catalog.host import Diagnosis, Status
from tersely.hosts.setup.probe import COMMAND, ERROR, OUTPUT
from tersely.server.codex import Upstream
from tersely.server.proxy import Proxy
from tersely.server.rewrite import Rewriter
from tersely.support.settings import Settings

# The proxy serves only a child process, so one stands in for Codex. It posts its input and prints the reply.
_CHILD = """
import sys, urllib.request as web
request = web.Request(sys.argv[1], sys.stdin.buffer.read(), {"thread-id": "doctor"})
sys.stdout.buffer.write(web.build_opener(web.ProxyHandler({})).open(request).read())
"""
_SECONDS = 60


class _Echo(BaseHTTPRequestHandler):
    """A provider that answers with the request that it got."""

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(HTTPStatus.OK)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """Print nothing."""


def check_proxy() -> Diagnosis:
    """Check that the proxy shortens a sample and keeps its error."""
    os.environ["no_proxy"] = "127.0.0.1"  # or a proxy of the user's would be asked for the stand-in
    try:
        received = _received_by_provider()
    except (OSError, subprocess.SubprocessError) as error:
        return Diagnosis(Status.PROBLEM, f"a request could not pass through the proxy ({type(error).__name__})")
    if ERROR not in received or len(received) >= len(OUTPUT):
        return Diagnosis(Status.PROBLEM, "the proxy compressed nothing")
    return Diagnosis(Status.OK, "the proxy shortened a sample from code mode and kept its error")


def _received_by_provider() -> str:
    """Have a child process post the sample through a proxy, and return what reached the provider."""
    with tempfile.TemporaryDirectory() as scratch, HTTPServer(("127.0.0.1", 0), _Echo) as provider:
        threading.Thread(target=provider.handle_request, daemon=True).start()
        url = URL(f"http://127.0.0.1:{provider.server_port}/v1")
        rewriter = Rewriter(Settings(scratch, env={}), scratch, "tersely")
        with Proxy(Upstream(url, url), rewriter) as proxy:
            argv = [sys.executable, "-I", "-c", _CHILD, f"{proxy.url}/responses"]
            done = subprocess.run(
                argv, input=_sample_request(), capture_output=True, text=True, timeout=_SECONDS, check=True
            )
        rewriter.close()
    return done.stdout


def _sample_request() -> str:
    """Return the body of a Responses request that holds one failed command, run in code mode."""
    script = f"text((await tools.exec_command({{cmd: {json.dumps(COMMAND)}}})).output)"
    printed = f"Script completed\nWall time 1 seconds\nOutput:\n{OUTPUT}"
    call = {"type": "custom_tool_call", "call_id": "sample", "name": "exec", "input": script}
    result = {"type": "custom_tool_call_output", "call_id": "sample", "output": printed}
    return json.dumps({"input": [call, result]})
