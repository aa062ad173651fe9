"""Which section of a skill each part of a patch belongs to."""

from __future__ import annotations

import re
from collections import defaultdict
from itertools import chain

from tersely.skills.checks.pairs import is_special
from tersely.skills.parse.inline import plain
from tersely.skills.parse.scan import Block, Document, Kind

# A heading that sets no condition.
_GENERAL = re.compile(r"(?:general |core |other )?(?:rules|guidelines|instructions|general|lessons(?: learned)?)")


class Outline:
    """A document's sections, each known by its opener: a heading or a tag. None stands for the text above the first."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.body: dict[Block | None, list[Block]] = defaultdict(list)
        self.subsections: dict[Block | None, list[Block]] = defaultdict(list)
        openers = set(chain.from_iterable(block.scope for block in document.blocks))
        for block in document.blocks:
            section = block.scope[-1] if block.scope else None
            if block.kind is Kind.HEADING or block in openers:
                self.subsections[section].append(block)
            elif not _is_closing_tag(block):
                self.body[section].append(block)
        self.title = self._find_title()

    def body_end(self, section: Block | None) -> int:
        """Return the line after the section's own text, before its first subheading."""
        own = self._blocks(section)
        subheadings = [opener for opener in self.subsections[section] if opener.kind is Kind.HEADING]
        if subheadings:
            own = own[: own.index(subheadings[0])]
        while own and own[-1].kind is Kind.BREAK:
            own.pop()
        return own[-1].end if own else 0

    def end(self, section: Block | None) -> int:
        """Return the line after the section with all its subsections."""
        blocks = self._blocks(section)
        return blocks[-1].end if blocks else 0

    def matching(self, opener: Block, within: Block | None) -> Block | None:
        """Return the one section that a patch's heading or tag names.

        `within` is what the patch's heading above it named.
        """
        namesakes = self._sections_named(_name(opener), within)
        if opener.kind is Kind.TAG:
            return self._section_for_tag(namesakes, within)
        for section in reversed(namesakes):
            if all(self._adds_no_condition(above, within) for above in section.scope):
                return section
        same_level = [section for section in namesakes if section.level == opener.level]
        return same_level[0] if len(same_level) == 1 else None

    def default(self, blocks: list[Block]) -> Block | None:
        """Return the section for text that names no heading: with its kind of entry, with its twin, or the general
        rules.
        """
        kinds = _kinds_of_entry(blocks)
        for section, body in reversed(self.body.items()):
            if kinds & _kinds_of_entry(body):
                return section
        texts = {plain(block.text) for block in blocks}
        for section, body in self.body.items():
            if texts <= {plain(block.text) for block in body if not block.parent}:
                return section
        for section in self.subsections[self.title]:
            if _GENERAL.fullmatch(_name(section)) and not self._is_limited_from_above(section):
                return section
        return self.title

    def _find_title(self) -> Block | None:
        """Return the `#` heading that stands over the whole document and sets no condition, if there is one."""
        outermost = self.subsections[None]
        if len(outermost) != 1 or outermost[0].level != 1:
            return None
        heading = outermost[0]
        is_over_all = bool(self.subsections[heading]) or len(self.body[None]) <= 1  # front matter may come first
        return heading if is_over_all and not is_special(heading.text) else None

    def _blocks(self, section: Block | None) -> list[Block]:
        """Return the section from its opener on, less the closing tag of itself or of a tag around it."""
        if section is None:
            return list(self.document.blocks)
        inside = self.document.under(section)
        if inside and _is_closing_tag(inside[-1]):
            opened = {_tag_name(block) for block in inside if block.kind is Kind.TAG and not _is_closing_tag(block)}
            if _tag_name(inside[-1]) not in opened:
                inside.pop()
        return [section, *inside]

    def _sections_named(self, name: str, within: Block | None) -> list[Block]:
        """Return the sections of this name at any depth under `within`, or for None anywhere."""
        named = [section for section in chain.from_iterable(self.subsections.values()) if _name(section) == name]
        return [section for section in named if within is None or within in section.scope]

    def _section_for_tag(self, namesakes: list[Block], within: Block | None) -> Block | None:
        """Return the section that a patch's tag names.

        A tag that recurs, or holds others, is a record and no section.
        """
        if len(namesakes) != 1 or self.subsections[namesakes[0]]:
            return None
        section = namesakes[0]
        is_deeply_nested = len(section.scope) > 1
        return None if is_deeply_nested and within is None else section

    def _is_limited_from_above(self, section: Block) -> bool:
        """Return whether the introduction speaks of what stands "below", and so may put a condition on the section."""
        introduction = self.body[self.title]
        return any(block.start < section.start and "below" in block.text for block in introduction)

    def _adds_no_condition(self, heading: Block, within: Block | None) -> bool:
        """Return whether a heading of the skill is general, is its title, or is one that the patch has too."""
        is_in_patch = within is not None and (heading is within or heading in within.scope)
        return is_in_patch or heading is self.title or bool(_GENERAL.fullmatch(_name(heading)))


def _name(opener: Block) -> str:
    """Return a heading or tag, in a form that ignores case, emphasis and a last colon."""
    return plain(opener.text).casefold().rstrip(":：")


def _is_closing_tag(block: Block) -> bool:
    return block.kind is Kind.TAG and block.text.startswith("</")


def _tag_name(tag: Block) -> str:
    """`steps`, of `<steps id="a">` and of `</steps>`."""
    return tag.text.strip("</>").split()[0]


def _kinds_of_entry(blocks: list[Block]) -> set[str]:
    """Return the part before the number in each of the blocks' ids, which playbooks use to name a section."""
    ids = chain.from_iterable(block.ids for block in blocks)
    return {entry.partition("-")[0] for entry in ids}
