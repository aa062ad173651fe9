"""Regular-looking lines that are the answer, and so must stay."""

import logs
import pytest
from table_reader import expanded

NAMES = ["alice", "bob", "carol", "dave", "erin", "frank", "grace", "heidi", "ivan", "judy", "niaj", "olivia"]


def rows(template):
    return "".join(template.format(name=name, n=n + 10) + "\n" for n, name in enumerate(NAMES))


@pytest.mark.parametrize(
    ("command", "template"),
    [
        ("make report", "Account {name} owes {n} dollars"),
        ("make bench", "Sorting {n} items took {n}.3 ms"),
        ("make check", "Testing {name}: got {n}, expected 22"),
        ("./load", "Loaded {n} rows from {name}.csv"),
        ("./check_env.sh", "checking whether {name} is reachable... no"),
        ("python score.py", "model_{name} | accuracy | {n}.5%"),
        ("./bench", "codec_{name} level 3 throughput {n}.4 MB/s"),
        ("python train.py", "Epoch {n}: 50/50, loss=0.{n}"),
        ("pytest -xsq", "fixture for {name} holds a cart"),
    ],
)
def test_results_stay(session, command, template):
    output = rows(template) + "done\n"
    assert expanded(session.observe(command, output, 0).text.splitlines()) == output.splitlines()


@pytest.mark.parametrize(
    "command",
    [
        "docker compose -f app.yml logs web",
        "docker exec -u app box cat app.log",
        "kubectl -n shop logs web",
        "kubectl exec web -- tail app.log",
        "ssh -p 22 box 'tail app.log'",
        "gh run view --log",
        "docker compose -p shop logs api",
        "gzip -dc app.log.gz",
        "pwsh -Command 'Select-String a app.log'",
        "python - < show.py",
        "./install.sh build",
        "brew cat app",
        "pip install --dry-run app",
        "pip install . | grep -v x",
        "bash -ec 'cat app.log'",
        "git -C repo grep commit",
        "git submodule status",
        "rsync -avn --delete a/ b/",
        "tar -xOf logs.tar",
        "gcc -S -o - a.c",
        "uv pip show app",
        "perl -ne 'print if /a/' app.log",
        "python -c 'print(open(\"app.log\").read())'",
    ],
)
def test_a_read_or_an_unknown_program_loses_no_line(session, command):
    output = logs.pip() + logs.packer()
    assert expanded(session.observe(command, output, 0).text.splitlines()) == output.splitlines()


@pytest.mark.parametrize("before", [logs.source().replace("\n", "\r\n"), logs.source().replace("\n", " \n")])
def test_a_change_of_line_ends_is_a_change(session, before):
    session.observe("cat a.py", before, 0)
    assert session.observe("head -99 a.py", logs.source(), 0).text == logs.source()


@pytest.mark.parametrize("first", ["{n}\t", "٣{n}:"])
def test_a_column_of_ids_is_not_line_numbers(session, first):
    session.observe("cat a.tsv", rows(first + "{name} lives in the northern district"), 0)
    other = rows("9" + first + "{name} lives in the northern district")
    assert session.observe("cat b.tsv", other, 0).text == other


def test_a_pointers_first_line_leads_to_one_place(session):
    safe, unsafe = (
        f"    def handle(self):\n{rows('        ' + verb + '_{name}(self.request)')}" for verb in ("check", "skip")
    )
    text = session.observe("cat a.py", f"class A:\n{safe}class B:\n{unsafe}class C:\n{safe}", 0).text
    assert "class C:\n    def handle(self):\n        check_alice(self.request)\n[+11 lines as above" in text


def test_a_name_means_the_latest_output_that_it_fits(session):
    first = "# settings of the service\n" + rows("{name}_limit = {n}")
    session.observe("cd x && cat conf.py", first, 0)
    session.observe("cd y && cat conf.py", first.replace("= ", "= 9"), 0)
    session.observe("pwd", "/y\n", 0)
    assert session.observe("cd z && cat conf.py", first, 0).text.startswith(
        "# settings of the service\nalice_limit = 10\n"
    )


@pytest.mark.parametrize(
    ("command", "text"),
    [
        (
            "cat run.sh\npython3 -m compileall -q . -x build-folder",
            "set -e\npython3 -m compileall -q . -x build-folder\n",
        ),
        ("cat README.md", "Try it:\nuser@host:~/some/project$ cat README.md\n"),
        ("git diff", '-print("\x1b[31m")\n+print("\x1b[32m")\n'),
        ("curl -s localhost/x", "a\n\n\n\n\nb\n" + rows("record of {name} is 5% done").replace("\n", "\r")),
        ("grep -h text a.txt", rows("{n}0:the same text on each line")),
        ("cat a.json", "[\n  {\n" + rows('    "{name}": {n},') + '    "end": 0\n  }\n]\n'),
        ("ls; cat order.txt", "order.txt\n" + rows("src/generated/{name}.py")),
        ("black --diff a.py", "--- a.py\n+++ a.py\n@@ -1,12 +1,12 @@\n" + rows("-    total_{name} = count({n})  ")),
    ],
)
def test_a_files_content_is_not_taken_for_the_terminals_doing(session, command, text):
    assert session.observe(command, text, 0).text == text


@pytest.mark.parametrize("rest", ["| grep zzzz", "> out.txt"])
def test_a_diverted_recall_is_not_put_in_the_context(session, rest):
    id = session.observe("pip install .", logs.pip(), 0).id
    assert session.observe(f"tersely show {id} {rest}", "", 1).text == ""


def test_labels_between_listings_stay_in_place(session):
    output = "KEEP\n" + rows("src/{name}.py") + "DELETE\n" + rows("src/{name}.bak")
    text = session.observe("echo KEEP; find src -name '*.py'; echo DELETE; find src -name '*.bak'", output, 0).text
    assert [line.split()[-1] for line in text.splitlines()] == ["KEEP", "olivia.py", "DELETE", "olivia.bak"]


def test_a_listing_after_an_archive_is_not_its_members(session):
    assert "heidi.conf" in session.observe("tar xvf a.tar && find etc", rows("etc/{name}.conf") * 2, 0).text


@pytest.mark.parametrize(
    "news", ["Connection lost, 12 records gone", "Best model is xgboost", "Processing item 17 once more from disk"]
)
def test_a_one_off_line_in_a_log_stays(session, news):
    usual = [f"2027-01-04 10:00:{n:02} INFO Processing item {n}\n" for n in range(60)]
    text = session.observe("./job", "".join([*usual[:30], f"2027-01-04 10:00:30 INFO {news}\n", *usual[30:]]), 0).text
    assert news in text
    assert len(text.splitlines()) < 6


@pytest.mark.parametrize(
    "template",
    [
        "Step {n}/200",
        "{n}/200 done",
        "INFO:root:Processing item {n}",
        "web-1  | 2027-01-04 10:00:00 INFO tick seq={n}",
    ],
)
def test_a_counter_shrinks_to_its_range(session, template):
    log = "".join(template.format(n=n) + "\n" for n in range(10, 90))
    text = session.observe("./job", log + "finished\n", 0).text
    assert "{10…89}" in text
    assert len(text.splitlines()) <= 3
