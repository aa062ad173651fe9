"""What ageing reads from the store and writes to it."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

from tersely.output.sheet import split_lines
from tersely.store import Store

PROGRAM = "aged"  # apart from every real program, so that no rule is tried on these copies or blamed for them
_MARKER = re.compile(r" show (\d{1,15})\]")


class Observed(NamedTuple):
    """An output as `observe` stored it."""

    id: str
    command: str
    exit_code: int | None
    shown: str


class Archive:
    def __init__(self, store: Store, project: str, session: str) -> None:
        self._store, self._project, self._session = store, project, session
        self._observed: dict[str, Observed] = {}
        self._unclaimed: list[Observed] = []
        self._newest = 0

    def refresh(self) -> None:
        query = "SELECT id FROM outputs WHERE id > ? AND session = ? AND program != ? ORDER BY id"
        for (id,) in self._store.db.execute(query, (self._newest, self._session, PROGRAM)):
            output = self._store.originals.get(str(id))
            shown = "".join(part.shown or part.original for part in self._store.originals.parts(output.id))
            self._observed[output.id] = observed = Observed(output.id, output.command, output.exit_code, shown)
            self._unclaimed.append(observed)
            self._newest = id

    def rewind(self) -> None:
        self._unclaimed = list(self._observed.values())

    def claim(self, text: str, command: str | None) -> Observed | None:
        """The output that a result delivers: named by its marker, or else the oldest one that reads the same."""
        marked = (self._observed.get(id) for id in _MARKER.findall(text))
        alike = (o for o in self._unclaimed if o.shown == text or (o.command == command and _quoting(o.shown, text)))
        found = next(alike, None) or next(filter(None, marked), None)
        if found in self._unclaimed:
            self._unclaimed.remove(found)
        return found

    def pointed_lines(self, observed: Observed) -> list[tuple[str, list[str]]]:
        """For each pointer to earlier text: where it says that the lines are, and the lines."""
        runs = []
        for part in self._store.originals.parts(observed.id):
            spans = [span for span in part.spans if span[2] == "repeat" and ("earlier" in span[3] or "last" in span[3])]
            lines = split_lines(part.original)[0] if spans else []
            runs += [(reason, lines[start:end]) for start, end, _, reason, _ in spans]
        return runs

    def original(self, text: str, observed: Observed | None) -> str:
        """The result as it would have been without `observe`, inside whatever the host put around it."""
        if observed and (quote := _quoting(observed.shown, text)):
            full = "".join(part.original for part in self._store.originals.parts(observed.id))
            return text.replace(quote(observed.shown), quote(full), 1)
        return text

    def begin(self, command: str, exit_code: int | None) -> str:
        return self._store.originals.begin(self._project, self._session, PROGRAM, command, exit_code)

    def keep(self, id: str, original: str, digest: str) -> None:
        span = (0, len(split_lines(original)[0]), "age", "an old result, replaced by a digest", "")
        self._store.originals.append(id, original, digest, [span])

    def load(self) -> dict[str, Any]:
        return self._store.sessions.state(f"{PROGRAM}:{self._session}")

    def save(self, state: dict[str, Any]) -> None:
        self._store.sessions.save(f"{PROGRAM}:{self._session}", state, open=False)


_QUOTINGS = (str, str.strip, lambda s: json.dumps(s)[1:-1], lambda s: json.dumps(s, ensure_ascii=False)[1:-1])


def _quoting(shown: str, text: str) -> Any:
    """How the host wrote an output into its message: as it is, trimmed, or as a JSON string."""
    return next((quote for quote in _QUOTINGS if shown.strip() and quote(shown) in text), None)
