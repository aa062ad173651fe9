"""Lines that the agent can already see, here or earlier in its context, become a pointer to that copy."""

from __future__ import annotations

from tersely.output.command import READ
from tersely.output.context import Context, Entry, keys_of, place_of
from tersely.output.sheet import Segment, Sheet, Verdict
from tersely.tokens import estimate

_SEED_CHARS = 6  # shorter lines are too common to start a match from
_CANDIDATES = 4
_LABEL_CHARS = 32
_MAX_LINES = 50_000


def fold_duplicates(sheet: Sheet, segment: Segment) -> None:
    """One line many times in a row."""
    lines, left = sheet.lines, sheet.left(segment)
    start = 0
    for n in range(1, len(left) + 1):
        if n < len(left) and lines[left[n]] == lines[left[start]]:
            continue
        if n - start > 2 and lines[left[start]].strip():
            run = left[start + 1 : n]
            _replace(sheet, run, f"the line above {len(run)} more times", "the same as the line before")
        start = n


def point_back(sheet: Sheet, segment: Segment, context: Context) -> None:
    left = sheet.left(segment)
    if not 1 < len(left) <= _MAX_LINES:
        return
    reads = segment.command.kind == READ
    keys = keys_of([sheet.lines[i] for i in left])
    # A script's results are not the same thing as the words of its source, however alike they look.
    sources = [entry for entry in context.entries if entry.label or not segment.command.subject]
    places = _places(keys, sources)
    here = Entry("")  # what this output shows, as far as it is decided
    here.keys.clear()
    latest = next((entry for entry in reversed(context.entries) if entry.label), None)
    n = 0
    while n < len(left):
        key = keys[n]
        length, source = 0, here
        candidates = places.get(key, [])
        if not reads and key in here.index:
            candidates = [*candidates, (here, here.index[key])]
        for entry, at in candidates:
            if (found := _match(sheet, left, keys, n, entry, at, entry is here)) > length:
                length, source = found, entry
        # The first line stays, so that the agent can find the place.
        run = left[n + 1 : n + length]
        pointed = bool(run) and _replace(sheet, run, *_words(sheet, run, source, source is latest, source is here))
        if not reads:
            if len(key) >= _SEED_CHARS:
                here.index.setdefault(key, len(here.keys))
            here.keys.extend([key, "\0"] if pointed else [key])
        n += length if pointed else 1


def _places(keys: list[str], entries: list[Entry]) -> dict[str, list[tuple[Entry, int]]]:
    wanted = {key for key in keys if len(key.strip()) >= _SEED_CHARS}
    places: dict[str, list[tuple[Entry, int]]] = {}
    for entry in reversed(entries):
        index = entry.index
        for key in index.keys() & wanted:
            found = places.setdefault(key, [])
            found.append((entry, index[key]))
            if len(found) == _CANDIDATES:
                wanted.remove(key)
    return places


def _match(sheet: Sheet, left: list[int], keys: list[str], n: int, entry: Entry, at: int, same_output: bool) -> int:
    """How many lines from `n` on repeat the entry's. Diagnostics are given again, unless this output has them."""
    theirs, guard = entry.keys, sheet.guard
    most = min(len(keys) - n, len(theirs) - at)
    length = 1
    place = _numbered(sheet.lines[left[n]])
    while length < most and keys[n + length] == theirs[at + length]:
        i = left[n + length]
        if (guard[i] and not same_output) or i in sheet.markers:
            break
        if place and _numbered(sheet.lines[i]) != (place[0], place[1] + length):
            break  # the marker gives line numbers as a range
        if not place and len(keys[n + length]) < len(sheet.lines[i].rstrip()):
            break
        length += 1
    while length > 1 and not keys[n + length - 1]:
        length -= 1
    return length


def _numbered(line: str) -> tuple[str, int] | None:
    """The file and the number of a numbered line."""
    if not (place := place_of(line)[:-1]):
        return None
    path = place.rstrip("0123456789")
    return path.strip()[:-1], int(place[len(path) :][-9:])


def _words(sheet: Sheet, run: list[int], source: Entry, latest: bool, same_output: bool) -> tuple[str, str]:
    if same_output:
        where = "above"
    elif latest:
        where = "in the last output"
    else:
        label = source.label.strip().partition("\n")[0].rpartition("&& ")[2]
        short = label if len(label) <= _LABEL_CHARS else label[: _LABEL_CHARS // 4] + "…" + label[-_LABEL_CHARS + 8 :]
        where = f"in earlier `{short}`" if label.isascii() and label.isprintable() and label else "shown earlier"
    first, last = _numbered(sheet.lines[run[0]]), _numbered(sheet.lines[run[-1]])
    what = f"lines {first[1]}-{last[1]}" if first and last else f"+{len(run)} line{'s' * (len(run) > 1)}"
    return f"{what} as {where}", f"the same as {where}"


def _replace(sheet: Sheet, run: list[int], marker: str, reason: str) -> bool:
    price = len(marker) // 3 + (4 if sheet.markers else 14)  # the first marker also carries the recall command
    if sum([len(sheet.lines[i]) for i in run]) < 2 * price or estimate(sheet.text_of(run)) < price * 1.2:
        return False
    verdict = Verdict("repeat", reason)
    for i in run:
        sheet.gone[i] = verdict
    sheet.markers[run[0]] = marker
    return True
