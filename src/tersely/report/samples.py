"""Recent outputs beside their originals, with secrets masked."""

from __future__ import annotations

import contextlib
import re
from dataclasses import dataclass
from itertools import groupby

from tersely.output.escapes import without_escapes
from tersely.output.sheet import split_lines
from tersely.store import Store
from tersely.store.ledger import Ledger, Scope
from tersely.store.originals import Output, Part
from tersely.support import tokens
from tersely.support.errors import RecallError, StoreError
from tersely.support.secrets import MASK, mask

MAX_LINES = 2000  # of each side
_LINE_CHARS = 500
_SHORTEST_SECRET = 4
_TERMINAL_WIDTHS = range(40, 400)


@dataclass(frozen=True)
class Passage:
    """Lines that were kept, or that were removed for one reason."""

    first: int
    lines: list[str]
    reason: str = ""
    rule: str = ""


@dataclass(frozen=True)
class Sample:
    output: Output
    command: str
    before: int
    after: int
    original: list[Passage]
    shown: list[str]
    cut: bool  # whether either side has more lines than these


def recent_samples(store: Store, scope: Scope, count: int) -> list[Sample]:
    """The latest outputs that were changed, newest first."""
    samples: list[Sample] = []
    for id in Ledger(store.db).output_ids(scope):
        if len(samples) == count:
            break
        with contextlib.suppress(RecallError, StoreError):  # it has just expired, or is damaged
            parts = list(store.originals.parts(id))
            if any(part.shown != part.original for part in parts):
                samples.append(_sample(store.originals.get(id), parts))
    return samples


@dataclass(frozen=True)
class _Removal:
    reason: str = ""
    rule: str = ""


@dataclass(frozen=True)
class _Masked:
    lines: list[str]  # as many as the text had
    secrets: set[str]  # each line of each


def _sample(output: Output, parts: list[Part]) -> Sample:
    shown = "".join(part.shown for part in parts)
    # Masking comes before cutting and after the colour codes go, as either could split a secret.
    plain = _plain("".join(part.original for part in parts))
    broken = _broken_secrets(plain)
    original = _masked(_without(broken, plain))
    # Compression may have removed the line that marks a value as secret, so what the original hid is hidden again.
    pieces = {piece for secret in broken for piece in secret.split("\n") if len(piece) >= _SHORTEST_SECRET}
    shown_lines = mask(_without(original.secrets | broken | pieces, _plain(shown))).split("\n")
    return Sample(
        output=output,
        command=_cut(" ".join(mask(output.command).split())),
        before=sum(tokens.count(part.baseline) for part in parts),
        after=tokens.count(shown),
        original=_passages(original.lines[:MAX_LINES], _removals(parts)),
        shown=[_cut(line) for line in shown_lines[:MAX_LINES]],
        cut=max(len(original.lines), len(shown_lines)) > MAX_LINES,
    )


def _removals(parts: list[Part]) -> dict[int, _Removal]:
    """Why each line of the whole output was removed."""
    removals: dict[int, _Removal] = {}
    offset = 0
    for part in parts:
        for span in part.spans:
            numbers = range(offset + span.start, min(offset + span.end, MAX_LINES))
            removals |= dict.fromkeys(numbers, _Removal(span.reason, span.rule))
        offset += part.original.count("\n")
    return removals


def _passages(lines: list[str], removals: dict[int, _Removal]) -> list[Passage]:
    passages = []
    for removal, group in groupby(range(len(lines)), lambda number: removals.get(number, _Removal())):
        numbers = list(group)
        texts = [_cut(lines[number]) for number in numbers]
        passages.append(Passage(numbers[0] + 1, texts, mask(removal.reason), mask(removal.rule)))
    return passages


def _plain(text: str) -> str:
    return "\n".join(map(without_escapes, split_lines(text)[0]))


def _masked(text: str) -> _Masked:
    """Mask a text, and find out what was masked by comparing the two."""
    first, *pieces = mask(text).split(MASK)
    kept = [first]
    secrets: set[str] = set()
    done = len(first)
    for number, piece in enumerate(pieces, 1):
        end = len(text) - len(piece) if number == len(pieces) else text.index(piece, done)
        lines = text[done:end].split("\n")
        kept += ["\n".join([MASK] * len(lines)), piece]
        secrets.update(line.strip() for line in lines if len(line.strip()) >= _SHORTEST_SECRET)
        done = end + len(piece)
    return _Masked("".join(kept).split("\n"), secrets)


def _broken_secrets(text: str) -> set[str]:
    """Those that a terminal wrapped at its last column, with their line breaks."""
    lines = text.split("\n")
    width = max(map(len, lines))
    if width not in _TERMINAL_WIDTHS:
        return set()
    secrets = _masked("".join(line if len(line) == width else line + "\n" for line in lines)).secrets
    patterns = ("\n?".join(map(re.escape, secret)) for secret in secrets)
    return {found for pattern in patterns for found in re.findall(pattern, text) if "\n" in found}


def _without(secrets: set[str], text: str) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, MASK + f"\n{MASK}" * secret.count("\n"))
    return text


def _cut(line: str) -> str:
    return line if len(line) <= _LINE_CHARS else line[:_LINE_CHARS] + "…"
