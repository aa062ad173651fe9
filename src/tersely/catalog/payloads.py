"""The parts of a command hook's payload and reply that Claude Code, Codex and Gemini CLI spell alike."""

from typing import Any

from tersely.catalog.events import Agent, HookRequest
from tersely.messages.parts import Json


def agent_of(request: HookRequest, *, project: str | None = None, transcript: str | None = None) -> Agent:
    """Return the agent that a payload is about."""
    fields = request.fields
    cwd = fields.get("cwd") or request.cwd
    return Agent(
        session=fields["session_id"],
        cwd=cwd,
        project=project or cwd,
        subagent=fields.get("agent_id") or "",
        transcript=transcript or "",
    )


def hook_specific_output(event: str, notice: str, **fields: object) -> Json:
    """Build a hook's reply from these fields and a notice for the agent. Return {} if both are empty."""
    if notice:
        fields["additionalContext"] = notice
    if not fields:
        return {}
    return {"hookSpecificOutput": {"hookEventName": event, **fields}}


def text_of(content: Any) -> str | None:
    """Return the text of a string or of a list of text parts. Return None for other content, such as an image."""
    if isinstance(content, str):
        return content
    if isinstance(content, list) and all(isinstance(part, dict) and "text" in part for part in content):
        return "\n".join(part["text"] for part in content)
    return None
