"""A result is decided once. Seen again, after a retry, a restart or a fork, it gives the same bytes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from tersely.output.context import Context, digest_of
from tersely.session.observation import Observation, Sighting
from tersely.session.task import Task
from tersely.store.decisions import Identity


@dataclass(frozen=True)
class Decision:
    """What a result was turned into, as it is stored."""

    text: str | None  # None where the result stayed as it was
    id: str | None
    program: str
    notice: str
    dropped: bool
    diagnosed: bool
    sources: dict[str, list[str]]  # by the key of each text that it points to: the digests of its entries
    agent_program: str  # how its markers spell our command

    def observation(self, sighting: Sighting) -> Observation:
        """Return what the agent reads when the result is seen again."""
        text = sighting.text if self.text is None else self.text
        sources = frozenset(self.sources)
        return Observation(text, self.id, self.program, self.notice, sources, self.dropped, self.diagnosed)


def record(task: Task, sighting: Sighting, observation: Observation) -> None:
    """Store what a result was turned into, so that it gets the same text when it is seen again.

    Nothing is stored for a later piece of an output. Nor is it without a call id, since only that id can show that a
    result is the same one and not a new run of the command.
    """
    if not sighting.call.id or sighting.after:
        return
    text = None if observation.text == sighting.text else observation.text
    sources = _digests_by_key(task.context, observation.sources)
    decision = Decision(
        text=text,
        id=observation.id,
        program=observation.program,
        notice=observation.notice,
        dropped=observation.dropped,
        diagnosed=observation.diagnosed,
        sources=sources,
        agent_program=task.agent.program,
    )
    _store_decision(task, sighting, decision)


def earlier_observation(task: Task, sighting: Sighting) -> Observation | None:
    """Return what this result was turned into when it was first seen, or None if it is new.

    A forked session may inherit the decision of another session of the project.
    """
    if not sighting.call.id or sighting.after:
        return None
    identity = _identity(task, sighting)
    if stored := task.store.decisions.latest_of_session(identity):
        return Decision(**stored).observation(sighting)
    if sighting.inherits and not task.agent.private:
        for fields in task.store.decisions.of_project(identity):
            decision = Decision(**fields)
            if _is_valid_here(task, decision):
                _store_decision(task, sighting, decision)
                return decision.observation(sighting)
    return None


def _is_valid_here(task: Task, decision: Decision) -> bool:
    """Return whether another session's decision can be used in this one.

    Its markers must spell our command the same way, and point only to texts that this context holds too.
    """
    here = _digests_by_key(task.context, decision.sources)
    return decision.agent_program == task.agent.program and here == decision.sources


def _store_decision(task: Task, sighting: Sighting, decision: Decision) -> None:
    """Store a decision under the result's identity, with the digest of the text that was sent."""
    identity = _identity(task, sighting)
    sent = identity.content if decision.text is None else digest_of(decision.text)
    task.store.decisions.add(identity, sent, decision.id, vars(decision))


def _identity(task: Task, sighting: Sighting) -> Identity:
    """Return the key under which a result's decision is stored: the session, and hashes of the call id and text."""
    return Identity(task.agent.project, task.agent.key, digest_of(sighting.call.id), digest_of(sighting.text))


def _digests_by_key(context: Context, keys: Iterable[str]) -> dict[str, list[str]]:
    """Map each of these keys to the sorted hashes of the texts that the context holds under that key."""
    digests: dict[str, set[str]] = {key: set() for key in keys}
    if not digests:
        return {}
    for entry in context.entries:
        if entry.key in digests:
            digests[entry.key].add(context.source_text(entry).digest)
    return {key: sorted(found) for key, found in digests.items()}
