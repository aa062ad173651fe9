"""OpenHands: the events of the application or of the SDK, alone or as the `history` of an evaluation's row."""

from __future__ import annotations

from tersely.runs.formats.base import Row, UnknownRow, add_response, seconds
from tersely.runs.transcript import Transcript

_RESULTS = ("ObservationEvent", "AgentErrorEvent", "UserRejectObservation")
_BOOKKEEPING = (
    *("ConversationStateUpdateEvent", "ConversationErrorEvent", "CondensationRequest", "CondensationSummaryEvent"),
    *("PauseEvent", "TokenEvent", "HookExecutionEvent", "LLMCompletionLogEvent"),
)
_STILL_RUNNING = -1  # as an exit code


def recognises_run(row: Row) -> bool:
    return "history" in row and bool(row.keys() & {"instance_id", "instruction"})


def add_run(row: Row, run: Transcript) -> None:
    run.run.id = str(row.get("instance_id") or run.run.id)
    history = row["history"] or []  # null where the evaluation failed to start; pairs in early versions
    run.parts(add, [event for entry in history for event in (entry if isinstance(entry, list) else [entry])])


def recognises(row: Row) -> bool:
    return "source" in row and "id" in row and bool(row.keys() & {"action", "observation", "kind"})


def add(event: Row, run: Transcript) -> None:
    run.time = seconds(event.get("timestamp"))
    if "kind" in event:
        _add_sdk_event(event, run)
    elif "action" in event:
        _add_action(event, run)
    elif "observation" not in event:
        raise UnknownRow
    elif run.waits_for(event.get("cause")):
        extras = event.get("extras") or {}
        code = (extras.get("metadata") or extras).get("exit_code")
        text = extras.get("formatted_output_and_error") or event["content"]
        run.result(event["cause"], text, exit_code=_finished(code))


def _add_action(event: Row, run: Transcript) -> None:
    action = event["action"]
    arguments = dict(event["args"])
    if action == "condensation":
        run.compact(arguments.get("summary"))
    elif action == "system":
        run.context(arguments["content"])
    elif action == "message":
        _add_message(event, arguments["content"], run)
    elif event["source"] == "agent":
        metadata = event.get("tool_call_metadata") or {}
        add_response(metadata.get("model_response"), run)
        run.agent(arguments.pop("thought", None))
        if action == "run":
            run.shell(event["id"], arguments["command"])
        else:
            run.call(event["id"], metadata.get("function_name", action), arguments)


def _add_sdk_event(event: Row, run: Transcript) -> None:
    kind = event["kind"]
    if kind == "SystemPromptEvent":
        run.context([event["system_prompt"], event.get("dynamic_context")])
    elif kind == "MessageEvent":
        _add_message(event, event["llm_message"]["content"], run)
    elif kind == "ActionEvent":
        run.reply(event.get("llm_response_id"))
        run.think(event.get("reasoning_content"))
        run.agent(event.get("thought"))
        run.call(event["tool_call_id"], event["tool_name"], event.get("action"))
    elif kind in _RESULTS:
        seen = event.get("observation") or {"content": event.get("error") or event.get("rejection_reason")}
        text = seen.get("content") or seen.get("output")
        run.result(event["tool_call_id"], text, exit_code=_finished(seen.get("exit_code")))
    elif kind == "Condensation":
        run.compact(event.get("summary"))
    elif kind not in _BOOKKEEPING:
        raise UnknownRow


def _add_message(event: Row, content: object, run: Transcript) -> None:
    if event["source"] == "user":
        run.user(content)
    else:
        run.agent(content)


def _finished(code: object) -> object:
    return None if code == _STILL_RUNNING else code
