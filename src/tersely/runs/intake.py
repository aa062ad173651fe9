"""Copies the token usage that hosts recorded in their transcripts into the ledger."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tersely.runs.files import Skipped, read_transcripts
from tersely.runs.homes import file_version
from tersely.runs.metering import Overrides, tariffs_of
from tersely.store import Store
from tersely.store.ledger import Ledger, LedgerCall, TranscriptLink
from tersely.support.errors import StoreError


def import_usage(store: Store) -> None:
    """Update the ledger's model calls for every session whose transcripts have changed."""
    ledger = Ledger(store.db)
    with suppress(StoreError):  # a read-only store can still report what was imported earlier
        for transcripts in ledger.transcripts_by_session().values():
            _import_session(ledger, transcripts)


def _import_session(ledger: Ledger, transcripts: list[TranscriptLink]) -> None:
    """Replace one session's calls in the ledger with those in its transcripts, if any transcript has changed."""
    current = [replace(each, file_version=file_version(Path(each.path))) for each in transcripts]
    if current == transcripts:
        return
    calls: list[LedgerCall] = []
    for transcript in current:
        calls += _recorded_calls(transcript)
    if calls:  # if the files are gone, keep what was imported earlier
        ledger.replace_session_calls(current, calls)


def _recorded_calls(transcript: TranscriptLink) -> Iterator[LedgerCall]:
    """Yield the main agent's calls that have a time and usage. Subagents are imported as sessions of their own."""
    runs = read_transcripts([Path(transcript.path)], Skipped())
    main_run = next(runs, None)
    if main_run is None:
        return
    for call, tariff in zip(main_run.calls, tariffs_of(main_run, Overrides()), strict=True):
        if call.usage and call.time is not None:
            yield LedgerCall(
                time=call.time,
                project=transcript.project,
                model=call.model,
                cache_ttl=tariff.prices.ttl,
                usage=call.usage,
                content_hash=call.content_hash(),
            )
