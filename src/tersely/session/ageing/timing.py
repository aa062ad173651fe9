"""Whether to rewrite the history now, and from where.

A rewrite makes the provider store everything after the first changed message again, at the write price instead of
the read price. In return each later call reads less. Prices are in plain input tokens.
"""

from __future__ import annotations

from typing import NamedTuple

_PATIENCE = 0.75
_HORIZON = 30, 0.75  # calls still to come: at least this many, or this share of the calls so far
_RISK = 0.10  # should the run end at once, it has cost at most this share more than it would have


class Candidate(NamedTuple):
    number: int  # of the result
    start: int  # tokens before it
    gain: int  # tokens that its digest saves
    idle: int  # calls that have read it since it could have aged


class Budget:
    """Keeps the account of one history."""

    def __init__(self, prices: tuple[float, float], bill: float = 0, lead: float = 0) -> None:
        self._read, self._write = prices
        self._premium = max(self._write - self._read, 0)
        self.bill = bill  # what the calls so far would have cost without ageing
        self.lead = lead  # how much less they did cost
        self._whole = 0  # tokens that the last call would have read

    def open(self, sizes: list[int]) -> None:
        """A history that we meet midway has already paid for calls of about these sizes."""
        self.bill = self.bill or self._read * sum(sizes[:-1]) + self._premium * sizes[-1]

    def choose(
        self, candidates: list[Candidate], cached: int, recent: int, steps: int, caution: int
    ) -> list[Candidate]:
        """The last few candidates, or none. Of the `cached` tokens, the last `recent` are too young to age."""
        horizon = max(_HORIZON[0], _HORIZON[1] * steps) / (1 + caution / 2)
        best, first, gain, wasted = 0.0, len(candidates), 0, 0.0
        for n in range(len(candidates) - 1, -1, -1):
            candidate = candidates[n]
            gain += candidate.gain
            wasted += self._read * candidate.gain * candidate.idle
            cost = self._premium * max(cached - candidate.start - gain, 0)
            profit = self._read * gain * horizon - cost
            # Each rewrite pays for the young results again, so wait until waiting has cost as much.
            due = wasted >= _PATIENCE * min(self._premium * recent, cost)
            if profit > best and due and cost - self._read * gain <= max(self.lead + _RISK * self.bill, 0):
                best, first = profit, n
        return candidates[first:]

    def charge(self, size: int, cached: int, whole: int) -> None:
        """One call read `size` tokens, where it would have read `whole`."""
        fresh, self._whole = max(whole - self._whole, 0) if self._whole else size - cached, whole
        untouched = self._read * (whole - fresh) + self._write * fresh
        self.bill += untouched
        self.lead += untouched - self._read * cached - self._write * (size - cached)
