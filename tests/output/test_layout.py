"""Regrouped output holds all that the original held."""

import re
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tersely import Session


def paths_in(tree):
    """Read a tree of paths as an agent would."""
    paths, above = set(), []
    for row in tree.splitlines():
        depth = len(row) - len(row.lstrip(" "))
        head, _, names = row.strip().partition(": ")
        if not names and " " in head:
            head, names = "", head
        heads = [head]
        while found := re.search(r"\{(.*?)\}", heads[0]):
            heads = [one.replace(found[0], choice, 1) for one in heads for choice in found[1].split(",")]
        above[depth:] = [[parent + one for parent in (above[depth - 1] if depth else [""]) for one in heads]]
        for path in above[depth]:
            paths |= {path + name for name in names.split()} if names else {path} - {path.rstrip("/") + "/"}
    return paths


@settings(max_examples=30)
@given(st.lists(st.lists(st.sampled_from(["src", "library", "de", "fr", "a.py"]), min_size=1, max_size=5), min_size=8))
def test_a_tree_holds_every_path(parts):
    paths = sorted({"/".join(path) for path in parts})
    with Session() as session:
        assert paths_in(session.observe("find . -type f", "\n".join(paths) + "\n", 0).text) == set(paths)


@pytest.fixture
def shell(session):
    for language in ("de", "fr", "it", "nl"):
        folder = Path("project/package/locale", language)
        folder.mkdir(parents=True)
        for name in ("messages.po", "formats.py"):
            (folder / name).write_text("".join(f"    value = lookup({n % 2})\nother\n" for n in range(4)))

    def run(command):
        output = subprocess.check_output(command, shell=True, text=True, env={"PATH": "/usr/bin:/bin", "LC_ALL": "C"})
        return output, session.observe(command, output, 0).text

    return run


@pytest.mark.parametrize("command", ["find project -type f | sort", "ls -R project"])
def test_folders_with_the_same_content_share_a_row(shell, command):
    assert shell(command)[1] == "project/package/locale/\n {de,fr,it,nl}/: formats.py messages.po\n"


def test_an_order_that_was_asked_for_stays(session):
    names = [f"build/{'debug' if n // 3 % 2 else 'release'}/unit{n}.o" for n in range(12)]
    text = session.observe("ls -t build/*/*", "\n".join(names) + "\n", 0).text
    assert re.findall(r"unit\d+", text) == [f"unit{n}" for n in range(12)]


def test_hits_are_grouped_by_file_with_their_numbers_and_indentation(shell):
    text = shell("grep -rn lookup project | sort")[1]
    assert text.startswith(
        "[paths are under project/package/locale/]\n"
        "de/formats.py:\n1,5:    value = lookup(0)\n3,7:    value = lookup(1)\nde/messages.po:\n"
    )
    assert text.count("lookup") == 16


def test_a_long_listing_states_usual_columns_once(shell):
    output, text = shell(
        "cd project/package/locale; mkdir x; cp de/* .; cp de/formats.py 'a b'; chmod 700 'a b'; ls -l"
    )
    heading = text.splitlines()[1]
    assert re.match(r"\[size, name; unless noted: \S+:\S+, .*-rw.*folders/ drwx", heading)
    assert "\nde/\n" in text
    assert "\n112 formats.py\n" in text
    assert re.search(r"\n112 a b \(-rwx------\S*\)\n", text)
    assert len(text) < len(output) / 2
