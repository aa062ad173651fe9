import shlex
import sys

import pytest
from filelock import FileLock
from pydantic import BaseModel

from tersely.models import open_model
from tersely.support.errors import ModelError


class Seen(BaseModel):
    prompt: str
    files: list[str] = []
    env: dict[str, str] = {}


@pytest.fixture
def program(tmp_path):
    def model(code, **options):
        script = tmp_path / "a model.py"
        script.write_text(f"import json, os, sys, time\n{code}")
        return open_model(f"command:{shlex.quote(sys.executable)} '{script}'", **options)

    return model


def test_the_program_reads_the_prompt_in_an_empty_folder_with_tersely_off(program, monkeypatch):
    monkeypatch.setenv("TERSELY_API_KEY", "our-key")
    open("AGENTS.md", "w").close()
    model = program(
        "print(json.dumps({'prompt': sys.stdin.buffer.read().decode(), 'files': os.listdir(), 'env': {**os.environ}}))"
    )
    seen = model.ask("数 $(date) DB_PASSWORD=hunter2", Seen)
    assert seen.prompt.startswith("数 $(date) DB_PASSWORD=[masked]") and "JSON Schema" in seen.prompt
    assert seen.files == []
    assert seen.env["TERSELY_OFF"] == "1" and "TERSELY_API_KEY" not in seen.env
    assert model.usage.input_tokens > 0 and model.usage.output_tokens > 0


@pytest.mark.parametrize(
    ("code", "says"),
    [
        ("sys.exit('rate limit reached; API_KEY=hunter2')", r"status 1\. rate limit reached; API_KEY=\[masked\]"),
        ("print('I cannot help with that.')", "no JSON object"),
        ("sys.stdout.buffer.write(b'\\xff{\"prompt\": ')", "not valid JSON"),
        ("while True: print('x' * 100_000)", "over the limit"),
    ],
)
def test_a_failure_is_named(program, code, says):
    with pytest.raises(ModelError, match=says):
        program(code).ask("a prompt that is never read " * 5000, Seen)


def test_a_slow_program_is_stopped(program, tmp_path):
    lock = str(tmp_path / "lock")
    model = program(f"import filelock\nwith filelock.FileLock({lock!r}): time.sleep(600)", timeout=1)
    with pytest.raises(ModelError, match="no reply within 1 s"):
        model.ask("q", Seen)
    with FileLock(lock, timeout=30) as free:
        assert free.is_locked


def test_a_missing_program_is_named():
    with pytest.raises(ModelError, match="no program named 'no-such-model'"):
        open_model("command:no-such-model --print").ask("q", Seen)
