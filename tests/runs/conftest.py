import json
import os

import pytest

from tersely.cli import main


@pytest.fixture
def report(capsys):
    """The JSON report of a command, run in this process so that the tokenizer loads once."""

    def run(*args, where=("--jobs", "1")):
        assert main([*map(str, args), *where, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture(autouse=True)
def no_real_transcripts(monkeypatch):
    """HOME is already a fresh folder, and these would lead past it."""
    for name in [name for name in os.environ if name.startswith(("CLAUDE_", "CODEX_", "GEMINI_", "PI_"))]:
        monkeypatch.delenv(name)
