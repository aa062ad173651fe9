"""OpenHands: the events of the application or of the SDK, alone or as the `history` of an evaluation's row."""

from __future__ import annotations

from tersely.runs.builder import RunBuilder
from tersely.runs.formats.base import Row, UnknownRow, parse_time, start_call_from_response

_RESULT_EVENTS = ("ObservationEvent", "AgentErrorEvent", "UserRejectObservation")
_BOOKKEEPING_EVENTS = (
    *("ConversationStateUpdateEvent", "ConversationErrorEvent", "CondensationRequest", "CondensationSummaryEvent"),
    *("PauseEvent", "TokenEvent", "HookExecutionEvent", "LLMCompletionLogEvent"),
)
_STILL_RUNNING = -1  # as an exit code


def recognises_run(row: Row) -> bool:
    """Return whether the row is a result from an OpenHands evaluation, which holds a whole run."""
    return "history" in row and bool(row.keys() & {"instance_id", "instruction"})


def add_run(row: Row, builder: RunBuilder) -> None:
    """Add all the events in the `history` of an evaluation result."""
    builder.run.id = str(row.get("instance_id") or builder.run.id)
    history = row["history"] or []  # null if the evaluation failed to start
    events = []
    for entry in history:
        if isinstance(entry, list):  # early versions log [action, observation] pairs
            events.extend(entry)
        else:
            events.append(entry)
    builder.add_rows(add_row, events)


def recognises(row: Row) -> bool:
    """Return whether the row is a single event from the OpenHands application or its SDK."""
    return "source" in row and "id" in row and bool(row.keys() & {"action", "observation", "kind"})


def add_row(event: Row, builder: RunBuilder) -> None:
    """Add one event. The SDK's events have a `kind`; the application's have an `action` or an `observation`."""
    builder.time = parse_time(event.get("timestamp"))
    if "kind" in event:
        _add_sdk_event(event, builder)
    elif "action" in event:
        _add_action(event, builder)
    elif "observation" in event:
        _add_observation(event, builder)
    else:
        raise UnknownRow


def _add_observation(event: Row, builder: RunBuilder) -> None:
    """Add an observation that is the result of a tool call. Others, such as changes of state, are ignored."""
    if not builder.is_pending(event.get("cause")):  # `cause` is the id of the action that this answers
        return
    extras = event.get("extras") or {}
    metadata = extras.get("metadata") or extras
    text = extras.get("formatted_output_and_error") or event["content"]
    builder.add_tool_result(event["cause"], text, exit_code=_exit_code(metadata))


def _add_action(event: Row, builder: RunBuilder) -> None:
    """Add an action from the application: a compaction, the system prompt, a message or a tool call."""
    action = event["action"]
    arguments = dict(event["args"])
    if action == "condensation":
        builder.add_compaction(arguments.get("summary"))
    elif action == "system":
        builder.add_input_text(arguments["content"])
    elif action == "message":
        _add_message(event, arguments["content"], builder)
    elif event["source"] == "agent":
        _add_tool_call(event, arguments, builder)


def _add_tool_call(event: Row, arguments: Row, builder: RunBuilder) -> None:
    """Add a model reply that calls a tool. Its text is logged among the tool's arguments, as `thought`."""
    metadata = event.get("tool_call_metadata") or {}
    start_call_from_response(metadata.get("model_response"), builder)
    thought = arguments.pop("thought", None)
    builder.add_model_text(thought)
    if event["action"] == "run":
        builder.add_shell_call(event["id"], arguments["command"])
    else:
        builder.add_tool_call(event["id"], metadata.get("function_name", event["action"]), arguments)


def _add_sdk_event(event: Row, builder: RunBuilder) -> None:
    """Add an event from the SDK. Bookkeeping events are ignored."""
    kind = event["kind"]
    if kind == "SystemPromptEvent":
        builder.add_input_text([event["system_prompt"], event.get("dynamic_context")])
    elif kind == "MessageEvent":
        _add_message(event, event["llm_message"]["content"], builder)
    elif kind == "ActionEvent":
        builder.start_call(event.get("llm_response_id"))
        builder.add_thinking(event.get("reasoning_content"))
        builder.add_model_text(event.get("thought"))
        builder.add_tool_call(event["tool_call_id"], event["tool_name"], event.get("action"))
    elif kind in _RESULT_EVENTS:
        _add_sdk_result(event, builder)
    elif kind == "Condensation":
        builder.add_compaction(event.get("summary"))
    elif kind not in _BOOKKEEPING_EVENTS:
        raise UnknownRow


def _add_sdk_result(event: Row, builder: RunBuilder) -> None:
    """Add the result of a tool call: the tool's output, an error, or the user's reason for rejecting the call."""
    if observation := event.get("observation"):
        output = observation.get("content") or observation.get("output")
        builder.add_tool_result(event["tool_call_id"], output, exit_code=_exit_code(observation))
    else:
        reason = event.get("error") or event.get("rejection_reason")
        builder.add_tool_result(event["tool_call_id"], reason)


def _add_message(event: Row, content: object, builder: RunBuilder) -> None:
    """Add a message as the user's text or the model's, depending on the event's source."""
    if event["source"] == "user":
        builder.add_user_text(content)
    else:
        builder.add_model_text(content)


def _exit_code(fields: Row) -> object:
    """Return the `exit_code` field, or None if it is missing or the command is still running."""
    code = fields.get("exit_code")
    return None if code == _STILL_RUNNING else code
