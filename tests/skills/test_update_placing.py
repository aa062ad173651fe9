"""A patch means in the skill what it meant by itself, and so does the skill."""

from pathlib import Path

import pytest

from tersely import update_skill
from tersely.skills.history import History
from tersely.skills.update.sidecar import FILE
from tersely.support.errors import SkillError

RULE = "- Never commit secrets.\n"
TABLE = "| Tool | Use |\n|---|---|\n| rg | search |\n"


def updated(seed, patch):
    """The result, which a second try without the sidecar must not change."""
    skill = Path("SKILL.md")
    skill.write_bytes(seed.encode())
    once = update_skill(skill, patch)
    (History(skill).folder / FILE).unlink()
    assert update_skill(skill, patch).text == once.text
    return once


def lines(text):
    return [line for line in text.split("\n") if line]


@pytest.mark.parametrize(
    "rest",
    [
        "Never do any of the following.\n\n- Rewrite history.\n",
        "Reviewers reject such changes.\n\n- Rewrite history.\n",
        "The rules below are for Windows.\n\nUse the installer.\n",
        "Windows is different.\n",
        "You are not allowed to:\n\n- Rewrite history.\n",
        "This skill does not cover the following.\n\n- Rebasing.\n",
        "以下行为一律禁止。\n\n- 强制推送。\n",
        "Windows is different.\n\n" + RULE,
    ],
)
def test_a_rule_goes_above_a_paragraph_that_would_govern_it(rest):
    start = "# Work\n\n## Git\n\n- Use tabs.\n"
    assert updated(f"{start}\n{rest}", "## Git\n" + RULE).text == f"{start}{RULE}\n{rest}"


@pytest.mark.parametrize(
    ("before", "patch", "after"),
    [
        ("# Work\n", RULE, "## Forbidden rules\n- Push to main.\n"),
        ("# Work\n", RULE, "## Windows\n- Use the installer.\n"),
        ("# Work\n", RULE, "The rules below apply only in CI.\n## Rules\n- Use tabs.\n"),
        ("", RULE, "Never use:\n"),
        ("", RULE, "# Anti-patterns\n- Use eval.\n"),
        ("# Work\n", "### Windows\n- Use msvc.\n", "## Linux\n- Use gcc.\n"),
        ("# Work\n## Windows\n### Notes\n- Use msvc.\n", "## Notes\n" + RULE, ""),
        ("<details>\n<summary>Old way</summary>\n\n- Use merge.\n</details>\n", RULE, ""),
        ("Run:\n```sh\ndeploy\n```\n", "Run:\n```sh\nverify\n```\n", ""),
        ("- Run the linter.\n- If it fails, stop.\n", "- Run the migration.\n- If it fails, stop.\n", ""),
        ("- [ ] Run the tests.\n- [ ] Rebase.\n", "- [ ] Run the tests.\n- [ ] Tag.\n", ""),
        ("- Run the tests.\n- Rebase on main.\n", "- Bump the version.\n- Run the tests.\n- Tag the commit.\n", ""),
        ("# Work\n", "- Run the tests.\n- Tag the commit.\n", "## Review\n- Run the tests.\n"),
        (TABLE, "| fd | find |\n", "Read the manual.\n"),
        (TABLE, "| fd | find |\n", "\nRead the manual.\n"),
    ],
)
def test_a_patch_goes_in_whole_and_under_nothing_that_limits_it(before, patch, after):
    assert lines(updated(before + after, patch).text) == lines(before + patch + after)


@pytest.mark.parametrize(
    ("seed", "patch"),
    [
        ("Run:\n```sh\ndeploy\n```\n", "To roll back, stop the server first.\n\nRun:\n```sh\nrollback\n```\n"),
        ("Run:\n```sh\ndeploy\n```\n", "Always tell the team afterwards.\n"),
        ("Never use:\n\n" + TABLE, "| fd | find |\n"),
        ("Windows is different.\n", "```sh\ndeploy\n```\n"),
        ("On Windows:\n", "Always tell the team.\n"),
        ("Windows is different.\n", "> - Tell the team.\n"),
        ("- Cut.\n", "    make clean\n"),
        ("- Cut.\n", "<!-- tersely: pin -->\n- Never glue.\n<!-- tersely: unpin -->\n"),
        ("On Windows:\n- [ ] Stop the service.\n", "- [ ] Tag the commit.\n"),
    ],
)
def test_what_can_not_precede_a_lead_in_follows_a_break(seed, patch):
    assert updated(seed, patch).text == f"{seed}\n---\n\n{patch}"


def test_a_new_subitem_stays_under_its_item_when_other_items_come_with_it():
    result = updated("- Cut.\n- Glue.\n", "- Wet.\n- Glue.\n  - Never on skin.\n")
    assert result.text == "- Cut.\n- Glue.\n  - Never on skin.\n- Wet.\n"


def test_a_rule_joins_the_list_after_an_introduction():
    seed = "You are a reviewer. Follow these rules:\n\n- Use tabs.\n"
    assert updated(seed, RULE).text == seed + RULE


def test_moving_an_item_to_the_left_takes_only_spaces_from_it():
    result = updated("- Cut.\n", "  - Glue, but\nnever on skin.\n- Dry.\n")
    assert result.text == "- Cut.\n- Glue, but\nnever on skin.\n- Dry.\n"


@pytest.mark.parametrize("heading", ["", "## Code\n\n"])
def test_code_keeps_its_blank_lines(heading):
    patch = f"{heading}```python\nimport os\n\n\nprint(os.name)\n```\n"
    assert updated(RULE, patch).text == f"{RULE}\n{patch}"


def test_rows_without_a_header_join_their_table():
    assert updated(TABLE, "| fd | find |\n" + RULE).text == f"{TABLE}| fd | find |\n\n{RULE}"


def test_a_list_sent_again_with_a_step_inserted_takes_the_new_numbers():
    patch = "## Deploy\n1. Build.\n2. Test.\n3. Ship.\n"
    assert (
        updated("## Deploy\n1. Build.\n2. Ship.\n   - Use the queue.\n", patch).text == patch + "   - Use the queue.\n"
    )


@pytest.mark.parametrize(
    ("above", "below"), [("", "\nAsk if unsure.\n"), ("", "\n```sh\nship\n```\n"), ("Follow these steps:\n\n", "")]
)
@pytest.mark.parametrize(
    ("old", "new"),
    [("1. Build.\n2. Ship.\n", "1. Build.\n2. Test.\n3. Ship.\n"), ("- Cut.\n- Glue.\n", "- Cut.\n- Fold.\n- Glue.\n")],
)
def test_a_list_sent_again_is_merged_whatever_else_its_section_holds(above, below, old, new):
    assert updated(f"## Deploy\n{above}{old}{below}", f"## Deploy\n{new}").text == f"## Deploy\n{above}{new}{below}"


@pytest.mark.parametrize(
    "seed",
    [
        "## Deploy\n1. Build.\n2. Ship.\n\nOnce it is live:\n\n3. Watch.\n",
        "## Deploy\nOn Windows:\n\n1. Build.\n2. Ship.\n",
        "<!-- tersely: pin -->\n## Deploy\n1. Build.\n2. Ship.\n",
    ],
)
def test_steps_that_go_on_later_or_have_a_condition_or_a_pin_are_not_renumbered(seed):
    assert updated(seed, "## Deploy\n1. Build.\n2. Test.\n3. Ship.\n").text.startswith(seed)


@pytest.mark.parametrize(
    ("seed", "patch"),
    [
        ("If it hangs, redo step 2.\n## Deploy\n1. Build.\n2. Ship.\n", "## Deploy\n1. Build.\n2. Test.\n3. Ship.\n"),
        ("## Deploy\n1. Build.\n2. Ship.\n", "## Deploy\n1. Build.\n2. Test.\n"),
    ],
)
def test_steps_that_can_not_be_merged_are_kept_and_reported(seed, patch):
    result = updated(seed, patch)
    assert result.text == seed + patch.replace("## Deploy\n", "\n---\n\n")
    assert [(note.first.text, note.second.text) for note in result.report.notes] == [("Ship.", "Test.")]


def test_a_conflict_is_reported_across_a_paragraph_that_only_describes_its_list():
    result = updated("## Net\nThe mirror is slow.\n\n- Retry uploads 3 times.\n", "## Net\n- Retry uploads 5 times.\n")
    assert [note.kind for note in result.report.notes] == ["conflict"]


def test_an_open_fence_is_closed_before_the_patch():
    assert updated("## A\n~~~~\nopen\n", "## A\n" + RULE).text == "## A\n~~~~\nopen\n~~~~\n\n" + RULE


@pytest.mark.parametrize("inside", ["```\nx\n```\n", "\n- Be kind.\n\n"])
def test_a_patch_stays_outside_a_tag_that_is_closed_with_a_space(inside):
    seed = f"## A\n<sample>\n{inside}</sample >\n"
    assert f"<sample>\n{inside}</sample >\n" in updated(seed, "## A\n" + RULE).text


def test_a_patch_that_an_open_comment_would_swallow_is_refused():
    with pytest.raises(SkillError, match="comment"):
        updated(seed := "## A\n<!-- to do\n", "## A\n" + RULE)
    assert Path("SKILL.md").read_text() == seed


def test_a_table_whose_rows_the_section_has_is_not_left_empty():
    seed = f"{TABLE}\n{TABLE.replace('rg', 'fd')}"
    assert updated(seed, "- Use tabs.\n- Use pipes.\n- Use quotes.\n\n" + TABLE).text.count("Tool") == 2
