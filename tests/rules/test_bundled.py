"""The bundled rules on the output of real tools. examples/README.md describes the files."""

import re
from collections import Counter
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

from tersely import Session
from tersely.rules.shipped import bundled_rules
from tersely.session.recall import removals
from tersely.store import Store

STAYS, GOES, EITHER = " ", "-", "?"
FILES = sorted(Path(__file__).with_name("examples").glob("*.txt"))
EXAMPLE = re.compile(r"^\$ (.+)\n((?:(?:[ ?-](?: .*)?)?\n)*)= exit (\d+)$", re.MULTILINE)
MARKER = re.compile(r"…|\[(?:\d+ lines? of .* omitted|\+\d+ lines? as above|the line above).*\]")


class Example(NamedTuple):
    place: str
    command: str
    rows: list[str]
    exit_code: int

    @property
    def output(self):
        return "".join(row[2:] + "\n" for row in self.rows).replace("␍\n", "\r").replace("␛", "\x1b")

    def lines(self, *marks):
        return visible("\n".join(row[2:] for row in self.rows if row[:1] in marks).replace("␛", "\x1b"))


def examples_in(path):
    text = path.read_text(encoding="utf-8")
    assert re.fullmatch(r"(?:#.*|\n)*", EXAMPLE.sub("", text)), f"{path.name} has lines outside any example"
    for found in EXAMPLE.finditer(text):
        number = text.count("\n", 0, found.start()) + 1
        yield Example(f"{path.name}:{number}", found[1], found[2].split("\n")[:-1], int(found[3]))


def visible(text):
    """The lines that hold something, without colour and with ruled lines at one length."""
    text = re.sub(r"([^\w\s]|_)\1{3,}", r"\1\1\1", re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", text))
    return [line.rstrip() for line in re.split(r"[\r\n␍]", text) if line.strip()]


@pytest.fixture(autouse=True)
def no_learned_rules(home, monkeypatch):
    monkeypatch.setenv("TERSELY_EVOLVE", "off")


@cache
def observe(command, output, exit_code):
    """The lines of the output that the agent reads, and the names of the rules that fired."""
    with closing(Store(None)) as store, Session(store=store) as session:
        seen = session.observe(command, output, exit_code)
        assert session.fault is None
        fired = {rule for _, _, _, rule, _ in removals(store.originals.parts(seen.id))}
    return [line for line in visible(seen.text) if not MARKER.fullmatch(line)], fired


def missing(wanted, shown):
    """The first of `wanted` that isn't in `shown` in the same order."""
    rest = iter(shown)
    return next((line for line in wanted if line not in rest), None)


EXAMPLES = [example for path in FILES for example in examples_in(path)]
each_example = pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.place)


@each_example
def test_routine_lines_go_and_the_rest_stay(example):
    shown, _ = observe(example.command, example.output, example.exit_code)
    assert missing(example.lines(STAYS), shown) is None
    assert not Counter(shown) - Counter(example.lines(STAYS, EITHER))


@each_example
def test_the_same_lines_stay_in_a_terminal_that_gives_no_exit_code(example):
    shown, _ = observe(f"cd app && {example.command} 2>&1", example.output.replace("\n", "\r\n"), None)
    assert missing(example.lines(STAYS), shown) is None


def test_every_rule_fires_in_an_example():
    fired = set()
    for example in EXAMPLES:
        fired |= observe(example.command, example.output, example.exit_code)[1]
    assert {rule.name for rule in bundled_rules()} - fired == set()


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_every_tool_has_a_run_that_succeeds_and_one_that_fails(path):
    assert {example.exit_code == 0 for example in examples_in(path)} == {True, False}


def test_no_two_rules_share_a_name():
    assert [name for name, count in Counter(rule.name for rule in bundled_rules()).items() if count > 1] == []
