"""Recent outputs beside their originals, with secrets masked."""

from __future__ import annotations

import contextlib
import re
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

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
    secrets: set[str]  # what was masked, line by line


def _sample(output: Output, parts: list[Part]) -> Sample:
    """An output and its original, each masked and cut to a size that a page can hold."""
    shown = "".join(part.shown for part in parts)
    # Masking comes before cutting and after the colour codes go, as either could split a secret.
    plain_original = _plain("".join(part.original for part in parts))
    wrapped_secrets = _wrapped_secrets(plain_original)
    original = _masked(_hide(wrapped_secrets, plain_original))
    # Compression may have removed the line that marks a value as secret, so what the original hid is hidden again.
    secrets = original.secrets | wrapped_secrets | _lines_of(wrapped_secrets)
    shown_lines = mask(_hide(secrets, _plain(shown))).split("\n")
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
    """Why each removed line went, by its index in the whole output."""
    removals: dict[int, _Removal] = {}
    lines_before = 0  # in the earlier parts, as a span counts from the start of its own
    for part in parts:
        for span in part.spans:
            end = min(lines_before + span.end, MAX_LINES)
            for index in range(lines_before + span.start, end):
                removals[index] = _Removal(span.reason, span.rule)
        lines_before += part.original.count("\n")
    return removals


def _passages(lines: list[str], removals: dict[int, _Removal]) -> list[Passage]:
    """Group neighbouring lines that were kept, or that were removed for the same reason."""
    passages = []
    first_line = 1
    kept = _Removal()
    verdicts = [removals.get(index, kept) for index in range(len(lines))]
    for removal, group in groupby(zip(verdicts, lines, strict=True), key=itemgetter(0)):
        texts = [_cut(line) for _, line in group]
        passages.append(Passage(first_line, texts, mask(removal.reason), mask(removal.rule)))
        first_line += len(texts)
    return passages


def _plain(text: str) -> str:
    """The text with plain line ends and no terminal codes."""
    lines, _ = split_lines(text)
    return "\n".join(map(without_escapes, lines))


def _masked(text: str) -> _Masked:
    """Mask a text without changing its number of lines, and list what was masked."""
    opening, *gaps = mask(text).split(MASK)  # the text before the first secret, and that behind each
    pieces = [opening]
    secrets: set[str] = set()
    secret_start = len(opening)
    for number, gap in enumerate(gaps, 1):
        is_last = number == len(gaps)
        secret_end = len(text) - len(gap) if is_last else text.index(gap, secret_start)
        secret = text[secret_start:secret_end]
        pieces += [_mask_for(secret), gap]
        secrets.update(line.strip() for line in secret.split("\n"))
        secret_start = secret_end + len(gap)
    long_enough = {secret for secret in secrets if len(secret) >= _SHORTEST_SECRET}
    return _Masked("".join(pieces).split("\n"), long_enough)


def _wrapped_secrets(text: str) -> set[str]:
    """The secrets that a terminal wrapped at its last column, as they stand in the text, line breaks included."""
    lines = text.split("\n")
    width = max(map(len, lines))
    if width not in _TERMINAL_WIDTHS:
        return set()
    unwrapped = "".join(line if len(line) == width else line + "\n" for line in lines)
    wrapped: set[str] = set()
    for secret in _masked(unwrapped).secrets:
        with_any_breaks = "\n?".join(map(re.escape, secret))
        wrapped.update(found for found in re.findall(with_any_breaks, text) if "\n" in found)
    return wrapped


def _lines_of(secrets: set[str]) -> set[str]:
    """Each line of these secrets that is long enough to give something away."""
    lines = "\n".join(secrets).split("\n")
    return {line for line in lines if len(line) >= _SHORTEST_SECRET}


def _hide(secrets: set[str], text: str) -> str:
    """Mask these secrets wherever the text has them. The longest go first, as one may hold another."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, _mask_for(secret))
    return text


def _mask_for(secret: str) -> str:
    """One mask for each line of the secret, so that line numbers stay true."""
    return "\n".join(MASK for _ in secret.split("\n"))


def _cut(line: str) -> str:
    return line if len(line) <= _LINE_CHARS else line[:_LINE_CHARS] + "…"
