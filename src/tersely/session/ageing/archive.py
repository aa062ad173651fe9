"""What ageing reads from the store and writes to it."""

from __future__ import annotations

import json
import re
from typing import Any

from tersely.output.sheet import split_lines
from tersely.store import Store
from tersely.store.originals import Originals

PROGRAM = "aged"  # apart from every real program, so that no rule is tried on these copies or blamed for them
_MARKER = re.compile(r" show (\d{1,15})\]")


class Observed:
    """An output as `observe` stored it."""

    def __init__(self, originals: Originals, id: str) -> None:
        output, parts = originals.get(id), list(originals.parts(id))
        self._originals, self.id, self.command, self.exit_code = originals, id, output.command, output.exit_code
        self.shown = "".join(part.shown for part in parts)
        self.points = any(span[2] == "repeat" for part in parts for span in part.spans)

    def within(self, text: str) -> str:
        """A result as it would have been without `observe`, inside whatever the host put around it."""
        if not (quote := _quoting(self.shown, text)):
            return text
        full = "".join(part.original for part in self._originals.parts(self.id))
        return text.replace(quote(self.shown), quote(full), 1)

    def runs(self) -> list[tuple[str, list[str]]]:
        """For each pointer to earlier text: where it says that the lines are, and the lines."""
        found = []
        for part in self._originals.parts(self.id):
            lines = split_lines(part.original)[0]
            found += [(reason, lines[start:end]) for start, end, step, reason, _ in part.spans if step == "repeat"]
        return found

    def lines(self) -> list[str]:
        """What a later pointer can aim at: the lines that were shown, in full or through a marker that loses none."""
        found: list[str] = []
        for part in self._originals.parts(self.id):
            lines = split_lines(part.original)[0]
            for start, end, step, _, _ in reversed(part.spans):
                if step not in ("repeat", "fold", "layout"):
                    del lines[start:end]
            found += lines
        return found


class Archive:
    def __init__(self, store: Store, project: str, session: str) -> None:
        self._store, self._project, self._session = store, project, session
        self._observed: list[Observed] = []
        self._unclaimed: list[Observed] = []
        self._newest = 0

    def refresh(self) -> None:
        query = "SELECT id FROM outputs WHERE id > ? AND session = ? AND program != ? ORDER BY id"
        for (id,) in self._store.db.execute(query, (self._newest, self._session, PROGRAM)):
            self._observed.append(Observed(self._store.originals, str(id)))
            self._unclaimed.append(self._observed[-1])
            self._newest = id

    def rewind(self) -> None:
        self._unclaimed = self._observed.copy()

    def undelivered(self) -> list[Observed]:
        """What `observe` has returned since the last output that reached the history."""
        waiting = zip(reversed(self._unclaimed), reversed(self._observed), strict=False)
        return [unclaimed for unclaimed, observed in waiting if unclaimed is observed]

    def claim(self, text: str, command: str | None) -> Observed | None:
        """The output that a result delivers: the oldest that reads the same, or else the one that its marker names."""
        ids = _MARKER.findall(text)
        alike = (o for o in self._unclaimed if o.shown == text or (o.command == command and _quoting(o.shown, text)))
        found = next(alike, None) or next((o for o in self._unclaimed if o.id in ids), None)
        if found:
            self._unclaimed.remove(found)
        return found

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
