"""Compress one tool result. Nothing here changes its arguments or stores anything."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from tersely.output import compact, grouping, layout, markers
from tersely.output.command import Command, CommandKind, command_for, command_of
from tersely.output.context import (
    LABEL_CHARS,
    UNSEEN,
    WINDOW_CHARS,
    Context,
    Entry,
    Pointer,
    key_for,
    without_line_numbers,
)
from tersely.output.deliver import ID, Delivery, deliver
from tersely.output.echo import Terminal
from tersely.output.omissions import Chooser, no_rules, remove_routine_lines
from tersely.output.pointers import replace_repeats
from tersely.output.repeats import combined_numbering, comparable_lines
from tersely.output.screen import read_screen, shorten_bars, trim_decoration
from tersely.output.sheet import Segment, Sheet, Span, Step
from tersely.output.source import Source
from tersely.support.tokens import estimate

_CARRIED_LINES = 200
_SAMPLE_ID = "999999"
_JOINING_STEPS = (Step.TABLE, Step.JSON, Step.GROUP)  # they rewrite one line to stand for those after it


@dataclass(frozen=True)
class Carry:
    """What one piece of a stream hands to the next."""

    tail: tuple[str, ...] = ()  # a traceback may go on
    diagnosed: bool = False
    in_json: bool = False


@dataclass(frozen=True)
class Arrival:
    """The input of `compress`: a tool result, with what is known about its command and its host."""

    text: str
    source: Source
    key: str = ""  # the id of the call
    exit_code: int | None = None
    baseline: str | None = None  # what the host would show, where that is less than the text
    limit: int | None = None  # the length at which the host cuts
    fits: Callable[[str], bool] | None = None  # whether the host can take a given replacement
    program: str = "tersely"  # how markers spell our command
    carry: Carry | None = None  # from the piece before
    untouched: bool = False  # only read and index it
    pointers: bool = True

    def host_accepts(self, replacement: str) -> bool:
        """Return whether the host can show this text in place of the result."""
        return self.fits is None or self.fits(replacement)


@dataclass(frozen=True)
class Compressed:
    """The output of `compress`.

    Markers hold the id of the stored original, which is known only later, so `text` and `entry` take it as an argument.
    """

    arrival: Arrival
    command: Command  # for a poll, the command that it waits for
    carry: Carry
    terminal: Terminal
    sheet: Sheet
    delivery: Delivery
    pointers: list[Pointer] = field(default_factory=list)

    @property
    def changed(self) -> bool:
        """Whether the agent gets a shortened text in place of the original."""
        return self.delivery.text is not None

    @property
    def before(self) -> int:
        """The estimated tokens of what the agent would have read."""
        return self.delivery.before

    @property
    def after(self) -> int:
        """The estimated tokens of what the agent will read."""
        return self.delivery.after

    @cached_property
    def spans(self) -> list[Span]:
        """The runs of removed lines; none if the original is delivered after all."""
        return self.sheet.spans() if self.changed else []

    @property
    def fired(self) -> list[str]:
        """The names of the rules that removed lines."""
        return list(dict.fromkeys(span.rule for span in self.spans if span.rule))

    @property
    def dropped(self) -> bool:
        """Whether any rule removed lines."""
        return any(span.step == Step.RULE for span in self.spans)

    @property
    def pointed(self) -> bool:
        """Whether any lines were replaced by a pointer to an earlier text."""
        return bool(self.pointers)

    @property
    def diagnosed(self) -> bool:
        """Whether this output, or an earlier piece of it, shows a failure."""
        return self.carry.diagnosed

    def text(self, id: str = "") -> str:
        """Return what the agent should read, with `id`, the id of the stored original, filled into its markers."""
        if self.delivery.text is None:
            return self.arrival.text
        return self.delivery.text.replace(ID, id)

    def entry(self, id: str = "") -> Entry | None:
        """Build the record of this result for the agent's context, so that later results can point to its lines.

        Return None if the agent gets no text, or if the host cuts it and we can't tell how much it keeps.
        """
        arrival = self.arrival
        baseline = self._shown_baseline
        shown = self.text(id) if baseline is None else baseline
        is_cut_by_host = arrival.limit and len(shown) > arrival.limit
        if not shown or is_cut_by_host:
            return None
        content = self._content_for_pointers(shown)
        return Entry(
            shown,
            label=self.command.text[:LABEL_CHARS] or " ",
            id=id,
            hidden=self.sheet.hidden() if self.dropped else "",
            content=None if content == shown else content,  # don't store the same text twice
            key=arrival.key or key_for(f"{self.command.text}\n{shown}"),
            path=self.command.path,
            whole=self._is_whole_output,
            pointers=tuple(self.pointers),
            numbering=tuple(combined_numbering(self.sheet, self.sheet.segments)),
        )

    @property
    def _shown_baseline(self) -> str | None:
        """The host's own shortened version of a long output, which it shows if we change nothing. Otherwise None."""
        return None if self.changed else self.arrival.baseline

    @property
    def _is_whole_output(self) -> bool:
        """Whether this is all that one command printed, and not a range or a later piece of it."""
        return len(self.sheet.segments) == 1 and self.command.span is None and not self.arrival.carry

    def _content_for_pointers(self, shown: str) -> str:
        """Return the text that later results may point to, given the text that is `shown`. Empty if they may not."""
        if not self.arrival.pointers or len(shown) > WINDOW_CHARS or self._shown_baseline is not None:
            return ""
        return "\n".join(self._lines_agent_can_read())

    def _lines_agent_can_read(self) -> list[str]:
        """Return the original's lines, with UNSEEN in place of each that the agent can't read from this result.

        A later pointer may refer only to lines that the agent can read.
        """
        sheet = self.sheet
        lines = [UNSEEN] * len(sheet.lines)
        for segment in sheet.segments:
            lines[segment.start : segment.end] = comparable_lines(sheet, segment)
        if not self.changed:
            return lines
        is_search = any(segment.command.searches for segment in sheet.segments)
        for span in self.spans:
            if not _can_be_read(span, is_search=is_search):
                _mark_unseen(lines, span, sheet)
        if is_search:
            for i in _rewritten_search_hits(sheet, lines):
                lines[i] = UNSEEN
        return lines


def _can_be_read(span: Span, *, is_search: bool) -> bool:
    """Return whether the agent can still read a span of removed lines word for word.

    It can if they were replaced by a pointer, or only laid out anew. A new layout does change the text of search hits.
    """
    is_pointed_to = span.step in (Step.REPEAT, Step.FOLD)
    return is_pointed_to or (span.step == Step.LAYOUT and not is_search)


def _mark_unseen(lines: list[str], span: Span, sheet: Sheet) -> None:
    """Set the span's non-empty `lines` to UNSEEN, and the line above too if the span was merged into that."""
    above = span.start - 1
    if span.step in _JOINING_STEPS and above in sheet.rewritten:
        lines[above] = UNSEEN
    lines[span.start : span.end] = [UNSEEN if line else "" for line in lines[span.start : span.end]]


def _rewritten_search_hits(sheet: Sheet, original_lines: list[str]) -> list[int]:
    """Return the indexes of the search hits whose text was changed, apart from their path and line number."""
    changed = []
    for i, text in sheet.rewritten.items():
        if sheet.removed[i]:
            continue
        hit = without_line_numbers([text.rstrip("\n")])[-1]  # a heading with the file's name may come first
        if hit != original_lines[i]:
            changed.append(i)
    return changed


def compress(
    arrival: Arrival, context: Context | None = None, choose: Chooser = no_rules, terminal: Terminal | None = None
) -> Compressed:
    """Shorten a tool result, and return the outcome.

    `context` has the earlier texts that repeated lines may point to. `choose` picks the lines that rules remove.
    `terminal` is what earlier results showed about the agent's shell, such as its prompt.
    """
    context = context or Context()
    terminal = Terminal(**vars(terminal)) if terminal else Terminal()  # a copy, since `read_screen` changes it
    command = command_for(arrival.source)
    previous_piece = arrival.carry or Carry()

    text = "" if "\0" in arrival.text else arrival.text  # binary data passes through
    sheet = read_screen(text, command, terminal, previous_piece.tail, arrival.exit_code)
    sheet.in_json = previous_piece.in_json
    shows_error = sheet.diagnosed or previous_piece.diagnosed

    must_stay_unchanged = arrival.untouched or not sheet.lines or not arrival.host_accepts("")
    if must_stay_unchanged:
        pointers = []
        delivery = _unchanged_delivery(arrival)
    else:
        sources = context if arrival.pointers else Context()
        pointers = _shorten_sheet(sheet, sources, choose, shows_error=shows_error)
        delivery = _deliver(sheet, arrival, context)

    tail = (*previous_piece.tail, *sheet.lines[-_CARRIED_LINES:])
    carry = Carry(tail[-_CARRIED_LINES:], shows_error, sheet.in_json)
    running_command = command_of(terminal.running) if command.polls else command
    delivered_pointers = _delivered_pointers(pointers, sheet, delivery)
    return Compressed(arrival, running_command, carry, terminal, sheet, delivery, delivered_pointers)


def _unchanged_delivery(arrival: Arrival) -> Delivery:
    """Return the delivery of a result that stays as it is."""
    shown = arrival.text if arrival.baseline is None else arrival.baseline
    return Delivery.unchanged(estimate(shown, roughly=True))


def _deliver(sheet: Sheet, arrival: Arrival, context: Context) -> Delivery:
    """Render the sheet, and deliver that text if it is better than the original and the host accepts it."""
    rules_removed_lines = any(verdict.rule for verdict in filter(None, sheet.removed))
    # A marker explains how to get removed lines back, unless that explanation is in the context already.
    explain_recall = rules_removed_lines and not context.contains_text(markers.PARTIAL_RECALL_HINT)
    delivery = deliver(sheet, arrival.program, arrival.baseline, arrival.limit, teach=explain_recall)
    if delivery.text is None or arrival.host_accepts(delivery.text.replace(ID, _SAMPLE_ID)):
        return delivery
    return Delivery.unchanged(delivery.before)


def _shorten_sheet(sheet: Sheet, context: Context, choose_removals: Chooser, *, shows_error: bool) -> list[Pointer]:
    """Shorten each segment, and return the pointers to earlier texts that this made."""
    # If a command failed with no error that we recognise, any line may hold the cause.
    may_remove_lines = shows_error or not sheet.failed
    pointers = []
    for segment in sheet.segments:
        pointers += _shorten_segment(sheet, segment, context, choose_removals, may_remove_lines=may_remove_lines)
    return pointers


def _shorten_segment(
    sheet: Sheet, segment: Segment, context: Context, choose_removals: Chooser, *, may_remove_lines: bool
) -> list[Pointer]:
    """Run the shortening steps on one segment, and return the pointers to earlier texts that they made.

    Without `may_remove_lines`, no rule applies, and only text that the agent asked to read gets pointers.
    """
    command = segment.command
    is_read = command.kind == CommandKind.READ
    if may_remove_lines and (not is_read or command.is_curl_body):
        remove_routine_lines(sheet, segment, choose_removals)
    if command.kind == CommandKind.WORK:
        trim_decoration(sheet, segment)
    if not is_read:
        shorten_bars(sheet, segment)
    is_json = not command.shows_files and (sheet.in_json or compact.is_json_document(sheet, segment))
    if is_json:  # it has to parse, so it gets no pointers or tables
        sheet.in_json = len(sheet.segments) == 1  # then the stream's next piece continues the document
        compact.compact_json(sheet, segment)
        return []
    pointers = replace_repeats(sheet, segment, context) if may_remove_lines or is_read else []
    _regroup(sheet, segment)
    return pointers


def _regroup(sheet: Sheet, segment: Segment) -> None:
    """Run the lossless steps, which write only once what many lines share. A file's lines only get a new layout."""
    command = segment.command
    if command.shows_files:
        layout.regroup(sheet, segment)
        return
    grouping.group_diagnostics(sheet, segment)
    layout.regroup(sheet, segment)
    compact.compact_json(sheet, segment)
    if not command.lists_names or command.subject:  # a name is easier to find in a list than in a table
        grouping.tabulate(sheet, segment)


def _delivered_pointers(pointers: list[Pointer], sheet: Sheet, delivery: Delivery) -> list[Pointer]:
    """Return the pointers whose markers the agent will read."""
    if delivery.text is None:  # it gets the original
        return []
    return [pointer for pointer in pointers if _is_in_output(pointer, sheet)]


def _is_in_output(pointer: Pointer, sheet: Sheet) -> bool:
    """Return whether a pointer's marker is still in the output, and was not cut for the host's limit."""
    verdict = sheet.removed[pointer.start]
    return verdict is not None and verdict.step == Step.REPEAT
