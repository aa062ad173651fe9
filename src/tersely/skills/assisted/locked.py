"""Keep each locked unit, such as front matter or pinned text, in a rewrite: once, and as it was written."""

from __future__ import annotations

from tersely.skills.assisted.passages import MAIN, Passage
from tersely.skills.parse.blocks import Kind
from tersely.skills.parse.contract import Contract, Unit


def with_locked_units(contract: Contract, passages: list[Passage]) -> list[Passage]:
    """Return the passages with exactly one copy of each locked unit, in the main file."""
    for unit in contract.units:
        if unit.locked:
            passages = _with_one_copy(passages, unit)
    return passages


def _with_one_copy(passages: list[Passage], unit: Unit) -> list[Passage]:
    """Return the passages with exactly one copy of a locked unit, in the main file.

    The writer's first copy there is kept. If there is none, one is inserted where the unit stood in the source.
    """
    copies = [passage for passage in passages if _is_copy_of(passage, unit)]
    copies_in_main = [passage for passage in copies if passage.file == MAIN]
    must_come_first = unit.block.kind is Kind.FRONT_MATTER
    if copies_in_main and not must_come_first:
        extra_copies = [passage for passage in copies if passage is not copies_in_main[0]]
        return [passage for passage in passages if passage not in extra_copies]
    covered_units = {unit.number}  # the new copy also covers whatever the writer's copies did
    for copy in copies:
        covered_units |= copy.units
    result = [passage for passage in passages if passage not in copies]
    result.insert(_position_for(result, unit), Passage(unit.text, frozenset(covered_units), is_copied=True))
    return result


def _is_copy_of(passage: Passage, unit: Unit) -> bool:
    return passage.is_copied and passage.text == unit.text and unit.number in passage.units


def _position_for(passages: list[Passage], unit: Unit) -> int:
    """Return the index at which to insert a unit: after the main file's passage for the nearest earlier unit, or 0."""
    position_after: dict[int, int] = {}  # for each earlier unit, the index after the last passage that covers it
    for index, passage in enumerate(passages):
        if passage.file == MAIN:
            position_after |= {number: index + 1 for number in passage.units if number < unit.number}
    return position_after[max(position_after)] if position_after else 0
