"""Random skills and patches: no rule is lost or comes under other terms, and undo brings back every byte."""

import random
import textwrap
from pathlib import Path

import pytest

from tersely import update_skill
from tersely.cli import main
from tersely.skills.parse.scan import Kind, scan
from tersely.support.errors import SkillError

SEEDS = [range(5), pytest.param(range(5, 200), marks=pytest.mark.slow)]
VERBS = ["Never push", "Always keep", "Run", "Cut"]
NEUTRAL = "Follow these rules:"
FIXED_BLOCKS = [
    "## Git",
    "## Rules",
    "### Linux",
    NEUTRAL,
    "On Windows:",
    "Never use:",
    "You are not allowed to:",
    "The mirror is slow.",
    "---",
    "<!-- a note -->",
    "| Tool | Use |\n|---|---|\n| rg | search |",
    "```python\nimport os\n\n\nprint(os.name)\n```",
    "    make clean",
]


class Writer:
    """Writes Markdown in many styles. It has few sentences, so that skill and patch often share one."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def sentence(self):
        return f"{self.random.choice(VERBS)} part {self.random.randrange(6)}."

    def item(self, marker, depth):
        text = self.sentence()
        extra = self.random.choice(["", "", "list", "code", "wrapped"])
        if extra == "wrapped":
            return f"{marker}{text}\nNever skip this."
        if extra == "code":
            text += "\n```sh\nmake\n```"
        if extra == "list" and depth < 2:
            text += "\n" + self.items(depth + 1)
        return marker + textwrap.indent(text, " " * len(marker)).lstrip()

    def items(self, depth=0):
        style = self.random.choice(["- ", "* ", "-   ", "{}. ", "{}) "])
        length = self.random.randint(1, 3)
        items = [self.item(style.format(number + 1), depth) for number in range(length)]
        return self.random.choice(["\n", "\n", "\n\n"]).join(items)

    def block(self):
        choices = [
            self.items(),
            textwrap.indent(self.items(), "  "),
            f"<example>\n{self.items()}\n</example>",
            f"> - {self.sentence()}",
            f"[git-0000{self.random.randrange(4)}] {self.sentence()}",
            self.random.choice(FIXED_BLOCKS),
        ]
        return self.random.choices(choices, weights=[8, 1, 1, 1, 1, 12])[0]

    def skill(self):
        return [self.block() for _ in range(self.random.randint(1, 7))]

    def patch_for(self, skill):
        """Most of the skill again, with new blocks among the old ones."""
        patch = [block for block in skill if self.random.random() < 0.7]
        for _ in range(self.random.randint(1, 3)):
            patch.insert(self.random.randint(0, len(patch)), self.block())
        return patch


def document(blocks):
    return "\n\n".join(["# Work", *blocks]) + "\n"


def rules(text):
    return [block for block in scan(text).blocks if block.kind in (Kind.TEXT, Kind.ROW, Kind.CODE)]


def meaning(block):
    lead_ins = [above.text for above in block.ancestors() if above.text != NEUTRAL]
    return block.text, lead_ins


def has_copy(block, result):
    """A patch may name only the innermost of its headings, so the copy may have more."""
    copies = [other for other in result if meaning(other) == meaning(block)]
    return any(set(block.ids) <= set(copy.ids) and set(block.titles) <= set(copy.titles) for copy in copies)


@pytest.mark.parametrize("seeds", SEEDS)
def test_a_patch_loses_and_moves_no_rule_and_can_be_undone(seeds):
    for seed in seeds:
        writer = Writer(seed)
        blocks = writer.skill()
        skill, patch = document(blocks), document(writer.patch_for(blocks))
        file = Path(f"{seed}.md")
        original = skill.replace("\n", writer.random.choice(["\n", "\r\n"])).encode()
        file.write_bytes(original)

        updated = update_skill(file, patch)
        result = rules(file.read_text())
        assert [block.text for block in rules(skill) if not has_copy(block, result)] == [], seed
        assert [block.text for block in rules(patch) if not has_copy(block, result)] == [], seed

        if updated.report.written:
            assert main(["skill", "undo", str(file)]) == 0
        assert file.read_bytes() == original, seed


@pytest.mark.parametrize("seeds", SEEDS)
def test_a_patch_leaves_a_managed_region_whole(seeds):
    refused = []
    for seed in seeds:
        writer = Writer(seed)
        above, managed, below = writer.skill(), writer.skill(), writer.skill()
        region = "\n\n".join(["<!-- BEGIN tools -->", *managed, "<!-- END tools -->"])
        skill, patch = document([*above, region, *below]), document(writer.patch_for(managed + below))
        file = Path(f"{seed}.md")
        file.write_text(skill)

        try:
            result = update_skill(file, patch).text
        except SkillError:  # the section ends inside the region, and a lead-in joins the region to the text above it
            assert file.read_text() == skill, seed
            refused.append(seed)
            continue
        assert region in result, seed
        assert [block.text for block in rules(skill) + rules(patch) if not has_copy(block, rules(result))] == [], seed
    assert len(refused) < len(seeds) / 10


@pytest.mark.parametrize("seeds", SEEDS)
def test_retiring_an_item_moves_no_other_rule(seeds):
    for seed in seeds:
        writer = Writer(seed)
        marker, gap = writer.random.choice([("- ", "\n\n"), ("1. ", "\n\n"), ("1. ", "\n2. Glue.\n\n")])
        above = document([*writer.skill(), "On Windows:"])
        skill = f"{above}{marker}Retire me.{gap}{writer.random.choice(['Tell the team.', writer.items()])}\n"
        file = Path(f"{seed}.md")
        file.write_text(skill)
        expected = [meaning(block) for block in rules(skill) if block.text != "Retire me."]
        result = update_skill(file, retire=["Retire me."], dry_run=True).text
        assert list(map(meaning, rules(result))) == expected, seed
