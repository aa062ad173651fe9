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
from tersely.catalog.events import Agent, Answer, Compaction, End, Event, History, HookRequest, Prompt, ToolResult
from tersely.catalog.facts import Ageing, Instructions, Reach, Transcripts, UserFolder, user_home
from tersely.catalog.host import (
    HOOK_SECONDS,
    SIGNATURE,
    Diagnosis,
    Host,
    InstallSite,
    RegisteredHook,
    Sample,
    Status,
    ageing_finding,
)
from tersely.catalog.payloads import agent_of, hook_specific_output
from tersely.catalog.reading import last_rows, read_settings
from tersely.messages.parts import Json

_MODULE_SERVES = "TERSELY_CLAUDE_SESSION"  # the session whose prompts and results the module takes
_MODULE_AGES = "TERSELY_CLAUDE_AGEING"  # set while it has the host raise a compaction, to put digests in
_PLUGIN = "skills/tersely"  # a folder under skills/ that has a manifest is loaded as a plugin
_TRANSCRIPT_TAIL = 4_000_000  # bytes
_SHORT_CACHE = 300  # seconds
_LONG_CACHE = 3600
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
    folder = UserFolder(".claude", "CLAUDE_CONFIG_DIR")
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

    def blocking_reply(self, request: HookRequest) -> Json:
        """Block the host's own summary, which follows if the plugin asks for a compaction and then fails to answer."""
        fields = request.fields
        summarises = fields.get("hook_event_name") == "PreCompact" and fields.get("trigger") == "auto"
        if summarises and request.env.get(_MODULE_AGES):
            return {"decision": "block", "reason": "tersely asked to age old results, not for a summary"}
        return {}

    def read(self, request: HookRequest) -> Sequence[Event]:
        """Translate a request of the module's, or of a command hook's, into our events."""
        if not _is_from_module(request):
            return _read_hook(request)
        events = [_with_missing_facts(event, request.fields) for event in plugins.read(request.fields)]
        return [_without_warm_history(event) for event in events]

    def reply(self, request: HookRequest, answer: Answer) -> Json:
        """Answer the module in the plugins' words, or a command hook with the tool's changed record."""
        if _is_from_module(request):
            return plugins.reply(request.fields, answer)
        if answer.replacement is None:
            return hook_specific_output("PostToolUse", answer.notice)
        response = claude_results.response_with(request.fields, answer.replacement)
        return hook_specific_output("PostToolUse", answer.notice, updatedToolOutput=response)

    def settings_file(self, site: InstallSite) -> Path:
        """The file that gets our hooks. In a project it is the unshared one, as they hold paths of this machine."""
        return site.folder / ("settings.local.json" if site.for_project else self.hook_file)

    def hook_entry(self, event: str, argv: list[str]) -> Json:
        """The command hook. With `args` no shell reads it, so it is the same under bash and PowerShell."""
        return {"type": "command", "command": argv[0], "args": argv[1:], "timeout": HOOK_SECONDS}

    def files(self, site: InstallSite) -> dict[str, str]:
        """The two manifests that make our module a plugin."""
        about = {"name": "tersely", "version": __version__, "description": f"Compresses tool results. {SIGNATURE}."}
        modules = {"description": f"{SIGNATURE}.", "modules": ["./register.js"]}
        return {
            f"{_PLUGIN}/.claude-plugin/plugin.json": json.dumps(about) + "\n",
            f"{_PLUGIN}/hooks/hooks.json": json.dumps(modules) + "\n",
        }

    def allow_rules(self, site: InstallSite) -> list[str]:
        """A rule for `tersely show` in each shell that the host offers."""
        has_powershell = os.name == "nt" or self._variables(site).get("CLAUDE_CODE_USE_POWERSHELL_TOOL")
        tools = ["Bash", "PowerShell"] if has_powershell else ["Bash"]
        return [f"{tool}({site.program} show:*)" for tool in tools]

    def sample_payload(self, sample: Sample) -> Json:
        return {
            "hook_event_name": "PostToolUse",
            "tool_name": "Bash",
            "tool_use_id": "sample",
            "tool_input": {"command": sample.command},
            "tool_response": {"stdout": sample.output, "stderr": "", "interrupted": False},
        }

    def findings(self, site: InstallSite, hooks: list[RegisteredHook], *, ageing: bool) -> Iterator[Diagnosis]:
        """Say whether our module may run here, and so whether all is compressed and aged."""
        settings = self._settings(site)
        if settings.get("disableAllHooks"):
            yield Diagnosis(Status.PROBLEM, "disableAllHooks is set, so Claude Code runs no hook")
        elif settings.get("enabledPlugins", {}).get("tersely@skills-dir") is False:
            yield Diagnosis(Status.WARNING, f"the tersely plugin is disabled. {_HOOKS_ALONE}")
        elif control := self._organisation_control(site):
            yield Diagnosis(
                Status.WARNING,
                f"under {control}, Claude Code bars our plugin unless an administrator adds it to appendPlugins. "
                f"{_HOOKS_ALONE}",
            )
        else:
            yield Diagnosis(Status.OK, "every tool's result is compressed at first sight")
            yield self._ageing_finding(site, ageing)

    def _ageing_finding(self, site: InstallSite, ageing: bool) -> Diagnosis:
        """Say after how long a pause old results are aged, or why they can't be."""
        if ageing and self._is_auto_compact_off(site):
            return Diagnosis(Status.WARNING, "nothing is aged, because Claude Code's auto-compact is off")
        logged_in = "oauthAccount" in self._state(site) and not self._variables(site).get("ANTHROPIC_API_KEY")
        pause = "an hour, as you use a login" if logged_in else "five minutes with an API key"
        return ageing_finding(ageing, f"once the prompt cache is cold (after a pause of {pause})")

    def _is_auto_compact_off(self, site: InstallSite) -> bool:
        """Whether a variable or a setting turns off the compaction through which we age."""
        variables = self._variables(site)
        if variables.get("DISABLE_AUTO_COMPACT") or variables.get("DISABLE_COMPACT"):
            return True
        settings = self._state(site) | self._settings(site)
        return settings.get("autoCompactEnabled") is False

    def _organisation_control(self, site: InstallSite) -> str:
        """What puts the session under an organisation's control. Empty if nothing does."""
        if any(Path(folder, "managed-settings.json").exists() for folder in _MANAGED_FOLDERS):
            return "managed settings"
        account = self._state(site).get("oauthAccount", {})
        return _ORGANISATIONS.get(account.get("organizationType"), "")

    def _settings(self, site: InstallSite) -> Json:
        """The user's settings, with the project's laid over them."""
        project = site.cwd / self.project_folder
        user = self.user_folder(site.env)
        return read_settings(user / self.hook_file, project / self.hook_file, project / "settings.local.json")

    def _state(self, site: InstallSite) -> Json:
        """What the host remembers in .claude.json, such as the account."""
        folder = site.env.get(self.folder.variable) or user_home(site.env)
        return read_settings(Path(folder, ".claude.json"))

    def _variables(self, site: InstallSite) -> Json:
        """The environment, with the variables that the settings add."""
        return {**site.env, **self._settings(site).get("env", {})}


def _is_from_module(request: HookRequest) -> bool:
    """Whether our plugin module sent the request, and not a command hook."""
    return "event" in request.fields


def _read_hook(request: HookRequest) -> list[Event]:
    """Translate a command hook's payload, leaving out what our module has already taken."""
    fields = request.fields
    project = request.env.get(Claude.project_variable)
    agent = _with_own_transcript(agent_of(request, project=project, transcript=fields.get("transcript_path")))
    module_serves = request.env.get(_MODULE_SERVES) == agent.session
    match fields["hook_event_name"]:
        case "UserPromptSubmit" if not module_serves and not _is_notification(fields["prompt"]):
            return [Prompt(agent=agent, text=fields["prompt"], in_step=False)]  # no hook tells of a rewind
        case "PostToolUse" if not module_serves:
            result = claude_results.from_hook(agent, fields)
            return [result] if result else []
        case "PreCompact" | "PostCompact" if not request.env.get(_MODULE_AGES):
            return [Compaction(agent=agent)]
        case "SubagentStop" | "SessionEnd":
            return [End(agent=agent)]
    return []


def _is_notification(prompt: str) -> bool:
    """Whether a prompt is the host's news of a background task, and not a person's words."""
    return prompt.startswith("<task-notification>")


def _with_missing_facts(event: Event, fields: Json) -> Event:
    """Add to a plugin's event what the plugin can't work out: a subagent's transcript, a command, or the idle time."""
    event.agent = _with_own_transcript(event.agent)
    if isinstance(event, ToolResult) and "background" in fields:
        return claude_results.as_background_output(event, fields["background"])
    if isinstance(event, History) and event.idle is None:
        return _with_cache_from_transcript(event, now=fields["now"])
    return event


def _without_warm_history(event: Event) -> Event:
    """Turn a history whose cache is warm into an event that asks for nothing. Any other event stays.

    This host can rewrite a history only whole, which never pays on a warm cache.
    """
    if not isinstance(event, History):
        return event
    idle = event.idle or 0
    is_warm = idle < (event.cache_ttl or _LONG_CACHE)
    return Event(agent=event.agent, in_step=event.in_step) if is_warm else event


def _with_own_transcript(agent: Agent) -> Agent:
    """Give a subagent the path of its own transcript, in place of its parent's."""
    if not agent.subagent or not agent.transcript:
        return agent
    name = re.sub(r"[^\w-]", "", agent.subagent)
    folder = Path(agent.transcript).with_suffix("") / "subagents"
    return replace(agent, transcript=str(folder / f"agent-{name}.jsonl"))


def _with_cache_from_transcript(history: History, *, now: float) -> History:
    """Fill in the idle time and the cache's life, which after a resume only the transcript tells."""
    replies = _recent_replies(history.agent.transcript)
    if not replies:
        return history  # it then counts as warm
    latest = max(datetime.fromisoformat(reply["timestamp"]) for reply in replies)
    return replace(history, idle=now - latest.timestamp(), cache_ttl=_cache_life(replies))


def _recent_replies(transcript: str) -> list[Json]:
    """The model's replies near the end of a transcript."""
    if not os.path.isfile(transcript):
        return []
    rows = [json.loads(row) for row in last_rows(transcript, _TRANSCRIPT_TAIL) if b'"usage"' in row]
    return [row for row in rows if row.get("type") == "assistant"]


def _cache_life(replies: list[Json]) -> int:
    """The seconds for which these replies wrote to the cache. In doubt, the longer life."""
    writes = [reply["message"]["usage"].get("cache_creation") or {} for reply in replies]
    wrote_short = any(write.get("ephemeral_5m_input_tokens") for write in writes)
    wrote_long = any(write.get("ephemeral_1h_input_tokens") for write in writes)
    return _SHORT_CACHE if wrote_short and not wrote_long else _LONG_CACHE


HOST = Claude()
