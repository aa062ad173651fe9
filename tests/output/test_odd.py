"""The odd one out is found by comparison with its neighbours, in any language."""

import random

import pytest

from tersely.output.odd import Oddity, odd_lines

NAMES = "alder birch cedar elm fir hazel larch maple oak pine rowan spruce teak walnut willow yew".split()  # noqa: SIM905
PREFIXES = ["", "2026-05-02 10:00:{s:02},120 INFO ", "build\tTest\t2026-05-02T10:00:{s:02}.0007919Z ", "web-1  | "]
PLANTS = [
    ("Migrating {name} ... ok", "Migrating {name} ... locked", Oddity.RARE_WORD),
    ("Migrating {name} ... ok", "Migrating {name} ... rolled back (see above)", Oddity.RARE_WORD),
    ("同步 {name} 成功", "同步 {name} 失败", Oddity.RARE_WORD),
    ("同步{name}成功，耗时{n}ms", "同步{name}失败，耗时{n}ms", Oddity.RARE_WORD),
    ("таблица {name} совпадает", "таблица {name} отличается", Oddity.RARE_WORD),
    ("جدول {name} نجح", "جدول {name} فشل", Oddity.RARE_WORD),
    ("Removing build/{name}.o", "Removing src/main.c", Oddity.RARE_WORD),
    ("GET /{name} 200 {n}ms", "GET /{name} 204 {n}ms", Oddity.RARE_WORD),
    ("用户{name}甲同步成功了啊", "用户{name}甲同步失败了啊", Oddity.RARE_WORD),
    ("{name} charged ${n}.00", "{name} charged $0.00", Oddity.ZERO_OR_NEGATIVE),
    ("{name} rows:{n}", "{name} rows:0", Oddity.ZERO_OR_NEGATIVE),
    ("{name} is {n} MB", "{name} is 41 B", Oddity.RARE_WORD),
    ("{name} loss=0.{n}", "{name} loss=nan", Oddity.RARE_WORD),
    ("{name} took {n}ms", "{name} took 41s", Oddity.RARE_WORD),
    ("{name} took {n}ms", "{name} took 9400ms", Oddity.FAR_NUMBER),
    ("{name} holds 9{n}0 rows", "{name} holds 3 rows", Oddity.FAR_NUMBER),
    ("{name}: inserted {n} rows", "{name}: inserted 0 rows", Oddity.ZERO_OR_NEGATIVE),
    ("{name}: balance {n}.50", "{name}: balance -4.50", Oddity.ZERO_OR_NEGATIVE),
]


@pytest.mark.parametrize(("usual", "planted", "oddity"), PLANTS)
def test_a_planted_line_is_the_only_odd_one(usual, planted, oddity):
    for seed in range(12):
        rng = random.Random(seed)
        prefix = PREFIXES[seed % len(PREFIXES)]
        size = rng.choice([12, 30, 60])
        at = rng.randrange(size)
        forms = [planted if i == at else usual for i in range(size)]
        lines = [
            (prefix + form).format(s=i, name=NAMES[i % len(NAMES)], n=30 + i * 7 % 23) for i, form in enumerate(forms)
        ]
        odd = odd_lines(lines)
        assert odd.pop(at) is oddity, lines[at]
        assert not odd


def test_each_of_two_messages_with_the_same_punctuation_has_its_own_odd_one():
    lines = [line for i in range(20) for line in (f"fetch item{i} from mirror", f"store part{i} as plain")]
    lines[11] = "store part5 as mirror"
    assert list(odd_lines(lines)) == [11]


@pytest.mark.parametrize("end", ["job {} done", "--- PASS: {} (0.01s)"])
def test_a_start_with_no_end(end):
    lines = [f"job {name} started" for name in NAMES] + [end.format(name) for name in NAMES if name != "oak"]
    assert odd_lines(lines) == {NAMES.index("oak"): Oddity.UNFINISHED}


def test_a_line_of_another_form_in_the_midst_of_a_run():
    lines = [f"{name}.py::test_sum PASSED" for name in NAMES]
    lines[5] = "hazel.py::test_sum XFAIL (no database)"
    assert list(odd_lines(lines)) == [5]


def test_a_status_seen_once_among_several_usual_ones():
    lines = [f"GET /items {(200, 200, 200, 200, 200, 304, 201, 302)[i % 8]}" for i in range(80)]
    lines[30] = "GET /items 404"
    assert list(odd_lines(lines)) == [30]


def test_a_second_usual_kind_does_not_hide_the_odd_one():
    lines = [f"fetched part{i}" + (" (cached)" if i % 6 == 0 else "") for i in range(90)]
    lines[-1] += " but the checksum differs"
    assert list(odd_lines(lines)) == [89]


def test_many_lines_with_the_same_remark_are_still_odd():
    lines = [f"extracting: part{i}.csv" + ("  bad CRC (should be 1)" if i % 25 == 3 else "") for i in range(200)]
    assert list(odd_lines(lines)) == list(range(3, 200, 25))


@pytest.mark.parametrize(
    "lines",
    [
        [],
        ["one", "two"],
        [f"step {i} of 40" for i in range(40)],
        [f"{('GET', 'POST', 'PUT')[i % 3]} /items" for i in range(40)],
        [f"ok case{i} (0.0{i % 9 // 8}s)" for i in range(40)],
        [f"got part{i} ({3 + i * i * 7 % 900} {'MB' if i == 9 else 'kB'})" for i in range(40)],
        [f"got part{i} for {'all' if i % 6 == 0 else 'amd64'}" for i in range(90)],
        [f"weight {(i * 37 % 41 - 20) / 10 or 0.1}" for i in range(40)],
    ],
)
def test_ordinary_variation_is_not_odd(lines):
    assert odd_lines(lines) == {}
