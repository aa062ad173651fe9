"""Answer an agent's `tersely show`, since its shell may be in a container without us."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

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
    """The shell's own output where it ran us, and otherwise what we would have printed."""
    has_run = _has_run(command, sighting)
    is_piped = any(simple.piped for simple in command.simples)
    id = None
    try:
        request = _parse(arguments)
        recalled = "".join(original(task, request))
        id = request.id
    except TerselyError as error:
        recalled = f"tersely: {error}\n"
    text = sighting.text
    if not has_run:
        body = _beside(command, sighting.wrapped.body, recalled, is_piped=is_piped)
        if sighting.accepts(body):
            text = _in_frame(sighting, body, succeeded=bool(id) and command.programs == ["tersely"])
    if id:
        task.recalled.append(id)
        if not (is_piped and has_run):  # what a pipe picked out tells nothing about the rules
            complain(task, request)
        if is_piped or not has_run:  # otherwise the command has booked what it printed
            charge(task, id, count(sighting.framed(text)) if sighting.framed else estimate(text))
    task.state.latest = Latest()
    shown = sighting.baseline if sighting.baseline and text == sighting.text else text
    if len(shown) <= (sighting.limit or task.agent.limit or len(shown)):
        task.add(Entry(shown, label=command.text, key=sighting.call.id))
    return Observation(text, id, "tersely")


def _parse(arguments: list[str]) -> Request:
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
    if _NOT_RUN.search(output[:2000]):
        return False
    if any(simple.piped or simple.silent for simple in command.simples):
        return True  # no output is an answer too
    return bool(output.strip()) and not sighting.exit_code


def _beside(command: Command, output: str, recalled: str, *, is_piped: bool) -> str:
    """The recalled text, after whatever the command's other programs printed."""
    if command.programs == ["tersely"]:
        return recalled
    return f"{output.rstrip()}\n{_VOID if is_piped else ''}{recalled}"


def _in_frame(sighting: Sighting, body: str, *, succeeded: bool) -> str:
    """The body in the host's frame, which no longer reports the shell's failure to find us."""
    frame = sighting.wrapped
    if succeeded and frame.exit_code:
        frame = replace(frame, head=_FAILED_STATUS.sub(r"\g<1>0", frame.head))
        frame = replace(frame, tail=_FAILED_STATUS.sub(r"\g<1>0", frame.tail))
    return frame.wrap(body)
