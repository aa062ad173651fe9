"""Where the host would cut an output, we give better lines in no more room, or leave it to the host."""

import re

import logs
import pytest

from tersely import Session


def findings(count):
    """A linter's report with an excerpt for each finding."""
    return "".join(
        f"X101 `name{n}` is never used\n --> src/m{n}.py:1:8\n  |\n1 | import name{n}\n  |\n\n" for n in range(count)
    )


def test_a_preview_is_replaced_by_a_better_one_that_is_no_longer(session):
    output = logs.table(3000) + logs.TRACEBACK + logs.table(3000, seed=2)
    seen = session.observe("./report", output, 1, baseline=output[:2000])
    assert logs.TRACEBACK in seen.text
    assert len(seen.text) <= 2000
    assert session.recall(seen.id) == output


def test_each_gap_names_the_lines_that_show_gives_back(session):
    output = logs.table(3000)
    seen = session.observe("./report", output, 0, baseline=output[:2000])
    gap = re.compile(r"\[lines (\d+)-(\d+) omitted.*\]\n")
    assert seen.text != output
    assert gap.sub(lambda found: session.recall(seen.id, lines=f"{found[1]}:{found[2]}"), seen.text) == output


def test_the_first_findings_of_a_linter_stay_whole(session):
    output = findings(2000) + "Found 2000 problems.\n"
    assert session.observe("./lint", output, 1, baseline=output[:2000]).text == output
    with Session(limit=2000) as limited:
        text = limited.observe("./lint", output, 1).text
    assert text.startswith(findings(6))
    assert text.endswith("Found 2000 problems.\n")


def test_a_log_that_fits_as_a_table_loses_nothing():
    output = "".join(f"the nightly job has copied the records of tenant t{n * n} to the archive\n" for n in range(200))
    with Session(limit=4000) as session:
        text = session.observe("./job", output, 0).text
    assert len(text) <= 4000
    assert "omitted" not in text


def test_a_limit_never_makes_the_result_longer():
    output = "".join(f"src/shop/module{n // 20}.py:{n}:    total = add({n})\n" for n in range(2000))
    with Session(limit=2000) as limited, Session() as free:
        assert limited.observe("grep -rn add .", output, 0).text == free.observe("grep -rn add .", output, 0).text


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("./job", "start\nTypeError: bad " + "x, " * 9000 + "\nend\n"),
        ("curl localhost", '{"a": [' + "1, " * 9000 + "1]}"),
        ("cat a.txt", logs.table(2000)),
        ("./check; cat a.txt; sed -n 5,9p b.txt", logs.table(2000)),
    ],
    ids=["long error", "document", "file", "several reads"],
)
def test_the_hosts_preview_stays_where_ours_would_be_worse(session, command, output):
    assert session.observe(command, output, 1, baseline=output[:1000] + "\n" + output[-1000:]).text == output


def test_an_error_in_the_hosts_preview_is_in_ours(session):
    output = logs.table(2000) + "FATAL: db down\n" + logs.table(7, seed=3)
    seen = session.observe("python a.py 2>&1 | grep -v DEBUG", output, 1, baseline=output[:1000] + output[-1000:])
    assert "FATAL: db down" in seen.text != output
