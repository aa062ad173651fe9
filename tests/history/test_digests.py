"""What stands for an old result or edit, what its id brings back, and what else a message keeps."""

import json
import re

import pytest

from tersely.messages.codecs import decode
from tersely.messages.parts import Call, Thinking

FRUIT = ["apples", "pears", "plums", "figs", "limes", "dates", "melons"]
PADDING = "".join(f"the basket holds {' and '.join(FRUIT[i % 7 :])}{'!' * (i // 7)}\n" for i in range(49))
MARK = {"cache_control": {"type": "ephemeral"}}


def without_id(text):
    return re.sub(r"show \d+", "show ID", text)


def test_a_digest_says_what_ran_how_it_ended_and_why(agent):
    a = agent()
    a.run("make shop", f"{PADDING}cart.c:7:3: error: unknown type name 'money_t'\nmake: *** [shop] Error 1\n", 2)
    a.run("make till", "till.c:1:1: error: expected ';'\n", 2)
    assert without_id(a.age_all()[0]).splitlines() == [
        "[aged: make, exit 2; tersely show ID]",
        "cart.c:7:3: error: unknown type name 'money_t'",
        "make: *** [shop] Error 1",
    ]


def test_a_read_gives_its_file_and_lines_and_no_outcome(agent):
    a = agent()
    lines = [*PADDING.splitlines(), "except Exception:", "ValueError: no"]
    a.use("Read", {"file_path": "/shop/test_cart.py"}, "\n".join(f"{n}\t{line}" for n, line in enumerate(lines, 10)))
    assert without_id(a.age_all()[0]) == "[aged: test_cart.py lines 10-60; tersely show ID]\nmentions ValueError"


def test_a_pipelines_status_does_not_hide_failing_tests(agent):
    a = agent()
    a.run("pytest | tail -60", f"{PADDING}FAILED tests/test_cart.py::test_total\n1 failed, 8 passed\n")
    a.run("./other", "", 1)
    heading, *lines = without_id(a.age_all()[0]).splitlines()
    assert heading == "[aged: pytest, with errors; tersely show ID]"
    assert "1 failed, 8 passed" in lines


def test_names_stay_once_and_data_does_not(agent):
    a = agent()
    rows = "".join(f"row{i} 0x{i * 7919:08x} 0.{i}s\n" for i in range(100, 200))
    a.run("cat one.py", f"{PADDING}import tax_tables\nclass PriceList: version = '2.31.0'\nцена_товара\n{rows}")
    a.run("cat two.py", f"{PADDING.upper()}import tax_tables\n")
    words = " ".join(a.age_all()[:2]).split()
    assert [words.count(name) for name in ("tax_tables", "PriceList", "2.31.0", "цена_товара")] == [1, 1, 1, 1]
    assert len(words) < 25


def test_found_files_keep_their_folders(agent):
    a = agent()
    a.use("Grep", {"pattern": "a"}, f"src/shop/cart.py:1:a\nsrc/shop/till.py:2:b\nlib/tax.py:3:{PADDING}")
    assert a.age_all()[0].endswith("\nmentions src/shop/cart.py till.py lib/tax.py")


def test_the_hosts_reminder_outlasts_the_result(agent):
    a = agent()
    reminder = "<system-reminder>\nNever edit generated files.\n</system-reminder>"
    a.use("Read", {"file_path": "a.py"}, f"{PADDING}\n{reminder}")
    assert a.age_all()[0].endswith(reminder)
    assert 0 in a.aged


@pytest.mark.parametrize("style", ["anthropic", "chat", "responses", "gemini"])
def test_an_old_write_and_its_result_become_one_note(agent, style):
    a = agent(style)
    a.use("Write", {"file_path": "/shop/tax.py", "content": f"def add_duty():\n{PADDING}"}, "Wrote /shop/tax.py")
    note = without_id(a.age_all()[0])
    assert note == "[aged: your Write /shop/tax.py; tersely show ID]\nWrote tax.py\nmentions add_duty"
    assert PADDING in a.session.recall(a.id(0))
    parts = [part for message in a.sent for part in decode(message).parts]
    assert [part.name for part in parts if isinstance(part, Call)] == ["Read"] * 8
    if style == "responses":  # each reasoning item still has the call that follows it
        assert all(isinstance(parts[n + 1], Call) for n, part in enumerate(parts) if isinstance(part, Thinking))


def test_a_note_says_when_an_edit_was_not_made(agent):
    a = agent()
    edit = {"command": "str_replace", "path": "a.py", "old_str": PADDING, "new_str": "b"}
    a.use("str_replace_editor", edit, "No replacement was performed.")
    assert "No replacement was performed." in a.age_all()[0]


@pytest.mark.parametrize("options", [{"fold": False}, {"model": "my-own"}])
def test_every_call_stays_where_it_has_to(agent, options):
    a = agent("chat", options=options)
    a.use("Write", {"file_path": "tax.py", "content": PADDING}, "done")
    assert a.age_all()[0] == "done"


def test_a_marker_that_is_written_into_a_file_is_pointed_out_at_once(agent):
    a = agent()
    digest = a.age_all()[0]
    assert "holds a marker" in a.use("Write", {"file_path": "a.py", "content": digest}, "done")[-1]


@pytest.mark.parametrize(
    ("style", "kind", "mark"),
    [("chat", "text", MARK), ("responses", "input_text", {"prompt_cache_breakpoint": {}}), ("anthropic", "text", MARK)],
)
def test_images_and_cache_marks_stay(agent, style, kind, mark):
    a = agent(style)
    image = {"type": "image", "source": {"data": "AAAA"}}
    a.use("browse", {}, [{"type": kind, "text": PADDING}, image, {"type": kind, "text": "end", **mark}])
    digest = a.age_all()[0]
    assert json.dumps([{"type": kind, "text": digest, **mark}, image]) in json.dumps(a.sent)
    assert a.session.recall(a.id(0)) == PADDING + "end"


def test_other_fields_and_blocks_stay(agent):
    a = agent()
    a.add("fetch", {"url": "a"}, PADDING, is_error=True, mine=1)
    a.messages[-1]["content"] += [{"type": "text", "text": PADDING}, {"type": "unheard_of"}]
    a.call()
    a.use("fetch", {"url": "b"}, "refused", is_error=True)
    digest = a.age_all()[0]
    assert digest.startswith("[aged: fetch, failed; ")
    assert a.sent[2]["content"] == [
        {"type": "tool_result", "tool_use_id": "c0", "content": digest, "is_error": True, "mine": 1},
        {"type": "text", "text": PADDING},
        {"type": "unheard_of"},
    ]


def test_the_built_in_tools_of_the_responses_api_age(agent):
    a = agent("responses")
    outcome = {"type": "exit", "exit_code": 0}
    a.messages += [
        {"type": "shell_call", "call_id": "s", "action": {"commands": ["cat a.py"]}},
        {
            "type": "shell_call_output",
            "call_id": "s",
            "output": [{"stdout": PADDING, "stderr": "", "outcome": outcome}],
        },
        {"type": "apply_patch_call", "call_id": "p", "operation": {"path": "b.py", "diff": "+x\n" * 200}},
        {"type": "apply_patch_call_output", "call_id": "p", "status": "completed", "output": "Done"},
    ]
    read, patched, *_ = a.age_all()
    assert a.sent[2]["output"] == [{"stdout": read, "stderr": "", "outcome": outcome}]
    assert read.startswith("[aged: a.py; ")
    assert patched.startswith("[aged: your apply_patch b.py; ")


def test_sdk_objects_and_odd_messages_pass_through(agent):
    from openai.types.chat import ChatCompletionMessage

    a = agent("chat")
    a.use("bash", {"command": "cat cart.py"}, PADDING)
    a.work(8)
    odd = [
        {"role": "assistant", "tool_calls": [{"id": "x", "function": {"name": "bash", "arguments": '{"command": '}}]},
        {"role": "tool", "tool_call_id": "x", "content": None},
        {"role": "tool", "content": [{"type": "image"}]},
        {"role": "user", "content": ["bare", None]},
        {"role": "user", "content": "\ud800"},
        None,
    ]
    messages = [a.messages[0], ChatCompletionMessage(**a.messages[1]), *a.messages[2:], *odd]
    sent = a.session.prepare(messages, idle=9000)
    assert a.session.fault is None
    assert sent[1] is messages[1]
    assert sent[2]["content"].startswith("[aged: cart.py; ")
    assert sent[-len(odd) :] == odd


def test_a_history_that_the_server_holds_is_left_alone(agent):
    a = agent("responses")
    only_new = [{"type": "function_call_output", "call_id": str(n), "output": PADDING} for n in range(9)]
    assert a.session.prepare(only_new, idle=9000) is only_new
