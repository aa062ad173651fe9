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
from tersely.store.shared import SharedRows
from tersely.support.errors import RuleError, StoreError
from tersely.team.screening import Incoming, outgoing

_SECONDS = 300.0
# At a time, so that neither database is locked for long.
_TASKS = 100
_RULES = 200


@dataclass
class Synced:
    sent: int = 0  # tasks
    received: int = 0  # rules that are new here, or have new scores
    refused: dict[str, str] = field(default_factory=dict)  # name -> reason
    read_only: bool = False

    def __str__(self) -> str:
        lines = [f"Tasks sent: {self.sent}. Rules received: {self.received}."]
        if self.read_only:
            lines.append("This role may only read the pool, so what this machine learns stays here.")
        return "\n".join(lines + [f"Refused {name[:80]!a}: {reason}" for name, reason in self.refused.items()])


def sync(store: Store, seconds: float = _SECONDS) -> Synced:
    """Raises StoreError if the server fails or takes longer than `seconds`. What was done by then stays done."""
    if not store.outbox.url:
        raise StoreError('no shared pool is set: put pool = "postgresql://…" in config.toml, or set TERSELY_POOL')
    done = Synced()
    try:
        with connect(store.outbox.url, seconds) as server:
            shared = SharedRows(server)
            done.read_only = not shared.is_writable()
            if not done.read_only:
                done.sent = _send(store, shared)
            _fetch(Pool(store), shared, done)
    except StoreError as error:
        with suppress(StoreError):
            store.outbox.record(str(error))
        raise
    store.outbox.record("", retry=not done.read_only)
    return done


def accept(shared: SharedRows, tasks: Mapping[str, Sequence[Outcome]]) -> int:
    """Write back the tasks whose ids the server has not seen, and say how many those were."""
    with shared.db.transaction():
        new = shared.acknowledge(tasks)
        shared.mark_changed(write_tasks(shared, [outcomes for id, outcomes in tasks.items() if id in new]))
    return len(new)


def _send(store: Store, shared: SharedRows) -> int:
    sent = 0
    while tasks := store.outbox.oldest(_TASKS):
        sent += accept(shared, {id: outgoing(map(Outcome.load, outcomes)) for id, outcomes in tasks.items()})
        store.outbox.remove(list(tasks))
    return sent


def _fetch(pool: Pool, shared: SharedRows, done: Synced) -> None:
    db = pool.store.db
    mark = f"fetched:{shared.identity()}"
    incoming = Incoming(pool)
    while rows := shared.changes(int(db.setting(mark) or 0), _RULES):
        admitted = {}
        for row in rows:
            try:
                admitted[row.version] = incoming.admit(row)
            except RuleError as error:
                done.refused[row.name] = str(error)
        with db.transaction():
            fetched = int(db.setting(mark) or 0)  # another process may have got further meanwhile
            _take(pool, [rule for version, rule in admitted.items() if version > fetched])
            db.set_setting(mark, str(max(fetched, rows[-1].version)))
        done.received += len(admitted)
        if len(rows) < _RULES:
            return


def _take(pool: Pool, rules: list[Rule]) -> None:
    """Take the team's scores. What this machine has disabled, replaced or restored stays so."""
    restored = pool.restored()
    for rule in rules:
        own = pool.get(rule.name)
        if not own and rule.parent and rule.stem in restored:
            continue
        if own:
            theirs = "" if rule.stem in restored else rule.replaced_by
            rule = rule.changed(replaced_by=own.replaced_by or theirs, disabled=own.disabled)
        pool.rows.score([row_of(rule)])
        if not own and (parent := pool.get(rule.parent)) and parent.disabled:
            pool.rows.disable_line(rule.name)  # its own replacements may have arrived before it


def _in_background(home: str, start: float) -> None:
    time.sleep(max(0.0, start - time.time()))
    if os.path.exists(os.path.join(home, FILE)):  # a home that was removed meanwhile stays removed
        with closing(Store(home, os.environ["TERSELY_POOL"])) as store:
            sync(store)


if __name__ == "__main__":
    _in_background(sys.argv[1], float(sys.argv[2]))
