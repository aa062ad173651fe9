"""The team's pool: each write-back counts once, and each machine can ask what has changed."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from tersely.store.outbox import KEPT_DAYS
from tersely.store.pool import RuleTable

if TYPE_CHECKING:
    from tersely.store.pool import Outcome


class Change(NamedTuple):
    """A rule's row on the server. Nothing in it is trusted."""

    version: int
    name: str
    definition: str
    confidence: float
    uses: int
    replaced_by: str


class SharedPool(RuleTable):
    def identity(self) -> str:
        return str(self._db.execute("SELECT id FROM pool")[0][0])

    def accept(self, tasks: dict[str, list[Outcome]]) -> int:
        """Write back the tasks whose ids are new, and say how many were. A sender that got no answer sends again."""
        with self._db.transaction():
            query = "INSERT INTO receipts (id) SELECT unnest(?::text[]) ON CONFLICT DO NOTHING RETURNING id"
            new = {id for (id,) in self._db.execute(query, (list(tasks),))}
            self.write_tasks([outcomes for id, outcomes in tasks.items() if id in new])
            self._db.execute(f"DELETE FROM receipts WHERE time < now() - interval '{3 * KEPT_DAYS} days'")
        return len(new)

    def write_tasks(self, tasks: list[list[Outcome]]) -> list[str]:
        with self._db.transaction():
            names = super().write_tasks(tasks)
            # Writers take turns, so versions rise in the order of commits. The clock keeps them rising after a restore.
            self._db.execute(
                """UPDATE rules SET version = changed.n
                + (SELECT greatest(max(version), (extract(epoch FROM now()) * 1e6)::bigint) FROM rules)
                FROM unnest(?::text[]) WITH ORDINALITY AS changed (name, n) WHERE rules.name = changed.name""",
                (names,),
            )
        return names

    def changes(self, after: int, count: int) -> list[Change]:
        query = """SELECT version, name, left(rule, 200000), confidence, uses, replaced_by FROM rules
            WHERE version > ? ORDER BY version LIMIT ?"""
        return [Change(*row) for row in self._db.execute(query, (after, count))]
