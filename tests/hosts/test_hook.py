"""`tersely hook`, on payloads in each host's shape."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from hosts.samples import (
    DONE,
    ERROR,
    NEW_RULE,
    RESTATED,
    SAMPLED_HOSTS,
    SKILL,
    chatter,
    log,
    plugin_payload,
    recall_command,
    replacement,
    shell_payload,
    source,
)

from tersely.cli import main
from tersely.hosts.hooks.hook import HookRequest, answer, undelivered
from tersely.session.registry import Sessions

PIP = "pip install -r requirements.txt"


@pytest.fixture
def sessions():
    with closing(Sessions()) as sessions:
        yield sessions


def request(host, payload, *options, **env):
    return HookRequest(host, options, json.dumps(payload).encode(), os.environ | env, os.getcwd())


@pytest.fixture
def hook(sessions):
    return lambda *call, **env: answer(request(*call, **env), sessions)


@pytest.fixture
def shown(hook):
    """The replacement for a shell result, or None."""
    return lambda host, *call, **fields: replacement(hook(host, shell_payload(host, *call, **fields)))


def event(name, **fields):
    return {"hook_event_name": name, "session_id": "s1", "cwd": str(Path.cwd()), **fields}


@pytest.mark.parametrize("host", SAMPLED_HOSTS)
def test_a_failure_keeps_its_error_and_status_and_no_reply_is_a_decision(hook, run, host):
    reply = hook(host, shell_payload(host, PIP, log(last=ERROR), 3))
    text = replacement(reply)
    assert ERROR in text
    assert len(text) < len(log()) / 4
    status = {"claude": "Exit code 3\n", "codex": "Process exited with code 3\n", "gemini": "\nExit Code: 3\n"}
    assert status.get(host, "") in text
    assert not any(word in json.dumps(reply).lower() for word in ('decision"', "updatedinput"))
    assert run("show", recall_command(text).split()[-1]).rstrip("\n") == log(last=ERROR)


@pytest.mark.parametrize("host", SAMPLED_HOSTS)
def test_a_recall_and_an_immediate_repeat_get_the_full_text(shown, host):
    marked = shown(host, PIP, log())
    assert shown(host, PIP, log()) is None
    assert shown(host, recall_command(marked), log()) is None


@pytest.mark.parametrize("host", SAMPLED_HOSTS)
def test_a_recall_works_where_the_agents_shell_cannot_find_tersely(shown, host):
    text = shown(host, recall_command(shown(host, PIP, log())), "bash: tersely: command not found", 127)
    assert log() in text
    assert "127" not in text


def test_a_bad_payload_gets_no_reply_and_doctor_reports_it(cli, run):
    done = cli("hook", "claude", stdin=b"\xff{")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert "the last fault in" in run("doctor", status=1)


def test_settings_and_folders_come_with_the_request(sessions, home, tmp_path):
    payload = json.dumps(shell_payload("claude", PIP, log(), cwd=None)).encode()
    assert answer(HookRequest("claude", [], payload, {"HOME": str(tmp_path)}, str(tmp_path)), sessions)
    assert (tmp_path / ".tersely").is_dir()
    assert not home.exists()


def test_an_unknown_host_never_exits_with_the_status_that_blocks(cli):
    done = cli("hook", "cursor")
    assert (done.returncode, done.stdout) == (1, "")
    assert "claude" in done.stderr


def test_off_means_no_reply_and_no_file(shown, home, monkeypatch):
    monkeypatch.setenv("TERSELY_OFF", "1")
    assert shown("claude", PIP, log()) is shown("claude", "ls", "a") is None
    assert not home.exists()


def test_a_projects_hook_stands_down_for_the_users(hook, run):
    assert hook("codex", shell_payload("codex", PIP, log()), "--project")
    run("init", "codex")
    assert not hook("codex", shell_payload("codex", PIP, log(name="other")), "--project")


@pytest.mark.parametrize("host", SAMPLED_HOSTS)
def test_kept_lines_keep_their_text_in_any_script(shown, host):
    last = "ERROR: 找不到 ledger → 🚫 \\u00e9 %s {0}"
    assert last in shown(host, PIP, log(last=last), 1)


@pytest.mark.parametrize(
    ("host", "between", "fields", "pointed"),
    [
        *((host, None, {}, True) for host in SAMPLED_HOSTS),
        ("claude", None, {"agent_id": "a7"}, False),
        ("codex", None, {"agent_id": "a7"}, False),
        ("opencode", None, {"session": "child"}, False),
        ("opencode", None, {"in_step": False}, False),  # the plugin missed a reply
        ("claude", "PreCompact", {}, False),
        ("claude", "PostCompact", {}, False),
        ("codex", "PreCompact", {}, False),
        ("pi", "compaction", {}, False),
        ("pi", "prompt", {}, True),
        ("claude", "UserPromptSubmit", {}, False),  # the user may have rewound the conversation
        ("gemini", "BeforeAgent", {}, False),
    ],
)
def test_a_pointer_needs_the_copy_in_this_agents_context(hook, shown, host, between, fields, pointed):
    assert shown(host, "cat prices.py", source()) is None
    shown(host, "touch notes", "")
    if between:
        hook(host, plugin_payload(between, text="go on") if host == "pi" else event(between, prompt="go on"))
    assert (shown(host, "cat prices.py", source(), **fields) is not None) == pointed


def test_nothing_points_to_a_reply_that_never_arrived(hook, shown, sessions):
    payload = shell_payload("claude", "cat prices.py", source())
    hook("claude", payload)
    undelivered(request("claude", payload), sessions)
    shown("claude", "touch notes", "")
    assert shown("claude", "cat prices.py", source()) is None


def test_nothing_points_to_what_the_host_cuts_after_the_hook(hook, shown):
    text = "".join(source(f"kind{n}") for n in range(12))
    fetched = {"tool_name": "mcp__docs__fetch", "tool_response": [{"type": "text", "text": text}]}
    hook("claude", shell_payload("claude", "", "") | fetched)
    hook("pi", shell_payload("pi", "", text, tool="docs_fetch", shown=text[:2000]))
    for host in ("claude", "pi"):
        assert shown(host, "cat middle.py", source("kind6")) is None


def test_gemini_gets_no_pointer_once_it_may_have_cut_old_results(shown):
    shown("gemini", "cat prices.py", source())
    shown("gemini", "touch notes", "")
    (Path.home() / ".gemini/tmp/project/chats/session.jsonl").write_text("{}\n" * 90_000)
    assert shown("gemini", "cat prices.py", source()) is None


def test_gemini_gets_no_pointer_to_what_its_subagent_wrote(hook, shown):
    write = {"tool_name": "write_file", "tool_input": {"file_path": "prices.py", "content": source()}}
    payload = shell_payload("gemini", "", "done") | write
    subagents = Path(payload["transcript_path"]).parent / "s1" / "runner.jsonl"
    subagents.parent.mkdir()
    subagents.touch()
    hook("gemini", payload)
    os.utime(subagents, (0, 0))
    assert shown("gemini", "cat prices.py", source()) is None


def test_claudes_hooks_stand_down_for_the_module_and_refuse_a_summary_that_it_caused(hook, home):
    assert not hook("claude", shell_payload("claude", PIP, log()), TERSELY_CLAUDE_SESSION="s1")
    assert hook("claude", shell_payload("claude", PIP, log()), TERSELY_CLAUDE_SESSION="its parent's")
    assert not hook("claude", event("PreCompact", trigger="auto"))
    assert not hook("claude", event("PreCompact", trigger="manual"), TERSELY_CLAUDE_AGEING="1")
    (home / "config.toml").write_text("not toml")
    assert hook("claude", event("PreCompact", trigger="auto"), TERSELY_CLAUDE_AGEING="1")["decision"] == "block"


def test_codexs_hooks_leave_results_to_the_proxy_but_merge_skills(hook, skill):
    assert not hook("codex", shell_payload("codex", PIP, log()), TERSELY_WRAPPED="1")
    assert hook("codex", shell_payload("codex", "", "done") | EDITS["codex"], TERSELY_WRAPPED="1")
    assert skill.read_text() == SKILL + NEW_RULE


@pytest.mark.parametrize("host", ["claude", "gemini", "pi"])
def test_the_agent_is_told_when_it_writes_a_marker_into_a_file(hook, shown, host):
    write = {"file_path": "notes.txt", "content": shown("opencode", PIP, log())}
    call = {"tool_name": "write_file", "tool_input": write, "tool": "write", "input": write}
    assert "marker" in json.dumps(hook(host, shell_payload(host, "", "done") | call))
    write["content"] = log()
    assert "marker" not in json.dumps(hook(host, shell_payload(host, "", "done") | call))


@pytest.mark.parametrize(
    ("idle", "age", "aged"), [(900, "", True), (900, "1", True), (20, "1", False), (900, "0", False)]
)
def test_claudes_history_is_aged_only_on_a_cold_cache_and_unless_that_is_switched_off(hook, idle, age, aged):
    messages = [{"role": "user", "content": "Explain."}]
    for n in range(9):
        call = {"type": "tool_use", "id": f"c{n}", "name": "Read", "input": {"file_path": f"{n}.py"}}
        result = {"type": "tool_result", "tool_use_id": f"c{n}", "content": source(f"a{n}") + source(f"b{n}")}
        messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    messages += [{"role": "assistant", "content": "It prices orders."}, {"role": "user", "content": "Thanks."}]
    history = plugin_payload("history", messages=messages, idle=idle, cache_ttl=300, cold_only=True)
    assert bool(hook("claude", history, TERSELY_AGE=age)["digests"]) == aged


def test_a_recall_works_after_the_session_has_ended(hook, shown, run):
    marked = shown("claude", PIP, log())
    hook("claude", event("SessionEnd"))
    assert log() in run("show", recall_command(marked).split()[-1])


def saved(run):
    return json.loads(run("stats", "--json"))["net_saved"]


def test_a_long_output_gets_a_better_preview_and_counts_against_the_hosts(hook, run, tmp_path):
    whole = log(4000, last="WARNING: part7 was yanked\n") + log(4000, "more")
    (path := tmp_path / "out.txt").write_text(whole)
    payload = shell_payload("claude", PIP, whole[:30_000])
    payload["tool_response"] |= {"persistedOutputPath": str(path), "persistedOutputSize": len(whole)}
    response = hook("claude", payload)["hookSpecificOutput"]["updatedToolOutput"]
    assert "was yanked" in response["stdout"]
    assert DONE in response["stdout"]
    assert len(response["stdout"]) < 2300
    assert "persistedOutputPath" not in response
    assert 0 < saved(run) < 1000  # the preview's tokens, not the output's 150,000


@pytest.mark.parametrize("field", ["isImage", "interrupted", "backgroundTaskId"])
def test_claudes_special_results_are_left(hook, field):
    payload = shell_payload("claude", PIP, log())
    payload["tool_response"][field] = True
    assert hook("claude", payload) == {}


def test_codex_is_left_what_it_could_not_take_and_nothing_counts_as_saved(shown, run):
    errors = "".join(f"ERROR: 找不到套件{'件' * 20} {n}\n" for n in range(130))  # under the limit in characters only
    assert shown("codex", PIP, log(last=errors), 1) is None
    assert shown("codex", PIP, log(name="scripted"), tool_use_id="exec-1") is None
    assert shown("codex", PIP, log(name="unknown"), transcript_path=None) is None  # its status would be lost
    assert saved(run) == 0


def test_geminis_frame_stays_and_its_file_is_private_until_read(hook):
    payload = shell_payload("gemini", PIP, log())
    reply = hook("gemini", payload)
    text, call = replacement(reply), reply["hookSpecificOutput"]["tailToolCallRequest"]
    assert text.startswith("<untrusted_context>\nOutput: ")
    assert text.endswith(f"{DONE}\nProcess Group PGID: 40\n</untrusted_context>")
    path = Path(call["args"]["file_path"])
    assert os.name == "nt" or not path.stat().st_mode & 0o077
    read = {"tool_name": "read_file", "tool_input": call["args"], "original_request_name": "run_shell_command"}
    assert hook("gemini", payload | read) == {}
    assert not path.exists()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("settings.json", '{"tools": {"core": ["run_shell_command"]}}'),
        ("settings.json", '{"tools": {"exclude": ["read_file"]}}'),
        ("settings.json", '{"hooks": {"AfterTool": [{"matcher": "run_.*", "hooks": [{"command": "lint"}]}]}}'),
        ("extensions/lint/hooks/hooks.json", '{"hooks": {"AfterTool": [{"hooks": [{"command": "lint"}]}]}}'),
        ("policies/mine.toml", '[[rule]]\ntoolName = "read_file"\ndecision = "deny"\npriority = 9'),
    ],
)
def test_gemini_is_left_its_result_where_a_tail_call_would_do_harm(shown, name, content):
    (path := Path.home() / ".gemini" / name).parent.mkdir(parents=True)
    path.write_text(content)
    assert shown("gemini", PIP, log()) is None


def test_gemini_is_left_a_line_that_read_file_would_cut(shown):
    assert shown("gemini", PIP, log(last="ERROR: " + "very long " * 300), 1) is None


def test_opencodes_own_remark_stays(shown):
    remark = "\n\n<shell_metadata>\nterminated after the time-out\n</shell_metadata>"
    assert shown("opencode", PIP, log() + remark, None).endswith(remark)


@pytest.mark.skipif(os.name == "nt", reason="checks modes")
def test_secrets_stay_in_owner_only_files_and_out_of_reports(hook, shown, run, home):
    token = "ghp_" + "a1B2c3D4e5F6" * 3
    hook("claude", event("UserPromptSubmit", prompt=f"deploy the shop with {token}"))
    shown("claude", f'curl -H "Authorization: Bearer {token}" example.org && {PIP}', log(last=f"TOKEN={token}"))
    shown("claude", "env", f"GITHUB_TOKEN={token}")
    assert not [path for path in (home, *home.rglob("*")) if path.stat().st_mode & 0o077]
    hook("claude", event("SessionEnd"))
    for report in (("stats", "--json"), ("rules", "list", "--json"), ("doctor",)):
        printed = run(*report, status=1 if report == ("doctor",) else 0)
        assert printed
        assert token not in printed


@pytest.mark.slow
def test_parallel_hooks_each_answer_their_own_call(cli):
    def answer(n):
        payload = shell_payload("claude", f"pip install p{n}", log(name=f"p{n}x", last=f"{DONE}.{n}"))
        return replacement(json.loads(cli("hook", "claude", stdin=json.dumps(payload)).stdout))

    with ThreadPoolExecutor(4) as pool:
        assert all(text.endswith(f"{DONE}.{n}") for n, text in enumerate(pool.map(answer, range(4))))


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="the model is a shell script")
def test_the_model_works_after_the_hook_has_returned(cli, monkeypatch, tmp_path):
    asked, go_on = tmp_path / "asked", tmp_path / "go-on"
    (model := tmp_path / "model.sh").write_text(
        f"touch '{asked}'; for n in $(seq 1200); do [ -e '{go_on}' ] && break; sleep 0.1; done; touch '{asked}.done'"
    )
    monkeypatch.setenv("TERSELY_MODEL", f"command:sh '{model}'")
    try:
        cli("hook", "claude", stdin=json.dumps(shell_payload("claude", "frobnicate build", chatter())))
        assert not asked.exists()
        cli("hook", "claude", stdin=json.dumps(event("SessionEnd")))
        assert not Path(f"{asked}.done").exists()
        for _ in range(1200):
            if asked.exists():
                break
            time.sleep(0.05)
        assert asked.exists()
    finally:
        go_on.touch()


@pytest.fixture
def skill():
    """An enrolled skill, to which an agent has just added a restatement and a new rule."""
    (path := Path("release/SKILL.md").resolve()).parent.mkdir()
    path.write_text(SKILL)
    assert main(["enrol", "release"]) == 0
    assert path.read_text() == SKILL
    path.write_text(SKILL + RESTATED + NEW_RULE)
    return path


PATCH = "*** Begin Patch\n*** Update File: release/SKILL.md\n@@\n+- a rule\n*** End Patch\n"
EDITS = {
    "claude": {"tool_name": "Edit", "tool_input": {"file_path": "release/SKILL.md"}},
    "codex": {"tool_name": "apply_patch", "tool_input": {"command": PATCH}},
    "gemini": {"tool_name": "replace", "tool_input": {"file_path": "release/SKILL.md"}},
    "opencode": {"tool": "apply_patch", "input": {"patchText": PATCH}},
    "pi": {"tool": "write", "input": {"path": "release/SKILL.md", "content": SKILL}},
}


@pytest.mark.parametrize("host", EDITS)
def test_an_edit_to_an_enrolled_skill_is_merged_and_the_agent_is_told(hook, skill, host):
    assert "Read the file" in json.dumps(hook(host, shell_payload(host, "", "done") | EDITS[host]))
    assert skill.read_text() == SKILL + NEW_RULE


@pytest.mark.parametrize(
    ("command", "merged"),
    [
        ("cat >> release/SKILL.md <<'EOF'\n- a rule\nEOF", True),
        ('cd release && echo "- a rule" | tee -a "SKILL.md"', True),
        ("sed -i '$a - a rule' ./release/SKILL.md", True),
        ("cat release/SKILL.md", False),
        ("sed -n 1,5p release/SKILL.md > copy.md", False),
        ("git checkout main -- release/SKILL.md", False),
        ("echo x >> other/SKILL.md", False),
    ],
)
def test_a_shell_command_counts_only_if_it_wrote_the_skill(shown, skill, command, merged):
    shown("claude", command, "")
    assert skill.read_text() == SKILL + RESTATED * (not merged) + NEW_RULE


def test_a_file_that_is_not_enrolled_is_never_touched(hook, run, skill):
    assert (
        run("enrol", "--remove", skill)
        == f"{skill} is no longer enrolled; the file stays as it is\nNo skill is enrolled.\n"
    )
    assert "needs the PATH" in run("enrol", "--remove", status=2)
    assert hook("claude", shell_payload("claude", "", "") | EDITS["claude"]) == {}
    assert skill.read_text() == SKILL + RESTATED + NEW_RULE
    assert "not enrolled" in run("enrol", "--remove", skill, status=2)
    assert "does not exist" in run("enrol", "missing.md", status=2)
