"""Outputs, a project that prints them, and each host's payloads in the shapes that the real hosts send."""

import itertools
import json
import random
import re
from pathlib import Path

# The hosts whose payloads `shell_payload` can build. Any other host is tested in a file of its own.
SAMPLED_HOSTS = ("claude", "codex", "gemini", "opencode", "pi")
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
_CALLS = itertools.count()


def log(packages=60, name="part", last=DONE):
    steps = (
        f"Collecting {name}{n}\n  Using cached {name}{n}-1.{n}-py3-none-any.whl ({n + 9} kB)\n" for n in range(packages)
    )
    return "".join(steps) + last


def source(name="price"):
    """A file worth pointing to, in which no line may be dropped."""
    return "".join(f"def {name}_{n}(order):\n    return order.total * {n} + shipping({n})\n" for n in range(40))


def statement():
    """A service's log, of which no value may go."""
    outcomes = {77: "declined"}
    lines = (
        f"billing-worker INFO payment processor has answered for order-{1000 + n} {outcomes.get(n, 'accepted')}\n"
        for n in range(120)
    )
    return "".join(lines)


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
        "statement": statement(),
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


def plugin_payload(event, **fields):
    return {"session": "s1", "cwd": str(Path.cwd()), "event": event, "in_step": True} | fields


def shell_payload(host, command, output, status=0, **fields):
    """A shell result, as the host's command hook gets it, or else as its plugin sends it."""
    call_id = f"call{next(_CALLS)}"
    call = {"session_id": "s1", "cwd": str(Path.cwd()), "hook_event_name": "PostToolUse", "tool_name": "Bash"}
    call |= {"tool_input": {"command": command}, "tool_use_id": call_id}
    if host == "claude" and not status:
        call["tool_response"] = {"stdout": output, "stderr": "", "interrupted": False, "isImage": False}
    elif host == "codex":
        transcript = Path.home() / "rollout.jsonl"
        row = {"type": "event_msg", "payload": {"type": "item_completed", "item": {"id": call_id, "exit_code": status}}}
        transcript.write_text(json.dumps(row) + "\n")
        call |= {"tool_response": output, "transcript_path": str(transcript)}
    elif host == "gemini":
        transcript = Path.home() / ".gemini/tmp/project/chats/session.jsonl"
        transcript.parent.mkdir(parents=True, exist_ok=True)
        transcript.touch()
        trailer = (f"\nExit Code: {status}" if status else "") + "\nProcess Group PGID: 40"
        call |= {"hook_event_name": "AfterTool", "tool_name": "run_shell_command", "transcript_path": str(transcript)}
        call["tool_response"] = {"llmContent": f"<untrusted_context>\nOutput: {output}{trailer}\n</untrusted_context>"}
    else:
        text = f"Exit code {status}\n{output}" if host == "claude" else output
        call = plugin_payload(
            "result", id=call_id, tool="bash", input={"command": command}, text=text, exit_code=status
        )
    return call | fields


def replacement(reply):
    """The text that a reply puts in the result's place, or None."""
    specific = reply.get("hookSpecificOutput", {})
    if call := specific.get("tailToolCallRequest"):
        return Path(call["args"]["file_path"]).read_bytes().decode("utf-8-sig")
    return reply.get("text") or reply.get("reason") or specific.get("updatedToolOutput", {}).get("stdout")
