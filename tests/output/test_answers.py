"""Regular-looking lines that are the answer, and so must stay."""

import logs
import pytest

NAMES = ["alice", "bob", "carol", "dave", "erin", "frank", "grace", "heidi", "ivan", "judy", "niaj", "olivia"]


def rows(template):
    return "".join(template.format(name=name, n=n + 10) + "\n" for n, name in enumerate(NAMES))


@pytest.mark.parametrize(
    ("command", "template"),
    [
        ("make report", "Account {name} owes {n} dollars"),
        ("make lint", "src/{name}.py:1:8: F401 `os` imported but unused"),
        ("python score.py", "model_{name} | accuracy | {n}.5%"),
        ("./bench", "codec_{name} level 3 throughput {n}.4 MB/s"),
        ("python train.py", "Epoch {n}: 100%|██████████| 50/50 [00:03<00:00, 16.1it/s, loss=0.{n}]"),
        ("pytest -xsq", "fixture for {name} holds a cart"),
    ],
)
def test_results_stay(session, command, template):
    assert session.observe(command, rows(template) + "done\n", 0).text == rows(template) + "done\n"


@pytest.mark.parametrize(
    "command",
    [
        "docker compose -f app.yml logs web",
        "docker exec -u app box cat app.log",
        "kubectl -n shop logs web",
        "kubectl exec web -- tail app.log",
        "ssh -p 22 box 'tail app.log'",
        "gh run view --log",
        "bash -ec 'cat app.log'",
        "git -C repo grep commit",
        "git submodule status",
        "rsync -avn --delete a/ b/",
        "tar -xOf logs.tar",
        "gcc -S -o - a.c",
        "uv pip show app",
    ],
)
def test_queries_are_reads(session, command):
    assert session.observe(command, logs.packer(), 0).text == logs.packer()


def test_the_odd_line_of_a_template_stays(session):
    odd, warned = "Processing zed.csv ... checksum differs\n", "Processing yan.csv ... OK\nWARNING: 3 rows dropped\n"
    usual = rows("Processing {name}.csv ... OK")
    text = session.observe("./verify", usual + odd + warned + usual.replace("csv", "tsv"), 0).text
    assert "omitted" in text
    assert odd + warned in text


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
        (
            "curl -i localhost/x",
            "HTTP/1.1 200 OK\n\n[\n" + ("  {\n" + rows('    "{name}": {n},') + "  },\n") * 3 + "]\n",
        ),
    ],
)
def test_a_files_content_is_not_taken_for_the_terminals_doing(session, command, text):
    assert session.observe(command, text, 0).text == text


@pytest.mark.parametrize("rest", ["| grep zzzz", "> out.txt"])
def test_a_diverted_recall_is_not_put_in_the_context(session, rest):
    id = session.observe("pip install .", logs.pip(), 0).id
    assert session.observe(f"tersely show {id} {rest}", "", 1).text == ""
