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

_REPLACEMENT_BYTES = 10_000  # Codex cuts a longer replacement
_SHOWN_BYTES = 36_000  # and, after the hook, an MCP result that is much longer than this
_END_SECONDS = 3  # the most that it allows a SessionEnd hook
_TRANSCRIPT_TAIL = 2_000_000  # bytes
_PAUSES = (0, 0.01, 0.05, 0.2, 0.5)  # the transcript is written beside the hook, not before it
_WORTH_WAITING = 200  # characters; a marker takes most of what less could save
_CODE_MODE = re.compile(r"gpt-(5\.[6-9]|[6-9]|daybreak)|codex-auto")  # as of the catalog in Codex 0.177
_NOT_APPROVED = "Codex runs no hook until you approve it: start Codex and approve ours in /hooks"


class Codex(Host):
    name = "codex"
    title = "Codex"
    tested = ("0.177.4",)
    folder = UserFolder(".codex", "CODEX_HOME")
    project_folder = ".codex"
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
                return [Prompt(agent=agent, text=fields["prompt"], in_step=False)]  # no hook tells of a rewind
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
        # After a tool, `continue: false` only sets the tool's result aside for `reason`. The turn goes on.
        return reply | {"continue": False, "stopReason": "compressed", "reason": answer.replacement}

    def hook_entry(self, event: str, argv: list[str]) -> Json:
        """The usual command hook, within the time that Codex allows for the event."""
        seconds = _END_SECONDS if event == "SessionEnd" else HOOK_SECONDS
        return super().hook_entry(event, argv) | {"timeout": seconds}

    def sample_payload(self, sample: Sample) -> Json:
        """The payload for a failed command, and beside it the transcript that holds the exit status."""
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
    """The result in a PostToolUse payload. One that we can't replace has no text, but its call may have edited."""
    call = Call(fields["tool_use_id"], fields["tool_name"], fields["tool_input"])
    if call.name == "Bash":
        call = Call(call.id, "exec_command", call.arguments)  # the name that the model knows, and so the frame
    call_alone = ToolResult(agent=agent, call=call, text="", fits=accept_none)
    read_by_script = call.id.startswith("exec-")  # in code mode
    if not replaceable or read_by_script:
        return call_alone
    response = fields["tool_response"]
    if call.name == "exec_command":
        return _shell_result(agent, call, response)
    text = _mcp_text(response) if call.name.startswith("mcp__") else None
    if text is None or len(json.dumps(text)) > _SHOWN_BYTES:
        return call_alone
    return ToolResult(agent=agent, call=call, text=text, fits=_fits)


def _mcp_text(response: object) -> str | None:
    """The text of an MCP tool's result. None if the model is also shown a structured value or the news of an error."""
    if not isinstance(response, dict) or response.get("structuredContent") or response.get("isError"):
        return None
    return text_of(response.get("content"))


def _fits(replacement: str) -> bool:
    """Whether Codex would show a replacement uncut."""
    return len(replacement.encode(errors="replace")) <= _REPLACEMENT_BYTES


def _shell_result(agent: Agent, call: Call, output: str) -> ToolResult:
    """A command's result under Codex's header, which a replacement would erase and so must bring along.

    Only the transcript has the exit status for that header. Without it, the result is not replaced.
    """
    may_be_recall = "tersely" in call.text
    worth_waiting = len(output) >= _WORTH_WAITING or may_be_recall
    record = _wait_for_record(agent.transcript, call.id) if worth_waiting else {}
    exit_code = record.get("exit_code")
    if not isinstance(exit_code, int):
        return ToolResult(agent=agent, call=call, text=output, fits=accept_none)
    header = f"Process exited with code {exit_code}\nOutput:\n"
    if duration := record.get("duration"):
        seconds = duration["secs"] + duration["nanos"] / 1e9
        header = f"Wall time: {seconds:.4f} seconds\n{header}"
    return ToolResult(agent=agent, call=call, text=header + output, exit_code=exit_code, fits=_fits)


def _wait_for_record(transcript: str, call_id: str) -> Json:
    """Give the transcript a moment to get its record of a finished command. {} if none comes."""
    if not os.path.isfile(transcript):
        return {}
    for pause in _PAUSES:
        time.sleep(pause)
        if record := _find_record(transcript, call_id):
            return record
    return {}


def _find_record(transcript: str, call_id: str) -> Json:
    """The record of a finished command near the end of the transcript, or {}."""
    quoted_id = json.dumps(call_id).encode()
    for row in last_rows(transcript, _TRANSCRIPT_TAIL):
        if quoted_id in row and b'"item_completed"' in row:  # spares parsing the other rows
            record: Json = json.loads(row)["payload"].get("item", {})
            if record.get("id") == call_id:
                return record
    return {}


def _is_approved(hook: RegisteredHook, file: Path, approvals: Json) -> bool:
    """Whether the user has approved this hook. Codex keeps a hash of each under its file, event and position."""
    event = re.sub(r"\B([A-Z])", r"_\1", hook.event).lower()  # PostToolUse becomes post_tool_use
    position = f"{event}:{hook.group}:{hook.place}"
    approval = approvals.get(f"{file}:{position}") or approvals.get(f"{file.resolve()}:{position}", {})
    return approval.get("trusted_hash") == _hook_hash(event, hook.entry) and approval.get("enabled") is not False


def _hook_hash(event: str, entry: Json) -> str:
    """The hash by which Codex knows a hook."""
    identity = {"event_name": event, "hooks": [{"async": False, **entry}]}
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return "sha256:" + hashlib.sha256(text.encode()).hexdigest()


def _uses_code_mode(model: str | None, models: Json) -> bool:
    """Whether a model runs its commands from scripts, by Codex's list of models or else by its name."""
    if not model:
        return True  # the default model does
    for entry in models.get("models", []):
        if entry.get("slug") == model:
            return str(entry.get("tool_mode")).startswith("code_mode")
    return bool(_CODE_MODE.match(model))


HOST = Codex()
