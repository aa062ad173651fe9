"""Prove that a hook works: run it on a made-up failing install, in a scratch home, and recall the original."""

from __future__ import annotations

import json
import os
import re
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from tersely.hosts.hooks.events import read_text, strings
from tersely.hosts.hooks.hook import FAULT_FILE, program_among
from tersely.hosts.setup.launch import shell_argv
from tersely.support.errors import HostError

_COMMAND = "pip install -r requirements.txt"
_ERROR = "ERROR: No matching distribution found for absent==1.0"
_OUTPUT = "".join(f"Using cached part{n}-1.{n}-py3-none-any.whl ({n + 10} kB)\n" for n in range(60)) + _ERROR


def probe(host: str, hook: str | list[str]) -> None:
    """Raises HostError unless `hook`, a shell command or a plugin's arguments, does its job."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        project, home = folder / "project", folder / "state"
        project.mkdir()
        env = {name: value for name, value in os.environ.items() if not name.startswith(("TERSELY_", "CLAUDE_PROJECT"))}
        env |= dict.fromkeys(("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_CONFIG_HOME"), str(folder))
        env["TERSELY_HOME"] = str(home)
        payload = {"session_id": "probe", "cwd": str(project), **_payload(host, folder, plugin=isinstance(hook, list))}
        reply = _run(hook if isinstance(hook, list) else shell_argv(host, hook), json.dumps(payload), project, env)
        shown = _replacement(reply) + "".join(read_text(str(file)) for file in folder.glob("tersely-*.txt"))
        recall = re.search(r"tersely\S* show (\w+)", shown)
        if _ERROR not in shown or not recall or len(shown) >= len(_OUTPUT):
            raise HostError(f"the hook compressed nothing. {read_text(str(home / FAULT_FILE))}".strip())
        if _OUTPUT not in _run(shell_argv("claude", f"{program_in(hook)} show {recall[1]}"), "", project, env):
            raise HostError(f"`{program_in(hook)} show` did not return the original")


def program_in(hook: str | list[str]) -> str:
    return program_among(hook if isinstance(hook, list) else shlex.split(hook))


def _run(argv: str | list[str], stdin: str, folder: Path, env: dict[str, str]) -> str:
    try:
        done = subprocess.run(
            argv, input=stdin, cwd=folder, env=env, capture_output=True, timeout=60, encoding="utf-8", errors="replace"
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise HostError(f"the hook can't run: {error}") from None
    if done.returncode:
        raise HostError(f"`{argv[-1]}` exited with status {done.returncode}: {done.stderr.strip()[-300:]}")
    return done.stdout


def _replacement(reply: str) -> str:
    try:
        return strings(json.loads(reply or "{}"))
    except ValueError:
        raise HostError(f"the hook printed more than its reply: {reply[:200]!r}") from None


def _payload(host: str, folder: Path, *, plugin: bool) -> dict[str, Any]:
    call = {"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": {"command": _COMMAND}}
    if host == "claude" and plugin:
        return call | {"hook_event_name": "ShellFailure", "error": f"Exit code 1\n{_OUTPUT}"}
    if host == "claude":
        return call | {"tool_response": {"stdout": _OUTPUT, "stderr": "", "interrupted": False}}
    if host == "codex":
        row = {"payload": {"type": "item_completed", "item": {"id": "call", "exit_code": 1}}}
        (transcript := folder / "transcript.jsonl").write_text(json.dumps(row) + "\n", encoding="utf-8")
        return call | {"tool_response": _OUTPUT, "tool_use_id": "call", "transcript_path": str(transcript)}
    if host == "gemini":
        response = {"llmContent": f"<untrusted_context>\nOutput: {_OUTPUT}\nExit Code: 1\n</untrusted_context>"}
        call |= {"hook_event_name": "AfterTool", "tool_name": "run_shell_command"}
        return call | {"tool_response": response, "transcript_path": str(folder / "chats" / "session.jsonl")}
    result = {"tool": "bash", "args": {"command": _COMMAND}, "output": _OUTPUT, "metadata": {"exit": 1}}
    return {"hook_event_name": "tool.execute.after", **result}
