"""Outputs, a project that prints them, and each host's payloads in the shapes that the real hosts send."""

import json
import random
import re
from pathlib import Path

DONE = "Successfully installed shop-2.4.1"
ERROR = "ERROR: No matching distribution found for ledger==9.9"
SKILL = """---
name: release
description: Cut a release of the shop.
---

# Release

- Run `make check` before you tag a release.
- Never push a tag from a dirty work tree.
"""
RESTATED = "- Never push a tag from a dirty work tree.\n"
NEW_RULE = "- Sign each tag with the team's key.\n"


def log(packages=60, name="part", last=DONE):
    steps = (
        f"Collecting {name}{n}\n  Using cached {name}{n}-1.{n}-py3-none-any.whl ({n + 9} kB)\n" for n in range(packages)
    )
    return "".join(steps) + last


def source(name="price"):
    """A file worth pointing to, in which no line may be dropped."""
    return "".join(f"def {name}_{n}(order):\n    return order.total * {n} + shipping({n})\n" for n in range(40))


def chatter():
    """A long output with no template for the miner to learn, so that a model is asked."""
    choose = random.Random(1).choices
    words = ["brass", "widget", "oiled", "bay", "gasket", "turned", "north", "spindle", "left", "tray", "dry"]
    return "".join(" ".join(choose(words, k=3 + n % 9)) + "\n" for n in range(150))


def write_project(folder):
    half = log(700, "long", "")
    logs = {
        "deps": log(),
        "broken": log(name="piece", last=ERROR),
        "long": half + "WARNING: long699 was yanked\n" + log(700, "more"),
    }
    for name, text in logs.items():
        (folder / f"{name}.log").write_text(text + "\n")
    (folder / "Makefile").write_text("deps long:\n\t@cat $@.log\nbroken:\n\t@cat $@.log; exit 1\n")
    (folder / "prices.py").write_text(source())


def recall_command(text):
    """The command that a marker names, as an agent would copy it."""
    found = re.search(r"(?:'[^'\n]+'|[^\s`\[(]*tersely) show \w+", text)
    assert found, f"no marker in: {text[:2000]}"
    return found[0]


def shell_payload(host, command, output, status=0, **fields):
    call = {"session_id": "s1", "cwd": str(Path.cwd()), "hook_event_name": "PostToolUse", "tool_name": "Bash"}
    call |= {"tool_input": {"command": command}}
    if host == "claude" and status:
        call |= {"hook_event_name": "ShellFailure", "error": f"Exit code {status}\n{output}"}
    elif host == "claude":
        call["tool_response"] = {"stdout": output, "stderr": "", "interrupted": False, "isImage": False}
    elif host == "codex":
        transcript = Path.home() / "rollout.jsonl"
        row = {"type": "event_msg", "payload": {"type": "item_completed", "item": {"id": "c1", "exit_code": status}}}
        transcript.write_text(json.dumps(row) + "\n")
        call |= {"tool_response": output, "tool_use_id": "c1", "transcript_path": str(transcript)}
    elif host == "gemini":
        transcript = Path.home() / ".gemini/tmp/project/chats/session.jsonl"
        transcript.parent.mkdir(parents=True, exist_ok=True)
        transcript.touch()
        trailer = f"\nExit Code: {status}" * bool(status) + "\nProcess Group PGID: 40"
        call |= {"hook_event_name": "AfterTool", "tool_name": "run_shell_command", "transcript_path": str(transcript)}
        call["tool_response"] = {"llmContent": f"<untrusted_context>\nOutput: {output}{trailer}\n</untrusted_context>"}
    else:
        call |= {"hook_event_name": "tool.execute.after", "tool": "bash", "args": call["tool_input"]}
        call |= {"output": output, "metadata": {"exit": status}}
    return call | fields


def replacement(reply):
    """The text that a reply puts in the result's place, or None."""
    specific = reply.get("hookSpecificOutput", {})
    if call := specific.get("tailToolCallRequest"):
        return Path(call["args"]["file_path"]).read_bytes().decode("utf-8-sig")
    return reply.get("output") or reply.get("reason") or specific.get("updatedToolOutput", {}).get("stdout")
