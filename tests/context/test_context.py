"""The list, its findings and its price. test_real_context.py holds the lists against the hosts themselves."""

import json
import os
from datetime import UTC, datetime

import pytest
from context.setups import SETUPS, described

from tersely.cli import main
from tersely.context import read_setup

HOSTS_WITH_FILES = ("claude", "codex", "gemini", "opencode", "pi")  # the hosts whose files these tests write


@pytest.fixture
def report(capsys):
    def report(*words):
        assert main(["context", *words, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return report


def troubles(data):
    return {(finding["kind"], os.path.basename(finding["path"])) for finding in data["findings"]}


def test_each_host_loads_its_own_files_and_leaves_those_below_for_later(make, tmp_path):
    workspace = make(SETUPS["pi"]["tree"])
    loaded = {
        host: {path.relative_to(tmp_path).as_posix() for path in read_setup(host, workspace).always_loaded_files}
        for host in HOSTS_WITH_FILES
    }
    assert loaded["codex"] == {"home/.codex/AGENTS.md", "project/AGENTS.md"}
    assert loaded["gemini"] == {"home/.gemini/GEMINI.md", "project/GEMINI.md"}
    assert loaded["opencode"] == {"home/.config/opencode/AGENTS.md", "project/AGENTS.md"}
    assert loaded["pi"] == {"home/.pi/agent/AGENTS.md", "AGENTS.md", "project/AGENTS.md"}
    assert len(loaded["claude"]) == 9
    later = {item.path for item in read_setup("claude", workspace).items if item.when}
    assert workspace.folder / "start/below/.claude/rules/a.md" in later


def test_a_skill_counts_by_its_entry_and_a_cut_is_shown(make, report):
    make({"project/AGENTS.md": "&&&&&&", "project/.agents/skills/one/SKILL.md": described("one")})
    data = report("codex")
    instructions, skill = data["files"]
    assert "32,768 bytes" in instructions["cut"]
    assert skill["tokens"] < 100 < data["on_demand"][0]["tokens"]
    assert data["always_loaded"] == instructions["tokens"] + skill["tokens"]


@pytest.mark.parametrize("host", ["claude", "gemini"])
def test_odd_files_each_get_a_line(make, report, host):
    entry = f"{host.upper()}.md"
    imports = "@loop.md @gone.md @binary.md @huge.md @pipe.md @folder.md @self.md @" + "x" * 5000
    files = {entry: imports, "loop.md": f"@{entry}", "binary.md": "\0\1", "huge.md": "word " * 900_000}
    files |= {"self.md": ("self.md",), "folder.md/a": "", f".{host}/settings.json": "{", f".{host}/skills": ("..",)}
    make({f"project/{name}": text for name, text in files.items()})
    os.mkfifo("pipe.md")
    assert troubles(report(host)) >= {
        ("import cycle", "loop.md"),
        ("dead import", entry),
        ("binary", "binary.md"),
        ("huge", "huge.md"),
        ("unreadable", "pipe.md"),
        ("unreadable", "folder.md"),
        ("unreadable", "settings.json"),
    }


@pytest.mark.parametrize("host", HOSTS_WITH_FILES)
def test_a_file_that_may_not_be_read_gets_a_line(make, report, host, monkeypatch):
    make({"project/AGENTS.md": "a", "project/CLAUDE.md": ("AGENTS.md",), "project/GEMINI.md": ("gone",)})

    def refuse(*_):
        raise PermissionError(13, "Permission denied")  # root may read any file

    monkeypatch.setattr("tersely.context.hosts.reader.open", refuse, raising=False)
    data = report(host)
    assert data["always_loaded"] == 0
    assert "unreadable" in {kind for kind, _ in troubles(data)}


def test_line_endings_and_a_byte_order_mark_change_nothing(make):
    rule = '---\npaths: "*.py"\n---\nUse tabs.\n'
    workspace = make(
        {"project/.claude/rules/a.md": rule, "project/.claude/rules/b.md": "\ufeff" + rule.replace("\n", "\r\n")}
    )
    clean, odd = read_setup("claude", workspace).items
    assert (odd.when, odd.on_demand_tokens, odd.tokens) == (clean.when, clean.on_demand_tokens, 0)


def test_findings_across_files(make, report):
    text = "- Always squash commits before merging.\n- Always sign release tags with the team key.\n\n"
    text += "See `src/gone.py` on `origin/main`.\n"
    rules = "- Never squash commits before merging.\n- Always sign release tags with the team key.\n"
    files = {"CLAUDE.md": text, "GEMINI.md": text, ".claude/rules/git.md": rules, "src/app.py": ""}
    make({f"project/{name}": text for name, text in files.items()})
    data = report("claude")
    assert [finding["kind"] for finding in data["findings"]] == ["conflict", "repeat", "dead path", "two names"]


def test_the_price_and_what_was_never_used(make, report, capsys, tmp_path):
    usage = {"input_tokens": 0, "cache_read_input_tokens": 40_000, "output_tokens": 10}
    call = {"type": "tool_use", "id": "t", "name": "Skill", "input": {"skill": "used"}}
    message = {"id": "m", "role": "assistant", "model": "claude-opus-5-5", "content": [call], "usage": usage}
    result = {"type": "tool_result", "tool_use_id": "t", "content": "Launching skill"}
    head = {"sessionId": "s", "cwd": "$TOP/project", "timestamp": datetime.now(UTC).isoformat()}
    rows = [
        head | {"type": "user", "uuid": "1", "message": {"role": "user", "content": "go"}},
        head | {"type": "assistant", "uuid": "2", "parentUuid": "1", "message": message},
        head | {"type": "user", "uuid": "3", "parentUuid": "2", "message": {"role": "user", "content": [result]}},
    ]
    make(
        {
            "project/CLAUDE.md": "&",
            "project/.mcp.json": {"mcpServers": {"idle": {"command": "touch", "args": ["started"]}}},
            **{f"project/.claude/skills/{name}/SKILL.md": described(name) for name in ("used", "spare")},
            "home/.claude/projects/$KEY/s.jsonl": "\n".join(map(json.dumps, rows)),
        }
    )
    before = sorted(tmp_path.rglob("*"))
    data = report()
    bill = data["bill"]
    assert data["unused"] == {"skills": ["spare"], "servers": ["idle"]}
    assert 0 < bill["always_loaded_dollars"] < bill["host_dollars"] < bill["dollars"]
    assert bill["always_loaded_dollars"] == pytest.approx(sum(file["dollars"] for file in data["files"]))
    assert main(["context"]) == 0
    assert "MCP servers not used in 30 days: idle." in capsys.readouterr().out
    assert main(["report", "-o", "-"]) == 0
    assert "What Claude Code carries in every call" in capsys.readouterr().out
    assert sorted(tmp_path.rglob("*")) == before


def test_skill_zip_and_check_count_what_a_host_loads(make, report, capsys):
    files = {"CLAUDE.md": "@docs/a.md", "docs/a.md": "&", ".claude/rules/b.md": "&", "GEMINI.md": "Be brief."}
    make({f"project/{name}": text for name, text in (files | {".claude/skills/s/SKILL.md": described("s")}).items()})
    loaded = report("claude")["always_loaded"]
    assert main(["skill", "zip", ".", "--json", "--jobs", "1"]) == 0
    assert json.loads(capsys.readouterr().out)["always_loaded"]["before"] == loaded
    assert main(["skill", "check", ".", "--budget", "2000", "--jobs", "1"]) == 1
    assert f"Claude Code loads {loaded:,} tokens from 4 files" in capsys.readouterr().out
