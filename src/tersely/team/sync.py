"""Send the outbox to the shared pool, then bring this machine's copy up to date. Any step may be repeated."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field

from tersely.rules.pool import Outcome, Pool
from tersely.rules.schema import Rule
from tersely.rules.scores import row_of, write_tasks
from tersely.store import Store
from tersely.store.database import FILE
from tersely.store.postgres import connect
from tersely.store.shared import ServerRow, SharedRows
from tersely.support.errors import RuleError, StoreError
from tersely.team.screening import Incoming, outgoing

_SECONDS = 300.0
# Batches are small, so that neither database is locked for long.
_TASKS_PER_BATCH = 100
_RULES_PER_BATCH = 200


@dataclass
class Synced:
    sent: int = 0  # tasks
    received: int = 0  # rules that are new here, or have new scores
    refused: dict[str, str] = field(default_factory=dict)  # name -> reason
    read_only: bool = False

    def __str__(self) -> str:
        """Return the report that `tersely rules sync` prints."""
        lines = [f"Tasks sent: {self.sent}. Rules received: {self.received}."]
        if self.read_only:
            lines.append("This role may only read the pool, so what this machine learns stays here.")
        lines += [f"Refused {name[:80]!a}: {reason}" for name, reason in self.refused.items()]
        return "\n".join(lines)


def sync(store: Store, seconds: float = _SECONDS) -> Synced:
    """Exchange rules and counts with the shared pool, and note how that went.

    Raises StoreError if the server fails or takes longer than `seconds`. What was done by then stays done.
    """
    if not store.outbox.url:
        raise StoreError('no shared pool is set: put pool = "postgresql://…" in config.toml, or set TERSELY_POOL')
    try:
        with connect(store.outbox.url, seconds) as server:
            result = _exchange(store, SharedRows(server))
    except StoreError as error:
        with suppress(StoreError):
            store.outbox.record_sync(str(error))
        raise
    store.outbox.record_sync(fault="", retry=not result.read_only)
    return result


def accept(shared: SharedRows, tasks: Mapping[str, Sequence[Outcome]]) -> int:
    """Apply the tasks' outcomes to the shared pool, skipping tasks that it has already. Return how many were new."""
    with shared.db.transaction():
        new_ids = shared.acknowledge(tasks)
        new_tasks = [outcomes for task_id, outcomes in tasks.items() if task_id in new_ids]
        changed_rules = write_tasks(shared, new_tasks)
        shared.mark_changed(changed_rules)
    return len(new_ids)


def _exchange(store: Store, shared: SharedRows) -> Synced:
    """Send the outbox, if this role may write, and then fetch each batch of rules that have changed."""
    result = Synced(read_only=not shared.is_writable())
    if not result.read_only:
        result.sent = _send_outbox(store, shared)
    local = _LocalCopy(Pool(store), shared.identity())
    while rows := shared.changes(local.version(), _RULES_PER_BATCH):
        refused = local.update(rows)
        result.received += len(rows) - len(refused)
        result.refused |= refused
        if len(rows) < _RULES_PER_BATCH:
            break
    return result


def _send_outbox(store: Store, shared: SharedRows) -> int:
    """Empty the outbox into the shared pool, and return how many tasks were new to it."""
    sent = 0
    while queued := store.outbox.oldest(_TASKS_PER_BATCH):
        tasks = {task_id: outgoing(map(Outcome.load, outcomes)) for task_id, outcomes in queued.items()}
        sent += accept(shared, tasks)
        store.outbox.remove(list(queued))
    return sent


class _LocalCopy:
    """This machine's pool, as a copy of one server's."""

    def __init__(self, pool: Pool, server_id: str) -> None:
        self._pool = pool
        self._db = pool.store.db
        self._version_setting = f"fetched:{server_id}"
        self._incoming = Incoming(pool)

    def version(self) -> int:
        """Return the version of the latest row that was fetched."""
        return int(self._db.setting(self._version_setting) or 0)

    def update(self, rows: list[ServerRow]) -> dict[str, str]:
        """Store the rows that pass the checks. Returns the names of the others, each with the reason."""
        admitted: dict[int, Rule] = {}  # by version
        refused = {}
        for row in rows:
            try:
                admitted[row.version] = self._incoming.admit(row)
            except RuleError as error:
                refused[row.name] = str(error)
        with self._db.transaction():
            fetched_version = self.version()  # another process may have got further meanwhile
            self._store_rules([rule for version, rule in admitted.items() if version > fetched_version])
            self._db.set_setting(self._version_setting, str(max(fetched_version, rows[-1].version)))
        return refused

    def _store_rules(self, rules: list[Rule]) -> None:
        """Store the team's rules and scores, without undoing what was disabled, replaced or reset on this machine."""
        reset_stems = self._pool.restored()
        for rule in rules:
            local = self._pool.get(rule.name)
            # After `tersely rules reset`, the team's replacements of that rule are ignored here.
            was_reset = rule.stem in reset_stems
            is_ignored_replacement = was_reset and bool(rule.parent)
            if local:
                team_successor = "" if was_reset else rule.replaced_by
                updated = rule.changed(replaced_by=local.replaced_by or team_successor, disabled=local.disabled)
                self._pool.rows.score([row_of(updated)])
            elif not is_ignored_replacement:
                self._add_rule(rule)

    def _add_rule(self, rule: Rule) -> None:
        """Add a rule that is new here. If it replaces a disabled one, it is disabled too."""
        self._pool.rows.score([row_of(rule)])
        parent = self._pool.get(rule.parent)
        if parent and parent.disabled:
            self._pool.rows.disable_with_descendants(rule.name)  # its own replacements may have arrived before it


def _wait_and_sync(home: str, start: float) -> None:
    """Wait until the time `start`, and then sync. A detached process runs this."""
    time.sleep(max(0.0, start - time.time()))
    if os.path.exists(os.path.join(home, FILE)):  # a home that was removed meanwhile stays removed
        with closing(Store(home, os.environ["TERSELY_POOL"])) as store:
            sync(store)


if __name__ == "__main__":
    _wait_and_sync(sys.argv[1], float(sys.argv[2]))
