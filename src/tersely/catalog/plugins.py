"""What our JavaScript plugins say, which is the same for every host, and how we answer. Their end is in hosts/setup.

Each payload has `event`, `session` and `cwd`, and may have `subagent`, `project`, `transcript`, `in_step` and `usage`.

| `event` | More fields | Reply |
| --- | --- | --- |
| prompt | text | |
| result | id, tool, input, text, is_error, exit_code, saved_at, shown | text |
| history | messages, model, idle, cache_ttl, cold_only | digests, folded, dropped_thinking |
| compaction | | |
| end | others: the `end` payloads of more sessions | |

Each reply also has `ageing`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from tersely.catalog.events import (
    Agent,
    Answer,
    Compaction,
    End,
    Event,
    History,
    HookRequest,
    ModelCall,
    Prompt,
    ToolResult,
    with_notice,
)
from tersely.catalog.host import Diagnosis, Host, InstallSite, RegisteredHook, Status, ageing_finding
from tersely.messages.parts import Call, Json
from tersely.store.events import Usage

_HISTORY_FIELDS = ("messages", "model", "idle", "cache_ttl", "cold_only")


class PluginHost(Host):
    """A host that we reach through a plugin alone."""

    def read(self, request: HookRequest) -> Sequence[Event]:
        return read(request.fields)

    def reply(self, request: HookRequest, answer: Answer) -> Json:
        return reply(request.fields, answer)

    def findings(self, site: InstallSite, hooks: list[RegisteredHook], *, ageing: bool) -> Iterator[Diagnosis]:
        yield Diagnosis(Status.OK, "every tool's result is compressed at first sight")
        yield ageing_finding(ageing, "after a pause, and with `age = true` also when a rewrite pays")


def read(fields: Json) -> list[Event]:
    """Translate a plugin's payload into our events."""
    common = _common_fields(fields)
    match fields["event"]:
        case "prompt":
            return [Prompt(text=fields["text"], **common)]
        case "result":
            return [_tool_result(fields, common)]
        case "history":
            given = {name: fields[name] for name in _HISTORY_FIELDS if name in fields}
            return [History(**given, **common)]
        case "compaction":
            return [Compaction(**common)]
        case "end":
            events: list[Event] = [End(**common)]
            for other in fields.get("others", []):
                events += read(other)
            return events
    return []


def _common_fields(fields: Json) -> dict[str, Any]:
    """Return the arguments that every kind of `Event` takes."""
    agent = Agent(
        session=fields["session"],
        cwd=fields["cwd"],
        project=fields.get("project") or fields["cwd"],
        subagent=fields.get("subagent") or "",
        transcript=fields.get("transcript") or "",
    )
    calls = [ModelCall(call["model"], Usage(**call["tokens"])) for call in fields.get("usage", [])]
    return {"agent": agent, "in_step": fields.get("in_step", False), "model_calls": calls}


def _tool_result(fields: Json, common: dict[str, Any]) -> ToolResult:
    """Build the event for a `result` payload. `common` holds the arguments that all events take."""
    arguments = fields["input"]
    if not isinstance(arguments, dict):  # a free-form tool takes plain text
        arguments = {"input": arguments}
    result = ToolResult(
        call=Call(fields["id"], fields["tool"], arguments),
        text=fields["text"],
        is_error=bool(fields.get("is_error")),
        exit_code=fields.get("exit_code"),
        **common,
    )
    if fields.get("saved_at"):  # the host has cut the text, and saved the whole
        result.load_saved_output(fields["saved_at"], preview=result.text)
        return result
    return replace(result, baseline=fields.get("shown"))  # `shown` is what the host would cut the text to


def reply(fields: Json, answer: Answer) -> Json:
    """Translate our answer to a plugin's payload into the reply that the plugin expects."""
    response: Json = {"ageing": answer.ageing}
    if fields["event"] == "result" and (answer.replacement or answer.notice):
        response["text"] = with_notice(answer.replacement or fields["text"], answer.notice)
    if fields["event"] == "history":
        response["digests"] = dict(answer.digests)
        response["folded"] = list(answer.folded)
        response["dropped_thinking"] = list(answer.dropped_thinking)
    return response
