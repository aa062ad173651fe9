"""What a host has cost lately, from a cached summary of each transcript."""

from __future__ import annotations

import json
import re
import statistics
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from tersely import __version__
from tersely.messages.tools import describe
from tersely.report.pricing import tariff_for, usual_token_scale
from tersely.runs.files import Skipped, read_transcripts
from tersely.runs.homes import file_version, find_transcripts
from tersely.runs.metering import Overrides, tariffs_of
from tersely.runs.records import ModelCall, Run
from tersely.store import Store
from tersely.store.events import DAY, Usage
from tersely.store.summaries import Spending, Summaries
from tersely.support.errors import StoreError
from tersely.support.settings import Settings

DAYS = 30
_FULLY_CACHED_SHARE = 0.9
_SCRIPT_TOOLS = ("exec", "execute")  # these run a script, which may call other tools
_SKILL_ARGUMENTS = ("skill", "name", "id", "command")  # the first of these that a call has names the skill
_SKILL_TOOLS = ("skill", "activate_skill", "invoke_skill", "slashcommand")
# The folder in a path to a SKILL.md, which is the skill's name.
_SKILL_FILE = re.compile(r"(?<![\w.-])([\w.-]++)[/\\]+SKILL\.md")
# How Claude Code, pi and Codex, in this order, record a skill or a command that the user named.
_NAMED_SKILL = re.compile(r'(?:<command-name>/?|<skill name="|<skill>\s*<name>)([\w:.-]+)')
_NESTED_TOOL = re.compile(r"\btools\.([\w.]+)\(")  # a tool call inside such a script


@dataclass(frozen=True)
class _BilledCall:
    identity: str | None  # the same for a fork's copies of this call; None if it has no id
    time: float
    model: str
    cache_ttl: float
    usage: Usage


@dataclass(frozen=True)
class _RunSummary:
    """The billed calls of one run. `skills` and `tools` map each name to the time of its last use."""

    project: str
    calls: list[_BilledCall]
    skills: dict[str, float]
    tools: dict[str, float]


@cache
def _summary_codec() -> TypeAdapter[list[_RunSummary]]:
    """Return the adapter that converts summaries to and from JSON. It is slow to build, so is built on first use."""
    return TypeAdapter(list[_RunSummary])


def read_spending(
    store: Store, settings: Settings, env: Mapping[str, str], host: str, project: str | None = None
) -> Spending:
    """Add up a host's model calls of the last 30 days, in and below the `project` folder, or in all if None."""
    since = time.time() - DAYS * DAY
    summaries = list(_load_summaries(store, find_transcripts(env, since, host), since))
    if project is not None:
        summaries = [summary for summary in summaries if Path(summary.project).is_relative_to(project)]
    spending = Spending(DAYS)
    for summary in summaries:
        spending.skills |= _used_since(since, summary.skills)
        spending.tools |= _used_since(since, summary.tools)
    _add_calls(spending, summaries, since, settings)
    return spending


def _add_calls(spending: Spending, summaries: list[_RunSummary], since: float, settings: Settings) -> None:
    """Add the cost of every call made after `since` to `spending`, and set its typical sizes of a call."""
    counted_hashes: set[str] = set()  # a fork repeats its parent's calls, which must count only once
    first_call_sizes = []
    total_input_tokens = 0.0
    for summary in summaries:
        new_calls = [call for call in summary.calls if call.time >= since and call.identity not in counted_hashes]
        if not new_calls:
            continue
        counted_hashes.update(call.identity for call in new_calls if call.identity)
        first_call = summary.calls[0]
        scale = usual_token_scale(first_call.model)  # dividing by this turns the provider's tokens into o200k_base
        first_call_sizes.append(first_call.usage.input / scale)
        for call in new_calls:
            _add_call_cost(spending, call, first_call.usage.input, scale, settings)
            total_input_tokens += call.usage.input / scale
    if first_call_sizes:
        spending.runs = len(first_call_sizes)
        spending.prefix_tokens = round(statistics.median(first_call_sizes))
        spending.call_tokens = round(total_input_tokens / spending.calls)


def _used_since(since: float, last_uses: dict[str, float]) -> set[str]:
    """Return the names whose last use was at or after `since`."""
    return {name for name, last_use in last_uses.items() if last_use >= since}


def _add_call_cost(
    spending: Spending, call: _BilledCall, first_call_tokens: int, scale: float, settings: Settings
) -> None:
    """Add three amounts for one call to `spending`: its cost, its prefix's cost, and the cost of one more token there.

    The prefix is the text that every call of a run starts with. Its size is taken to be `first_call_tokens`, the input
    of the run's first call. `scale` is the provider's tokens per o200k_base token.
    """
    tariff = tariff_for(call.model, call.cache_ttl, settings.cache_prices)
    spending.calls += 1
    spending.dollars += tariff.cost(call.usage)
    if tariff.is_fallback:
        spending.unpriced.add(call.model)

    hit_price = tariff.cached_token_price()
    miss_price = tariff.uncached_token_price(call.usage)
    prefix_tokens = min(first_call_tokens, call.usage.input)
    cached_tokens = min(call.usage.read, prefix_tokens)
    uncached_tokens = prefix_tokens - cached_tokens
    spending.prefix_dollars += cached_tokens * hit_price + uncached_tokens * miss_price

    # The user's instruction files come at the end of the prefix, so they were cached only if nearly all of it was.
    files_were_cached = cached_tokens >= _FULLY_CACHED_SHARE * prefix_tokens
    extra_token_cost = scale * (hit_price if files_were_cached else miss_price)
    # One more token in those files is paid for again in every call, so its price is the sum over all calls.
    spending.token_price += extra_token_cost


def _load_summaries(store: Store, paths: list[Path], since: float) -> Iterator[_RunSummary]:
    """Yield a summary of each run in these transcripts. A transcript is parsed only if it has no current summary."""
    stored = Summaries(store.db)
    for path in paths:
        version = f"{__version__} {file_version(path)}"
        summaries = _cached_summaries(stored, path, version)
        if summaries is None:
            summaries = [_summarise(run) for run in read_transcripts([path], Skipped(), since)]
            with suppress(StoreError):  # if saving fails, the transcript is just parsed again next time
                stored.put(path, version, json.dumps(_summary_codec().dump_python(summaries)))
        yield from summaries


def _cached_summaries(stored: Summaries, path: Path, version: str) -> list[_RunSummary] | None:
    """Return the stored summaries for this version of a transcript, or None if they are missing or damaged."""
    try:
        text = stored.get(path, version)
        return _summary_codec().validate_json(text) if text else None
    except (StoreError, ValidationError):
        return None


def _summarise(run: Run) -> _RunSummary:
    """Reduce a run to its billed calls, and the skills and tools that it used."""
    summary = _RunSummary(run.project, calls=[], skills={}, tools={})
    for call, tariff in zip(run.calls, tariffs_of(run, Overrides()), strict=True):
        if call.time is None:
            continue
        for skill in _skills_used(call):
            summary.skills[skill.lower()] = call.time
        for tool in _tools_called(call):
            summary.tools[tool] = call.time
        if call.usage and not call.is_copy:
            summary.calls.append(_BilledCall(call.content_hash(), call.time, call.model, tariff.prices.ttl, call.usage))
    return summary


def _skills_used(call: ModelCall) -> Iterator[str]:
    """Yield the skills that the user named before this call, and those that the model invoked or read in it."""
    for text in call.input_texts:
        yield from _NAMED_SKILL.findall(text)
    for step in call.steps:
        text = step.call.text
        if step.call.name.lower() in _SKILL_TOOLS:
            yield from _invoked_skill(step.call.arguments)
        elif "SKILL.md" in text and not describe(step.call).kind.changes_file:
            yield from _SKILL_FILE.findall(text)


def _invoked_skill(arguments: Mapping[str, object]) -> list[str]:
    """Return a list of the one skill that a skill tool was asked for, or an empty list if none was named.

    For example, {"command": "/review the diff"} gives ["review"].
    """
    for key in _SKILL_ARGUMENTS:
        if key in arguments:
            words = str(arguments[key]).lstrip("/").split()
            return words[:1]
    return []


def _tools_called(call: ModelCall) -> Iterator[str]:
    """Yield the names of the tools that the model called, directly or from inside a script."""
    for step in call.steps:
        yield step.call.name
        if step.call.name in _SCRIPT_TOOLS:
            yield from _NESTED_TOOL.findall(step.call.text)
