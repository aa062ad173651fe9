"""Codex's hooks. They can replace only a direct tool's result; `tersely wrap codex` does the rest."""

import hashlib
import json
import os
import re
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from tersely.catalog.events import Agent, Answer, Compaction, End, Event, HookRequest, Prompt, ToolResult, accept_none
from tersely.catalog.facts import Ageing, Env, Instructions, Reach, Transcripts, UserFolder
from tersely.catalog.host import HOOK_SECONDS, Diagnosis, Host, InstallSite, RegisteredHook, Sample, Status
from tersely.catalog.payloads import agent_of, hook_specific_output, text_of
from tersely.catalog.reading import last_rows, read_settings
from tersely.messages.parts import Call, Json

_MAX_REPLACEMENT_BYTES = 10_000  # Codex cuts a longer replacement
_MAX_MCP_BYTES = 36_000  # and, after the hook, an MCP result that is much longer than this
_END_SECONDS = 3  # the most that it allows a SessionEnd hook
_TRANSCRIPT_TAIL = 2_000_000  # bytes
_RETRY_SECONDS = (0, 0.01, 0.05, 0.2, 0.5)  # Codex writes the transcript while the hook is running
_MIN_CHARS_WORTH_WAITING = 200  # in a shorter output, the marker would use up most of the saving
_CODE_MODE = re.compile(r"gpt-(5\.[6-9]|[6-9]|daybreak)|codex-auto")  # as of the catalog in Codex 0.177
_NOT_APPROVED = "Codex runs no hook until you approve it: start Codex and approve ours in /hooks"


class Codex(Host):
    name = "codex"
    title = "Codex"
    tested = ("0.177.4",)
    folder = UserFolder(".codex", "CODEX_HOME")
    project_folder = ".codex"
    conversation_variable = "CODEX_THREAD_ID"
    hook_file = "hooks.json"
    events = ("UserPromptSubmit", "PostToolUse", "PreCompact", "PostCompact", "SubagentStop", "SessionEnd")
    instructions = Instructions(names=("AGENTS.md",))  # no `skill_folders`: its model is shown no descriptions
    transcripts = Transcripts("Codex", ("sessions/**/*.jsonl", "archived_sessions/**/*.jsonl"))
    reach = Reach(Ageing.ANY_CALL, prompt_tokens=8_500, proxied=True)

    def is_proxied(self, env: Env) -> bool:
        return bool(env.get("TERSELY_WRAPPED"))

    def read(self, request: HookRequest) -> Sequence[Event]:
        """Translate a hook's payload into our events."""
        fields = request.fields
        transcript = fields.get("agent_transcript_path") or fields.get("transcript_path")
        agent = agent_of(request, transcript=transcript)
        match fields["hook_event_name"]:
            case "UserPromptSubmit":
                return [Prompt(agent=agent, text=fields["prompt"], in_step=False)]  # a rewind fires no hook
            case "PostToolUse":
                return [_tool_result(agent, fields, replaceable=not self.is_proxied(request.env))]
            case "PreCompact" | "PostCompact":
                return [Compaction(agent=agent)]
            case "SubagentStop" | "SessionEnd":
                return [End(agent=agent)]
        return []

    def reply(self, request: HookRequest, answer: Answer) -> Json:
        """Give Codex the notice, and the replacement if there is one."""
        reply = hook_specific_output("PostToolUse", answer.notice)
        if answer.replacement is None:
            return reply
        # In PostToolUse, `continue: false` only shows `reason` in place of the result. The turn goes on.
        return reply | {"continue": False, "stopReason": "compressed", "reason": answer.replacement}

    def hook_entry(self, event: str, argv: list[str]) -> Json:
        """Build the usual hook entry, with a timeout that Codex accepts for this event."""
        seconds = _END_SECONDS if event == "SessionEnd" else HOOK_SECONDS
        return super().hook_entry(event, argv) | {"timeout": seconds}

    def sample_payload(self, sample: Sample) -> Json:
        """Build the payload for a failed command, and write the transcript that holds its exit status."""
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

    def findings(self, site: InstallSite, hooks: list[RegisteredHook], *, ageing: bool) -> Iterator[Diagnosis]:
        """Say whether Codex will run our hooks, and what they can compress with the chosen model."""
        user = self.user_folder(site.env)
        config = read_settings(user / "config.toml", site.cwd / self.project_folder / "config.toml")
        if config.get("features", {}).get("hooks") is False:
            yield Diagnosis(Status.PROBLEM, "features.hooks is off, so Codex runs no hook")
        approvals = config.get("hooks", {}).get("state", {})
        if not all(_is_approved(hook, site.folder / self.hook_file, approvals) for hook in hooks):
            yield Diagnosis(Status.PROBLEM, _NOT_APPROVED)
        models = read_settings(user / config.get("model_catalog_json", "models_cache.json"))
        yield _mode_finding(config, models, ageing=ageing)


def _mode_finding(config: Json, models: Json, *, ageing: bool) -> Diagnosis:
    """Say what hooks can compress with the chosen model, and what `wrap` would add."""
    gains = "every result compressed, and old ones aged" if ageing else "every result compressed"
    advice = f"Start Codex with `tersely wrap codex` to have {gains}"
    model = config.get("model")
    if config.get("features", {}).get("code_mode_only") or _uses_code_mode(model, models):
        which = f"The model {model}" if model else "Codex's default model"
        return Diagnosis(Status.WARNING, f"{which} runs commands in code mode, where hooks compress nothing. {advice}")
    text = f"{model} has direct tools, so hooks compress MCP results and commands once they have ended"
    return Diagnosis(Status.OK, f"{text}; in code mode hooks compress nothing. {advice}")


def _tool_result(agent: Agent, fields: Json, *, replaceable: bool) -> ToolResult:
    """Parse the tool result in a PostToolUse payload.

    A result that can't be replaced is returned without text, because its call may still have edited a file.
    """
    call = Call(fields["tool_use_id"], fields["tool_name"], fields["tool_input"])
    if call.name == "Bash":
        call = Call(call.id, "exec_command", call.arguments)  # the name under which tools.toml has its format
    unreplaceable = ToolResult(agent=agent, call=call, text="", fits=accept_none)
    is_code_mode_call = call.id.startswith("exec-")  # its result goes to a script, which expects it unchanged
    if not replaceable or is_code_mode_call:
        return unreplaceable
    response = fields["tool_response"]
    if call.name == "exec_command":
        return _shell_result(agent, call, response)
    text = _mcp_text(response) if call.name.startswith("mcp__") else None
    if text is None or len(json.dumps(text)) > _MAX_MCP_BYTES:
        return unreplaceable
    return ToolResult(agent=agent, call=call, text=text, fits=_is_within_size_limit)


def _mcp_text(response: object) -> str | None:
    """Return the text of an MCP result, or None if the result is an error or has structured content."""
    if not isinstance(response, dict) or response.get("structuredContent") or response.get("isError"):
        return None
    return text_of(response.get("content"))


def _is_within_size_limit(replacement: str) -> bool:
    """Return whether Codex would show a replacement uncut."""
    return len(replacement.encode(errors="replace")) <= _MAX_REPLACEMENT_BYTES


def _shell_result(agent: Agent, call: Call, output: str) -> ToolResult:
    """Return a command's result with Codex's header (wall time and exit code) put in front of the output.

    A replacement overwrites that header, so it has to include it. Only the transcript has the exit code; if it isn't
    found there, the result is marked as not replaceable.
    """
    may_be_recall = "tersely" in call.text  # a failed `tersely show` is short, but gets the original as its result
    worth_waiting = len(output) >= _MIN_CHARS_WORTH_WAITING or may_be_recall
    record = _wait_for_record(agent.transcript, call.id) if worth_waiting else {}
    exit_code = record.get("exit_code")
    if not isinstance(exit_code, int):
        return ToolResult(agent=agent, call=call, text=output, fits=accept_none)
    header = f"Process exited with code {exit_code}\nOutput:\n"
    if duration := record.get("duration"):
        seconds = duration["secs"] + duration["nanos"] / 1e9
        header = f"Wall time: {seconds:.4f} seconds\n{header}"
    return ToolResult(agent=agent, call=call, text=header + output, exit_code=exit_code, fits=_is_within_size_limit)


def _wait_for_record(transcript: str, call_id: str) -> Json:
    """Poll the transcript for the record of a finished command. Return {} if it doesn't appear in time."""
    if not os.path.isfile(transcript):
        return {}
    for pause in _RETRY_SECONDS:
        time.sleep(pause)
        if record := _find_record(transcript, call_id):
            return record
    return {}


def _find_record(transcript: str, call_id: str) -> Json:
    """Return the record of a finished command near the end of the transcript, or {}."""
    quoted_id = json.dumps(call_id).encode()
    for row in last_rows(transcript, _TRANSCRIPT_TAIL):
        if quoted_id in row and b'"item_completed"' in row:  # spares parsing the other rows
            record: Json = json.loads(row)["payload"].get("item", {})
            if record.get("id") == call_id:
                return record
    return {}


def _is_approved(hook: RegisteredHook, file: Path, approvals: Json) -> bool:
    """Return whether the user has approved this hook. Codex keeps a hash of each under its file, event and position."""
    event = re.sub(r"\B([A-Z])", r"_\1", hook.event).lower()  # PostToolUse becomes post_tool_use
    position = f"{event}:{hook.group}:{hook.position}"
    approval = approvals.get(f"{file}:{position}") or approvals.get(f"{file.resolve()}:{position}", {})
    is_trusted = approval.get("trusted_hash") == _hook_hash(event, hook.entry)
    is_disabled = approval.get("enabled") is False
    return is_trusted and not is_disabled


def _hook_hash(event: str, entry: Json) -> str:
    """Compute a hook's hash as Codex does when the user approves it."""
    identity = {"event_name": event, "hooks": [{"async": False, **entry}]}
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return "sha256:" + hashlib.sha256(text.encode()).hexdigest()


def _uses_code_mode(model: str | None, models: Json) -> bool:
    """Return whether a model runs commands from scripts ("code mode").

    `models` is Codex's catalog. A model that it doesn't list is judged by its name.
    """
    if not model:
        return True  # the default model does
    for entry in models.get("models", []):
        if entry.get("slug") == model:
            return str(entry.get("tool_mode")).startswith("code_mode")
    return bool(_CODE_MODE.match(model))


HOST = Codex()
