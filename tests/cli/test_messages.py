"""A file or a stream that fails gives one plain line and the documented status."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tersely.cli import main


def status_and_errors(stdout, *words):
    done = subprocess.run([sys.executable, "-m", "tersely", *words], stdout=stdout, stderr=subprocess.PIPE, text=True)
    return done.returncode, done.stderr


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="expects the status of SIGPIPE")
@pytest.mark.parametrize(("words", "status"), [("--help", 0), ("stats", 141), ("replay run.jsonl", 141)])
def test_a_reader_that_has_left_causes_no_message(words, status):
    Path("run.jsonl").write_text('{"task": "build", "steps": [{"command": "make", "output": "done"}]}')
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        assert status_and_errors(pipe, *words.split()) == (status, "")


@pytest.mark.slow
@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_is_named_once():
    with open("/dev/full", "wb") as full:
        assert status_and_errors(full, "stats") == (2, "tersely: No space left on device\n")


def test_a_missing_file_is_named_with_its_cause(capsys):
    assert main(["rules", "import", "mine.toml"]) == 2
    assert capsys.readouterr().err == "tersely: mine.toml: No such file or directory\n"
