"""The pass over one tool result. It reads its arguments, changes none of them, and stores nothing."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from tersely.output import compact, grouping, layout, markers
from tersely.output.command import Command, Kind, command_for, command_of
from tersely.output.context import LABEL_CHARS, UNSEEN, WINDOW_CHARS, Context, Entry, Pointer, key_for, keys_of
from tersely.output.deliver import ID, Delivery, deliver
from tersely.output.echo import Terminal
from tersely.output.omissions import Chooser, no_rules, omit
from tersely.output.pointers import point_back
from tersely.output.repeats import keys_in, numbering_of
from tersely.output.screen import read_screen, shorten_bars, trim
from tersely.output.sheet import Segment, Sheet, Span, Step
from tersely.output.source import Source
from tersely.support.tokens import estimate

_CARRIED_LINES = 200
_ANY_ID = "999999"
_JOINING_STEPS = (Step.TABLE, Step.JSON, Step.GROUP)  # they rewrite one line to stand for those after it


@dataclass(frozen=True)
class Carry:
    """What one piece of a stream hands to the next."""

    tail: tuple[str, ...] = ()  # a traceback may go on
    diagnosed: bool = False
    in_json: bool = False


@dataclass(frozen=True)
class Arrival:
    """A tool result, and what is known about its way to the agent."""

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

    def host_takes(self, replacement: str) -> bool:
        return self.fits is None or self.fits(replacement)


@dataclass(frozen=True)
class Compressed:
    """The outcome of a pass. The text and the entry take the id under which the caller has stored the original."""

    arrival: Arrival
    command: Command  # for a poll, the command that it waits for
    carry: Carry
    terminal: Terminal
    sheet: Sheet
    delivery: Delivery
    pointers: list[Pointer] = field(default_factory=list)

    @property
    def changed(self) -> bool:
        return self.delivery.text is not None

    @property
    def before(self) -> int:
        """The estimated tokens of what the agent would have read."""
        return self.delivery.before

    @property
    def after(self) -> int:
        return self.delivery.after

    @cached_property
    def spans(self) -> list[Span]:
        return self.sheet.spans() if self.changed else []

    @property
    def fired(self) -> list[str]:
        """The names of the rules that removed lines."""
        return list(dict.fromkeys(span.rule for span in self.spans if span.rule))

    @property
    def dropped(self) -> bool:
        return any(span.step == Step.RULE for span in self.spans)

    @property
    def pointed(self) -> bool:
        return bool(self.pointers)

    @property
    def diagnosed(self) -> bool:
        """Whether this output, or an earlier piece of it, shows a failure."""
        return self.carry.diagnosed

    def text(self, id: str = "") -> str:
        """Return what the agent should read, with this recall id in its markers."""
        return self.arrival.text if self.delivery.text is None else self.delivery.text.replace(ID, id)

    def entry(self, id: str = "") -> Entry | None:
        """Return the record of this result for the context's index, so that later results can point to it.

        Return None if the agent gets no text, or if the host cuts it and we can't tell how much it keeps.
        """
        arrival = self.arrival
        host_shows_its_own = not self.changed and arrival.baseline is not None
        text = (arrival.baseline or "") if host_shows_its_own else self.text(id)
        is_cut_by_host = arrival.limit and len(text) > arrival.limit
        if not text or is_cut_by_host:
            return None
        can_be_pointed_to = arrival.pointers and len(text) <= WINDOW_CHARS and not host_shows_its_own
        content = "\n".join(self._readable_lines()) if can_be_pointed_to else ""
        return Entry(
            text,
            label=self.command.text[:LABEL_CHARS] or " ",
            id=id,
            hidden=self.sheet.hidden() if self.dropped else "",
            content=None if content == text else content,
            key=arrival.key or key_for(f"{self.command.text}\n{text}"),
            path=self.command.path,
            whole=len(self.sheet.segments) == 1 and self.command.span is None and not arrival.carry,
            pointers=tuple(self.pointers),
            numbering=tuple(numbering_of(self.sheet, self.sheet.segments)),
        )

    def _readable_lines(self) -> list[str]:
        """Return the original's lines, with UNSEEN in place of each that the agent can't read from this result.

        Only the readable ones may become the source of a later pointer.
        """
        sheet = self.sheet
        keys = [UNSEEN] * len(sheet.lines)
        for segment in sheet.segments:
            keys[segment.start : segment.end] = keys_in(sheet, segment)
        if not self.changed:
            return keys
        searches = any(segment.command.searches for segment in sheet.segments)
        unreadable = [span for span in self.spans if not _can_be_read(span, searches=searches)]
        for span in unreadable:
            joined_to = span.start - 1
            if span.step in _JOINING_STEPS and joined_to in sheet.rewritten:
                keys[joined_to] = UNSEEN
            keys[span.start : span.end] = [UNSEEN if key else "" for key in keys[span.start : span.end]]
        if searches:
            for i in _altered_hits(sheet, keys):
                keys[i] = UNSEEN
        return keys


def _can_be_read(span: Span, *, searches: bool) -> bool:
    """Return whether a span's lines are still readable: through a pointer, or regrouped.

    Search hits lose their form.
    """
    return span.step in (Step.REPEAT, Step.FOLD) or (span.step == Step.LAYOUT and not searches)


def _altered_hits(sheet: Sheet, keys: list[str]) -> list[int]:
    """Return the search hits that were rewritten so that their text is no longer the original's, as in `keys`."""
    altered = []
    for i, text in sheet.rewritten.items():
        if not sheet.gone[i] and keys_of([text.rstrip("\n")])[-1] != keys[i]:
            altered.append(i)
    return altered


def compress(
    arrival: Arrival, context: Context | None = None, choose: Chooser = no_rules, terminal: Terminal | None = None
) -> Compressed:
    """Decide what the agent reads in place of a tool result. `choose` gives the rules' verdicts on a segment."""
    context = context or Context()
    terminal = Terminal(**vars(terminal)) if terminal else Terminal()  # a copy, which reading the screen changes
    command = command_for(arrival.source)
    earlier = arrival.carry or Carry()
    text = "" if "\0" in arrival.text else arrival.text  # binary data passes through
    sheet = read_screen(text, command, terminal, earlier.tail, arrival.exit_code)
    sheet.in_json = earlier.in_json
    diagnosed = sheet.diagnosed or earlier.diagnosed
    pointers: list[Pointer] = []
    if arrival.untouched or not sheet.lines or not arrival.host_takes(""):
        delivery = _unchanged_delivery(arrival)
    else:
        sources = context if arrival.pointers else Context()
        for segment in sheet.segments:
            pointers += _condense(sheet, segment, sources, choose, explained=diagnosed or not sheet.failed)
        delivery = _deliver(sheet, arrival, context)
    standing = [] if delivery.text is None else [pointer for pointer in pointers if _is_in_output(pointer, sheet)]
    tail = (*earlier.tail, *sheet.lines[-_CARRIED_LINES:])
    carry = Carry(tail[-_CARRIED_LINES:], diagnosed, sheet.in_json)
    subject = command_of(terminal.running) if command.polls else command
    return Compressed(arrival, subject, carry, terminal, sheet, delivery, standing)


def _unchanged_delivery(arrival: Arrival) -> Delivery:
    """Return the delivery of a result that stays as it is."""
    shown = arrival.text if arrival.baseline is None else arrival.baseline
    return Delivery.unchanged(estimate(shown, roughly=True))


def _deliver(sheet: Sheet, arrival: Arrival, context: Context) -> Delivery:
    """Render the sheet, and deliver that text if it is better than the original and the host can take it."""
    rules_removed_lines = any(verdict.rule for verdict in filter(None, sheet.gone))
    teach = rules_removed_lines and not context.holds(markers.LESSON)
    delivery = deliver(sheet, arrival.program, arrival.baseline, arrival.limit, teach=teach)
    if delivery.text is None or arrival.host_takes(delivery.text.replace(ID, _ANY_ID)):
        return delivery
    return Delivery.unchanged(delivery.before)


def _condense(sheet: Sheet, segment: Segment, context: Context, choose: Chooser, *, explained: bool) -> list[Pointer]:
    """Run the shortening steps on one segment, and return the pointers that they made.

    `explained` is False if the command failed with no error that we recognise. Any line may then hold the cause, so
    none is removed.
    """
    command = segment.command
    is_read = command.kind == Kind.READ
    if explained and (not is_read or command.fetches):
        omit(sheet, segment, choose)
    if command.kind == Kind.WORK:
        trim(sheet, segment)
    if not is_read:
        shorten_bars(sheet, segment)
    if not command.shows_files and (sheet.in_json or compact.is_document(sheet, segment)):
        sheet.in_json = len(sheet.segments) == 1
        compact.compact(sheet, segment)
        return []
    pointers = point_back(sheet, segment, context) if explained or is_read else []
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
    compact.compact(sheet, segment)
    if not command.lists or command.subject:  # a name is easier to find in a list than in a table
        grouping.tabulate(sheet, segment)


def _is_in_output(pointer: Pointer, sheet: Sheet) -> bool:
    """Return whether a pointer's marker is still in the output, and was not cut for the host's limit."""
    verdict = sheet.gone[pointer.start]
    return verdict is not None and verdict.step == Step.REPEAT
