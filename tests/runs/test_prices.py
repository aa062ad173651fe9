"""Replay in money: the recorded bill, where it goes, and what each host's route can save."""

import os
import time

import pytest
from runs.tasks import ClaudeSession, chatter, save

from tersely.cli import main
from tersely.messages.prices import prices_for
from tersely.runs.cache import SimulatedCache


def page(number):
    return "".join(f"plain words on page {number}, row {row}\n" for row in range(250))


def reading(pause, **options):
    """Twelve reads, a person's message after `pause` seconds, and more calls."""
    session = ClaudeSession(**options)
    for number in range(12):
        session.use("Read", page(number), file_path=f"{number}.txt")
    session.say("go on", pause)
    for number in range(5):
        session.use("Bash", "ok", command=f"touch {number}")
    return session


def test_the_bill_is_the_recorded_usage_and_its_parts_add_up(report, tmp_path):
    session = reading(pause=1000)
    found = report("replay", save(tmp_path / "a.jsonl", session.rows))
    parts = found["parts"]
    tools = parts.pop("tools")
    assert found["bill"]["dollars"] == pytest.approx(session.dollars()) == found["bill"]["dollars_by_clock"]
    assert sum(parts.values()) + sum(tools.values()) == pytest.approx(session.dollars(), abs=1e-5)
    assert parts["fixed_prefix"] == pytest.approx(session.PREFIX * (5 + 16 * 0.2) / 1e6)
    rebuilt = session.usages[11]["cache_read_input_tokens"] + session.usages[11]["cache_creation_input_tokens"]
    assert (parts["pause_rebuilds"], parts["other_rebuilds"]) == (pytest.approx(rebuilt * 4.8 / 1e6), 0)
    assert list(tools) == ["Read", "Bash"]


def test_a_saving_is_a_share_of_the_whole_bill_with_its_fixed_prefix(report, tmp_path):
    session = ClaudeSession()
    session.use("Bash", chatter(), command="indexer build")
    session.use("Bash", "", command="true")
    found = report("replay", save(tmp_path / "a.jsonl", session.rows))
    assert found["output_saved"] > 50 and 0 < found["cost_saved"] < 5
    assert found["without_age"]["dollars_saved"] == pytest.approx((found["before"] - found["after"]) * 5e-6, rel=0.05)


def test_a_fork_is_charged_only_for_its_own_calls(report, tmp_path):
    session = reading(pause=0)
    save(tmp_path / "all" / "a.jsonl", session.rows)
    save(tmp_path / "all" / "a copy.jsonl", session.rows)
    session.use("Bash", "ok", command="true")
    save(tmp_path / "all" / "fork.jsonl", session.rows)
    bill = report("replay", tmp_path / "all")["bill"]
    assert (bill["runs"], bill["calls"], bill["dollars"]) == (2, 18, pytest.approx(session.dollars()))


@pytest.mark.parametrize(
    ("route", "pause", "ages"),
    [("claude", 1000, True), ("claude", 20, False), ("gemini", 1000, False), ("pi", 1000, True)],
)
def test_ageing_is_credited_only_where_the_route_allows_it(report, tmp_path, route, pause, ages):
    found = report("replay", save(tmp_path / "a.jsonl", reading(pause).rows), "--route", route)
    gain = found["with_age"]["cost_saved"] - found["without_age"]["cost_saved"]
    assert gain > 10 if ages else gain == 0
    assert found["cost_saved"] == found["without_age"]["cost_saved"] and found["faults"] == []


def test_claude_code_is_not_aged_in_the_middle_of_a_turn(report, tmp_path):
    rows = [row for row in reading(pause=1000).rows if row["message"]["content"] != "go on"]
    assert report("replay", save(tmp_path / "a.jsonl", rows))["with_age"]["rewrites"] == 0


def test_another_plan_is_priced_from_the_pauses(report, tmp_path):
    runs = save(tmp_path / "a.jsonl", reading(pause=1000).rows)
    login = report("replay", runs, "--plan", "login")
    assert login["parts"]["pause_rebuilds"] == 0 and login["bill"]["repriced_calls"] == 17


def test_a_model_with_no_price_is_named(tmp_path, capsys):
    runs = save(tmp_path / "a.jsonl", reading(0, model="home-made").rows)
    assert main(["replay", str(runs), "--jobs", "1"]) == 0
    assert "for want of a price: home-made" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("model", "breakpoints", "found"), [("claude-opus-5-5", [], 0), ("claude-opus-5-5", [9], 9), ("gpt-5", [], 10)]
)
def test_a_deep_rewrite_keeps_only_what_the_provider_can_find(model, breakpoints, found):
    cache = SimulatedCache()
    for blocks in range(3, 60, 3):
        cache.send_request(blocks, blocks - 3, [], blocks, prices_for(model))
    assert cache.send_request(60, 10, breakpoints, 60, prices_for(model)) == found


def test_with_no_path_the_users_recent_transcripts_are_found(report, home, capsys):
    assert main(["replay", "--jobs", "1"]) == 0
    assert "found no session" in capsys.readouterr().out
    assert main(["replay", "--jobs", "1", "--json"]) == 2
    assert "found no session" in capsys.readouterr().err
    folder = home.parent / ".claude" / "projects" / "shop"
    save(folder / "new.jsonl", reading(0, name="new").rows)
    (folder / "broken.jsonl").write_text("not a transcript")
    os.utime(save(folder / "old.jsonl", reading(0, name="old").rows), (0, time.time() - 40 * 86400))
    found = report("replay")
    assert ([host["host"] for host in found["hosts"]], found["runs"], found["skipped"]["files"]) == (["claude"], 1, 1)
    assert report("replay", "--days", 50)["runs"] == 2


@pytest.mark.parametrize(
    ("route", "age", "rewrites_warm"), [("codex", "cold", False), ("codex", "true", True), ("python", "cold", True)]
)
def test_a_host_is_credited_with_warm_rewrites_only_if_the_setting_allows_them(
    report, tmp_path, monkeypatch, route, age, rewrites_warm
):
    monkeypatch.setenv("TERSELY_AGE", age)
    monkeypatch.setenv("TERSELY_CACHE_PRICES", "0.5,1")  # so that a rewrite soon pays
    found = report("replay", save(tmp_path / "a.jsonl", reading(pause=20).rows), "--route", route)
    assert (found["with_age"]["rewrites"] > 0) == rewrites_warm
    assert ("`age = true`" in found["hosts"][0]["ageing"]) != rewrites_warm
