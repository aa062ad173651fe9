"""The command that reproduces the headline figures, against a repository on this disk."""

import subprocess
import sys
from pathlib import Path

import pytest
from runs.tasks import save, task

FIGURES = Path(__file__).parents[2] / "benchmarks" / "figures"


def git(folder, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    return subprocess.run(["git", "-C", folder, *identity, *words], check=True, capture_output=True, text=True).stdout


@pytest.mark.slow
def test_the_listed_commit_is_fetched_once_and_replayed(tmp_path):
    source = tmp_path / "remote" / "owner" / "runs"
    (source / "a b").mkdir(parents=True)
    git(source, "init")
    git(source, "config", "uploadpack.allowFilter", "true")
    for count in 2, 5:
        save(source / "a b" / "é.jsonl", map(task, range(count)))
        git(source, "add", ".")
        git(source, "commit", "-m", "runs")
    commit = git(source, "rev-parse", "HEAD~").strip()
    manifest = tmp_path / "manifest.tsv"
    manifest.write_text(
        f"set\trepository\tcommit\tpath\tlicence\nruns\towner/runs\t{commit}\ta b/é.jsonl\tMIT\n", encoding="utf-8"
    )

    def figures(remote, cache="cache"):
        options = ["--manifest", manifest, "--cache", tmp_path / cache, "--remote", (tmp_path / remote).as_uri()]
        return subprocess.run([sys.executable, FIGURES, "unattended-key", *options], capture_output=True, text=True)

    first = figures("remote")
    cells = first.stdout.splitlines()[-1].split(" | ")
    assert cells[2:4] == ["2", "4"] and float(cells[5]) > 10
    assert figures("gone").stdout == first.stdout
    failed = figures("gone", cache="empty")
    assert failed.returncode and "owner/runs" in failed.stderr and "Traceback" not in failed.stderr
