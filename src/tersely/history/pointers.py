"""A result that stays whole may point to lines of one that ages. The digest then has to quote them."""

from __future__ import annotations

from tersely.history.results import Result, outline

Aims = dict[int, set[int] | None]  # by earlier result: the lines that are pointed to, or None for all of it


def aims(runs: list[tuple[str, list[str]]] | None, earlier: list[Result]) -> Aims:
    """Follow each run of lines to the result that holds it. Lines that no result holds are the agent's own words."""
    if runs is None:  # pointers that another session made: any earlier text may be meant
        return dict.fromkeys(range(len(earlier)))
    found: Aims = {}
    newest_first = range(len(earlier) - 1, -1, -1)
    for where, lines in runs:
        wanted = outline("\n".join(lines))[0]
        named = [] if "shown earlier" in where else [n for n in newest_first if _answers_to(earlier[n], where)]
        n = next((n for n in [*named, *newest_first] if wanted in earlier[n].outline[0]), None)
        if n is None or not wanted.strip():
            found.update(dict.fromkeys(named[:1]))  # the host changed the text after we saw it
        elif (quoted := found.setdefault(n, set())) is not None:
            quoted.update(_lines(wanted, earlier[n]))
    return found


def _answers_to(result: Result, where: str) -> bool:
    label = where.partition("`")[2].removesuffix("`")
    return result.command is not None and all(piece in result.label for piece in label.split("…"))


def _lines(wanted: str, result: Result) -> range:
    """The run, with the line before it, by which the agent finds the place, and the closing brackets after it."""
    keys, places = result.outline
    first = keys.count("\n", 0, keys.index(wanted))
    past = first + wanted.count("\n") - 1
    end = places[past] if past < len(places) else result.plain.count("\n") + 1
    return range(places[first - 1] if first else 0, end)


def quote(text: str, numbers: set[int]) -> str:
    lines = text.split("\n") if numbers else []
    return "".join("\n…" * (i - 1 not in numbers) + "\n" + lines[i] for i in sorted(numbers))
