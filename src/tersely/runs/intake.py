"""Copies the usage that hosts recorded in their transcripts into the ledger."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tersely.runs.files import Skipped, read_transcripts
from tersely.runs.homes import file_version
from tersely.runs.metering import Terms, tariffs_of
from tersely.store import Store
from tersely.store.ledger import BookedCall, Ledger, Link
from tersely.support.errors import StoreError


def take_in_usage(store: Store) -> None:
    """Book the calls of each session whose transcripts have changed. One whose files are gone keeps its calls."""
    ledger = Ledger(store.db)
    with suppress(StoreError):  # a store that can't be written still has what was booked before
        for links in ledger.links().values():
            _take_in_session(ledger, links)


def _take_in_session(ledger: Ledger, links: list[Link]) -> None:
    """Read one session's transcripts again, unless they are as they were last time."""
    current = [replace(link, stamp=file_version(Path(link.path))) for link in links]
    if current == links:
        return
    calls: list[BookedCall] = []
    for link in current:
        calls += _recorded_calls(link)
    if calls:
        ledger.take_in(current, calls)


def _recorded_calls(link: Link) -> Iterator[BookedCall]:
    """The calls of a transcript's first agent that have a time and a usage. Subagents have sessions of their own."""
    run = next(read_transcripts([Path(link.path)], Skipped()), None)
    if run is None:
        return
    for call, tariff in zip(run.calls, tariffs_of(run, Terms()), strict=True):
        if call.usage and call.time is not None:
            yield BookedCall(
                call.time,
                link.project,
                call.model,
                cache_ttl=tariff.prices.ttl,
                usage=call.usage,
                identity=call.content_hash(),
            )
