"""ATIF, the Agent Trajectory Interchange Format that Harbor writes for every agent."""

from __future__ import annotations

from tersely.runs.formats.base import Row, add_result, tool_call
from tersely.runs.records import SHELL, Transcript, text_of


def recognises(row: Row) -> bool:
    return str(row.get("schema_version")).startswith("ATIF")


def add(row: Row, run: Transcript) -> None:
    run.parts(_add_step, row["steps"])


def _add_step(step: Row, run: Transcript) -> None:
    results = (step.get("observation") or {}).get("results") or []
    if step["source"] == "user":
        run.user(step["message"])
        if "Task Description:\n" in run.task:  # Terminus puts the task inside its own instructions
            run.task = run.task.partition("Task Description:\n")[2].partition("\n\nCurrent terminal state:")[0]
    elif step["source"] == "system":
        handoff = any(result.get("subagent_trajectory_ref") for result in results)
        if handoff or "context_management" in (step.get("extra") or {}):
            run.compact()
        run.context(step["message"])
    elif step.get("is_copied_context"):  # its tools ran in the file that this one continues
        run.context(step["message"])
    else:
        run.agent([step.get("reasoning_content"), step["message"]])
        _add_calls(step.get("tool_calls") or [], results, run)


def _add_calls(calls: list[Row], results: list[Row], run: Transcript) -> None:
    unanswered = {call["tool_call_id"]: tool_call(call["function_name"], call["arguments"]) for call in calls}
    loose = []
    for result in results:
        if (key := result.get("source_call_id")) in unanswered:
            run.call(key, *unanswered.pop(key))
            add_result(run, key, result.get("content"))
        else:
            loose.append(result.get("content"))
    if not (loose and unanswered):
        run.context(loose)
        return
    # Terminus types all of a turn's commands, then reads the screen once.
    typed = [command for tool, command in unanswered.values() if tool == SHELL]
    line = "".join(command if command.endswith("\n") else f"{command}\n" for command in typed[:-1] if command)
    run.call(None, *((SHELL, line + typed[-1]) if typed else unanswered.popitem()[1]))
    add_result(run, None, text_of(loose))
