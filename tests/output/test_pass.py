"""What one output may lose, by the kind of command that printed it."""

import json

import logs
import pytest

from tersely import Session, TerselyError


def test_routine_lines_become_a_marker_that_says_what_how_much_and_how_to_get_it(session):
    seen = session.observe("pip install app", logs.pip(), 0)
    marker = "[60 lines of pip progress omitted; full output (add --grep RE or --lines A:B for part): tersely show "
    assert seen.text == f"{marker}{seen.id}]\nSuccessfully installed app-1.0\n"
    later = session.observe("pip install other", logs.pip(stem="other"), 0)
    assert later.text.startswith(f"[60 lines of pip progress omitted; full output: tersely show {later.id}]\n")
    assert session.recall(seen.id) == logs.pip()


def test_a_small_saving_gets_no_marker(session):
    assert session.observe("pip install app", logs.pip(1), 0).text == logs.pip(1)


@pytest.mark.parametrize(
    "command",
    [
        "cd app && sudo pip3 install .",
        "timeout 60 .venv/bin/python -m pip install . 2>&1 | tail -n 99",
        "bash -lc 'pip install .'",
    ],
)
def test_rules_see_through_wrappers(session, command):
    assert "Collecting" not in session.observe(command, logs.pip(), 0).text


@pytest.mark.parametrize(
    "command", ["cat build.txt", "git show HEAD:build.log", "tar -xOf logs.tar", "find . -name a.txt | xargs cat"]
)
def test_a_file_keeps_its_bytes(session, command):
    text = logs.pip() + "  indented  \n\n\n\n" + "same\n" * 3
    assert session.observe(command, text, 0).text == text


def test_a_traceback_amid_routine_lines_arrives_whole(session):
    text = session.observe("pip install .", logs.pip() + logs.TRACEBACK + logs.pip(stem="other"), 1).text
    assert logs.TRACEBACK in text
    assert text.count("Collecting") <= 1


@pytest.mark.parametrize(
    "line",
    [
        "Segmentation fault (core dumped)",
        "panic: index out of range",
        "--- FAIL: TestOrder (0.00s)",
        "E   assert 1 == 2",
        "错误：找不到文件",
    ],
)
def test_a_failure_is_known_by_its_shape(session, line):
    text = session.observe("pip install .", f"{logs.pip()}{line}\n", 1).text
    assert line in text
    assert "omitted" in text


@pytest.mark.parametrize("line", ["12 passed, 0 failed", "Setting up libgpg-error0 (1.46-1)", "it went wrong"])
def test_a_failure_with_no_diagnostic_loses_nothing(session, line):
    output = f"{logs.pip()}{line}\n"
    assert session.observe("pip install .", output, 1).text == output


def test_critical_whole_passes_a_failure_whole(monkeypatch):
    monkeypatch.setenv("TERSELY_CRITICAL", "whole")
    with Session() as session:
        assert session.observe("pip install .", logs.pip() + logs.TRACEBACK, 1).text == logs.pip() + logs.TRACEBACK
        assert "omitted" in session.observe("pip install b", logs.pip(stem="b"), 0).text


def test_colour_and_redrawn_frames_go(session):
    frames = "".join(f"\r\x1b[32mrendering {n}%\x1b[0m" for n in range(101))
    assert session.observe("./render", frames + "\nsaved out.mp4\n", 0).text == "rendering 100%\nsaved out.mp4\n"


def test_records_that_end_in_bare_carriage_returns_are_not_redraws(session):
    output = "".join(f"row,{n},{n * n}\r" for n in range(50))
    assert session.observe("./export", output, 0).text == output


def test_a_drawing_keeps_its_walls(session):
    maze = "#" * 60 + "\n" + "".join("#" * (12 + n) + " " * 9 + "#" * (39 - n) + "\n" for n in range(20))
    assert session.observe("python maze.py", maze, 0).text == maze


def test_json_still_parses_with_every_value(session):
    document = json.dumps([{"name": "item", "tags": ["same value"] * 9, "state": "Downloading"}] * 40, indent=2)
    for command in ("curl -s localhost/items", "python dump.py", "curl -s localhost/items?again"):
        assert json.loads(session.observe(command, document, 0).text) == json.loads(document)


def test_a_tools_last_words_stay_and_no_verdict_is_added(session):
    output = "".join(f"tests/test_m{n}.py {'.' * 70} [{n * 5:3}%]\n" for n in range(20))
    ending = "========== 1400 passed, 3 errors in 9.10s ==========\n"
    seen = session.observe("pytest", output + ending, 2)
    marker, rest = seen.text.split("\n", 1)
    assert "omitted" in marker
    assert rest.endswith(ending)
    assert set(rest.splitlines()) <= set((output + ending).splitlines())


@pytest.mark.parametrize("odd", ["警告 🙂 done", "caf\udce9 \udcb4\udced", "half \ud83d pair"])
def test_kept_lines_keep_their_bytes(session, odd):
    output = (logs.pip() + odd + "\n").replace("\n", "\r\n")
    seen = session.observe("pip install .", output, 0)
    assert seen.text.endswith(f"Successfully installed app-1.0\r\n{odd}\r\n")
    assert "omitted" in seen.text
    assert session.recall(seen.id) == output


def test_binary_data_passes_through(session):
    output = logs.pip() + "\0\x01"
    assert session.observe("pip install .", output, 0).text == output


def test_a_line_of_50_megabytes_passes_through(session):
    output = "x" * 50_000_000
    assert session.observe("./dump", output, 0).text is output


def test_the_off_switch(session, monkeypatch, tmp_path):
    assert session.observe("TERSELY_OFF=1 pip install .", logs.pip(), 0).text == logs.pip()
    monkeypatch.setenv("TERSELY_OFF", "1")
    with Session(home=tmp_path / "unused") as off:
        assert off.observe("pip install .", logs.pip(), 0).text == logs.pip()
    assert not (tmp_path / "unused").exists()


def test_show_is_answered_where_the_shell_has_no_tersely(session):
    id = session.observe("pip install .", logs.pip(), 0).id
    missing = "bash: tersely: command not found\n"
    assert session.observe(f"tersely show {id}", missing, 127).text == logs.pip()
    assert session.observe(f"tersely show {id} --lines 3:3", missing, 127).text == "Collecting package1\n"
    assert (
        session.observe(f"cd /app && tersely show {id} --grep 'ing package29$'", "").text == "59:Collecting package29\n"
    )
    assert "may have expired" in session.observe("tersely show 7", missing, 127).text


def test_a_recall_through_a_pipe_keeps_the_pipes_result(session):
    id = session.observe("pip install .", logs.pip(), 0).id
    assert session.observe(f"tersely show {id} | wc -l", "61\n", 0).text == "61\n"


def test_ids_hold_only_in_their_project(session, tmp_path):
    id = session.observe("pip install .", logs.pip(), 0).id
    with Session(project=tmp_path) as elsewhere, pytest.raises(TerselyError, match="another project"):
        elsewhere.recall(id)
    with Session(private=True) as trial, pytest.raises(TerselyError, match="another session"):
        trial.recall(id)
    with Session() as later:
        assert later.recall(id) == logs.pip()


@pytest.mark.parametrize(("ending", "code"), [("it went wrong\n", 1), ("+new line  \n", 0), (logs.TRACEBACK, None)])
def test_spacing_and_ruled_lines_stay_where_a_failure_or_a_diff_may_be_about_them(session, ending, code):
    output = (
        "".join(f"{name} \t  \n{'─' * (40 + len(name))}\n" for name in ("wanted", "was", "then", "and so")) + ending
    )
    assert session.observe("make check", output, code).text == output
