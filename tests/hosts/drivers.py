"""How to start each real host headless, and what its tools are called."""

import json
import sys

from hosts.rig import Call, Rig, hosts_dir
from hosts.samples import recall_command


class Driver:
    name = ""
    may_write = ()  # the flags that let the agent write files

    def __init__(self, rig: Rig):
        self.rig = rig
        self.program = hosts_dir() / "bin" / self.name
        self.prepare()

    def write(self, path, content):
        path = self.rig.home / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))

    def trust(self):
        """Do what the user does to have the host load a project's own settings."""

    def tersely(self, *args, **options):
        return self.rig.run([sys.executable, "-m", "tersely", *args], **options)

    def results(self, request):
        return request.results

    def recall(self, index):
        """A step that types the command in a result's marker."""
        return lambda request: self.shell(recall_command(self.results(request)[index]))

    def put_in(self):
        self.tersely("init", self.name)

    def play(self, *steps, flags=(), prompt="build it"):
        """Run one turn. A step that is a string is a shell command. Returns the results that the model got."""
        self.rig.script(*(self.shell(step) if isinstance(step, str) else step for step in steps))
        self.log = self.rig.run([self.program, *self.arguments(prompt, flags)]).stdout
        return self.rig.results


class Claude(Driver):
    name = "claude"
    allowed = "Bash(make:*),Bash(cat:*),Write,Edit,Read,Agent"

    def prepare(self):
        switches = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY")
        self.rig.env |= dict.fromkeys((*switches, "DISABLE_ERROR_REPORTING"), "1")
        self.rig.env |= {"ANTHROPIC_BASE_URL": self.rig.url, "ANTHROPIC_API_KEY": "dummy"}
        self.rig.env["CLAUDE_CODE_TMPDIR"] = self.rig.env["TMPDIR"]
        self.rig.model.aside = lambda request: not request.body.get("tools")

    def arguments(self, prompt, flags):
        return ["-p", prompt, "--permission-mode", "default", "--allowedTools", self.allowed, *flags]

    def trust(self):
        self.write(".claude.json", {"projects": {str(self.rig.project): {"hasTrustDialogAccepted": True}}})

    def deny(self, command):
        self.write(".claude/settings.json", {"permissions": {"deny": [f"Bash({command})"]}})

    def shell(self, command):
        return Call("Bash", {"command": command})

    def save(self, path, text):
        return Call("Write", {"file_path": str(path), "content": text})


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


class Gemini(Driver):
    name = "gemini"
    may_write = ("--approval-mode", "auto_edit")

    def prepare(self):
        self.rig.env |= {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": self.rig.url}
        self.rig.env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "tools": {"allowed": ["run_shell_command(make)", "run_shell_command(cat)"]},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        self.write(".gemini/settings.json", settings)

    def arguments(self, prompt, flags):
        return ["-m", "gemini-2.5-flash", *flags, "-p", prompt]

    def deny(self, command):
        rule = f'toolName = "run_shell_command"\ncommandPrefix = "{command}"\ndecision = "deny"\npriority = 900'
        self.write(".gemini/policies/mine.toml", f"[[rule]]\n{rule}\n")

    def shell(self, command):
        return Call("run_shell_command", {"command": command})

    def save(self, path, text):
        return Call("write_file", {"file_path": str(path), "content": text})


class OpenCode(Driver):
    name = "opencode"

    def prepare(self, **settings):
        switches = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        self.rig.env |= {f"OPENCODE_DISABLE_{switch}": "1" for switch in switches} | {"npm_config_offline": "true"}
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": self.rig.url + "/v1", "apiKey": "dummy"},
            "models": {"scripted": {"limit": {"context": 100_000, "output": 1000}}},
        }
        settings |= {"autoupdate": False, "share": "disabled", "model": "mock/scripted", "provider": {"mock": provider}}
        self.write(".config/opencode/opencode.json", settings)
        self.rig.model.aside = lambda request: not request.body.get("tools")

    def arguments(self, prompt, flags):
        return ["run", *flags, prompt]

    def deny(self, command):
        self.prepare(permission={"bash": {"*": "allow", command: "deny"}})

    def shell(self, command):
        return Call("bash", {"command": command, "description": "a step"})

    def save(self, path, text):
        return Call("write", {"filePath": str(path), "content": text})


DRIVERS = {driver.name: driver for driver in (Claude, Codex, Gemini, OpenCode)}
