import json

import pytest

from tersely.cli import main


@pytest.fixture
def report(capsys):
    """The JSON report of a command, run in this process so that the tokenizer loads once."""

    def run(*args, where=("--jobs", "1")):
        assert main([*map(str, args), *where, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run
