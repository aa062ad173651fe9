"""New lines for a skill, collected by where they go, and spaced so that Markdown reads them as meant."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field

from tersely.skills.parse.scan import Block, Document
from tersely.skills.update.shapes import Shape, end_of, is_paragraph, shape_of, source_of

_BREAK = ["", "---"]  # it ends what a lead-in governs


@dataclass
class _Gap:
    """New lines between two of the skill's, in the order in which they must stand."""

    continued: list[str] = field(default_factory=list)  # more of the list or table above
    separate: list[str] = field(default_factory=list)
    sections: dict[int, list[str]] = field(default_factory=dict)  # by depth; the deepest come first
    has_lead_in: bool = False  # the last of `separate` would govern a list after it
    has_break: bool = False

    def lines(self) -> list[str]:
        """Return all the new lines, in order."""
        lines = self.continued + self.separate
        for depth in sorted(self.sections, reverse=True):
            lines += self.sections[depth]
        return lines


@dataclass(frozen=True)
class Patched:
    text: str
    moved_to: dict[int, int]  # where each line of the skill is in `text`


class Insertions:
    """Blocks of a patch, to be put into a skill. Each `line` is the one of the skill that they go before."""

    def __init__(self, skill: Document, patch: Document) -> None:
        self._skill = skill
        self._patch = patch
        self._lines = list(skill.lines)
        self._gaps: dict[int, _Gap] = defaultdict(_Gap)

    def add_beside(self, run: list[Block], line: int, peer: Block) -> None:
        """Add items, entries or rows to the list or table that `peer` is in, with its indentation and its bullet."""
        indent = _indent_of(peer)
        lines = self._indented(run, indent)
        if shape_of(peer) is Shape.BULLET:  # another marker would start another list
            own_bullet = re.compile(rf"^{indent}[-+*](?= )")
            peers_bullet = indent + peer.prefix.strip()[0]
            lines = [own_bullet.sub(peers_bullet, text) for text in lines]
        self._gaps[line].continued += lines

    def add_under(self, run: list[Block], lead_in: Block) -> None:
        """Add blocks after all that stands under a list item or a lead-in."""
        gap = self._gaps[end_of(self._skill, lead_in)]
        if lead_in.item:
            gap.continued += self._indented(run, " " * len(lead_in.prefix))
        else:
            gap.continued += ["", *source_of(self._patch, run), ""]

    def add_under_copy(self, run: list[Block], lead_in: Block) -> None:
        """Add the lead-in once more, after all that stands under it, and the blocks under that copy."""
        copy = self._skill.source(lead_in).split("\n")
        self._gaps[end_of(self._skill, lead_in)].continued += ["", *copy, *source_of(self._patch, run), ""]

    def add_apart(self, run: list[Block], line: int) -> None:
        """Add blocks that stand by themselves, and not under a paragraph that was added just before."""
        gap = self._gaps[line]
        if gap.has_lead_in and not is_paragraph(run[0]):
            gap.separate += _BREAK
        gap.separate += ["", *source_of(self._patch, run), ""]
        gap.has_lead_in = is_paragraph(run[-1])

    def add_break(self, line: int) -> None:
        """Add a horizontal rule, at most once, so that what is added after it falls under nothing of the skill's."""
        gap = self._gaps[line]
        if not gap.has_break:
            gap.separate += _BREAK
            gap.has_break = True

    def add_section(self, lines: list[str], line: int, depth: int) -> None:
        """Add a whole section, which has `depth` headings and tags above it."""
        self._gaps[line].sections.setdefault(depth, []).extend(["", *lines, ""])

    def renumber(self, step: Block, number: int) -> None:
        """Give one of the skill's steps another number."""
        self._lines[step.start] = re.sub(r"\d+", str(number), self._lines[step.start], count=1)

    def apply(self) -> Patched:
        """Return the skill with all that was added. No addition leaves two blank lines in a row."""
        lines: list[str] = []
        moved_to: dict[int, int] = {}
        for number, own_line in enumerate([*self._lines, ""]):
            added = self._gaps[number].lines()
            for new_line in added:
                follows_text = bool(lines) and lines[-1] != ""
                if new_line or follows_text:
                    lines.append(new_line)
            ends_in_blank = bool(lines) and lines[-1] == ""
            if added and ends_in_blank and own_line == "":
                lines.pop()
            moved_to[number] = len(lines)
            lines.append(own_line)
        return Patched("\n".join(lines).rstrip("\n") + "\n", moved_to)

    def _indented(self, run: list[Block], indent: str) -> list[str]:
        """Return the lines of the blocks, with `indent` in place of their own indentation."""
        own_width = len(_indent_of(run[0]))
        return [indent + line[own_width:] if line else "" for line in source_of(self._patch, run)]


def _indent_of(block: Block) -> str:
    """Return the white space before the block's list marker or text."""
    return block.prefix.removesuffix(block.prefix.lstrip())
