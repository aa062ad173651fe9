"""What one agent's task has to remember, and how that gets to and from the store."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from tersely.output.context import Context, Entry
from tersely.output.echo import Terminal
from tersely.rules.task import RulesState, TaskRules
from tersely.session.feedback import Latest
from tersely.store import Store
from tersely.support.settings import Settings

_ALIVE_SECONDS = 10  # between the signs of life of a task that has no state to save
_DESCRIPTION_CHARS = 20_000
_RUNNING_PROCESSES = 20
_RECALLED_IDS = 100


@dataclass(frozen=True)
class Agent:
    """Who reads the results, and through what kind of host."""

    key: str
    project: str
    persists: bool  # its task goes on in other processes, so all of its state is saved
    program: str = "tersely"  # how markers spell our command
    limit: int | None = None
    pointers: bool = True
    private: bool = False


@dataclass
class State:
    """What a task keeps from one result to the next, beside its context and its rules."""

    description: str = ""
    terminal: Terminal = field(default_factory=Terminal)
    latest: Latest = field(default_factory=Latest)
    running: dict[str, str] = field(default_factory=dict)  # the command of each process that a poll may wait for

    @classmethod
    def load(cls, saved: dict[str, Any]) -> State:
        """Return the state that a session has saved, in any format."""
        if "state" not in saved:  # format 1, of which only the description outlasts the context
            return cls(saved.get("task", ""))
        state = saved["state"]
        return cls(state["description"], Terminal(**state["terminal"]), Latest(**state["latest"]), state["running"])

    def dump(self) -> dict[str, Any]:
        """Return the state as plain data for JSON."""
        return {**vars(self), "terminal": vars(self.terminal), "latest": vars(self.latest)}

    def describe(self, description: str) -> None:
        self.description = description[:_DESCRIPTION_CHARS]

    def started(self, process: str, command: str) -> None:
        """Note the command of a process that a poll may wait for. Only the latest few are remembered."""
        self.running[process] = command
        self.running = dict(list(self.running.items())[-_RUNNING_PROCESSES:])


class Task:
    def __init__(self, store: Store, agent: Agent, settings: Settings) -> None:
        self.store = store
        self.agent = agent
        self.settings = settings
        self.recalled: deque[str] = deque(maxlen=_RECALLED_IDS)
        self._revision = store.sessions.revision(agent.key) if agent.persists else 0
        saved = store.sessions.state(agent.key) if agent.persists else {}
        self.state = State.load(saved)
        rules_state = RulesState.load(saved.get("rules"))
        self.rules = TaskRules(store, settings, key=agent.key, project=agent.project, state=rules_state)
        self.rules.plan(self.state.description)
        entries = store.sessions.entries(agent.key) if agent.persists else []
        self.context = Context(map(Entry.from_dict, entries))
        self._stored_entries = len(entries)
        self._added: list[Entry] = []  # since the last save
        self._dropped: set[str] = set()
        self._saved_at = 0.0

    def is_stale(self) -> bool:
        """Return whether another process has saved this task since we loaded it."""
        return self.agent.persists and self.store.sessions.revision(self.agent.key) != self._revision

    def add(self, entry: Entry) -> None:
        """Index a text that has entered the agent's context."""
        self.context.add(entry)
        self._added.append(entry)

    def drop(self, keys: Iterable[str]) -> None:
        """Forget the texts with these keys, which have left the agent's context."""
        dropped = set(keys)
        self.context.drop(dropped)
        self._added = [entry for entry in self._added if entry.key not in dropped]
        self._dropped |= dropped

    def forget(self) -> None:
        """Forget all earlier texts, since any of them may have left the agent's context."""
        self.context = Context(bounded=self.context.bounded)
        self._added = []
        self.state.terminal = Terminal(running=self.state.terminal.running)
        self.state.latest = Latest()

    def unbound(self) -> None:
        """Stop limiting the context to the recent past, for a caller that shows us the real history."""
        self.context.bounded = False

    def save(self) -> None:
        """Commit the task's state, the changes to its context and its rules' outcomes.

        A task that doesn't persist saves no state, but now and then marks its session as alive.
        """
        with self.store.db.transaction():
            if self.agent.persists:
                self._save_context()
                saved = {"state": self.state.dump(), "rules": self.rules.state.dump()}
                self._revision = self.store.sessions.save(self.agent.key, saved)
            elif abs(time.time() - self._saved_at) > _ALIVE_SECONDS:  # the clock may also have been set back
                self.store.sessions.save(self.agent.key, {})
                self._saved_at = time.time()
            self.rules.save()
        self._added = []
        self._dropped = set()

    def end(self) -> None:
        """Commit the rules' outcomes, and close the stored session, leaving no state or context to resume."""
        with self.store.db.transaction():
            self.store.sessions.keep_entries(self.agent.key, 0)
            self.store.sessions.save(self.agent.key, {}, open=False)
            self.rules.save()

    def _save_context(self) -> None:
        """Bring the stored entries up to date: delete the dropped, insert the added, and trim the oldest."""
        sessions = self.store.sessions
        if self._dropped:
            sessions.drop_entries(self.agent.key, self._dropped)
        sessions.add_entries(self.agent.key, [entry.as_dict() for entry in self._added])
        count = len(self.context.entries)
        has_only_grown = not self._dropped and count == self._stored_entries + len(self._added)
        if not has_only_grown:
            sessions.keep_entries(self.agent.key, count)
        self._stored_entries = count
