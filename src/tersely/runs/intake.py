"""Copies the usage that hosts recorded in their transcripts into the ledger."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tersely.runs.files import Skipped, read_transcripts
from tersely.runs.homes import stamp
from tersely.runs.metering import Terms, tariffs_of
from tersely.store import Store
from tersely.store.ledger import BookedCall, Ledger, Link
from tersely.support.errors import StoreError


def take_in_usage(store: Store) -> None:
    """Read each session's transcript that has changed. A session whose transcript is gone keeps its calls."""
    ledger = Ledger(store.db)
    with suppress(StoreError):  # a store that can't be written still has what was booked before
        for links in ledger.links().values():
            current = [replace(link, stamp=stamp(Path(link.path))) for link in links]
            if current == links:
                continue
            calls = [call for link in current for call in _calls(link)]
            if calls:
                ledger.take_in(current, calls)


def _calls(link: Link) -> list[BookedCall]:
    """Those of the file's first agent. Its subagents have sessions of their own."""
    run = next(read_transcripts([Path(link.path)], Skipped()), None)
    if run is None:
        return []
    return [
        BookedCall(
            call.time, link.project, call.model, cache_ttl=tariff.prices.ttl, usage=call.usage, identity=call.identity()
        )
        for call, tariff in zip(run.calls, tariffs_of(run, Terms()), strict=True)
        if call.usage and call.time is not None
    ]
