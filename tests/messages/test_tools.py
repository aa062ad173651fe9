import json

import pytest

from tersely import Session
from tersely.messages.parts import Call
from tersely.messages.prices import prices_for
from tersely.messages.tools import describe, unwrap


def tool(name, **arguments):
    return describe(Call("1", name, arguments))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Bash", {"command": "make -j4"}),
        ("PowerShell", {"command": "make -j4"}),
        ("functions.exec_command", {"cmd": "make -j4"}),
        ("shell", {"command": ["bash", "-lc", "make -j4"]}),
        ("local_shell", {"command": ["make", "-j4"]}),
        ("run_shell_command", {"command": "make -j4"}),
        ("terminal", {"command": "make -j4"}),
        ("bash_command", {"keystrokes": "make -j4"}),
        ("exec", {"input": 'text(await tools.exec_command({cmd: "make -j4"}))'}),
        ("exec", {"input": 'const r = await tools.exec_command({"cmd":"make -j4","tty":false});\ntext(r.output);'}),
    ],
)
def test_every_hosts_shell_gives_its_command(name, arguments):
    found = tool(name, **arguments)
    assert (found.kind.name, found.command) == ("shell", "make -j4")


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("mcp__db__run", {"command": "make"}),
        ("Bash", {"command": {"not": "text"}}),
        (
            "exec",
            {"input": 'text(await tools.exec_command({cmd: "make"})); text(await tools.exec_command({cmd: "ls"}))'},
        ),
        ("exec", {"input": 'const r = await tools.exec_command({cmd: "make"}); text(secret(r))'}),
        ("exec", {"input": 'text(await tools.exec_command({cmd: "make " + target}))'}),
    ],
)
def test_what_is_not_understood_is_other(name, arguments):
    assert tool(name, **arguments).kind.name == "other"


def test_polls_name_their_process():
    assert tool("write_stdin", session_id=7, chars="").polled_process == "7"
    assert tool("TaskOutput", task_id="b1").polled_process == "b1"
    assert tool("exec", input="text(await tools.write_stdin({session_id: 7}))").polled_process == "7"
    running = "Chunk ID: a\nWall time: 10 seconds\nProcess running with session ID 7\nOutput:\nx"
    assert unwrap(Call("1", "exec_command"), running).process == "7"


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Read", {"file_path": "a.py", "offset": 5, "limit": 6}),
        ("read", {"filePath": "a.py", "offset": "5", "limit": 6}),
        ("read_file", {"file_path": "a.py", "start_line": 5, "end_line": 10}),
        ("file_editor", {"command": "view", "path": "a.py", "view_range": [5, 10]}),
        ("str_replace_editor", {"command": "str_replace_editor view a.py --view_range 5 10"}),
    ],
)
def test_reads_give_their_file_and_lines(name, arguments):
    found = tool(name, **arguments)
    assert (found.kind.name, found.path, found.first_line, found.last_line) == ("read", "a.py", 5, 10)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Edit", {"file_path": "a.py", "old_string": "x = 1", "new_string": "x = 2"}),
        ("edit", {"path": "a.py", "edits": [{"oldText": "x = 1", "newText": "x = 2"}]}),
        ("str_replace_editor", {"command": "str_replace_editor str_replace a.py --old_str 'x = 1' --new_str 'x = 2'"}),
        ("apply_patch", {"input": "*** Begin Patch\n*** Update File: a.py\n@@\n-x = 1\n+x = 2\n*** End Patch"}),
    ],
)
def test_edits_give_what_they_quote_and_write(name, arguments):
    found = tool(name, **arguments)
    assert (found.kind.name, found.path, found.old_texts, found.new_texts) == ("edit", "a.py", ("x = 1",), ("x = 2",))


BODY = 'one "1"\ntwo é'
QUOTED = json.dumps(BODY, ensure_ascii=False)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Bash", f"Exit code 3\n{BODY}"),
        ("bash", f"{BODY}\n\nCommand exited with code 3"),
        ("bash", f'{{\n  "returncode": 3,\n  "output": {QUOTED}\n}}'),
        ("bash", f"<returncode>3</returncode>\n<output>\n{BODY}</output>"),
        ("TaskOutput", f"<status>completed</status>\n\n<exit_code>3</exit_code>\n\n<output>\n{BODY}\n</output>"),
        ("exec_command", f"Chunk ID: a1\nWall time: 0.1 seconds\nProcess exited with code 3\nOutput:\n{BODY}"),
        ("shell", f'{{"output":{QUOTED},"metadata":{{"exit_code":3,"duration_seconds":0.1}}}}'),
        (
            "exec",
            f'Script completed\nWall time 0.4 seconds\nOutput:\n{{"chunk_id":"a","exit_code":3,"output":{QUOTED}}}',
        ),
        (
            "run_shell_command",
            f"<untrusted_context>\nOutput: {BODY}\nExit Code: 3\nProcess Group PGID: 4\n</untrusted_context>",
        ),
        ("terminal", f"{BODY}\n[The command completed with exit code 3.]\n[Current working directory: /a]"),
    ],
)
def test_frames_come_off_and_go_back_on(name, text):
    wrapped = unwrap(Call("1", name), text)
    assert (wrapped.body, wrapped.exit_code) == (BODY, 3)
    assert wrapped.wrap(BODY) == text


def test_two_printed_objects_are_not_taken_for_one():
    printed = '{"exit_code":0,"output":"a"}\n{"exit_code":1,"output":"b"}'
    wrapped = unwrap(Call("1", "exec"), f"Script completed\nWall time 1 seconds\nOutput:\n{printed}")
    assert (wrapped.body, wrapped.exit_code) == (printed, None)


@pytest.mark.parametrize(
    "name",
    [
        "claude-opus-5-5",
        "anthropic/claude-opus-5.5",
        "us.anthropic.claude-opus-5-5-20260901-v1:0",
        "claude-opus-5-5[1m]",
    ],
)
def test_a_model_is_known_however_it_is_spelled(name):
    prices = prices_for(name)
    assert (prices.read, prices.write, prices.ttl, prices.dollars, prices.binds_thinking) == (0.05, 1.25, 300, 4, True)
    assert prices_for(name, 3600).write == 2


@pytest.mark.parametrize("name", [None, "scripted", "claude-opus-5-9", "gpt-5.5-pro"])
def test_an_unknown_model_gets_the_dearest_rules(name):
    prices = prices_for(name)
    assert (prices.known, prices.read, prices.write, prices.binds_thinking) == (False, 0.025, 2, True)


def test_the_users_own_prices_win():
    prices = prices_for("gpt-5.5", cache_prices=(1.0, 1.0))
    assert (prices.read, prices.write) == (1, 1)


@pytest.mark.parametrize(
    "started",
    [
        "<untrusted_context>\nCommand moved to background (PID: 14). Output hidden.\n</untrusted_context>",
        "Command is running in background. PID: 14. Initial output:\ncollecting",
    ],
)
@pytest.mark.parametrize("head", ["Full Log Output:\n", "Showing last 81 of 90 lines:\n"])
def test_geminis_background_output_gets_the_rules_of_its_command(started, head):
    log = "".join(f"tests/test_cart.py::test_{n} PASSED\n" for n in range(80)) + "80 passed in 0.4s"
    with Session() as session:
        start = Call("1", "run_shell_command", {"command": "pytest -v", "is_background": True})
        assert session.see(start, started).text == started
        seen = session.see(Call("2", "read_background_output", {"pid": 14}), head + log)
    assert seen.text.startswith(head + "[80 passed tests omitted")
