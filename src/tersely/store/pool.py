"""The global rule pool: ranking, and what the end of a task does to it."""

from __future__ import annotations

import json

from tersely.output.command import command_of
from tersely.output.echo import Terminal
from tersely.output.pipeline import read_screen
from tersely.rules import shipped
from tersely.rules.schema import START_CONFIDENCE, Rule
from tersely.store.database import Database
from tersely.store.originals import Originals

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any, Protocol

    from tersely.output.sheet import Sheet

    class Connection(Protocol):
        def execute(self, query: str, values: Sequence[object] = ()) -> list[Any]: ...
        def transaction(self) -> Any: ...


TAU = 0.2  # a rule under this confidence is not written back
_OLD_SHARE = 0.7
_LIVE = "replaced_by = '' AND disabled = 0"
_RANKED = "ORDER BY confidence * (uses + 1) DESC, name"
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
            return self._select(f"WHERE origin != 'bundled' AND {_LIVE} {_RANKED} LIMIT ?", (count,))
        names = [f" {program} " for program in dict.fromkeys(["*", *programs]) if program.isprintable()][:50]
        any_program = " OR ".join(["replace(programs, ?, '') != programs"] * len(names))
        ranked = _RANKED.replace("BY", "BY parent = '',")
        return self._select(
            f"WHERE origin != 'bundled' AND ({any_program}) AND {_LIVE} {ranked} LIMIT ?", (*names, count)
        )

    def put(self, rule: Rule) -> None:
        """Add the rule or overwrite it, scores included."""
        self._db.execute(
            """INSERT INTO rules VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (name) DO UPDATE SET
            rule = excluded.rule, programs = excluded.programs, confidence = excluded.confidence,
            uses = excluded.uses, replaced_by = excluded.replaced_by, disabled = excluded.disabled""",
            (
                *(rule.name, json.dumps(rule.definition()), f" {' '.join(rule.programs)} ", rule.origin, rule.parent),
                *(rule.confidence, rule.uses, rule.replaced_by, int(rule.disabled)),
            ),
        )

    def write_back(self, outcomes: list[dict[str, Any]]) -> None:
        """One task's results: for each rule its definition, final confidence, uses and, after a complaint, its heir."""
        if not outcomes:
            return
        with self._db.transaction():
            # An heir takes the rank that its parent had before the complaint.
            ranks = {outcome["rule"]["name"]: self.get(outcome["rule"]["name"]) for outcome in outcomes}
            for outcome in outcomes:
                rule, confidence, uses = Rule(**outcome["rule"]), outcome["confidence"], outcome["uses"]
                old = ranks[rule.name] or (rule.parent and (ranks.get(rule.parent) or self.get(rule.parent)))
                if not ranks[rule.name]:
                    rule = rule.changed(confidence=old.confidence if old else confidence, uses=old.uses if old else 0)
                    ranks[rule.name] = rule
                rule = ranks[rule.name] or rule
                if heir := outcome["replaced_by"]:
                    heir = rule.replaced_by or ("" if heir == rule.name else heir)
                    self.put(rule.changed(confidence=rule.confidence / 2, uses=rule.uses + uses, replaced_by=heir))
                elif uses and confidence >= TAU:
                    blended = _OLD_SHARE * rule.confidence + (1 - _OLD_SHARE) * confidence
                    self.put(rule.changed(confidence=blended, uses=rule.uses + uses))
                elif rule.parent:
                    self.put(rule)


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
                was = old.pop(rule.name, None) or Rule(confidence=START_CONFIDENCE)
                scores = {name: getattr(was, name) for name in ("confidence", "uses", "replaced_by", "disabled")}
                self.put(rule.changed(**scores))
            for name in old:
                self._local.execute("DELETE FROM rules WHERE name = ?", (name,))
            self._local.set_setting("bundled", stamp)

    def bundled(self) -> list[Rule]:
        self.seed()
        return self._select(f"WHERE origin = 'bundled' AND {_LIVE} ORDER BY name")

    def samples(self, program: str) -> list[Sheet]:
        outputs = self._originals.recent(_SAMPLES, None if program == "*" else program, _SAMPLE_BYTES)
        parts = [(output, part) for output in outputs for part in self._originals.parts(output.id)]
        return [read_screen(part.original, command_of(output.command), Terminal()) for output, part in parts]
