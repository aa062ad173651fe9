"""A new kind of tool is a declaration in tools.toml, and nothing else."""

import json
import re
import tomllib

import pytest

from tersely import Session
from tersely.messages import table
from tersely.messages.parts import Call
from tersely.messages.tools import describe

NEW_KINDS = """
[kinds.references]
shows_files = true
numbers_lines = true
searches = true
lists_names = true
ages_early = true
repeatable = true

[kinds.policy]
shows_files = true
lasting = true

[kinds.remote]
runs_commands = true

[kinds.misspelt]
serches = true
ages_early = "yes"

[[tools]]
names = ["find_references"]
kind = "references"

[[tools]]
names = ["get_policy"]
kind = "policy"

[[tools]]
names = ["run_on_server"]
kind = "remote"

[[tools]]
names = ["misspelt"]
kind = "misspelt"

[[tools]]
names = ["undeclared"]
kind = "nowhere"
"""
WORDS = ["basket", "coupon", "refund", "invoice", "parcel", "voucher", "receipt"]
HITS = "".join(
    f"src/shop/checkout/{file}_rules.py:{7 * n + 3}:    {' '.join(WORDS[: n + 1])} = price_of({file}, {word})\n"
    for file in WORDS
    for n, word in enumerate(WORDS)
)


@pytest.fixture(autouse=True)
def new_kinds(monkeypatch):
    monkeypatch.setattr(table, "TABLE", table.Table(table.TOML + NEW_KINDS))


def first_sight(name, arguments, text):
    with Session() as session:
        return re.sub(r"show \d+", "show ID", session.see(Call("1", name, arguments), text).text)


def test_its_traits_decide_its_first_sight():
    seen = first_sight("find_references", {"query": "price_of"}, HITS)
    assert seen.count("coupon_rules.py") == 1
    assert seen == first_sight("Grep", {"pattern": "price_of"}, HITS)
    assert seen != first_sight("mcp__ide__unknown", {"query": "price_of"}, HITS)


def test_one_that_runs_commands_gets_their_rules():
    log = "".join(f"tests/test_cart.py::test_{n} PASSED\n" for n in range(80)) + "80 passed in 0.4s\n"
    seen = first_sight("run_on_server", {"command": "pytest -v"}, log)
    assert "test_40" not in seen
    assert seen == first_sight("Bash", {"command": "pytest -v"}, log)


def test_its_traits_decide_how_it_ages_and_what_its_digest_says(agent):
    shop = agent()
    shop.use("get_policy", {}, shop.source(100))
    shop.use("find_references", {"query": "price_of"}, HITS)
    shop.use("find_references", {"query": "price_of"}, HITS.replace("price_of(", "price_of( "))
    policy, first, second, *_ = shop.age_all()
    assert policy == shop.originals[0]
    assert "find_references, superseded" in first
    assert "src/shop/checkout/basket_rules.py" in first
    assert second.startswith("[aged")
    assert "superseded" not in second


def test_only_a_kind_that_says_so_ages_early(agent):
    shop = agent()
    shop.work(6)
    shop.use("misspelt", {"query": "price_of"}, HITS.replace("price_of", "cost_of"))
    shop.use("find_references", {"query": "price_of"}, HITS)
    shop.say("Found them.", role="assistant")
    *_, unstated, stated = shop.pause()
    assert not unstated.startswith("[aged")
    assert stated.startswith("[aged")


def test_stats_count_its_results(cli):
    first_sight("find_references", {"query": "price_of"}, HITS)
    assert "find_references" in json.dumps(json.loads(cli("stats", "--json").stdout))


@pytest.mark.parametrize("name", ["misspelt", "undeclared"])
def test_what_the_table_does_not_understand_is_safe(name):
    kind = describe(Call("1", name)).kind
    assert not any(getattr(kind, trait) for trait in table.TRAITS)


def test_the_real_table_has_no_such_slips():
    data = tomllib.loads(table.TOML)
    for traits in data["kinds"].values():
        assert set(traits) <= table.TRAITS
        assert all(value is True for value in traits.values())
    named = {row[key] for row in data["tools"] for key in ("kind", "view_kind") if key in row}
    assert named <= set(table.Table(table.TOML).kinds)


def test_the_table_explains_every_trait():
    assert set(re.findall(r"(?m)^#   (\w+) ", table.TOML)) >= table.TRAITS
