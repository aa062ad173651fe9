"""What is particular to each real host: long outputs, subagents, compaction, sandboxes and approvals."""

import json
import sqlite3
import time
from contextlib import closing

import pytest
from hosts.drivers import DRIVERS
from hosts.rig import Call
from hosts.samples import DONE, ERROR, chatter, log, recall_command, source

from tersely.catalog import host_named
from tersely.support import tokens

pytestmark = pytest.mark.hosts

READ = "cat prices.py"


def has_source(text):
    return source().strip() in text


@pytest.mark.parametrize("name", ["claude", "gemini", "opencode", "opencode2", "pi"])
def test_a_long_output_shows_what_the_hosts_cut_hides_in_no_more_tokens(start, name):
    host = start(name, init=False)
    [cut] = host.play("make long")
    host.put_in()
    [better] = host.play("make long")
    assert "was yanked" not in cut
    assert "was yanked" in better
    assert DONE in better
    assert tokens.count(better) <= tokens.count(cut)


@pytest.mark.parametrize("name", ["claude", "opencode", "opencode2", "pi"])
def test_a_plugin_talks_to_the_resident_directly_and_its_exception_ends_no_run(start, name, tmp_path):
    host = start(name)
    plan = host_named(host.host)
    script = plan.user_folder(host.rig.env) / next(iter(plan.scripts))
    counter = ["sh", "-c", f'echo >>"{tmp_path}/starts"; exec "$@"', "sh"]
    text = script.read_text().replace("const HOOK = [", f"const HOOK = [...{json.dumps(counter)}, ")
    working = "function textOf(content) {"
    assert working in text
    script.write_text(
        text.replace(working, f'{working} if (JSON.stringify(content).includes("piece7")) throw Error()\n')
    )
    built, failed, *_ = host.play("make deps", "make broken", READ, "cat Makefile")
    assert recall_command(built)
    assert log(name="piece", last=ERROR) in failed
    assert len(host.rig.requests) == 5
    assert len((tmp_path / "starts").read_text()) <= 2  # for the address, and at the end


def test_claude_marks_a_compressed_failure_as_an_error(start):
    host = start("claude")
    [failed] = host.play("make broken")
    blocks = [block for message in host.rig.requests[-1].body["messages"] for block in message["content"]]
    assert recall_command(failed)
    assert [block["is_error"] for block in blocks if isinstance(block, dict) and "tool_use_id" in block] == [True]


@pytest.mark.parametrize(("name", "refusal"), [("claude", "approval"), ("gemini", "denied")])
def test_a_recall_needs_the_allow_rule(start, name, refusal):
    host = start(name, init=False)
    host.tersely("init", name, "--no-allow-rule")
    assert refusal in host.play("make deps", host.recall(0))[1]


@pytest.mark.parametrize("name", ["claude", "opencode", "opencode2"])
def test_a_subagent_gets_in_full_what_only_its_parent_saw(start, name):
    host = start(name)
    parents = host.play(
        READ, host.subagent("look"), READ, "make broken", lambda request: "looked", "cat Makefile", READ
    )
    subagents = host.rig.requests[4].results
    assert has_source(subagents[0])
    assert recall_command(subagents[1])
    assert has_source(parents[0])
    assert not has_source(parents[-1])


@pytest.mark.parametrize("name", ["claude", "codex", "opencode"])
def test_a_read_after_compaction_is_in_full(start, name):
    host = start(name)
    full = host.shell("cat Makefile")
    full.used = 990_000
    summary = [lambda request: "<summary>I read prices.py</summary>"] * (name != "opencode")  # which asks aside
    host.play(READ, "make deps", READ, full, *summary, READ)
    assert not has_source(host.rig.requests[3].results[-1])
    assert [has_source(text) for text in host.rig.results][-1:] == [True]
    assert sum(map(has_source, host.rig.results)) == 1  # the first copy has gone


def test_a_gemini_subagent_without_read_file_keeps_its_result(start):
    host = start("gemini")
    host.write(
        ".gemini/agents/runner.md", "---\nname: runner\ndescription: Runs.\ntools: [run_shell_command]\n---\nRun."
    )
    call, done = Call("invoke_agent", {"agent_name": "runner", "prompt": "go"}), Call("complete_task", {"result": "ok"})
    parents = host.play(call, "make deps", done, "make broken")
    assert log() in host.rig.requests[2].results[0]
    assert recall_command(parents[-1])


def test_gemini_reads_a_replacement_in_any_script_and_no_file_stays(start):
    host = start("gemini")
    last = "\n".join(f"ERROR: 找不到 🚫 \ufffd\ufffd {n}" for n in range(9))
    (host.rig.project / "deps.log").write_text(log(last=last))
    [built] = host.play("make deps")
    assert built.startswith("<untrusted_context>")
    assert last in built
    assert recall_command(built)
    assert not list(host.rig.home.rglob("tersely-*.txt"))


def test_gemini_keeps_another_hooks_context_and_its_stream_of_events(start):
    host = start("gemini")
    host.play("make deps", flags=("-o", "stream-json"))
    events = [json.loads(line) for line in host.log.splitlines() if line.startswith("{")]
    assert [DONE in event["output"] for event in events if event["type"] == "tool_result"] == [True]

    reply = json.dumps({"hookSpecificOutput": {"additionalContext": "Mind the lint."}})
    theirs = {"matcher": "run_shell_command", "hooks": [{"type": "command", "command": f"echo '{reply}'"}]}
    host.prepare(hooks={"AfterTool": [theirs]})
    host.put_in()
    assert "Mind the lint." in host.play("make broken")[0]


def test_codex_in_code_mode_gets_every_result_unchanged(start):
    host = start("codex")
    host.prepare(top="")
    script = 'text((await tools.exec_command({cmd: "make deps"})).output); text("the script went on")'
    [result] = host.play(Call("exec", script))
    assert log() in result
    assert "the script went on" in result


def test_codex_recalls_past_its_limit_on_replacements_from_a_read_only_sandbox(start):
    host = start("codex")
    (host.rig.project / "deps.log").write_text(log(300))
    (host.rig.project / "src").mkdir()
    host.sandbox = "read-only"

    def recall(request):
        return Call("exec_command", {"cmd": recall_command(request.results[0]), "workdir": "src"})

    assert log(300) in host.play("make deps", recall)[1]


def test_doctor_agrees_with_codex_on_whether_the_hooks_are_approved(start):
    host = start("codex")
    host.approval = ()
    assert "/hooks" in host.tersely("doctor", check=False).stdout
    assert log() in host.play("make deps")[0]
    host.approve_hooks()
    assert "/hooks" not in host.tersely("doctor").stdout
    assert recall_command(host.play("make deps")[0])


@pytest.mark.parametrize("name", DRIVERS)
def test_the_prompt_is_the_task_and_the_model_is_asked_after_the_host_has_gone(start, name, tmp_path):
    host = start(name)
    prompt, gone = tmp_path / "prompt", tmp_path / "gone"
    (model := tmp_path / "model.sh").write_text(
        f"for n in $(seq 1800); do [ -e '{gone}' ] && break; sleep 0.1; done; cat >>'{prompt}'; echo '{{}}'"
    )
    host.write(".tersely/config.toml", f"model = {json.dumps(f'command:sh {model}')}")
    (host.rig.project / "deps.log").write_text(chatter())
    try:
        host.play("make deps", prompt="polish the brass widgets")
        with closing(sqlite3.connect(host.rig.home / ".tersely/store.db")) as store:
            assert "polish the brass widgets" in str(store.execute("SELECT * FROM sessions").fetchall())
    finally:
        gone.touch()
    for _ in range(1200):
        if prompt.exists() and "gasket" in prompt.read_text():
            return
        time.sleep(0.05)
    pytest.fail("the model was never asked")
