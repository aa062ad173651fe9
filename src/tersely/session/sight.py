"""Handle one tool result: look for complaints in the call, compress the result, and store what was decided."""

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
from tersely.session.feedback import Latest, Retry
from tersely.session.observation import MAX_CHARS, Observation, Sighting, is_too_long
from tersely.session.recall import RecallRequest, show_arguments_in
from tersely.session.task import Task
from tersely.store.events import OUTPUT, RECALL
from tersely.support.tokens import count, estimate

_MARKER_WRITTEN = (
    "tersely: the text that you just wrote holds a marker from a shortened tool result. It stands for lines that were "
    "left out and is not part of any file. Unless you meant to write it, put the real lines in its place."
)


@dataclass(frozen=True)
class _StoredResult:
    shown: str  # the text for the agent, in its host's frame
    id: str | None  # of the original, if it was stored
    part: int | None = None  # the number of the stored part, if that holds a changed text


def see(task: Task, sighting: Sighting) -> Observation:
    """Return what the agent should read in place of a tool result. Everything is committed before this returns.

    A result seen before gets its stored decision, a `tersely show` call is answered, and any other is shortened.
    """
    if is_too_long(sighting.text):
        return Observation(sighting.text)
    if stored_observation := decisions.earlier_observation(task, sighting):
        _restore_to_context(task, sighting, stored_observation)
        return stored_observation
    if sighting.untouched:
        _index_unchanged(task, sighting)
        return Observation(sighting.text)
    command = command_of(sighting.tool.command) if sighting.tool.kind.runs_commands else None
    show_arguments = show_arguments_in(command) if command and not sighting.after else None
    if command and show_arguments:
        observation = showing.answer_show_command(task, sighting, command, show_arguments)
        with task.store.db.transaction():
            decisions.record(task, sighting, observation)
            task.save()
        return observation
    return _shorten(task, sighting, command)


def note(task: Task, text: str, *, tool: bool) -> None:
    """Add a text that is no result of ours to the context: the agent's reasoning, or another `tool`'s output."""
    task.state.latest.record_note(tool=tool)
    longest = task.agent.limit or MAX_CHARS  # of a longer text we can't tell what the host kept
    if text and len(text) <= longest:
        task.add(Entry.note(text, tool=tool))
    if task.agent.persists:
        task.save()


def _shorten(task: Task, sighting: Sighting, command: Command | None) -> Observation:
    """Compress a new result, and commit the original, the decision and the task's state in one transaction.

    `command` is None for a tool that is not a shell.
    """
    key = sighting.call.id or os.urandom(8).hex()
    new_result = Latest.of(sighting.call, command, sighting.wrapped.body)
    if sighting.after:  # a later piece of one output, whose call was handled with the first piece
        wants_everything = sighting.after.again
    else:
        wants_everything = _record_complaints(task, sighting, command, new_result)
        _index_call(task, sighting, key)
    # The output of tersely itself, or of a command that sets TERSELY_OFF, stays as it is.
    is_exempt = command is not None and (feedback.switches_tersely_off(command) or "tersely" in command.programs)
    arrival = _compression_input(task, sighting, key, untouched=wants_everything or is_exempt)
    compressed = compress(arrival, task.context, task.rules.apply, task.state.terminal)
    with task.store.db.transaction():
        observation = _store_result(task, sighting, compressed, wants_everything=wants_everything)
        _update_state(task, sighting, compressed, observation, new_result)
        decisions.record(task, sighting, observation)
        task.save()
    return observation


def _record_complaints(task: Task, sighting: Sighting, command: Command | None, new_result: Latest) -> bool:
    """Record any sign in this call that the agent missed lines which rules had removed.

    The signs are repeating the last command, and typing a name that only a removed line held. Return True if the call
    is such a repeat, so that its result should be shown in full.
    """
    latest = task.state.latest
    retry = Retry.NO if sighting.tool.polled_process else latest.classify_retry(new_result, command)
    if retry is Retry.COMPLAINT:
        showing.blame_rules(task, RecallRequest(latest.id))
    if command:
        name_by_output_id = feedback.names_from_hidden_lines(command, task.context, task.state.description)
        for id, name in name_by_output_id.items():
            showing.blame_rules(task, RecallRequest(id, grep=literal(name)))
    return retry is not Retry.NO


def _compression_input(task: Task, sighting: Sighting, key: str, *, untouched: bool) -> Arrival:
    """Build the input of `compress`: the result's body, without the header and footer that the host put around it.

    The host's limit is reduced by their length. With `untouched`, the result is only indexed, and not shortened.
    """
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
    if tool.polled_process:
        waited_for = task.state.running.get(tool.polled_process)
        return Source.shell(waited_for) if waited_for else Source(OTHER, tool.label)
    if tool.kind.runs_commands:
        return Source.shell(tool.command)
    first_line = tool.first_line or 1
    lines_asked_for = tool.last_line - first_line + 1 if tool.last_line else None
    return Source(tool.kind, tool.label, tool.path, lines_asked_for)


def _store_result(task: Task, sighting: Sighting, compressed: Compressed, *, wants_everything: bool) -> Observation:
    """Store the original, reward the rules that fired, record the tokens saved, and return what the agent reads.

    `wants_everything` says that the agent repeated the command to see its whole output.
    """
    arrival = compressed.arrival
    program = compressed.command.name if arrival.source.kind.runs_commands else sighting.call.name
    stored = _store_original(task, sighting, compressed, program)
    uncovered_chars = task.rules.credit(compressed.fired)
    observation = Observation(
        stored.shown,
        stored.id,
        program,
        notice=_marker_warning(sighting),
        sources=frozenset(pointer.source for pointer in compressed.pointers),
        dropped=compressed.dropped,
        diagnosed=compressed.diagnosed,
        again=wants_everything,
        uncovered=uncovered_chars,
        carry=compressed.carry,
    )
    # If the host would have cut the original in an unknown way, the stored texts can't give an exact saving.
    is_over_limit = arrival.limit and len(arrival.text) > arrival.limit
    is_cut_by_host = is_over_limit and arrival.baseline is None
    part_to_recount = None if is_cut_by_host else stored.part
    _record_tokens(task, sighting, compressed, observation, part_to_recount)
    return observation


def _store_original(task: Task, sighting: Sighting, compressed: Compressed, program: str) -> _StoredResult:
    """Store the original output so that it can be recalled, and return the text to show, with its id in the markers.

    An unchanged result is stored only if the caller wants an id. A later piece of an output is added to the first's id.
    """
    id = sighting.after.id if sighting.after else None
    if not (compressed.changed or sighting.wants_id):
        return _StoredResult(sighting.text, id)
    arrival = compressed.arrival
    originals = task.store.originals
    if not id:
        id = originals.begin(task.agent.project, task.agent.key, program, arrival.source.label, sighting.exit_code)
    if not compressed.changed:
        originals.append(id, arrival.text, shown="", spans=[])
        return _StoredResult(sighting.text, id)
    body = compressed.text(id)
    part = originals.append(id, arrival.text, body, compressed.spans, arrival.baseline)
    return _StoredResult(sighting.wrapped.wrap(body), id, part)


def _record_tokens(
    task: Task, sighting: Sighting, compressed: Compressed, observation: Observation, part: int | None
) -> None:
    """Record the result's tokens before and after compression, for `stats`.

    They are estimates. `part` is the number of the stored texts, from which `stats` later makes exact counts; it is
    None if that is impossible or needless.
    """
    before = compressed.before
    after = compressed.after
    if sighting.framed and (compressed.changed or observation.again):  # count the host's whole message, exactly
        before = count(sighting.framed(sighting.text))
        after = count(sighting.framed(observation.text))
        part = None
    if observation.again:  # the agent ran the command again because of us, so all of it is a cost
        before = 0
        after = after or estimate(observation.text)
    kind = RECALL if observation.again else OUTPUT
    task.store.events.add(task.agent.project, observation.program, kind, before, after, part, session=task.agent.key)


def _update_state(
    task: Task, sighting: Sighting, compressed: Compressed, observation: Observation, new_result: Latest
) -> None:
    """Update the task for this result: its terminal, its running processes, its context and its latest result."""
    state = task.state
    state.terminal = compressed.terminal
    starts_background_process = sighting.wrapped.process and not sighting.tool.polled_process
    if starts_background_process:
        state.add_process(sighting.wrapped.process, sighting.tool.command)
    if entry := compressed.entry(observation.id or ""):
        task.add(entry)
    # `state.latest` describes the last result, so that the next call can be recognised as a retry of it.
    if observation.again:  # keep describing the shortened result, so that a third try gets everything too
        state.latest = replace(state.latest, time=new_result.time, reasoned=False)
        return
    # For an output in pieces, keep the checksums of the first piece, which a retry will be compared with.
    latest = state.latest if sighting.after else new_result
    state.latest = replace(
        latest,
        id=observation.id or "",
        time=new_result.time,
        dropped=latest.dropped or compressed.dropped,
        pointed=latest.pointed or compressed.pointed,
    )


def _index_call(task: Task, sighting: Sighting, key: str) -> None:
    """Add the command and any written text of a call to the context, so that results can point to them."""
    tool = sighting.tool
    if tool.command:
        task.add(Entry.command(key, tool.command))
    for text in tool.new_texts:
        task.add(Entry.written(key, text, tool.path))


def _index_unchanged(task: Task, sighting: Sighting) -> None:
    """Add a call and its result to the context, without shortening the result."""
    key = sighting.call.id
    _index_call(task, sighting, key)
    arrival = _compression_input(task, sighting, key, untouched=True)
    parsed = compress(arrival, task.context, task.rules.apply, task.state.terminal)  # it only reads the lines
    if entry := parsed.entry():
        task.add(entry)


def _restore_to_context(task: Task, sighting: Sighting, observation: Observation) -> None:
    """Put a result that is being delivered again back into the context, unless it is still there.

    It goes in as the agent saw it, so as the shortened text of `observation`.
    """
    key = sighting.call.id
    if any(entry.key == key and entry.role is Role.RESULT for entry in reversed(task.context.entries)):
        return
    task.drop([key])  # its command may still be there, and is about to be added again
    if observation.text != sighting.text:
        sighting = replace(sighting, wrapped=unwrap(sighting.call, observation.text), baseline=None)
    _index_unchanged(task, sighting)


def _marker_warning(sighting: Sighting) -> str:
    """Return a warning for the agent if this call wrote one of our markers into a file, or else an empty string."""
    tool = sighting.tool
    writes_by_shell = any(sign in tool.command for sign in (">", "tee ", "<<"))
    written = "\n".join([*tool.new_texts, tool.command if writes_by_shell else ""])
    # If the old text that an edit quotes has a marker too, the file held one already.
    adds_marker = markers.has_marker(written) and not any(map(markers.has_marker, tool.old_texts))
    return _MARKER_WRITTEN if adds_marker else ""
