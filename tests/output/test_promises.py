"""The promises, for arbitrary output."""

import logs
from hypothesis import given
from hypothesis import strategies as st

from tersely import Session
from tersely.support import tokens

COMMANDS = ["pip install .", "make", "pytest -v", "./tool", "python x.py", "", "ls -laR", "grep -rn a .", "find ."]
READERS = ["cat a.py", "sed -n 1,99p a.py", "git diff", "curl localhost"]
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


@given(st.lists(st.tuples(st.sampled_from(COMMANDS + READERS) | st.text(max_size=40), outputs, codes), max_size=4))
def test_recall_is_exact_and_nothing_grows(steps):
    with Session() as session:
        results = [session.observe(*step) for step in steps]
        for (_, output, _), seen in zip(steps, results, strict=True):
            assert len(seen.text) <= len(output)
            assert tokens.count(seen.text) <= tokens.count(output)
            assert session.recall(seen.id) == output
    assert session.fault is None


@given(st.sampled_from(COMMANDS), st.lists(blocks | st.sampled_from(ERRORS), max_size=8, unique=True), codes)
def test_diagnostics_survive_every_time(command, parts, code):
    with Session() as session:
        for _ in range(3):
            session.note("an edit", tool=True)
            text = session.observe(command, "".join(parts), code).text
            assert all(error in text for error in ERRORS if error in parts)


@given(st.lists(st.tuples(st.sampled_from(READERS), st.lists(blocks, max_size=4).map("".join)), max_size=5))
def test_every_line_that_was_read_is_in_the_context(steps):
    shown = set()
    with Session() as session:
        for command, output in steps:
            shown.update(session.observe(command, output, 0).text.splitlines())
            assert set(output.splitlines()) <= shown


@given(st.sampled_from(COMMANDS[:5]), st.lists(blocks, max_size=5).map("".join), codes)
def test_every_omission_is_marked(command, output, code):
    with Session() as session:
        seen = session.observe(command, output, code)
    assert seen.text == output or f"tersely show {seen.id}]" in seen.text
