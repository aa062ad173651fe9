"""One module for each agent's way of recording a run."""

from __future__ import annotations

from tersely.runs.formats import atif, claude, codex, gemini, mini, opencode, openhands, pi, plain, swe_agent
from tersely.runs.formats.base import Format, Row

FORMATS = (
    Format("Claude Code", claude.recognises, claude.add_row, "claude", subagent_of=claude.subagent_of),
    Format("Codex", codex.recognises, codex.add_row, "codex"),
    Format("Gemini CLI", gemini.recognises, gemini.add_row, "gemini"),
    Format("OpenCode", opencode.recognises, opencode.add_row, "opencode", row_is_run=True),
    Format("ATIF", atif.recognises, atif.add_row, row_is_run=True),
    Format("mini-swe-agent", mini.recognises, mini.add_row, row_is_run=True),
    Format("SWE-agent", swe_agent.recognises, swe_agent.add_row, row_is_run=True),
    Format("OpenHands", openhands.recognises_run, openhands.add_run, row_is_run=True),
    Format("OpenHands", openhands.recognises, openhands.add_row),
    Format("pi", pi.recognises, pi.add_row, "pi"),
    Format("plain JSONL", plain.recognises, plain.add_row, row_is_run=True),
)

__all__ = ["FORMATS", "Format", "Row"]
