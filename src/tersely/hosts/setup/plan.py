"""What an installation consists of in each host: entries in one settings file, and files of our own."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from importlib import import_module
from importlib.resources import files
from pathlib import Path

from tersely import __version__
from tersely.hosts.hooks.events import host_module
from tersely.hosts.hooks.hook import starts_hook
from tersely.hosts.setup import launch

NAMES = {"claude": "Claude Code", "codex": "Codex", "gemini": "Gemini CLI", "opencode": "OpenCode"}
SIGNATURE = "Written by `tersely init`"  # a file without it is not ours to change
_SECONDS = 30
RULE_KEYS = ("permissions", "allow")  # in Claude Code's settings
# Not an entry in `tools.allowed`: one shell command there makes Gemini deny all others.
_GEMINI_POLICY = f"""# {SIGNATURE}. It has the priority of an entry in tools.allowed.
[[rule]]
toolName = "run_shell_command"
commandPrefix = "tersely show"
decision = "allow"
priority = 300
"""


@dataclass
class Plan:
    host: str
    folder: Path
    project: bool
    argv: list[str]
    settings: Path | None = None
    hooks: dict[str, dict[str, object]] = field(default_factory=dict)  # by event
    rule: str = ""  # the allow rule for recalls, in the settings
    policy: Path | None = None  # or the one of `files` that holds it
    files: dict[Path, str] = field(default_factory=dict)

    @property
    def command(self) -> str:
        return launch.hook_command(self.host, self.argv)

    def is_our_hook(self, hook: object) -> bool:
        command = hook.get("command") if isinstance(hook, dict) else None
        return isinstance(command, str) and starts_hook(command, self.host)

    def is_our_rule(self, rule: object) -> bool:
        """The rule of any installation, wherever its program was."""
        return isinstance(rule, str) and bool(re.fullmatch(r"(?i)Bash\((.*[/ ])?tersely(\.exe)?'? show:\*\)", rule))


def plan_for(host: str, *, project: bool, program: str | None = None) -> Plan:
    module, program = host_module(host), program or launch.program()
    folder = (Path(module.FOLDER) if project else Path(module.user_folder())).absolute()
    plan = Plan(host, folder, project, launch.hook_argv(host, program, project=project))
    skill = folder / "skills" / "tersely"
    plan.files[skill / "SKILL.md"] = _shipped("skill.md").replace("{tersely}", program)
    if host == "opencode":
        plan.files[folder / module.HOOKS] = _script("opencode.js", plan.argv)
        return plan
    # The hook holds paths of this machine, so in a project it goes where Claude Code keeps what is not shared.
    plan.settings = folder / ("settings.local.json" if host == "claude" and project else module.HOOKS)
    for event in import_module(f"tersely.hosts.hooks.host_{host}").EVENTS:
        seconds = 3 if (host, event) == ("codex", "SessionEnd") else _SECONDS  # the most it allows
        hook = {"type": "command", "command": plan.command, "timeout": seconds * (1000 if host == "gemini" else 1)}
        plan.hooks[event] = {"name": "tersely", **hook} if host == "gemini" else hook
    if host == "gemini" and not project:  # it loads no policy from a project
        plan.policy = folder / "policies" / "tersely.toml"
        plan.files[plan.policy] = _GEMINI_POLICY
    if host == "claude":
        plan.rule = f"Bash({program} show:*)"
        # A folder under skills/ that has a manifest is loaded as a plugin.
        about = {"name": "tersely", "version": __version__, "description": f"Compresses failures. {SIGNATURE}."}
        modules = {"description": f"{SIGNATURE}.", "modules": ["./register.js"]}
        plan.files[skill / ".claude-plugin" / "plugin.json"] = json.dumps(about) + "\n"
        plan.files[skill / "hooks" / "hooks.json"] = json.dumps(modules) + "\n"
        plan.files[skill / "hooks" / "register.js"] = _script("claude.js", plan.argv)
    return plan


def _shipped(name: str) -> str:
    return (files(__package__) / "files" / name).read_text(encoding="utf-8")


def _script(name: str, argv: list[str]) -> str:
    return _shipped(name).replace("const HOOK = []", f"const HOOK = {json.dumps(argv)}", 1)


def argv_in(script: str) -> list[str]:
    """The command that one of our scripts starts."""
    found = re.search(r"(?m)^const HOOK = (\[.*\])\s*$", script)
    try:
        return [str(word) for word in json.loads(found[1])] if found else []
    except ValueError:
        return []
