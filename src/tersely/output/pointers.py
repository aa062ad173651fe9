"""Replace lines that the agent has already seen by a pointer: a marker that says where it saw them."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from tersely.output import markers
from tersely.output.command import Command
from tersely.output.context import Context, Pointer, Role, SourceText, number_at
from tersely.output.removals import removal_notices
from tersely.output.repeats import Repeat, RepeatFinder, is_arrow_numbered
from tersely.output.sheet import Segment, Sheet, Step, Verdict
from tersely.support.tokens import estimate

_MAX_LINES = 50_000
_MIN_FILE_LINES = 4  # a file is hard to follow with a pointer every few lines
_MIN_FILE_LINES_FROM_ABOVE = 8
_LEAST_TOKENS = 40  # all of an output's pointers together have to save this much, for the chance of a recall
_LEAST_SEGMENT_CHARS = 2 * _LEAST_TOKENS
_LEAST_CHARS = 24
_ONE_LINE_CHARS = 120  # a pointer for one shorter line is hard to read, and breaks up what would make a table
_LONG_LINE = 90
_QUOTE_LENGTHS = range(24, 200, 8)
_QUOTE_SOURCE_LINES = 2000
_QUOTE_WORD_CHARS = 20  # that a quote may add, to end with a whole word
_CHARS_A_TOKEN = 4
_MOST_CHARS_A_TOKEN = 12
_BRACKET_TOKENS = 4
_MARGIN = 1.2  # by which the lines must outweigh their marker
_WORD_END = re.compile(r"[^\w.]")


@dataclass(frozen=True)
class _PlannedPointer:
    """A repeat, with the way in which its marker will refer to the source."""

    repeat: Repeat
    first_removed: int  # the repeat's own first line may stay, so that the agent can search for it
    source_name: str  # empty if it is the previous pointer's source; the marker then says "there"
    quote: str = ""  # the start of a long first line, shown in the marker in place of that line

    @property
    def lines(self) -> range:
        """The indexes of the lines that the marker replaces."""
        return range(self.first_removed, self.repeat.end)


def replace_repeats(sheet: Sheet, segment: Segment, context: Context) -> list[Pointer]:
    """Replace lines that the agent has already seen by markers that say where, if that saves enough tokens.

    If a file is read again, also add notices of the lines that were deleted from it since. Return a record of each
    pointer to another text in the context; a repeat within this output needs none.
    """
    if not _is_worth_a_search(sheet, segment):
        return []
    finder = RepeatFinder(sheet, segment, context)
    plan = _plan_pointers(sheet, segment, finder) if finder.may_have_repeats() else []
    if not plan:
        return []
    notices = removal_notices(segment, finder.texts, [planned.repeat for planned in plan])
    plan = _keep_lines_above_notices(plan, notices)
    if _tokens_saved(sheet, finder, plan, notices) < _LEAST_TOKENS:
        return []
    sheet.notices.update(notices)
    pointers = []
    for planned in plan:
        _replace_by_marker(sheet, planned, _marker_text(finder, planned))
        pointers += _pointer_records(planned)
    return pointers


def _is_worth_a_search(sheet: Sheet, segment: Segment) -> bool:
    """Return False for a very long or very short segment, and for a short range that the agent asked to see."""
    if segment.end - segment.start > _MAX_LINES or segment.command.wants_short_range:
        return False
    return len(sheet.text_of(sheet.remaining_lines(segment))) >= _LEAST_SEGMENT_CHARS


def _tokens_saved(sheet: Sheet, finder: RepeatFinder, plan: list[_PlannedPointer], notices: dict[int, str]) -> int:
    """Return the tokens of the lines that would go, less those of the markers and notices that would come."""
    removed_lines: list[int] = []
    added = list(notices.values())
    for planned in plan:
        removed_lines += planned.lines
        added.append(_marker_text(finder, planned))
    return estimate(sheet.text_of(removed_lines)) - estimate("\n".join(added))


def _replace_by_marker(sheet: Sheet, planned: _PlannedPointer, marker: str) -> None:
    """Remove the lines of a planned pointer from the sheet, and put `marker` in their place.

    The agent finds the source by the repeat's first line. So that line, and a source within this same output, are added
    to `sheet.quoted`, which later steps leave unchanged.
    """
    repeat = planned.repeat
    if repeat.source:
        verdict = Verdict(Step.REPEAT, markers.same_as(markers.name_of(repeat.source.entry)))
    else:
        verdict = Verdict(Step.FOLD, markers.same_as(markers.ABOVE))
        sheet.quoted.update(range(repeat.source_start, repeat.source_end))
    sheet.drop(planned.lines, verdict)
    sheet.markers[planned.first_removed] = marker
    sheet.quoted.add(repeat.start)


def _plan_pointers(sheet: Sheet, segment: Segment, finder: RepeatFinder) -> list[_PlannedPointer]:
    """Walk down the segment and return a pointer for each repeat that saves more than its marker costs."""
    plan: list[_PlannedPointer] = []
    numbers_must_match = is_arrow_numbered(sheet, segment)
    previous = None
    i = segment.start
    while i < segment.end:
        repeat = finder.longest_repeat(i, previous)
        finder.add_source_line(i)  # after the search, so that the line doesn't match itself
        if repeat and _is_usable(repeat, finder, segment.command, numbers_must_match=numbers_must_match):
            planned = _plan_pointer(repeat, previous, segment.command, finder.texts[i])
            if _saves_tokens(sheet, finder, planned):
                plan.append(planned)
                previous = repeat
                i = repeat.end
                continue
        i += 1
    return plan


def _is_usable(repeat: Repeat, finder: RepeatFinder, command: Command, *, numbers_must_match: bool) -> bool:
    """Return whether a repeat is long enough and, if `numbers_must_match`, has its source's line numbers."""
    return _is_long_enough(repeat, command) and (not numbers_must_match or _has_same_line_numbers(finder, repeat))


def _is_long_enough(repeat: Repeat, command: Command) -> bool:
    """Return whether a repeat has enough lines for a pointer. A file or a listing needs more than other output."""
    length = repeat.end - repeat.start
    if command.shows_files or command.lists_names:
        return length >= (_MIN_FILE_LINES if repeat.source else _MIN_FILE_LINES_FROM_ABOVE)
    # A few printed lines may equal lines of the script that the agent wrote. They still say that it ran, so they stay.
    source_is_output = repeat.source is None or repeat.source.entry.role == Role.RESULT
    return source_is_output or length >= _MIN_FILE_LINES


def _has_same_line_numbers(finder: RepeatFinder, repeat: Repeat) -> bool:
    """Return whether the source is an earlier read that showed these lines as `12→text`, with the same numbers."""
    if repeat.source is None:
        return False
    entry = repeat.source.entry
    if not entry.path or "→" not in entry.text:
        return False
    return number_at(finder.numbering, repeat.start) == number_at(entry.numbering, repeat.source_start)


def _plan_pointer(repeat: Repeat, previous: Repeat | None, command: Command, first_line: str) -> _PlannedPointer:
    """Decide how a repeat's marker names the source, and whether the repeat's first line stays visible.

    The agent finds the place in the source by searching for that first line. It can go only if the marker quotes its
    start, or if the repeat continues where the `previous` one left off.
    """
    second_line = repeat.start + 1
    source = repeat.source
    if source is None:
        return _PlannedPointer(repeat, first_removed=second_line, source_name=markers.ABOVE)
    has_same_source = previous is not None and previous.source is source
    name = "" if has_same_source else markers.name_of(source.entry, command.text)  # "" prints as "there"
    if command.shows_files or command.numbers_lines:
        return _PlannedPointer(repeat, first_removed=second_line, source_name=name)
    continues_previous = previous and has_same_source and repeat.shift == previous.shift
    if continues_previous:
        return _PlannedPointer(repeat, first_removed=repeat.start, source_name=name)
    if quote := _unique_prefix(first_line, source):
        return _PlannedPointer(repeat, first_removed=repeat.start, source_name=name, quote=quote)
    return _PlannedPointer(repeat, first_removed=second_line, source_name=name)


def _unique_prefix(line: str, source: SourceText) -> str:
    """Return a short prefix of `line` that no other line of the source starts with, for a marker to quote.

    Return "" if the line is short enough to show whole, or if no prefix under half its length is unique.
    """
    if len(line) < _LONG_LINE or len(source.lines) > _QUOTE_SOURCE_LINES:
        return ""
    same_prefix = list(source.distinct_lines)
    for length in _QUOTE_LENGTHS:
        if length >= len(line) // 2 or not line[:length].isprintable():
            break
        same_prefix = [other for other in same_prefix if other.startswith(line[:length])]
        if len(same_prefix) <= 1:
            rest_of_word = _WORD_END.split(line[length : length + _QUOTE_WORD_CHARS], maxsplit=1)[0]
            return line[:length].lstrip() + rest_of_word
    return ""


def _saves_tokens(sheet: Sheet, finder: RepeatFinder, planned: _PlannedPointer) -> bool:
    """Return whether a repeat's lines cost clearly more tokens than their marker would."""
    text = sheet.text_of(planned.lines)
    least_chars = _ONE_LINE_CHARS if len(planned.lines) == 1 else _LEAST_CHARS
    if len(text) < least_chars:
        return False
    marker_tokens = len(_marker_text(finder, planned)) // _CHARS_A_TOKEN + _BRACKET_TOKENS
    is_surely_more = len(text) > _MOST_CHARS_A_TOKEN * marker_tokens  # which spares the slower estimate
    return is_surely_more or estimate(text) > marker_tokens * _MARGIN


def _marker_text(finder: RepeatFinder, planned: _PlannedPointer) -> str:
    """Return the words of a pointer's marker, such as `lines 8-20 as there, from line 5`."""
    repeat = planned.repeat
    source_numbering = repeat.source.entry.numbering if repeat.source else finder.numbering
    number = number_at(finder.numbering, planned.first_removed)
    source_number = number_at(source_numbering, planned.first_removed + repeat.shift)
    return markers.pointer(len(planned.lines), planned.source_name, number, source_number, planned.quote)


def _keep_lines_above_notices(plan: list[_PlannedPointer], notices: dict[int, str]) -> list[_PlannedPointer]:
    """Return the plan, changed so that the line above a notice of deleted lines stays and shows where they were.

    A pointer of a single line is not changed, and one that replaces no lines is dropped.
    """
    new_plan = []
    for planned in plan:
        repeat = planned.repeat
        if repeat.end in notices and len(planned.lines) > 1:
            without_last_line = replace(repeat, end=repeat.end - 1)
            new_plan.append(replace(planned, repeat=without_last_line))
        elif planned.lines:
            new_plan.append(planned)
    return new_plan


def _pointer_records(planned: _PlannedPointer) -> list[Pointer]:
    """Return a record for each earlier text that the agent needs in order to follow this pointer.

    The first is the source. If the source has itself replaced some of these lines by a pointer, the agent also needs
    the older text that they are in.
    """
    repeat = planned.repeat
    if repeat.source is None:
        return []
    entry = repeat.source.entry
    shift = repeat.shift  # an index here, plus this, is the index in the source
    first_in_source = planned.first_removed + shift
    records = [Pointer(entry.key, entry.role, planned.first_removed, repeat.end, first_in_source)]
    for older in entry.pointers:
        # The lines that both pointers cover, as indexes in the source.
        overlap_start = max(first_in_source, older.start)
        overlap_end = min(repeat.source_end, older.end)
        if overlap_start < overlap_end:
            start_in_older = older.source_start + (overlap_start - older.start)
            start_here = overlap_start - shift
            end_here = overlap_end - shift
            records.append(Pointer(older.source, older.role, start_here, end_here, start_in_older))
    return records
