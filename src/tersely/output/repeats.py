"""Lines that the agent can already see, here or earlier in its context, become a pointer to that copy."""

from __future__ import annotations

from itertools import compress, count, groupby
from operator import eq

from tersely.output.command import READ
from tersely.output.context import Context, Entry, keys_in, place_of
from tersely.output.sheet import Segment, Sheet, Verdict
from tersely.support.tokens import estimate

_DUPLICATE = Verdict("fold", "the same as the line before")
_UNNAMED = "shown earlier"
_SEED_CHARS = 6  # shorter lines are too common to start a match from
_CANDIDATES = 5
_LABEL_CHARS = 32
_MAX_LINES = 50_000
_READ_LINES, _READ_LINES_HERE = 3, 7  # a file is hard to follow with a pointer every few lines
_LONG_LINE, _QUOTE_CHARS, _QUOTE_SOURCE_LINES = 90, 24, 2000


def fold_duplicates(sheet: Sheet, segment: Segment) -> None:
    """One line many times in a row."""
    left = sheet.left(segment)
    texts = list(map(sheet.lines.__getitem__, left))
    repeated = compress(count(1), map(eq, texts, texts[1:]))
    for _, pairs in groupby(enumerate(repeated), lambda pair: pair[1] - pair[0]):
        run = [left[n] for _, n in pairs]
        if len(run) > 1 and sheet.lines[run[0]].strip():
            _replace(sheet, run, f"the line above {len(run)} more times", _DUPLICATE)


def point_back(sheet: Sheet, segment: Segment, context: Context) -> None:
    left = sheet.left(segment)
    if 1 < len(left) <= _MAX_LINES:
        _Pointers(sheet, segment, left, context).place()


class _Pointers:
    def __init__(self, sheet: Sheet, segment: Segment, left: list[int], context: Context) -> None:
        self._sheet, self._left = sheet, left
        self._reads = segment.command.kind == READ
        self._numbers = self._reads and segment.command.numbers
        self._keys = keys_in(sheet, segment, left)
        sources = context.entries
        self._places, self._visible = _places(self._keys, sources)
        self._latest = next((entry for entry in reversed(context.entries) if entry.label or entry.id), None)
        label = segment.command.text[:200]
        self._last_run = next((entry for entry in reversed(sources) if label and entry.label == label), None)
        self._here = Entry("", keys="")  # this output
        self._here.keys = self._keys
        self._above: dict[str, list[int]] = {}  # where each line that is already decided stands
        self._source: Entry | None = None  # of the last pointer
        self._offset = 0  # from a line here to its place in that source

    def place(self) -> None:
        keys, places, above = self._keys, self._places, self._above
        if not places and len(set(keys)) == len(keys):
            return
        n = 0
        while n < len(keys):
            key = keys[n]
            length = self._point(n) if key in places or key in above or self._in_step(n) else 0
            if len(key.strip()) >= _SEED_CHARS:
                above.setdefault(key, []).append(n)
            n += length or 1

    def _in_step(self, n: int) -> bool:
        """Whether the last pointer's source has this line at the matching place."""
        last, at = self._source, n + self._offset
        return last is not None and last is not self._here and at < len(last.keys) and last.keys[at] == self._keys[n]

    def _point(self, n: int) -> int:
        """Replace the longest repeat that starts at line `n`. Returns how many lines it spans."""
        key, last = self._keys[n], self._source
        # The agent will look for the first line, so what follows has to hold wherever that line stands.
        candidates = [(entry, entry.positions(key, _CANDIDATES)) for entry in self._places.get(key, ())]
        if key in self._above:
            candidates.append((self._here, self._above[key][: -_CANDIDATES - 1 : -1]))
        if last and self._in_step(n):
            candidates.insert(0, (last, [n + self._offset]))
        if not candidates:
            return 0
        matches = [(self._match(n, entry, places), entry, places[0]) for entry, places in candidates]
        length, source, at = max(matches, key=lambda match: match[0] + (match[1] is last and match[0] > 1))
        # A script's results are not the words of its source, however alike a few of them look.
        if (self._reads or not (source.label or source is self._here)) and length <= (
            _READ_LINES_HERE if source is self._here else _READ_LINES
        ):
            return 0
        run, quote, sheet = self._left[n : n + length], "", self._sheet
        # The first line stays, so that the agent can find the place, unless it is known or a few words will do.
        in_step = source is last and at == n + self._offset and source is not self._here
        if self._reads or self._is_fixed(n, source) or not (in_step or (quote := self._quote(key, source))):
            run = run[1:]
        if not run:
            return 0
        first, final = (_numbered(sheet.lines[i]) if self._numbers else None for i in (run[0], run[-1]))
        what = f"lines {first[1]}-{final[1]}" if first and final else f"+{len(run)} line{'s' * (len(run) > 1)}"
        where = self._where(source)
        marker = f"{what} likewise" if source is last and source is not self._here else f"{what} as {where}"
        verdict = Verdict("fold" if source is self._here else "repeat", f"the same as {where}")
        if not _replace(sheet, run, marker + (quote and f": {quote}…"), verdict):
            return 0
        self._source, self._offset = source, at - n
        return length

    def _is_fixed(self, n: int, source: Entry) -> bool:
        """Diagnostics are given again, unless this output has them. So are lines that only a pointer stands for."""
        i, key = self._left[n], self._keys[n]
        if source is self._here:
            return i in self._sheet.markers
        unseen = key not in self._visible and len(key.strip()) >= _SEED_CHARS
        return bool(self._sheet.guard[i]) or i in self._sheet.markers or unseen

    def _match(self, n: int, entry: Entry, places: list[int]) -> int:
        """How far the lines from `n` are those at each of the places, which come last first."""
        keys, theirs, lines, left = self._keys, entry.keys, self._sheet.lines, self._left
        most = min(len(keys) - n, (n if entry is self._here else len(theirs)) - places[0])
        length, at, others = 1, places[0], places[1:]
        while length < most and keys[n + length] == theirs[at + length] and not self._is_fixed(n + length, entry):
            if others and [other for other in others if theirs[other + length] != keys[n + length]]:
                break
            place = self._numbers and _numbered(lines[left[n]])
            if self._numbers and _numbered(lines[left[n + length]]) != (place and (place[0], place[1] + length)):
                break  # the marker gives line numbers as a range
            length += 1
        while length > 1 and not keys[n + length - 1].strip():
            length -= 1
        return length

    def _quote(self, key: str, source: Entry) -> str:
        """As much of a long line as tells it from the source's other lines."""
        if len(key) < _LONG_LINE or len(source.keys) > _QUOTE_SOURCE_LINES:
            return ""
        alike = list(source.distinct)
        for end in range(_QUOTE_CHARS, min(len(key) // 2, 200), 8):
            if len(alike := [other for other in alike if other.startswith(key[:end])]) <= 1:
                return key[:end].strip() if key[:end].isprintable() else ""
        return ""

    def _where(self, source: Entry) -> str:
        if source is self._here:
            return "above"
        if source is self._latest and source.label:
            return "in the last output"
        if source is self._last_run:
            return "in the last run"
        return _name(source)


def _name(source: Entry) -> str:
    label = source.label.strip().partition("\n")[0].rpartition("&& ")[2]
    short = label if len(label) <= _LABEL_CHARS else label[: _LABEL_CHARS // 4] + "…" + label[-_LABEL_CHARS + 8 :]
    return f"in earlier `{short}`" if label.isascii() and label.isprintable() and label else _UNNAMED


def _places(keys: list[str], entries: list[Entry]) -> tuple[dict[str, list[Entry]], set[str]]:
    """The texts that hold each of these lines, and which of the lines some text still shows in full.

    The agent takes a name to mean the latest text that it fits, so an older text of the same name is left out.
    """
    wanted = {key for key in set(keys) if len(key.strip()) >= _SEED_CHARS} if entries else set()
    places: dict[str, dict[str, Entry]] = {}
    visible: set[str] = set()
    met: dict[str, int] = {}
    for entry in reversed(entries):
        if common := wanted & entry.distinct:
            visible |= common & entry.shown
            name = _name(entry)
            for key in common:
                if len(found := places.setdefault(key, {})) < (1 if name == _UNNAMED else _CANDIDATES):
                    found.setdefault(name, entry)
                met[key] = met.get(key, 0) + 1
                if met[key] >= _CANDIDATES and key in visible:
                    wanted.remove(key)
    return {key: list(found.values()) for key, found in places.items()}, visible


def _numbered(line: str) -> tuple[str, int] | None:
    """The file and the number of a numbered line."""
    if not (place := place_of(line)[:-1]):
        return None
    path = place.rstrip("0123456789")
    return path.strip()[:-1], int(place[len(path) :][-9:])


def _replace(sheet: Sheet, run: list[int], marker: str, verdict: Verdict) -> bool:
    price = len(marker) // 4 + (4 if sheet.markers else 14)  # the first marker also carries the recall command
    if sum([len(sheet.lines[i]) for i in run]) < 2 * price or estimate(sheet.text_of(run)) < price * 1.2:
        return False
    for i in run:
        sheet.gone[i] = verdict
    sheet.markers[run[0]] = marker
    return True
