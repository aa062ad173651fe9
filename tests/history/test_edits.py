"""A pointer stands only while its source does, however the caller edits the history or reuses call ids."""

import json

import pytest
from pydantic import BaseModel

from tersely import Session

both_ways = pytest.mark.parametrize("untouched", [False, True])
and_after_a_restart = pytest.mark.parametrize("restarts", [False, True])


def read(a, path, text):
    return a.use("Read", {"file_path": path}, text)[-1]


def restart(a, key=None):
    a.session.suspend()
    a.session = Session(key=key)


def give_every_call_one_id(a):
    for message in a.messages[1:]:
        for call in message.get("tool_calls", []):
            call["id"] = "call_0"
        if message["role"] == "tool":
            message["tool_call_id"] = "call_0"


@both_ways
@and_after_a_restart
def test_a_result_gets_its_lines_back_when_the_caller_clears_their_source(agent, untouched, restarts):
    a = agent("chat", untouched, {"age": False}, key="shop")
    a.work(2)
    assert "as in" in read(a, "/shop/part0.py", a.originals[0])
    a.work(1)
    if restarts:
        restart(a, "shop")
    a.messages[2]["content"] = "[cleared]"
    assert a.call()[2] == a.originals[0]
    del a.messages[-2:]  # a rewind must not bring the pointer back
    assert a.call()[2] == a.originals[0]


def test_a_rewind_from_ageing_brings_back_no_pointer_to_a_result_that_was_cleared_since(agent):
    a = agent("chat", untouched=True, options={"cold_only": True})
    a.work(2)
    assert "as in" in read(a, "/shop/part0.py", a.originals[0])
    digest = a.age_all()[2]
    a.messages[2]["content"] = "[cleared]"
    assert a.call()[2] == digest
    del a.messages[7:]
    assert a.call()[2] == a.originals[0]


@and_after_a_restart
def test_a_new_result_never_points_to_one_that_the_caller_has_cleared(agent, restarts):
    a = agent("chat", key="shop")
    a.work(2)
    if restarts:
        restart(a, "shop")
    a.messages[2]["content"] = "[cleared]"
    assert read(a, "/shop/part0.py", a.originals[0]) == a.originals[0]


def test_no_result_points_to_a_written_text_that_the_caller_has_cleared(agent):
    a = agent(untouched=True)
    text = a.source(7)
    a.add("Write", {"file_path": "tax.py", "content": text}, "done")
    a.add("Read", {"file_path": "tax.py"}, text)
    a.session.prepare(a.messages[:3])
    assert "as in" in json.dumps(a.session.prepare(a.messages))
    a.messages[1]["content"][-1]["input"]["content"] = "[cleared]"
    assert "as in" not in json.dumps(a.session.prepare(a.messages))
    del a.messages[3:]
    a.add("Read", {"file_path": "tax.py"}, text)
    assert "as in" not in json.dumps(a.session.prepare(a.messages))


@both_ways
def test_trimming_a_history_whose_calls_share_one_id_leaves_no_pointer_to_the_trimmed(agent, untouched):
    a = agent("chat", untouched)
    for n in 0, 1, 0:
        a.add("Read", {"file_path": f"/shop/part{n}.py"}, a.source(n))
        give_every_call_one_id(a)
        a.call()
    assert "as in" in a.results[2]
    del a.messages[1:3]
    assert a.call() == [a.source(1), a.source(0)]


def test_a_call_with_no_id_does_not_get_the_pointer_of_its_twin_from_before_a_rewind(agent):
    a = agent("gemini", untouched=True)
    a.run("cat part0.py", a.source(0))
    assert "as in" in read(a, "part0.py", a.source(0))
    del a.messages[1:]
    a.call()
    a.run("cat part0.py", a.source(1))
    assert read(a, "part0.py", a.source(0)) == a.source(0)


def test_a_restart_before_the_model_has_read_a_pointer_still_keeps_its_source(agent):
    a = agent("chat")
    a.work(2)
    pointer = read(a, "/shop/part0.py", a.originals[0])
    restart(a)
    assert a.call()[2] == pointer
    del a.messages[1:3]
    assert a.call()[1] == a.originals[0]


class ToolMessage(BaseModel):
    role: str
    tool_call_id: str
    content: str


class OpenMessage(BaseModel, extra="allow"):
    role: str


@pytest.mark.parametrize("message_class", [ToolMessage, OpenMessage])
def test_an_edit_inside_an_sdks_object_is_noticed(agent, message_class):
    a = agent("chat", untouched=True)
    a.work(2)
    assert "as in" in read(a, "/shop/part0.py", a.originals[0])
    a.messages[2] = message_class(**a.messages[2])
    a.session.prepare(a.messages)
    a.messages[2].content = "[cleared]"
    assert a.session.prepare(a.messages)[-1]["content"] == a.originals[0]
