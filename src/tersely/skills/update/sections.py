"""Which section of a skill each part of a patch belongs to."""

from __future__ import annotations

import re
from collections import defaultdict
from itertools import chain

from tersely.skills.checks.pairs import is_conditional_title
from tersely.skills.parse.blocks import Block, Document, Kind
from tersely.skills.parse.inline import plain
from tersely.skills.parse.pins import pinned_runs

# A heading that sets no condition.
_GENERAL = re.compile(r"(?:general |core |other )?(?:rules|guidelines|instructions|general|lessons(?: learned)?)")


class Outline:
    """A document's sections. A section is identified by its opener, a heading or tag; None is the top level."""

    def __init__(self, document: Document) -> None:
        """Sort the document's blocks into each section's own text (`body`) and its `subsections`."""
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
        """Return the line after the section's own text, before its first subheading and any horizontal rule there."""
        blocks = self._blocks_in(section)
        subheadings = [opener for opener in self.subsections[section] if opener.kind is Kind.HEADING]
        if subheadings:
            first_subheading = blocks.index(subheadings[0])
            blocks = blocks[:first_subheading]
        while blocks and blocks[-1].kind is Kind.BREAK:
            blocks.pop()
        return blocks[-1].end if blocks else 0

    def end(self, section: Block | None) -> int:
        """Return the line after the section with all its subsections."""
        blocks = self._blocks_in(section)
        return blocks[-1].end if blocks else 0

    def find_same_section(self, opener: Block, within: Block | None) -> Block | None:
        """Return the skill's section that a heading or tag of a patch refers to; None if there is no clear one.

        Only the section `within` is searched, or for None the whole skill.
        """
        same_name = self._sections_named(section_name(opener), within)
        if opener.kind is Kind.TAG:
            return self._section_for_tag(same_name, within)
        # Prefer a section that is not under some further heading such as "On Windows", which would limit the patch.
        for section in reversed(same_name):
            if all(self._adds_no_condition(above, within) for above in section.scope):
                return section
        same_level = [section for section in same_name if section.level == opener.level]
        return same_level[0] if len(same_level) == 1 else None

    def default_section(self, blocks: list[Block]) -> Block | None:
        """Choose a section for blocks of a patch that stand under no heading.

        In order of preference: the last one whose entry ids have the same prefix, one that has these texts already, a
        general one such as "Rules", or the document's title.
        """
        prefixes = _id_prefixes(blocks)
        for section, body in reversed(self.body.items()):
            if prefixes & _id_prefixes(body):
                return section
        texts = {plain(block.text) for block in blocks}
        for section, body in self.body.items():
            section_texts = {plain(block.text) for block in body if not block.parent}
            if texts.issubset(section_texts):
                return section
        for section in self.subsections[self.title]:
            if _GENERAL.fullmatch(section_name(section)) and not self._is_limited_by_introduction(section):
                return section
        return self.title

    def _find_title(self) -> Block | None:
        """Return the `#` heading that stands over the whole document and sets no condition, if there is one."""
        outermost = self.subsections[None]
        if len(outermost) != 1 or outermost[0].level != 1:
            return None
        heading = outermost[0]
        starts_document = len(self.body[None]) <= 1  # only front matter may come before it
        covers_document = starts_document or bool(self.subsections[heading])
        return heading if covers_document and not is_conditional_title(heading.text) else None

    def _blocks_in(self, section: Block | None) -> list[Block]:
        """Return the section's opener and all blocks under it.

        A closing tag at the end is left out, unless it was opened inside, so that additions go before that tag.
        """
        if section is None:
            return list(self.document.blocks)
        inside = self.document.under(section)
        if inside and _is_closing_tag(inside[-1]):
            opening_tags = [block for block in inside if block.kind is Kind.TAG and not _is_closing_tag(block)]
            opened_names = {_tag_name(tag) for tag in opening_tags}
            if _tag_name(inside[-1]) not in opened_names:
                inside.pop()
        return [section, *inside]

    def _sections_named(self, name: str, within: Block | None) -> list[Block]:
        """Return the sections of this name at any depth under `within`, or for None anywhere."""
        named = [section for section in chain.from_iterable(self.subsections.values()) if section_name(section) == name]
        return [section for section in named if within is None or within in section.scope]

    def _section_for_tag(self, same_name: list[Block], within: Block | None) -> Block | None:
        """Return the section that a patch's tag refers to, among those with the same name; None if there is none.

        A tag that occurs several times or has subsections, as `<example>` may, is data that must not be merged into.
        """
        if len(same_name) != 1 or self.subsections[same_name[0]]:
            return None
        section = same_name[0]
        is_deeply_nested = len(section.scope) > 1
        return None if is_deeply_nested and within is None else section

    def _is_limited_by_introduction(self, section: Block) -> bool:
        """Return whether the introduction speaks of what stands "below", and so may put a condition on the section."""
        introduction = self.body[self.title]
        return any(block.start < section.start and "below" in block.text for block in introduction)

    def _adds_no_condition(self, heading: Block, within: Block | None) -> bool:
        """Return whether a heading of the skill is general, is its title, or is one that the patch has too."""
        is_in_patch = within is not None and (heading is within or heading in within.scope)
        return is_in_patch or heading is self.title or bool(_GENERAL.fullmatch(section_name(heading)))


class UnpinnedOutline(Outline):
    """Offers no section whose heading is pinned, no line inside pinned text, and no managed text to merge with."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._pinned_runs = pinned_runs(document)
        for section, body in self.body.items():
            self.body[section] = [block for block in body if not block.managed]
        if self.title and self.title.pinned:
            self.title = None

    def body_end(self, section: Block | None) -> int:
        return self._outside_pins(super().body_end(section))

    def end(self, section: Block | None) -> int:
        return self._outside_pins(super().end(section))

    def default_section(self, blocks: list[Block]) -> Block | None:
        section = super().default_section(blocks)
        return self.title if section and section.pinned else section

    def _sections_named(self, name: str, within: Block | None) -> list[Block]:
        return [section for section in super()._sections_named(name, within) if not section.pinned]

    def _outside_pins(self, line: int) -> int:
        """Return the line, or the first line of the pinned text that it lies in. The section ends inside that text."""
        return next((run.start for run in self._pinned_runs if line in run), line)


def section_name(opener: Block) -> str:
    """Return a heading or tag, in a form that ignores case, emphasis and a last colon."""
    return plain(opener.text).casefold().rstrip(":：")


def _is_closing_tag(block: Block) -> bool:
    return block.kind is Kind.TAG and block.text.startswith("</")


def _tag_name(tag: Block) -> str:
    """Return "steps" for both `<steps id="a">` and `</steps>`."""
    return tag.text.strip("</>").split()[0]


def _id_prefixes(blocks: list[Block]) -> set[str]:
    """Return the prefixes of the blocks' entry ids: "[shr" for "[shr-00140]". Playbooks use one for each section."""
    ids = chain.from_iterable(block.ids for block in blocks)
    return {entry.partition("-")[0] for entry in ids}
