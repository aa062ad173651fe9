"""One module for each agent's way of recording a run."""

from __future__ import annotations

from tersely.runs.formats import atif, claude, codex, gemini, mini, opencode, openhands, pi, plain, swe_agent
from tersely.runs.formats.base import Format, Row

FORMATS = (
    Format("Claude Code", claude.recognises, claude.add, "claude", thread=claude.thread),
    Format("Codex", codex.recognises, codex.add, "codex"),
    Format("Gemini CLI", gemini.recognises, gemini.add, "gemini"),
    Format("OpenCode", opencode.recognises, opencode.add, "opencode", whole=True),
    Format("ATIF", atif.recognises, atif.add, whole=True),
    Format("mini-swe-agent", mini.recognises, mini.add, whole=True),
    Format("SWE-agent", swe_agent.recognises, swe_agent.add, whole=True),
    Format("OpenHands", openhands.recognises_run, openhands.add_run, whole=True),
    Format("OpenHands", openhands.recognises, openhands.add),
    Format("pi", pi.recognises, pi.add, "pi"),
    Format("plain JSONL", plain.recognises, plain.add, whole=True),
)

__all__ = ["FORMATS", "Format", "Row"]
