"""Claude Code. The plugin does all the work where it is allowed to run. Elsewhere, command hooks do what they can.

The plugin tells the hooks what it is doing through two environment variables.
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

_PLUGIN_SESSION_VARIABLE = "TERSELY_CLAUDE_SESSION"  # the session whose prompts and results the plugin handles
_PLUGIN_IS_AGEING_VARIABLE = "TERSELY_CLAUDE_AGEING"  # set during a compaction that the plugin asked for
_PLUGIN = "skills/tersely"  # a folder under skills/ that has a manifest is loaded as a plugin
_TRANSCRIPT_TAIL_BYTES = 4_000_000
_SHORT_CACHE_SECONDS = 300
_LONG_CACHE_SECONDS = 3600
_MANAGED_FOLDERS = ("/etc/claude-code", "/Library/Application Support/ClaudeCode", "C:/Program Files/ClaudeCode")
_ORGANISATIONS = {"claude_team": "a Team plan", "claude_enterprise": "an Enterprise plan"}
_WITHOUT_PLUGIN = (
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
    conversation_variable = "CLAUDE_CODE_SESSION_ID"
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
        """Block an automatic compaction that the plugin started. Return {} for any other request.

        The plugin ages results by starting a compaction and supplying the new history itself. If it fails to supply
        one, Claude Code would go on to summarise the conversation, which the user never asked for.
        """
        fields = request.fields
        is_auto_compaction = fields.get("hook_event_name") == "PreCompact" and fields.get("trigger") == "auto"
        if is_auto_compaction and request.env.get(_PLUGIN_IS_AGEING_VARIABLE):
            return {"decision": "block", "reason": "tersely asked to age old results, not for a summary"}
        return {}

    def read(self, request: HookRequest) -> Sequence[Event]:
        """Translate a request from the plugin, or from a command hook, into tersely's events."""
        if not _is_from_plugin(request):
            return _read_command_hook(request)
        events = [_with_missing_facts(event, request.fields) for event in plugins.read(request.fields)]
        return [_ignore_if_cache_is_warm(event) for event in events]

    def reply(self, request: HookRequest, answer: Answer) -> Json:
        """Build the reply: in the plugins' format for the plugin, or with the changed tool response for a hook."""
        if _is_from_plugin(request):
            return plugins.reply(request.fields, answer)
        if answer.replacement is None:
            return hook_specific_output("PostToolUse", answer.notice)
        response = claude_results.response_with(request.fields, answer.replacement)
        return hook_specific_output("PostToolUse", answer.notice, updatedToolOutput=response)

    def settings_file(self, site: InstallSite) -> Path:
        """Return the file for the hooks. In a project it is the uncommitted one, since hooks hold local paths."""
        return site.folder / ("settings.local.json" if site.for_project else self.hook_file)

    def hook_entry(self, event: str, argv: list[str]) -> Json:
        """Build the hook's entry. With `args` no shell parses the command, so it works under bash and PowerShell."""
        return {"type": "command", "command": argv[0], "args": argv[1:], "timeout": HOOK_SECONDS}

    def files(self, site: InstallSite) -> dict[str, str]:
        """Return the two manifests that make Claude Code load register.js as a plugin."""
        about = {"name": "tersely", "version": __version__, "description": f"Compresses tool results. {SIGNATURE}."}
        modules = {"description": f"{SIGNATURE}.", "modules": ["./register.js"]}
        return {
            f"{_PLUGIN}/.claude-plugin/plugin.json": json.dumps(about) + "\n",
            f"{_PLUGIN}/hooks/hooks.json": json.dumps(modules) + "\n",
        }

    def allow_rules(self, site: InstallSite) -> list[str]:
        """Return a rule for `tersely show` in each shell that the host offers."""
        has_powershell = os.name == "nt" or self._effective_env(site).get("CLAUDE_CODE_USE_POWERSHELL_TOOL")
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
        """Yield whether the plugin can run with these settings, and so what is compressed and aged."""
        settings = self._merged_settings(site)
        if settings.get("disableAllHooks"):
            yield Diagnosis(Status.PROBLEM, "disableAllHooks is set, so Claude Code runs no hook")
        elif settings.get("enabledPlugins", {}).get("tersely@skills-dir") is False:
            yield Diagnosis(Status.WARNING, f"the tersely plugin is disabled. {_WITHOUT_PLUGIN}")
        elif control := self._organisation_control(site):
            yield Diagnosis(
                Status.WARNING,
                f"under {control}, Claude Code bars our plugin unless an administrator adds it to appendPlugins. "
                f"{_WITHOUT_PLUGIN}",
            )
        else:
            yield Diagnosis(Status.OK, "every tool's result is compressed at first sight")
            yield self._ageing_finding(site, ageing)

    def _ageing_finding(self, site: InstallSite, ageing: bool) -> Diagnosis:
        """Say after how long a pause old results are aged, or why they can't be."""
        if ageing and self._is_auto_compact_off(site):
            return Diagnosis(Status.WARNING, "nothing is aged, because Claude Code's auto-compact is off")
        logged_in = "oauthAccount" in self._app_state(site) and not self._effective_env(site).get("ANTHROPIC_API_KEY")
        pause = "an hour, as you use a login" if logged_in else "five minutes with an API key"
        return ageing_finding(ageing, f"once the prompt cache is cold (after a pause of {pause})")

    def _is_auto_compact_off(self, site: InstallSite) -> bool:
        """Return whether a variable or a setting turns off auto-compact, which ageing depends on."""
        variables = self._effective_env(site)
        if variables.get("DISABLE_AUTO_COMPACT") or variables.get("DISABLE_COMPACT"):
            return True
        settings = self._app_state(site) | self._merged_settings(site)
        return settings.get("autoCompactEnabled") is False

    def _organisation_control(self, site: InstallSite) -> str:
        """Name how an organisation manages this installation, such as "a Team plan". Return "" if none does."""
        if any(Path(folder, "managed-settings.json").exists() for folder in _MANAGED_FOLDERS):
            return "managed settings"
        account = self._app_state(site).get("oauthAccount", {})
        return _ORGANISATIONS.get(account.get("organizationType"), "")

    def _merged_settings(self, site: InstallSite) -> Json:
        """Return the user's settings, overridden by the project's."""
        project = site.cwd / self.project_folder
        user = self.user_folder(site.env)
        return read_settings(user / self.hook_file, project / self.hook_file, project / "settings.local.json")

    def _app_state(self, site: InstallSite) -> Json:
        """Return the contents of .claude.json, where Claude Code keeps the account and some preferences."""
        folder = site.env.get(self.folder.variable) or user_home(site.env)
        return read_settings(Path(folder, ".claude.json"))

    def _effective_env(self, site: InstallSite) -> Json:
        """Return the environment, with the variables that the settings add."""
        added = self._merged_settings(site).get("env")
        return {**site.env, **added} if isinstance(added, dict) else dict(site.env)


def _is_from_plugin(request: HookRequest) -> bool:
    """Return whether tersely's plugin sent the request, and not a command hook."""
    return "event" in request.fields


def _read_command_hook(request: HookRequest) -> list[Event]:
    """Translate a command hook's payload into events, skipping those that the plugin handles itself."""
    fields = request.fields
    project = request.env.get(Claude.project_variable)
    agent = _with_subagent_transcript(agent_of(request, project=project, transcript=fields.get("transcript_path")))
    is_handled_by_plugin = request.env.get(_PLUGIN_SESSION_VARIABLE) == agent.session
    match fields["hook_event_name"]:
        case "UserPromptSubmit" if not is_handled_by_plugin and not _is_notification(fields["prompt"]):
            return [Prompt(agent=agent, text=fields["prompt"], in_step=False)]  # a rewind fires no hook
        case "PostToolUse" if not is_handled_by_plugin:
            result = claude_results.from_hook(agent, fields)
            return [result] if result else []
        case "PreCompact" | "PostCompact" if not request.env.get(_PLUGIN_IS_AGEING_VARIABLE):
            return [Compaction(agent=agent)]
        case "SubagentStop" | "SessionEnd":
            return [End(agent=agent)]
    return []


def _is_notification(prompt: str) -> bool:
    """Return whether Claude Code wrote this prompt to report on a background task."""
    return prompt.startswith("<task-notification>")


def _with_missing_facts(event: Event, fields: Json) -> Event:
    """Complete an event from the plugin with what the plugin can't work out itself.

    That is a subagent's transcript path, the result of a background command, and the idle time after a resume.
    """
    event.agent = _with_subagent_transcript(event.agent)
    if isinstance(event, ToolResult) and "background" in fields:
        return claude_results.as_background_output(event, command=fields["background"])
    if isinstance(event, History) and event.idle is None:
        return _with_cache_timing(event, now=fields["now"])
    return event


def _ignore_if_cache_is_warm(event: Event) -> Event:
    """Replace a History event with a no-op if the prompt cache is still warm. Return other events unchanged.

    Claude Code can rewrite a history only as a whole, which costs more than it saves on a warm cache.
    """
    if not isinstance(event, History):
        return event
    idle = event.idle or 0
    is_warm = idle < (event.cache_ttl or _LONG_CACHE_SECONDS)
    if is_warm:
        return Event(agent=event.agent, in_step=event.in_step)  # the base class triggers no action
    return event


def _with_subagent_transcript(agent: Agent) -> Agent:
    """Point a subagent at its own transcript: PARENT.jsonl becomes PARENT/subagents/agent-ID.jsonl."""
    if not agent.subagent or not agent.transcript:
        return agent
    safe_id = re.sub(r"[^\w-]", "", agent.subagent)  # it goes into a file name
    folder = Path(agent.transcript).with_suffix("") / "subagents"
    return replace(agent, transcript=str(folder / f"agent-{safe_id}.jsonl"))


def _with_cache_timing(history: History, *, now: float) -> History:
    """Return the history with `idle` and `cache_ttl` read from the transcript, the only source after a resume."""
    replies = _recent_replies(history.agent.transcript)
    if not replies:
        return history  # with no idle time, the cache is assumed to be warm
    latest = max(datetime.fromisoformat(reply["timestamp"]) for reply in replies)
    return replace(history, idle=now - latest.timestamp(), cache_ttl=_cache_ttl(replies))


def _recent_replies(transcript: str) -> list[Json]:
    """Return the model's replies near the end of a transcript."""
    if not os.path.isfile(transcript):
        return []
    rows = [json.loads(row) for row in last_rows(transcript, _TRANSCRIPT_TAIL_BYTES) if b'"usage"' in row]
    return [row for row in rows if row.get("type") == "assistant"]


def _cache_ttl(replies: list[Json]) -> int:
    """Return the lifetime in seconds of the cache entries that these replies wrote. In doubt, the longer one."""
    writes = [reply["message"]["usage"].get("cache_creation") or {} for reply in replies]
    wrote_short = any(write.get("ephemeral_5m_input_tokens") for write in writes)
    wrote_long = any(write.get("ephemeral_1h_input_tokens") for write in writes)
    return _SHORT_CACHE_SECONDS if wrote_short and not wrote_long else _LONG_CACHE_SECONDS


HOST = Claude()
