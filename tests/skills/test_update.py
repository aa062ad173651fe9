"""Zip-on-Write: where a patch goes, what becomes of each unit, and what a person's edits mean."""

import json
from pathlib import Path

import pytest
from scripted import ScriptedModel

from tersely import update_skill
from tersely.support.errors import ModelError, SkillError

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
        ("## Uploads\n- When an upload fails: report the cause.", "refine", "3 times.", "3 times. Report the cause."),
        (
            "## Uploads\n- Sign the file in order to prove it.",
            "extend",
            "times.\n",
            "times.\n- Sign the file to prove it.\n",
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


def test_a_rule_that_reaches_every_branch_is_stated_once(skill):
    rule = "- Always write the name of the ticket and of its owner in the log before you change anything."
    skill.write_text(f"# Work\n\n## Web\n\n- Use tabs.\n{rule}\n\n## Api\n\n- Use spaces.\n")
    updated = update_skill(skill, f"## Api\n{rule}")
    assert (actions(updated), updated.text.count(rule)) == (["refactor"], 1)
    assert updated.text.index(rule) < updated.text.index("## Web")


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
            "## A\n1. Cut.\n2. Glue.\n\n## A\n1. Glue.\n2. Cut.\n",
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
    assert sorted(actions(updated)) == ["absorb"] * 4 + ["extend"] * 2


def test_a_sentence_that_holds_only_in_one_case_does_not_absorb_a_general_rule(skill):
    skill.write_text("- Builds can fail on a full disk. Delete the old cache.\n")
    assert update_skill(skill, "- Delete the old cache.").text.count("Delete the old cache.") == 2


def test_a_contradiction_is_kept_and_reported_even_if_the_rule_was_merged(skill):
    update_skill(skill, "## Uploads\n- When an upload fails: report the cause.")
    updated = update_skill(skill, "## Uploads\n- When an upload fails: retry 5 times.")
    (note,) = updated.report.notes
    assert note.kind == "conflict"
    assert [updated.text.split("\n")[line - 1] for line in note.lines] == [
        "- When an upload fails: retry 3 times. Report the cause.",
        "- When an upload fails: retry 5 times.",
    ]


def test_the_first_call_without_a_patch_only_records_the_skill(skill, home):
    skill.write_text(twice := SEED.replace("- Never skip the checksum.\n", "- Never skip the checksum.\n" * 2))
    assert update_skill(skill).report.created
    assert skill.read_text() == twice
    assert [path.name for path in Path().iterdir()] == ["SKILL.md"]
    sidecar = json.loads(next(home.glob("skills/*/sidecar.json")).read_text())
    assert sidecar["version"] == 1
    assert [title for _, title in sidecar["scopes"]] == ["", "Shipping", "Uploads", "Releases"]
    assert [[sidecar["contract"][n][0] for n in edge] for edge in sidecar["workflow"]] == [
        ["Tag the commit.", "Build the wheel."]
    ]


def test_edits_in_the_file_are_integrated(skill):
    update_skill(skill)
    edit(skill, "times.\n", "times.\n- When an upload fails: report the cause.\n- Never skip the checksum.\n")
    updated = update_skill(skill)
    assert updated.text == SEED.replace("3 times.", "3 times. Report the cause.")
    assert actions(updated) == ["refine", "absorb"]


def test_what_a_person_deleted_or_changed_stays_so_through_a_repack(skill):
    update_skill(skill, "## Uploads\n- Do not upload the same file twice.")
    edit(skill, "Don't upload", "Do not upload")
    edit(skill, "- When an upload fails: retry 3 times.\n", "")
    edited = skill.read_text()
    assert actions(update_skill(skill)) == ["keep"]
    assert update_skill(skill, repack=True).text == edited


def test_a_patch_counts_again_once_its_rule_was_deleted(skill):
    once = update_skill(skill, patch := "## Uploads\n- Sign each file.").text
    skill.write_text(SEED)
    assert update_skill(skill, patch).text == once


def test_growth_triggers_a_repack_that_reaches_older_text(skill):
    edit(skill, "Tag the commit.", "Tag the commit in order to find it.")
    assert "in order to" in update_skill(skill, "## Uploads\n- Sign each file.").text
    updated = update_skill(skill, "## Limits\n" + "".join(f"- Keep queue {n} under {n * 7} jobs.\n" for n in range(40)))
    assert "grew" in updated.report.repacked
    assert "in order to" not in updated.text


def test_repeats_trigger_a_repack(skill):
    skill.write_text("- Never skip the checksum of a file that you upload to the mirror.\n" * 12)
    updated = update_skill(skill, "- Be brief.")
    assert ("repeats" in updated.report.repacked, updated.text.count("checksum")) == (True, 1)


@pytest.mark.parametrize("patch", ["a\0b", "\udcff", "x" * 2_000_001, "---\nname: b\n---\n- x"], ids=range(4))
def test_a_bad_patch_is_refused(skill, patch):
    with pytest.raises(SkillError, match="the patch"):
        update_skill(skill, patch)
    assert skill.read_text() == SEED


LONG = "## Uploads\n- A failed upload is something that you should retry a total of 3 times."
ABSORB = {"edits": [{"units": [3, 4], "type": "rule", "text": "When an upload fails: retry 3 times."}]}


def test_a_model_sees_the_patch_and_its_neighbours_once_and_then_audits(skill):
    model = ScriptedModel([ABSORB, {"losses": []}])
    updated = update_skill(skill, LONG, model=model)
    assert (updated.text, actions(updated)) == (SEED, ["absorb"])
    assert model.schemas == ["SkillEdits", "SkillLosses"]
    assert all("retry 3 times" in prompt and "Tag the commit" not in prompt for prompt in model.prompts)
    assert actions(update_skill(skill, LONG, model=model)) == ["absorb"]
    assert (len(model.prompts), skill.read_text()) == (2, SEED)


@pytest.mark.parametrize(
    "answers",
    [[{"edits": []}], [ModelError("down")], [ABSORB, {"losses": [{"unit": 4, "kind": "changed", "what": "weaker"}]}]],
)
def test_without_an_audited_edit_the_patch_goes_in_as_written(skill, answers):
    model = ScriptedModel(answers)
    assert update_skill(skill, LONG, model=model).text == SEED.replace("times.\n", f"times.\n{LONG[11:]}\n")
    assert len(model.prompts) == len(answers)


def test_the_command_reports_each_unit_and_undo_steps_back(cli, skill):
    Path("patch.md").write_text("## Uploads\n- Never skip the checksum.\n- Sign each file.\n")
    done = cli("skill", "update", skill, "patch.md")
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["absorb", "extend", "SKILL.md:"]
    first = skill.read_text()
    edit(skill, "file.\n", "file.\n- Sign each file.\n")
    edited = skill.read_text()
    assert update_skill(skill).text == first
    assert cli("skill", "undo", skill).returncode == 0
    assert update_skill(skill).text == edited  # an undo is not taken for an edit to integrate again
    assert cli("skill", "undo", skill, "--force").returncode == 0
    assert skill.read_text() == SEED


def test_an_unanswered_request_writes_nothing(cli, skill):
    done = cli("skill", "update", skill, "-", "--ask", "ask", stdin=LONG)
    assert (done.returncode, skill.read_text(), len(list(Path("ask").iterdir()))) == (75, SEED, 1)
