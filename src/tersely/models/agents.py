"""The agent that the user already pays for, as a model: how to start it bare, and how to read its reply."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field

from tersely.models.command import Command
from tersely.models.transport import Reply, Request
from tersely.support.errors import ModelError

_ROLE = "Answer the request with one JSON object. Use no tools."


def _claude(printed: str) -> Reply:
    """The reply in what Claude Code prints: one JSON object with the result and its tokens."""
    result = json.loads(printed)
    if isinstance(result, list):  # with `verbose` set, it prints every message
        result = result[-1]
    usage = result["usage"]
    read = usage["input_tokens"] + usage["cache_creation_input_tokens"] + usage["cache_read_input_tokens"]
    text = str(result["result"])
    return Reply(text, tokens=(read, usage["output_tokens"]), unusable=text if result["is_error"] else "")


def _codex(printed: str) -> Reply:
    """The reply in what Codex prints: an event on each line, with the tokens in the last."""
    events = [json.loads(line) for line in printed.split("\n") if line.startswith("{")]
    items = [event["item"] for event in events if event["type"] == "item.completed"]
    said = [item["text"] for item in items if item["type"] == "agent_message"]
    usage = events[-1]["usage"]
    return Reply(said[-1], tokens=(usage["input_tokens"], usage["output_tokens"]))


def _gemini(printed: str) -> Reply:
    """The reply in what Gemini CLI prints: one JSON object, with tokens for each model that it used."""
    result = json.loads(printed)
    counts = [model["tokens"] for model in result["stats"]["models"].values()]
    read = sum(tokens["prompt"] for tokens in counts)
    total = sum(tokens["total"] for tokens in counts)
    return Reply(result["response"], tokens=(read, total - read))


@dataclass(frozen=True)
class _Recipe:
    """How to start one agent, and how to read what it prints."""

    arguments: tuple[str, ...]
    read: Callable[[str], Reply]
    files: dict[str, str] = field(default_factory=dict)  # for the folder that it starts in
    env: dict[str, str] = field(default_factory=dict)


# The prompt quotes text that nobody has vetted, so each agent runs without tools where it can, or else read-only.
AGENTS = {
    "claude": _Recipe(
        (
            *("-p", "--output-format", "json", "--no-session-persistence"),
            *("--safe-mode", "--strict-mcp-config", "--tools", "", "--system-prompt", _ROLE),
        ),
        _claude,
    ),
    "codex": _Recipe(
        (
            *("exec", "--json", "--ephemeral", "--skip-git-repo-check"),
            *("--sandbox", "read-only", "--disable", "shell_tool", "-c", "model_instructions_file=role.md"),
        ),
        _codex,
        files={"role.md": _ROLE},
    ),
    "gemini": _Recipe(
        ("--output-format", "json", "--skip-trust", "--extensions", "none", "--policy", "no-tools.toml"),
        _gemini,
        files={"role.md": _ROLE, "no-tools.toml": '[[rule]]\ntoolName = "*"\ndecision = "deny"\npriority = 999\n'},
        env={"GEMINI_SYSTEM_MD": "role.md"},
    ),
}


class Agent:
    def __init__(self, program: str, model: str, timeout: float) -> None:
        """Prepare to run the agent `program`. `model` is its own name for one, or empty for its default."""
        self.name = f"{program}:{model}" if model else program
        self._recipe = AGENTS[program]
        words = [program, *self._recipe.arguments]
        if model:
            words.append(f"--model={model}")
        self._command = Command(words, timeout, files=self._recipe.files, env=self._recipe.env)

    def send(self, request: Request) -> Reply:
        """Run the agent on the request, and take its reply out of what it prints."""
        printed = self._command.send(request).text
        try:
            return self._recipe.read(printed)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ModelError(f"its reply is not in the form that tersely knows: {printed[-300:]}") from None
