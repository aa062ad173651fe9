"""ATIF, the Agent Trajectory Interchange Format that Harbor writes for every agent."""

from __future__ import annotations

from tersely.runs.formats.base import Row, seconds, tokens, usage_of_total
from tersely.runs.transcript import Transcript, as_object, text_of

# Harbor's names for the hosts that have a route of their own.
_HOSTS = {"claude-code": "claude", "codex": "codex", "gemini-cli": "gemini", "opencode": "opencode", "pi": "pi"}


def recognises(row: Row) -> bool:
    return str(row.get("schema_version")).startswith("ATIF")


def add(row: Row, run: Transcript) -> None:
    agent = as_object(row.get("agent"))
    run.run.host = _HOSTS.get(text_of(agent.get("name")), "")
    run.model = text_of(agent.get("model_name"))
    run.parts(_add_step, row["steps"])


def _add_step(step: Row, run: Transcript) -> None:
    results = (step.get("observation") or {}).get("results") or []
    if step["source"] == "user":
        run.user(step["message"])
        if "Task Description:\n" in run.run.task:  # Terminus puts the task inside its own instructions
            described = run.run.task.partition("Task Description:\n")[2]
            run.run.task = described.partition("\n\nCurrent terminal state:")[0]
    elif step["source"] == "system":
        handoff = any(result.get("subagent_trajectory_ref") for result in results)
        if handoff or "context_management" in (step.get("extra") or {}):
            run.compact()
        run.context(step["message"])
    elif step.get("is_copied_context"):  # its tools ran in the file that this one continues
        run.context(step["message"])
    else:
        _add_reply(step, run)
        _add_tools(step.get("tool_calls") or [], results, run)


def _add_reply(step: Row, run: Transcript) -> None:
    """Some agents give each block of a reply a step, and its usage to the first of them or to them all."""
    run.time = seconds(step.get("timestamp"))
    run.model = text_of(step.get("model_name")) or run.model
    metrics = as_object(step.get("metrics"))
    usage = usage_of_total(
        total=tokens(metrics, "prompt_tokens"),
        read=tokens(metrics, "cached_tokens"),
        written=tokens(metrics.get("extra"), "cache_creation_input_tokens"),
        output=tokens(metrics, "completion_tokens"),
    )
    if usage.input:
        run.reply(f"{usage.input}+{usage.read}" if run.run.host else None)
        run.used(usage)
    run.think(step.get("reasoning_content"))
    run.agent(step["message"])


def _add_tools(calls: list[Row], results: list[Row], run: Transcript) -> None:
    unanswered = {call["tool_call_id"]: call for call in calls}
    for key, call in unanswered.items():
        run.call(key, call["function_name"], call["arguments"])
    loose = []
    for result in results:
        key = result.get("source_call_id")
        if unanswered.pop(key, None):
            run.result(key, result.get("content"))
        else:
            loose.append(result.get("content"))
    if loose and unanswered:
        _add_screen(list(unanswered.values()), text_of(loose), run)
    else:
        run.context(loose)


def _add_screen(calls: list[Row], screen: str, run: Transcript) -> None:
    """Terminus types all of a turn's commands, then reads the screen once."""
    typing = [call for call in calls if "keystrokes" in as_object(call["arguments"])]
    last = (typing or calls)[-1]
    if len(typing) > 1:
        keys = [as_object(call["arguments"])["keystrokes"] for call in typing]
        lines = [line.removesuffix("\n") + "\n" for line in keys[:-1] if line]
        run.call(last["tool_call_id"], last["function_name"], {"keystrokes": "".join(lines) + keys[-1]})
    run.result(last["tool_call_id"], screen)
