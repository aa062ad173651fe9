"""What applying rules notes down for later, and what a study of those notes proposes. All of it is plain data."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from tersely.rules.schema import Rule
from tersely.support.secrets import mask


@dataclass(frozen=True)
class Uncovered:
    """The part of a working tool's output that no rule describes."""

    program: str
    command: str
    screen: list[str]  # all of the output, as a secret may be known only by the lines around it
    numbers: list[int]  # of the uncovered lines in it
    diagnostics: list[str]  # no rule may match them

    @property
    def lines(self) -> list[str]:
        """The uncovered lines."""
        return [self.screen[number] for number in self.numbers]

    def masked(self, count: int) -> Uncovered:
        """Return a copy with secrets masked, cut to the first `count` uncovered lines.

        The whole output is masked before it is cut, since a part of a secret no longer looks like one.
        """
        screen = mask("\n".join(self.screen)).split("\n")
        lines = [screen[number] for number in self.numbers[:count]]
        return replace(self, command=mask(self.command), screen=lines, numbers=list(range(len(lines))))

    @property
    def characters(self) -> int:
        return sum(map(len, self.lines))


@dataclass(frozen=True)
class Complaint:
    """The agent needed some of what a rule removed."""

    rule: str
    removed: list[str]
    wanted: list[str] = field(default_factory=list)  # empty if the agent didn't say which lines


@dataclass(frozen=True)
class Kind:
    """A kind of line to give back."""

    keep: str  # its pattern
    example: str
    general: bool = False  # it was asked for by name, and the rule has work left without it: it may hold everywhere


@dataclass
class Proposals:
    planned: list[Rule] | None = None  # a model's choice of rules for the task
    rules: list[Rule] = field(default_factory=list)
    kinds: dict[str, list[Kind]] = field(default_factory=dict)  # by the rule that was complained of
    for_model: list[Uncovered] = field(default_factory=list)  # large outputs that no model has seen
