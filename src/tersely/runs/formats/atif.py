"""ATIF, the Agent Trajectory Interchange Format that Harbor writes for every agent."""

from __future__ import annotations

from tersely.catalog import all_hosts
from tersely.messages.usage import usage_from_total
from tersely.runs.builder import RunBuilder, as_object, text_of
from tersely.runs.formats.base import Row, parse_time, token_count

# Maps Harbor's name for each agent that tersely supports as a host to tersely's name for it.
_HOST_NAMES = {host.harbor_name or host.name: host.name for host in all_hosts()}


def recognises(row: Row) -> bool:
    """Return whether the row is an ATIF trajectory."""
    return str(row.get("schema_version")).startswith("ATIF")


def add_row(row: Row, builder: RunBuilder) -> None:
    """Add a whole trajectory to the run."""
    agent = as_object(row.get("agent"))
    builder.run.host = _HOST_NAMES.get(text_of(agent.get("name")), "")
    builder.model = text_of(agent.get("model_name"))
    builder.add_rows(_add_step, row["steps"])


def _add_step(step: Row, builder: RunBuilder) -> None:
    """Add one step: a user message, a system message, or a model reply with its tool results."""
    observation = step.get("observation") or {}
    results = observation.get("results") or []
    if step["source"] == "user":
        builder.add_user_text(step["message"])
        builder.run.task = _task_in_prompt(builder.run.task)
    elif step["source"] == "system":
        if _drops_history(step, results):
            builder.add_compaction()
        builder.add_input_text(step["message"])
    elif step.get("is_copied_context"):  # a reply copied from an earlier trajectory, so not a new model call
        builder.add_input_text(step["message"])
    else:
        _add_reply(step, builder)
        _add_tools(step.get("tool_calls") or [], results, builder)


def _drops_history(step: Row, results: list[Row]) -> bool:
    """Return whether a system step compacts the history, or hands the task over to an agent with a fresh one."""
    is_handoff = any(result.get("subagent_trajectory_ref") for result in results)
    is_compaction = "context_management" in (step.get("extra") or {})
    return is_handoff or is_compaction


def _task_in_prompt(prompt: str) -> str:
    """Extract the task from a prompt of the Terminus agent. Any other prompt is returned unchanged."""
    _, heading, rest = prompt.partition("Task Description:\n")
    task, _, _ = rest.partition("\n\nCurrent terminal state:")
    return task if heading else prompt


def _add_reply(step: Row, builder: RunBuilder) -> None:
    """Add a step's thinking and text. A step with token usage starts a model call; one without continues the reply."""
    builder.time = parse_time(step.get("timestamp"))
    builder.model = text_of(step.get("model_name")) or builder.model
    metrics = as_object(step.get("metrics"))
    usage = usage_from_total(
        total_input=token_count(metrics, "prompt_tokens"),
        read=token_count(metrics, "cached_tokens"),
        written=token_count(metrics.get("extra"), "cache_creation_input_tokens"),
        output=token_count(metrics, "completion_tokens"),
    )
    if usage.input:
        # Hosts such as Claude Code split one reply into several steps, and may repeat its usage in each.
        # An id made from the usage joins those steps into one call.
        call_id = f"{usage.input}+{usage.read}" if builder.run.host else None
        call = builder.start_call(call_id)
        call.set_usage(usage)
    builder.add_thinking(step.get("reasoning_content"))
    builder.add_model_text(step["message"])


def _add_tools(calls: list[Row], results: list[Row], builder: RunBuilder) -> None:
    """Add a step's tool calls, and pair each with the result that has its id."""
    unanswered_calls = {call["tool_call_id"]: call for call in calls}
    for call_id, call in unanswered_calls.items():
        builder.add_tool_call(call_id, call["function_name"], call["arguments"])

    unpaired_results = []
    for result in results:
        call_id = result.get("source_call_id")
        if call_id in unanswered_calls:
            del unanswered_calls[call_id]
            builder.add_tool_result(call_id, result.get("content"))
        else:
            unpaired_results.append(result.get("content"))

    # The Terminus agent gives its results no id: it makes all its calls, then captures the terminal screen once.
    if unpaired_results and unanswered_calls:
        _add_screen(list(unanswered_calls.values()), text_of(unpaired_results), builder)
    else:
        builder.add_input_text(unpaired_results)


def _add_screen(calls: list[Row], screen: str, builder: RunBuilder) -> None:
    """Add a terminal screen as the single result of several calls. The calls that typed keys are merged into one."""
    typing_calls = [call for call in calls if "keystrokes" in as_object(call["arguments"])]
    last_call = typing_calls[-1] if typing_calls else calls[-1]
    call_id = last_call["tool_call_id"]
    if len(typing_calls) > 1:
        # Adding a call under the same id replaces the last call with the merged one.
        builder.add_tool_call(call_id, last_call["function_name"], {"keystrokes": _join_keystrokes(typing_calls)})
    builder.add_tool_result(call_id, screen)


def _join_keystrokes(calls: list[Row]) -> str:
    """Return all the keys that the calls typed, with each call's keys starting on a new line."""
    *earlier_keys, last_keys = [as_object(call["arguments"])["keystrokes"] for call in calls]
    lines = [keys.removesuffix("\n") + "\n" for keys in earlier_keys if keys]
    return "".join([*lines, last_keys])
