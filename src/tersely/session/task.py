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
        """Build the state from what a session has saved, in any format. An empty dict gives a new state."""
        if "state" not in saved:  # format 1, of which only the description outlasts the context
            return cls(saved.get("task", ""))
        state = saved["state"]
        return cls(state["description"], Terminal(**state["terminal"]), Latest(**state["latest"]), state["running"])

    def dump(self) -> dict[str, Any]:
        """Return the state as plain data for JSON."""
        return {**vars(self), "terminal": vars(self.terminal), "latest": vars(self.latest)}

    def add_process(self, process: str, command: str) -> None:
        """Remember the command of a background process, for later polls of it. Only the latest few are kept."""
        self.running[process] = command
        most_recent = list(self.running.items())[-_RUNNING_PROCESSES:]
        self.running = dict(most_recent)


class Task:
    """One agent's state in memory: the texts in its context, its rules, and what it ran last."""

    def __init__(self, store: Store, agent: Agent, settings: Settings) -> None:
        """Start a new task, or if `agent.persists`, load what an earlier process has saved of it."""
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
        self._stored_entry_count = len(entries)
        self._unsaved_entries: list[Entry] = []  # since the last save
        self._unsaved_drops: set[str] = set()
        self._saved_at = 0.0

    def is_stale(self) -> bool:
        """Return whether another process has saved this task since we loaded it."""
        return self.agent.persists and self.store.sessions.revision(self.agent.key) != self._revision

    def set_description(self, description: str) -> None:
        """Say what the agent is to do, which guides the choice of rules."""
        self.state.description = description[:_DESCRIPTION_CHARS]
        self.rules.plan(self.state.description)

    def add(self, entry: Entry) -> None:
        """Add a text that has entered the agent's context, so that later results can point to it."""
        self.context.add(entry)
        self._unsaved_entries.append(entry)

    def drop(self, keys: Iterable[str]) -> None:
        """Forget the texts with these keys, which have left the agent's context."""
        dropped = set(keys)
        self.context.drop(dropped)
        self._unsaved_entries = [entry for entry in self._unsaved_entries if entry.key not in dropped]
        self._unsaved_drops |= dropped

    def forget(self) -> None:
        """Forget all earlier texts, since any of them may have left the agent's context."""
        self.context = Context(bounded=self.context.bounded)
        self._unsaved_entries = []
        self.state.terminal = Terminal(running=self.state.terminal.running)  # the running command goes on
        self.state.latest = Latest()

    def lift_context_limit(self) -> None:
        """Let the context grow without limit, for a caller that tells us which texts have really left it."""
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
        self._unsaved_entries = []
        self._unsaved_drops = set()

    def end(self) -> None:
        """Commit the rules' outcomes, and close the stored session, leaving no state or context to resume."""
        with self.store.db.transaction():
            self.store.sessions.trim_entries(self.agent.key, keep=0)
            self.store.sessions.save(self.agent.key, {}, open=False)
            self.rules.save()

    def _save_context(self) -> None:
        """Bring the stored entries up to date: delete the dropped, insert the added, and trim the oldest."""
        sessions = self.store.sessions
        if self._unsaved_drops:
            sessions.drop_entries(self.agent.key, self._unsaved_drops)
        sessions.add_entries(self.agent.key, [entry.as_dict() for entry in self._unsaved_entries])
        count = len(self.context.entries)
        has_only_grown = not self._unsaved_drops and count == self._stored_entry_count + len(self._unsaved_entries)
        if not has_only_grown:
            sessions.trim_entries(self.agent.key, keep=count)
        self._stored_entry_count = count
