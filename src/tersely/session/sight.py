"""First sight of one result: feedback, the pure pass, and then the commit."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace

from tersely.messages.tools import unwrap
from tersely.output import markers
from tersely.output.command import Command, command_of
from tersely.output.compress import Arrival, Compressed, compress
from tersely.output.context import Entry, Role
from tersely.output.patterns import literal
from tersely.output.source import OTHER, Source
from tersely.session import decisions, feedback, showing
from tersely.session.feedback import Latest, Repeat
from tersely.session.observation import Observation, Sighting, is_too_long
from tersely.session.recall import Request, request_in
from tersely.session.task import Task
from tersely.store.events import OUTPUT, RECALL
from tersely.support.tokens import count, estimate

_MARKER_WRITTEN = (
    "tersely: the text that you just wrote holds a marker from a shortened tool result. It stands for lines that were "
    "left out and is not part of any file. Unless you meant to write it, put the real lines in its place."
)


@dataclass(frozen=True)
class _Stored:
    shown: str  # the text for the agent, in its host's frame
    id: str | None  # of the original, if it was stored
    part: int | None = None  # the number of the stored part, if that holds a changed text


def see(task: Task, sighting: Sighting) -> Observation:
    """Return what the agent should read in place of a tool result. Everything is committed before this returns.

    A result seen before gets its stored decision, a `tersely show` call is answered, and any other is shortened.
    """
    if is_too_long(sighting.text):
        return Observation(sighting.text)
    if known := decisions.earlier(task, sighting):
        _index_again(task, sighting, known)
        return known
    if sighting.untouched:
        _index_unchanged(task, sighting)
        return Observation(sighting.text)
    command = command_of(sighting.tool.command) if sighting.tool.kind.runs_commands else None
    show_arguments = request_in(command) if command and not sighting.after else None
    if command and show_arguments:
        seen = showing.answer(task, sighting, command, show_arguments)
        with task.store.db.transaction():
            decisions.record(task, sighting, seen)
            task.save()
        return seen
    return _shorten(task, sighting, command)


def _shorten(task: Task, sighting: Sighting, command: Command | None) -> Observation:
    """Compress a new result, and commit the original, the decision and the task's state in one transaction."""
    key = sighting.call.id or os.urandom(8).hex()
    latest = Latest.of(sighting.call, command, sighting.wrapped.body)
    if sighting.after:
        again = sighting.after.again
    else:
        again = _record_complaints(task, sighting, command, latest)
        _index_call(task, sighting, key)
    is_ours = command is not None and (feedback.switches_off(command) or "tersely" in command.programs)
    arrival = _arrival_of(task, sighting, key, untouched=again or is_ours)
    compressed = compress(arrival, task.context, task.rules.apply, task.state.terminal)
    with task.store.db.transaction():
        seen = _commit(task, sighting, compressed, again=again)
        _update_state(task, sighting, compressed, seen, latest)
        decisions.record(task, sighting, seen)
        task.save()
    return seen


def _record_complaints(task: Task, sighting: Sighting, command: Command | None, new: Latest) -> bool:
    """Record any complaint that this call implies, and return whether the agent is asking again for everything.

    It complains by repeating the last command, or by typing a name that only a removed line held.
    """
    latest = task.state.latest
    repeat = Repeat.NO if sighting.tool.polls else latest.repeated_by(new, command)
    if repeat is Repeat.COMPLAINT:
        showing.complain(task, Request(latest.id))
    if command:
        for id, name in feedback.hindsight(command, task.context, task.state.description).items():
            showing.complain(task, Request(id, grep=literal(name)))
    return repeat is not Repeat.NO


def _arrival_of(task: Task, sighting: Sighting, key: str, *, untouched: bool) -> Arrival:
    """Build the input of `compress`: the result's body, without the frame that the host put around it."""
    wrapped = sighting.wrapped
    frame_chars = len(wrapped.head) + len(wrapped.tail)
    limit = sighting.limit or task.agent.limit
    baseline = sighting.baseline
    if baseline is not None and frame_chars:
        baseline = unwrap(sighting.call, baseline).body
    return Arrival(
        wrapped.body,
        _source_of(task, sighting),
        key=key,
        exit_code=sighting.exit_code,
        baseline=baseline,
        limit=max(limit - frame_chars, 1) if limit else None,
        fits=sighting.accepts,
        program=task.agent.program,
        carry=sighting.after.carry if sighting.after else None,
        untouched=untouched,
        pointers=task.agent.pointers,
    )


def _source_of(task: Task, sighting: Sighting) -> Source:
    """Return the command or tool that printed the result. For a poll, that is the command that it waits for."""
    tool = sighting.tool
    if tool.polls:
        waited_for = task.state.running.get(tool.polls)
        return Source.shell(waited_for) if waited_for else Source(OTHER, tool.label)
    if tool.kind.runs_commands:
        return Source.shell(tool.command)
    first_line = tool.first_line or 1
    lines_asked_for = tool.last_line - first_line + 1 if tool.last_line else None
    return Source(tool.kind, tool.label, tool.path, lines_asked_for)


def _commit(task: Task, sighting: Sighting, compressed: Compressed, *, again: bool) -> Observation:
    """Store the original, book the saving, and return what the agent reads."""
    arrival = compressed.arrival
    program = compressed.command.name if arrival.source.kind.runs_commands else sighting.call.name
    stored = _store_original(task, sighting, compressed, program)
    seen = Observation(
        stored.shown,
        stored.id,
        program,
        notice=_marker_warning(sighting),
        sources=frozenset(pointer.source for pointer in compressed.pointers),
        dropped=compressed.dropped,
        diagnosed=compressed.diagnosed,
        again=again,
        uncovered=task.rules.credit(compressed.fired),
        carry=compressed.carry,
    )
    is_over_limit = arrival.limit and len(arrival.text) > arrival.limit
    is_cut_by_host = is_over_limit and arrival.baseline is None
    _record_tokens(task, sighting, compressed, seen, None if is_cut_by_host else stored.part)
    return seen


def _store_original(task: Task, sighting: Sighting, compressed: Compressed, program: str) -> _Stored:
    """Store the original if the result has changed or the caller wants an id. Only then can markers hold the id."""
    id = sighting.after.id if sighting.after else None
    if not (compressed.changed or sighting.wants_id):
        return _Stored(sighting.text, id)
    arrival = compressed.arrival
    originals = task.store.originals
    id = id or originals.begin(task.agent.project, task.agent.key, program, arrival.source.label, sighting.exit_code)
    if not compressed.changed:
        originals.append(id, arrival.text, shown="", spans=[])
        return _Stored(sighting.text, id)
    body = compressed.text(id)
    part = originals.append(id, arrival.text, body, compressed.spans, arrival.baseline)
    return _Stored(sighting.wrapped.wrap(body), id, part)


def _record_tokens(task: Task, sighting: Sighting, compressed: Compressed, seen: Observation, part: int | None) -> None:
    """Write the result's tokens, before and after, to the ledger.

    They are estimates. Given the stored `part`, `stats` later replaces them by exact counts.
    """
    before = compressed.before
    after = compressed.after
    if sighting.framed and (compressed.changed or seen.again):
        before = count(sighting.framed(sighting.text))
        after = count(sighting.framed(seen.text))
        part = None
    if seen.again:  # a retry is what an earlier saving cost
        before = 0
        after = after or estimate(seen.text)
    kind = RECALL if seen.again else OUTPUT
    task.store.events.add(task.agent.project, seen.program, kind, before, after, part, session=task.agent.key)


def _update_state(task: Task, sighting: Sighting, compressed: Compressed, seen: Observation, new: Latest) -> None:
    """Update the task for this result: its terminal, its running processes, its context and its latest result."""
    state = task.state
    state.terminal = compressed.terminal
    if sighting.wrapped.process and not sighting.tool.polls:
        state.started(sighting.wrapped.process, sighting.tool.command)
    if entry := compressed.entry(seen.id or ""):
        task.add(entry)
    if seen.again:  # so that a third try gets everything too
        state.latest = replace(state.latest, time=new.time, reasoned=False)
        return
    # An output that comes in pieces is known by its first, as a retry has to be recognised from that.
    latest = state.latest if sighting.after else new
    state.latest = replace(
        latest,
        id=seen.id or "",
        time=new.time,
        dropped=latest.dropped or compressed.dropped,
        pointed=latest.pointed or compressed.pointed,
    )


def _index_call(task: Task, sighting: Sighting, key: str) -> None:
    """Add the command and any written text of a call to the context, so that results can point to them."""
    tool = sighting.tool
    if tool.command:
        task.add(Entry.command(key, tool.command))
    for text in tool.written:
        task.add(Entry.written(key, text, tool.path))


def _index_unchanged(task: Task, sighting: Sighting) -> None:
    """Add a call and its result to the context, without compressing the result."""
    key = sighting.call.id
    _index_call(task, sighting, key)
    arrival = _arrival_of(task, sighting, key, untouched=True)
    if entry := compress(arrival, task.context, task.rules.apply, task.state.terminal).entry(""):
        task.add(entry)


def _index_again(task: Task, sighting: Sighting, seen: Observation) -> None:
    """Add a result that is delivered again to the context, as it was shown, unless the context still holds it."""
    key = sighting.call.id
    if any(entry.key == key and entry.role is Role.RESULT for entry in reversed(task.context.entries)):
        return
    task.drop([key])
    if seen.text != sighting.text:
        sighting = replace(sighting, wrapped=unwrap(sighting.call, seen.text), baseline=None)
    _index_unchanged(task, sighting)


def _marker_warning(sighting: Sighting) -> str:
    """Return a warning for the agent if this call wrote one of our markers into a file, or else an empty string."""
    tool = sighting.tool
    writes_by_shell = any(sign in tool.command for sign in (">", "tee ", "<<"))
    written = "\n".join([*tool.written, tool.command if writes_by_shell else ""])
    is_new = markers.found_in(written) and not any(map(markers.found_in, tool.quoted))
    return _MARKER_WRITTEN if is_new else ""
