"""The figures of a replay, for one run or added up over many. The field names are keys of `replay --json`."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from tersely.messages.prices import DATE
from tersely.report.pricing import FALLBACK_MODEL
from tersely.runs.breakdown import Breakdown
from tersely.runs.routes import Route

MAX_EXAMPLES = 10  # entries in each list of examples
_HEADLINE_KEYS = ("cost_saved", "total_saved", "evidence_kept", "evidence", "lost", "recalls")


@dataclass
class _Summable:
    def add(self, other: Self) -> None:
        """Add each field of `other` to the same field of this record."""
        for name in vars(self):
            setattr(self, name, getattr(self, name) + getattr(other, name))


@dataclass
class Bill(_Summable):
    """What the runs cost without tersely."""

    runs: int = 0
    calls: int = 0
    recorded_calls: int = 0  # whose usage is copied from the record
    repriced_calls: int = 0  # of those, the ones whose cache hits are modelled for another plan
    tokens: int = 0
    dollars: float = 0.0
    dollars_by_clock: float = 0.0  # with cache hits predicted from idle times, to check the cache model
    unrecorded_output: float = 0.0  # dollars for replies that are longer than their recorded usage says


@dataclass
class Outcome(_Summable):
    """What the runs would have cost with tersely in place."""

    tokens: int = 0
    dollars: float = 0.0
    recalls: int = 0
    rewrites: int = 0
    evidence: int = 0  # names that the agent used and could only have read in a tool result
    lost: int = 0  # names and quoted lines that it needed after they had been removed


@dataclass
class ResultTotals(_Summable):
    """The number of tool results, and their o200k_base tokens before and after compression."""

    outputs: int = 0
    before: int = 0
    after: int = 0
    uncovered: int = 0  # characters in long outputs that were barely compressed


@dataclass
class Comparison:
    """The cost of some runs without tersely, with it, and with ageing as well."""

    bill: Bill = field(default_factory=Bill)
    without_age: Outcome = field(default_factory=Outcome)
    with_age: Outcome = field(default_factory=Outcome)

    def add(self, other: Comparison) -> None:
        """Add the costs of more runs to these."""
        self.bill.add(other.bill)
        self.without_age.add(other.without_age)
        self.with_age.add(other.with_age)

    def to_dict(self) -> dict[str, Any]:
        """Return the bill, and the outcomes without and with ageing, as JSON."""
        return {
            "bill": _round_floats(asdict(self.bill)),
            "without_age": self._outcome_json(self.without_age),
            "with_age": self._outcome_json(self.with_age),
        }

    def _outcome_json(self, outcome: Outcome) -> dict[str, Any]:
        """Return an outcome as JSON, with its savings compared with the bill."""
        # Of the texts that the agent needed from tool results, `lost` had been removed. It also counts quoted lines,
        # which `evidence` doesn't, so it can be the larger number.
        needed = max(outcome.evidence, outcome.lost)
        return {
            "cost_saved": percent_saved(self.bill.dollars, outcome.dollars),
            "dollars_saved": round(self.bill.dollars - outcome.dollars, 6),
            "total_saved": percent_saved(self.bill.tokens, outcome.tokens),
            "evidence_kept": percent_saved(needed, outcome.lost),  # the percentage that was not lost
            **_round_floats(asdict(outcome)),
        }


@dataclass(frozen=True)
class UncoveredOutput:
    """A long shell output that stayed nearly whole."""

    characters: int
    program: str
    command: str
    run: str
    step: int


@dataclass(frozen=True)
class Loss:
    """The agent typed `name`, which it could no longer have read in the output of `command`."""

    name: str
    command: str
    run: str
    step: int


@dataclass(frozen=True)
class ResultSize:
    """One tool result's tokens before and after compression."""

    program: str
    is_shell: bool
    before: int
    after: int
    uncovered: UncoveredOutput | None


@dataclass
class Tally:
    """All the figures of one run, or of many."""

    hosts: defaultdict[str, Comparison] = field(default_factory=lambda: defaultdict(Comparison))
    routes: dict[str, Route] = field(default_factory=dict)  # the route that each host's runs were played with
    parts: Breakdown = field(default_factory=Breakdown)
    shell: ResultTotals = field(default_factory=ResultTotals)
    programs: defaultdict[str, ResultTotals] = field(default_factory=lambda: defaultdict(ResultTotals))
    unpriced: set[str] = field(default_factory=set)  # models that were given the fallback prices
    uncovered: list[UncoveredOutput] = field(default_factory=list)
    losses: list[Loss] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    def add_result(self, result: ResultSize) -> None:
        """Add a tool result to its program's totals and, if it is shell output, to the shell totals."""
        counts = ResultTotals(outputs=1, before=result.before, after=result.after)
        if result.uncovered:
            counts.uncovered = result.uncovered.characters
            self.uncovered.append(result.uncovered)
        self.programs[result.program].add(counts)
        if result.is_shell:
            self.shell.add(counts)

    def add(self, other: Tally) -> None:
        """Add another tally to this one. Each list of examples is cut to `MAX_EXAMPLES` entries."""
        for host, comparison in other.hosts.items():
            self.hosts[host].add(comparison)
        for program, results in other.programs.items():
            self.programs[program].add(results)
        self.routes |= other.routes
        self.parts.add(other.parts)
        self.shell.add(other.shell)
        self.unpriced |= other.unpriced
        largest_first = sorted(self.uncovered + other.uncovered, key=lambda output: -output.characters)
        self.uncovered = largest_first[:MAX_EXAMPLES]
        self.losses = (self.losses + other.losses)[:MAX_EXAMPLES]
        self.faults = (self.faults + other.faults)[:MAX_EXAMPLES]

    def to_dict(self, *, age: bool) -> dict[str, Any]:
        """Return the report of `replay --json`. `age` chooses whether its headline savings include ageing."""
        all_hosts = Comparison()
        for comparison in self.hosts.values():
            all_hosts.add(comparison)
        figures = all_hosts.to_dict()
        headline = figures["with_age" if age else "without_age"]
        hosts = [_host_json(name, self.routes[name], self.hosts[name]) for name in sorted(self.hosts)]
        return {
            "age": age,
            **{key: headline[key] for key in _HEADLINE_KEYS},
            "output_saved": percent_saved(self.shell.before, self.shell.after),
            "runs": all_hosts.bill.runs,
            "outputs": self.shell.outputs,
            "before": self.shell.before,
            "after": self.shell.after,
            "total_before": all_hosts.bill.tokens,
            "total_after": headline["tokens"],
            **figures,
            "parts": _breakdown_json(self.parts),
            "hosts": hosts,
            "prices": {"date": str(DATE), "unpriced": sorted(self.unpriced), "stand_in": FALLBACK_MODEL},
            "programs": _programs_json(self.programs),
            "uncovered": [asdict(output) for output in self.uncovered],
            "losses": [asdict(loss) for loss in self.losses],
            "faults": self.faults,
        }


def percent_saved(before: float, after: float) -> float | None:
    """Return the percentage by which `after` is smaller than `before`, or None if `before` is zero."""
    return round(100 - 100 * after / before, 2) if before else None


def _breakdown_json(parts: Breakdown) -> dict[str, Any]:
    """Return the parts of the bill as JSON, with the most expensive tool first."""
    names = sorted(parts.tools, key=lambda name: (-parts.tools[name], name))
    tools = {name: parts.tools[name] for name in names}
    return _round_floats(vars(parts)) | {"tools": _round_floats(tools)}


def _programs_json(programs: dict[str, ResultTotals]) -> list[dict[str, Any]]:
    """Return each program's totals as JSON, with the most tokens saved first."""
    tokens_saved = {name: totals.before - totals.after for name, totals in programs.items()}
    names = sorted(programs, key=lambda name: (-tokens_saved[name], name))
    return [{"program": name, **asdict(programs[name])} for name in names]


def _host_json(name: str, route: Route, comparison: Comparison) -> dict[str, Any]:
    """Return a host's name, how tersely connects to it, and its figures, as JSON."""
    about = {"host": name, "title": route.title, "route": route.setup, "ageing": route.ageing_description}
    return about | comparison.to_dict()


def _round_floats(values: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of the dict with its floats, which are dollars, rounded to six places."""
    return {key: round(value, 6) if isinstance(value, float) else value for key, value in values.items()}
