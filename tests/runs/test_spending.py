import os
import time
from contextlib import closing

import pytest
from runs.tasks import ClaudeSession, save

from tersely.runs.spending import read_spending
from tersely.store import Store
from tersely.support.settings import Settings


@pytest.fixture
def folder(home):
    return home.parent / ".claude" / "projects"


@pytest.fixture
def spending(home):
    with closing(Store(str(home))) as store:
        yield lambda project=None: read_spending(store, Settings(), os.environ, "claude", project)


def session(name, days_ago=1, project="/work/shop"):
    made = ClaudeSession(name, time.time() - days_ago * 86400, project)
    for _ in range(3):
        made.use("Bash", "ok", command="true")
    return made


def test_the_last_30_days_of_one_project_are_priced(folder, spending):
    recent = session("a", project="/work/shop/api")
    save(folder / "a.jsonl", recent.rows)
    save(folder / "fork.jsonl", recent.rows)
    save(folder / "b.jsonl", session("b", days_ago=31).rows)
    save(folder / "c.jsonl", session("c", project="/work/shopping").rows)
    found = spending("/work/shop")
    assert (found.runs, found.calls, found.dollars) == (1, 3, pytest.approx(recent.dollars()))
    assert found.token_price == pytest.approx(1.3 * (5 + 0.2 + 0.2) / 1e6)  # written once, read twice
    assert found.prefix_dollars == pytest.approx(found.prefix_tokens * found.token_price, rel=1e-3)
    assert (spending().calls, spending("/elsewhere").calls) == (6, 0)


def test_skills_and_servers_in_use_are_known(folder, spending):
    made = session("a")
    made.say("<command-name>/deploy</command-name>")
    made.use("Skill", "ok", skill="tools:Review")
    made.use("Read", "ok", file_path="/work/.claude/skills/release/SKILL.md")
    made.use("Write", "ok", file_path="/work/.claude/skills/draft/SKILL.md", content="text")
    made.use("mcp__issue-tracker__search", "ok")
    save(folder / "a.jsonl", made.rows)
    found = spending()
    assert list(filter(found.has_used_skill, ["deploy", "review", "release", "draft"])) == [
        "deploy",
        "review",
        "release",
    ]
    assert list(filter(found.has_used_server, ["issue-tracker", "search", "track"])) == ["issue-tracker"]


def test_a_transcript_is_read_again_only_when_it_has_changed(folder, spending):
    made = session("a")
    path = save(folder / "a.jsonl", made.rows)
    first, status = spending(), path.stat()
    path.write_bytes(b" " * status.st_size)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert spending() == first
    made.use("Bash", "ok", command="true")
    save(path, made.rows)
    assert spending().calls == 4
