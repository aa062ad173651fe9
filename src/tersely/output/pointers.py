"""Replace repeats by pointers, where that pays, and say what a second read no longer holds."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from itertools import pairwise

from tersely.output import markers
from tersely.output.command import Command, Kind
from tersely.output.context import LABEL_CHARS, UNSEEN, Context, Copy, Pointer, Role, number_at
from tersely.output.repeats import Finder, Repeat, has_arrows
from tersely.output.sheet import Segment, Sheet, Step, Verdict
from tersely.support.tokens import estimate

_MAX_LINES = 50_000
_READ_LINES = 4  # a file is hard to follow with a pointer every few lines
_READ_LINES_ABOVE = 8
_LEAST_TOKENS = 40  # all of an output's pointers together have to save this much, for the chance of a recall
_LEAST_CHARS = 24
_ONE_LINE_CHARS = 120  # a pointer for one shorter line is hard to read, and breaks up what would make a table
_LONG_LINE = 90
_QUOTE_ENDS = range(24, 200, 8)
_QUOTE_SOURCE_LINES = 2000
_WORD_END = re.compile(r"[^\w.]")


@dataclass(frozen=True)
class _Planned:
    repeat: Repeat
    first: int  # the first line to go; the one before it stays, so that the agent can find the place
    where: str  # empty if it goes on in the last pointer's source
    quote: str = ""  # stands for a long first line

    @property
    def lines(self) -> range:
        return range(self.first, self.repeat.end)


def point_back(sheet: Sheet, segment: Segment, context: Context) -> list[Pointer]:
    """Replace the segment's repeats, and return the pointers to other texts."""
    command = segment.command
    if segment.end - segment.start > _MAX_LINES or command.wants_short_range:
        return []
    if len(sheet.text_of(sheet.left(segment))) < 2 * _LEAST_TOKENS:
        return []
    finder = Finder(sheet, segment, context)
    plan = _plan(sheet, segment, finder) if finder.may_find() else []
    if not plan:
        return []
    notices = _removals(segment, finder.keys, [planned.repeat for planned in plan])
    plan = [_with_last_line(planned) if planned.repeat.end in notices else planned for planned in plan]
    plan = [planned for planned in plan if planned.lines]
    added = [*notices.values(), *(_marker(finder, planned) for planned in plan)]
    going = [i for planned in plan for i in planned.lines]
    if estimate(sheet.text_of(going)) - estimate("\n".join(added)) < _LEAST_TOKENS:
        return []
    sheet.notices.update(notices)
    pointers = []
    for planned in plan:
        copy = planned.repeat.copy
        where = markers.name_of(copy.entry) if copy else markers.ABOVE
        sheet.drop(planned.lines, Verdict(Step.REPEAT if copy else Step.FOLD, markers.same_as(where)))
        sheet.markers[planned.first] = _marker(finder, planned)
        sheet.quoted.add(planned.repeat.start)
        if copy is None:
            sheet.quoted.update(range(planned.repeat.source_start, planned.repeat.source_end))
        pointers += _pointers_of(planned)
    return pointers


def _plan(sheet: Sheet, segment: Segment, finder: Finder) -> list[_Planned]:
    plan: list[_Planned] = []
    is_literal = has_arrows(sheet, segment)
    i = segment.start
    while i < segment.end:
        last = plan[-1].repeat if plan else None
        repeat = finder.longest(i, last)
        planned = None
        if repeat and _is_long_enough(repeat, segment.command) and (not is_literal or _is_in_place(finder, repeat)):
            planned = _worded(repeat, last, segment.command, finder.keys[i])
        finder.pass_over(i)
        if planned and _pays(sheet, planned, _marker(finder, planned)):
            plan.append(planned)
            i = planned.repeat.end
        else:
            i += 1
    return plan


def _is_long_enough(repeat: Repeat, command: Command) -> bool:
    length = repeat.end - repeat.start
    if command.shows_files or command.lists:
        return length >= (_READ_LINES if repeat.copy else _READ_LINES_ABOVE)
    # A script's results are not the words of its source, however alike a few of them look.
    is_result = repeat.copy is None or repeat.copy.entry.role == Role.RESULT
    return is_result or length >= _READ_LINES


def _is_in_place(finder: Finder, repeat: Repeat) -> bool:
    """Whether an earlier read has these lines with the same numbers and arrows."""
    if repeat.copy is None or not repeat.copy.entry.path or "→" not in repeat.copy.entry.text:
        return False
    return number_at(finder.numbering, repeat.start) == number_at(repeat.copy.entry.numbering, repeat.source_start)


def _worded(repeat: Repeat, last: Repeat | None, command: Command, first_line: str) -> _Planned:
    """Decide how the marker names the source, and whether the first line has to stay."""
    copy = repeat.copy
    if copy is None:
        return _Planned(repeat, repeat.start + 1, markers.ABOVE)
    goes_on = last is not None and last.copy is copy
    where = "" if goes_on else markers.name_of(copy.entry, command.text)
    if command.shows_files or command.numbers:
        return _Planned(repeat, repeat.start + 1, where)
    if last and goes_on and repeat.start - last.start == repeat.source_start - last.source_start:
        return _Planned(repeat, repeat.start, where)
    quote = _quote(first_line, copy)
    return _Planned(repeat, repeat.start if quote else repeat.start + 1, where, quote)


def _quote(line: str, copy: Copy) -> str:
    """As much of a long line as tells it from the source's other lines."""
    if len(line) < _LONG_LINE or len(copy.lines) > _QUOTE_SOURCE_LINES:
        return ""
    alike = list(copy.distinct)
    for end in _QUOTE_ENDS:
        if end >= len(line) // 2 or not line[:end].isprintable():
            break
        alike = [other for other in alike if other.startswith(line[:end])]
        if len(alike) <= 1:
            return line[:end].lstrip() + _WORD_END.split(line[end : end + 20], maxsplit=1)[0].rstrip()
    return ""


def _pays(sheet: Sheet, planned: _Planned, marker: str) -> bool:
    text = sheet.text_of(planned.lines)
    if len(text) < _LEAST_CHARS or (len(planned.lines) == 1 and len(text) < _ONE_LINE_CHARS):
        return False
    price = len(marker) // 4 + 4
    return len(text) > 12 * price or estimate(text) > price * 1.2


def _marker(finder: Finder, planned: _Planned) -> str:
    repeat = planned.repeat
    numbering = repeat.copy.entry.numbering if repeat.copy else finder.numbering
    number = number_at(finder.numbering, planned.first)
    source_number = number_at(numbering, repeat.source_start + planned.first - repeat.start)
    return markers.pointer(len(planned.lines), planned.where, number, source_number, planned.quote)


def _with_last_line(planned: _Planned) -> _Planned:
    """The line before a removal stays, to show where it was."""
    if len(planned.lines) < 2:
        return planned
    return replace(planned, repeat=replace(planned.repeat, end=planned.repeat.end - 1))


def _removals(segment: Segment, keys: list[str], repeats: list[Repeat]) -> dict[int, str]:
    """Notices of the lines that an earlier copy of the same file or output had, and this one lacks."""
    command = segment.command
    copies = [repeat.copy for repeat in repeats if repeat.copy and _is_same_view(repeat.copy, command)]
    notices = {}
    for copy in dict.fromkeys(copies):
        known = [repeat for repeat in repeats if repeat.copy is copy]
        if command.span is None and copy.entry.label == command.text[:LABEL_CHARS] and copy.entry.whole:
            start = Repeat(segment.start, segment.start, copy, 0)
            known = [start, *known, Repeat(segment.end, segment.end, copy, len(copy.lines))]
        for above, below in pairwise(known):
            ours = set(keys[above.end : below.start])
            theirs = copy.lines[above.source_end : below.source_start]
            # Lines that took the place of others show a change, but only a file's reader needs to know from what.
            if not command.shows_files and len(theirs) <= below.start - above.end:
                continue
            gone = [line for line in theirs if line not in ours]
            if any(map(str.strip, gone)) and UNSEEN not in gone:
                is_inside = above.end > above.start and below.end > below.start
                notice = markers.removed(gone, from_file=is_inside and bool(command.path))
                notices[_first_change(keys, copy, above, below.start)] = notice
    return notices


def _is_same_view(copy: Copy, command: Command) -> bool:
    entry = copy.entry
    if entry.role != Role.RESULT or command.tool.changes_file:  # an agent knows what its edit took out
        return False
    same_command = entry.label == command.text[:LABEL_CHARS] and command.kind != Kind.WORK
    return same_command or (bool(command.path) and entry.path == command.path)


def _first_change(keys: list[str], copy: Copy, above: Repeat, limit: int) -> int:
    """The first line after a repeat at which the two texts part."""
    i = above.end
    at = above.source_end
    while i < limit and copy.lines[at : at + 1] == [keys[i]]:
        i += 1
        at += 1
    return i


def _pointers_of(planned: _Planned) -> list[Pointer]:
    """A pointer to the source, and one to each text that the source itself points to for these lines."""
    repeat = planned.repeat
    if repeat.copy is None:
        return []
    entry = repeat.copy.entry
    shift = repeat.source_start - repeat.start
    pointers = [Pointer(entry.key, entry.role, planned.first, repeat.end, planned.first + shift)]
    for earlier in entry.pointers:
        start = max(planned.first + shift, earlier.start)
        end = min(repeat.source_end, earlier.end)
        if start < end:
            source_start = earlier.source_start + start - earlier.start
            pointers.append(Pointer(earlier.source, earlier.role, start - shift, end - shift, source_start))
    return pointers
