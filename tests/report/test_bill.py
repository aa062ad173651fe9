"""The bill in `stats`, against a provider that is sent both histories."""

import json
import re
import time
from contextlib import closing

import pytest
from runs.tasks import ClaudeSession, chatter, save

from tersely import Session
from tersely.cli import main
from tersely.messages.parts import Call
from tersely.store import Store
from tersely.store.events import OUTPUT, RECALL, Usage
from tersely.store.ledger import Ledger
from tersely.support import tokens

MODEL, PREFIX, REPLY, SCALE = "claude-opus-5-5", 20_000, 100, 1.5


class Provider:
    def __init__(self):
        self.size, self.cached, self.dollars = PREFIX, 0, 0.0

    def call(self):
        usage = Usage(0, self.cached, self.size - self.cached, REPLY)
        self.dollars += (0.2 * usage.read + 5 * usage.written + 20 * usage.output) / 1e6
        self.cached = self.size
        self.size += REPLY
        return usage


class Agent:
    """Books what it does, while one provider bills it and another bills the same steps without tersely."""

    def __init__(self, store):
        self.events = store.events
        self.ours, self.untouched = Provider(), Provider()
        self.call()

    def call(self):
        self.events.add_usage("/p", "s", MODEL, self.ours.call())
        self.untouched.call()

    def step(self, before, after, program="make"):
        self.events.add("/p", program, OUTPUT, before, after, session="s")
        self.ours.size += int(SCALE * after)
        self.untouched.size += int(SCALE * before)
        self.call()

    def pause(self):
        self.ours.cached = self.untouched.cached = 0

    def age(self, tokens):
        self.events.add_ageing("/p", "s", tokens + 50, 50, warm=self.ours.cached > 0)
        self.ours.size -= int(SCALE * tokens)
        self.ours.cached = 0

    def recall(self, tokens):
        """The last call's reply asked for an original, which the untouched agent never had to."""
        self.events.add("/p", "make", RECALL, 0, tokens, session="s")
        self.ours.size += int(SCALE * tokens)
        self.events.add_usage("/p", "s", MODEL, self.ours.call())

    def compact(self):
        self.events.add_compaction("/p", "s")
        for provider in self.ours, self.untouched:
            provider.size = provider.cached = PREFIX


@pytest.fixture
def store(home):
    with closing(Store(str(home))) as store:
        yield store


@pytest.fixture
def bill(capsys):
    def run(*args):
        assert main(["stats", "--json", *args]) == 0
        return json.loads(capsys.readouterr().out)["bill"]

    return run


STORIES = {
    "first sight": lambda agent: None,
    "a pause": Agent.pause,
    "ageing on a cold cache": lambda agent: (agent.pause(), agent.age(8000)),
    "ageing on a warm cache": lambda agent: agent.age(8000),
    "a recall": lambda agent: agent.recall(3000),
    "a compaction": Agent.compact,
}


@pytest.mark.parametrize("story", STORIES)
def test_the_saving_is_the_difference_of_the_two_bills(store, bill, story):
    agent = Agent(store)
    for n in range(12):
        if n == 6:
            STORIES[story](agent)
        agent.step(3000, 2000)
    found = bill()
    assert found["paid"] == found["recorded"]["dollars"] == pytest.approx(agent.ours.dollars)
    assert found["without"] == pytest.approx(agent.untouched.dollars, rel=0.003)
    assert (found["rebuilds"] > 0) == ("warm" in story) and (found["recalls"] > 0) == ("recall" in story)


@pytest.mark.parametrize("order", ["cucucu", "ccucuu", "cuccuu"])
def test_usage_that_comes_a_call_late_ends_up_with_its_own_call(store, order):
    sizes = {"c": iter([1, 2, 3]), "u": iter([1, 2, 3])}
    for kind in order:
        if kind == "c":
            store.events.add_call("/p", "s", MODEL, tokens=next(sizes[kind]))
        else:
            store.events.add_usage("/p", "s", MODEL, Usage(next(sizes[kind])))
    assert [(call.tokens, call.usage.fresh) for call in Ledger(store.db).calls_by_session(0, None)["s"]] == [
        (1, 1),
        (2, 2),
        (3, 3),
    ]


def test_text_that_the_ledger_never_sees_does_not_inflate_the_saving(store, bill):
    agent = Agent(store)
    for n in range(20):
        for provider in agent.ours, agent.untouched:
            provider.size += 150 if n % 3 else 500
        agent.step(*((3000, 600) if n % 2 else (10, 10)))
    assert bill()["without"] == pytest.approx(agent.untouched.dollars, rel=0.01)


def test_replies_of_uneven_size_that_the_host_does_not_record_leave_the_saving_true(store, bill):
    agent = Agent(store)
    for unrecorded, result in [(300, 10), (20, 450), (300, 10), (20, 500), (300, 9000), (300, 10), (3000, 600)]:
        for provider in agent.ours, agent.untouched:
            provider.size += unrecorded
        agent.step(result + 1000, result)
    assert bill()["saved"] == pytest.approx(agent.untouched.dollars - agent.ours.dollars, rel=0.01)


def test_what_ageing_booked_as_an_estimate_is_corrected_by_an_exact_count(store, bill):
    text = "".join(f"{n}\tdefaultTaxRateOfShop = lookUpRateFor(shopRegion{n})\n" for n in range(300))
    exact, estimate = tokens.count(text), tokens.estimate(text)
    assert exact > 1.2 * estimate
    agent = Agent(store)
    agent.step(3000, 2000)
    agent.step(3000, 2000)
    store.events.add("/p", "Read", OUTPUT, estimate, estimate, session="s")
    for provider in agent.ours, agent.untouched:
        provider.size += int(SCALE * exact)
    agent.call()

    agent.pause()
    store.originals.append(store.originals.begin("/p", "s", "Read", "rates.js", None), text, "", [])
    store.events.add_ageing("/p", "s", estimate, 0, warm=False)
    agent.ours.size -= int(SCALE * exact)
    agent.call()
    found = bill()
    assert found["saved"] == pytest.approx(agent.untouched.dollars - agent.ours.dollars, rel=0.01)
    store.db.execute("DELETE FROM outputs")
    assert bill() == found  # the correction outlives the text


def test_a_modelled_rewrite_pays_only_for_what_the_cache_lost(store, bill):
    store.events.add_call("/p", "s", MODEL, tokens=50_000)
    store.events.add_ageing("/p", "s", 10_500, 500, warm=True, kept=30_000)
    store.events.add_call("/p", "s", MODEL, tokens=40_000)
    assert bill()["rebuilds"] == pytest.approx(1.3 * 10_000 * (5 - 0.2) / 1e6)


def test_the_dearest_tools_come_first_and_figures_say_where_they_come_from(store, bill, capsys):
    agent = Agent(store)
    agent.step(9000, 500, "make")
    agent.step(4000, 4000, "Read")
    assert [(row["tool"], row["saved"] > 0) for row in bill()["tools"]] == [("Read", False), ("make", True)]
    assert main(["stats"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert any("without tersely" in line and "modelled" in line for line in lines)
    assert any("with tersely" in line and "measured" in line for line in lines)


def test_a_loss_is_told_as_more_tokens(store, capsys):
    agent = Agent(store)
    agent.step(3000, 2900)
    agent.recall(3000)
    assert main(["stats"]) == 0
    assert re.search(r"That is [\d,]+ tokens more over all calls", capsys.readouterr().out)


def test_usage_is_taken_from_the_hosts_transcript_and_outlives_it(bill, tmp_path):
    host = ClaudeSession(start=time.time() - 6)
    host.use("Bash", "catalogue is ready", command="indexer")
    with Session(key="claude:s") as session:
        session.record_transcript(str(tmp_path / "s.jsonl"))
        session.see(Call("a", "Bash", {"command": "indexer build"}), chatter())
    assert (bill()["calls"], bill()["unbilled_outputs"]) == (0, 1)
    host.time = time.time()
    host.use("Bash", "", command="true")
    save(tmp_path / "s.jsonl", host.rows)
    found = bill()
    assert found["recorded"]["dollars"] == pytest.approx(host.dollars()) and found["saved"] > 0
    (tmp_path / "s.jsonl").unlink()
    assert bill() == found


def test_a_loop_that_gives_no_usage_is_modelled(bill):
    call = {"type": "tool_use", "id": "a", "name": "bash", "input": {"command": "indexer build"}}
    messages = [{"role": "user", "content": "go"}]
    with Session() as session:
        session.prepare(messages, model=MODEL)
        messages.append({"role": "assistant", "content": [call]})
        messages.append(
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": chatter()}]}
        )
        session.prepare(messages, model=MODEL)
    found = bill()
    assert (found["calls"], found["recorded"]["calls"]) == (2, 0) and found["cost_saved"] > 30
