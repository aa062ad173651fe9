"""Repeats become pointers only while the earlier copy is in this agent's context."""

import logs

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
        f"[+40 lines as in the last run; full output: tersely show {seen.id}]",
        "    return sum(items) * 99 - offset_20",
        "def total_21(items):",
        "[+37 lines likewise]",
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


def test_one_message_at_two_places_is_no_repeat(session):
    note = "warning: the parameter `instance` implicitly has the type `any`, which hides mistakes from the checker"
    output = "".join(f"src/{name}.ts:{n}:7: {note}\n" for n, name in enumerate("abcdef"))
    assert session.observe("./lint", output, 0).text == output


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
