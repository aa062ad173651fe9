"""Codex's hooks. They can replace only a direct tool's result; `tersely wrap codex` does the rest."""

import hashlib
import json
import os
import re
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from tersely.catalog.events import Agent, Answer, Compaction, End, Event, Prompt, Request, ToolResult, never
from tersely.catalog.facts import Ageing, Env, Folder, Instructions, Reach, Transcripts
from tersely.catalog.host import HOOK_SECONDS, Finding, Host, Registered, Sample, Site, Status
from tersely.catalog.payloads import agent_of, specific_output, text_of
from tersely.catalog.reading import last_rows, read_settings
from tersely.messages.parts import Call, Json

_REPLACEMENT_BYTES = 10_000  # Codex cuts a longer replacement
_SHOWN_BYTES = 36_000  # and, after the hook, an MCP result that is much longer than this
_END_SECONDS = 3  # the most that it allows a SessionEnd hook
_TRANSCRIPT_TAIL = 2_000_000
_PAUSES = (0, 0.01, 0.05, 0.2, 0.5)  # the transcript is written beside the hook, not before it
_WORTH_WAITING = 200  # characters; a marker takes most of what less could save
_CODE_MODE = re.compile(r"gpt-(5\.[6-9]|[6-9]|daybreak)|codex-auto")  # as of the catalog in Codex 0.177


class Codex(Host):
    name = "codex"
    title = "Codex"
    tested = ("0.177.4",)
    folder = Folder(".codex", "CODEX_HOME")
    project_folder = ".codex"
    hook_file = "hooks.json"
    events = ("UserPromptSubmit", "PostToolUse", "PreCompact", "PostCompact", "SubagentStop", "SessionEnd")
    instructions = Instructions(names=("AGENTS.md",))  # no `skill_folders`: its model is shown no descriptions
    transcripts = Transcripts("Codex", ("sessions/**/*.jsonl", "archived_sessions/**/*.jsonl"))
    reach = Reach(Ageing.ANY_CALL, prompt_tokens=8_500, proxied=True)

    def is_proxied(self, env: Env) -> bool:
        return bool(env.get("TERSELY_WRAPPED"))

    def read(self, request: Request) -> Sequence[Event]:
        fields = request.fields
        transcript = fields.get("agent_transcript_path") or fields.get("transcript_path")
        agent = agent_of(request, transcript=transcript)
        match fields["hook_event_name"]:
            case "UserPromptSubmit":
                return [Prompt(agent=agent, text=fields["prompt"], in_step=False)]  # no hook tells of a rewind
            case "PostToolUse":
                return [_result(agent, fields, replaceable=not self.is_proxied(request.env))]
            case "PreCompact" | "PostCompact":
                return [Compaction(agent=agent)]
            case "SubagentStop" | "SessionEnd":
                return [End(agent=agent)]
        return []

    def reply(self, request: Request, answer: Answer) -> Json:
        reply = specific_output("PostToolUse", answer.notice)
        if answer.replacement is None:
            return reply
        # After a tool, `continue: false` only sets the tool's result aside for `reason`. The turn goes on.
        return reply | {"continue": False, "stopReason": "compressed", "reason": answer.replacement}

    def entry(self, event: str, argv: list[str]) -> Json:
        seconds = _END_SECONDS if event == "SessionEnd" else HOOK_SECONDS
        return super().entry(event, argv) | {"timeout": seconds}

    def sample(self, sample: Sample) -> Json:
        transcript = sample.folder / "transcript.jsonl"
        row = {"payload": {"type": "item_completed", "item": {"id": "sample", "exit_code": 1}}}
        transcript.write_text(json.dumps(row) + "\n", encoding="utf-8")
        return {
            "hook_event_name": "PostToolUse",
            "tool_name": "Bash",
            "tool_use_id": "sample",
            "tool_input": {"command": sample.command},
            "tool_response": sample.output,
            "transcript_path": str(transcript),
        }

    def findings(self, site: Site, hooks: list[Registered], *, ageing: bool) -> Iterator[Finding]:
        user = self.user_folder(site.env)
        config = read_settings(user / "config.toml", site.cwd / self.project_folder / "config.toml")
        approvals = config.get("hooks", {}).get("state", {})
        if config.get("features", {}).get("hooks") is False:
            yield Finding(Status.PROBLEM, "features.hooks is off, so Codex runs no hook")
        if not all(_is_approved(hook, site.folder / self.hook_file, approvals) for hook in hooks):
            yield Finding(
                Status.PROBLEM, "Codex runs no hook until you approve it: start Codex and approve ours in /hooks"
            )
        wrap = "Start Codex with `tersely wrap codex`"
        gains = "every result compressed, and old ones aged" if ageing else "every result compressed"
        model = config.get("model")
        catalog = read_settings(user / config.get("model_catalog_json", "models_cache.json"))
        if config.get("features", {}).get("code_mode_only") or _in_code_mode(model, catalog):
            which = f"The model {model}" if model else "Codex's default model"
            text = f"{which} runs commands in code mode, where hooks compress nothing. {wrap} to have {gains}"
            yield Finding(Status.WARNING, text)
        else:
            text = f"{model} has direct tools, so hooks compress MCP results and commands once they have ended"
            yield Finding(Status.OK, f"{text}; in code mode hooks compress nothing. {wrap} to have {gains}")


def _result(agent: Agent, fields: Json, *, replaceable: bool) -> ToolResult:
    call = Call(fields["tool_use_id"], fields["tool_name"], fields["tool_input"])
    if call.name == "Bash":
        call = Call(call.id, "exec_command", call.arguments)  # the name that the model knows, and so the frame
    unseen = ToolResult(agent=agent, call=call, text="", fits=never)  # the call may still have written a file
    if not replaceable or call.id.startswith("exec-"):  # in code mode, a script reads the result
        return unseen
    response = fields["tool_response"]
    if call.name == "exec_command":
        return _shell(agent, call, response)
    text = _mcp_text(response) if call.name.startswith("mcp__") else None
    if text is None or len(json.dumps(text)) > _SHOWN_BYTES:
        return unseen
    return ToolResult(agent=agent, call=call, text=text, fits=_fits)


def _mcp_text(response: object) -> str | None:
    """None where the model is shown more than the text: a structured value, or the news of an error."""
    if not isinstance(response, dict) or response.get("structuredContent") or response.get("isError"):
        return None
    return text_of(response.get("content"))


def _fits(replacement: str) -> bool:
    return len(replacement.encode(errors="replace")) <= _REPLACEMENT_BYTES


def _shell(agent: Agent, call: Call, output: str) -> ToolResult:
    """A replacement erases the host's header, and only the transcript has the exit status to restore it with."""
    worth_waiting = len(output) >= _WORTH_WAITING or "tersely" in call.text
    item = _completed(agent.transcript, call.id) if worth_waiting else {}
    if not isinstance(item.get("exit_code"), int):
        return ToolResult(agent=agent, call=call, text=output, fits=never)
    header = f"Process exited with code {item['exit_code']}\nOutput:\n"
    if took := item.get("duration"):
        header = f"Wall time: {took['secs'] + took['nanos'] / 1e9:.4f} seconds\n{header}"
    return ToolResult(agent=agent, call=call, text=header + output, exit_code=item["exit_code"], fits=_fits)


def _completed(transcript: str, call_id: str) -> Json:
    """The transcript's record of a finished command, or nothing."""
    if not os.path.isfile(transcript):
        return {}
    wanted = json.dumps(call_id).encode()
    for pause in _PAUSES:
        time.sleep(pause)
        for row in last_rows(transcript, _TRANSCRIPT_TAIL):
            if wanted in row and b'"item_completed"' in row:
                item: Json = json.loads(row)["payload"].get("item", {})
                if item.get("id") == call_id:
                    return item
    return {}


def _is_approved(hook: Registered, file: Path, approvals: Json) -> bool:
    """Codex keeps a hash of each approved hook under its file, event and position."""
    event = re.sub(r"\B([A-Z])", r"_\1", hook.event).lower()
    identity = {"event_name": event, "hooks": [{"async": False, **hook.entry}]}
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    position = f"{event}:{hook.group}:{hook.place}"
    stored = approvals.get(f"{file}:{position}") or approvals.get(f"{file.resolve()}:{position}", {})
    digest = "sha256:" + hashlib.sha256(text.encode()).hexdigest()
    return stored.get("trusted_hash") == digest and stored.get("enabled") is not False


def _in_code_mode(model: str | None, catalog: Json) -> bool:
    if not model:
        return True
    for entry in catalog.get("models", []):
        if entry.get("slug") == model:
            return str(entry.get("tool_mode")).startswith("code_mode")
    return bool(_CODE_MODE.match(model))


HOST = Codex()
