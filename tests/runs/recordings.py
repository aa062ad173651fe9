"""One short story, as each agent records it: a build that fails, an edit, and a listing."""

import json

from tersely.messages.tools import describe, unwrap

TASK, THOUGHT = "fix the café build", "Try make first."
FAILURE, LISTING = "main.c:3: error: expected ‘;’\n", "main.c\n"
SHELL_STEPS = [("make", FAILURE, 2), ("ls", LISTING, 0)]


def jsonl(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def words(text, kind="text"):
    return [{"type": kind, "text": text}]


def claude(**mark):
    def row(role, content):
        return {"type": role, "sessionId": "s", "message": {"role": role, "content": content}, **mark}

    def use(key, name, **arguments):
        return row("assistant", [{"type": "tool_use", "id": key, "name": name, "input": arguments}])

    def result(key, content, **rest):
        return row("user", [{"type": "tool_result", "tool_use_id": key, "content": content, **rest}])

    return [
        {"type": "file-history-snapshot", "snapshot": {}},
        row("user", "<command-name>/clear</command-name>"),
        row("user", TASK),
        row("assistant", [{"type": "thinking", "thinking": THOUGHT}]),
        use("a", "Bash", command="make"),
        use("b", "Edit", file_path="main.c"),
        result("a", f"Exit code 2\n{FAILURE}", is_error=True),
        result("b", [*words("edited"), {"type": "image", "source": {}}]),
        {"type": "system", "subtype": "compact_boundary", **mark},
        use("c", "Bash", command="ls"),
        result("c", LISTING),
    ]


def codex():
    def item(kind, **fields):
        return {"type": "response_item", "payload": {"type": kind, **fields}}

    return [
        {"type": "session_meta", "payload": {"id": "s"}},
        item("message", role="user", content=words("<environment_context>sh</environment_context>", "input_text")),
        item("message", role="user", content=words(TASK, "input_text")),
        item("reasoning", summary=words(THOUGHT, "summary_text")),
        item("function_call", call_id="a", name="exec_command", arguments='{"cmd": "make"}'),
        item(
            "function_call_output", call_id="a", output=f"Wall time: 1\nProcess exited with code 2\nOutput:\n{FAILURE}"
        ),
        item("custom_tool_call", call_id="b", name="apply_patch", input="*** Begin Patch"),
        item("custom_tool_call_output", call_id="b", output="edited"),
        {"type": "compacted", "payload": {"message": ""}},
        item("function_call", call_id="c", name="shell", arguments='{"command": ["bash", "-lc", "ls"]}'),
        item("function_call_output", call_id="c", output=json.dumps({"output": LISTING, "metadata": {"exit_code": 0}})),
    ]


def pi():
    def message(role, content, **rest):
        return {"type": "message", "message": {"role": role, "content": content, **rest}}

    def call(key, name, **arguments):
        return {"type": "toolCall", "id": key, "name": name, "arguments": arguments}

    return [
        {"type": "session", "id": "s"},
        message("user", words(TASK)),
        message("assistant", [*words(THOUGHT), call("a", "bash", command="make"), call("b", "edit", path="main.c")]),
        message("toolResult", words(f"{FAILURE}\n\nCommand exited with code 2"), toolCallId="a", isError=True),
        message("toolResult", words("edited"), toolCallId="b"),
        {"type": "compaction", "summary": "So far."},
        message("assistant", [call("c", "bash", command="ls")]),
        message("toolResult", words(LISTING), toolCallId="c"),
    ]


def gemini():
    def reply(key, *tools, **rest):
        return {"id": key, "type": "gemini", "content": "", "toolCalls": list(tools), **rest}

    def tool(key, name, output, **arguments):
        result = [{"functionResponse": {"id": key, "response": {"output": output}}}]
        return {"id": key, "name": name, "args": arguments, "result": result}

    make = tool("a", "run_shell_command", f"Output: {FAILURE}\nExit Code: 2\nProcess Group PGID: 7", command="make")
    thoughts = [{"description": THOUGHT}]
    return [
        {"sessionId": "s", "projectHash": "h"},
        {"id": "1", "type": "user", "content": [{"text": "<session_context>sh</session_context>"}]},
        {"id": "2", "type": "user", "content": [{"text": TASK}]},
        {"$set": {"lastUpdated": "2027-01-01T10:00:00Z"}},
        reply("3", make, thoughts=thoughts),
        reply("3", make, tool("b", "replace", "edited", file_path="main.c"), thoughts=thoughts),
        {"id": "4", "type": "user", "content": make["result"]},
        reply("5", tool("c", "run_shell_command", f"Output: {LISTING}\nProcess Group PGID: 8", command="ls")),
    ]


def opencode(version):
    def reply(time, words, command, output, code):
        info = {"time": {"created": time}, "tokens": {"input": 5, "output": 7, "cache": {"read": 900, "write": 80}}}
        state = {"status": "completed", "input": {"command": command}, "metadata": {"exit": code}}
        if version == 1:
            tool = {"type": "tool", "tool": "bash", "callID": command, "state": state | {"output": output}}
            return {"info": info | {"role": "assistant", "modelID": "gpt-5"}, "parts": [*words, tool]}
        tool = {"type": "tool", "name": "shell", "id": command, "state": state | {"content": [{"text": output}]}}
        return info | {"type": "assistant", "model": {"id": "gpt-5"}, "content": [*words, tool]}

    asked = {"info": {"role": "user"}, "parts": words(TASK)} if version == 1 else {"type": "user", "text": TASK}
    messages = [asked, reply(1000, words(THOUGHT), *SHELL_STEPS[0]), reply(2000, [], *SHELL_STEPS[1])]
    return {"info": {"id": "s", "directory": "/work"}, "messages": messages}


def openhands():
    events = [
        {"source": "user", "action": "message", "args": {"content": TASK}},
        {"action": "run", "args": {"command": "make", "thought": THOUGHT}},
        {"observation": "run", "cause": 1, "content": FAILURE, "extras": {"metadata": {"exit_code": 2}}},
        {"action": "edit", "args": {"path": "main.c"}},
        {"observation": "edit", "cause": 3, "content": "edited"},
        {"action": "condensation", "args": {}},
        {"action": "run", "args": {"command": "ls"}},
        {"observation": "run", "cause": 6, "content": LISTING, "extras": {"exit_code": 0}},
    ]
    return [{"id": n, "source": "agent", **event} for n, event in enumerate(events)]


def openhands_sdk():
    def exchange(tool, action, text, code=None):
        common = {"tool_name": tool, "tool_call_id": text}
        yield {"kind": "ActionEvent", "thought": words(THOUGHT), "action": action, **common}
        yield {"kind": "ObservationEvent", "observation": {"content": words(text), "exit_code": code}, **common}

    events = [
        {"kind": "SystemPromptEvent", "system_prompt": {"text": "Be brief."}},
        {"kind": "MessageEvent", "source": "user", "llm_message": {"content": words(TASK)}},
        *exchange("terminal", {"command": "make"}, FAILURE, 2),
        *exchange("file_editor", {"command": "create"}, "edited"),
        {"kind": "Condensation"},
        *exchange("terminal", {"command": "ls"}, LISTING, 0),
    ]
    return [{"id": f"e{n}", "source": "agent", **event} for n, event in enumerate(events)]


def atif():
    def turn(name, arguments, content):
        call = {"tool_call_id": "c", "function_name": name, "arguments": arguments}
        results = [{"source_call_id": "c", "content": content}]
        return {"source": "agent", "message": THOUGHT, "tool_calls": [call], "observation": {"results": results}}

    steps = [
        {"source": "user", "message": TASK},
        turn("Bash", {"command": "make"}, f"Exit code 2\n{FAILURE}"),
        turn("str_replace_editor", {"command": "create"}, "edited"),
        {
            "source": "system",
            "message": "Handed over.",
            "observation": {"results": [{"subagent_trajectory_ref": [{}]}]},
        },
        turn("shell_command", {"command": "ls"}, f"Exit code: 0\nWall time: 1\nOutput:\n{LISTING}"),
    ]
    return {"schema_version": "ATIF-v1.6", "steps": steps}


def mini(style):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": TASK}]
    for command, output, code in SHELL_STEPS:
        asked = {"actions": [{"command": command, "tool_call_id": command}]}
        seen, extra = json.dumps({"returncode": code, "output": output}), {"raw_output": output, "returncode": code}
        messages += {
            "fences": [
                {"role": "assistant", "content": f"{THOUGHT}\n\n```bash\n{command}\n```"},
                {"role": "user", "content": f"<returncode>{code}</returncode>\n<output>\n{output}</output>"},
            ],
            "tools": [
                {"role": "assistant", "content": THOUGHT, "extra": asked},
                {"role": "tool", "tool_call_id": command, "content": seen, "extra": extra},
            ],
            "responses": [
                {"output": [{"type": "message", "content": words(THOUGHT, "output_text")}], "extra": asked},
                {"type": "function_call_output", "call_id": command, "output": seen, "extra": extra},
            ],
        }[style]
    return {"trajectory_format": "mini-swe-agent-1" + ("" if style == "fences" else ".1"), "messages": messages}


def swe_agent():
    steps = [("make\n", FAILURE), ("edit 3:3\n;\nend_of_edit", "edited"), ("ls", LISTING)]
    return {
        "trajectory": [{"thought": THOUGHT, "action": action, "observation": seen} for action, seen in steps],
        "history": [{"role": "user", "content": "An example.", "is_demo": True}, {"role": "user", "content": TASK}],
    }


def plain(steps=SHELL_STEPS, task=TASK, **rest):
    fields = ("command", "output", "exit_code", "thought")
    return {"task": task, "steps": [{"thought": THOUGHT, **dict(zip(fields, s, strict=False))} for s in steps], **rest}


def plain_calls():
    def call(command, output, code):
        text = f"Exit code {code}\n{output}" if code else output
        return {"text": THOUGHT, "tools": [{"name": "Bash", "input": {"command": command}, "output": text}]}

    return {"calls": [call(*SHELL_STEPS[0]) | {"user": TASK}, call(*SHELL_STEPS[1])]}


def shell_steps(run):
    """Each shell command of a run, with its output out of the host's frame, and its exit code if it failed."""
    found = []
    for step in run.steps:
        tool = describe(step.call)
        if tool.kind.runs_commands:
            wrapped = unwrap(step.call, step.text)
            found.append((tool.command, wrapped.body.strip(), step.exit_code or wrapped.exit_code or 0))
    return found
