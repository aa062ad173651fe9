"""OpenHands: the events of the application or of the SDK, alone or as the `history` of an evaluation's row."""

from __future__ import annotations

from tersely.runs.formats.base import Row, UnknownRow, tool_call
from tersely.runs.records import SHELL, Transcript

_RESULTS = ("ObservationEvent", "AgentErrorEvent", "UserRejectObservation")
_BOOKKEEPING = (
    *("ConversationStateUpdateEvent", "ConversationErrorEvent", "CondensationRequest", "CondensationSummaryEvent"),
    *("PauseEvent", "TokenEvent", "HookExecutionEvent", "LLMCompletionLogEvent"),
)


def recognises_run(row: Row) -> bool:
    return "history" in row and bool(row.keys() & {"instance_id", "instruction"})


def add_run(row: Row, run: Transcript) -> None:
    run.name = str(row.get("instance_id") or run.name)
    history = row["history"] or []  # null where the evaluation failed to start; pairs in early versions
    run.parts(add, [event for entry in history for event in (entry if isinstance(entry, list) else [entry])])


def recognises(row: Row) -> bool:
    return "source" in row and "id" in row and bool(row.keys() & {"action", "observation", "kind"})


def add(event: Row, run: Transcript) -> None:
    if "kind" in event:
        _add_sdk_event(event, run)
    elif "action" in event:
        _add_action(event, run)
    elif "observation" not in event:
        raise UnknownRow
    elif run.waiting(key := event.get("cause")):
        extras = event.get("extras") or {}
        code = (extras.get("metadata") or extras).get("exit_code")
        run.result(key, extras.get("formatted_output_and_error") or event["content"], _finished(code))


def _add_action(event: Row, run: Transcript) -> None:
    action, arguments = event["action"], dict(event["args"])
    if action == "condensation":
        run.compact(arguments.get("summary"))
    elif action == "system":
        run.context(arguments["content"])
    elif action == "message":
        (run.user if event["source"] == "user" else run.agent)(arguments["content"])
    elif event["source"] == "agent":
        run.agent(arguments.pop("thought", None))
        tool = (event.get("tool_call_metadata") or {}).get("function_name", action)
        run.call(event["id"], *((SHELL, arguments["command"]) if action == "run" else (tool, arguments)))


def _add_sdk_event(event: Row, run: Transcript) -> None:
    kind = event["kind"]
    if kind == "SystemPromptEvent":
        run.context([event["system_prompt"], event.get("dynamic_context")])
    elif kind == "MessageEvent":
        (run.user if event["source"] == "user" else run.agent)(event["llm_message"]["content"])
    elif kind == "ActionEvent":
        run.agent([event.get("reasoning_content"), event.get("thought")])
        run.call(event["tool_call_id"], *tool_call(event["tool_name"], event.get("action") or {}))
    elif kind in _RESULTS:
        seen = event.get("observation") or {"content": event.get("error") or event.get("rejection_reason")}
        run.result(event["tool_call_id"], seen.get("content") or seen.get("output"), _finished(seen.get("exit_code")))
    elif kind == "Condensation":
        run.compact(event.get("summary"))
    elif kind not in _BOOKKEEPING:
        raise UnknownRow


def _finished(code: object) -> object:
    return None if code == -1 else code  # -1 stands for a command that is still running
