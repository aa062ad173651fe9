"""The promises, for arbitrary output."""

import json
import random
import re

import logs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from table_reader import expanded

from tersely import Session
from tersely.output.compress import Arrival, compress
from tersely.output.sheet import Step, Verdict
from tersely.output.source import Source
from tersely.support import tokens

COMMANDS = ["pip install .", "make", "pytest -v", "./tool", "python x.py", "", "ls -laR", "grep -rn a .", "find ."]
READERS = ["cat a.py", "sed -n 1,99p a.py", "git diff"]
ERRORS = [
    logs.TRACEBACK,
    "src/queue.c:41:9: error: expected ';' before 'return'\n   41 |     x = 1\n      |          ^\n",
    "FAILED tests/test_a.py::test_order - assert 2 == 3\n",
    "Segmentation fault (core dumped)\n",
]
SCRAPS = ["\n", "\r\n", "\r", "\x1b[31m", "\x1b[", "   ", "a@b:/$ ", "> ", "=" * 30, "a/b.py:3:", "src/a/", "50%", "…"]

blocks = st.one_of(
    st.builds(logs.pip, st.integers(0, 12)),
    st.builds(logs.packer, st.integers(0, 30)),
    st.builds(logs.table, st.integers(0, 20)),
    st.builds(logs.source, st.integers(0, 12)),
)
scraps = st.one_of(
    st.sampled_from(SCRAPS),
    st.text(max_size=30),
    st.binary(max_size=8).map(lambda b: b.decode(errors="surrogateescape")),
)
outputs = st.lists(st.one_of(blocks, scraps, scraps, st.sampled_from(ERRORS)), max_size=14).map("".join)
codes = st.sampled_from([0, 1, None])


@settings(max_examples=30)
@given(
    st.lists(
        st.tuples(st.sampled_from([*COMMANDS, *READERS, "curl localhost"]) | st.text(max_size=40), outputs, codes),
        max_size=4,
    )
)
def test_recall_is_exact_and_nothing_grows(steps):
    with Session() as session:
        results = [session.observe(*step) for step in steps]
        for (_, output, _), seen in zip(steps, results, strict=True):
            assert len(seen.text) <= len(output)
            assert tokens.count(seen.text) <= tokens.count(output)
            assert session.recall(seen.id) == output
    assert session.fault is None


@settings(max_examples=30)
@given(st.sampled_from(COMMANDS), st.lists(blocks | st.sampled_from(ERRORS), max_size=8, unique=True), codes)
def test_diagnostics_survive_every_time(command, parts, code):
    with Session() as session:
        for _ in range(3):
            session.note("an edit", tool=True)
            text = session.observe(command, "".join(parts), code).text
            assert all(error in text for error in ERRORS if error in parts)


@settings(max_examples=30)
@given(st.lists(st.tuples(st.sampled_from(READERS), st.lists(blocks, max_size=4).map("".join)), max_size=5))
def test_every_line_that_was_read_is_in_the_context(steps):
    shown = set()
    with Session() as session:
        for command, output in steps:
            shown.update(session.observe(command, output, 0).text.splitlines())
            assert set(output.splitlines()) <= shown


@settings(max_examples=30)
@given(st.sampled_from(COMMANDS[:5]), st.lists(blocks, max_size=5).map("".join), codes)
def test_every_omission_is_marked(command, output, code):
    with Session() as session:
        seen = session.observe(command, output, code)
    assert f"tersely show {seen.id}]" in seen.text or expanded(seen.text.splitlines()) == output.splitlines()


ALPHABETS = ["abcdefghijklmnop", "абвгдежзиклмн", "同步订单用户数据库完成", "ابتثجحخدذر", "가나다라마바"]
UNKNOWN = ["./job", "python sync.py", "gzip -dc a.gz", "kubectl logs web", "npm run dev", "tar xvf a.tar && ./check"]


def script_output(rng):
    """Recurring lines in a random script, with some JSON and a few lines of their own among them."""
    alphabet = rng.choice(ALPHABETS)

    def word():
        return "".join(rng.choices(alphabet, k=rng.randint(3, 7)))

    values = [word, lambda: f"{rng.randint(0, 999)}ms", lambda: f"{word()}/{word()}.txt", lambda: f"{rng.random():.3f}"]
    forms = [[rng.choice(values) if rng.random() < 0.3 else word() for _ in range(6)] for _ in range(rng.randint(1, 3))]
    lines = []
    for _ in range(rng.randint(5, 150)):
        if rng.random() < 0.02:
            lines += json.dumps({word(): [word() for _ in range(9)]}, indent=2, ensure_ascii=False).splitlines()
        form = [word() for _ in range(4)] if rng.random() < 0.05 else rng.choice(forms)
        lines.append(" ".join(part if isinstance(part, str) else part() for part in form))
    return lines


def test_a_reader_recovers_every_word_and_value_that_an_unknown_program_prints():
    shortened = 0
    with Session() as session:
        for seed in range(120):
            rng = random.Random(seed)
            lines = script_output(rng)
            output = "\n".join(lines) + "\n"
            session.forget()
            text = session.observe(rng.choice(UNKNOWN), output, rng.choice([0, 1, None])).text
            assert re.findall(r"\w+|\S", "\n".join(read_back(text))) == re.findall(r"\w+|\S", output), seed
            shortened += text != output
    assert shortened > 80
    assert session.fault is None


def read_back(text):
    """The lines that a result stands for, with its tables and its pointers to lines above filled in."""
    lines = []
    for line in expanded(text.splitlines()):
        if found := re.match(r"\[\+(\d+) lines? as above", line):
            at = lines.index(lines[-1]) + 1
            lines += lines[at : at + int(found[1])]
        else:
            lines.append(line)
    return lines


def greedy(sheet, segment):
    """The worst rule that could be learned: it takes every line but the last."""
    return dict.fromkeys(sheet.remaining_lines(segment)[:-1], Verdict(Step.RULE, "steps", "greedy"))


def with_a_planted_line(rng):
    names = ["".join(rng.choices("abcdefghik", k=6)) for _ in range(rng.randint(60, 400))]
    lines = [f"Packing {name}.bin into store ok, {rng.randint(20, 60)} blocks" for name in names]
    at = rng.randrange(10, len(lines) - 10)
    usual = lines[at]
    count = usual.split()[-2]
    lines[at] = rng.choice(
        [
            usual.replace(" ok,", rng.choice([" stale,", " 失败,", " veraltet,"])),
            usual.replace(f" {count} ", rng.choice([" 0 ", " -3 ", " 91000 "])),
        ]
    )
    return "\n".join(lines) + "\ndone\n", lines[at]


@pytest.mark.parametrize("cut", [False, True])
def test_a_planted_odd_line_survives_any_rule_and_the_limit(cut):
    for seed in range(40):
        output, planted = with_a_planted_line(random.Random(seed))
        if cut:
            result = compress(Arrival(output, Source.shell("./pack"), baseline=output[:900]))
        else:
            result = compress(Arrival(output, Source.shell("packer build"), exit_code=0), choose=greedy)
        assert planted in result.text().splitlines(), seed
        assert len(result.text()) <= 900, seed


@settings(max_examples=30)
@given(st.sampled_from(ERRORS), st.sampled_from(["", "  ", "\t", " " + "─" * 30]), blocks, blocks, codes)
def test_protected_lines_keep_their_bytes_under_any_rule(error, ending, above, below, code):
    error = error.replace("\n", ending + "\n")
    result = compress(Arrival(above + error + below, Source.shell("make"), exit_code=code), choose=greedy)
    assert error in result.text()
