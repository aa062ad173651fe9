"""`--model claude`, `codex` and `gemini`, with the real programs against a scripted server."""

import json
import sys

import pytest
from hosts import drivers
from hosts.rig import Rig, hosts_dir

pytestmark = pytest.mark.hosts

ASK = """
import sys, pydantic
from tersely.models import open_model

class Count(pydantic.BaseModel):
    n: int

model = open_model(sys.argv[1])
print(model.ask("Count the crates.", Count).n, model.usage.calls)
"""


@pytest.mark.parametrize(
    ("driver", "spec"),
    [(drivers.Claude, "claude"), (drivers.Codex, "codex"), (drivers.Gemini, "gemini:gemini-2.5-flash")],
)
def test_the_agent_answers_with_little_but_the_prompt(tmp_path, driver, spec):
    with Rig(tmp_path) as rig:
        host = driver(rig)
        host.write(".claude/CLAUDE.md", "Always answer in verse.")
        rig.env.pop("GEMINI_CLI_TRUST_WORKSPACE", None)
        rig.env["PATH"] = f"{hosts_dir() / 'bin'}:{rig.env['PATH']}"
        rig.script('{"n": 3}')
        rig.model.aside = lambda request: False
        assert rig.run([sys.executable, "-c", ASK, spec]).stdout.split() == ["3", "1"]
        [request] = rig.model.requests
    sent = json.dumps(request.body)
    assert "Count the crates." in sent and "in verse" not in sent
    assert not any(shell in sent for shell in ('"Bash"', '"exec_command"', '"run_shell_command"'))
    print(len(sent))
