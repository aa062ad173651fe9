"""The hand-written agent loop in examples/."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from hosts.samples import ERROR, log, recall_command
from hosts.scripted import Call, ScriptedModel

EXAMPLE = Path(__file__).parents[2] / "examples" / "agent_loop.py"


@pytest.mark.skipif(os.name == "nt", reason="the commands are for sh")
def test_the_example_compresses_a_failure_and_answers_a_recall(tmp_path):
    (pip := tmp_path / "pip").write_text(f"#!/bin/sh\necho '{log(last=ERROR)}'\nexit 3\n")
    pip.chmod(0o700)
    with ScriptedModel() as model:
        model.steps = [
            Call("bash", {"command": "pip install ledger"}),
            lambda request: Call("bash", {"command": recall_command(request.results[0])}),
            "ledger has no such release",
        ]
        threading.Thread(target=model.serve_forever, args=(0.02,), daemon=True).start()
        env = {"HOME": str(Path.home()), "PATH": str(tmp_path), "OPENAI_API_KEY": "dummy"}
        env["OPENAI_BASE_URL"] = f"http://127.0.0.1:{model.server_port}/v1"
        done = subprocess.run([sys.executable, EXAMPLE, "m", "install it"], env=env, capture_output=True, text=True)
        model.shutdown()
    assert done.stdout == "ledger has no such release\n", done.stderr
    failed, recalled = model.requests[-1].results
    assert failed.startswith("Exit code 3\n")
    assert ERROR in failed
    assert len(failed) < len(log()) / 4
    assert recalled == f"Exit code 0\n{log(last=ERROR)}\n"
