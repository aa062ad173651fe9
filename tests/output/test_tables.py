"""Tables lose no word and no value, keep the odd one whole, and are used only where they save tokens."""

import random

import pytest
from table_reader import CLOCK, expanded

from tersely.output.tables import tabulate
from tersely.support.tokens import count

ALPHABETS = [
    "abcdefghijklmnop",
    "абвгдежзиклмн",
    "同步订单用户数据库完成",
    "あいうえおかきくカタ",
    "ابتثجحخدذر",
    "कखगघािीु",
    "가나다라마바",
]
GAPS = [
    " ",
    " ",
    " ",
    " ",
    ": ",
    "=",
    ", ",
    " (",
    ") ",
    "\t",
    " | ",
    "，",
    "; ",
    " {",
    "} ",
    "{}",
    "…",
    " » ",
    "'",
    "  ",
]
PREFIXES = ["", "", "2026-05-02 {clock},120 ", "build\tTest\t2026-05-02T{clock}.0007919Z ", "web-{replica}  | {clock} "]


def shown(lines, whole=()):
    text = list(lines)
    for table in reversed(tabulate(lines, whole)):
        text[table.start : table.end] = table.text
    return text


def log(rng):
    """A few messages in a random script, with every kind of value, taking turns or in runs."""
    alphabet = rng.choice(ALPHABETS)

    def word():
        return "".join(rng.choices(alphabet, k=rng.randint(2, 7)))

    folder = word()
    step = rng.choice([1, 1, 10, -3])
    values = [
        lambda _: word(),
        lambda _: f"{folder}/{word()}.txt",
        lambda _: f"{rng.randint(5, 900)}ms",
        lambda _: f"{rng.uniform(-2, 2):.3f}",
        lambda _: f"{rng.getrandbits(64):016x}",
        lambda row: str(1000 + step * row),
        lambda row: f"#{row:03}",
        lambda row: f"{row // 6}m{row % 6}0s",
    ]

    def message():
        parts = []
        for _ in range(rng.randint(3, 9)):
            parts += [rng.choice(values) if rng.random() < 0.25 else word(), rng.choice(GAPS)]
        return parts[:-1]

    messages = [message() for _ in range(rng.randint(1, 4))]
    prefix = rng.choice(PREFIXES)
    run = rng.choice([1, 1, 30])
    noise = rng.choice([0, 0.05])
    lines = []
    for row in range(rng.randint(5, 120)):
        parts = message() if rng.random() < noise else messages[row // run % len(messages)]
        start = prefix.format(clock=f"10:{row // 60:02}:{row % 60:02}", replica=rng.randint(1, 2))
        lines.append(start + "".join(part if isinstance(part, str) else part(row) for part in parts))
    return lines


def test_a_reader_recovers_every_word_value_and_space_in_order():
    tabled = 0
    for seed in range(300):
        rng = random.Random(seed)
        lines = log(rng)
        whole = set(rng.sample(range(len(lines)), 2))
        text = shown(lines, whole)
        assert [CLOCK.sub("", line) for line in expanded(text)] == [CLOCK.sub("", line) for line in lines], seed
        assert all(lines[i] in text for i in whole), seed
        if text != lines:
            tabled += 1
            assert count("\n".join(text)) < count("\n".join(lines)), seed
            assert any(table.lossy for table in tabulate(lines, whole)) or expanded(text) == lines, seed
    assert tabled > 140


def test_the_odd_one_stands_whole_in_its_place():
    names = ["cart", "orders", "ledger", "search", "tenants", "users", "zones"]
    lines = [
        f"2026-03-01 09:00:0{i} INFO GET /api/{name} {500 if name == 'ledger' else 200} {10 + i}ms"
        for i, name in enumerate(names)
    ]
    assert shown(lines) == [
        "[6 lines of the form: 2026-03-01 {09:00:00…09:00:06} INFO GET /api/{} 200 {}ms]",
        "» cart 10; orders 11",
        "2026-03-01 09:00:02 INFO GET /api/ledger 500 12ms",
        "» search 13; tenants 14; users 15; zones 16",
    ]


@pytest.mark.parametrize(
    ("lines", "text"),
    [
        (["INSERT 0 1"] * 300, "[300 times: INSERT 0 1]"),
        ([f"batch {i}/60 stored" for i in range(1, 61)], "[60 lines of the form: batch {1…60}/60 stored]"),
        ([f"copied {i}% so far" for i in range(5, 101, 5)], "[20 lines of the form: copied {5…100 by 5}% so far]"),
        (
            [f"Still creating [{i // 6}m{i % 6}0s elapsed]" for i in range(1, 13)],
            "[12 lines of the form: Still creating [{0m10s…2m00s by 10s} elapsed]]",
        ),
    ],
)
def test_lines_in_which_only_a_counter_moves_become_one(lines, text):
    assert shown(lines) == [text]


def test_a_skipped_number_shows():
    lines = [f"applied migration {i} to the primary database" for i in range(1, 40) if i != 17]
    assert expanded(shown(lines)) == lines
    assert "; 16; 18; " in shown(lines)[1]


def test_a_time_that_is_data_is_listed():
    lines = [f"order {i * i} was shipped from the warehouse at 10:{i:02}:07" for i in range(20, 50)]
    assert expanded(shown(lines)) == lines != shown(lines)


@pytest.mark.parametrize(
    "row",
    [
        "2026-03-01 10:00:{i:02},{amount},paid in full by card,EUR",
        "2026-03-01 10:00:{i:02},{amount}0 EUR paid in full by card",
        "2026-03-01 10:00:{i:02}|paid in full by card|{amount}",
        "2026-03-01T10:00:{i:02}Z\tpaid in full by card\t{amount}",
        "('2026-03-01 10:00:{i:02}', 'paid in full by card', {amount})",
        "| 2026-03-01 10:00:{i:02} | {amount} | paid in full by card |",
        "│ 2026-03-01 10:00:{i:02} │ {amount} │ paid in full by card │",
        "2026-03-01 10:00:{i:02} UTC,{amount},paid in full by card",
        "Order(at=Timestamp('2026-03-01 10:00:{i:02}'), amount={amount}, status='paid in full by card')",
        "2026-03-01T10:00:{backwards}Z paid in full by card {amount}",
    ],
)
def test_a_records_time_and_the_value_after_it_stay(row):
    lines = [row.format(i=i, backwards=59 - i, amount=100 + i * 37 % 101) for i in range(30)]
    assert expanded(shown(lines)) == lines


@pytest.mark.parametrize("stamp", ["build\tCompile\t2026-03-01T10:00:{:02}.5Z", "[10:00:{:02}]"])
def test_a_ci_logs_clock_shrinks_though_two_lines_are_swapped(stamp):
    seconds = [*range(10), 11, 10, *range(12, 30)]
    lines = [f"{stamp.format(second)} copied the table part{second}" for second in seconds]
    assert "\n".join(shown(lines)).count("10:00:") == 2


def test_a_databases_times_stay_though_its_rows_look_like_a_log(session):
    times = [f"10:00:{i:02}" for i in range(30)]
    rows = "".join(f" 2026-03-01 {time} | paid in full by card\n" for time in times)
    text = session.observe("psql -c 'select * from payments'", rows, 0).text
    assert all(time in text for time in times)


def test_a_long_pause_keeps_its_clocks():
    lines = [f"10:{0 if i < 20 else 9:02}:{i:02} INFO copied the table part{i}" for i in range(40)]
    text = shown(lines)
    assert lines[19] in text
    assert lines[20] in text
    assert len(text) < 10


def test_a_bar_gives_way_to_its_percentage():
    lines = [f"fetching the weights {share}%|{'█' * (share // 2):50}|" for share in (11, 19, 34, 40, 58, 77, 93)]
    assert shown(lines) == ["[7 lines of the form: fetching the weights {}%|{bar…} |]", "» 11; 19; 34; 40; 58; 77; 93"]


def test_padding_may_go_but_other_spacing_stays():
    lines = [f"checked the table {'t' * (i % 7 + 1):10} and found 'a b' in it" for i in range(30)]
    lines[4] = lines[4].replace("'a b'", "'a  b'")
    lines[9] += " "
    lines[14] = "  " + lines[14]
    text = shown(lines)
    assert [line for line in lines if line in text] == [lines[4], lines[9], lines[14]]
    assert [line.split() for line in expanded(text)] == [line.split() for line in lines]


@pytest.mark.parametrize(
    "lines",
    [
        [],
        [f"[{i * 7 % 10}, 0, 0, 0, 0, 0, 0, {i % 3}, 0, 0, 0, 0]," for i in range(30)],
        [f"» already looks like row number {i * i} of a table" for i in range(30)],
        [f"ok {i * i}" for i in range(8)],
    ],
)
def test_no_table_where_it_would_mislead_or_save_little(lines):
    assert tabulate(lines) == []
