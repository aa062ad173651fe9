"""Find where each numbered section of the source, such as `## 4.2 Retries`, has ended up in the new text."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from tersely.skills.assisted.draft import Draft
from tersely.skills.assisted.passages import COMPANIONS, Passage
from tersely.skills.assisted.surroundings import is_title
from tersely.skills.parse.blocks import Kind
from tersely.skills.parse.contract import Unit
from tersely.skills.parse.inline import plain

SECTION_NUMBER = r"\d{1,3}(?:\.\d{1,3}){0,5}"  # 4 or 4.2
# "4. Retries", "4.2 Retries", "§4 Retries" or "Section 4: Retries"
_NUMBERED_TITLE = re.compile(rf"(?:§ ?|section )?(?P<number>{SECTION_NUMBER})[.):]?(?:\s|$)", re.I)


@dataclass(frozen=True)
class Location:
    """A file of the new text, or a heading in it."""

    file: str
    headings: tuple[str, ...] = ()  # outermost first, without the file's title; empty for the whole file

    def has_number(self, number: str, file: str) -> bool:
        """Return whether the location is in `file`, under a heading that starts with this section number."""
        return self.file == file and number in map(_number_in_title, self.headings)


@dataclass
class _Section:
    """The units of one numbered section, and where the new text states them."""

    heading_lines: set[int] = field(default_factory=set)  # several, if the source uses the number more than once
    units: set[Unit] = field(default_factory=set)  # those that the new text states
    units_by_location: dict[Location, set[Unit]] = field(default_factory=lambda: defaultdict(set))


class NumberedSections:
    """The source's numbered sections. A long source has one draft for each of its parts."""

    def __init__(self, drafts: Sequence[Draft]) -> None:
        self._sections: dict[str, _Section] = defaultdict(_Section)
        for draft in drafts:
            for unit in draft.contract.units:
                self._add_unit(draft, unit)

    def __contains__(self, number: str) -> bool:
        return number in self._sections

    def is_intact(self, number: str, file: str) -> bool:
        """Return whether a reader of `file` still finds most of the section there, under its number."""
        return any(location.has_number(number, file) for location in self._main_locations(number))

    def has_numbered_part(self, number: str, file: str) -> bool:
        """Return whether any of the section is still in `file`, under its number."""
        return any(location.has_number(number, file) for location in self._sections[number].units_by_location)

    def location_of(self, number: str) -> Location | None:
        """Return the narrowest location with most of the section. None if it is scattered, gone or ambiguous."""
        if len(self._sections[number].heading_lines) > 1:
            return None
        return max(self._main_locations(number), key=lambda location: len(location.headings), default=None)

    def _main_locations(self, number: str) -> list[Location]:
        """Return the locations that hold at least two thirds of what remains of the section."""
        section = self._sections[number]
        needed = len(section.units) * 2 / 3
        return [location for location, units in section.units_by_location.items() if len(units) >= needed]

    def _add_unit(self, draft: Draft, unit: Unit) -> None:
        """Record the unit's new locations for each numbered section that it stood in."""
        if unit.block.kind is Kind.HEADING:
            return
        for heading in unit.block.scope:
            number = _number_in_title(heading.text)
            if number is None:
                continue
            section = self._sections[number]
            section.heading_lines.add(heading.line)
            for passage in draft.covering[unit.number]:
                section.units.add(unit)
                for location in _locations_of(draft, passage):
                    section.units_by_location[location].add(unit)


def _number_in_title(title: str) -> str | None:
    """Return the number that starts a heading's text, as in `4.2` for `4.2 Retries`, or None."""
    match = _NUMBERED_TITLE.match(title.lstrip("*_"))
    return match["number"] if match else None


def _locations_of(draft: Draft, passage: Passage) -> list[Location]:
    """Return the passage's file, then each heading that it stands under. A quotation from a companion has none."""
    if passage.file == COMPANIONS:
        return []
    locations = [Location(passage.file)]
    for parent in draft.parsed[passage].parents:
        if draft.parsed[parent].kind is not Kind.HEADING:
            continue
        title = draft.parsed[parent].blocks[0].text
        if _number_in_title(title) or not is_title(draft, parent):
            locations.append(Location(passage.file, (*locations[-1].headings, plain(title))))
    return locations
