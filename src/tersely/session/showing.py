"""Handles an agent's `tersely show` commands. Its shell may be in a container without tersely; then we answer them."""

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
from tersely.session.recall import RecallRequest
from tersely.session.task import Task
from tersely.store.events import RECALL
from tersely.support.errors import RecallError, StoreError, TerselyError
from tersely.support.tokens import count, estimate

_SHOW_FAILED = re.compile(
    r"""(?mx) tersely .* (?: not\ found | No\ such\ file | not\ recognized )   # sh, bash, PowerShell
            | not\ found:\ tersely                                             # zsh
            | ^tersely:\                                                       # our own error
    """
)
_MAX_SEARCHED_CHARS = 2000  # a shell's error message is looked for only this far into its output
_EXIT_STATUS = re.compile(r"(?i)(exit\w*\D{0,12}|returncode\D{0,4})\d+")  # as a host words it: "Exit code 127"
_PIPE_WARNING = (
    "tersely show could not run in that shell, so disregard what followed it in the pipe. It would have printed:\n"
)


def read_original(task: Task, request: RecallRequest) -> Iterator[str]:
    """Return the requested text of a stored output, in pieces. Raises RecallError if this agent may not read it."""
    output = task.store.originals.get(request.id)
    request.check_access(output, task.agent.project, task.agent.key)
    if task.agent.private and output.session != task.agent.key:
        raise RecallError(f"output {request.id} belongs to another session")
    return request.read(task.store.originals.parts(request.id))


def record_reading(task: Task, request: RecallRequest, tokens: int, *, piped: bool) -> None:
    """Record that `tokens` of an original were read: as a complaint and a cost, unless they went into a pipe."""
    task.recalled.append(request.id)
    if not piped:
        blame_rules(task, request)
        log_recall_tokens(task, request.id, tokens)
    task.save()


def blame_rules(task: Task, request: RecallRequest) -> None:
    """File a complaint against each compression rule that had removed lines which the agent is now asking for."""
    with suppress(StoreError):  # an output that has expired blames nobody
        for complaint in request.complaints(task.store.originals.parts(request.id)):
            task.rules.complain(complaint)


def log_recall_tokens(task: Task, id: str, tokens: int) -> None:
    """Record in the ledger that recalling the output with this id added `tokens` to the agent's context."""
    program = task.store.originals.get(id).program
    task.store.events.add(task.agent.project, program, RECALL, 0, tokens, session=task.agent.key)


def answer_show_command(task: Task, sighting: Sighting, command: Command, arguments: list[str]) -> Observation:
    """Return what the agent should read as the result of its `tersely show` command, and record the recall.

    `sighting` holds what its shell printed. That is kept if the shell could run tersely; otherwise we supply the text.
    """
    request: RecallRequest | None
    try:
        request = _parse_arguments(arguments)
        show_output = "".join(read_original(task, request))
    except TerselyError as error:
        request = None
        show_output = f"tersely: {error}\n"

    ran_in_shell = _ran_in_shell(command, sighting)
    if ran_in_shell:
        text = sighting.text
    else:
        text = _replace_shell_error(sighting, command, show_output, succeeded=request is not None)

    if request:
        _record_recall(task, request, sighting, text, ran_in_shell=ran_in_shell, is_piped=_has_pipe(command))
    task.state.latest = Latest()  # so that the next command doesn't count as a retry of the one before this
    _index_answer(task, sighting, command, text)
    return Observation(text, request.id if request else None, program="tersely")


def _record_recall(
    task: Task, request: RecallRequest, sighting: Sighting, text: str, *, ran_in_shell: bool, is_piped: bool
) -> None:
    """Record that the agent recalled `text`: blame the rules that had removed it, and log the tokens that it cost."""
    task.recalled.append(request.id)
    was_filtered = ran_in_shell and is_piped  # then we can't tell which lines the agent wanted
    if not was_filtered:
        blame_rules(task, request)
    is_already_logged = ran_in_shell and not is_piped  # `tersely show` logs its own output, unless that is piped
    if not is_already_logged:
        # The count is exact if we know how the host formats the text for the model.
        tokens = count(sighting.framed(text)) if sighting.framed else estimate(text)
        log_recall_tokens(task, request.id, tokens)


def _index_answer(task: Task, sighting: Sighting, command: Command, text: str) -> None:
    """Index the answer so that later results can point to its lines, unless it is so long that the host will cut it."""
    visible_text = text
    if sighting.baseline and text == sighting.text:
        visible_text = sighting.baseline  # the host's own version, which it shows when we change nothing
    max_chars = sighting.limit or task.agent.limit
    if not max_chars or len(visible_text) <= max_chars:
        task.add(Entry(visible_text, label=command.text, key=sighting.call.id))


def _parse_arguments(arguments: list[str]) -> RecallRequest:
    """Parse the arguments of `tersely show`. Raises RecallError unless they hold exactly one id."""
    options: dict[str, str] = {}
    ids = []
    words = iter(arguments)
    for word in words:
        name, equals_sign, value = word.partition("=")
        if name not in ("--lines", "--grep"):
            ids.append(word)
            continue
        if not equals_sign:  # `--lines 1:5` rather than `--lines=1:5`
            value = next(words, "")
        options[name.removeprefix("--")] = value
    if len(ids) != 1:
        raise RecallError("usage: tersely show ID [--lines A:B] [--grep RE]")
    return RecallRequest(ids[0], **options)


def _ran_in_shell(command: Command, sighting: Sighting) -> bool:
    """Return whether `tersely show` ran successfully in the agent's shell, judging by what the shell printed."""
    output = sighting.wrapped.body
    if _SHOW_FAILED.search(output[:_MAX_SEARCHED_CHARS]):
        return False
    is_piped_or_redirected = any(program.reads_pipe or program.is_redirected for program in command.stages)
    if is_piped_or_redirected:
        return True  # a filter may print nothing, or fail, although tersely worked
    return bool(output.strip()) and not sighting.exit_code


def _has_pipe(command: Command) -> bool:
    """Return whether any program of the command line reads from a pipe."""
    return any(program.reads_pipe for program in command.stages)


def _replace_shell_error(sighting: Sighting, command: Command, show_output: str, *, succeeded: bool) -> str:
    """Return the tool result with `show_output`, which is what `tersely show` would have printed if it could have run.

    `succeeded` is False if `show_output` is an error message.
    """
    runs_only_tersely = command.programs == ["tersely"]
    if runs_only_tersely:
        body = show_output
    else:  # keep what the other programs printed
        warning = _PIPE_WARNING if _has_pipe(command) else ""
        body = f"{sighting.wrapped.body.rstrip()}\n{warning}{show_output}"
    if not sighting.accepts(body):  # too long for the host, for example
        return sighting.text
    if succeeded and runs_only_tersely:
        return _with_exit_code_zero(sighting.wrapped).wrap(body)
    return sighting.wrapped.wrap(body)


def _with_exit_code_zero(result: Wrapped) -> Wrapped:
    """Change the exit code in the host's text around an output to 0: "Exit code 127" becomes "Exit code 0"."""
    if not result.exit_code:
        return result
    head = _EXIT_STATUS.sub(r"\g<1>0", result.head)  # group 1 is the words before the number
    tail = _EXIT_STATUS.sub(r"\g<1>0", result.tail)
    return replace(result, head=head, tail=tail)
