import os

import pytest
from context.setups import PLAIN_GIT, write

from tersely.context import Workspace


@pytest.fixture(autouse=True)
def plain_git(monkeypatch):
    """Keep the machine's git settings out. The user's are out already, as each test has its own home folder."""
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    for name, value in PLAIN_GIT.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def make(tmp_path, monkeypatch):
    """Write a set-up, make it the user's home and working folder, and return the workspace."""
    for name in [name for name in os.environ if name.startswith(("GEMINI_", "PI_", "OPENCODE_"))]:
        monkeypatch.delenv(name)

    def make(files):
        write(tmp_path, files)
        monkeypatch.setenv("HOME", str(tmp_path / "home"))
        monkeypatch.chdir(tmp_path / "project")
        return Workspace.at(tmp_path / "project", os.environ)

    return make
