"""Replace repeats by pointers, where that pays."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from tersely.output import markers
from tersely.output.command import Command
from tersely.output.context import Context, Copy, Pointer, Role, number_at
from tersely.output.removals import removal_notices
from tersely.output.repeats import Finder, Repeat, has_arrows
from tersely.output.sheet import Segment, Sheet, Step, Verdict
from tersely.support.tokens import estimate

_MAX_LINES = 50_000
_READ_LINES = 4  # a file is hard to follow with a pointer every few lines
_READ_LINES_ABOVE = 8
_LEAST_TOKENS = 40  # all of an output's pointers together have to save this much, for the chance of a recall
_LEAST_SEGMENT_CHARS = 2 * _LEAST_TOKENS
_LEAST_CHARS = 24
_ONE_LINE_CHARS = 120  # a pointer for one shorter line is hard to read, and breaks up what would make a table
_LONG_LINE = 90
_QUOTE_ENDS = range(24, 200, 8)
_QUOTE_SOURCE_LINES = 2000
_QUOTE_WORD_CHARS = 20  # that a quote may add, to end with a whole word
_CHARS_A_TOKEN = 4
_MOST_CHARS_A_TOKEN = 12
_BRACKET_TOKENS = 4
_MARGIN = 1.2  # by which the lines must outweigh their marker
_WORD_END = re.compile(r"[^\w.]")


@dataclass(frozen=True)
class _PlannedPointer:
    repeat: Repeat
    first: int  # the first line to go; the one before it stays, so that the agent can find the place
    where: str  # empty if it goes on in the last pointer's source
    quote: str = ""  # stands for a long first line

    @property
    def lines(self) -> range:
        return range(self.first, self.repeat.end)


def point_back(sheet: Sheet, segment: Segment, context: Context) -> list[Pointer]:
    """Replace the segment's repeated lines by markers that point to their earlier copy.

    Return the pointers to other texts in the context. A repeat within this output needs none.
    """
    if not _is_worth_a_search(sheet, segment):
        return []
    finder = Finder(sheet, segment, context)
    plan = _plan_pointers(sheet, segment, finder) if finder.may_find() else []
    if not plan:
        return []
    notices = removal_notices(segment, finder.keys, [planned.repeat for planned in plan])
    plan = [_keeping_last_line(planned) if planned.repeat.end in notices else planned for planned in plan]
    plan = [planned for planned in plan if planned.lines]
    if _tokens_saved(sheet, finder, plan, notices) < _LEAST_TOKENS:
        return []
    sheet.notices.update(notices)
    pointers = []
    for planned in plan:
        _replace_by_marker(sheet, planned, _marker_text(finder, planned))
        pointers += _pointers_of(planned)
    return pointers


def _is_worth_a_search(sheet: Sheet, segment: Segment) -> bool:
    """Return False for a very long or very short segment, and for a short range that the agent asked to see."""
    if segment.end - segment.start > _MAX_LINES or segment.command.wants_short_range:
        return False
    return len(sheet.text_of(sheet.left(segment))) >= _LEAST_SEGMENT_CHARS


def _tokens_saved(sheet: Sheet, finder: Finder, plan: list[_PlannedPointer], notices: dict[int, str]) -> int:
    """Return the tokens of the lines that would go, less those of the markers and notices that would come."""
    removed_lines: list[int] = []
    added = list(notices.values())
    for planned in plan:
        removed_lines += planned.lines
        added.append(_marker_text(finder, planned))
    return estimate(sheet.text_of(removed_lines)) - estimate("\n".join(added))


def _replace_by_marker(sheet: Sheet, planned: _PlannedPointer, marker: str) -> None:
    """Put the marker in place of a repeat's lines.

    The lines by which the agent finds the source are added to `sheet.quoted`, so that later steps leave them whole.
    """
    repeat = planned.repeat
    if repeat.copy:
        verdict = Verdict(Step.REPEAT, markers.same_as(markers.name_of(repeat.copy.entry)))
    else:
        verdict = Verdict(Step.FOLD, markers.same_as(markers.ABOVE))
        sheet.quoted.update(range(repeat.source_start, repeat.source_end))
    sheet.drop(planned.lines, verdict)
    sheet.markers[planned.first] = marker
    sheet.quoted.add(repeat.start)


def _plan_pointers(sheet: Sheet, segment: Segment, finder: Finder) -> list[_PlannedPointer]:
    """Walk down the segment and return a pointer for each repeat that saves more than its marker costs."""
    plan: list[_PlannedPointer] = []
    numbers_must_match = has_arrows(sheet, segment)
    last = None
    i = segment.start
    while i < segment.end:
        repeat = finder.longest_repeat(i, last)
        finder.add_source_line(i)
        if repeat and _is_usable(repeat, finder, segment.command, numbers_must_match=numbers_must_match):
            planned = _plan_pointer(repeat, last, segment.command, finder.keys[i])
            if _saves_tokens(sheet, finder, planned):
                plan.append(planned)
                last = repeat
                i = repeat.end
                continue
        i += 1
    return plan


def _is_usable(repeat: Repeat, finder: Finder, command: Command, *, numbers_must_match: bool) -> bool:
    """Return whether a repeat is long enough and, if `numbers_must_match`, has its source's line numbers."""
    return _is_long_enough(repeat, command) and (not numbers_must_match or _has_same_line_numbers(finder, repeat))


def _is_long_enough(repeat: Repeat, command: Command) -> bool:
    """Return whether a repeat has enough lines for a pointer. A file or a listing needs more than other output."""
    length = repeat.end - repeat.start
    if command.shows_files or command.lists:
        return length >= (_READ_LINES if repeat.copy else _READ_LINES_ABOVE)
    # A script's results are not the words of its source, however alike a few of them look.
    is_result = repeat.copy is None or repeat.copy.entry.role == Role.RESULT
    return is_result or length >= _READ_LINES


def _has_same_line_numbers(finder: Finder, repeat: Repeat) -> bool:
    """Return whether the source is an earlier read that showed these lines as `12→text`, with the same numbers."""
    if repeat.copy is None or not repeat.copy.entry.path or "→" not in repeat.copy.entry.text:
        return False
    return number_at(finder.numbering, repeat.start) == number_at(repeat.copy.entry.numbering, repeat.source_start)


def _plan_pointer(repeat: Repeat, last: Repeat | None, command: Command, first_line: str) -> _PlannedPointer:
    """Decide how the marker names the source, and whether the repeat's first line stays visible.

    The agent needs the first line, or a quote of it, to find the place. `last` is the previous repeat.
    """
    copy = repeat.copy
    if copy is None:
        return _PlannedPointer(repeat, repeat.start + 1, markers.ABOVE)
    has_same_source = last is not None and last.copy is copy
    where = "" if has_same_source else markers.name_of(copy.entry, command.text)
    if command.shows_files or command.numbers:
        return _PlannedPointer(repeat, repeat.start + 1, where)
    if last and has_same_source and repeat.shift == last.shift:  # the agent knows the place already
        return _PlannedPointer(repeat, repeat.start, where)
    if quote := _unique_start(first_line, copy):
        return _PlannedPointer(repeat, repeat.start, where, quote)
    return _PlannedPointer(repeat, repeat.start + 1, where)


def _unique_start(line: str, copy: Copy) -> str:
    """Return the shortest start of a long line that no other line of the source has. Empty if there is none."""
    if len(line) < _LONG_LINE or len(copy.lines) > _QUOTE_SOURCE_LINES:
        return ""
    alike = list(copy.distinct)
    for end in _QUOTE_ENDS:
        if end >= len(line) // 2 or not line[:end].isprintable():
            break
        alike = [other for other in alike if other.startswith(line[:end])]
        if len(alike) <= 1:
            rest_of_word = _WORD_END.split(line[end : end + _QUOTE_WORD_CHARS], maxsplit=1)[0]
            return line[:end].lstrip() + rest_of_word
    return ""


def _saves_tokens(sheet: Sheet, finder: Finder, planned: _PlannedPointer) -> bool:
    """Return whether a repeat's lines cost clearly more tokens than their marker would."""
    text = sheet.text_of(planned.lines)
    least_chars = _ONE_LINE_CHARS if len(planned.lines) == 1 else _LEAST_CHARS
    if len(text) < least_chars:
        return False
    marker_tokens = len(_marker_text(finder, planned)) // _CHARS_A_TOKEN + _BRACKET_TOKENS
    is_surely_more = len(text) > _MOST_CHARS_A_TOKEN * marker_tokens
    return is_surely_more or estimate(text) > marker_tokens * _MARGIN


def _marker_text(finder: Finder, planned: _PlannedPointer) -> str:
    """Return the marker's words: how many lines, their source, and their line numbers here and there."""
    repeat = planned.repeat
    numbering = repeat.copy.entry.numbering if repeat.copy else finder.numbering
    number = number_at(finder.numbering, planned.first)
    source_number = number_at(numbering, planned.first + repeat.shift)
    return markers.pointer(len(planned.lines), planned.where, number, source_number, planned.quote)


def _keeping_last_line(planned: _PlannedPointer) -> _PlannedPointer:
    """Return the pointer without its last line, which stays to show where lines were removed after it."""
    if len(planned.lines) < 2:
        return planned
    return replace(planned, repeat=replace(planned.repeat, end=planned.repeat.end - 1))


def _pointers_of(planned: _PlannedPointer) -> list[Pointer]:
    """Return the records of what a planned pointer depends on.

    They are its source, and any older text that the source itself only points to for these lines.
    """
    repeat = planned.repeat
    if repeat.copy is None:
        return []
    entry = repeat.copy.entry
    shift = repeat.shift
    pointers = [Pointer(entry.key, entry.role, planned.first, repeat.end, planned.first + shift)]
    for earlier in entry.pointers:
        # The lines of the source, in its own numbering, that both pointers cover.
        start = max(planned.first + shift, earlier.start)
        end = min(repeat.source_end, earlier.end)
        if start < end:
            source_start = earlier.source_start + start - earlier.start
            pointers.append(Pointer(earlier.source, earlier.role, start - shift, end - shift, source_start))
    return pointers
