"""Ranking and write-back: the same tests on both databases."""

import pytest
from store.helpers import outcome, rule, shared_pool

from tersely.rules import shipped


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.services)])
def pool(request):
    if request.param == "sqlite":
        yield request.getfixturevalue("store").pool
    else:
        with shared_pool(request.getfixturevalue("url")) as pool:
            yield pool


def scores(pool, name):
    found = pool.get(name)
    return pytest.approx(found.confidence), found.uses, found.replaced_by


def names(rules):
    return [rule.name for rule in rules]


def test_a_rule_comes_back_as_it_was_put(pool):
    odd = rule(
        "größe?%s'", programs=["编译%", "a?"], label="100% 'done'; --", keep=["\\d?%"], uses=2**40, confidence=0.1
    )
    pool.put(odd)
    assert vars(odd).items() <= vars(pool.get(odd.name)).items()
    assert names(pool.top(5, ["编译%"])) == [odd.name]
    assert pool.top(5, ["%", "a", "\0", ""]) == [] and pool.get("other") is None


def test_confidence_is_blended_and_uses_add_up(pool):
    pool.write_back([outcome(rule(), 0.8, 2)])
    pool.write_back([outcome(rule(), 1.0, 3)])
    assert scores(pool, "indexer-1") == (0.7 * 0.8 + 0.3 * 1.0, 5, "")


def test_an_unused_or_doubted_rule_is_not_written(pool):
    pool.write_back([outcome(rule("unused"), uses=0), outcome(rule("doubted"), confidence=0.19)])
    assert pool.all() == []


def test_an_heir_takes_the_rank_of_its_parent_and_its_place(pool):
    pool.put(rule(confidence=0.9, uses=7))
    pool.write_back([outcome(rule(), uses=0, replaced_by="heir"), outcome(rule("heir", parent="indexer-1"), uses=0)])
    assert scores(pool, "indexer-1") == (0.45, 7, "heir")
    assert scores(pool, "heir") == (0.9, 7, "")
    pool.write_back([outcome(rule(), uses=1)])  # from a task that began before the complaint
    assert names(pool.top(5)) == ["heir"]


def test_two_complaints_leave_both_heirs_in_use(pool):
    for heir in "ab":
        pool.write_back([outcome(rule(heir, parent="indexer-1"), uses=0), outcome(rule(), uses=0, replaced_by=heir)])
    assert sorted(names(pool.top(5))) == ["a", "b"] and pool.get("indexer-1").replaced_by == "a"


def test_a_write_back_changes_no_definition_and_enables_nothing(pool):
    pool.put(rule(disabled=True))
    pool.write_back([outcome(rule(strip=["other"]), replaced_by="heir"), outcome(rule("heir", parent="indexer-1"))])
    assert pool.get("indexer-1").strip == rule().strip and pool.top(5) == []


def test_tasks_written_together_give_what_they_give_in_turn(pool):
    def tasks(name):
        heir = rule(f"{name}+", parent=name)
        first = [[outcome(rule(name), confidence)] for confidence in (0.8, 1.0, 0.5)]
        return [*first, [outcome(heir, uses=0), outcome(rule(name), replaced_by="heir")], [outcome(heir)]]

    pool.write_tasks(tasks("a"))
    for task in tasks("b"):
        pool.write_back(task)
    assert scores(pool, "a") == scores(pool, "b") and scores(pool, "a+") == scores(pool, "b+")


def test_rules_are_ranked_by_confidence_and_use_and_found_by_program(pool):
    pool.put(rule("sure", confidence=1.0, uses=1))
    pool.put(rule("used", confidence=0.5, uses=9, programs=["packer", "indexer"]))
    pool.put(rule("any", confidence=0.9, programs=["*"]))
    pool.put(rule("signed", confidence=0.8, programs=[], signature="^Indexer v"))
    pool.put(rule("heir", confidence=0.3, parent="gone"))
    pool.put(rule("elsewhere", uses=99, programs=["indexer2"]))
    pool.put(rule("shipped", uses=999, origin="bundled"))
    assert names(pool.top(3)) == ["elsewhere", "used", "sure"]
    assert names(pool.top(9, ["indexer"])) == ["heir", "used", "sure", "any", "signed"]
    assert names(pool.top(2, ["packer"])) == ["used", "any"]


def test_a_new_release_brings_its_rules_and_keeps_their_scores(store, monkeypatch):
    first, second, *_ = store.pool.bundled()
    store.pool.put(first.changed(uses=5, disabled=True))
    monkeypatch.setattr(shipped, "stamp", lambda: "next")
    monkeypatch.setattr(shipped, "bundled_rules", lambda: [first.changed(strip=["new"])])
    assert store.pool.bundled() == [] and store.pool.get(second.name) is None
    assert (store.pool.get(first.name).strip, store.pool.get(first.name).uses) == (("new",), 5)


@pytest.mark.parametrize("programs", [1, 500])
def test_a_lookup_does_no_more_work_among_10_000_rules_than_among_100(store, programs):
    def steps(size):
        with store.db.transaction():
            for n in range(size):
                store.pool.put(rule(f"r{n}", programs=[f"tool{n // 30 % programs}"], uses=n % 97))
        counted = []
        store.db._connection.set_progress_handler(lambda: counted.append(1), 10)  # SQLite's own count of its work
        assert len(store.pool.top(30)) == 30 and len(store.pool.top(24, ["tool1", "tool0"])) == 24
        assert store.pool.bundled() and store.pool.get("r5")
        store.pool.write_back([outcome(rule("r5"))])
        return len(counted)

    store.pool.seed()
    assert 1.5 * steps(100) > steps(10_000)
