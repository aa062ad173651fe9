"""Ranking and write-back. The arithmetic is tested on both databases."""

import pytest
from store.pools import outcome, rule, server_rows

from tersely.rules.pool import Pool
from tersely.rules.scores import row_of, write_tasks
from tersely.rules.shipped import bundled_rules
from tersely.store.pool import RuleRows


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.services)])
def rows(request):
    if request.param == "sqlite":
        yield RuleRows(request.getfixturevalue("store").db)
    else:
        with server_rows(request.getfixturevalue("url")) as rows:
            yield rows


@pytest.fixture
def pool(store):
    return Pool(store)


def write(rows, *outcomes):
    write_tasks(rows, [outcomes])


def scores(rows, name):
    (row,) = rows.named([name])
    return pytest.approx(row.confidence), row.uses, row.replaced_by


def names(rules):
    return [rule.name for rule in rules]


def test_a_rule_comes_back_as_it_was_put(rows):
    odd = row_of(rule("größe?%s'", programs=["编译%", "a?"], label="100% 'done'; --", keep=["\\d?%"], uses=2**40))
    rows.put([odd])
    assert rows.named([odd.name, "other"]) == rows.best_for(["编译%"], 5) == [odd]
    assert rows.best_for(["%", "a"], 5) == []


def test_confidence_is_blended_and_uses_add_up(rows):
    write(rows, outcome(rule(), 0.8, 2))
    write(rows, outcome(rule(), 1.0, 3))
    assert scores(rows, "indexer-1") == (0.7 * 0.8 + 0.3 * 1.0, 5, "")


def test_a_new_rule_is_written_before_its_first_use_and_a_doubted_one_never(rows):
    write(rows, outcome(rule("new"), uses=0), outcome(rule("doubted"), confidence=0.19))
    assert names(rows.all()) == ["new"]


def test_a_replacement_takes_the_rank_of_its_parent_and_its_place(rows):
    rows.put([row_of(rule(confidence=0.9, uses=7))])
    write(rows, outcome(rule(), uses=0, replaced_by="next"), outcome(rule("next", parent="indexer-1"), uses=0))
    assert scores(rows, "indexer-1") == (0.45, 7, "next")
    assert scores(rows, "next") == (0.9, 7, "")
    write(rows, outcome(rule(), uses=1))  # from a task that began before the complaint
    assert names(rows.best(5)) == ["next"]


def test_two_replacements_of_one_rule_both_stay_in_use(rows):
    for name in "ab":
        write(rows, outcome(rule(name, parent="indexer-1"), uses=0), outcome(rule(), uses=0, replaced_by=name))
    assert sorted(names(rows.best(5))) == ["a", "b"]
    assert scores(rows, "indexer-1")[2] == "a"


def test_a_write_back_changes_no_definition_and_enables_nothing(rows):
    rows.put([row_of(rule(disabled=True))])
    write(rows, outcome(rule(strip=["other"]), replaced_by="next"), outcome(rule("next", parent="indexer-1")))
    assert rows.named(["indexer-1"])[0].rule == row_of(rule()).rule
    assert rows.best(5) == []


def test_tasks_written_together_give_what_they_give_in_turn(rows):
    def tasks(name):
        successor = rule(f"{name}+", parent=name)
        first = [[outcome(rule(name), confidence)] for confidence in (0.8, 1.0, 0.5)]
        return [*first, [outcome(successor, uses=0), outcome(rule(name), replaced_by="next")], [outcome(successor)]]

    write_tasks(rows, tasks("a"))
    for task in tasks("b"):
        write(rows, *task)
    assert scores(rows, "a") == scores(rows, "b")
    assert scores(rows, "a+") == scores(rows, "b+")


def test_rules_are_ranked_by_confidence_and_use_and_found_by_program(pool):
    pool.put(rule("sure", confidence=1.0, uses=1))
    pool.put(rule("used", confidence=0.5, uses=9, programs=["packer", "indexer"]))
    pool.put(rule("any", confidence=0.9, programs=["*"]))
    pool.put(rule("signed", confidence=0.8, programs=[], signature="^Indexer v"))
    pool.put(rule("replacement", confidence=0.3, parent="gone"))
    pool.put(rule("elsewhere", uses=99, programs=["indexer2"]))
    pool.put(pool.get("pip").changed(uses=999))
    assert names(pool.top(3)) == ["elsewhere", "used", "sure"]
    assert names(pool.top(9, ["indexer"])) == ["replacement", "used", "sure", "any", "signed"]
    assert names(pool.top(2, ["packer", "\0", ""])) == ["used", "any"]


def test_bundled_rules_come_from_the_release_and_their_scores_from_the_store(pool):
    shipped = bundled_rules()["pip"]
    pool.put(shipped.changed(strip=["of an earlier release"], uses=5, disabled=True))
    pool.put(shipped.changed(name="no-longer-bundled", uses=1))
    assert pool.get("pip") == shipped.changed(uses=5, disabled=True)
    assert pool.get("no-longer-bundled") is None
    assert len(pool.bundled()) == len(pool.all()) - 1 == len(bundled_rules()) - 1


@pytest.mark.parametrize("programs", [1, 100])
def test_a_lookup_does_no_more_work_among_3000_rules_than_among_100(store, pool, programs):
    def steps(size):
        pool.rows.put(row_of(rule(f"r{n}", programs=[f"tool{n // 30 % programs}"], uses=n % 97)) for n in range(size))
        counted = []
        store.db._connection.set_progress_handler(lambda: counted.append(1), 10)  # SQLite's own count of its work
        assert len(pool.top(30)) == 30
        assert len(pool.top(24, ["tool1", "tool0"])) == 24
        assert pool.bundled()
        assert not pool.disabled()
        pool.write_back([outcome(rule("r5"))])
        return len(counted)

    assert 1.5 * steps(100) > steps(3000)
