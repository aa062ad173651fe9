"""Our list against the first request of each real host, and moved rules against the later ones."""

import json
import re
import subprocess

import pytest
from context.setups import MARK, SETUPS, write
from context.writer import API, API_RULES, SOURCE, Mover
from hosts.drivers import DRIVERS
from hosts.rig import Call, Rig

from tersely.context import Workspace, read_setup
from tersely.context.zipping import zip_setup
from tersely.skills.library.writing import write_in_place
from tersely.support.tokens import count

pytestmark = pytest.mark.hosts
FOLDER_LISTING = re.compile(r"^[│ ]*[├└]───.*\n", re.M)  # Gemini CLI sends the names of all the project's files


def strings(value):
    if isinstance(value, dict | list):
        return "\n".join(map(strings, value.values() if isinstance(value, dict) else value))
    return value if isinstance(value, str) else ""


def start(name, rig, top, files):
    marks = write(top, files)
    host = DRIVERS[name](rig)
    host.trust()
    if (rig.project / "start").is_dir():
        rig.project /= "start"
    return host, marks


def first_request(name, top, files):
    with Rig(top) as rig:
        host, marks = start(name, rig, top, files)
        host.play()
        request = FOLDER_LISTING.sub("", strings(rig.requests[0].body))
        return request, read_setup(name, Workspace.at(rig.project, rig.env)), marks


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    """The tokens of a host's first request without a set-up's files. Codex's settings change its own part."""
    sizes = {}

    def size(name, files):
        settings = {path: text for path, text in files.items() if path.endswith(".toml")}
        key = (name, *settings.values())
        if key not in sizes:
            sizes[key] = count(first_request(name, tmp_path_factory.mktemp("setup"), settings)[0])
        return sizes[key]

    return size


@pytest.mark.parametrize(("name", "case"), [(name, case) for name, cases in SETUPS.items() for case in cases])
def test_the_list_is_what_the_host_sends(name, case, bare, tmp_path_factory):
    request, setup, marks = first_request(name, tmp_path_factory.mktemp("setup"), SETUPS[name][case])
    listed = "".join(item.sent_text for item in setup.items)
    sent = {path for path, mark in marks.items() if mark in MARK.findall(request)}
    assert {path for path, mark in marks.items() if mark in listed} == sent
    assert all(item.name in request for item in setup.items if item.sent_text)
    added = count(request) - bare(name, SETUPS[name][case])
    print(json.dumps([name, case, len(sent), setup.always_loaded_tokens, added]))
    assert setup.always_loaded_tokens == pytest.approx(added, rel=0.05)


@pytest.mark.parametrize("name", SETUPS)
def test_moved_text_reaches_the_model_when_it_is_needed(name, tmp_path):
    entry = {"claude": "CLAUDE.md", "gemini": "GEMINI.md"}.get(name, "AGENTS.md")
    loads_by_path = name in ("claude", "gemini", "opencode")
    files = {f"project/{entry}": SOURCE, "project/api/orders.py": "x = 1\n", "project/web/page.js": "1\n"}
    as_skill = {"name": "api", "paths": [], "description": "Use when you work in api/."}
    with Rig(tmp_path) as rig:
        host, _ = start(name, rig, tmp_path, files)
        model = Mover()
        if not loads_by_path:
            model.topics[0] = as_skill
        zipped = zip_setup(name, Workspace.at(rig.project, rig.env), model)
        write_in_place(rig.project, zipped.writes)
        touch = host.read("api/orders.py" if loads_by_path else ".agents/skills/api/SKILL.md")
        use = Call("Skill", {"skill": "release"}) if name == "claude" else host.read(".agents/skills/release/SKILL.md")
        host.play(host.read("web/page.js"), touch, use)
        first, elsewhere, touched, used = (strings(request.body) for request in rig.requests)
    assert "Never commit secrets" in first
    assert "Use when releasing" in first
    assert loads_by_path or "Use when you work in api/" in first
    assert "Reply29" not in elsewhere
    assert "Reply29" in touched
    assert "stage29" not in touched
    assert "stage29" in used


def test_a_moved_ban_reaches_claude_before_an_edit_and_an_emptied_rule_costs_nothing(tmp_path):
    files = {
        "project/CLAUDE.md": SOURCE,
        "project/.claude/rules/rows.md": "# API\n\n- Never return a raw row.\n" + API_RULES.replace("Reply", "Row"),
        "project/api/orders.py": "x = 1\n",
    }
    with Rig(tmp_path) as rig:
        host, _ = start("claude", rig, tmp_path, files)
        subprocess.run(["git", "add", "."], cwd=rig.project, check=True)
        model = Mover([API | {"paths": ["**/*.{sql,py}"]}])
        write_in_place(rig.project, zip_setup("claude", Workspace.at(rig.project, rig.env), model).writes)
        host.play(host.read("api/orders.py"))
        first, touched = (strings(request.body) for request in rig.requests)
    assert "`.claude/rules/api.md`: API code" in first
    assert "rows.md (project instructions" not in first
    assert "raw row" not in first
    assert "Never return a raw row." in touched
