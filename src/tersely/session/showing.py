"""Answer an agent's `tersely show`, since its shell may be in a container without us."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from tersely.messages.tools import Wrapped
from tersely.output.command import Command
from tersely.output.context import Entry
from tersely.session.feedback import Latest
from tersely.session.observation import Observation, Sighting
from tersely.session.recall import Request
from tersely.session.task import Task
from tersely.store.events import RECALL
from tersely.support.errors import RecallError, StoreError, TerselyError
from tersely.support.tokens import count, estimate

_NOT_RUN = re.compile(
    r"""(?mx) tersely .* (?: not\ found | No\ such\ file | not\ recognized )   # sh, bash, PowerShell
            | not\ found:\ tersely                                             # zsh
            | ^tersely:\                                                       # our own error
    """
)
_FAILURE_CHARS = 2000  # a shell's complaint is looked for only this far into its output
_FAILED_STATUS = re.compile(r"(?i)(exit\w*\D{0,12}|returncode\D{0,4})\d+")  # in a host's frame
_VOID = "tersely show could not run in that shell, so disregard what followed it in the pipe. It would have printed:\n"


def original(task: Task, request: Request) -> Iterator[str]:
    """The text that a request asks for, piece by piece, if this agent may read it."""
    output = task.store.originals.get(request.id)
    request.check(output, task.agent.project, task.agent.key)
    if task.agent.private and output.session != task.agent.key:
        raise RecallError(f"output {request.id} belongs to another session")
    return request.read(task.store.originals.parts(request.id))


def complain(task: Task, request: Request) -> None:
    """Tell the rules that had removed what the request asks for."""
    with suppress(StoreError):  # an output that has expired blames nobody
        for complaint in request.complaints(task.store.originals.parts(request.id)):
            task.rules.complain(complaint)


def charge(task: Task, id: str, tokens: int) -> None:
    """Book what a recall put into the context."""
    program = task.store.originals.get(id).program
    task.store.events.add(task.agent.project, program, RECALL, 0, tokens, session=task.agent.key)


def answer(task: Task, sighting: Sighting, command: Command, arguments: list[str]) -> Observation:
    """The result of a `tersely show`: the shell's own output where it ran us, and else what we would have printed."""
    has_run = _has_run(command, sighting)
    request: Request | None
    try:
        request = _parse(arguments)
        recalled = "".join(original(task, request))
    except TerselyError as error:
        request = None
        recalled = f"tersely: {error}\n"
    text = sighting.text if has_run else _in_place_of_failure(sighting, command, recalled, found=request is not None)
    if request:
        task.recalled.append(request.id)
        is_piped = _is_piped(command)
        if not (is_piped and has_run):  # what a pipe picked out tells nothing about the rules
            complain(task, request)
        if is_piped or not has_run:  # otherwise the command has booked what it printed
            tokens = count(sighting.framed(text)) if sighting.framed else estimate(text)
            charge(task, request.id, tokens)
    task.state.latest = Latest()
    _index(task, sighting, command, text)
    return Observation(text, request.id if request else None, "tersely")


def _index(task: Task, sighting: Sighting, command: Command, text: str) -> None:
    """Let later results point to the answer, as the host shows it, unless the host will cut it."""
    shown = sighting.baseline if sighting.baseline and text == sighting.text else text
    limit = sighting.limit or task.agent.limit
    if not limit or len(shown) <= limit:
        task.add(Entry(shown, label=command.text, key=sighting.call.id))


def _parse(arguments: list[str]) -> Request:
    """The request that the arguments of `tersely show` make. It raises if they don't name exactly one id."""
    options: dict[str, str] = {}
    ids = []
    words = iter(arguments)
    for word in words:
        name, assigned, value = word.partition("=")
        if name in ("--lines", "--grep"):
            options[name.removeprefix("--")] = value if assigned else next(words, "")
        else:
            ids.append(word)
    if len(ids) != 1:
        raise RecallError("usage: tersely show ID [--lines A:B] [--grep RE]")
    return Request(ids[0], **options)


def _has_run(command: Command, sighting: Sighting) -> bool:
    """Whether the shell found our program, and that found the original."""
    output = sighting.wrapped.body
    if _NOT_RUN.search(output[:_FAILURE_CHARS]):
        return False
    if any(simple.piped or simple.silent for simple in command.simples):
        return True  # no output is an answer too
    return bool(output.strip()) and not sighting.exit_code


def _is_piped(command: Command) -> bool:
    """Whether any program of the command reads a pipe."""
    return any(simple.piped for simple in command.simples)


def _in_place_of_failure(sighting: Sighting, command: Command, recalled: str, *, found: bool) -> str:
    """The result with the recalled text in it, after whatever the command's other programs printed.

    If the host can't take that, the result stays as it is. `found` says that the text is an original, not our error.
    """
    runs_only_us = command.programs == ["tersely"]
    body = recalled
    if not runs_only_us:
        warning = _VOID if _is_piped(command) else ""
        body = f"{sighting.wrapped.body.rstrip()}\n{warning}{recalled}"
    if not sighting.accepts(body):
        return sighting.text
    frame = _as_success(sighting.wrapped) if found and runs_only_us else sighting.wrapped
    return frame.wrap(body)


def _as_success(frame: Wrapped) -> Wrapped:
    """The host's frame with an exit status of 0, so that it no longer reports the shell's failure to find us."""
    if not frame.exit_code:
        return frame
    head = _FAILED_STATUS.sub(r"\g<1>0", frame.head)
    tail = _FAILED_STATUS.sub(r"\g<1>0", frame.tail)
    return replace(frame, head=head, tail=tail)
