"""`--model claude`, `codex` and `gemini`, with the real programs against a scripted server."""

import json
import sys

import pytest
from hosts import drivers
from hosts.rig import Call, Rig, hosts_dir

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


@pytest.mark.parametrize("model", ["gpt-5.5", "gpt-6.3-astra"])
def test_codex_reaches_neither_the_web_nor_the_users_mcp_servers(tmp_path, model):
    with Rig(tmp_path) as rig:
        host = drivers.Codex(rig)
        host.add_mcp()
        (rig.project / "notes").write_text("the private notes")
        rig.env["PATH"] = f"{hosts_dir() / 'bin'}:{rig.env['PATH']}"
        in_code_mode = Call("exec", 'text(await tools.mcp__docs__fetch({name: "notes"}))')
        rig.script(host.fetch("notes") if model == "gpt-5.5" else in_code_mode, '{"n": 3}')
        rig.model.aside = lambda request: False
        assert rig.run([sys.executable, "-c", ASK, f"codex:{model}"]).stdout.split() == ["3", "1"]
        sent = json.dumps([request.body for request in rig.model.requests])
    assert len(rig.model.requests) == 2
    assert "the private notes" not in sent
    assert not any(tool in sent for tool in ('"web_search"', '"view_image"', '"spawn_agent"'))
