"""ATIF, the Agent Trajectory Interchange Format that Harbor writes for every agent."""

from __future__ import annotations

from tersely.catalog import all_hosts
from tersely.runs.builder import Transcript, as_object, text_of
from tersely.runs.formats.base import Row, seconds, tokens, usage_of_total

# Harbor's names for the hosts that have a route of their own.
_HOSTS = {host.harbor_name or host.name: host.name for host in all_hosts()}


def recognises(row: Row) -> bool:
    return str(row.get("schema_version")).startswith("ATIF")


def add(row: Row, run: Transcript) -> None:
    """Read a whole trajectory."""
    agent = as_object(row.get("agent"))
    run.run.host = _HOSTS.get(text_of(agent.get("name")), "")
    run.model = text_of(agent.get("model_name"))
    run.parts(_add_step, row["steps"])


def _add_step(step: Row, run: Transcript) -> None:
    """Read one step: a person's message, the system's, or a reply with its tools' results."""
    observation = step.get("observation") or {}
    results = observation.get("results") or []
    if step["source"] == "user":
        run.user(step["message"])
        run.run.task = _without_instructions(run.run.task)
    elif step["source"] == "system":
        is_handoff = any(result.get("subagent_trajectory_ref") for result in results)
        is_compaction = "context_management" in (step.get("extra") or {})
        if is_handoff or is_compaction:
            run.compact()
        run.context(step["message"])
    elif step.get("is_copied_context"):  # its tools ran in the file that this one continues
        run.context(step["message"])
    else:
        _add_reply(step, run)
        _add_tools(step.get("tool_calls") or [], results, run)


def _without_instructions(prompt: str) -> str:
    """The task alone, out of a prompt in which Terminus has put its own instructions around it."""
    _, heading, rest = prompt.partition("Task Description:\n")
    task, _, _ = rest.partition("\n\nCurrent terminal state:")
    return task if heading else prompt


def _add_reply(step: Row, run: Transcript) -> None:
    """Read what the model wrote in a step, and its usage.

    The hosts give each block of a reply a step, and its usage to the first or to them all. So for them, steps with
    the same usage are one reply.
    """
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
    """Pair a step's tool calls with their results. Results that name no call are a screen, or else context."""
    unanswered = {call["tool_call_id"]: call for call in calls}
    for key, call in unanswered.items():
        run.call(key, call["function_name"], call["arguments"])
    unpaired = []
    for result in results:
        key = result.get("source_call_id")
        if unanswered.pop(key, None):
            run.result(key, result.get("content"))
        else:
            unpaired.append(result.get("content"))
    if unpaired and unanswered:
        _add_screen(list(unanswered.values()), text_of(unpaired), run)
    else:
        run.context(unpaired)


def _add_screen(calls: list[Row], screen: str, run: Transcript) -> None:
    """Join a turn's calls into one, with the screen as its result. Terminus types them all, then looks once."""
    typing = [call for call in calls if "keystrokes" in as_object(call["arguments"])]
    last = typing[-1] if typing else calls[-1]
    if len(typing) > 1:
        *earlier_keys, last_keys = [as_object(call["arguments"])["keystrokes"] for call in typing]
        lines = [keys.removesuffix("\n") + "\n" for keys in earlier_keys if keys]
        run.call(last["tool_call_id"], last["function_name"], {"keystrokes": "".join(lines) + last_keys})
    run.result(last["tool_call_id"], screen)
