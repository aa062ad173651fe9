"""The same content in fewer tokens: what every line repeats is said once."""

from __future__ import annotations

import re
from itertools import pairwise, takewhile

from tersely.output import listings
from tersely.output.command import READ
from tersely.output.sheet import Segment, Sheet, Verdict

_HIT = r"([\w./@+-]*[./][\w@+-]*?)(?::|-(?=\d+-))"
_NUMBERED_HIT = r"([\w./@+-]+?)(?::(?=\d+:)|-(?=\d+-))"
_PADDED_NUMBER = r" +\d+\t"
_SAME_HIT = Verdict("layout", "its line number is listed with the same hit above")


def regroup(sheet: Sheet, segment: Segment) -> None:
    command, shown = segment.command, sheet.left(segment)
    # In a search of source files, a line that looks like an error is just a hit.
    left = shown if command.searches and not command.subject else [i for i in shown if not sheet.guard[i]]
    if command.kind == READ and command.numbers:
        padded = re.compile(_PADDED_NUMBER).match
        sheet.rewritten.update({i: sheet.lines[i].lstrip(" ") for i in shown if padded(sheet.lines[i])})
    if len(left) < 2:
        return
    if "ls" in command.programs or "-ls" in command.text:
        listings.long_listing(sheet, left)
    if command.lists and not command.shows_files:
        if not command.sorts:
            listings.recursive(sheet, left)
            left = [i for i in left if not sheet.gone[i]]
        listings.columns(sheet, left)
        listings.paths(sheet, left, command)
    elif command.lists:
        listings.paths(sheet, [i for i in left if "/" in sheet.lines[i]], command)
    if command.searches:
        _hits(sheet, left, (_NUMBERED_HIT, _HIT), 2, command.numbers)
        if command.numbers:
            _same_hits(sheet, [i for i in left if not sheet.gone[i]])
    elif command.kind != READ and len(left) < 10_000:
        _hits(sheet, left, (_NUMBERED_HIT,), 5, True)


def _hits(sheet: Sheet, left: list[int], shapes: tuple[str, ...], least: int, numbered: bool) -> None:
    """Search hits and a linter's notes under their file's name, as ripgrep prints them to a terminal."""
    lines, match = sheet.lines, re.compile("|".join(shapes)).match
    paths = {i: hit[hit.lastindex or 0] for i in left if (hit := match(lines[i], 0, 300))}
    # A date or a word before a colon is no file: there has to be a true hit, and a name that looks like a path.
    files = {path for i, path in paths.items() if lines[i][len(path)] == ":" and re.search(r"/|\.[A-Za-z]", path)}
    runs = sheet.runs(left, paths)
    root = _root([path for path, _ in runs]) if files >= {path for path, _ in runs} and len(paths) == len(left) else ""
    for path, run in runs:
        if root and len(run) < least:
            sheet.rewritten[run[0]] = lines[run[0]][len(root) :]
        if path in files and len(run) >= least and (root or (len(run) - 1) * len(path) > 12):
            for i in run:
                sheet.rewritten[i] = lines[i][len(path) + 1 :]
            if numbered:
                _same_hits(sheet, run, grouped=True)
            run = [i for i in run if not sheet.gone[i]] + run[-1:]
            sheet.rewritten[run[0]] = f"{path[len(root) :]}:\n{sheet.rewritten[run[0]]}"
            after = run[-1] + 1  # a blank line ends the group, unless the lack of a number does
            if after < len(lines) and lines[after].strip() not in ("", "--") and not (numbered and after in paths):
                sheet.rewritten[run[-2]] += "\n" * (not sheet.gone[after])
    if root:
        sheet.rewritten[left[0]] = f"[paths are under {root}]\n{sheet.rewritten[left[0]]}"


def _root(paths: list[str]) -> str:
    """The folder that holds all of them, if saying it once is worth a line."""
    folders = zip(*[path.split("/")[:-1] for path in paths], strict=False)
    root = "".join(names[0] + "/" for names in takewhile(lambda names: len(set(names)) == 1, folders))
    return root if len(root) > 6 and (len(paths) - 1) * len(root) > 80 else ""


def _same_hits(sheet: Sheet, run: list[int], grouped: bool = False) -> None:
    """One file's hits with the same text share a line: `12,40,77:text`."""
    if not grouped and sheet.rewritten:
        return
    texts = [sheet.rewritten.get(i, sheet.lines[i]).partition(":") for i in run]
    if not all(number.isdecimal() and len(number) < 10 for number, _, _ in texts):
        return  # lines of context have to stay beside their hits
    numbers = [int(number) for number, _, _ in texts]
    if numbers != sorted(set(numbers)) or 2 * sum(b - a == 1 for a, b in pairwise(numbers)) > len(run):
        return  # several files, or a passage that has to be read in order
    alike: dict[str, list[tuple[int, str]]] = {}
    for i, (number, _, text) in zip(run, texts, strict=True):
        alike.setdefault(text, []).append((i, number))
    for text, hits in alike.items():
        if len(hits) > 1 and len(text.strip()) > 8:
            sheet.rewritten[hits[0][0]] = f"{','.join(number for _, number in hits)}:{text}"
            for i, _ in hits[1:]:
                sheet.gone[i] = _SAME_HIT
