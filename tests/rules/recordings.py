"""Runs of real tools, with a mark on each line. examples/README.md describes the files."""

import re
from pathlib import Path
from typing import NamedTuple

STAYS = " "
GOES = "-"
EITHER = "?"
_RUN = re.compile(r"^\$ (.+)\n((?:(?:[ ?-](?: .*)?)?\n)*)= exit (\d+)$", re.MULTILINE)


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


def files_in(folder):
    return sorted(Path(__file__).with_name(folder).glob("*.txt"))


def examples_in(path):
    text = path.read_text(encoding="utf-8")
    assert re.fullmatch(r"(?:#.*|\n)*", _RUN.sub("", text)), f"{path.name} has lines outside any example"
    for found in _RUN.finditer(text):
        number = text.count("\n", 0, found.start()) + 1
        yield Example(f"{path.name}:{number}", found[1], found[2].split("\n")[:-1], int(found[3]))


def visible(text):
    """The lines that hold something, without colour."""
    text = re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", text)
    return [line.rstrip() for line in re.split(r"[\r\n␍]", text) if line.strip()]
