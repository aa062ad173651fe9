"""Splits a run's bill by what it paid for: the fixed prompt, the conversation, each tool, cache misses and output."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from tersely.messages.parts import Call
from tersely.messages.tools import describe
from tersely.output.command import command_of
from tersely.runs.metering import MeteredCall, RunMeter
from tersely.runs.records import ModelCall


@dataclass
class Breakdown:
    """The parts of a bill, in dollars."""

    fixed_prefix: float = 0.0  # the first call's input, which every later call sends again
    conversation: float = 0.0  # what the user, the model and the host wrote after that
    pause_rebuilds: float = 0.0  # the extra cost of cache misses where the cache had expired
    other_rebuilds: float = 0.0  # the extra cost of all other cache misses
    output: float = 0.0
    tools: dict[str, float] = field(default_factory=dict)  # sending each tool's calls and results, by tool

    def add(self, other: Breakdown) -> None:
        """Add each part of another breakdown to this one."""
        self.fixed_prefix += other.fixed_prefix
        self.conversation += other.conversation
        self.pause_rebuilds += other.pause_rebuilds
        self.other_rebuilds += other.other_rebuilds
        self.output += other.output
        for name, dollars in other.tools.items():
            self.tools[name] = self.tools.get(name, 0.0) + dollars


def program_or_tool_name(call: Call) -> str:
    """Return the program that a shell call runs, such as "pytest". For any other call, return the tool's name."""
    tool = describe(call)
    if tool.kind.runs_commands and not tool.polled_process:
        return command_of(tool.command).name or call.name
    return call.name


def break_down(meter: RunMeter) -> Breakdown:
    """Split the bill of a run by what it paid for."""
    total = Breakdown()
    old_tool_tokens: Counter[str] = Counter()  # by tool: in the history, and already sent by an earlier call
    new_tool_tokens: Counter[str] = Counter()  # by tool: sent for the first time by the current call
    for metered in meter.calls:
        if metered.starts_new_history:
            old_tool_tokens.clear()
            new_tool_tokens.clear()
        if not metered.call.is_copy:  # a fork's copy of a call was paid for in the parent session
            tool_costs = _tool_costs(metered, old_tool_tokens, new_tool_tokens)
            total.add(_break_down_call(metered, tool_costs))
        old_tool_tokens.update(new_tool_tokens)
        new_tool_tokens = _tokens_by_tool(meter, metered.call)
    return total


def _tokens_by_tool(meter: RunMeter, call: ModelCall) -> Counter[str]:
    """Return the tokens of a reply's tool calls and their results, by tool name."""
    tokens: Counter[str] = Counter()
    for step in call.steps:
        tokens[step.call.name] += meter.provider_tokens([step.call.text, step.text])
    return tokens


def _break_down_call(metered: MeteredCall, tool_costs: dict[str, float]) -> Breakdown:
    """Split one call's cost. Text that was sent before is priced as a cache hit; any extra counts as a rebuild."""
    tariff = metered.tariff
    input_cost = tariff.input_cost(metered.usage)
    parts = Breakdown(output=tariff.output_cost(metered.usage.output))
    is_first_call = not metered.previous_input
    if is_first_call:
        parts.fixed_prefix = input_cost
        return parts

    rebuild_cost = _rebuild_cost(metered)
    if metered.idle_seconds > tariff.prices.ttl:
        parts.pause_rebuilds = rebuild_cost
    else:
        parts.other_rebuilds = rebuild_cost
    parts.fixed_prefix = metered.prefix_tokens * tariff.cached_token_price()
    history_cost = max(input_cost - rebuild_cost - parts.fixed_prefix, 0.0)
    parts.tools = _scale_down(tool_costs, limit=history_cost)  # the host may have cleared some results itself
    parts.conversation = max(history_cost - sum(parts.tools.values()), 0.0)
    return parts


def _rebuild_cost(metered: MeteredCall) -> float:
    """Return the extra dollars that a call paid because text that had been sent before missed the cache."""
    usage = metered.usage
    sent_before = metered.prefix_tokens if metered.starts_new_history else min(metered.previous_input, usage.input)
    missed_tokens = max(sent_before - usage.read, 0)
    extra_price = metered.tariff.uncached_token_price(usage) - metered.tariff.cached_token_price()
    return missed_tokens * extra_price


def _tool_costs(metered: MeteredCall, old_tokens: Counter[str], new_tokens: Counter[str]) -> dict[str, float]:
    """Return the dollars for each tool's text in one call, pricing old tokens as cache hits and new ones as misses."""
    hit_price = metered.tariff.cached_token_price()
    miss_price = metered.tariff.uncached_token_price(metered.usage)
    tools = old_tokens | new_tokens
    return {tool: old_tokens[tool] * hit_price + new_tokens[tool] * miss_price for tool in tools}


def _scale_down(costs: dict[str, float], limit: float) -> dict[str, float]:
    """Return the costs, reduced in proportion if their sum is over `limit`."""
    total = sum(costs.values())
    if total <= limit:
        return costs
    return {name: dollars * limit / total for name, dollars in costs.items()}
