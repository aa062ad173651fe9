"""A run a line, with the fields of Run and Step. Any other agent's records can be converted to this."""

from __future__ import annotations

from tersely.runs.formats.base import Row
from tersely.runs.records import SHELL, Transcript, text_of


def recognises(row: Row) -> bool:
    return "task" in row and isinstance(row.get("steps"), list)


def add(row: Row, run: Transcript) -> None:
    run.name, run.task = str(row.get("id") or run.name), text_of(row["task"])
    run.context(row.get("prefix", run.task))
    run.parts(_add_step, row["steps"])


def _add_step(step: Row, run: Transcript) -> None:
    if step.get("compacted_before"):
        run.compact()
    run.agent(step.get("thought"))
    tool = step.get("tool") or SHELL
    run.step(
        SHELL if tool.strip().lower() in (SHELL, "bash") else tool,
        step["command"],
        step["output"],
        step.get("exit_code"),
    )
