"""A result that stays whole may point to lines of one that ages. The digest then has to quote them."""

from __future__ import annotations

from tersely.output.screen import without_escapes
from tersely.session.ageing.results import Result, outline

Aims = dict[int, set[int] | None]  # by earlier result: the lines that are pointed to, or None for all of it


def aims(result: Result, earlier: list[Result]) -> Aims:
    """Follow each pointer to the result that holds its lines. Lines that no result holds are the agent's own words."""
    if not result.observed:  # pointers that another session made: any earlier text may be meant
        return dict.fromkeys(range(len(earlier)))
    found: Aims = {}
    sources = [n for n in range(len(earlier) - 1, -1, -1) if not (earlier[n].digest and earlier[n].settled)]
    for where, lines in result.observed.runs():
        if (wanted := outline(lines)[0]) == "\n":
            continue
        named = [n for n in sources if _is_named(earlier[n], where, result)]
        n = next((n for n in [*named, *sources] if wanted in earlier[n].outline[0]), None)
        if n is None:
            found.update(dict.fromkeys(named[:1]))  # to be safe, the one that it names stays whole
        elif (quoted := found.setdefault(n, set())) is not None:
            quoted.update(_lines(wanted, earlier[n]))
    return found


def _is_named(source: Result, where: str, result: Result) -> bool:
    if not source.command or where.endswith("shown earlier"):
        return False
    if where.endswith("the last run"):
        return source.label == result.label
    return all(piece in source.label for piece in where.partition("`")[2].removesuffix("`").split("…"))


def _lines(wanted: str, source: Result) -> range:
    """The run, with the line before it, by which the agent finds the place."""
    keys, places = source.outline
    first = keys.count("\n", 0, keys.index(wanted))
    return range(places[max(first - 1, 0)], places[first + wanted.count("\n") - 2] + 1)


def quote(source: Result, numbers: set[int]) -> str:
    return without_escapes("".join("\n…" * (i - 1 not in numbers) + "\n" + source.lines[i] for i in sorted(numbers)))
