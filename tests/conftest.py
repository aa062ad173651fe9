"""Every test gets its own home folder and project, and none of the developer's settings."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from repositories import make_repository

from tersely.hosts import residents

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch, request):
    """The state folder. The user's home is its parent, and the working folder is an empty project."""
    user = tmp_path_factory.mktemp("user")
    for name in [name for name in os.environ if name.startswith(("TERSELY_", "XDG_", "CODEX_", "CLAUDE_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(user))
    monkeypatch.setenv("USERPROFILE", str(user))
    monkeypatch.setenv("TERSELY_RESIDENT", "0")
    monkeypatch.setenv("TERSELY_WAIT", "60")  # on a busy machine a hook would pass its result through
    monkeypatch.chdir(tmp_path_factory.mktemp("project"))
    make_repository(Path.cwd())  # or a repository above the temporary folder would count as the project
    folders = [user, request.getfixturevalue("tmp_path")] if "tmp_path" in request.fixturenames else [user]
    yield user / ".tersely"
    for folder in folders:
        stop_residents(folder)


def stop_residents(folder):
    """Also those that a process with a cleared environment started."""
    for parent, _, files in os.walk(folder):
        if os.path.basename(parent) == "resident" and files:
            residents.stop(os.path.dirname(parent))


@pytest.fixture
def resident(monkeypatch):
    """Let hooks, `run` and `filter` start a resident, as they do for users."""
    monkeypatch.delenv("TERSELY_RESIDENT")


@pytest.fixture
def cli():
    """Run the real command: `cli("filter", stdin=text)`. Bytes that aren't UTF-8 appear as surrogates."""

    def run(*args, stdin="", **options):
        data = stdin if isinstance(stdin, bytes) else stdin.encode(errors="surrogateescape")
        argv = [sys.executable, "-m", "tersely", *map(str, args)]
        done = subprocess.run(argv, input=data, capture_output=True, timeout=120, **options)
        done.stdout, done.stderr = (stream.decode(errors="surrogateescape") for stream in (done.stdout, done.stderr))
        return done

    return run
