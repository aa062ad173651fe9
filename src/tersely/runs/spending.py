"""What a host has cost lately, from a cached summary of each transcript."""

from __future__ import annotations

import json
import re
import statistics
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from tersely import __version__
from tersely.messages.tools import describe
from tersely.report.pricing import tariff_for, token_scale
from tersely.runs.files import Skipped, read_transcripts
from tersely.runs.homes import find_transcripts, stamp
from tersely.runs.metering import Terms, tariffs_of
from tersely.runs.records import ModelCall, Run
from tersely.store import Store
from tersely.store.events import Usage
from tersely.store.summaries import Spending, Summaries
from tersely.support.errors import StoreError
from tersely.support.settings import Settings

DAYS = 30
_SKILL_TOOLS = ("skill", "activate_skill", "invoke_skill", "slashcommand")
_SKILL_FILE = re.compile(r"(?<![\w.-])([\w.-]++)[/\\]+SKILL\.md")
# How Claude Code, pi and Codex, in this order, record a skill or a command that the user named.
_NAMED_SKILL = re.compile(r'(?:<command-name>/?|<skill name="|<skill>\s*<name>)([\w:.-]+)')
_NESTED_TOOL = re.compile(r"\btools\.([\w.]+)\(")  # in the script of a code mode


@dataclass(frozen=True)
class _Call:
    identity: str | None
    time: float
    model: str
    cache_ttl: float
    usage: Usage


@dataclass(frozen=True)
class _Summary:
    """One run. `skills` and `tools` give the time at which each was last used."""

    project: str
    calls: list[_Call]
    skills: dict[str, float]
    tools: dict[str, float]


_SUMMARIES = TypeAdapter(list[_Summary])


def read_spending(
    store: Store, settings: Settings, env: Mapping[str, str], host: str, project: str | None = None
) -> Spending:
    """The last 30 days of a host, in a project's folder and those below it, or with None in all."""
    since = time.time() - DAYS * 86400
    spending = Spending(DAYS)
    seen: set[str | None] = set()
    prefixes = []
    inputs = 0.0
    for summary in _summaries(store, find_transcripts(env, since, host), since):
        if project is not None and not Path(summary.project).is_relative_to(project):
            continue
        spending.skills |= {name for name, used in summary.skills.items() if used >= since}
        spending.tools |= {name for name, used in summary.tools.items() if used >= since}
        calls = [call for call in summary.calls if call.time >= since and call.identity not in seen]
        seen.update(call.identity for call in calls if call.identity)
        if not calls:
            continue
        first = summary.calls[0]
        scale = token_scale(first.model, [])
        prefixes.append(first.usage.input / scale)
        for call in calls:
            _add_call(spending, call, first.usage.input, scale, settings)
            inputs += call.usage.input / scale
    if prefixes:
        spending.runs = len(prefixes)
        spending.prefix_tokens = round(statistics.median(prefixes))
        spending.call_tokens = round(inputs / spending.calls)
    return spending


def _add_call(spending: Spending, call: _Call, prefix: int, scale: float, settings: Settings) -> None:
    tariff = tariff_for(call.model, call.cache_ttl, settings.cache_prices)
    usage = call.usage
    prefix = min(prefix, usage.input)
    hit = tariff.cached_token()
    miss = tariff.uncached_token(usage)
    found = min(usage.read, prefix)
    spending.calls += 1
    spending.dollars += tariff.cost(usage)
    spending.prefix_dollars += found * hit + (prefix - found) * miss
    # The user's files come behind the host's own prompt, so they are cached only where nearly all the prefix is.
    spending.token_price += scale * (hit if found >= 0.9 * prefix else miss)
    if tariff.assumed:
        spending.unpriced.add(call.model)


def _summaries(store: Store, paths: list[Path], since: float) -> Iterator[_Summary]:
    cache = Summaries(store.db)
    for path in paths:
        version = f"{__version__} {stamp(path)}"
        summaries = None
        with suppress(StoreError, ValidationError):  # a damaged summary is made again
            summaries = _SUMMARIES.validate_json(cache.get(path, version) or "")
        if summaries is None:
            summaries = [_summarise(run) for run in read_transcripts([path], Skipped(), since)]
            with suppress(StoreError):  # it is then read again next time
                cache.put(path, version, json.dumps(_SUMMARIES.dump_python(summaries)))
        yield from summaries


def _summarise(run: Run) -> _Summary:
    summary = _Summary(run.project, [], {}, {})
    for call, tariff in zip(run.calls, tariffs_of(run, Terms()), strict=True):
        if call.time is None:
            continue
        summary.skills.update(dict.fromkeys((name.lower() for name in _skills(call)), call.time))
        summary.tools.update(dict.fromkeys(_tools(call), call.time))
        if call.usage and not call.copied:
            summary.calls.append(_Call(call.identity(), call.time, call.model, tariff.prices.ttl, call.usage))
    return summary


def _skills(call: ModelCall) -> Iterator[str]:
    for text in call.told:
        yield from _NAMED_SKILL.findall(text)
    for step in call.steps:
        text = step.call.text
        if step.call.name.lower() in _SKILL_TOOLS:
            arguments = step.call.arguments
            named = next((arguments[key] for key in ("skill", "name", "id", "command") if key in arguments), "")
            yield from str(named).lstrip("/").split()[:1]
        elif "SKILL.md" in text and not describe(step.call).kind.changes_file:
            yield from _SKILL_FILE.findall(text)


def _tools(call: ModelCall) -> Iterator[str]:
    for step in call.steps:
        yield step.call.name
        if step.call.name in ("exec", "execute"):
            yield from _NESTED_TOOL.findall(step.call.text)
