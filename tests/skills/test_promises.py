"""What holds for any skill, checked without the product's own audit where that is possible."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tersely import zip_skill
from tersely.skills import audit_skill
from tersely.skills.render import Candidate
from tersely.skills.scan import scan
from tersely.skills.select import select
from tersely.support.tokens import count

GUARDS = ["", "", "When the cache is cold, ", "For nightly builds: ", "For release builds: ", "**Warning:** "]
RULES = [
    "Run `lint --fix` on every changed file in the working tree.",
    "Do not push more than 3 commits to the shared branch at once.",
    "Keep the largest archive, its log, and its checksum in the store.",
    "Keep the smallest archive, its log, and its checksum in the store.",
    "This ensures a clean tree.",
    "提交之前必须运行测试。",
]
OTHER = ["", "", "# Top", "## One", "## Two", "### Three", "Don't:", "---", "<x>", "</x>", "```", "<!-- a", "b -->"]
OTHER += ["| a | b |\n|---|---|\n| **c** | d |", "[ref]: other.md", "**open", "-", "> quote", "    indented"]
PREFIXES = ["- ", "- ", "- ", "", "  - ", "1. ", "2. ", "[id-001] ", "[id-002] ", "- [id-003] "]
rule = st.tuples(*map(st.sampled_from, (PREFIXES, GUARDS, RULES))).map("".join)
skills = (
    st.lists(st.one_of(rule, rule, st.sampled_from(OTHER)), min_size=4, max_size=25).map("\n".join).filter(str.strip)
)


def code(text):
    return [token.content for token in MarkdownIt("commonmark", {"html": False}).parse(text) if token.type == "fence"]


@given(skills)
@settings(max_examples=300)
def test_a_result_is_complete_no_longer_and_final(source):
    text = zip_skill(source).text
    assert count(text) <= count(source)
    assert zip_skill(text).text == text
    assert audit_skill(source, text) == []
    assert code(text) == code(source)
    telling = r"id-\d+|`lint --fix`|3 commits|largest|smallest|cold|nightly|release|Warning|测试|other.md"
    assert set(re.findall(telling, text)) == set(re.findall(telling, source))


@given(skills)
def test_line_endings_and_a_byte_order_mark_change_nothing_else(source):
    saved = zip_skill("\ufeff" + source.replace("\n", "\r\n")).text
    assert saved == "\ufeff" + zip_skill(source).text.replace("\n", "\r\n")


@given(st.text("ab1 \t\n\r*`-#>|[]()<!\"'.:\\$\u3000\u2028\x0c中", max_size=80).filter(str.strip))
@settings(max_examples=300)
def test_broken_markdown_loses_no_letter(source):
    assert set(re.findall(r"\w", zip_skill(source).text)) == set(re.findall(r"\w", source))


def test_selection_is_exact_where_the_greedy_choice_is_not():
    a, b, c = scan("a\n\nb\n\nc").blocks
    both, first, second = (
        Candidate("share", dict.fromkeys(blocks, ""), saving=saving)
        for blocks, saving in (([a, b], 5), ([a], 3), ([b], 3))
    )
    needy = Candidate("lift", {c: ""}, needs=[a], saving=2)
    assert select([both, first, second, needy]) == [first, second]
