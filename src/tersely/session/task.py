"""What one agent's task has to remember, and how that gets to and from the store."""

from __future__ import annotations

import time

from tersely.output.context import Context, Entry
from tersely.output.echo import Terminal
from tersely.rules.learning.evolution import TaskRules
from tersely.session.feedback import Latest
from tersely.store.events import MODEL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tersely.rules.learning.adviser import ModelAdviser
    from tersely.store import Store
    from tersely.support.settings import Settings

MAX_CHARS, MAX_LINES = 32_000_000, 2_500_000  # a longer output passes through


def is_too_long(output: str) -> bool:
    """Time and memory go by the line as much as by the character."""
    return len(output) > MAX_CHARS or (len(output) > MAX_LINES and max(map(output.count, "\n\r")) > MAX_LINES)


_ALIVE_SECONDS = 10  # between the signs of life of a task that has no state to save


class Agent:
    """Who reads the results, and through what kind of host."""

    def __init__(self, key: str, persists: bool, project: str, program: str, limit: int | None, pointers: bool) -> None:
        self.key, self.project = key, project
        self.persists = persists  # its task goes on in other processes, so all of the state is saved
        self.program = program  # how markers spell our command
        self.limit, self.pointers = limit, pointers


class Task:
    def __init__(self, store: Store, agent: Agent, settings: Settings, adviser: ModelAdviser | None) -> None:
        self.store, self.agent, self.adviser = store, agent, adviser
        state = store.sessions.state(agent.key) if agent.persists else {}
        self.description: str = state.get("task", "")
        self.terminal = Terminal(state.get("terminal"))
        self.latest = Latest(state.get("latest"))
        self.rules = TaskRules(store.pool, settings, adviser, state.get("rules"))
        self.asks_later = bool(settings.model) and not adviser
        self.uncovered: list[str] = state.get("uncovered", [])  # outputs to ask the model about at the end
        self._context = None if agent.persists else Context()
        self._unsaved: list[Entry] = []
        self._saved = 0.0

    @property
    def context(self) -> Context:
        if self._context is None:
            self._context = Context([*self.store.sessions.context(self.agent.key), *self._unsaved])
        return self._context

    def remember(self, text: str, label: str = "", id: str = "", hidden: str = "", keys: str | None = None) -> None:
        """Index text that has entered the agent's context."""
        if not text or len(text) > (self.agent.limit or MAX_CHARS):  # we can't tell what the host kept of it
            return
        entry = Entry(text, label, id, hidden, keys)
        if self._context is not None:
            self._context.add(entry)
        if self.agent.persists:
            self._unsaved.append(entry)

    def forget(self) -> None:
        self._context, self._unsaved = Context(), []
        self.terminal.prompt, self.latest = "", Latest()
        if self.agent.persists:
            self.store.sessions.remember(self.agent.key, [], 0)

    def save(self, *, open: bool = True) -> None:
        state: dict[str, object] = {}
        if self.agent.persists and open:
            state = {"task": self.description[:20_000], "terminal": vars(self.terminal), "latest": vars(self.latest)}
            state |= {"rules": self.rules.state(), "uncovered": self.uncovered}
        sessions, key = self.store.sessions, self.agent.key
        with self.store.db.transaction():
            if state or not open or time.time() - self._saved > _ALIVE_SECONDS:
                sessions.save(key, state, open=open)
                self._saved = time.time()
            sessions.add_outcomes(key, self.rules.outcomes)
            if self._unsaved:
                sessions.remember(key, self._unsaved, len(self._context.entries) if self._context else None)
            if self.adviser and (tokens := self.adviser.take_tokens()):
                self.store.events.add(self.agent.project, "", MODEL, 0, tokens)
        self.rules.outcomes, self._unsaved = [], []
