"""The same bytes after a restart, a fork or a rewind; pointers that hold; and faults that cost no request."""

import json
import sqlite3
from contextlib import closing

import pytest

from tersely import Session
from tersely.session.prepare import Form, Options

both_ways = pytest.mark.parametrize("untouched", [False, True])


def signatures(messages):
    return json.dumps(messages).count('"signature"')


def with_changes_of_each_kind(agent, **options):
    a = agent(**options)
    a.use("Write", {"file_path": "tax.py", "content": a.source(91)}, "done")
    a.age_all()
    assert "as in" in a.use("Read", {"file_path": "/shop/part8.py", "limit": 900}, a.originals[8])[-1]
    a.work(1)
    return a


@both_ways
@pytest.mark.parametrize("keys", [("shop", "shop"), ("shop", "fork"), (None, None)])
def test_a_restart_or_a_fork_sends_the_same_bytes(agent, untouched, keys):
    a = with_changes_of_each_kind(agent, key=keys[0], untouched=untouched, options={"breakpoints": 0})
    before = a.sent
    a.session.suspend()
    a.session = Session(key=keys[1])
    a.work(1)
    assert a.sent[: len(before)] == before
    assert a.age_all()[:7] == [text for text in a.results[:7] if json.dumps(text) in json.dumps(before)]


def test_a_private_session_takes_nothing_from_another(agent):
    a = with_changes_of_each_kind(agent, untouched=True)
    with Session(private=True) as other:
        assert "tersely show" not in json.dumps(other.prepare(a.messages, age=False))


def test_a_rewind_sends_what_was_sent_at_that_step(agent):
    a = agent(untouched=True, options={"breakpoints": 0})
    a.work(6)
    early = a.messages, a.sent
    a.age_all()
    a.work(1)
    late = a.messages, a.sent
    for messages, sent in early, late:
        a.messages = messages
        a.call()
        assert a.sent == sent


def test_results_that_were_sent_before_we_met_them_stay(agent):
    a = agent()
    for _ in range(3):
        a.add("Read", {"file_path": "cart.py"}, a.source(1))
    first, second, unread = a.call()
    assert first == second == a.source(1) != unread


@both_ways
def test_a_rewrite_drops_only_the_thinking_after_it(agent, untouched):
    a = agent(untouched=untouched)
    a.run("pwd", "/shop\n")
    a.age_all()
    assert signatures(a.sent) == 2
    a.work(3)
    assert signatures(a.sent) == 5


def test_a_model_that_does_not_bind_its_thinking_keeps_it(agent):
    a = agent()
    a.work(8)
    a.say("go on")
    with Session() as session:
        prepared = session.revise(a.messages, Options("claude-opus-4-6", idle=900))
    assert prepared.rewrote
    assert [(change.call_id, change.kind) for change in prepared.changes] == [(f"c{n}", Form.AGED) for n in range(6)]
    assert signatures(prepared.messages) == 8


def test_dropping_the_oldest_messages_keeps_the_other_digests(agent):
    a = agent(untouched=True)
    before = a.age_all()
    a.work(1)
    del a.messages[1:7]
    assert a.call()[:-1] == before[3:]


def test_a_result_that_the_caller_edits_in_place_is_not_overwritten(agent):
    a = agent(untouched=True)
    a.age_all()
    a.messages[2]["content"][0]["content"] = "[removed by the user]"
    assert a.call()[0] == "[removed by the user]"


@both_ways
def test_a_result_gets_its_lines_back_when_the_caller_removes_their_source(agent, untouched):
    a = agent(untouched=untouched)
    a.work(2)
    assert "as in" in a.use("Read", {"file_path": "/shop/part0.py"}, a.originals[0])[-1]
    a.messages = a.messages[:1] + a.messages[3:]
    assert a.call()[-1] == a.originals[0]


@pytest.mark.parametrize("how", ["ageing", "compaction"])
def test_a_new_result_never_points_to_text_that_has_gone(agent, how):
    a = agent()
    a.work(8)
    if how == "ageing":
        a.pause()
    else:
        a.messages = [{"role": "user", "content": "a summary"}]
        a.call()
    assert a.use("Read", {"file_path": "/shop/part0.py"}, a.originals[0])[-1] == a.originals[0]


def test_results_of_observe_keep_their_originals_and_their_sources(agent):
    a = agent("chat")

    def observe(command, output):
        return a.use("bash", {"command": command}, f"status 0\n{a.session.observe(command, output, 0).text}")

    coloured = "".join(f"\x1b[32m{line}\x1b[0m\n" for line in ["word " * n for n in range(30)])
    observe("pytest --color=yes", coloured)
    observe("cat cart.py", a.source(92))
    a.work(6)
    assert "as in" in observe("cat ./cart.py", a.source(92))[-1]
    a.pause()
    assert a.session.recall(a.id(0)) == coloured
    assert a.source(92) in a.results[1]


def marks(messages):
    return json.dumps(messages).count("cache_control")


@both_ways
def test_one_breakpoint_stays_at_the_aged_part(agent, untouched):
    a = agent(untouched=untouched)
    for _ in range(3):
        a.age_all()
        a.work(1)
        last_aged = [message for message in a.sent if "[aged" in json.dumps(message)][-1]
        assert marks(a.sent) == marks(last_aged) == 1


@pytest.mark.parametrize("options", [{"breakpoints": 0}, {"cache_ttl": None}, {"model": "my-own"}])
def test_no_breakpoint_is_added_where_it_might_be_refused(agent, options):
    a = agent(options=options)
    a.age_all()
    assert a.aged
    assert marks(a.sent) == 0


@both_ways
def test_our_breakpoint_gives_way_to_the_callers(agent, untouched):
    a = agent(untouched=untouched)
    a.age_all()
    for message in a.messages[-4::2]:
        message["content"][-1]["cache_control"] = {"type": "ephemeral"}
    a.call()
    assert marks(a.sent) == 2


def test_nothing_ages_that_could_not_be_stored_and_nothing_sent_changes(agent, home):
    a = with_changes_of_each_kind(agent, untouched=True, options={"breakpoints": 0})
    a.work(4)
    with closing(sqlite3.connect(home / "store.db", isolation_level=None)) as other:
        other.execute("CREATE TRIGGER no_room BEFORE INSERT ON parts BEGIN SELECT RAISE(ABORT, 'disk full'); END")
        assert a.session.prepare(a.messages, idle=9000, **a.options) == a.sent
        other.execute("DROP TRIGGER no_room")
    a.session.fault = None
    a.pause()
    assert [a.session.recall(a.id(n)) for n in a.aged[1:]] == [a.originals[n] for n in a.aged[1:]]


def test_after_a_fault_of_ours_the_request_is_still_valid(agent, monkeypatch):
    a = with_changes_of_each_kind(agent, untouched=True)
    monkeypatch.setattr("tersely.session.history.transcript.Transcript.sync", lambda *_: 1 / 0)
    sent = a.session.prepare(a.messages, **a.options)
    assert isinstance(a.session.fault, ZeroDivisionError)
    a.rules.check({"messages": sent})
    assert "tersely show" not in json.dumps(sent)


def test_an_edited_message_is_copied_once_and_again_if_the_caller_changes_the_copy(agent):
    a = agent(untouched=True)
    a.work(3)
    a.age_all()
    first = a.sent
    at = next(at for at, message in enumerate(first) if "[aged" in str(message))
    a.call()
    assert a.sent[at] is first[at]
    as_sent = json.dumps(first)
    first[at]["content"][0]["content"] = "scribbled over"
    a.call()
    assert json.dumps(a.sent) == as_sent


def ending_in_a_new_result():
    log = "".join(f"tests/test_cart.py::test_{n} PASSED\n" for n in range(80)) + "80 passed in 0.4s\n"
    call = {"type": "tool_use", "id": "t1", "name": "bash", "input": {"command": "pytest -v"}}
    return [
        {"role": "user", "content": "test the shop"},
        {"role": "assistant", "content": [call]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t1", "content": log}]},
    ]


def prepared_anew(messages, **arguments):
    with Session(**arguments) as session:
        sent = session.prepare(messages)
        assert session.fault is None
        return sent


def test_a_fork_at_a_new_result_sends_the_same_bytes():
    messages = ending_in_a_new_result()
    sent = prepared_anew(messages)
    assert "tersely show" in json.dumps(sent)
    assert prepared_anew(messages) == sent
    assert prepared_anew([*messages, {"role": "assistant", "content": "All pass."}])[:3] == sent
    assert prepared_anew(messages, private=True) != sent


def test_a_fork_at_a_new_result_keeps_the_lines_of_a_rule_that_is_now_off(monkeypatch):
    messages = ending_in_a_new_result()
    assert "omitted" in json.dumps(prepared_anew(messages))
    monkeypatch.setenv("TERSELY_BUNDLED_RULES", "0")
    assert "omitted" not in json.dumps(prepared_anew(messages))


def test_a_fork_at_a_new_result_takes_no_marker_that_has_expired(home):
    messages = ending_in_a_new_result()
    sent = prepared_anew(messages)
    with closing(sqlite3.connect(home / "store.db", isolation_level=None)) as store:
        store.execute("DELETE FROM outputs")
    assert prepared_anew(messages) != sent
