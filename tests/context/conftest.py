import os

import pytest
from context.setups import write

from tersely.context import Workspace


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
