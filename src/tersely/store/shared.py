"""The tables of a team's pool: each write-back counts once, and each machine can ask what has changed."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from tersely.store.outbox import KEPT_DAYS
from tersely.store.pool import RuleRows

_RECEIPT_DAYS = 3 * KEPT_DAYS  # well beyond the time for which a machine may send a task again


@dataclass(frozen=True)
class ServerRow:
    """A rule's row on the server. Nothing in it is trusted."""

    version: int
    name: str
    definition: str
    confidence: float
    uses: int
    replaced_by: str


class SharedRows(RuleRows):
    def identity(self) -> str:
        """Return the id that this pool was given when it was made."""
        return str(self.db.execute("SELECT id FROM pool")[0][0])

    def is_writable(self) -> bool:
        """Return whether this role may write back. A standby, or a role that may only read, can still fetch."""
        query = """SELECT current_setting('transaction_read_only') = 'off'
            AND has_table_privilege('rules', 'INSERT') AND has_table_privilege('rules', 'UPDATE')
            AND has_table_privilege('receipts', 'INSERT')"""
        return bool(self.db.execute(query)[0][0])

    def acknowledge(self, ids: Iterable[str]) -> set[str]:
        """Record that these tasks were received, and return the ids that were not received before.

        A sender that got no answer sends its tasks again, and they must not count twice.
        """
        self.db.execute(f"DELETE FROM receipts WHERE time < now() - interval '{_RECEIPT_DAYS} days'")
        query = "INSERT INTO receipts (id) SELECT unnest(?::text[]) ON CONFLICT DO NOTHING RETURNING id"
        return {task_id for (task_id,) in self.db.execute(query, (list(ids),))}

    def mark_changed(self, names: list[str]) -> None:
        """Give each of these rules a new version above all others, so that every machine fetches it.

        Call it in a transaction. That makes writers take turns, so versions rise in the order of commits.
        """
        # The time in microseconds is a lower bound, so that versions still rise after a restore from a backup.
        # WITH ORDINALITY numbers the names from 1, which gives each rule a version of its own.
        query = """WITH base AS (
                SELECT greatest(max(version), (extract(epoch FROM now()) * 1e6)::bigint) AS version FROM rules
            )
            UPDATE rules SET version = base.version + changed.n
            FROM base, unnest(?::text[]) WITH ORDINALITY AS changed (name, n)
            WHERE rules.name = changed.name"""
        self.db.execute(query, (names,))

    def changes(self, after: int, count: int) -> list[ServerRow]:
        """Return up to `count` rules whose version is above `after`, oldest first. A huge definition is cut short."""
        query = """SELECT version, name, left(rule, 200000), confidence, uses, replaced_by FROM rules
            WHERE version > ? ORDER BY version LIMIT ?"""
        return [ServerRow(*row) for row in self.db.execute(query, (after, count))]
