"""Which section of a skill each part of a patch belongs to."""

from __future__ import annotations

import re
from collections import defaultdict

from tersely.skills.checks.pairs import is_special
from tersely.skills.parse.inline import plain
from tersely.skills.parse.scan import Block, Document, Kind

# A heading that sets no condition.
_GENERAL = re.compile(r"(?:general |core |other )?(?:rules|guidelines|instructions|general|lessons(?: learned)?)")


class Outline:
    """A document's sections. The key None stands for the text above the first heading."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.body: dict[Block | None, list[Block]] = defaultdict(list)
        self.subsections: dict[Block | None, list[Block]] = defaultdict(list)
        openers = {opener for block in document.blocks for opener in block.scope}
        for block in document.blocks:
            section = block.scope[-1] if block.scope else None
            if block.kind is Kind.HEADING or block in openers:
                self.subsections[section].append(block)
            elif not (block.kind is Kind.TAG and block.text.startswith("</")):
                self.body[section].append(block)
        top = self.subsections[None]
        is_titled = len(top) == 1 and top[0].level == 1 and (bool(self.subsections[top[0]]) or not self.body[None][1:])
        self.title = top[0] if is_titled and not is_special(top[0].text) else None

    def body_end(self, section: Block | None) -> int:
        """The line after the section's own text, before its first subheading."""
        blocks = self._blocks(section)
        heading = next((opener for opener in self.subsections[section] if opener.kind is Kind.HEADING), None)
        own = blocks[: blocks.index(heading)] if heading else blocks
        while own and own[-1].kind is Kind.BREAK:
            own.pop()
        return own[-1].end if own else 0

    def end(self, section: Block | None) -> int:
        """The line after the section with all its subsections."""
        blocks = self._blocks(section)
        return blocks[-1].end if blocks else 0

    def _blocks(self, section: Block | None) -> list[Block]:
        """The section from its opener on, less the closing tag of itself or of a tag around it."""
        if section is None:
            return list(self.document.blocks)
        blocks = [section, *self.document.under(section)]
        opened = {block.text[1:].split()[0].rstrip(">") for block in blocks[1:] if block.kind is Kind.TAG}
        last = blocks[-1]
        if last.kind is Kind.TAG and last.text.startswith("</") and last.text.strip("</>") not in opened:
            blocks.pop()
        return blocks

    def matching(self, opener: Block, within: Block | None) -> Block | None:
        """The one section that a patch's heading or tag names. `within` is what the patch's heading above it named."""
        found = [
            other
            for others in self.subsections.values()
            for other in others
            if _title(other) == _title(opener) and (within is None or within in other.scope)
        ]
        if opener.kind is Kind.TAG:  # a tag that holds others, or that recurs, is a record and no section
            is_section = len(found) == 1 and not self.subsections[found[0]]
            return found[0] if is_section and (within is not None or not found[0].titles[1:]) else None
        unconditional = [other for other in found if all(self._adds_nothing(above, within) for above in other.scope)]
        same_level = [other for other in found if other.level == opener.level]
        if unconditional:
            return unconditional[-1]
        return same_level[0] if len(same_level) == 1 else None

    def default(self, blocks: list[Block]) -> Block | None:
        """Where text goes that names no heading: with its kind of entry, with its twin, or among general rules."""
        kinds = {entry.partition("-")[0] for block in blocks for entry in block.ids}
        texts = {plain(block.text) for block in blocks}
        sections = list(self.body.items())
        for section, body in reversed(sections):
            if any(entry.partition("-")[0] in kinds for block in body for entry in block.ids):
                return section
        for section, body in sections:
            if texts <= {plain(block.text) for block in body if not block.parent}:
                return section
        for section in self.subsections[self.title]:
            if _GENERAL.fullmatch(_title(section)) and not self._is_limited(section):
                return section
        return self.title

    def _is_limited(self, section: Block) -> bool:
        above = self.body[self.title]
        return any(block.start < section.start and "below" in block.text for block in above)

    def _adds_nothing(self, heading: Block, within: Block | None) -> bool:
        is_named = within is not None and (heading is within or heading in within.scope)
        return is_named or heading is self.title or bool(_GENERAL.fullmatch(_title(heading)))


def _title(opener: Block) -> str:
    return plain(opener.text).casefold().rstrip(":：")
