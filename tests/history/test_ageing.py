"""When results age, which ones, and what the caller gets back."""

import json
import sqlite3

import pytest

from tersely import Session
from tersely.support.settings import Settings

FAILURE = "collected 9 items\n" + "".join(f"checked shelf {i} of the shop and found it in order\n" for i in range(40))
FAILURE += "E   KeyError: 'unit_price'\nFAILED tests/test_cart.py::test_total\n1 failed, 8 passed in 0.2s\n"


def uncached():
    return Settings(cache_prices="1,1")


def test_a_short_history_comes_back_as_the_same_list(agent):
    a = agent()
    a.work(5, lines=2000)
    assert a.session.age(a.messages) is a.messages


@pytest.mark.parametrize("style", ["chat", "responses", "anthropic"])
def test_rewrites_are_rare_and_halve_the_history(agent, style):
    a = agent(style)
    a.work(60)
    assert 2 <= a.rewrites <= 8
    assert len("".join(a.results)) < len("".join(a.shown)) / 2
    assert a.session.age(a.messages) is a.messages


def test_without_a_cache_results_age_at_once(agent):
    a = agent(settings=uncached())
    a.work(8)
    assert a.aged == [0, 1, 2]


def test_a_long_history_ages_when_it_is_first_seen(agent):
    a = agent()
    for n in range(100):
        a.add("Read", {"file_path": f"part{n}.py"}, a.source(n))
    a.call()
    assert a.aged == list(range(95))


def test_with_free_cache_reads_nothing_ages(agent):
    a = agent(settings=Settings(cache_prices="0,1.25"))
    a.work(40)
    assert not a.aged


def test_a_small_saving_does_not_pay_for_rewriting_long_reasoning(agent):
    a = agent()
    for n in range(30):
        a.add("bash", {"command": f"cat part{n}.py", "why": "let me think about it " * 400}, a.source(n, 8))
        a.call()
    assert not a.aged


def test_the_latest_failure_stays_until_the_same_tests_pass(agent):
    a = agent(settings=uncached())
    a.run("pytest tests", FAILURE, 1)
    a.run("cd other && pytest tests", "3 passed in 0.1s\n")
    a.work(20)
    assert 0 not in a.aged
    a.run("pytest tests | tail -3", "9 passed in 0.2s\n")
    assert a.results[0].startswith("[aged pytest, exit 1, superseded; tersely show ")
    assert "KeyError:" not in a.results[0]


def test_a_file_that_speaks_of_errors_is_no_failure(agent):
    a = agent(settings=uncached())
    a.run("cat notes.txt", FAILURE)
    a.work(5)
    assert a.aged == [0]


@pytest.mark.parametrize(("prefix", "fields"), [("", {"is_error": True}), ("Error: no such page\n", {})])
def test_another_tool_can_fail_too(agent, prefix, fields):
    a = agent("anthropic", settings=uncached())
    a.use("fetch", {"url": "shop"}, prefix + a.source(99), **fields)
    a.work(10)
    assert a.aged == [1, 2, 3, 4, 5]


def test_a_superseded_view_goes_before_the_current_view_of_a_file_in_use(agent):
    a = agent(settings=uncached())
    a.use("Read", {"file_path": "cart.py", "offset": 10}, a.source(1))
    a.use("Read", {"file_path": "cart.py"}, a.source(2))
    for n in range(7):
        a.use("Edit", {"file_path": "cart.py", "new_string": str(n)}, "done")
    assert a.aged == [0]
    assert "superseded" in a.results[0]
    assert "superseded" not in a.until_aged(1)


def test_results_of_parallel_calls_are_read_before_they_age(agent):
    a = agent(settings=uncached())
    results = [{"role": "tool", "tool_call_id": str(n), "content": a.source(n)} for n in range(12)]
    messages = [*a.messages, {"role": "assistant", "content": "all at once"}, *results]
    assert a.session.age(messages) is messages


@pytest.mark.parametrize("how", ["recall", "command"])
def test_a_recall_makes_ageing_wait_longer(agent, how):
    a = agent(settings=uncached())
    a.work(10)
    if how == "recall":
        a.session.recall(a.id(0))
    else:  # the agent's shell answered, and the session never saw it
        a.use("bash", {"command": f"tersely show {a.id(0)}"}, a.originals[0])
    a.work(12)
    assert len(a.shown) - len(a.aged) == 9


def test_the_recall_of_a_recent_output_does_not(agent):
    a = agent(settings=uncached())
    a.work(10)
    a.session.recall(a.session.observe("ls", "cart.py\n").id)
    a.work(12)
    assert len(a.shown) - len(a.aged) == 5


@pytest.mark.parametrize("untouched", [False, True])
def test_a_keyed_session_gives_the_same_prefix_in_its_next_process(agent, untouched):
    a = agent(key="shop", untouched=untouched)
    a.until_aged(0)
    before = a.sent
    a.session.suspend()
    a.session = Session(key="shop")
    a.work(1)
    assert a.sent[: len(before)] == before


def test_another_session_leaves_digests_as_they_are(agent):
    a = agent(settings=uncached())
    a.work(10)
    before = a.results[:5]
    a.session.close()
    a.session = Session(settings=uncached())
    a.work(10)
    assert a.results[:5] == before
    assert len(a.aged) == 15


def test_going_back_to_an_earlier_step_makes_its_last_results_whole(agent):
    a = agent(untouched=True, settings=uncached())
    a.work(20)
    a.messages = a.messages[:15]
    assert a.call()[2:] == a.shown[2:7]


def test_dropping_the_oldest_messages_keeps_the_other_digests(agent):
    a = agent(untouched=True, settings=uncached())
    a.work(20)
    before = a.results
    del a.messages[1:7]
    assert a.call() == before[3:]


def test_a_result_that_the_caller_edited_is_not_overwritten(agent):
    a = agent()
    a.until_aged(0)
    a.messages[2]["content"] = "[removed by the user]"
    assert a.call()[0] == "[removed by the user]"


def test_ageing_books_no_saving(agent, cli):
    a = agent(settings=uncached())
    for n in range(10):
        a.use("Read", {"file_path": f"part{n}.py"}, a.source(n))
    assert a.aged
    assert json.loads(cli("stats", "--json").stdout)["net_saved"] == 0


def test_nothing_ages_that_could_not_be_stored(agent, home):
    a = agent(settings=uncached())
    a.work(5)
    other = sqlite3.connect(home / "store.db", isolation_level=None)
    other.execute("CREATE TRIGGER no_room BEFORE INSERT ON parts BEGIN SELECT RAISE(ABORT, 'disk full'); END")
    a.add("Read", {"file_path": "a.py"}, "pass")
    assert a.session.age(a.messages) is a.messages
    other.execute("DROP TRIGGER no_room")
    other.close()
    a.session.fault = None
    a.work(1)
    assert [a.session.recall(a.id(n)) for n in a.aged] == a.originals[:2]
