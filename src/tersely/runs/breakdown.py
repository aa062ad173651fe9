"""Where a run's bill goes."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from tersely.messages.parts import Call
from tersely.messages.tools import describe
from tersely.output.command import command_of
from tersely.runs.metering import Meter, Metered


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
    whole = Breakdown()
    carried: Counter[str] = Counter()  # tokens by tool
    arriving: Counter[str] = Counter()
    for metered in meter.calls:
        if metered.restarts:
            carried.clear()
            arriving.clear()
        if not metered.call.copied:
            whole.add(_one_call(metered, carried, arriving))
        carried.update(arriving)
        arriving = Counter()
        for step in metered.call.steps:
            arriving[step.call.name] += meter.size([step.call.text, step.text])
    return whole


def _one_call(metered: Metered, carried: Counter[str], arriving: Counter[str]) -> Breakdown:
    """Text that was sent before is charged as a cache hit, and a miss of it as a rebuild."""
    usage = metered.usage
    tariff = metered.tariff
    hit = tariff.cached_token()
    miss = tariff.uncached_token(usage)
    prefix = metered.prefix
    part = Breakdown(output=tariff.output_cost(usage.output))
    if not metered.previous:
        part.fixed_prefix = tariff.input_cost(usage)
        return part

    sent_before = prefix if metered.restarts else min(metered.previous, usage.input)
    rebuild = max(sent_before - usage.read, 0) * (miss - hit)
    if metered.idle > tariff.prices.ttl:
        part.pause_rebuilds = rebuild
    else:
        part.other_rebuilds = rebuild
    part.fixed_prefix = prefix * hit
    rest = max(tariff.input_cost(usage) - rebuild - part.fixed_prefix, 0.0)

    tools = {name: carried[name] * hit + arriving[name] * miss for name in carried | arriving}
    claimed = sum(tools.values())
    fit = rest / claimed if claimed > rest else 1.0  # the host may have cleared some results
    part.tools = {name: dollars * fit for name, dollars in tools.items()}
    part.conversation = rest - claimed * fit
    return part
