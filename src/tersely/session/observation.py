"""One output's way through a task: feedback, the pass, the decision, and the record."""

from __future__ import annotations

import time

from tersely.output.command import Command, command_of
from tersely.output.context import WINDOW_CHARS, Context, keys_after
from tersely.output.deliver import ID, Delivery, deliver
from tersely.output.patterns import literal
from tersely.output.pipeline import condense, read_screen
from tersely.rules.learning.evolution import MODEL_CHARS
from tersely.session import feedback
from tersely.session.recall import Request
from tersely.store.events import OUTPUT, RECALL
from tersely.support.errors import StoreError
from tersely.support.tokens import count, estimate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from tersely.output.sheet import Sheet
    from tersely.session.task import Task

_CARRIED_LINES = 200
_MODEL_OUTPUTS = 5


class Observation:
    """`text` is for the agent. `id` recalls the original; it is None where nothing was stored."""

    def __init__(self, text: str, id: str | None = None, program: str = "") -> None:
        self.text, self.id, self.program = text, id, program
        self.uncovered = 0  # characters that no rule accounts for
        self.dropped = False  # whether rules removed lines
        self.diagnosed = False  # whether the output, or an earlier piece of it, shows a failure
        self.again = self.in_json = False
        self.tail: list[bytes] = []  # for the next piece, where a traceback may go on

    def __repr__(self) -> str:
        return f"Observation(text={self.text!r}, id={self.id!r})"


class Arrival:
    """The arguments of `Session.observe`."""

    def __init__(
        self,
        command: Command,
        output: str,
        exit_code: int | None,
        baseline: str | None,
        fits: Callable[[str], bool] | None,
        after: Observation | None,
        framed: Callable[[str], str] | None,
    ) -> None:
        self.command, self.output, self.exit_code = command, output, exit_code
        self.baseline, self.after, self.framed = baseline, after, framed
        self.fits = fits or (lambda _: True)
        self.wants_id = not fits or bool(after)  # a host sees an id only in a marker


def compress(task: Task, new: Arrival) -> Observation:
    command, output, after = new.command, new.output, new.after
    again = after.again if after else _listen(task, command, output)
    before = after.tail if after else []
    sheet = read_screen("" if "\0" in output else output, command, task.terminal, before)
    subject = command_of(task.terminal.running) if command.polls else command
    seen = Observation(output, after.id if after else None, subject.name)
    sheet.in_json, seen.again = bool(after and after.in_json), again
    seen.tail = (before + sheet.probes[-_CARRIED_LINES:])[-_CARRIED_LINES:]
    seen.diagnosed = sheet.diagnosed or bool(after and after.diagnosed)
    if again or not sheet.lines or feedback.switches_off(command) or "tersely" in command.programs or not new.fits(""):
        size = estimate(output if new.baseline is None else new.baseline)
        delivery = Delivery(None, 0 if again else size, size)  # a retry is what an earlier saving cost
    else:
        delivery = _shorten(task, new, sheet, seen)
    steps = set() if delivery.text is None else sheet.steps()
    seen.dropped, seen.in_json = "rule" in steps, sheet.in_json
    with task.store.db.transaction():
        _record(task, new, subject, sheet, delivery, seen)
        if again:
            task.latest.time, task.latest.notes = time.time(), 0
        else:
            task.latest.record(command, output, seen.id or "", steps, bool(after))
        task.save()
    if delivery.text is None and new.baseline is not None:
        shown, keys = new.baseline, None
    else:
        indexed = task.agent.pointers and len(seen.text) <= WINDOW_CHARS
        shown, keys = seen.text, keys_after(sheet, bool(delivery.text)) if indexed else ""
    hidden = sheet.hidden() if seen.dropped else ""
    task.remember(shown, subject.text[:200] or " ", seen.id or "", hidden, keys)
    return seen


def _listen(task: Task, command: Command, output: str) -> bool:
    """Take complaints from what the agent has typed. True if it is asking again to see everything."""
    again, complains = task.latest.retried(command, output)
    if complains:
        _blame(task, Request(task.latest.id))
    for id, name in feedback.hindsight(command, task.context, task.description).items():
        _blame(task, Request(id, grep=literal(name)))
    task.remember(command.text)
    return again


def _blame(task: Task, request: Request) -> None:
    try:
        for _ in request.read(task.store.originals.parts(request.id)):
            pass
    except StoreError:
        return
    for blame in request.blamed():
        task.rules.complain(*blame)


def _shorten(task: Task, new: Arrival, sheet: Sheet, seen: Observation) -> Delivery:
    rules, agent = task.rules, task.agent
    if not rules.planned:
        rules.plan(task.description)
    sheet.succeeded, sheet.failed = new.exit_code == 0, bool(new.exit_code)
    sheet.written = [entry.text for entry in task.context.entries if not entry.label]
    condense(sheet, seen.diagnosed or not new.exit_code, task.context if agent.pointers else Context(), rules.apply)
    seen.uncovered, rules.uncovered = rules.uncovered, 0
    delivery = deliver(sheet, agent.program, new.baseline, agent.limit)
    if delivery.text is not None and not new.fits(delivery.text.replace(ID, "999999")):
        return Delivery(None, delivery.before, delivery.before)
    return delivery


def _record(task: Task, new: Arrival, command: Command, sheet: Sheet, delivery: Delivery, seen: Observation) -> None:
    """Store the original, and only then give the result its id."""
    originals, agent, part = task.store.originals, task.agent, None
    asks = task.asks_later and seen.uncovered >= MODEL_CHARS
    if new.wants_id or asks or delivery.text is not None:
        seen.id = seen.id or originals.begin(agent.project, agent.key, seen.program, command.text, new.exit_code)
        if delivery.text is None:
            originals.append(seen.id, new.output, "", [])
        else:
            seen.text = delivery.text.replace(ID, seen.id)
            part = originals.append(seen.id, new.output, seen.text, sheet.spans(), new.baseline)
            if new.baseline is None and agent.limit and len(new.output) > agent.limit:
                part = None  # the stored text is more than the host would have shown
        if asks:
            task.uncovered = [*task.uncovered, seen.id][-_MODEL_OUTPUTS:]
    kind = RECALL if delivery.after > delivery.before else OUTPUT
    before, after = delivery.before, delivery.after
    if new.framed and before != after:
        before, after, part = before and count(new.framed(new.output)), count(new.framed(seen.text)), None
    task.store.events.add(agent.project, seen.program, kind, before, after, part)
