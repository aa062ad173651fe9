"""Recent outputs beside their originals, with secrets masked."""

from __future__ import annotations

import contextlib
import re
from dataclasses import dataclass
from itertools import groupby

from tersely.output.screen import without_escapes
from tersely.output.sheet import split_lines
from tersely.report.savings import Scope
from tersely.store import Store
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
    where, values = scope.where()
    samples: list[Sample] = []
    for (id,) in store.db.execute(f"SELECT id FROM outputs WHERE {where} ORDER BY id DESC", values):
        if len(samples) == count:
            break
        with contextlib.suppress(RecallError, StoreError):  # it has just expired, or is damaged
            parts = list(store.originals.parts(str(id)))
            if any(part.shown != part.original for part in parts):
                samples.append(_sample(store.originals.get(str(id)), parts))
    return samples


def _sample(output: Output, parts: list[Part]) -> Sample:
    reasons: dict[int, tuple[str, str]] = {}
    offset = 0
    for part in parts:
        for start, end, _, reason, rule in part.spans:
            reasons |= dict.fromkeys(range(offset + start, min(offset + end, MAX_LINES)), (reason, rule))
        offset += sum(map(bool, split_lines(part.original)[1]))
    shown = "".join(part.shown for part in parts)
    # Masking comes before cutting and after the colour codes go, as either could split a secret.
    plain = _plain("".join(part.original for part in parts))
    broken = _broken_secrets(plain)
    left, secrets = _masked_lines(_without(broken, plain))
    # Compression may have removed the line that marks a value as secret, so what the original hid is hidden again.
    pieces = {piece for secret in broken for piece in secret.split("\n") if len(piece) >= _SHORTEST_SECRET}
    lines = mask(_without(secrets | broken | pieces, _plain(shown))).split("\n")
    passages = []
    for (reason, rule), group in groupby(range(min(len(left), MAX_LINES)), lambda i: reasons.get(i, ("", ""))):
        numbers = list(group)
        passages.append(Passage(numbers[0] + 1, [_cut(left[i]) for i in numbers], mask(reason), mask(rule)))
    before, after = sum(tokens.count(part.baseline) for part in parts), tokens.count(shown)
    command, cut = _cut(" ".join(mask(output.command).split())), max(len(left), len(lines)) > MAX_LINES
    return Sample(output, command, before, after, passages, [*map(_cut, lines[:MAX_LINES])], cut)


def _plain(text: str) -> str:
    return "\n".join(map(without_escapes, split_lines(text)[0]))


def _masked_lines(text: str) -> tuple[list[str], set[str]]:
    """The masked text with as many lines as before, and each line of each secret."""
    first, *pieces = mask(text).split(MASK)
    kept, secrets, done = [first], set[str](), len(first)
    for number, piece in enumerate(pieces, 1):
        end = len(text) - len(piece) if number == len(pieces) else text.index(piece, done)
        lines = text[done:end].split("\n")
        kept += "\n".join([MASK] * len(lines)), piece
        secrets.update(line.strip() for line in lines if len(line.strip()) >= _SHORTEST_SECRET)
        done = end + len(piece)
    return "".join(kept).split("\n"), secrets


def _broken_secrets(text: str) -> set[str]:
    """Those that a terminal wrapped at its last column, with their line breaks."""
    lines = text.split("\n")
    if (width := max(map(len, lines))) not in _TERMINAL_WIDTHS:
        return set()
    _, secrets = _masked_lines("".join(line + "\n" * (len(line) < width) for line in lines))
    patterns = ("\n?".join(map(re.escape, secret)) for secret in secrets)
    return {found for pattern in patterns for found in re.findall(pattern, text) if "\n" in found}


def _without(secrets: set[str], text: str) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, MASK + f"\n{MASK}" * secret.count("\n"))
    return text


def _cut(line: str) -> str:
    return line[:_LINE_CHARS] + "…" * (len(line) > _LINE_CHARS)
