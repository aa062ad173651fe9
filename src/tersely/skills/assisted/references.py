"""Mend references to the source's numbered sections, which lead nowhere once the headings are reworded or moved.

For example, `see §4` becomes `see "Retries"`, followed by the file's name if the section has moved. A reference that
code can't mend with certainty stays as it is, and is listed as doubtful.
"""

from __future__ import annotations

import re
from dataclasses import replace

from tersely.skills.assisted.draft import Draft
from tersely.skills.assisted.passages import COMPANIONS, Passage
from tersely.skills.assisted.sections import SECTION_NUMBER, NumberedSections
from tersely.skills.parse.blocks import Kind
from tersely.skills.parse.contract import Unit
from tersely.skills.parse.inline import CODE_SPAN, LIST_MARKER, URL
from tersely.skills.report import Change, Quote, Status

_NUMBER = rf"(?P<number>{SECTION_NUMBER})(?![\w%]|\.\d)"  # a whole one, unlike the 4 of 4px, 4% or 4.2
_SIGN = r"(?:§ ?|\bsection\s)"
_MENTION = re.compile(
    rf"{_SIGN}?"
    r"(?<![\d.])(?<![a-z_])"  # not the end of another number or of a name
    rf"{_NUMBER}",
    re.I,
)
_CLEAR_REFERENCE = re.compile(
    rf"(?:{_SIGN}|\bsee\s(?=\d+\.\d)){_NUMBER}"  # "§4", "section 4" or "see 4.2"
    r"(?!\s(?:of|in)\s(?!this\b))"  # but not "section 4 of the licence"
    r"(?!\s?(?:[-–/]|and|or|to|through)\s?§?\d)",  # nor the start of a range or a list
    re.I,
)
_POSSIBLE_REFERENCE = re.compile(
    r"(?:§ ?|\b(?:sections?|sec\.|chapter)\s"  # "§4", "sections 4 and 5" or "sec. 4"
    r"|(?:\(|\bsee\s)(?=\d+\.\d))"  # "see 4.2", or "(4.2)", which may just as well be a value
    rf"{_NUMBER}",
    re.I,
)
# A sign that a sentence refers to a section of another document.
_OTHER_DOCUMENT = re.compile(
    r"\]\(|://"  # a link or an address
    r"|\.(?:mdx?|rst|txt|pdf|html|adoc|docx?)\b"  # a document's file name
    r"|(?:\b[A-Z]{2,}|\s[A-Z]\w+|\d|`|'s)"  # the end of a name, such as "RFC 9110" or "the Handbook",
    r",?\s\(?(?:§|[Ss]ection\s)"  # just before the reference
)
_PROSE = (Kind.TEXT, Kind.ROW, Kind.DIVIDER)


class ReferenceMender:
    """Mends the references of one draft, and collects a review entry for each that it can't mend."""

    def __init__(self, draft: Draft, sections: NumberedSections, main_name: str) -> None:
        """`main_name` is the main file's name, for references that lead back to it from another file."""
        self._draft = draft
        self._sections = sections
        self._main_name = main_name
        self.doubts: list[Change] = []

    def mend(self) -> Draft:
        """Return the draft with each broken reference replaced by the heading and file that now hold its section."""
        return replace(self._draft, passages=[self._mend_passage(passage) for passage in self._draft.passages])

    def _mend_passage(self, passage: Passage) -> Passage:
        """Return the passage with its broken references replaced, and record a doubt about those that remain."""
        if passage.file == COMPANIONS:
            return passage
        units = [self._draft.contract[number] for number in sorted(passage.units)]
        replacements: dict[re.Match[str], str] = {}
        for number, referring_unit in self._broken_references(units, passage.file).items():
            mentions = _mentions(passage.text, number)
            if not mentions:  # the writer has reworded the reference
                continue
            target = self._describe_target(number, passage.file)
            if target and self._is_editable(passage, units) and _are_all_references(mentions, number, units):
                replacements |= dict.fromkeys(mentions, target)
            else:
                quote = Quote(referring_unit.line, referring_unit.text)
                note = f"if {number} means this file's section {number}, that has moved or lost its number"
                self.doubts.append(Change(Status.DOUBTFUL, [quote], passage.text, passage.file, note))
        return replace(passage, text=_with_replacements(passage.text, replacements))

    def _broken_references(self, units: list[Unit], file: str) -> dict[str, Unit]:
        """Return each section number that these units may refer to and that `file` lacks, with a unit that has it."""
        broken = {}
        for unit in units:
            if unit.block.kind in (Kind.HEADING, Kind.FRONT_MATTER):
                continue
            for match in _POSSIBLE_REFERENCE.finditer(unit.text):
                number = match["number"]
                if number in self._sections and not self._sections.is_intact(number, file):
                    broken[number] = unit
        return broken

    def _describe_target(self, number: str, file: str) -> str | None:
        """Return the words that lead a reader of `file` to the section, or None if no heading or file would."""
        location = self._sections.location_of(number)
        if location is None:
            return None
        parts = []
        if location.headings:
            title = location.headings[-1].replace("|", "\\|")  # the reference may be in a table
            parts.append(f'"{title}"')
        if location.file != file:
            parts.append(f"`{location.file or self._main_name}`")
        if not parts:
            return None
        target = " in ".join(parts)
        return f"§{number} and {target}" if self._sections.has_numbered_part(number, file) else target

    def _is_editable(self, passage: Passage, units: list[Unit]) -> bool:
        """Return whether the passage holds only prose, and nothing that must be copied exactly."""
        is_prose = all(block.kind in _PROSE for block in self._draft.parsed[passage].blocks)
        return is_prose and not any(unit.locked for unit in units)


def _mentions(text: str, number: str) -> list[re.Match[str]]:
    """Find each use of the number in the text, outside of code spans, addresses and list markers."""
    masked = CODE_SPAN.sub(_blanked, text)
    masked = URL.sub(_blanked, masked)
    masked = re.sub(rf"(?m)^{LIST_MARKER.pattern}", _blanked, masked)
    return [match for match in _MENTION.finditer(masked) if match["number"] == number]


def _blanked(match: re.Match[str]) -> str:
    return " " * len(match[0])


def _are_all_references(mentions: list[re.Match[str]], number: str, units: list[Unit]) -> bool:
    """Return whether these mentions in a passage surely refer to the source's own section with this number.

    The writer may have dropped the `§`, so this is judged by how the passage's source `units` use the number.
    """
    reference_count = 0
    for unit in units:
        uses = _mentions(unit.text, number)
        references = [match for match in _CLEAR_REFERENCE.finditer(unit.text) if match["number"] == number]
        if uses and (len(uses) != len(references) or _OTHER_DOCUMENT.search(unit.text)):
            return False
        reference_count += len(uses)
    return len(mentions) <= reference_count


def _with_replacements(text: str, replacements: dict[re.Match[str], str]) -> str:
    """Return the text with each match replaced."""
    last_first = sorted(replacements, key=lambda match: match.start(), reverse=True)  # keeps earlier offsets valid
    for match in last_first:
        text = text[: match.start()] + replacements[match] + text[match.end() :]
    return text
