"""A hook has no time to load the tokenizer, so it books estimates. This counts the stored texts exactly, each once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

from tersely.store import Store
from tersely.store.ledger import Ledger, Recount, Scope
from tersely.store.originals import Part
from tersely.support import tokens
from tersely.support.errors import StoreError

Item = TypeVar("Item")

_BATCH = 200  # rows a transaction, so that a hook never waits long for the lock


def recount(store: Store, scope: Scope) -> None:
    """Bring the ledger's counts up to date. A store that can't be written keeps its estimates."""
    with suppress(StoreError):
        _correct_shortened_results(store, scope)
        _check_the_estimator(store)


def _correct_shortened_results(store: Store, scope: Scope) -> None:
    """Replace the estimated sizes of each shortened result, before and after, by exact counts."""
    ledger = Ledger(store.db)
    for batch in _batches(list(ledger.estimates(scope).items())):
        counts = {}
        for event, part_number in batch:
            if part := _readable_part(store, part_number):
                counts[event] = (tokens.count(part.baseline), tokens.count(part.shown))
        with store.db.transaction():
            for event, (before, after) in counts.items():
                ledger.correct(event, before, after)


def _check_the_estimator(store: Store) -> None:
    """Book the exact and the estimated size of each stored text that an agent has read.

    The bill corrects a session's other estimates, such as what ageing removed, by the ratio of the two.
    """
    ledger = Ledger(store.db)
    for batch in _batches(ledger.parts_to_recount()):
        recounts = []
        for stored in batch:
            if part := _readable_part(store, stored.number):
                recounts.append(Recount(stored, exact=tokens.count(part.shown), estimate=tokens.estimate(part.shown)))
        ledger.add_recounts(recounts, last_part=batch[-1].number)


def _readable_part(store: Store, number: int) -> Part | None:
    """A stored part, or None if it has expired or is damaged."""
    try:
        return store.originals.part(number)
    except StoreError:
        return None


def _batches(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    for start in range(0, len(items), _BATCH):
        yield items[start : start + _BATCH]
