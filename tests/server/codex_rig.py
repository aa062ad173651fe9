"""The real Codex under `tersely wrap`, in the rig, against a server that speaks as OpenAI's does."""

import base64
import json
import re
import sys
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler

import zstandard
from hosts.rig import Call, Request, hosts_dir
from server.openai_rules import Rules

# Starts the CLI as if `later` seconds had passed, and with a `prepare` that raises if it is `broken`.
LAUNCHER = """
import sys, time
later, broken = float(sys.argv[1]), sys.argv[2] == "True"
now = time.time
time.time = lambda: now() + later
from tersely import Session
from tersely.cli import main
if broken:
    Session.prepare = lambda *_, **__: 1 / 0
sys.exit(main(sys.argv[3:]))
"""
MCP_SERVER = """
import json, sys
for line in sys.stdin:
    call = json.loads(line)
    tool = {"name": "fetch", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "notes", "version": "1"}},
        "tools/list": {"tools": [tool]},
        "tools/call": {"content": [{"type": "text", "text": open(sys.argv[1]).read()}]},
    }
    if "id" in call:
        print(json.dumps({"jsonrpc": "2.0", "id": call["id"], "result": results.get(call["method"], {})}), flush=True)
"""


@dataclass
class Sent(Request):
    headers: dict | None = None

    @property
    def items(self):
        return self.body["input"]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self._reply(self.server.codex.catalogue(), "application/json")

    def do_POST(self):
        data = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-Encoding"] == "zstd":
            data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
        request = Sent(self.path, json.loads(data), {name.lower(): value for name, value in self.headers.items()})
        codex = self.server.codex
        codex.rejected += codex.rules.faults(request.items)
        is_subagent = "x-codex-parent-thread-id" in request.headers
        step = codex.subagent(request) if is_subagent else self.server.answer(request)
        number = next(self.server.ids)
        usage = {"input_tokens": getattr(step, "used", 10), "output_tokens": 1, "total_tokens": 1}
        usage["total_tokens"] += usage["input_tokens"]
        items = codex.rules.reply(_item(step, number), number)
        events = [
            {"type": "response.created", "response": {"id": f"resp_{number}"}},
            *({"type": "response.output_item.done", "item": item} for item in items),
            {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}},
        ]
        self._reply("".join(f"data: {json.dumps(event)}\n\n" for event in events), "text/event-stream")

    def _reply(self, text, kind):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _item(step, number):
    if not isinstance(step, Call):
        return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step}]}
    namespace, _, name = step.name.rpartition(".")
    call = {"call_id": f"call_{number}", "name": name} | ({"namespace": namespace} if namespace else {})
    if isinstance(step.arguments, str):
        return call | {"type": "custom_tool_call", "input": step.arguments}
    return call | {"type": "function_call", "arguments": json.dumps(step.arguments)}


class WrappedCodex:
    def __init__(self, rig, *, code_mode=True, account="provider"):
        self.rig = rig
        self.code_mode = code_mode
        self.rules = Rules()
        self.rejected = []  # what a provider would have answered with 400
        self.subagent = lambda request: "done"
        self.options = []  # for wrap
        rig.model.RequestHandlerClass = _Handler
        rig.model.codex = self
        rig.env |= {"PATH": f"{hosts_dir() / 'bin'}:{rig.env['PATH']}", "DUMMY_KEY": "dummy-credential"}
        rig.env["TERSELY_WAIT"] = "60"
        self.config = rig.home / ".codex/config.toml"
        self.config.parent.mkdir()
        self.config.write_text(
            "check_for_update_on_startup = false\nanalytics.enabled = false\nfeedback.enabled = false\n"
            f'features = {{ plugins = false, apps = false }}\nprojects."{rig.project}".trust_level = "trusted"\n'
        )
        if not code_mode:
            self.configure('model = "gpt-5.5"')
        self._catalogue = rig.run(["sh", "-c", "codex debug models --bundled 2>/dev/null"]).stdout
        self._sign_in(account)

    def _sign_in(self, account):
        if account == "provider":
            self.configure('model_provider = "mock"')
            table = f'name = "mock", base_url = "{self.rig.url}/v1", env_key = "DUMMY_KEY"'
            return self.configure(f"model_providers.mock = {{ {table} }}")
        auth = {"auth_mode": "apikey", "OPENAI_API_KEY": "dummy-credential"}
        self.options = ["--upstream", f"{self.rig.url}/v1"]
        if account == "login":
            plan = {"chatgpt_plan_type": "plus", "chatgpt_account_id": "1", "chatgpt_user_id": "1"}
            claims = json.dumps({"exp": 4102444800, "https://api.openai.com/auth": plan})
            token = f"e30.{base64.urlsafe_b64encode(claims.encode()).decode().rstrip('=')}.dummy-credential"
            tokens = {"id_token": token, "access_token": token, "refresh_token": "dummy", "account_id": "1"}
            auth = {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2099-01-01T00:00:00Z"}
            self.options = ["--upstream", f"{self.rig.url}/backend-api/codex"]
        return self.config.with_name("auth.json").write_text(json.dumps(auth))

    def configure(self, line):
        self.config.write_text(f"{line}\n{self.config.read_text()}")

    def add_mcp_server(self, path):
        arguments = json.dumps(["-c", MCP_SERVER, str(path)])
        self.configure(f'mcp_servers.notes = {{ command = "{sys.executable}", args = {arguments}, required = true }}')

    def catalogue(self):
        return self._catalogue

    def tool(self, name, arguments):
        if self.code_mode:
            return Call("exec", f"text(await tools.{name.replace('.', '__')}({json.dumps(arguments)}))")
        return Call(name, arguments)

    def shell(self, command, wait=30_000):
        return self.tool("exec_command", {"cmd": command, "yield_time_ms": wait})

    def play(self, *steps, command=(), flags=(), later=0, broken=False):
        """Run one turn, in which a string is a shell command. Returns the results that the model got."""
        self.rig.script(*(self.shell(step) if isinstance(step, str) else step for step in steps))
        arguments = ["exec", "-s", "workspace-write", *flags, *command, "--skip-git-repo-check", "build it"]
        wrap = ["wrap", "codex", *self.options, "--", *arguments]
        self.log = self.rig.run([sys.executable, "-c", LAUNCHER, later, broken, *wrap]).stdout
        self.thread = re.search(r"session id: (\S+)", self.log)[1]
        assert not self.rejected
        return self.rig.results


def printed(result):
    """What the shell printed, out of a direct tool's result or a script's."""
    text = result.partition("Output:\n")[2]
    return json.loads(text)["output"] if text.startswith('{"chunk_id"') else text
