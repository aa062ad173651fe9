"""Text that looks safe to shorten and is not, and changes that an audit must tell from harmless ones."""

from pathlib import Path

import pytest

from tersely import zip_skill
from tersely.skills import audit_skill

STALE = "- When the cache is stale, "
HAZARDS = {
    "two handlers": "# Rules\n- Lint.\n- If it fails, fix it all.\n- Migrate.\n- If it fails, restore the backup.\n",
    "one handler twice": "# Rules\n- Lint.\n- If it fails, stop there.\n- Ship.\n- If it fails, stop there.\n",
    "outcomes": "# Rules\n- Lint.\n- If the command fails, fix it.\n- Ship.\n- If the command fails, stop.\n",
    "values": "- Reply with **approved**.\n- **Do not merge**: a label.\n- The title must be: Do not merge yet.\n",
    "checklist": "# Rules\n- [ ] Always run the suite.\n- [ ] Rebase.\n- [ ] Always run the suite.\n",
    "plain actions": "- Run the full suite.\n- Rebase onto main.\n- Run the full suite.\n",
    "guarded actions": "- When you cut a tag, run tests.\n- Build.\n- When you cut a tag, send it to npm.\n",
    "inherited action": "## A\n- Delete the temp files.\n\n### B\n- Stop it.\n- Delete the temp files.\n- Start it.\n",
    "note as a command": "- If any test was skipped: note that the tests were skipped in your summary.\n",
    "in sequence": "- Apply each migration in order to avoid conflicts.\n- Keep the log in order to avoid merges.\n",
    "style table": "Bad | Good\n---|---\nin order to | to\n",
    "style list": "Banned:\n- Sentences that start with in order to or each and every.\n",
    "names": "- Add the **do not merge** label.\n- Press **Do not save**.\n- Press Do not save, then quit.\n",
    "text to append": "End every description with:\n\nPlease do not merge yet. **By:** bot\n",
    "meaningful bold": "Required fields are in bold.\n\n- **name**: the name\n- age: the age\n",
    "scope by sentence": "Production is shared.\n\nAlways ask first.\n\nStaging is apart.\n\nAlways ask first.\n",
    "subsection": "## A\nThese apply to CI.\n\nAlways ask first.\n\n### B\nAlways ask first.\n\nBe brief.\n",
    "rider": f"# Rules\n{STALE}use the mirror.\n- Only do this on weekdays.\n{STALE}delete the lock.\n",
    "else": f"{STALE}use the mirror; otherwise use the origin.\n{STALE}delete the lock.\n",
    "choices": f"Pick one:\n{STALE}use the mirror.\n{STALE}delete the lock.\n",
    "takes back": "- Always delete the temp folder.\n- Always delete the temp folder; skip on Windows.\n",
    "optional": f"{STALE}use the mirror. This is optional.\n{STALE}delete the lock.\n",
    "quoted message": 'Then state it.\n\n"Creating the prompt for {topic}\nFolder: {path}"\n',
    "able": "- The tool is able to read but not to write.\n- Ask users who are able to and willing to pay.\n",
    "two subjects": "- Verify that the checksum and the size match.\n",
}
RULE = "- Run the tests first.\n"


@pytest.mark.parametrize("name", HAZARDS)
def test_it_stays(name):
    assert zip_skill(HAZARDS[name]).text == HAZARDS[name]


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        (RULE, f"Never do these:\n{RULE}", "moved"),
        (RULE, f"## Only on Windows\n{RULE}", "moved"),
        (RULE, f"- On Windows only:\n  {RULE}", "moved"),
        (RULE, f"{RULE[:-1]} This is optional.\n", "moved"),
        ("- Clear it all. Only on CI.\n- Run tests.\n", "- Clear it all.\n- Run tests. Only on CI.\n", "moved"),
        ("- Lint.\n- If it fails, stop.\n- Ship.\n", "- Lint.\n- Ship.\n- If it fails, stop.\n", "moved"),
        ("1. Build.\n2. Go to step 1.\n", "1. Fetch.\n2. Build.\n3. Go to step 1.\n", "moved"),
        ("[a-1] Do X.\n[a-2] Do Y.\n", "[a-2] Do X.\n[a-1] Do Y.\n", "moved"),
        ("Stop the server. Delete the data.\n", "Delete the data. Stop the server.\n", "order"),
        ("# Steps\n- Stop.\n- Delete.\n", "# Steps\n- Delete.\n- Stop.\n", "order"),
        ("```\nbackup\n```\n```\ndrop\n```\n", "```\ndrop\n```\n```\nbackup\n```\n", "order"),
        ("- Use `a_b` here.\n", "- Use a_b here.\n", "missing"),
        ("---\nname: a\ntools:\n- x\n---\nHi.\n", "---\nname: a\ntools:\n- x\n- y\n---\nHi.\n", "missing"),
    ],
)
def test_the_audit_finds(old, new, kind):
    assert kind in {found.kind for found in audit_skill(old, new)}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (RULE, f"# My skill\n## Rules\nFollow these rules:\n{RULE}"),
        ("这是一个很长的句子。\n", "这是一个很\n长的句子。\n"),
        ("- Don't push.\n", "- Don’t push.\n"),
        ("- Use _this_ or __that__.\n", "- Use *this* or **that**.\n"),
        ("- Use snake_case and pytest.\n", "- Use snake\\_case and `pytest`.\n"),
        ("---\nname: a\n---\nHi.\n", "---\nname: a\nlicense: MIT\n---\nHi.\n"),
    ],
)
def test_the_audit_passes(old, new):
    assert audit_skill(old, new) == []


def test_a_file_that_the_output_replaces_can_be_restored(cli):
    Path("SKILL.md").write_text(RULE)
    Path("AGENTS.md").write_text("precious\n")
    assert "Replaced AGENTS.md" in cli("skill", "zip", "SKILL.md", "-o", "AGENTS.md").stderr
    assert Path("AGENTS.md").read_text() == RULE
    assert cli("skill", "undo", "AGENTS.md").returncode == 0
    assert Path("AGENTS.md").read_text() == "precious\n"
