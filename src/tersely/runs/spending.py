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
from tersely.runs.metering import Terms, tariffs_of
from tersely.runs.records import ModelCall, Run
from tersely.store import Store
from tersely.store.events import DAY, Usage
from tersely.store.summaries import Spending, Summaries
from tersely.support.errors import StoreError
from tersely.support.settings import Settings

DAYS = 30
_NEARLY_ALL = 0.9
_CODE_MODE_TOOLS = ("exec", "execute")
_SKILL_ARGUMENTS = ("skill", "name", "id", "command")  # the first of these that a call has names the skill
_SKILL_TOOLS = ("skill", "activate_skill", "invoke_skill", "slashcommand")
# The folder in a path to a SKILL.md, which is the skill's name.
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


@cache
def _summary_codec() -> TypeAdapter[list[_Summary]]:
    """Reads and writes summaries as JSON. It is slow to make, so that waits until there is a transcript."""
    return TypeAdapter(list[_Summary])


def read_spending(
    store: Store, settings: Settings, env: Mapping[str, str], host: str, project: str | None = None
) -> Spending:
    """Add up a host's last 30 days, in a project's folder and those below it, or with None in all."""
    since = time.time() - DAYS * DAY
    spending = Spending(DAYS)
    counted_calls: set[str] = set()  # by identity, as a fork repeats the calls of its source
    prefixes = []
    input_tokens = 0.0
    for summary in _summaries(store, find_transcripts(env, since, host), since):
        if project is not None and not Path(summary.project).is_relative_to(project):
            continue
        spending.skills |= _used_since(since, summary.skills)
        spending.tools |= _used_since(since, summary.tools)
        calls = [call for call in summary.calls if call.time >= since and call.identity not in counted_calls]
        counted_calls.update(call.identity for call in calls if call.identity)
        if not calls:
            continue
        first = summary.calls[0]
        scale = usual_token_scale(first.model)
        prefixes.append(first.usage.input / scale)
        for call in calls:
            _add_call(spending, call, first.usage.input, scale, settings)
            input_tokens += call.usage.input / scale
    if prefixes:
        spending.runs = len(prefixes)
        spending.prefix_tokens = round(statistics.median(prefixes))
        spending.call_tokens = round(input_tokens / spending.calls)
    return spending


def _used_since(since: float, last_uses: dict[str, float]) -> set[str]:
    return {name for name, last_use in last_uses.items() if last_use >= since}


def _add_call(spending: Spending, call: _Call, prefix: int, scale: float, settings: Settings) -> None:
    """Add a call's cost, and the part of it that went on the `prefix` tokens with which its run began."""
    tariff = tariff_for(call.model, call.cache_ttl, settings.cache_prices)
    usage = call.usage
    prefix = min(prefix, usage.input)
    hit = tariff.cached_token()
    miss = tariff.uncached_token(usage)
    cached = min(usage.read, prefix)
    spending.calls += 1
    spending.dollars += tariff.cost(usage)
    spending.prefix_dollars += cached * hit + (prefix - cached) * miss
    # The user's files come behind the host's own prompt, so they are cached only where nearly all the prefix is.
    files_are_cached = cached >= _NEARLY_ALL * prefix
    spending.token_price += scale * (hit if files_are_cached else miss)
    if tariff.assumed:
        spending.unpriced.add(call.model)


def _summaries(store: Store, paths: list[Path], since: float) -> Iterator[_Summary]:
    """A summary of each run in these transcripts. A file is read only if it has changed since it was summarised."""
    stored = Summaries(store.db)
    for path in paths:
        version = f"{__version__} {file_version(path)}"
        summaries = None
        with suppress(StoreError, ValidationError):  # a missing or damaged summary is made again
            summaries = _summary_codec().validate_json(stored.get(path, version) or "")
        if summaries is None:
            summaries = [_summarise(run) for run in read_transcripts([path], Skipped(), since)]
            with suppress(StoreError):  # it is then read again next time
                stored.put(path, version, json.dumps(_summary_codec().dump_python(summaries)))
        yield from summaries


def _summarise(run: Run) -> _Summary:
    """Reduce a run to its paid calls, and the skills and tools that it used."""
    summary = _Summary(run.project, calls=[], skills={}, tools={})
    for call, tariff in zip(run.calls, tariffs_of(run, Terms()), strict=True):
        if call.time is None:
            continue
        for skill in _skills(call):
            summary.skills[skill.lower()] = call.time
        for tool in _tools(call):
            summary.tools[tool] = call.time
        if call.usage and not call.is_copy:
            summary.calls.append(_Call(call.content_hash(), call.time, call.model, tariff.prices.ttl, call.usage))
    return summary


def _skills(call: ModelCall) -> Iterator[str]:
    """The skills that the user named before this call, and those that the model invoked or read in it."""
    for text in call.input_texts:
        yield from _NAMED_SKILL.findall(text)
    for step in call.steps:
        text = step.call.text
        if step.call.name.lower() in _SKILL_TOOLS:
            yield from _invoked_skill(step.call.arguments)
        elif "SKILL.md" in text and not describe(step.call).kind.changes_file:
            yield from _SKILL_FILE.findall(text)


def _invoked_skill(arguments: Mapping[str, object]) -> list[str]:
    """The skill that a skill tool's arguments name, as in "/review the diff". Empty if they name none."""
    for key in _SKILL_ARGUMENTS:
        if key in arguments:
            words = str(arguments[key]).lstrip("/").split()
            return words[:1]
    return []


def _tools(call: ModelCall) -> Iterator[str]:
    """The names of the tools that the model called, directly or from a script."""
    for step in call.steps:
        yield step.call.name
        if step.call.name in _CODE_MODE_TOOLS:
            yield from _NESTED_TOOL.findall(step.call.text)
