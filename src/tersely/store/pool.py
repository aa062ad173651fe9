"""The rule pool's tables, as plain rows. What a row means is for `tersely.rules` to say."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import astuple, dataclass, fields
from typing import Any, Protocol

IDLE_SECONDS = 1800  # after which a session that never closed is written back

_LEARNED = "origin != 'bundled' AND replaced_by = '' AND disabled = 0"
_RANK = "confidence * (uses + 1) DESC, name"
_SCORES = ("confidence", "uses", "replaced_by", "disabled")


class Connection(Protocol):
    """SQLite or PostgreSQL."""

    def execute(self, query: str, values: Sequence[object] = ()) -> list[Any]: ...
    def execute_many(self, query: str, rows: Iterable[Sequence[object]]) -> None: ...
    def transaction(self) -> AbstractContextManager[object]: ...


@dataclass(frozen=True)
class RuleRow:
    """One rule of the pool. The fields are the table's columns."""

    name: str
    rule: str  # the definition, as JSON
    program: str  # empty for a rule of several programs
    programs: str  # each between spaces
    origin: str
    parent: str
    confidence: float
    uses: int
    replaced_by: str
    disabled: int


@dataclass(frozen=True)
class OutcomeRow:
    """How one rule has fared in one session."""

    name: str
    rule: str
    confidence: float
    uses: int
    replaced_by: str
    complaints: int


@dataclass(frozen=True)
class BackOff:
    """A kind of line that a rule leaves alone in one project, because the agent asked for it there."""

    rule: str
    project: str
    keep: str  # the pattern for those lines
    example: str  # one of them, with secrets masked
    times: int  # how often it was asked for
    until: float  # the time at which it ends
    outputs_left: int = 1  # it ends before `until` once it has kept lines in so many more outputs


def _columns(record: Any) -> list[str]:
    return [field.name for field in fields(record)]


def _placeholders(values: Sequence[object]) -> str:
    """Return SQL's `?, ?, ?`, with one question mark for each value."""
    return ", ".join("?" * len(values))


class RuleRows:
    """The table of rules. One set of queries serves SQLite and PostgreSQL."""

    _COLUMNS = _columns(RuleRow)

    def __init__(self, db: Connection) -> None:
        self.db = db

    def _select(self, clause: str, values: Sequence[object] = ()) -> list[RuleRow]:
        """Return the rows that match `clause`, which is the rest of a query from its WHERE or ORDER BY on."""
        query = f"SELECT {', '.join(self._COLUMNS)} FROM rules {clause}"
        return [RuleRow(*row) for row in self.db.execute(query, values)]

    def all(self) -> list[RuleRow]:
        return self._select(f"ORDER BY {_RANK}")

    def named(self, names: Sequence[str]) -> list[RuleRow]:
        return self._select(f"WHERE name IN ({_placeholders(names)})", names) if names else []

    def changed_bundled(self) -> list[RuleRow]:
        """Return the bundled rules that are switched off or replaced, and their replacements."""
        return self._select("WHERE origin = 'bundled' AND (parent != '' OR replaced_by != '' OR disabled != 0)")

    def disabled(self) -> list[RuleRow]:
        return self._select("WHERE disabled != 0")

    def best(self, count: int) -> list[RuleRow]:
        """Return the learned rules in use, by rank."""
        return self._select(f"WHERE {_LEARNED} ORDER BY {_RANK} LIMIT ?", (count,))

    def best_for(self, programs: Sequence[str], count: int) -> list[RuleRow]:
        """Return the best learned rules in use for these programs.

        That is up to `count` for each program, and up to `count` more of the rules that list several programs. There is
        one query for each program, since each then reads only the head of the index.
        """
        rows = []
        for program in programs:
            rows += self._best_where("program = ?", [program], count)
        # A test for a substring that works in both SQLite and PostgreSQL.
        lists_program = "replace(programs, ?, '') != programs"
        lists_any_program = " OR ".join([lists_program] * len(programs))
        between_spaces = [f" {program} " for program in programs]
        return rows + self._best_where(f"program = '' AND ({lists_any_program})", between_spaces, count)

    def _best_where(self, condition: str, values: Sequence[object], count: int) -> list[RuleRow]:
        """Return up to `count` learned rules in use that meet an SQL condition: replacements first, then by rank."""
        return self._select(f"WHERE {condition} AND {_LEARNED} ORDER BY parent = '', {_RANK} LIMIT ?", (*values, count))

    def put(self, rows: Iterable[RuleRow]) -> None:
        """Add the rows, or overwrite them."""
        all_but_name = self._COLUMNS[1:]
        self._upsert(rows, all_but_name)

    def score(self, rows: Iterable[RuleRow]) -> None:
        """Add the rows. Of those that exist, change only the scores."""
        self._upsert(rows, _SCORES)

    def _upsert(self, rows: Iterable[RuleRow], overwritten: Sequence[str]) -> None:
        """Add the rows. Where a rule of that name exists, change only the `overwritten` columns."""
        changes = ", ".join(f"{name} = excluded.{name}" for name in overwritten)
        query = f"""INSERT INTO rules ({", ".join(self._COLUMNS)}) VALUES ({_placeholders(self._COLUMNS)})
            ON CONFLICT (name) DO UPDATE SET {changes}"""
        self.db.execute_many(query, (tuple(vars(row).values()) for row in rows))

    def delete(self, names: Iterable[str]) -> None:
        self.db.execute_many("DELETE FROM rules WHERE name = ?", [(name,) for name in names])

    def disable_with_descendants(self, name: str) -> None:
        """Disable the named rule, its replacements, their replacements, and so on."""
        self.db.execute(
            """WITH RECURSIVE line (name) AS (SELECT ? UNION SELECT rules.name FROM rules, line
            WHERE parent = line.name) UPDATE rules SET disabled = 1 WHERE name IN line""",
            (name,),
        )


class OutcomeRows:
    """The outcomes that each open session has yet to write back to the pool."""

    _COLUMNS = ", ".join(_columns(OutcomeRow))

    def __init__(self, db: Connection) -> None:
        self._db = db

    def add(self, session: str, rows: Iterable[OutcomeRow]) -> None:
        """Add to the session's pending outcomes. Uses and complaints add up, and the latest confidence holds."""
        # `max` prefers the name of a replacement to an empty string.
        query = f"""INSERT INTO outcomes (session, {self._COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT (session, name) DO UPDATE SET uses = uses + excluded.uses, confidence = excluded.confidence,
            replaced_by = max(replaced_by, excluded.replaced_by), complaints = complaints + excluded.complaints"""
        self._db.execute_many(query, ((session, *vars(row).values()) for row in rows))

    def take(self, session: str) -> list[OutcomeRow]:
        """Remove and return the session's pending outcomes. Call it in the transaction that writes them back."""
        rows = self._db.execute(f"SELECT {self._COLUMNS} FROM outcomes WHERE session = ? ORDER BY rowid", (session,))
        self._db.execute("DELETE FROM outcomes WHERE session = ?", (session,))
        return [OutcomeRow(*row) for row in rows]

    def discard(self, names: Iterable[str]) -> None:
        self._db.execute_many("DELETE FROM outcomes WHERE name = ?", [(name,) for name in names])

    def names(self) -> list[str]:
        return [name for (name,) in self._db.execute("SELECT DISTINCT name FROM outcomes")]

    def idle_sessions(self, now: float) -> list[str]:
        """Return the sessions that have pending outcomes and have long been silent."""
        query = "SELECT DISTINCT session FROM outcomes WHERE session NOT IN (SELECT key FROM sessions WHERE seen > ?)"
        return [key for (key,) in self._db.execute(query, (now - IDLE_SECONDS,))]


class BackOffRows:
    """The table of back-offs."""

    _SELECT = f"SELECT {', '.join(_columns(BackOff))} FROM back_offs"

    def __init__(self, db: Connection) -> None:
        self._db = db

    def in_force(self, now: float, project: str | None = None) -> list[BackOff]:
        """Return the back-offs that have not ended by `now`, in one project or in all."""
        if project is None:
            rows = self._db.execute(f"{self._SELECT} WHERE until > ? ORDER BY project, rule, keep", (now,))
        else:
            query = f"{self._SELECT} WHERE project = ? AND until > ? ORDER BY rule, until DESC, keep"
            rows = self._db.execute(query, (project, now))
        return [BackOff(*row) for row in rows]

    def of_rule(self, rule: str) -> list[BackOff]:
        """Return a rule's back-offs in every project, ended or not."""
        return [BackOff(*row) for row in self._db.execute(f"{self._SELECT} WHERE rule = ?", (rule,))]

    def put(self, back_off: BackOff) -> None:
        self._db.execute("INSERT OR REPLACE INTO back_offs VALUES (?, ?, ?, ?, ?, ?, ?)", astuple(back_off))

    def count_use(self, back_offs: Iterable[BackOff], now: float) -> None:
        """Subtract one from the outputs that each of these back-offs has left. End it `now` if that was its last."""
        query = """UPDATE back_offs SET outputs_left = outputs_left - 1,
            until = CASE WHEN outputs_left > 1 THEN until ELSE min(until, ?) END
            WHERE project = ? AND rule = ? AND keep = ?"""
        self._db.execute_many(query, ((now, each.project, each.rule, each.keep) for each in back_offs))

    def delete(self, rules: Iterable[str]) -> None:
        self._db.execute_many("DELETE FROM back_offs WHERE rule = ?", [(rule,) for rule in rules])

    def expire(self, ended_before: float) -> None:
        self._db.execute("DELETE FROM back_offs WHERE until < ?", (ended_before,))
