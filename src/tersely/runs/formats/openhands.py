"""OpenHands: the events of the application or of the SDK, alone or as the `history` of an evaluation's row."""

from __future__ import annotations

from tersely.runs.builder import Transcript
from tersely.runs.formats.base import Row, UnknownRow, add_response, seconds

_RESULTS = ("ObservationEvent", "AgentErrorEvent", "UserRejectObservation")
_BOOKKEEPING = (
    *("ConversationStateUpdateEvent", "ConversationErrorEvent", "CondensationRequest", "CondensationSummaryEvent"),
    *("PauseEvent", "TokenEvent", "HookExecutionEvent", "LLMCompletionLogEvent"),
)
_STILL_RUNNING = -1  # as an exit code


def recognises_run(row: Row) -> bool:
    """Whether the row is an evaluation's, which holds a whole run."""
    return "history" in row and bool(row.keys() & {"instance_id", "instruction"})


def add_run(row: Row, run: Transcript) -> None:
    """Read the events in an evaluation's row."""
    run.run.id = str(row.get("instance_id") or run.run.id)
    events = []
    for entry in row["history"] or []:  # null where the evaluation failed to start
        events += entry if isinstance(entry, list) else [entry]  # early versions pair each action with its result
    run.parts(add, events)


def recognises(row: Row) -> bool:
    """Whether the row is one event, of the application or of the SDK."""
    return "source" in row and "id" in row and bool(row.keys() & {"action", "observation", "kind"})


def add(event: Row, run: Transcript) -> None:
    """Read one event: the SDK's has a `kind`, and the application's is an action or an observation."""
    run.time = seconds(event.get("timestamp"))
    if "kind" in event:
        _add_sdk_event(event, run)
    elif "action" in event:
        _add_action(event, run)
    elif "observation" in event:
        _add_observation(event, run)
    else:
        raise UnknownRow


def _add_observation(event: Row, run: Transcript) -> None:
    """Read the result of a tool call. Other observations, such as changes of state, are passed over."""
    if not run.waits_for(event.get("cause")):
        return
    extras = event.get("extras") or {}
    metadata = extras.get("metadata") or extras
    text = extras.get("formatted_output_and_error") or event["content"]
    run.result(event["cause"], text, exit_code=_exit_code(metadata))


def _add_action(event: Row, run: Transcript) -> None:
    """Read an action of the application: a compaction, the system prompt, a message or a tool call."""
    action = event["action"]
    arguments = dict(event["args"])
    if action == "condensation":
        run.compact(arguments.get("summary"))
    elif action == "system":
        run.context(arguments["content"])
    elif action == "message":
        _add_message(event, arguments["content"], run)
    elif event["source"] == "agent":
        _add_tool_call(event, arguments, run)


def _add_tool_call(event: Row, arguments: Row, run: Transcript) -> None:
    """Read a reply that calls a tool. The model's words are among the arguments, as `thought`."""
    metadata = event.get("tool_call_metadata") or {}
    add_response(metadata.get("model_response"), run)
    run.agent(arguments.pop("thought", None))
    if event["action"] == "run":
        run.shell(event["id"], arguments["command"])
    else:
        run.call(event["id"], metadata.get("function_name", event["action"]), arguments)


def _add_sdk_event(event: Row, run: Transcript) -> None:
    """Read an event of the SDK, by its kind."""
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
        _add_sdk_result(event, run)
    elif kind == "Condensation":
        run.compact(event.get("summary"))
    elif kind not in _BOOKKEEPING:
        raise UnknownRow


def _add_sdk_result(event: Row, run: Transcript) -> None:
    """Read what a tool call led to: the tool's output, an error, or the user's refusal."""
    observation = event.get("observation") or {"content": event.get("error") or event.get("rejection_reason")}
    text = observation.get("content") or observation.get("output")
    run.result(event["tool_call_id"], text, exit_code=_exit_code(observation))


def _add_message(event: Row, content: object, run: Transcript) -> None:
    """Read a message as a person's words or the model's."""
    if event["source"] == "user":
        run.user(content)
    else:
        run.agent(content)


def _exit_code(fields: Row) -> object:
    """The exit code among these fields. None for a command that is still running."""
    code = fields.get("exit_code")
    return None if code == _STILL_RUNNING else code
