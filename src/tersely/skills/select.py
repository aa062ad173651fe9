"""Choose the candidates that save the most tokens together. Choosing none, the original, is always allowed."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from tersely.skills.render import Candidate
from tersely.skills.scan import Block


def select(candidates: list[Candidate]) -> list[Candidate]:
    """Each candidate covers the blocks that it edits. So coverage holds if no block is edited twice, and none is
    edited while another candidate relies on it."""
    useful = [candidate for candidate in candidates if candidate.saving > 0]
    editors: dict[Block, list[int]] = defaultdict(list)
    for number, candidate in enumerate(useful):
        for block in candidate.edits:
            editors[block].append(number)
    clashes = {tuple(numbers) for numbers in editors.values() if len(numbers) > 1}
    for number, candidate in enumerate(useful):
        clashes |= {(*editors[block], number) for block in candidate.needs if set(editors[block]) - {number}}
    contested = sorted({number for clash in clashes for number in clash})
    losers = set(contested) - _best({number: useful[number].saving for number in contested}, sorted(clashes))
    return [candidate for number, candidate in enumerate(useful) if number not in losers]


def _best(savings: dict[int, int], clashes: list[tuple[int, ...]]) -> set[int]:
    """Weighted set packing, solved exactly: at most one candidate of each clash."""
    if not clashes:
        return set()
    import highspy

    solver: Any = highspy.Highs()  # type: ignore[no-untyped-call, unused-ignore]
    solver.silent()
    solver.setOptionValue("threads", 1)
    solver.setOptionValue("mip_rel_gap", 0.0)
    solver.setOptionValue("mip_max_nodes", 2000)  # a limit that, unlike one on time, gives the same result each run
    taken = {number: solver.addBinary(obj=-saving) for number, saving in savings.items()}
    for clash in clashes:
        solver.addConstr(solver.qsum(taken[number] for number in sorted(set(clash))) <= 1)
    solver.run()
    return {number for number, value in zip(taken, solver.getSolution().col_value, strict=True) if value > 0.5}
