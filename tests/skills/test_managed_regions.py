"""Text that another program replaces stays as it is, and no rule moves in among it."""

import pytest

from tersely import update_skill, zip_skill
from tersely.skills.parse.scan import scan
from tersely.support.errors import SkillError

RULE = "- Run the whole test suite before you open a pull request.\n"
EDGES = [
    ("<!-- BEGIN TRACKER v:1 hash:9f2 -->", "<!-- END TRACKER -->"),
    ("<!-- SPECS:START - written by a tool -->", "<!-- SPECS:END -->"),
    ("<!-- build config start-->\n<!-- Leave the start and end comments. -->", "<!-- build config end-->"),
    ("<!-- LESSONS_START -->\n<!-- start with the first -->", "<!-- LESSONS_END -->"),
    ("<!-- begin generated: tools -->", "<!-- end of tools -->"),
    ("<!-- start -->", "<!-- end -->"),
    ("<!-- kit-start -->\n<!-- kit-header -->\nRead these.\n<!-- kit-header-end -->", "<!-- kit-end -->"),
    ("<!-- BEGIN KIT all -->\n<!-- BEGIN KIT a -->\nRead these.\n<!-- END KIT a -->", "<!-- END KIT all -->"),
    ("<!-- tools v2 -->", "<!-- /tools -->"),
]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(("start", "end"), EDGES)
def test_repeats_go_only_outside_the_region(start, end, newline):
    region = f"{start}\n{RULE}{RULE}{end}\n"
    source = f"# Tools\n\n{region}\n# Ours\n\n{RULE}{RULE}".replace("\n", newline)
    assert zip_skill(source).text == f"# Tools\n\n{region}\n# Ours\n\n{RULE}".replace("\n", newline)


@pytest.mark.parametrize(
    "opening",
    ["<!-- start here -->", "<!-- the end -->", "Mark it with `<!-- BEGIN a -->`.", "```\n<!-- BEGIN a -->\n```"],
)
def test_a_lone_or_quoted_comment_makes_no_region(opening):
    closing = "\nClose it with `<!-- END a -->`.\n"
    assert zip_skill(f"{opening}\n\n{RULE}{RULE}{closing}").text == f"{opening}\n\n{RULE}{closing}"


@pytest.mark.parametrize(("start", "end"), [EDGES[0], EDGES[2], ("<!-- tersely: pin -->", "<!-- tersely: unpin -->")])
@pytest.mark.parametrize(
    "layout",
    [
        "# Tests\n\n{start}\n{rule}{end}\n",
        "{start}\n# Tests\n\n{rule}{end}\n",
        "{start}\n# Tests\n\n{rule}\n## Style\n\n- Use tabs.\n{end}\n",
        "{start}\n# Tests\n\n{rule}\n# Style\n\n- Use tabs.\n{end}\n\n# Ours\n\n- Be brief.\n",
        "# Tests\n\n{rule}\n{start}\n# Style\n\n- Use tabs.\n{end}\n",
        "# Shop\n\n## Tests\n\n{rule}\n{start}\n## Style\n\n- Use tabs.\n{end}\n\n## Ours\n\n- Be brief.\n",
    ],
)
@pytest.mark.parametrize(
    "above", ["", "- ", "# Tests\n\n", "# Tests\n\n- ", "# Tests\n\n## Flaky\n\n- ", "## New\n\n- "]
)
def test_a_new_rule_lands_once_outside_the_region(tmp_path, above, layout, start, end):
    source = layout.format(start=start, end=end, rule=RULE)
    region = source[source.index(start) : source.index(end) + len(end)]
    skill = tmp_path / "AGENTS.md"
    skill.write_text(source)
    for _ in range(2):
        update_skill(skill, f"{above}Never skip a test.\n")
    before, _, after = skill.read_text().partition(region)
    assert after
    assert (before + after).count("Never skip a test.") == 1
    [rule] = [block for block in scan(skill.read_text()).blocks if block.text == "Never skip a test."]
    assert not {"style", "ours"} & {title.lower() for title in rule.titles}


def test_what_the_program_added_to_its_region_stays_there(tmp_path):
    skill = tmp_path / "AGENTS.md"
    skill.write_text(f"# Tests\n\n{RULE}\n<!-- BEGIN a -->\n- Use tabs.\n<!-- END a -->\n")
    update_skill(skill)
    regenerated = skill.read_text().replace("- Use tabs.\n", f"{RULE}- Use spaces.\n")
    skill.write_text(regenerated)
    update_skill(skill)
    assert skill.read_text() == regenerated


def test_a_patch_adds_a_rule_that_only_the_region_states(tmp_path):
    skill = tmp_path / "AGENTS.md"
    skill.write_text(f"# Tests\n\n<!-- BEGIN a -->\n{RULE}<!-- END a -->\n")
    for _ in range(2):
        update_skill(skill, f"# Tests\n\n{RULE}")
        assert skill.read_text().count(RULE) == 2


def test_a_managed_rule_is_not_retired(tmp_path):
    skill = tmp_path / "AGENTS.md"
    skill.write_text(f"<!-- BEGIN a -->\n{RULE}<!-- END a -->\n")
    with pytest.raises(SkillError, match="line 2 is pinned"):
        update_skill(skill, retire=[RULE.removeprefix("- ").strip()])
