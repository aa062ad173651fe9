"""The figures of a replay. Those of single runs add up to those of all."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

from tersely.messages.prices import DATE
from tersely.report.pricing import STAND_IN
from tersely.runs.breakdown import Breakdown
from tersely.runs.routes import Route

LISTED = 10  # entries in each list of examples
_HEADLINE = ("cost_saved", "total_saved", "evidence_kept", "evidence", "lost", "recalls")


@dataclass
class _Sums:
    def add(self, other: Self) -> None:
        """Add each field of another record to this one's."""
        for each in fields(self):
            setattr(self, each.name, getattr(self, each.name) + getattr(other, each.name))


@dataclass
class Bill(_Sums):
    """The runs as they were."""

    runs: int = 0
    calls: int = 0
    recorded_calls: int = 0  # whose usage is copied from the record
    repriced_calls: int = 0  # of those, the ones whose cache hits are modelled for another plan
    tokens: int = 0
    dollars: float = 0.0
    dollars_by_clock: float = 0.0  # with cache hits predicted from the pauses: a check on the model of the cache
    unrecorded_output: float = 0.0  # dollars for replies that are longer than their recorded usage says


@dataclass
class Outcome(_Sums):
    """The runs with tersely in place."""

    tokens: int = 0
    dollars: float = 0.0
    recalls: int = 0
    rewrites: int = 0
    evidence: int = 0
    lost: int = 0


@dataclass
class Results(_Sums):
    """Tool results at first sight, in o200k_base tokens."""

    outputs: int = 0
    before: int = 0
    after: int = 0
    uncovered: int = 0  # characters


@dataclass
class Account:
    """Some runs as they were, and with tersely in place."""

    bill: Bill = field(default_factory=Bill)
    without_age: Outcome = field(default_factory=Outcome)
    with_age: Outcome = field(default_factory=Outcome)

    def add(self, other: Account) -> None:
        self.bill.add(other.bill)
        self.without_age.add(other.without_age)
        self.with_age.add(other.with_age)

    def to_dict(self) -> dict[str, Any]:
        return {
            "bill": _rounded(asdict(self.bill)),
            "without_age": self._outcome(self.without_age),
            "with_age": self._outcome(self.with_age),
        }

    def _outcome(self, outcome: Outcome) -> dict[str, Any]:
        """An outcome as JSON, with what it saves on the bill."""
        return {
            "cost_saved": saved(self.bill.dollars, outcome.dollars),
            "dollars_saved": round(self.bill.dollars - outcome.dollars, 6),
            "total_saved": saved(self.bill.tokens, outcome.tokens),
            "evidence_kept": saved(max(outcome.evidence, outcome.lost), outcome.lost),
            **_rounded(asdict(outcome)),
        }


@dataclass(frozen=True)
class Uncovered:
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
class FirstSight:
    """One result's tokens, as it was and as it was shown."""

    program: str
    is_shell: bool
    before: int
    after: int
    uncovered: Uncovered | None


@dataclass
class Tally:
    """All the figures of one run, or of many."""

    hosts: defaultdict[str, Account] = field(default_factory=lambda: defaultdict(Account))
    routes: dict[str, Route] = field(default_factory=dict)  # by which those hosts were played
    parts: Breakdown = field(default_factory=Breakdown)
    shell: Results = field(default_factory=Results)
    programs: defaultdict[str, Results] = field(default_factory=lambda: defaultdict(Results))
    unpriced: set[str] = field(default_factory=set)  # models that were priced as the stand-in
    uncovered: list[Uncovered] = field(default_factory=list)
    losses: list[Loss] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    def add_result(self, sight: FirstSight) -> None:
        """Count a result under its program, and a shell's output among all those as well."""
        results = Results(outputs=1, before=sight.before, after=sight.after)
        if sight.uncovered:
            results.uncovered = sight.uncovered.characters
            self.uncovered.append(sight.uncovered)
        self.programs[sight.program].add(results)
        if sight.is_shell:
            self.shell.add(results)

    def add(self, other: Tally) -> None:
        """Add the figures of more runs. Each list of examples keeps only a few."""
        for host, account in other.hosts.items():
            self.hosts[host].add(account)
        for program, results in other.programs.items():
            self.programs[program].add(results)
        self.routes |= other.routes
        self.parts.add(other.parts)
        self.shell.add(other.shell)
        self.unpriced |= other.unpriced
        self.uncovered = sorted(self.uncovered + other.uncovered, key=lambda output: -output.characters)[:LISTED]
        self.losses = (self.losses + other.losses)[:LISTED]
        self.faults = (self.faults + other.faults)[:LISTED]

    def to_dict(self, *, age: bool) -> dict[str, Any]:
        """The report. Its top-level savings are those with the `age` setting as given."""
        whole = Account()
        for account in self.hosts.values():
            whole.add(account)
        figures = whole.to_dict()
        chosen = figures["with_age" if age else "without_age"]
        return {
            "age": age,
            **{key: chosen[key] for key in _HEADLINE},
            "output_saved": saved(self.shell.before, self.shell.after),
            "runs": whole.bill.runs,
            "outputs": self.shell.outputs,
            "before": self.shell.before,
            "after": self.shell.after,
            "total_before": whole.bill.tokens,
            "total_after": chosen["tokens"],
            **figures,
            "parts": _parts(self.parts),
            "hosts": [_host(name, self.routes[name], account) for name, account in sorted(self.hosts.items())],
            "prices": {"date": str(DATE), "unpriced": sorted(self.unpriced), "stand_in": STAND_IN},
            "programs": _programs(self.programs),
            "uncovered": [asdict(output) for output in self.uncovered],
            "losses": [asdict(loss) for loss in self.losses],
            "faults": self.faults,
        }


def saved(before: float, after: float) -> float | None:
    """The percentage by which `after` is below `before`, or None if that is zero."""
    return round(100 - 100 * after / before, 2) if before else None


def _parts(parts: Breakdown) -> dict[str, Any]:
    """Where the bill went, as JSON, with the dearest tool first."""
    names = sorted(parts.tools, key=lambda name: (-parts.tools[name], name))
    tools = {name: parts.tools[name] for name in names}
    return _rounded(vars(parts)) | {"tools": _rounded(tools)}


def _programs(programs: dict[str, Results]) -> list[dict[str, Any]]:
    """The results of each program, as JSON, with the most saved first."""
    names = sorted(programs, key=lambda name: (programs[name].after - programs[name].before, name))
    return [{"program": name, **asdict(programs[name])} for name in names]


def _host(name: str, route: Route, account: Account) -> dict[str, Any]:
    """A host's figures as JSON, after the route by which tersely reaches it."""
    about = {"host": name, "title": route.title, "route": route.way_in, "ageing": route.when_it_ages}
    return about | account.to_dict()


def _rounded(values: dict[str, Any]) -> dict[str, Any]:
    """The same values, with dollars rounded to a millionth."""
    return {key: round(value, 6) if isinstance(value, float) else value for key, value in values.items()}
