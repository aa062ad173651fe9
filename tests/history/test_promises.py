"""What holds for any run."""

import random
import re

import pytest

from tersely import Session
from tersely.session.ageing.names import names
from tersely.store import Store

STYLES = ["anthropic", "chat", "responses", "gemini"]


def play(a, seed, count=36):
    """Reads, edits, re-reads, test runs and polls on a few files, with pauses. Yields after each model call."""
    rng = random.Random(seed)

    def line():
        name = f"{rng.choice(['cart', 'till', 'tax'])}_{''.join(rng.choices('abcdefgh', k=2))}"
        return f"    {name} = {' '.join(rng.choices(['weigh', 'the', 'basket', '+', 'or', '(it)', 'twice'], k=9))}"

    files = {f"f{n}.py": [line() for _ in range(rng.choice([3, 60, 120]))] for n in range(5)}
    for _ in range(count):
        name = rng.choice(list(files))
        lines = files[name]
        at = rng.randrange(len(lines))
        match rng.randrange(7):
            case 0 | 1:
                a.run(f"cat {name}", "\n".join(lines) + "\n")
            case 2:
                a.run(f"sed -n {at + 1},{at + 70}p {name}", "\n".join(lines[at : at + 70]) + "\n")
            case 3:
                failed = rng.random() < 0.5
                a.run(f"./check {name}", "\n".join([*lines[:9], "ValueError: no" if failed else "fine"]), int(failed))
            case 4:
                new = [line() for _ in range(12)]
                a.use("Edit", {"file_path": name, "old_string": lines[at], "new_string": "\n".join(new)}, "done")
                lines[at : at + 1] = new
            case 5:
                a.use("Read", {"file_path": name}, "\n".join(f"{n}\t{text}" for n, text in enumerate(lines, 1)))
            case 6 if rng.random() < 0.7:
                a.pause()
            case 6:
                a.call(idle=7200)  # in mid-turn
        yield


def everything(a):
    return str(a.sent).replace("\\n", "\n")


@pytest.mark.parametrize("seed", range(8))
def test_every_line_of_a_whole_result_can_be_read_and_no_name_is_lost(agent, seed):
    a = agent(STYLES[seed % 4], untouched=seed > 3, store=Store(None))
    for _ in play(a, seed):
        sent = everything(a)
        for n in set(range(len(a.originals))).difference(a.aged):
            assert all(line.partition("\t")[2] in sent for line in a.originals[n].splitlines() if "\t" in line)
            assert all(line in sent for line in a.originals[n].splitlines() if line.startswith("    "))
    assert a.aged
    assert names("\n".join(a.originals)) <= names(everything(a))
    assert all(a.originals[n].splitlines()[-1] in a.session.recall(a.id(n)) for n in a.aged)


@pytest.mark.parametrize("seed", range(4))
def test_an_untouched_history_and_the_returned_one_give_the_same_results(agent, seed):
    one, other = (agent(STYLES[seed], untouched, store=Store(None)) for untouched in (False, True))
    for _ in zip(play(one, seed), play(other, seed), strict=True):
        assert re.sub(r"show \d+", "", str(one.results)) == re.sub(r"show \d+", "", str(other.results))


@pytest.mark.parametrize("seed", range(6))
def test_no_request_is_refused_through_restarts_rewinds_and_trimming(agent, seed):
    store = Store(None)
    a = agent(untouched=seed % 2, store=store, key="shop")
    rng = random.Random(seed)
    earlier = []
    for _ in play(a, seed):  # each call checks its request
        earlier.append(a.messages)
        match rng.randrange(12):
            case 0:
                a.session.suspend()
                a.session = Session(store=store, key=rng.choice(["shop", None]))
            case 1:
                a.messages = rng.choice(earlier)
            case 2 if len(a.messages) > 3 and a.messages[3]["role"] == "assistant":
                a.messages = a.messages[:1] + a.messages[3:]
        a.call()
    assert len(a.rules.usage) > 70


@pytest.mark.parametrize("seed", range(3))
def test_wherever_a_run_ends_it_has_cost_little_more_than_untouched(agent, seed):
    plain = agent(options={"age": False, "first_sight": False}, store=Store(None))
    ours = agent(store=Store(None))
    for _ in zip(play(plain, seed), play(ours, seed), strict=True):
        assert ours.rules.price <= 1.1 * plain.rules.price
