"""Each part of a compound command is treated as its kind, where its lines can be told apart."""

import logs
import pytest

from tersely.output.command import CommandKind, command_of

TESTS = (
    "===== test session starts =====\ncollected 60 items\n\n"
    + "".join(f"tests/test_cart.py::test_case_{n} PASSED    [ 50%]\n" for n in range(60))
    + "\n===== 60 passed in 0.2s =====\n"
)


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        ("git add -A && pytest", CommandKind.WORK),
        ("eval $(opam env) && make", CommandKind.WORK),
        ("pnpm -F core vitest run", CommandKind.WORK),
        ("mise run test:unit", CommandKind.WORK),
        ("acme deploy --region eu", CommandKind.WORK),
        ("kubectl rollout status deploy/web", CommandKind.WORK),
        ("acme deploy --dry-run", CommandKind.READ),
        ("make | grep warning", CommandKind.READ),
        ("cargo audit", CommandKind.READ),
        ("docker frobnicate", CommandKind.SCRIPT),
        ("docker compose up", CommandKind.SCRIPT),
        ("python cleanup.py install", CommandKind.SCRIPT),
        ("cat rows.csv | ./import", CommandKind.SCRIPT),
        ("tar xvf a.tar && python b.py", CommandKind.SCRIPT),
    ],
)
def test_only_a_known_name_or_verb_does_work(command, kind):
    assert command_of(command).kind == kind


def test_a_tools_own_first_and_last_lines_part_it_from_a_read(session):
    before = logs.source(5)
    after = " a.py | 2 +-\n 1 file changed\n"
    text = session.observe("cat a.py && pytest -v && git diff --stat", before + TESTS + after, 0).text
    assert text.startswith(before)
    assert text.endswith(after)
    assert "[60 passed tests" in text


def test_an_echoed_label_parts_two_outputs(session):
    old = logs.pip(stem="old").replace("Successfully", "Then")
    new = logs.pip(stem="new").replace("Successfully", "Then")
    text = session.observe("cat notes.txt; echo '--- now'; pip install .", f"{old}--- now\n{new}", 0).text
    assert text.startswith(f"{old}--- now\n[60 lines of pip progress omitted")


def test_a_file_that_quotes_the_tools_lines_is_not_taken_for_them(session):
    quoted = TESTS.replace("cart", "before")
    assert session.observe("cat last-run.txt; pytest -v", quoted + TESTS, 0).text.startswith(quoted)


def test_a_script_after_an_install_keeps_its_lines(session):
    text = session.observe("pip install . && python b.py", logs.pip() + logs.pip(4, "mine"), 0).text
    assert "omitted" in text
    assert all(f"mine{n}" in text for n in range(4))


def test_ranges_are_told_apart_by_their_lengths(session):
    lines = logs.source(60).splitlines(True)
    session.observe("cat a.py", "".join(lines), 0)
    text = session.observe("sed -n 1,80p a.py; sed -n 101,120p a.py", "".join(lines[:80] + lines[100:]), 0).text
    assert "[+79 lines as in" in text
    assert text.endswith("".join(lines[100:]))
