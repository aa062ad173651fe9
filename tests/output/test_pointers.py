"""Repeats become pointers only while the earlier copy is in this agent's context."""

import logs
import pytest

from tersely import Session

FILE = logs.source()


def other_work(session):
    session.note("edited a file", tool=True)


def test_a_file_read_again_shows_what_changed(session):
    session.observe("cat a.py", FILE, 0)
    other_work(session)
    edited = FILE.replace("* 20 +", "* 99 -")
    seen = session.observe("cat a.py", edited, 0)
    assert seen.text.splitlines() == [
        "def total_0(items):",
        f"[+39 lines as in the earlier read of a.py; tersely show {seen.id}]",
        "def total_20(items):",
        "[1 line removed here: `return sum(items) * 20 + offset_20`]",
        "    return sum(items) * 99 - offset_20",
        "def total_21(items):",
        "[+37 lines as there]",
    ]
    assert session.recall(seen.id) == edited


def test_line_numbers_stay(session):
    session.observe("cat a.py", FILE, 0)
    numbered = "".join(f"{n:6}\t{line}\n" for n, line in enumerate(FILE.splitlines(), 101))
    assert session.observe("nl -v101 a.py", numbered, 0).text.startswith(
        "101\tdef total_0(items):\n[lines 102-180 as in"
    )


def test_other_indentation_is_no_repeat(session):
    session.observe("cat a.py", FILE, 0)
    tabbed = FILE.replace("    ", "\t")
    assert session.observe("cat b.py", tabbed, 0).text == tabbed


def test_diagnostics_are_given_again_in_full(session):
    output = logs.table(40) + logs.TRACEBACK
    session.observe("./report", output, 1)
    other_work(session)
    text = session.observe("./report", output, 1).text
    assert logs.TRACEBACK in text
    assert "region20" not in text


def test_asking_again_at_once_gives_everything_each_time(session):
    session.observe("cat a.py", FILE, 0)
    other_work(session)
    assert session.observe("cat a.py", FILE, 0).text != FILE
    assert [session.observe("cat a.py", FILE, 0).text for _ in range(3)] == [FILE] * 3


def test_a_poll_gets_only_what_is_new(session):
    for count in (40, 50, 60):
        text = session.observe("sleep 5; cat progress.txt", logs.table(count), 0).text
    assert len(text.splitlines()) == 12
    assert text.endswith("".join(logs.table(60).splitlines(True)[50:]))


def test_nothing_points_past_a_compaction(session):
    session.observe("cat a.py", FILE, 0)
    session.forget()
    assert session.observe("head -99 a.py", FILE, 0).text == FILE


def test_nothing_points_far_back_even_through_other_pointers(session):
    session.observe("cat a.py", FILE, 0)
    texts = []
    for n in range(12):
        session.note(logs.source(1000, stem=f"filler{n}"))
        texts.append(session.observe(f"head -{100 + n} a.py", FILE, 0).text)
    assert texts[0] != FILE
    assert FILE in texts


def test_a_subagent_does_not_share_its_parents_context():
    def read(key):
        session = Session(key=key)
        other_work(session)
        text = session.observe("cat a.py", FILE, 0).text
        session.suspend()
        return text

    assert read("parent") == read("subagent") == FILE
    assert read("parent") != FILE


def test_text_that_the_host_cut_is_not_pointed_to():
    with Session(limit=1500) as session:
        session.observe("cat a.py", FILE, 0)
        assert session.observe("tail -30 a.py", FILE[-1200:], 0).text == FILE[-1200:]


def test_an_edit_is_a_copy_but_a_quote_in_reasoning_is_not(session):
    session.note(f"I think it reads:\n```python\n{FILE}```")
    assert session.observe("cat a.py", FILE, 0).text == FILE
    session.note(written := logs.source(stem="mean"), tool=True)
    assert "shown earlier" in session.observe("cat b.py", written, 0).text


def test_a_removed_line_is_named_at_its_place(session):
    session.observe("cat a.py", FILE, 0)
    other_work(session)
    text = session.observe("cat a.py", FILE.replace("    return sum(items) * 20 + offset_20\n", ""), 0).text
    assert "def total_20(items):\n[1 line removed here: `return sum(items) * 20 + offset_20`]\ndef total_21" in text


@pytest.mark.parametrize("kept", [slice(1, None), slice(None, -1)])
def test_a_line_that_went_from_either_end_is_named(session, kept):
    session.observe("cat a.py", FILE, 0)
    other_work(session)
    lines = FILE.splitlines(True)
    (gone,) = set(lines) - set(lines[kept])
    assert f"no longer here: `{gone.strip()}`]" in session.observe("cat a.py", "".join(lines[kept]), 0).text


def test_another_range_of_the_file_is_no_removal(session):
    session.observe("cat a.py", FILE, 0)
    text = session.observe("sed -n 11,70p a.py", "".join(FILE.splitlines(True)[10:70]), 0).text
    assert text.startswith("def total_5(items):\n[+59 lines as in the earlier read of a.py;")
    assert len(text.splitlines()) == 2


@pytest.mark.parametrize(
    "command",
    [
        "sed -n 11,35p a.py",
        "sed -n '11,+24p' a.py",
        "head -n 35 a.py | tail -25",
        "awk 'NR>=11 && NR<=35' a.py",
        "git show HEAD:a.py | sed -n 11,35p",
        "cat empty.py; sed -n 11,35p a.py",
    ],
)
def test_a_short_range_arrives_whole(session, command):
    session.observe("cat a.py", FILE, 0)
    wanted = "".join(FILE.splitlines(True)[10:35])
    assert session.observe(command, wanted, 0).text == wanted


def test_a_pointer_names_its_source_whatever_came_between(session):
    session.observe("./report --all", logs.table(40), 0)
    assert "as in earlier `./report --all`" in session.observe("./report --top", logs.table(30), 0).text


def test_shared_frames_never_take_the_exception_with_them(session):
    frames = "".join(f'  File "lib/step{n}.py", line {n}, in run\n    return step{n + 1}(job)\n' for n in range(9))
    errors = ["KeyError: 'host'", "TypeError: no port", "KeyError: 'host'"]
    reports = [
        f"{'=' * 70}\nERROR: test_{n} (t.T.test_{n})\n{'-' * 70}\n"
        f"Traceback (most recent call last):\n{frames}{error}\n\n"
        for n, error in enumerate(errors)
    ]
    text = session.observe("python -m unittest", "".join(reports) + "Ran 3 tests in 0.1s\n", 1).text
    assert [line for line in text.splitlines() if "Error:" in line] == errors
    assert text.count("lib/step4.py") == 1


def test_a_log_that_is_tailed_again_is_a_poll(session):
    texts = [session.observe("tail -n 99 job.log", logs.table(count), 0).text for count in (40, 42, 44)]
    assert "[+41 lines as in" in texts[2]
