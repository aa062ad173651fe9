"""What holds for any run."""

import json
import random
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from tersely.session.ageing.names import names
from tersely.store import Store
from tersely.support.settings import Settings
from tersely.support.tokens import estimate

STYLES = st.sampled_from(["chat", "responses", "anthropic"])
PRICES = st.sampled_from(["0.1,1.25", "0.5,1", "1,1"])
few = settings(max_examples=8)


def steps(seed, count=36):
    """Reads, re-reads after edits, test runs, polls and another tool, on a few files."""
    rng = random.Random(seed)

    def line():
        return (
            f"    {rng.choice(['cart', 'till', 'tax'])}_{''.join(rng.choices('abcdefgh', k=2))} = {rng.random()} * it"
        )

    files = {f"f{n}.py": [line() for _ in range(rng.choice([3, 30, 90]))] for n in range(4)}
    log = []
    for _ in range(count):
        name, kind = rng.choice(list(files)), rng.randrange(6)
        lines = files[name]
        lines[rng.randrange(len(lines))] = line()
        if kind < 2:
            yield f"cat {name}", "\n".join(lines) + "\n", 0
        elif kind == 2:
            first = rng.randrange(len(lines))
            yield f"sed -n {first + 1},{first + 20}p {name}", "\n".join(lines[first : first + 20]) + "\n", 0
        elif kind == 3:
            failed = rng.random() < 0.5
            yield f"./check {name}", "\n".join([*lines[:25], "ValueError: no" if failed else "fine"]), int(failed)
        elif kind == 4:
            log += [line() for _ in range(8)]
            yield "sleep 5; cat job.log", "\r\n".join(log), 0
        else:
            yield None, "\n".join(f"{i:6}\t{text}" for i, text in enumerate(lines, 1)), name


def play(agent, seed):
    for command, output, last in steps(seed):
        yield agent.run(command, output, last) if command else agent.use("Read", {"file_path": last}, output)


def start(agent, prices, *args, **options):
    return agent(*args, store=Store(None), settings=Settings(cache_prices=prices), **options)


@few
@given(seed=st.integers(), style=STYLES, prices=PRICES)
def test_only_old_results_change_and_each_id_recalls_its_original(agent, seed, style, prices):
    a = start(agent, prices, style, untouched=True)
    for results in play(a, seed):
        assert results[-5:] == a.shown[-5:]
        restored = json.dumps(a.sent)
        for n in a.aged:
            restored = restored.replace(json.dumps(results[n]), json.dumps(a.shown[n]))
        assert restored == json.dumps(a.messages)
    assert a.aged or prices != "1,1"
    assert [a.session.recall(a.id(n)) for n in a.aged] == [a.originals[n] for n in a.aged]


@settings(max_examples=20)
@given(seed=st.integers(), prices=PRICES, untouched=st.booleans())
def test_every_line_that_a_whole_result_points_to_is_still_there(agent, seed, prices, untouched):
    a = start(agent, prices, untouched=untouched)
    for results in play(a, seed):
        aged = a.aged
        for n in set(range(len(results))).difference(aged):
            so_far = "\n".join(results[: n + 1])
            assert all(line in so_far for line in a.originals[n].splitlines())


@few
@given(seed=st.integers(), style=STYLES, prices=PRICES)
def test_an_untouched_history_and_the_returned_one_age_alike(agent, seed, style, prices):
    one, other = (start(agent, prices, style, untouched=untouched) for untouched in (False, True))
    for these, those in zip(play(one, seed), play(other, seed), strict=True):
        assert re.sub(r"show \d+", "", str(these)) == re.sub(r"show \d+", "", str(those))


@few
@given(seed=st.integers(), prices=PRICES)
def test_no_identifier_leaves_the_history(agent, seed, prices):
    a = start(agent, prices)
    *_, results = play(a, seed)
    assert {name for name in names("\n".join(a.originals)) if "_" in name} <= names("\n".join(results))


@few
@given(seed=st.integers(), prices=PRICES)
def test_wherever_a_run_ends_it_has_cost_at_most_15_percent_more(agent, seed, prices):
    a = start(agent, prices, untouched=True)
    read, write = map(float, prices.split(","))
    bills, before = [0, 0], [[], []]
    for _ in play(a, seed):
        for side, messages in enumerate([a.messages, a.sent]):
            cached = True
            for n, message in enumerate(messages):
                cached = cached and before[side][n : n + 1] == [message]
                bills[side] += (read if cached else write) * estimate(message["content"] or "")
            before[side] = messages
        assert bills[1] <= 1.15 * bills[0]
