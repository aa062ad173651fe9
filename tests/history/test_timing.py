"""When results age, and which stay."""

import pytest

from tersely.support.settings import Settings

STYLES = ["anthropic", "chat", "responses", "gemini"]
FAILURE = "".join(f"checked {'shelf ' * (i % 7)}{'x' * i} of the shop\n" for i in range(40))
FAILURE += "E   KeyError: 'unit_price'\nFAILED tests/test_cart.py::test_total\n1 failed, 8 passed in 0.2s\n"


def test_a_history_with_nothing_to_save_comes_back_as_the_same_list(agent):
    a = agent()
    a.work(3)
    assert a.session.prepare(a.messages) is a.messages


@pytest.mark.parametrize("style", STYLES)
def test_a_cold_cache_ages_all_but_the_last_reads(agent, style):
    a = agent(style)
    a.work(6)
    assert not a.aged
    a.pause()
    assert a.aged == [0, 1, 2, 3]


def test_the_sessions_own_clock_tells_a_cold_cache(agent, monkeypatch):
    a = agent()
    a.work(6)
    a.say("go on")
    assert a.session.prepare(a.messages, model="claude-opus-5-5") is a.messages
    monkeypatch.setattr("time.time", lambda: 4e9)
    assert a.session.prepare(a.messages, model="claude-opus-5-5") is not a.messages


def test_a_mark_of_an_hour_keeps_the_cache_warm(agent):
    a = agent()
    a.work(6)
    a.messages[-1]["content"][0]["cache_control"] = {"type": "ephemeral", "ttl": "1h"}
    a.say("go on")
    assert a.session.prepare(a.messages, model="claude-opus-5-5", idle=900) is a.messages


def test_warm_rewrites_are_rare_and_lower_the_providers_bill(agent):
    plain = agent(options={"age": False})
    aged = agent(options={"unattended": True, "breakpoints": 2})
    for a in plain, aged:
        a.work(70)
    assert (plain.rewrites, plain.aged) == (0, [])
    assert 1 <= aged.rewrites <= 8
    assert aged.rules.price < 0.85 * plain.rules.price


def test_cold_only_waits_for_the_pause(agent):
    a = agent("gemini", options={"cold_only": True})
    a.work(30)
    assert not a.aged
    a.pause()
    assert a.aged


def test_with_free_cache_reads_nothing_ages_while_it_is_warm(agent):
    a = agent(settings=Settings(cache_prices="0,1.25"))
    a.work(30)
    assert not a.aged


def test_a_small_saving_does_not_pay_for_rewriting_long_replies(agent):
    a = agent()
    for n in range(30):
        a.use("Read", {"file_path": f"part{n}.py", "why": "let me think about it " * 400}, a.source(n, 8))
    assert not a.aged


def test_the_latest_failure_stays_until_the_same_tests_pass(agent):
    a = agent()
    a.run("pytest tests", FAILURE, 1)
    a.run("cd other && pytest tests", "3 passed in 0.1s\n")
    assert "checked" in a.age_all()[0]
    a.run("pytest tests | tail -3", "9 passed in 0.2s\n")
    assert a.age_all()[0].startswith("[aged: pytest, exit 1, superseded; tersely show ")
    assert "KeyError:" not in a.results[0]


def test_the_file_that_is_being_edited_stays_but_not_an_older_view_of_it(agent):
    a = agent()
    a.use("Read", {"file_path": "cart.py", "offset": 10}, a.source(91))
    a.use("Read", {"file_path": "cart.py"}, a.source(92))
    a.work(6)
    a.use("Edit", {"file_path": "cart.py", "old_string": "a", "new_string": "b"}, "done")
    a.pause()
    assert "superseded" in a.results[0]
    assert a.results[1] == a.source(92)


@pytest.mark.parametrize(
    ("tool", "arguments", "opening"),
    [
        ("Skill", {"skill": "release"}, ""),
        ("Read", {"file_path": "/shop/AGENTS.md"}, ""),
        ("bash", {"command": "cat skills/release/SKILL.md"}, ""),
        ("Edit", {"file_path": "a.py", "new_string": "b"}, "The user doesn't want to proceed. The user said:\n"),
    ],
)
def test_instructions_never_age(agent, tool, arguments, opening):
    a = agent()
    (shown,) = a.use(tool, arguments, opening + a.source(91))
    assert a.age_all()[0] == shown
    assert a.aged


def test_results_of_parallel_calls_are_read_before_they_age(agent):
    a = agent("chat")
    calls = [{"id": str(n), "function": {"name": "Read", "arguments": f'{{"path": "{n}.py"}}'}} for n in range(12)]
    a.messages.append({"role": "assistant", "tool_calls": calls})
    a.messages += [{"role": "tool", "tool_call_id": str(n), "content": a.source(n)} for n in range(12)]
    a.pause()
    assert not a.aged


@pytest.mark.parametrize("how", ["recall", "command"])
def test_after_a_recall_more_stays(agent, how):
    a = agent()
    a.age_all()
    whole = len(a.results) - len(a.aged)
    if how == "recall":
        a.session.recall(a.id(0))
    else:
        assert a.originals[0] in a.run(f"tersely show {a.id(0)}", "sh: tersely: not found\n", 127)[-1]
    a.age_all()
    assert len(a.results) - len(a.aged) > whole


def test_files_that_were_just_read_together_stay_to_be_edited(agent):
    a = agent("chat")
    a.work(6)
    calls = [{"id": str(n), "function": {"name": "Read", "arguments": f'{{"path": "{n}.py"}}'}} for n in range(9)]
    a.messages.append({"role": "assistant", "tool_calls": calls})
    a.messages += [{"role": "tool", "tool_call_id": str(n), "content": a.source(90 + n)} for n in range(9)]
    a.call()
    a.run("git status", "clean\n")
    a.pause()
    assert a.aged == list(range(6))


def test_a_pause_in_mid_turn_spares_the_files_that_the_agent_has_gathered(agent):
    a = agent()
    a.run("./report.sh", "".join(f"checked {'shelf ' * n}of the shop\n" for n in range(80)))
    a.work(12)
    a.call(idle=7200)
    assert a.aged == [0]
    a.pause()
    assert a.aged[:8] == list(range(8))
