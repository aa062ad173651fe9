"""The Markdown parser, taught the tags, comments and formulas that skills hold."""

from __future__ import annotations

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

# A line that is one tag, such as <steps> or </steps>.
TAG_LINE = re.compile(
    r"<(?P<closes>/?)(?P<name>[A-Za-z][\w:.-]*)"
    r"(?:\s[^<>]*?)?"  # attributes
    r"(?<!/)>\s*$"  # not one that closes itself, as <br/> does
)
# The start of something that is no Markdown inside.
_RAW_START = re.compile(
    r"<(?P<element>pre|script|style|code|textarea|table|svg)[\s>]"
    r"|<!--"  # a comment
    r"|\$\$\s*$|\\\[\s*$"  # a display formula, in either notation
)
_RAW_END = {"<!": "-->", "$$": "$$", "\\[": "\\]"}  # by the two characters that open it


def tokens_of(text: str) -> list[Token]:
    """Return the block-level tokens of a text. Beside CommonMark's and those of tables, there are `tag` and `raw`."""
    return _PARSER.parse(text)


def _markup_rule(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A markdown-it block rule: parse a tag line, comment, raw element or formula on line `start`, if there is one.

    Return whether there is. CommonMark would take all that follows a tag as HTML, but skills put ordinary Markdown
    between tags. With `silent`, the parser only asks whether the rule matches, and no token is made.
    """
    first_line = _line(state, start)
    raw = _RAW_START.match(first_line)
    if not (raw or TAG_LINE.match(first_line)) or state.is_code_block(start):
        return False
    if silent:
        return True
    state.line = _end_of_raw(state, raw, start, end) if raw else start + 1
    token = state.push("raw" if raw else "tag", tag="", nesting=0)  # it has no HTML tag, and opens nothing
    token.map = [start, state.line]
    token.content = first_line
    return True


def _end_of_raw(state: StateBlock, opening: re.Match[str], start: int, end: int) -> int:
    """Return the line after the comment, element or formula that opens on line `start`; `end` if it never closes."""
    first_line = _line(state, start)
    opening_marks = first_line[:2]
    closer = f"</{opening['element']}>" if opening["element"] else _RAW_END[opening_marks]
    if closer in first_line.removeprefix(opening_marks):
        return start + 1
    for number in range(start + 1, end):
        if closer in _line(state, number):
            return number + 1
    return end


def _line(state: StateBlock, number: int) -> str:
    """Return a line of the source, without its indentation."""
    line_start = state.bMarks[number]
    indentation = state.tShift[number]
    line_end = state.eMarks[number]
    return state.src[line_start + indentation : line_end]


_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["inline", "text_join"])
_PARSER.block.ruler.before("table", "markup", _markup_rule, {"alt": ["paragraph", "reference", "blockquote"]})
