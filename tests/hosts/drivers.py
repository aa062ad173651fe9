"""How to start each real host headless, and what its tools are called."""

import json
import sys
from pathlib import Path

from hosts.rig import Call, Rig, hosts_dir
from hosts.samples import recall_command

MCP_SERVER = Path(__file__).parent / "programs" / "mcp_server.py"
MODEL = "claude-opus-5-5"
# A plugin's first line, so that only the host runs on the faked clock, and not the programs that it starts.
OWN_CLOCK = "delete process.env.LD_PRELOAD\n"


class Driver:
    name = ""
    resume = ("--continue",)
    may_write = ()  # the flags that let the agent write files

    def __init__(self, rig: Rig):
        self.rig = rig
        self.program = hosts_dir() / "bin" / self.name
        self.env = {}  # for the host alone
        self.mcp = [sys.executable, str(MCP_SERVER), str(rig.project)]
        self.prepare()

    def write(self, path, content):
        path = self.rig.home / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))

    def trust(self):
        """Do what the user does to have the host load a project's own settings."""

    def add_subagents(self):
        """Do what the user does to let the agent start subagents."""

    def tersely(self, *args, **options):
        return self.rig.run([sys.executable, "-m", "tersely", *args], **options)

    def results(self, request):
        return request.results

    def recall(self, index):
        """A step that types the command in a result's marker."""
        return lambda request: self.shell(recall_command(self.results(request)[index]))

    def put_in(self):
        self.tersely("init", self.host)

    @property
    def host(self):
        """Its name for `tersely init`."""
        return self.name

    def command(self, prompt, flags):
        return [self.program, *self.arguments(prompt, flags)]

    def path(self, name):
        return str(self.rig.project / name)

    def play(self, *steps, flags=(), prompt="build it"):
        """Run one turn. A step that is a string is a shell command. Returns the results that the model got."""
        self.rig.script(*(self.shell(step) if isinstance(step, str) else step for step in steps))
        self.log = self.rig.run(self.command(prompt, flags), **self.env).stdout
        return self.rig.results


class Claude(Driver):
    name = "claude"
    allowed = "Bash(make:*),Bash(cat:*),Bash(sleep:*),Write,Edit,Read,Grep,Agent,mcp__docs__fetch"
    fork = ("--continue", "--fork-session")

    def prepare(self):
        switches = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY")
        self.rig.env |= dict.fromkeys((*switches, "DISABLE_ERROR_REPORTING"), "1")
        self.rig.env |= {"ANTHROPIC_BASE_URL": self.rig.url, "ANTHROPIC_API_KEY": "dummy"}
        self.rig.env["CLAUDE_CODE_TMPDIR"] = self.rig.env["TMPDIR"]
        self.rig.model.aside = lambda request: not request.body.get("tools")

    def arguments(self, prompt, flags):
        return ["-p", prompt, "--permission-mode", "default", "--allowedTools", self.allowed, *flags]

    def converse(self, *turns, between):
        """Run several turns in one process. Each is a list of steps, and `between` is called before its last reply."""
        ends = self.rig.home / "turns"
        prompt = json.dumps({"type": "user", "message": {"role": "user", "content": "go on"}})
        wait = f'until [ "$(grep -c \'"type":"result"\' {ends})" -ge $n ]; do sleep 0.2; done'
        talk = f"""touch {ends}; for n in $(seq {len(turns)}); do echo '{prompt}'; {wait}; done | "$@" >{ends}"""

        def last(request):
            between()
            return "done"

        self.rig.script(*(step for turn in turns for step in (*turn, last)))
        streams = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
        variables = [f"{name}={value}" for name, value in self.env.items()]
        self.rig.run(["sh", "-c", talk, "sh", "env", *variables, self.program, *self.arguments("", streams)])
        return self.rig.results

    def trust(self):
        self.write(".claude.json", {"projects": {str(self.rig.project): {"hasTrustDialogAccepted": True}}})

    def deny(self, command):
        self.write(".claude/settings.json", {"permissions": {"deny": [f"Bash({command})"]}})

    def shell(self, command):
        return Call("Bash", {"command": command})

    def save(self, path, text):
        return Call("Write", {"file_path": str(path), "content": text})

    def read(self, name):
        return Call("Read", {"file_path": self.path(name)})

    def edit(self, name, old, new):
        return Call("Edit", {"file_path": self.path(name), "old_string": old, "new_string": new})

    def search(self, pattern):
        return Call("Grep", {"pattern": pattern, "output_mode": "content"})

    def subagent(self, prompt):
        return Call("Agent", {"description": "d", "prompt": prompt, "run_in_background": False})

    def add_mcp(self):
        self.write(".claude.json", {"mcpServers": {"docs": {"command": self.mcp[0], "args": self.mcp[1:]}}})
        self.env["ENABLE_TOOL_SEARCH"] = "false"

    def fetch(self, name):
        return Call("mcp__docs__fetch", {"name": name})

    def fake_the_clock(self):
        """Call this before tersely is put in."""
        self.write(".claude/settings.json", {"env": {"LD_PRELOAD": ""}})
        self.env |= self.rig.faked_clock()


class Codex(Driver):
    name = "codex"
    sandbox = "workspace-write"
    approval = ("--dangerously-bypass-hook-trust",)  # stands for the user's approval in /hooks

    def prepare(self, top='model = "gpt-5.5"'):
        self.rig.env["DUMMY_KEY"] = "dummy"
        self.write(
            ".codex/config.toml",
            f"""{top}
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = {{ plugins = false, apps = false }}
model_providers.mock = {{ name = "mock", base_url = "{self.rig.url}/v1", env_key = "DUMMY_KEY" }}
projects."{self.rig.project}".trust_level = "trusted"
""",
        )

    def arguments(self, prompt, flags):
        return ["exec", "--skip-git-repo-check", "-s", self.sandbox, *self.approval, *flags, prompt]

    def approve_hooks(self):
        """Store the hash that Codex itself reports for each hook, as /hooks does."""
        calls = [
            {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}},
            {"method": "initialized"},
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(self.rig.project)]}},
        ]
        self.write("calls", "".join(json.dumps(call) + "\n" for call in calls))
        talk = '(cat ~/calls; until grep -qs currentHash ~/replies; do sleep 0.1; done) | "$0" app-server >~/replies'
        self.rig.run(["sh", "-c", talk, self.program])
        replies = map(json.loads, (self.rig.home / "replies").read_text().splitlines())
        with open(self.rig.home / ".codex/config.toml", "a") as config:
            for hook in next(reply for reply in replies if reply.get("id") == 2)["result"]["data"][0]["hooks"]:
                config.write(f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')

    def deny(self, command):
        self.write(
            ".codex/rules/mine.rules", f'prefix_rule(pattern={json.dumps(command.split())}, decision="forbidden")'
        )

    def shell(self, command):
        return Call("exec_command", {"cmd": command, "yield_time_ms": 30_000})

    def save(self, path, text):
        added = "".join(f"+{line}\n" for line in text.splitlines())
        return Call("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch\n")

    def read(self, name):
        return self.shell(f"cat -n {name}")

    def edit(self, name, old, new):
        return Call("apply_patch", f"*** Begin Patch\n*** Update File: {name}\n@@\n-{old}\n+{new}\n*** End Patch\n")

    def search(self, pattern):
        return self.shell(f"rg -n '{pattern}' .")

    def add_mcp(self):
        server = f"command = {json.dumps(self.mcp[0])}, args = {json.dumps(self.mcp[1:])}"
        self.prepare(f'model = "gpt-5.5"\nmcp_servers.docs = {{ {server}, default_tools_approval_mode = "approve" }}')

    def fetch(self, name):
        return Call("fetch", {"name": name}, namespace="mcp__docs")


class Gemini(Driver):
    name = "gemini"
    may_write = ("--approval-mode", "auto_edit")

    def prepare(self, **more):
        self.rig.env |= {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": self.rig.url}
        self.rig.env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "tools": {"allowed": ["run_shell_command(make)", "run_shell_command(cat)", "read_background_output"]},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        self.write(".gemini/settings.json", settings | more)

    def arguments(self, prompt, flags):
        return ["-m", "gemini-2.5-flash", *flags, "-p", prompt]

    def deny(self, command):
        rule = f'toolName = "run_shell_command"\ncommandPrefix = "{command}"\ndecision = "deny"\npriority = 900'
        self.write(".gemini/policies/mine.toml", f"[[rule]]\n{rule}\n")

    def shell(self, command):
        return Call("run_shell_command", {"command": command})

    def save(self, path, text):
        return Call("write_file", {"file_path": str(path), "content": text})

    def read(self, name):
        return Call("read_file", {"file_path": self.path(name)})

    def edit(self, name, old, new):
        change = {"old_string": old, "new_string": new, "instruction": "rename"}
        return Call("replace", {"file_path": self.path(name), **change})

    def search(self, pattern):
        return Call("grep_search", {"pattern": pattern})

    def add_mcp(self):
        self.prepare(mcpServers={"docs": {"command": self.mcp[0], "args": self.mcp[1:], "trust": True}})

    def fetch(self, name):
        return Call("mcp_docs_fetch", {"name": name})


class OpenCode(Driver):
    name = "opencode"
    host = "opencode"
    fork = ("--continue", "--fork")
    path_key = "filePath"

    def prepare(self, **settings):
        switches = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        self.rig.env |= {f"OPENCODE_DISABLE_{switch}": "1" for switch in switches} | {"npm_config_offline": "true"}
        provider = {
            "options": {"baseURL": self.rig.url + "/v1", "apiKey": "dummy"},
            "models": {MODEL: {"limit": {"context": 200_000, "output": 8000}}},
        }
        settings.setdefault("permission", {"question": "deny"})  # or version 1 changes its tools in a fork
        settings |= {"autoupdate": False, "share": "disabled"}
        settings |= {"model": f"anthropic/{MODEL}", "provider": {"anthropic": provider}}
        self.write(".config/opencode/opencode.json", settings)
        self.rig.model.aside = lambda request: not request.body.get("tools")

    def arguments(self, prompt, flags):
        return ["run", *flags, prompt]

    def deny(self, command):
        self.prepare(permission={"bash": {"*": "allow", command: "deny"}})

    def shell(self, command):
        return Call("bash", {"command": command, "description": "a step"})

    def save(self, path, text):
        return Call("write", {self.path_key: str(path), "content": text})

    def read(self, name):
        return Call("read", {self.path_key: self.path(name)})

    def edit(self, name, old, new):
        return Call("edit", {self.path_key: self.path(name), "oldString": old, "newString": new})

    def search(self, pattern):
        return Call("grep", {"pattern": pattern})

    def subagent(self, prompt):
        return Call("task", {"description": "d", "prompt": prompt, "subagent_type": "general"})

    def add_mcp(self):
        self.prepare(mcp={"docs": {"type": "local", "command": self.mcp}})

    def fetch(self, name):
        return Call("docs_fetch", {"name": name})

    def fake_the_clock(self):
        plugin = 'export default { id: "clock", server: async () => ({}), setup() {} }'
        self.write(".config/opencode/plugins/a-clock.js", OWN_CLOCK + plugin)
        self.env |= self.rig.faked_clock()


class OpenCode2(OpenCode):
    name = "opencode2"
    path_key = "path"

    def arguments(self, prompt, flags):
        return ["run", "--standalone", *flags, prompt]

    def shell(self, command):
        return Call("shell", {"command": command})

    def subagent(self, prompt):
        return Call("subagent", {"description": "d", "prompt": prompt, "agent": "general"})

    def fetch(self, name):
        return Call("execute", {"code": f"return await tools.docs.fetch({{name: {json.dumps(name)}}})"})


class Pi(Driver):
    name = "pi"

    def prepare(self):
        self.rig.env |= {"ANTHROPIC_API_KEY": "dummy", "PI_OFFLINE": "1"}
        self.write(".pi/agent/models.json", {"providers": {"anthropic": {"baseUrl": self.rig.url}}})
        self.rig.model.aside = lambda request: not request.body.get("tools")

    def command(self, prompt, flags):
        node = hosts_dir() / "conda" / "bin" / "node"
        return [node, self.program, "--provider", "anthropic", "--model", MODEL, *flags, "-p", prompt]

    @property
    def fork(self):
        return ("--fork", max(self.rig.home.glob(".pi/agent/sessions/*/*.jsonl")))

    def trust(self):
        self.write(".pi/agent/trust.json", {str(self.rig.project): True})

    def shell(self, command):
        return Call("bash", {"command": command})

    def save(self, path, text):
        return Call("write", {"path": str(path), "content": text})

    def read(self, name):
        return Call("read", {"path": self.path(name)})

    def edit(self, name, old, new):
        return Call("edit", {"path": self.path(name), "edits": [{"oldText": old, "newText": new}]})

    def search(self, pattern):
        return self.shell(f"rg -n '{pattern}' .")

    def add_subagents(self):
        """Install the example extension that pi ships, which runs each subagent in a pi process of its own."""
        example = hosts_dir() / "pi/node_modules/@earendil-works/pi-coding-agent/examples/extensions/subagent"
        for name in ("index.ts", "agents.ts"):
            self.write(f".pi/agent/extensions/subagent/{name}", (example / name).read_text())
        self.write(".pi/agent/agents/scout.md", "---\nname: scout\ndescription: Looks around.\n---\n")

    def subagent(self, prompt):
        return Call("subagent", {"agent": "scout", "task": prompt})

    def add_mcp(self):
        server = {"command": self.mcp[0], "args": self.mcp[1:], "exposure": "direct"}
        self.write(".pi/agent/mcp.json", {"mcpServers": {"docs": server}})

    def fetch(self, name):
        return Call("mcp__docs__fetch", {"name": name})

    def fake_the_clock(self):
        self.write(".pi/agent/extensions/a-clock.js", OWN_CLOCK + "export default () => {}")
        self.env |= self.rig.faked_clock()


DRIVERS = {driver.name: driver for driver in (Claude, Codex, Gemini, OpenCode, OpenCode2, Pi)}
