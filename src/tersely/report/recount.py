"""Replaces estimated token counts with exact ones. A hook has no time to load the tokenizer, so it only estimates."""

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

_BATCH_SIZE = 200  # rows per transaction, so that a hook never waits long for the lock


def recount(store: Store, scope: Scope) -> None:
    """Count the newly stored texts exactly, and update the ledger. A read-only store keeps its estimates."""
    with suppress(StoreError):
        _correct_shortened_results(store, scope)
        _record_estimate_accuracy(store)


def _correct_shortened_results(store: Store, scope: Scope) -> None:
    """Replace each compressed result's estimated token counts, before and after compression, with exact counts."""
    ledger = Ledger(store.db)
    part_by_event = ledger.estimated_events(scope)
    for event_ids in _batches(list(part_by_event)):
        # Counting is slow, so it is done before the transaction takes the lock.
        exact_counts = {}
        for event_id in event_ids:
            if part := _readable_part(store, part_by_event[event_id]):
                exact_counts[event_id] = (tokens.count(part.baseline), tokens.count(part.shown))
        with store.db.transaction():
            for event_id, (before, after) in exact_counts.items():
                ledger.set_exact_counts(event_id, before, after)


def _record_estimate_accuracy(store: Store) -> None:
    """Record both the exact and the estimated token count of each newly stored text.

    The bill uses the ratio of the two to correct estimates whose text is not stored, such as what ageing removed.
    """
    ledger = Ledger(store.db)
    for batch in _batches(ledger.parts_to_recount()):
        recounts = []
        for stored in batch:
            if part := _readable_part(store, stored.number):
                recounts.append(Recount(stored, exact=tokens.count(part.shown), estimate=tokens.estimate(part.shown)))
        ledger.add_recounts(recounts, last_part=batch[-1].number)


def _readable_part(store: Store, number: int) -> Part | None:
    """Return a stored piece of output, or None if it has expired or is damaged."""
    try:
        return store.originals.part(number)
    except StoreError:
        return None


def _batches(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    """Yield the items in slices of `_BATCH_SIZE`."""
    for start in range(0, len(items), _BATCH_SIZE):
        yield items[start : start + _BATCH_SIZE]
