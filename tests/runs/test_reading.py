import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from runs import recordings as rec
from runs.recordings import FAILURE, TASK, THOUGHT, jsonl
from runs.recordings import shell_steps as shell

from tersely.runs import Skipped, read_runs
from tersely.store.events import Usage
from tersely.support.errors import RunFormatError

SHELL_STEPS = [(command, output.strip(), code) for command, output, code in rec.SHELL_STEPS]
EVENTS = {name: getattr(rec, name)() for name in ("claude", "codex", "gemini", "pi", "openhands", "openhands_sdk")}
DOCUMENTS = {
    "atif": rec.atif(),
    "openhands list": rec.openhands(),
    "openhands evaluation": {"instance_id": "a-1", "history": rec.openhands()},
    **{f"mini {style}": rec.mini(style) for style in ("fences", "tools", "responses")},
    "swe-agent": rec.swe_agent(),
    "plain": rec.plain(),
    "plain calls": rec.plain_calls(),
    "old gemini": rec.gemini()[0] | {"messages": rec.gemini()[1:]},
    **{f"opencode {version}": rec.opencode(version) for version in (1, 2)},
}
TEXTS = {name: jsonl(rows) for name, rows in EVENTS.items()}
TEXTS |= {name: json.dumps(value, indent=2, ensure_ascii=False) for name, value in DOCUMENTS.items()}


def save(content, name="recording"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def read(content):
    skipped = Skipped()
    return list(read_runs([save(content)], skipped)), skipped


@pytest.mark.parametrize("name", TEXTS)
def test_every_format_tells_the_same_story(name):
    [run], skipped = read(TEXTS[name])
    first = run.calls[0]
    assert shell(run) == [(*step[:2], 0 if name == "swe-agent" else step[2]) for step in SHELL_STEPS]
    assert (run.task, first.thinking + first.text, first.input_texts[-1], skipped) == (TASK, [THOUGHT], TASK, Skipped())
    if name in (*EVENTS, "atif"):
        assert run.steps[1].text == "edited"
        assert [call for call in run.calls if call.compacted_before] == ([] if name == "gemini" else run.calls[-1:])


@pytest.mark.parametrize("name", TEXTS)
def test_a_file_saved_on_windows_reads_the_same(name):
    assert read("\ufeff\r\n" + TEXTS[name].replace("\n", "\r\n") + "\r\n") == read(TEXTS[name])


@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_document_on_one_line_reads_the_same(name):
    assert read(json.dumps(DOCUMENTS[name]))[0][0].steps == read(TEXTS[name])[0][0].steps


@pytest.mark.parametrize("name", EVENTS)
def test_damaged_and_unknown_rows_are_skipped_and_counted(name):
    first, rest = TEXTS[name].split("\n", 1)
    junk = '{"type": "gemini", "message": {}, "parentUuid": "a"}\n7\n' + "[" * 100_000
    [run], skipped = read(f'e": 1}}\n{first}\n{junk}\n{rest}{{"text": "caf'.encode() + b"\xc3")
    assert shell(run) == SHELL_STEPS
    assert skipped.rows == 5 and skipped.notes[1].startswith("recording:3: ")


def test_exit_codes_may_be_spelled_as_a_data_frame_exports_them():
    [run], _ = read(jsonl([rec.plain([("a", "", 2.0), ("b", "", "1"), ("c", "", ""), ("d", "", None)])]))
    assert [step.exit_code for step in run.steps] == [2, 1, None, None]


def test_a_damaged_step_costs_only_itself():
    document = rec.plain()
    document["steps"].insert(1, {"command": "pwd", "output": 7})
    [run], skipped = read(jsonl([document]))
    assert (shell(run), skipped.rows) == (SHELL_STEPS, 1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ('{"name": "left-pad"}', "no known format"),
        ("Dear diary,", "not JSON"),
        (TEXTS["atif"][:-50], "cut off"),
        (TEXTS["claude"].encode("utf-16"), "not UTF-8"),
    ],
    ids=range(5),
)
def test_a_file_that_is_no_run_is_named_with_the_cause(content, cause):
    with pytest.raises(RunFormatError, match=f"^recording: .*{cause}"):
        read(content)


@pytest.mark.parametrize("name", ["plain", "claude"])
def test_a_row_over_the_limit_is_refused(monkeypatch, name):
    monkeypatch.setattr("tersely.runs.rows.MAX_ROW_CHARS", 100)
    with pytest.raises(RunFormatError, match="limit of 100 characters"):
        read(TEXTS[name])


def test_folders_are_walked_and_each_run_is_read_once():
    save(TEXTS["codex"], "all/b/deep/rollout.txt")
    save(TEXTS["pi"], "all/a.jsonl")
    save("{}", "all/config.json")
    save(TEXTS["atif"], "all/c/agent/trajectory.json")
    save(TEXTS["claude"], "all/c/agent/sessions/the-same-run.jsonl")
    for n, event in enumerate(rec.openhands_sdk(), 5):
        save(json.dumps(event), f"all/d/events/event-{n}-ab-12.json")
    skipped = Skipped()
    runs = list(read_runs(["all", "all/a.jsonl"], skipped))
    assert [shell(run) for run in runs] == [SHELL_STEPS] * 4
    assert (skipped.files, skipped.rows) == (1, 0) and "config.json" in skipped.notes[0]


def test_a_missing_path_or_a_folder_with_no_run_is_an_error():
    with pytest.raises(RunFormatError, match="nowhere: no such"):
        next(read_runs([save(TEXTS["pi"]), "nowhere"]))
    save("{}", "folder/config.json")
    with pytest.raises(RunFormatError, match=r"folder: no recorded runs.*config\.json"):
        list(read_runs(["folder"]))


def test_runs_come_before_the_rest_of_the_file_is_read():
    skipped = Skipped()
    runs = read_runs([save(jsonl([rec.plain(id="first")]) + "junk\n")], skipped)
    assert (next(runs).id, skipped.rows) == ("first", 0)
    assert (list(runs), skipped.rows) == ([], 1)


def test_a_subagent_is_a_run_of_its_own():
    rows = [row for pair in zip(rec.claude(), rec.claude(isSidechain=True, agentId="x"), strict=True) for row in pair]
    runs, _ = read(jsonl(rows))
    assert [(run.id, shell(run)) for run in runs] == [("recording", SHELL_STEPS), ("recording#x", SHELL_STEPS)]


def test_terminus_reads_one_screen_for_all_of_a_turns_keystrokes():
    keys = ["cd src\n", "C-c", "make\n"]
    calls = [{"tool_call_id": k, "function_name": "bash_command", "arguments": {"keystrokes": k}} for k in keys]
    seen = {"results": [{"content": f"New Terminal Output:\n{FAILURE}"}]}
    steps = [
        {"source": "user", "message": f"Reply in JSON.\nTask Description:\n{TASK}\n\nCurrent terminal state:\n$"},
        {"source": "agent", "message": "", "tool_calls": calls, "observation": seen},
    ]
    [run], _ = read(json.dumps({**rec.atif(), "steps": steps}))
    assert (run.task, shell(run)) == (TASK, [("cd src\nC-c\nmake\n", FAILURE.strip(), 0)])


def test_mini_counts_only_what_the_model_was_shown():
    tagged, listed = rec.mini("fences"), rec.mini("tools")
    tagged["messages"][3]["content"] = (
        "<returncode>0</returncode><output_head>\nfirst\n</output_head><output_tail>\nlast\n</output_tail>"
    )
    listed["messages"][3]["content"] = json.dumps({"returncode": 0, "output_head": "first", "output_tail": "last"})
    assert [run.steps[0].text for run in read(jsonl([tagged, listed]))[0]] == ["first\nlast"] * 2


@pytest.mark.parametrize("kind", ["call-started", "relocated", "worktree-state", "next year's"])
@pytest.mark.parametrize("name", ["claude", "codex", "pi"])
def test_a_hosts_bookkeeping_is_no_fault(name, kind):
    [run], skipped = read(TEXTS[name] + jsonl([{"type": kind, "payload": {}}]))
    assert (shell(run), skipped) == (SHELL_STEPS, Skipped())


def test_the_rows_of_one_claude_reply_are_one_call_with_its_last_usage():
    rows = rec.claude()
    for output, row in enumerate(rows[3:6], 1):
        usage = {"input_tokens": 3, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 80}
        usage |= {"output_tokens": output, "cache_creation": {"ephemeral_1h_input_tokens": 80}}
        row["message"] |= {"id": "m1", "model": "claude-opus-5-5", "usage": usage}
        row["timestamp"] = f"1970-01-01T00:00:0{output}Z"
    rows[5], rows[6] = rows[6], rows[5]  # the first tool ends while the model still writes
    [run], _ = read(jsonl(rows))
    call = run.calls[0]
    assert (call.usage, call.time, call.model, call.cache_ttl) == (Usage(3, 900, 80, 3), 1, "claude-opus-5-5", 3600)
    assert [len(call.steps) for call in run.calls] == [2, 1]


@pytest.mark.parametrize("places", [(11, 8, 6), (9, 6, 3)], ids=["after the items", "before them"])
def test_codex_usage_goes_to_its_own_call_and_counts_once(places):
    rows = rec.codex()
    for place, size in zip(places, (300, 200, 100), strict=True):
        last = {"input_tokens": size, "cached_input_tokens": 60, "output_tokens": 7}
        info = {"last_token_usage": last, "total_token_usage": {"input_tokens": size * size}}
        rows[place:place] = [{"type": "event_msg", "payload": {"type": "token_count", "info": info}}] * 2
    [run], _ = read(jsonl(rows))
    assert [(call.usage, len(call.steps)) for call in run.calls] == [(Usage(n, 60, 0, 7), 1) for n in (40, 140, 240)]


@pytest.mark.parametrize("version", [1, 2])
def test_opencodes_database_is_read_and_left_as_it_was(version):
    with closing(sqlite3.connect("opencode.db")) as db, db:
        table = {1: "session", 2: "session_v2"}[version]
        db.executescript(
            f"""CREATE TABLE {table} AS SELECT 's' id, '/work' directory, 1 time_created, 2 time_updated;
            CREATE TABLE message (id, session_id, time_created, data);
            CREATE TABLE part (id, message_id, session_id, data);
            CREATE TABLE session_message (session_id, type, seq, data)"""
        )
        for n, message in enumerate(rec.opencode(version)["messages"]):
            db.execute(
                "INSERT INTO session_message VALUES ('s', ?, ?, ?)", (message.get("type"), n, json.dumps(message))
            )
            db.execute("INSERT INTO message VALUES (?, 's', ?, ?)", (n, n, json.dumps(message.get("info"))))
            for k, part in enumerate(message.get("parts", ())):
                db.execute("INSERT INTO part VALUES (?, ?, 's', ?)", (k, n, json.dumps(part)))
    before = Path("opencode.db").read_bytes()
    [run] = read_runs(["opencode.db"])
    assert (shell(run), run.project, run.calls[0].usage) == (SHELL_STEPS, "/work", Usage(5, 900, 80, 7))
    assert Path("opencode.db").read_bytes() == before


@given(st.sampled_from(sorted(TEXTS)), st.data())
def test_a_value_of_the_wrong_type_never_escapes_as_a_crash_or_a_misshapen_step(name, data):
    text = TEXTS[name]
    field = data.draw(st.sampled_from(list(re.finditer(r'(?<!\\)"(\w+)": ', text))))
    wrong = data.draw(st.sampled_from(["null", "7", '"x"', "[7]", "[[]]", "{}", '{"text": {}}', "true"]))
    try:
        runs, _ = read(f'{text[: field.end()]}{wrong}, "was": {text[field.end() :]}')
    except RunFormatError:
        return
    for call in (call for run in runs for call in run.calls):
        assert {type(value) for value in (call.id, call.model, *call.input_texts, *call.thinking, *call.text)} == {str}
    for step in (step for run in runs for step in run.steps):
        assert (type(step.call.name), type(step.call.arguments), type(step.text)) == (str, dict, str)
        assert step.exit_code is None or type(step.exit_code) is int
