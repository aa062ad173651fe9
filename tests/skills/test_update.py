"""Zip-on-Write: where a patch goes, what becomes of each unit, and what a person's edits mean."""

from pathlib import Path

import pytest
from scripted import ScriptedModel

from tersely import update_skill
from tersely.skills.library.writing import undo
from tersely.support.errors import AnswerPending, ModelError, SkillError

SEED = """\
# Shipping

## Uploads

- Never skip the checksum.
- When an upload fails: retry 3 times.

## Releases

1. Tag the commit.
2. Build the wheel.

Never do this:

- Publish from a laptop.
"""
TWICE = SEED.replace("- Never skip the checksum.\n", "- Never skip the checksum.\n" * 2)


@pytest.fixture
def skill():
    path = Path("SKILL.md")
    path.write_bytes(SEED.encode())
    return path


def actions(updated):
    return [unit.action for unit in updated.report.units]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


@pytest.mark.parametrize(
    ("patch", "action", "old", "new"),
    [
        ("## Uploads\n- **Never** skip the checksum.", "absorb", "", ""),
        ("- Never skip the checksum.", "absorb", "", ""),
        ("## UPLOADS\n* Sign it.", "extend", "times.\n", "times.\n- Sign it.\n"),
        (
            "## Uploads\n- When an upload fails: report the cause.",
            "extend",
            "times.\n",
            "times.\n- When an upload fails: report the cause.\n",
        ),
        (
            "## Uploads\n- Sign the file in order to prove it.",
            "extend",
            "times.\n",
            "times.\n- Sign the file in order to prove it.\n",
        ),
        ("### Tips\n- Be kind.", "extend", "# Shipping\n", "# Shipping\n\n### Tips\n- Be kind.\n"),
        ("- Be kind to reviewers.", "extend", "# Shipping\n", "# Shipping\n\n- Be kind to reviewers.\n"),
        ("## Releases\n3. Upload the wheel.", "extend", "wheel.\n", "wheel.\n3. Upload the wheel.\n"),
        ("## Releases\nNever do this:\n- Reuse a tag.", "extend", "laptop.\n", "laptop.\n- Reuse a tag.\n"),
        ("## Releases\n- Publish from a laptop.", "extend", "wheel.\n", "wheel.\n\n- Publish from a laptop.\n"),
        ("## Uploads\n### Big\n- Use parts.", "extend", "times.\n", "times.\n\n### Big\n- Use parts.\n"),
        (
            "## Docs\n- Never skip the checksum.",
            "extend",
            "laptop.\n",
            "laptop.\n\n## Docs\n- Never skip the checksum.\n",
        ),
    ],
)
def test_a_unit_goes_under_the_heading_and_lead_in_that_it_names(skill, patch, action, old, new):
    updated = update_skill(skill, patch)
    assert skill.read_text() == updated.text == SEED.replace(old, new, 1)
    assert actions(updated)[-1] == action


@pytest.mark.parametrize(
    ("seed", "patch", "expected"),
    [
        ("", "- Be brief.", "- Be brief.\n"),
        ("## A\n- One rule.", "## A\n- Two rules.", "## A\n- One rule.\n- Two rules.\n"),
        (
            "## A\nFollow these rules:\n- Be brief.\n",
            "## A\n- Be kind.",
            "## A\nFollow these rules:\n- Be brief.\n- Be kind.\n",
        ),
        ("<x>\n## A\n- Be brief.\n</x>\n", "## A\n- Be kind.", "<x>\n## A\n- Be brief.\n- Be kind.\n</x>\n"),
        (
            "## A\n1. Cut.\n2. Glue.\n",
            "## A\n1. Glue.\n2. Cut.",
            "## A\n1. Cut.\n2. Glue.\n\n---\n\n1. Glue.\n2. Cut.\n",
        ),
        ("## A\n1. Cut.\n2. Glue.\n", "## A\n1. Cut.\n2. Glue.", "## A\n1. Cut.\n2. Glue.\n"),
        ("k | v\n---|---\na | 1\n", "k | v\n---|---\na | 1\nb | 2", "k | v\n---|---\na | 1\nb | 2\n"),
        (
            "## A\n[a-1] Be brief.\n## B\n[b-1] Be kind.\n",
            "[a-2] Be brief.",
            "## A\n[a-1] [a-2] Be brief.\n## B\n[b-1] Be kind.\n",
        ),
        ("## A\n- x\n\n## B\n- y\n", "## A\n```\nopen", "## A\n- x\n\n```\nopen\n```\n\n## B\n- y\n"),
        ("## A\n### R\n- x\n", "## B\n### R\n- y", "## A\n### R\n- x\n\n## B\n### R\n- y\n"),
        ("---\nname: a\n---\n- x\n", "---\nname: a\n---\n- y", "---\nname: a\n---\n- x\n- y\n"),
        (
            "\ufeff## 规则\r\n- 不要删除日志。\r\n",
            "## 规则\n- 必须备份。",
            "\ufeff## 规则\r\n- 不要删除日志。\r\n- 必须备份。\r\n",
        ),
    ],
)
def test_lists_tables_tags_and_line_endings_keep_their_shape(skill, seed, patch, expected):
    skill.write_bytes(seed.encode())
    update_skill(skill, patch)
    assert skill.read_bytes().decode() == expected


def test_a_section_sent_again_adds_only_what_is_new_and_in_its_place(skill):
    section = SEED[SEED.index("## Releases") :].replace("wheel.\n", "wheel.\n3. Upload it.\n") + "- Reuse a tag.\n"
    updated = update_skill(skill, section)
    assert updated.text == SEED[: SEED.index("## Releases")] + section
    assert sorted(actions(updated)) == ["absorb"] * 3 + ["extend"] * 2


def test_a_sentence_that_holds_only_in_one_case_does_not_absorb_a_general_rule(skill):
    skill.write_text("- Builds can fail on a full disk. Delete the old cache.\n")
    assert update_skill(skill, "- Delete the old cache.").text.count("Delete the old cache.") == 2


def test_a_contradiction_is_kept_and_reported(skill):
    updated = update_skill(skill, "## Uploads\n- When an upload fails: retry 5 times.")
    (note,) = updated.report.notes
    assert (note.kind, note.first.line, note.second.line) == ("conflict", 6, 7)


def test_the_first_call_without_a_patch_only_records_the_skill(skill):
    skill.write_text(TWICE)
    assert update_skill(skill).report.created
    assert skill.read_text() == TWICE
    assert [path.name for path in Path().iterdir() if path.is_file()] == ["SKILL.md"]


def test_only_a_repack_touches_what_the_patch_does_not_concern(skill):
    skill.write_text(TWICE)
    assert update_skill(skill, "## Docs\n- Be brief.").text == TWICE + "\n## Docs\n- Be brief.\n"
    assert update_skill(skill, repack=True).text == SEED + "\n## Docs\n- Be brief.\n"


def test_edits_in_the_file_are_integrated(skill):
    update_skill(skill)
    edit(skill, "times.\n", "times.\n- **Report** the cause.\n- Never skip the checksum.\n")
    updated = update_skill(skill)
    assert updated.text == SEED.replace("times.\n", "times.\n- **Report** the cause.\n")
    assert actions(updated) == ["extend", "absorb"]


def test_a_patch_counts_again_once_its_rule_was_deleted(skill):
    patch = "## Uploads\n- Sign each file."
    once = update_skill(skill, patch).text
    skill.write_text(SEED)
    assert update_skill(skill, patch).text == once


@pytest.mark.parametrize(
    ("change", "after"),
    [
        ({"retire": ["never skip the checksum"]}, "[a-1] Be **kind**. Be brief.\n"),
        ({"retire": ["a-1"]}, "- Never skip the checksum.\n  - Not even locally.\n"),
        ({"retire": ["Be kind.", "- Never skip the checksum."]}, "[a-1] Be brief.\n"),
        ({"replace": {"Be kind.": "Be fair."}, "retire": ["Never skip the checksum."]}, "[a-1] Be fair. Be brief.\n"),
    ],
)
def test_a_rule_is_replaced_or_retired_by_its_text_or_id(skill, change, after):
    skill.write_text("# A\n\n- Never skip the checksum.\n  - Not even locally.\n\n[a-1] Be **kind**. Be brief.\n")
    assert update_skill(skill, **change).text == skill.read_text() == "# A\n\n" + after


@pytest.mark.parametrize(
    ("rule", "cause"),
    [("checksum", "has no rule"), ("Never skip the checksum.", "lines 5, 6"), ("Never do this:", "introduces")],
)
def test_a_rule_that_is_not_named_exactly_once_is_refused(skill, rule, cause):
    skill.write_text(TWICE)
    with pytest.raises(SkillError, match=cause):
        update_skill(skill, "- Be brief.", retire=[rule])
    assert skill.read_text() == TWICE


def test_retiring_an_item_does_not_take_pinned_text_along(skill):
    skill.write_text("- Deploy.\n  <!-- tersely: pin -->\n  - Never on Friday.\n  <!-- tersely: unpin -->\n- Test.\n")
    with pytest.raises(SkillError, match="line 3 is pinned"):
        update_skill(skill, retire=["Deploy."])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Never:\n- Cut.\n\nTell the team.\n", "Never:\n\n---\n\nTell the team.\n"),
        ("Never:\n\n- Cut.\n\nTell the team.\n", "Never:\n\n---\n\nTell the team.\n"),
        ("Steps:\n1. Cut.\n2. Glue.\n", "Steps:\n\n2. Glue.\n"),
    ],
)
def test_retiring_a_rule_leaves_the_next_under_what_it_stood_under(skill, before, after):
    skill.write_text(before)
    assert update_skill(skill, retire=["Cut."]).text == after


def test_a_replacement_that_changes_only_spaces_is_written(skill):
    skill.write_text("- Indent with `a  b`.\n")
    update_skill(skill, replace={"Indent with `a  b`.": "Indent with `a b`."})
    assert skill.read_text().endswith("`a b`.\n")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"replace": ("Tag the commit.", "Sign it.")}, "replace must map"),
        ({"replace": {"Tag the commit.": None}}, "replace must map"),
        ({"retire": [5]}, "retire must be a list"),
        ({"patch": Path("patch.md")}, "as a string"),
    ],
)
def test_an_argument_of_the_wrong_type_is_refused_with_the_right_form(skill, arguments, cause):
    with pytest.raises(SkillError, match=cause):
        update_skill(skill, **arguments)


def test_a_second_copy_that_has_to_stay_is_reported(skill):
    skill.write_text("## A\n\n- Retry 3 times.\n- Be brief.\n\n## B\n\n- Wait.\n- Stop.\n- Wait.\n")
    (note,) = update_skill(skill, "## A\n\n- Retry 3 times.\n- Be kind.\n").report.notes
    assert (note.first.line, note.second.line) == (3, 5)
    assert note.detail == "the same words, but an action may be meant twice"


@pytest.mark.parametrize("patch", ["a\0b", "\udcff", "x" * 2_000_001, "---\nname: b\n---\n- x"], ids=range(4))
def test_a_bad_patch_is_refused(skill, patch):
    with pytest.raises(SkillError, match="the patch"):
        update_skill(skill, patch)
    assert skill.read_text() == SEED


LONG = "## Uploads\n- When an upload fails because the disk is full, you should not retry."
REFINED = "When an upload fails: retry 3 times, but not if the disk is full."
MERGE = {"merges": [{"entries": [4, 5], "text": REFINED}], "conflicts": []}
APPROVAL = {"kept": " ".join(f"{unit}:1" for unit in range(300)), "faults": [], "supported": "1-9"}
OBJECTION = APPROVAL | {"faults": [{"unit": 5, "passage": 1, "kind": "changed", "note": "weaker"}]}


def test_a_model_sees_the_patch_and_its_neighbours_once_and_then_audits(skill):
    model = ScriptedModel([MERGE, APPROVAL])
    updated = update_skill(skill, LONG, model=model)
    assert updated.text == SEED.replace("When an upload fails: retry 3 times.", REFINED)
    assert actions(updated) == ["refine"]
    assert all("retry 3 times" in prompt and "Tag the commit" not in prompt for prompt in model.prompts)
    assert actions(update_skill(skill, LONG, model=model)) == ["absorb"]
    assert len(model.prompts) == 2


def test_a_refused_merge_gets_one_more_try_and_is_then_reported(skill):
    model = ScriptedModel([MERGE, OBJECTION, MERGE, OBJECTION])
    updated = update_skill(skill, LONG, model=model)
    assert "weaker" in model.prompts[2]
    assert [(unit.action, unit.refused) for unit in updated.report.units] == [("extend", "weaker")]


@pytest.mark.parametrize(
    "answers",
    [
        [MERGE | {"merges": []}],
        [ModelError("down")],
        [MERGE, APPROVAL | {"kept": ""}] * 2,
        [MERGE | {"merges": [{"entries": [4, 5], "text": "Retry uploads 5 times."}]}] * 2,
    ],
)
def test_without_an_audited_merge_the_patch_goes_in_as_written(skill, answers):
    model = ScriptedModel(answers)
    assert update_skill(skill, LONG, model=model).text == SEED.replace("times.\n", f"times.\n{LONG[11:]}\n")
    assert len(model.prompts) == len(answers)


def test_growth_has_a_model_write_the_skill_anew_but_for_what_a_person_typed(skill):
    skill.write_text("- Never skip the checksum.\n")
    update_skill(skill)
    edit(skill, "Never skip", "**NEVER** ever skip")
    assert actions(update_skill(skill)) == ["keep"]
    patch = "".join(f"- Please remember that the queue named {'q' * n} should be kept short.\n" for n in range(1, 70))
    rewrite = {"passages": [{"units": "1-70", "text": "- Keep queues short."}], "spare": "", "conflicts": []}
    updated = update_skill(skill, patch, model=ScriptedModel([rewrite, APPROVAL]))
    assert "grew" in updated.report.repacked
    assert updated.text == "- **NEVER** ever skip the checksum.\n- Keep queues short.\n"


def test_a_persons_rewording_is_reported_beside_a_retired_rule(skill):
    skill.write_text("- Never skip the checksum.\n- Be brief.\n")
    update_skill(skill)
    edit(skill, "Never skip", "**NEVER** ever skip")
    assert "keep" in actions(update_skill(skill, retire=["Be brief."]))


def test_the_command_has_a_dry_run_and_undo_steps_back(cli, skill, home):
    patch = "## Uploads\n- Never skip the checksum.\n- Sign each file.\n"
    dry = cli("skill", "update", skill, "-", "--dry-run", "--retire", "Tag the commit.", stdin=patch)
    assert "+- Sign each file.\n" in dry.stdout
    assert "-1. Tag the commit.\n" in dry.stdout
    assert (skill.read_text(), list(home.glob("skills/*"))) == (SEED, [])
    first = update_skill(skill, patch).text
    edit(skill, "file.\n", "file.\n- Sign each file.\n")
    edited = skill.read_text()
    assert update_skill(skill).text == first
    undo(skill)
    assert update_skill(skill).text == edited  # an undo is not taken for an edit to integrate again
    undo(skill, force=True)
    assert skill.read_text() == SEED


def test_an_unanswered_request_writes_nothing(skill):
    with pytest.raises(AnswerPending):
        update_skill(skill, LONG, model="ask:ask")
    assert (skill.read_text(), len(list(Path("ask").iterdir()))) == (SEED, 1)
