"""Colours go, a file's own escape codes stay, and so does what only a colour said. The tools here are real."""

import subprocess
from pathlib import Path

import pytest

OLD = 'timeout = 30\nmode = on\nRED="\x1b[31m"\nend \x1b[0m\n'


def run(command):
    return subprocess.run(command, shell=True, text=True, capture_output=True, check=False).stdout


@pytest.fixture
def shown(session):
    Path("colors.log").write_text(OLD)
    Path("plain.ini").write_text("timeout = 30\nmode = allow all\n")
    run("git init -q . && git add colors.log plain.ini")
    Path("colors.log").write_text(OLD.replace("31m", "32m").replace("on\n", "on  \n"))
    Path("plain.ini").write_text("timeout = 60\nmode = allow\n")
    return lambda command: session.observe(command, run(command), 0).text


@pytest.mark.parametrize("command", ["git diff colors.log", "grep RED colors.log", "cat plain.ini colors.log"])
def test_a_files_codes_stay(shown, command):
    assert shown(command) == run(command)


def test_a_logs_codes_stay_too(shown):
    assert shown("cat colors.log") == run("cat colors.log")


@pytest.mark.parametrize(
    "command",
    ["git diff --color={} colors.log", "grep --color={} -n RED colors.log", "git grep --color={} RED"],
)
def test_only_the_tools_own_colours_go(shown, command):
    assert shown(command.format("always")) == run(command.format("never"))


@pytest.mark.parametrize("option", ["--color-words", "--word-diff=color", "--color --word-diff"])
def test_a_diff_by_words_gets_signs_in_place_of_its_colours(shown, option):
    text = shown(f"git diff {option} plain.ini")
    assert "timeout = [-30-]{+60+}\nmode = allow[-all-]\n" in text
    assert "\x1b" not in text


def test_a_scripts_frames_stay_if_each_has_a_name_or_result_of_its_own(session):
    names = "".join(f"checking {name} 5%\r" for name in ("cart", "ledger", "orders", "search")) + "\n"
    totals = "".join(f"row {n}: total {n * n % 97}\r" for n in range(30)) + "\n"
    assert session.observe("./check", names + totals, 0).text == names + totals


@pytest.mark.parametrize(
    "move", ["\x1b[20G", "\x1b[3C", "\x1b[I", "\x1b[2;9H", "\x1b[0m\x1b[2K\x1b[1G\x1b[1m", "\x1b[C "]
)
def test_values_that_only_a_move_of_the_cursor_parts_stay_apart(session, move):
    output = f"\x1b[2K\x1b[1G\x1b[32mto\x1b[1mtal\x1b[0m{move}12{move}34\x1b[1G\n"
    assert session.observe("./report", output, 0).text == "total 12 34\n"
