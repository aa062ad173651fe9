"""Claude Code. Our plugin module does all the work where it may run, and the command hooks do what they can elsewhere.

The module tells the hooks what it is doing through two environment variables.
"""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import ClassVar

from tersely import __version__
from tersely.catalog import claude_results, plugins
from tersely.catalog.events import Agent, Answer, Compaction, End, Event, History, Prompt, Request, ToolResult
from tersely.catalog.facts import Ageing, Folder, Instructions, Reach, Transcripts, user_home
from tersely.catalog.host import (
    HOOK_SECONDS,
    SIGNATURE,
    Finding,
    Host,
    Registered,
    Sample,
    Site,
    Status,
    ageing_finding,
)
from tersely.catalog.payloads import agent_of, specific_output
from tersely.catalog.reading import last_rows, read_settings
from tersely.messages.parts import Json

_MODULE_SERVES = "TERSELY_CLAUDE_SESSION"  # the session whose prompts and results the module takes
_MODULE_AGES = "TERSELY_CLAUDE_AGEING"  # set while it has the host raise a compaction, to put digests in
_PLUGIN = "skills/tersely"  # a folder under skills/ that has a manifest is loaded as a plugin
_TRANSCRIPT_TAIL = 4_000_000
_SHORT_CACHE, _LONG_CACHE = 300, 3600
_MANAGED_FOLDERS = ("/etc/claude-code", "/Library/Application Support/ClaudeCode", "C:/Program Files/ClaudeCode")
_ORGANISATIONS = {"claude_team": "a Team plan", "claude_enterprise": "an Enterprise plan"}
_HOOKS_ALONE = (
    "Hooks alone compress successful commands, searches, fetched pages and MCP results; "
    "failing and background commands and most reads pass through, and nothing is aged"
)


class Claude(Host):
    name = "claude"
    title = "Claude Code"
    tested = ("2.1.358",)
    folder = Folder(".claude", "CLAUDE_CONFIG_DIR")
    project_folder = ".claude"
    project_variable = "CLAUDE_PROJECT_DIR"
    hook_file = "settings.json"
    events = ("UserPromptSubmit", "PostToolUse", "PreCompact", "PostCompact", "SubagentStop", "SessionEnd")
    scripts: ClassVar = {f"{_PLUGIN}/hooks/register.js": ("link.js", "claude.js")}
    instructions = Instructions(
        names=("CLAUDE.md",),
        fallback_names=("AGENTS.md",),
        loads_nested=True,
        skill_folders=(".claude/skills",),
        rules_folder=".claude/rules",
        drops_comments=True,
        traces=("CLAUDE.md", "CLAUDE.local.md"),
    )
    transcripts = Transcripts("Claude Code", ("projects/**/*.jsonl",))
    reach = Reach(Ageing.BETWEEN_TURNS, prompt_tokens=12_000)
    harbor_name = "claude-code"

    def refusal(self, request: Request) -> Json:
        """The host goes on to its own summary if our module fails to answer the compaction that it has asked for."""
        fields = request.fields
        summarises = fields.get("hook_event_name") == "PreCompact" and fields.get("trigger") == "auto"
        if summarises and request.env.get(_MODULE_AGES):
            return {"decision": "block", "reason": "tersely asked to age old results, not for a summary"}
        return {}

    def read(self, request: Request) -> Sequence[Event]:
        if "event" in request.fields:
            events = [_completed(event, request.fields) for event in plugins.read(request.fields)]
            return [_unless_warm(event) for event in events]
        return _read_hook(request)

    def reply(self, request: Request, answer: Answer) -> Json:
        if "event" in request.fields:
            return plugins.reply(request.fields, answer)
        if answer.replacement is None:
            return specific_output("PostToolUse", answer.notice)
        response = claude_results.response_with(request.fields, answer.replacement)
        return specific_output("PostToolUse", answer.notice, updatedToolOutput=response)

    def settings_file(self, site: Site) -> Path:
        """The hook holds paths of this machine, so in a project it goes where Claude Code keeps what is not shared."""
        return site.folder / ("settings.local.json" if site.for_project else self.hook_file)

    def entry(self, event: str, argv: list[str]) -> Json:
        """With `args`, no shell reads the command, so it is the same under bash and PowerShell."""
        return {"type": "command", "command": argv[0], "args": argv[1:], "timeout": HOOK_SECONDS}

    def files(self, site: Site) -> dict[str, str]:
        about = {"name": "tersely", "version": __version__, "description": f"Compresses tool results. {SIGNATURE}."}
        modules = {"description": f"{SIGNATURE}.", "modules": ["./register.js"]}
        return {
            f"{_PLUGIN}/.claude-plugin/plugin.json": json.dumps(about) + "\n",
            f"{_PLUGIN}/hooks/hooks.json": json.dumps(modules) + "\n",
        }

    def allow_rules(self, site: Site) -> list[str]:
        has_powershell = os.name == "nt" or self._variables(site).get("CLAUDE_CODE_USE_POWERSHELL_TOOL")
        tools = ["Bash", "PowerShell"] if has_powershell else ["Bash"]
        return [f"{tool}({site.program} show:*)" for tool in tools]

    def sample(self, sample: Sample) -> Json:
        return {
            "hook_event_name": "PostToolUse",
            "tool_name": "Bash",
            "tool_use_id": "sample",
            "tool_input": {"command": sample.command},
            "tool_response": {"stdout": sample.output, "stderr": "", "interrupted": False},
        }

    def findings(self, site: Site, hooks: list[Registered], *, ageing: bool) -> Iterator[Finding]:
        settings = self._settings(site)
        if settings.get("disableAllHooks"):
            yield Finding(Status.PROBLEM, "disableAllHooks is set, so Claude Code runs no hook")
        elif settings.get("enabledPlugins", {}).get("tersely@skills-dir") is False:
            yield Finding(Status.WARNING, f"the tersely plugin is disabled. {_HOOKS_ALONE}")
        elif guard := self._guard(site):
            yield Finding(
                Status.WARNING,
                f"under {guard}, Claude Code bars our plugin unless an administrator adds it to appendPlugins. "
                f"{_HOOKS_ALONE}",
            )
        else:
            yield Finding(Status.OK, "every tool's result is compressed at first sight")
            yield self._ageing(site, ageing)

    def _ageing(self, site: Site, ageing: bool) -> Finding:
        variables = self._variables(site)
        switched_off = variables.get("DISABLE_AUTO_COMPACT") or variables.get("DISABLE_COMPACT")
        if ageing and (switched_off or (self._state(site) | self._settings(site)).get("autoCompactEnabled") is False):
            return Finding(Status.WARNING, "nothing is aged, because Claude Code's auto-compact is off")
        logged_in = "oauthAccount" in self._state(site) and not variables.get("ANTHROPIC_API_KEY")
        pause = "an hour, as you use a login" if logged_in else "five minutes with an API key"
        return ageing_finding(ageing, f"once the prompt cache is cold (after a pause of {pause})")

    def _guard(self, site: Site) -> str:
        """What puts the session under an organisation's control, if anything."""
        if any(Path(folder, "managed-settings.json").exists() for folder in _MANAGED_FOLDERS):
            return "managed settings"
        return _ORGANISATIONS.get(self._state(site).get("oauthAccount", {}).get("organizationType"), "")

    def _settings(self, site: Site) -> Json:
        project = site.cwd / self.project_folder
        user = self.user_folder(site.env)
        return read_settings(user / self.hook_file, project / self.hook_file, project / "settings.local.json")

    def _state(self, site: Site) -> Json:
        return read_settings(Path(site.env.get("CLAUDE_CONFIG_DIR") or user_home(site.env), ".claude.json"))

    def _variables(self, site: Site) -> Json:
        return {**site.env, **self._settings(site).get("env", {})}


def _read_hook(request: Request) -> list[Event]:
    fields = request.fields
    agent = agent_of(request, project=request.env.get("CLAUDE_PROJECT_DIR"), transcript=fields.get("transcript_path"))
    agent = _with_own_transcript(agent)
    served = request.env.get(_MODULE_SERVES) == agent.session
    match fields["hook_event_name"]:
        case "UserPromptSubmit" if not served and not _is_notification(fields["prompt"]):
            return [Prompt(agent=agent, text=fields["prompt"], in_step=False)]  # no hook tells of a rewind
        case "PostToolUse" if not served:
            result = claude_results.from_hook(agent, fields)
            return [result] if result else []
        case "PreCompact" | "PostCompact" if not request.env.get(_MODULE_AGES):
            return [Compaction(agent=agent)]
        case "SubagentStop" | "SessionEnd":
            return [End(agent=agent)]
    return []


def _is_notification(prompt: str) -> bool:
    return prompt.startswith("<task-notification>")


def _completed(event: Event, fields: Json) -> Event:
    """An event from the module, with what the module can't know."""
    event.agent = _with_own_transcript(event.agent)
    if isinstance(event, ToolResult) and "background" in fields:
        return claude_results.as_background_output(event, fields["background"])
    if isinstance(event, History) and event.idle is None:
        return _resumed(event, now=fields["now"])
    return event


def _unless_warm(event: Event) -> Event:
    """A history can be rewritten only whole here, which never pays on a warm cache."""
    if isinstance(event, History) and (event.idle or 0) < (event.cache_ttl or _LONG_CACHE):
        return Event(agent=event.agent, in_step=event.in_step)
    return event


def _with_own_transcript(agent: Agent) -> Agent:
    if not agent.subagent or not agent.transcript:
        return agent
    name = re.sub(r"[^\w-]", "", agent.subagent)
    return replace(agent, transcript=str(Path(agent.transcript).with_suffix("") / "subagents" / f"agent-{name}.jsonl"))


def _resumed(history: History, *, now: float) -> History:
    """After a resume only the transcript tells of the cache. In doubt, it counts as warm."""
    rows = last_rows(history.agent.transcript, _TRANSCRIPT_TAIL) if os.path.isfile(history.agent.transcript) else []
    candidates = (json.loads(row) for row in rows if b'"usage"' in row)
    replies = [row for row in candidates if row.get("type") == "assistant"]
    if not replies:
        return history
    latest = max(datetime.fromisoformat(row["timestamp"]) for row in replies)
    writes = [row["message"]["usage"].get("cache_creation") or {} for row in replies]
    short = any(write.get("ephemeral_5m_input_tokens") for write in writes)
    long = any(write.get("ephemeral_1h_input_tokens") for write in writes)
    cache_ttl = _SHORT_CACHE if short and not long else _LONG_CACHE
    return replace(history, idle=now - latest.timestamp(), cache_ttl=cache_ttl)


HOST = Claude()
