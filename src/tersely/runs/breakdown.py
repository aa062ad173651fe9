"""Where a run's bill goes."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from tersely.messages.parts import Call
from tersely.messages.tools import describe
from tersely.output.command import command_of
from tersely.runs.metering import Meter, Metered
from tersely.runs.records import ModelCall


@dataclass
class Breakdown:
    """Dollars, which add up to the bill."""

    fixed_prefix: float = 0.0  # the first call's input, carried by every call
    conversation: float = 0.0  # what people, the model and the host wrote since
    pause_rebuilds: float = 0.0  # what a cache miss costs over a hit, where the entry had expired
    other_rebuilds: float = 0.0  # the same for any other miss
    output: float = 0.0
    tools: dict[str, float] = field(default_factory=dict)  # calls and results, for as long as they are carried

    def add(self, other: Breakdown) -> None:
        self.fixed_prefix += other.fixed_prefix
        self.conversation += other.conversation
        self.pause_rebuilds += other.pause_rebuilds
        self.other_rebuilds += other.other_rebuilds
        self.output += other.output
        for name, dollars in other.tools.items():
            self.tools[name] = self.tools.get(name, 0.0) + dollars


def name_of(call: Call) -> str:
    """A shell call's program, or any other tool's name."""
    tool = describe(call)
    if tool.kind.runs_commands and not tool.polls:
        return command_of(tool.command).name or call.name
    return call.name


def break_down(meter: Meter) -> Breakdown:
    """Split the bill of a run by what it paid for."""
    whole = Breakdown()
    carried: Counter[str] = Counter()  # tokens that earlier calls have sent, by tool
    arriving: Counter[str] = Counter()  # those that this call is the first to send
    for metered in meter.calls:
        if metered.restarts:
            carried.clear()
            arriving.clear()
        if not metered.call.is_copy:
            whole.add(_one_call(metered, carried, arriving))
        carried.update(arriving)
        arriving = _tokens_by_tool(meter, metered.call)
    return whole


def _tokens_by_tool(meter: Meter, call: ModelCall) -> Counter[str]:
    """The size of a reply's tool calls with their results."""
    tokens: Counter[str] = Counter()
    for step in call.steps:
        tokens[step.call.name] += meter.size([step.call.text, step.text])
    return tokens


def _one_call(metered: Metered, carried: Counter[str], arriving: Counter[str]) -> Breakdown:
    """Split one call's cost. Text that was sent before is charged as a cache hit, and a miss of it as a rebuild."""
    tariff = metered.tariff
    input_cost = tariff.input_cost(metered.usage)
    part = Breakdown(output=tariff.output_cost(metered.usage.output))
    is_first_call = not metered.previous
    if is_first_call:
        part.fixed_prefix = input_cost
        return part

    rebuild = _rebuild_cost(metered)
    if metered.idle > tariff.prices.ttl:
        part.pause_rebuilds = rebuild
    else:
        part.other_rebuilds = rebuild
    part.fixed_prefix = metered.prefix * tariff.cached_token()
    history_cost = max(input_cost - rebuild - part.fixed_prefix, 0.0)
    part.tools = _tool_costs(metered, carried, arriving, at_most=history_cost)
    part.conversation = max(history_cost - sum(part.tools.values()), 0.0)
    return part


def _rebuild_cost(metered: Metered) -> float:
    """What a call paid, beyond the price of a hit, for text that was sent before and missed the cache."""
    usage = metered.usage
    sent_before = metered.prefix if metered.restarts else min(metered.previous, usage.input)
    missed = max(sent_before - usage.read, 0)
    return missed * (metered.tariff.uncached_token(usage) - metered.tariff.cached_token())


def _tool_costs(metered: Metered, carried: Counter[str], arriving: Counter[str], at_most: float) -> dict[str, float]:
    """What each tool's text cost in a call. All shrink alike to fit `at_most`, as the host may have cleared some."""
    hit = metered.tariff.cached_token()
    miss = metered.tariff.uncached_token(metered.usage)
    costs = {name: carried[name] * hit + arriving[name] * miss for name in carried | arriving}
    total = sum(costs.values())
    if total <= at_most:
        return costs
    return {name: dollars * at_most / total for name, dollars in costs.items()}
