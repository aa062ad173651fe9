"""The global rule pool: ranking, and what the end of a task does to it."""

from __future__ import annotations

import json

from tersely.output.command import command_of
from tersely.output.echo import Terminal
from tersely.output.pipeline import read_screen
from tersely.rules import shipped
from tersely.rules.schema import Rule
from tersely.store.database import Database
from tersely.store.originals import Originals

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any, Protocol

    from tersely.output.sheet import Sheet

    Outcome = dict[str, Any]

    class Connection(Protocol):
        def execute(self, query: str, values: Sequence[object] = ()) -> list[Any]: ...
        def execute_many(self, query: str, rows: Iterable[Sequence[object]]) -> None: ...
        def transaction(self) -> Any: ...


TAU = 0.2  # a rule under this confidence is not written back
_OLD_SHARE = 0.7
_LIVE = "replaced_by = '' AND disabled = 0"
_RANKED = "ORDER BY confidence * (uses + 1) DESC, name"
_LEARNED = f"origin != 'bundled' AND {_LIVE}"
_HEIRS_FIRST = "BY parent = '',"
_SCORES = ("confidence", "uses", "replaced_by", "disabled")
_COLUMNS = ("name", "rule", "program", "programs", "origin", "parent", *_SCORES)
_SAMPLES, _SAMPLE_BYTES = 3, 20_000


class RuleTable:
    """The queries and the arithmetic, for SQLite and PostgreSQL alike."""

    def __init__(self, db: Connection) -> None:
        self._db = db

    def _select(self, clause: str, values: Sequence[object] = ()) -> list[Rule]:
        rows = self._db.execute(f"SELECT rule, confidence, uses, replaced_by, disabled FROM rules {clause}", values)
        return [
            Rule(**json.loads(rule), confidence=confidence, uses=uses, replaced_by=heir, disabled=bool(disabled))
            for rule, confidence, uses, heir, disabled in rows
        ]

    def all(self) -> list[Rule]:
        return self._select(_RANKED)

    def get(self, name: str) -> Rule | None:
        return next(iter(self._select("WHERE name = ?", (name,))), None)

    def top(self, count: int, programs: Iterable[str] | None = None) -> list[Rule]:
        """The best learned rules in use. Among those for `programs`, replacements come first: they keep lines."""
        if programs is None:
            return self._select(f"WHERE {_LEARNED} {_RANKED} LIMIT ?", (count,))
        names = [program for program in dict.fromkeys(["*", *programs]) if program and program.isprintable()][:50]
        ranked = f"AND {_LEARNED} {_RANKED.replace('BY', _HEIRS_FIRST)} LIMIT ?"
        # One query a program reads just the head of the index. A rule for several programs is filed under "".
        found = [rule for name in names for rule in self._select(f"WHERE program = ? {ranked}", (name, count))]
        listed = " OR ".join(["replace(programs, ?, '') != programs"] * len(names))
        found += self._select(f"WHERE program = '' AND ({listed}) {ranked}", (*[f" {name} " for name in names], count))
        return sorted(found, key=lambda rule: (not rule.parent, -rule.rank, rule.name))[:count]

    def put(self, rule: Rule) -> None:
        """Add the rule or overwrite it, scores included."""
        self._save([rule], _COLUMNS[1:])

    def _save(self, rules: Iterable[Rule], overwritten: Sequence[str]) -> None:
        self._db.execute_many(
            f"""INSERT INTO rules ({", ".join(_COLUMNS)}) VALUES ({_marks(_COLUMNS)})
            ON CONFLICT (name) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in overwritten)}""",
            map(_row, rules),
        )

    def write_back(self, outcomes: list[Outcome]) -> None:
        """One task's results: for each rule its definition, final confidence, uses and, after a complaint, its heir."""
        if outcomes:
            self.write_tasks([outcomes])

    def write_tasks(self, tasks: list[list[Outcome]]) -> list[str]:
        """Several tasks in turn, with one read and one write. Returns the names of the rules that changed."""
        defined = {outcome["rule"]["name"]: Rule(**outcome["rule"]) for outcomes in tasks for outcome in outcomes}
        names = [*{*defined, *(rule.parent for rule in defined.values())}, ""]
        with self._db.transaction():
            rows = self._db.execute(
                f"SELECT name, {', '.join(_SCORES)} FROM rules WHERE name IN ({_marks(names)})", names
            )
            scores = {name: Rule(**dict(zip(_SCORES, values, strict=True))) for name, *values in rows}
            changed: dict[str, Rule] = {}
            for outcomes in tasks:
                scores |= (settled := _settle(outcomes, scores))
                changed |= settled
            self._save([defined[name].changed(**_scores(rule)) for name, rule in changed.items()], _SCORES)
        return list(changed)


def _settle(outcomes: list[Outcome], before: dict[str, Rule]) -> dict[str, Rule]:
    """The scores that one task changes."""
    after: dict[str, Rule] = {}
    new: dict[str, Rule] = {}
    for outcome in outcomes:
        name, parent = outcome["rule"]["name"], outcome["rule"].get("parent", "")
        confidence, uses, heir = outcome["confidence"], outcome["uses"], outcome["replaced_by"]
        if not (old := after.get(name) or before.get(name)):
            # An heir takes the rank that its parent had before the complaint.
            start = before.get(parent) or new.get(parent) or Rule(confidence=confidence)
            old = new[name] = start.changed(replaced_by="")
        if heir:
            heir = old.replaced_by or ("" if heir == name else heir)
            after[name] = old.changed(confidence=old.confidence / 2, uses=old.uses + uses, replaced_by=heir)
        elif uses and confidence >= TAU:
            blended = _OLD_SHARE * old.confidence + (1 - _OLD_SHARE) * confidence
            after[name] = old.changed(confidence=blended, uses=old.uses + uses)
        elif parent:
            after[name] = old
    return after


def _scores(rule: Rule) -> dict[str, Any]:
    return {name: getattr(rule, name) for name in _SCORES}


def _row(rule: Rule) -> tuple[object, ...]:
    programs = rule.programs or ("*",)  # with none, its signature decides
    return (
        *(rule.name, json.dumps(rule.definition()), "" if programs[1:] else programs[0], f" {' '.join(programs)} "),
        *(rule.origin, rule.parent, rule.confidence, rule.uses, rule.replaced_by, int(rule.disabled)),
    )


def _marks(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))


class Pool(RuleTable):
    """This machine's pool, which also holds the bundled rules and has stored outputs to try new ones on."""

    def __init__(self, db: Database, originals: Originals) -> None:
        super().__init__(db)
        self._local, self._originals = db, originals

    def seed(self) -> None:
        """Bring the bundled rules up to this release's, and keep their scores."""
        if self._local.setting("bundled") == (stamp := shipped.stamp()):
            return
        rules = shipped.bundled_rules()
        with self._local.transaction():
            old = {rule.name: rule for rule in self._select("WHERE origin = 'bundled' AND parent = ''")}
            for rule in rules:
                self.put(rule.changed(**_scores(old.pop(rule.name, rule))))
            for name in old:
                self._local.execute("DELETE FROM rules WHERE name = ?", (name,))
            self._local.set_setting("bundled", stamp)

    def bundled(self) -> list[Rule]:
        self.seed()
        return self._select(f"WHERE origin = 'bundled' AND {_LIVE} ORDER BY name")

    def adopt(self, rules: list[Rule]) -> None:
        """Take the shared pool's scores. What this machine has disabled or replaced stays so, heirs included."""
        for rule in rules:
            if own := self.get(rule.name):
                rule = rule.changed(replaced_by=own.replaced_by or rule.replaced_by, disabled=own.disabled)
            self._save([rule], _SCORES)
            if not own and (parent := self.get(rule.parent)) and parent.disabled:
                self._local.execute(  # its own heirs may have arrived before it
                    """WITH RECURSIVE line (name) AS (SELECT ? UNION SELECT rules.name FROM rules, line
                    WHERE parent = line.name) UPDATE rules SET disabled = 1 WHERE name IN line""",
                    (rule.name,),
                )

    def samples(self, program: str) -> list[Sheet]:
        outputs = self._originals.recent(_SAMPLES, None if program == "*" else program, _SAMPLE_BYTES)
        parts = [(output, part) for output in outputs for part in self._originals.parts(output.id)]
        return [read_screen(part.original, command_of(output.command), Terminal()) for output, part in parts]
