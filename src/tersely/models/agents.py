"""The agent that the user already pays for, as a model: how to start it bare, and how to read its reply."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from tersely.models.command import OWN_FOLDER, Command
from tersely.models.transport import Reply, Request
from tersely.support.errors import ModelError

_ROLE = "Answer the request with one JSON object. Use no tools."
_CODEX_TOOL_FEATURES = (
    "shell_tool",
    "view_image",
    "apps",
    "plugins",
    "browser_use",
    "computer_use",
    "image_generation",
)


def _parse_claude(printed: str) -> Reply:
    """Return the reply in what Claude Code prints: one JSON object with the result and its tokens."""
    result = json.loads(printed)
    if isinstance(result, list):  # with `verbose` set, it prints every message
        result = result[-1]
    usage = result["usage"]
    input_tokens = usage["input_tokens"] + usage["cache_creation_input_tokens"] + usage["cache_read_input_tokens"]
    text = str(result["result"])
    error_message = text if result["is_error"] else ""
    return Reply(text, tokens=(input_tokens, usage["output_tokens"]), unusable=error_message)


def _parse_codex(printed: str) -> Reply:
    """Return the reply in what Codex prints: an event on each line, with the tokens in the last."""
    events = [json.loads(line) for line in printed.split("\n") if line.startswith("{")]
    items = [event["item"] for event in events if event["type"] == "item.completed"]
    messages = [item["text"] for item in items if item["type"] == "agent_message"]
    usage = events[-1]["usage"]
    return Reply(messages[-1], tokens=(usage["input_tokens"], usage["output_tokens"]))


def _parse_gemini(printed: str) -> Reply:
    """Return the reply in what Gemini CLI prints: one JSON object, with tokens for each model that it used."""
    result = json.loads(printed)
    counts = [model["tokens"] for model in result["stats"]["models"].values()]
    input_tokens = sum(tokens["prompt"] for tokens in counts)
    total = sum(tokens["total"] for tokens in counts)
    return Reply(result["response"], tokens=(input_tokens, total - input_tokens))


def _arguments_to_disable_codex_mcp(timeout: float) -> list[str]:
    """Return Codex arguments that disable each of the user's MCP servers. Codex has no single switch for that."""
    printed = Command(["codex", "mcp", "list", "--json", "--disable=plugins"], timeout).run(prompt="")
    entries = [f"{json.dumps(server['name'])}={{enabled=false}}" for server in json.loads(printed)]
    return ["-c", "mcp_servers={" + ",".join(entries) + "}"]


@dataclass(frozen=True)
class _AgentSpec:
    """How to start one agent, and how to read what it prints."""

    arguments: tuple[str, ...]
    parse: Callable[[str], Reply]
    files: dict[str, str] = field(default_factory=dict)  # for the folder that it starts in
    env: dict[str, str] = field(default_factory=dict)
    more_arguments: Callable[[float], list[str]] | None = None  # those that depend on the user's set-up


# The prompt quotes text that nobody has vetted, so each agent runs without tools where it can, or else read-only.
AGENTS = {
    "claude": _AgentSpec(
        (
            *("-p", "--output-format", "json", "--no-session-persistence"),
            *("--safe-mode", "--strict-mcp-config", "--tools", "", "--system-prompt", _ROLE),
        ),
        _parse_claude,
    ),
    "codex": _AgentSpec(
        (
            *("exec", "--json", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only"),
            *(f"--disable={feature}" for feature in _CODEX_TOOL_FEATURES),
            *("-c", "web_search=disabled", "-c", "agents.enabled=false"),
            *("-c", f"model_instructions_file={OWN_FOLDER}/role.md"),
        ),
        _parse_codex,
        files={"role.md": _ROLE},
        more_arguments=_arguments_to_disable_codex_mcp,
    ),
    "gemini": _AgentSpec(
        ("--output-format", "json", "--skip-trust", "--extensions", "none", "--policy", "no-tools.toml"),
        _parse_gemini,
        files={"role.md": _ROLE, "no-tools.toml": '[[rule]]\ntoolName = "*"\ndecision = "deny"\npriority = 999\n'},
        env={"GEMINI_SYSTEM_MD": "role.md"},
    ),
}


class Agent:
    def __init__(self, program: str, model: str, timeout: float) -> None:
        """Prepare to run the agent `program`. `model` goes to its `--model` option; empty means its default."""
        self.name = f"{program}:{model}" if model else program
        self._program = program
        self._model = model
        self._timeout = timeout
        self._spec = AGENTS[program]

    def send(self, request: Request) -> Reply:
        """Run the agent on the request, and take its reply out of what it prints."""
        printed = ""
        try:
            printed = self._command.run(request.text)
            return self._spec.parse(printed)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ModelError(f"its reply is not in the form that tersely knows: {printed[-300:]}") from None

    @cached_property
    def _command(self) -> Command:
        """The command that starts the agent. It is built on first use, since that may have to run the agent."""
        words = [self._program, *self._spec.arguments]
        if self._spec.more_arguments:
            words += self._spec.more_arguments(self._timeout)
        if self._model:
            words.append(f"--model={self._model}")
        return Command(words, self._timeout, files=self._spec.files, env=self._spec.env)
