"""Send the outbox to the shared pool, then bring this machine's copy up to date. Any step may be repeated."""

from __future__ import annotations

import os
import sys
import time
from contextlib import closing, suppress
from dataclasses import dataclass, field

from tersely.store import Store
from tersely.store.database import FILE
from tersely.support.errors import RuleError, StoreError
from tersely.team.border import Customs, outgoing
from tersely.team.postgres import connect
from tersely.team.shared import SharedPool

_SECONDS = 300.0
_TASKS, _RULES = 100, 200  # at a time, so that neither database is locked for long


@dataclass
class Synced:
    sent: int = 0  # tasks
    received: int = 0  # rules that are new here, or have new scores
    refused: dict[str, str] = field(default_factory=dict)  # name -> reason

    def __str__(self) -> str:
        lines = [f"Tasks sent: {self.sent}. Rules received: {self.received}."]
        return "\n".join(lines + [f"Refused {name[:80]!a}: {reason}" for name, reason in self.refused.items()])


def sync(store: Store, seconds: float = _SECONDS) -> Synced:
    """Raises StoreError if the server fails or takes longer than `seconds`. What was done by then stays done."""
    if not store.outbox.url:
        raise StoreError('no shared pool is set: put pool = "postgresql://…" in config.toml, or set TERSELY_POOL')
    done = Synced()
    try:
        with connect(store.outbox.url, seconds) as server:
            shared = SharedPool(server)
            while tasks := store.outbox.oldest(_TASKS):
                done.sent += shared.accept({id: outgoing(outcomes) for id, outcomes in tasks.items()})
                store.outbox.remove(list(tasks))
            _fetch(store, shared, done)
    except StoreError as error:
        with suppress(StoreError):
            store.outbox.record(str(error))
        raise
    store.outbox.record("")
    return done


def _fetch(store: Store, shared: SharedPool, done: Synced) -> None:
    store.pool.seed()
    mark, customs = f"fetched:{shared.identity()}", Customs(store.pool)
    while changes := shared.changes(int(store.db.setting(mark) or 0), _RULES):
        admitted = {}
        for change in changes:
            try:
                admitted[change.version] = customs.admit(change)
            except RuleError as error:
                done.refused[change.name] = str(error)
        with store.db.transaction():
            fetched = int(store.db.setting(mark) or 0)  # another process may have got further meanwhile
            store.pool.adopt([rule for version, rule in admitted.items() if version > fetched])
            store.db.set_setting(mark, str(max(fetched, changes[-1].version)))
        done.received += len(admitted)
        if len(changes) < _RULES:
            return


def _in_background(home: str, start: float) -> None:
    time.sleep(max(0.0, start - time.time()))
    if os.path.exists(os.path.join(home, FILE)):  # a home that was removed meanwhile stays removed
        with closing(Store(home, os.environ["TERSELY_POOL"])) as store:
            sync(store)


if __name__ == "__main__":
    _in_background(sys.argv[1], float(sys.argv[2]))
