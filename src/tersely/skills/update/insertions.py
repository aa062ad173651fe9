"""New lines for a skill, collected by where they go, and spaced so that Markdown reads them as meant."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field

from tersely.skills.parse.blocks import Block, Document
from tersely.skills.update.shapes import Shape, end_line, is_paragraph, shape_of, source_lines

_Piece = list[str]  # lines that go in together. A blank one at either end only asks for space.
_BREAK = ["", "---", ""]  # it ends what a lead-in governs


@dataclass
class _Gap:
    """What goes between two lines of the skill."""

    list_pieces: dict[int, list[_Piece]] = field(default_factory=dict)  # more of the lists or table above, by depth
    standalone: list[_Piece] = field(default_factory=list)
    sections: dict[int, list[_Piece]] = field(default_factory=dict)  # by depth
    has_lead_in: bool = False  # the last of `standalone` would govern a list after it
    has_break: bool = False

    def pieces(self) -> list[_Piece]:
        """Return all the pieces, in the order in which they must stand."""
        return _deepest_first(self.list_pieces) + self.standalone + _deepest_first(self.sections)


@dataclass(frozen=True)
class Patched:
    text: str
    moved_to: dict[int, int]  # where each line of the skill is in `text`


class Insertions:
    """Collects blocks of a patch to insert into a skill. Each `line` argument is the skill's line to insert before."""

    def __init__(self, skill: Document, patch: Document) -> None:
        self._skill = skill
        self._patch = patch
        self._lines = list(skill.lines)
        self._gaps: dict[int, _Gap] = defaultdict(_Gap)

    def add_to_list(self, blocks: list[Block], line: int, neighbour: Block) -> None:
        """Add list items or rows to the list or table that `neighbour` is in, with its indentation and bullet."""
        indent = _indent_of(neighbour)
        lines = self._indented(blocks, indent)
        if shape_of(neighbour) is Shape.BULLET:  # another marker would start another list
            patch_bullet = re.compile(rf"^{indent}[-+*](?= )")
            neighbour_bullet = indent + neighbour.prefix.strip()[0]
            lines = [patch_bullet.sub(neighbour_bullet, text) for text in lines]
        self._add_list_lines(lines, line, depth=len(neighbour.ancestors()))

    def add_under(self, blocks: list[Block], lead_in: Block) -> None:
        """Add blocks after all that stands under a list item or a lead-in."""
        if lead_in.item:
            lines = self._indented(blocks, " " * len(lead_in.prefix))
        else:
            lines = ["", *source_lines(self._patch, blocks), ""]
        self._add_list_lines(lines, end_line(self._skill, lead_in), depth=len(lead_in.ancestors()) + 1)

    def add_under_copy(self, blocks: list[Block], lead_in: Block) -> None:
        """Add a copy of the lead-in after the lead-in's last child, and the blocks under that copy."""
        copy = self._skill.source(lead_in).split("\n")
        lines = ["", *copy, *source_lines(self._patch, blocks), ""]
        self._add_list_lines(lines, end_line(self._skill, lead_in), depth=len(lead_in.ancestors()))

    def add_standalone(self, blocks: list[Block], line: int) -> None:
        """Add blocks between blank lines. A horizontal rule separates a list from a paragraph added just before."""
        gap = self._gaps[line]
        if gap.has_lead_in and not is_paragraph(blocks[0]):
            gap.standalone.append(_BREAK)
        gap.standalone.append(["", *source_lines(self._patch, blocks), ""])
        gap.has_lead_in = is_paragraph(blocks[-1])

    def add_as_written(self, blocks: list[Block], line: int) -> None:
        """Add exactly these blocks, as the patch spaces them. A horizontal rule stands for what parts them there."""
        lines = [""]
        next_start = blocks[0].start
        for block in blocks:
            between = self._patch.lines[next_start : block.start]
            lines += _BREAK if "".join(between).strip() else between
            lines += self._patch.lines[block.start : block.end]
            next_start = block.end
        self._gaps[line].standalone.append([*lines, ""])

    def add_break(self, line: int) -> None:
        """Add a horizontal rule, at most once, so that later additions don't fall under a lead-in of the skill."""
        gap = self._gaps[line]
        if not gap.has_break:
            gap.standalone.append(_BREAK)
            gap.has_break = True

    def add_section(self, lines: list[str], line: int, depth: int) -> None:
        """Add a whole section, which has `depth` headings and tags above it."""
        self._gaps[line].sections.setdefault(depth, []).append(["", *lines, ""])

    def renumber(self, step: Block, number: int) -> None:
        """Give one of the skill's steps another number."""
        self._lines[step.start] = re.sub(r"\d+", str(number), self._lines[step.start], count=1)

    def apply(self) -> Patched:
        """Return the skill's text with all the insertions. At most one blank line is added next to each."""
        lines: list[str] = []
        moved_to: dict[int, int] = {}
        for number, skill_line in enumerate([*self._lines, ""]):  # one more, for insertions at the very end
            inserted = self._gaps[number].pieces()
            for piece in inserted:
                starts_with_needless_blank = piece[0] == "" and (not lines or _ends_in_blank(lines))
                lines += piece[1:] if starts_with_needless_blank else piece
            if inserted and _ends_in_blank(lines) and skill_line == "":
                lines.pop()  # keep the skill's blank line, and not the inserted one
            moved_to[number] = len(lines)
            lines.append(skill_line)
        return Patched("\n".join(lines).rstrip("\n") + "\n", moved_to)

    def _add_list_lines(self, lines: list[str], line: int, depth: int) -> None:
        """Add lines whose first block has `depth` lead-ins and list items above it."""
        self._gaps[line].list_pieces.setdefault(depth, []).append(lines)

    def _indented(self, blocks: list[Block], indent: str) -> list[str]:
        """Return the lines of the blocks, with `indent` in place of their own indentation."""
        lines = []
        for block in blocks:
            # A wrapped line may be indented less than the item that it continues.
            own_indent = re.compile(rf"^[ \t]{{0,{len(_indent_of(block))}}}")
            for line in source_lines(self._patch, [block]):
                lines.append(own_indent.sub(indent, line) if line else "")
        return lines


def _deepest_first(pieces_by_depth: dict[int, list[_Piece]]) -> list[_Piece]:
    """List the pieces, the deepest first. After new outer text, they would stand under that and not under the old."""
    pieces = []
    for depth in sorted(pieces_by_depth, reverse=True):
        pieces += pieces_by_depth[depth]
    return pieces


def _ends_in_blank(lines: list[str]) -> bool:
    return bool(lines) and lines[-1] == ""


def _indent_of(block: Block) -> str:
    """Return the white space before the block's list marker or text."""
    return block.prefix.removesuffix(block.prefix.lstrip())
