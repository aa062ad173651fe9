"""Ageing in each real host, against a server that checks signed thinking and keeps a prompt cache."""

import itertools
import json
import os
import random
import signal

import pytest
from hosts.anthropic_rules import enforce
from hosts.samples import ERROR, log, recall_command, source

from tersely.hosts import residents

pytestmark = pytest.mark.hosts

AGEING_HOSTS = ("claude", "opencode", "opencode2", "pi")
FILES = [f"part{n}.py" for n in range(9)]
# A pause in mid-turn spares the files that the agent has read, so those tests gather the output of commands.
REPORTS = [f"make report-{n}" for n in range(9)]
SUMMARY = "<summary>\n## Objective\nI read the parts.\n</summary>"
HOURS = 2 * 3600


@pytest.fixture
def ageing(start):
    """`ageing("pi")` gives a host with the `age` setting, a clock that the test moves, and some files to read."""

    def ageing(name):
        host = start(name, init=False)
        host.rules = enforce(host.rig.model)
        host.write(".tersely/config.toml", "age = true")
        host.fake_the_clock()
        host.put_in()
        host.seen = []
        for file in FILES:
            (host.rig.project / file).write_text("".join(source(f"{file[:-3]}_{kind}") for kind in "abc"))
        for n in range(len(REPORTS)):
            (host.rig.project / f"{n}.txt").write_text(report(n))
        with open(host.rig.project / "Makefile", "a") as makefile:
            makefile.write("\nreport-%:\n\t@cat $*.txt\n")
        return host

    return ageing


def report(n):
    """Prose, of which first sight takes nothing."""
    chance = random.Random(n)
    words = ["shelf", "crate", "till", "stock", "aisle", "order", "refund", "label", "price,", "weight;", "(spare)"]
    lines = (" ".join(chance.choices(words, k=chance.randrange(8, 30))) for _ in range(80))
    return "\n".join(lines) + f"\nend of report_{n}\n"


def play(host, *steps, **options):
    results = host.play(*steps, **options)
    host.seen += host.rig.requests
    return results


def blocks(request):
    """What a request holds, in order, without its cache marks."""
    contents = (message["content"] for message in request.body["messages"])
    parts = [part for content in contents for part in ([{"text": content}] if isinstance(content, str) else content)]
    return [{key: value for key, value in part.items() if key not in ("cache_control", "type")} for part in parts]


def rewrites(requests):
    """The indexes of the requests that don't start with the one before."""
    pairs = itertools.pairwise(map(blocks, requests))
    return [index for index, (before, after) in enumerate(pairs, 1) if after[: len(before)] != before]


def is_aged(text):
    return "[aged" in text


def after_a_pause(host, step):
    def pause(request):
        host.rig.pause(HOURS)
        return step

    return pause


def kill_resident(host):
    for resident in residents.running(str(host.rig.home / ".tersely")):
        os.kill(resident.pid, signal.SIGKILL)


@pytest.mark.parametrize("name", AGEING_HOSTS)
def test_a_pause_ages_once_and_the_digests_survive_a_resume_and_a_fork(ageing, name):
    host = ageing(name)
    writes = [host.save(host.path(f"{file}.py"), source(file)) for file in ("tax", "fee", "tip")]
    whole = play(host, writes[0], host.read(FILES[0]), writes[1:], *map(host.read, FILES[1:]))[1]
    play(host, "cat Makefile", flags=host.resume)
    assert rewrites(host.seen) == []
    paused_at = len(host.seen)

    host.rig.pause(HOURS)
    results = play(host, "make deps", host.read(FILES[0]), flags=host.resume)
    assert sum(map(is_aged, results)) >= 5
    sent = json.dumps(host.seen[-1].body["messages"])
    assert all(f"{file}.py" in sent and f"{file}_39(order)" not in sent for file in ("tax", "fee", "tip"))  # now notes
    assert results[-1] == whole  # nothing points to what has gone
    assert "def part1_c_39(order):" in host.tersely("show", recall_command(results[1]).split()[-1]).stdout

    play(host, host.edit(FILES[0], "def part0_a_1(", "def renamed("), flags=host.resume)
    assert "def renamed(" in (host.rig.project / FILES[0]).read_text()
    assert play(host, "cat Makefile", flags=host.fork)[: len(results)] == results
    assert rewrites(host.seen) == [paused_at]
    assert host.rules.rejections == host.rules.dropped == []


@pytest.mark.parametrize("name", AGEING_HOSTS)
def test_a_pause_in_a_turn_with_parallel_subagents_ages_only_the_parent(ageing, name):
    host = ageing(name)
    host.add_subagents()

    def in_subagent(request):
        return "look around" in json.dumps(request.body["messages"][0])

    def subagent(request):
        if not request.results:
            return host.read(FILES[0])
        return "looked" if len(request.results) > 1 else after_a_pause(host, host.shell("make broken"))(request)

    parent = [*map(host.shell, REPORTS), [host.subagent(f"look around {side}") for side in "ab"]]
    parent += [host.shell("make deps"), "done"]
    results = play(host, *[lambda request: subagent(request) if in_subagent(request) else parent.pop(0)] * 18)
    own = [request for request in host.seen if not in_subagent(request)]
    theirs = [request.results for request in host.seen if in_subagent(request) and len(request.results) == 2]
    assert len(theirs) == 2
    assert all("part0_c_39" in read and ERROR in failed and recall_command(failed) for read, failed in theirs)
    assert sum(map(is_aged, results)) >= 5
    assert rewrites(own) == [len(REPORTS) + 1]
    assert host.rules.rejections == host.rules.dropped == []


@pytest.mark.parametrize("name", AGEING_HOSTS)
def test_the_hosts_own_compaction_still_works_after_ageing(ageing, name):
    host = ageing(name)
    host.write(".pi/agent/settings.json", {"compaction": {"keepRecentTokens": 10}})
    full = host.shell("cat Makefile")
    full.used = 990_000
    steps = [*REPORTS, after_a_pause(host, host.read("prices.py")), "make deps", "cat deps.log", full]
    unbound = []

    def summarise(request):
        unbound.extend(host.rules.rejections + host.rules.dropped)
        return SUMMARY

    summary = [summarise] if name in ("claude", "opencode2") else []  # the others ask for it aside
    results = play(host, *steps, *summary, host.read("prices.py"))
    assert any(is_aged(text) for request in host.seen for text in request.results)
    assert not any("report_0" in text for text in results)
    assert any("price_39" in text for text in results)  # in the steps that the host kept, or read again in full
    # With or without tersely, a host that keeps its last steps behind its summary unbinds their thinking.
    assert unbound == []
    assert len(host.rules.rejections) <= (1 if name == "claude" else 0)
    assert all(index >= len(steps) + len(summary) for index in host.rules.dropped)


@pytest.mark.parametrize("name", [*AGEING_HOSTS, "codex", "gemini"])
def test_a_killed_resident_and_then_a_broken_store_cost_no_result(start, ageing, name):
    host = ageing(name) if name in AGEING_HOSTS else start(name)

    def killing(request):
        kill_resident(host)
        return host.shell("make broken")

    def breaking(request):
        kill_resident(host)
        host.write(".tersely/config.toml", "not toml")
        if name in AGEING_HOSTS:
            host.rig.pause(HOURS)
        return host.shell("cat deps.log")

    built, failed, *_, whole = host.play("make deps", killing, "cat Makefile", "cat prices.py", breaking)
    assert recall_command(built)
    assert ERROR in failed
    assert recall_command(failed)
    assert log() in whole
    assert len(host.rig.requests) == 6  # so no summary was asked for


@pytest.mark.parametrize(
    ("working", "broken"),
    [
        ("  return aged(event.messages, armed)", "  throw new Error('broken')"),
        ('if (!armed || event.trigger === "manual") return next(event)', "return next(event)"),
    ],
    ids=["the handler throws", "the handler is passed over"],
)
def test_claude_makes_no_summary_when_our_handler_fails(ageing, working, broken):
    host = ageing("claude")
    module = host.rig.home / ".claude/skills/tersely/hooks/register.js"
    assert working in module.read_text()
    module.write_text(module.read_text().replace(working, broken))
    results = play(host, *REPORTS, after_a_pause(host, host.shell("make deps")), "cat Makefile")
    assert json.loads(host.tersely("stats", "--json").stdout)["rewrites"] == 1  # so the module was armed
    assert len(results) == len(REPORTS) + 2
    assert rewrites(host.seen) == []


def test_claude_keeps_a_folders_instructions_and_ages_turn_after_turn(ageing):
    host = ageing("claude")
    (host.rig.project / "shop").mkdir()
    (host.rig.project / "shop/CLAUDE.md").write_text("Never round a price.")
    (host.rig.project / "shop/cart.py").write_text(source("cart") * 3)
    turns = [[host.read("shop/cart.py"), *map(host.read, FILES[:3])], *([host.read(file)] for file in FILES[3:])]
    results = host.converse(*turns, between=lambda: host.rig.pause(HOURS))
    assert len(results) == 1 + len(FILES)
    assert len(rewrites(host.rig.requests)) >= 4  # the host would end a run that did this within one turn
    assert is_aged(results[0])
    assert json.dumps(host.rig.requests[-1].body).count("Never round a price.") == 1
    assert host.rules.rejections == host.rules.dropped == []


def test_claude_survives_a_pause_at_every_step_and_never_rewrites_a_warm_cache(ageing):
    host = ageing("claude")
    slow = [after_a_pause(host, host.shell(command)) for command in REPORTS[4:]]
    results = play(host, *REPORTS[:4], *slow, "cat Makefile", "make deps", "cat prices.py")
    assert len(results) == len(REPORTS) + 3
    assert 2 <= len(rewrites(host.seen)) < len(slow)
    assert max(rewrites(host.seen)) <= len(REPORTS)  # each came right after a pause
    assert host.rules.rejections == []
