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

MAX_LINES = 2000  # of the original, and of the compressed text
_MAX_LINE_CHARS = 500
_MIN_SECRET_CHARS = 4
_TERMINAL_WIDTHS = range(40, 400)


@dataclass(frozen=True)
class Passage:
    """Consecutive lines of an original that were all kept, or all removed for the same reason."""

    first: int  # the number of the first line, counted from 1
    lines: list[str]
    reason: str = ""  # why the lines were removed; empty if they were kept
    rule: str = ""  # the rule that removed them, if any


@dataclass(frozen=True)
class Sample:
    """One compressed output and its original, as the page shows them."""

    output: Output
    command: str
    before: int  # tokens
    after: int
    original: list[Passage]
    shown: list[str]  # the lines that the agent read
    cut: bool  # whether either text was longer than MAX_LINES


def recent_samples(store: Store, scope: Scope, count: int) -> list[Sample]:
    """Return the latest `count` outputs that compression changed, newest first."""
    samples: list[Sample] = []
    for output_id in Ledger(store.db).output_ids(scope):
        if len(samples) == count:
            break
        with contextlib.suppress(RecallError, StoreError):  # skip an output that has just expired, or is damaged
            parts = list(store.originals.parts(output_id))
            was_changed = any(part.shown != part.original for part in parts)
            if was_changed:
                samples.append(_build_sample(store.originals.get(output_id), parts))
    return samples


@dataclass(frozen=True)
class _Removal:
    """Why a line was removed, and by which rule."""

    reason: str = ""
    rule: str = ""


_KEPT = _Removal()


@dataclass(frozen=True)
class _MaskedText:
    """A text with its secrets masked, and those secrets."""

    lines: list[str]  # as many as the unmasked text had
    secrets: set[str]  # a multi-line secret is listed line by line


def _build_sample(output: Output, parts: list[Part]) -> Sample:
    """Build the sample for one output from its stored parts, with secrets masked and long texts truncated."""
    original = "".join(part.original for part in parts)
    shown = "".join(part.shown for part in parts)
    # Either a colour code or truncation could split a secret and hide it from masking, so the order matters:
    # remove the codes, then mask, then truncate.
    original_lines, shown_lines = _mask_both(_plain_text(original), _plain_text(shown))
    one_line_command = " ".join(mask(output.command).split())
    return Sample(
        output=output,
        command=_truncate(one_line_command),
        before=sum(tokens.count(part.baseline) for part in parts),
        after=tokens.count(shown),
        original=_group_into_passages(original_lines[:MAX_LINES], _removals_by_line(parts)),
        shown=[_truncate(line) for line in shown_lines[:MAX_LINES]],
        cut=max(len(original_lines), len(shown_lines)) > MAX_LINES,
    )


def _mask_both(original: str, shown: str) -> tuple[list[str], list[str]]:
    """Mask the secrets in an original and in its compressed text, and return the lines of each."""
    wrapped_secrets = _wrapped_secrets(original)
    masked_original = _find_and_mask(_mask_known(wrapped_secrets, original))
    # Compression may have removed the line that shows a value to be secret, so look for the original's secrets too.
    known_secrets = masked_original.secrets | wrapped_secrets | _secret_lines(wrapped_secrets)
    masked_shown = mask(_mask_known(known_secrets, shown))
    return masked_original.lines, masked_shown.split("\n")


def _removals_by_line(parts: list[Part]) -> dict[int, _Removal]:
    """Return why each removed line was removed, keyed by its index in the whole output, up to MAX_LINES."""
    removals: dict[int, _Removal] = {}
    part_start = 0  # the index of the part's first line; a span's indexes are relative to it
    for part in parts:
        for span in part.spans:
            start = part_start + span.start
            end = min(part_start + span.end, MAX_LINES)
            for index in range(start, end):
                removals[index] = _Removal(span.reason, span.rule)
        part_start += part.original.count("\n")
    return removals


def _group_into_passages(lines: list[str], removals: dict[int, _Removal]) -> list[Passage]:
    """Group consecutive lines that were kept, or that were removed for the same reason."""
    passages = []
    first_line_number = 1
    for removal, indexes in groupby(range(len(lines)), key=lambda index: removals.get(index, _KEPT)):
        passage_lines = [_truncate(lines[index]) for index in indexes]
        passages.append(Passage(first_line_number, passage_lines, mask(removal.reason), mask(removal.rule)))
        first_line_number += len(passage_lines)
    return passages


def _plain_text(text: str) -> str:
    """Return the text with Unix line endings and without terminal escape codes."""
    lines, _ = split_lines(text)
    return "\n".join(map(without_escapes, lines))


def _find_and_mask(text: str) -> _MaskedText:
    """Mask the secrets in a text without changing its number of lines, and return them too."""
    # `mask` doesn't say what it replaced. The secrets are whatever lies in `text` between the pieces that it kept.
    first_piece, *later_pieces = mask(text).split(MASK)
    masked_text = [first_piece]
    secrets = []
    secret_start = len(first_piece)
    for number, piece in enumerate(later_pieces, 1):
        is_last_piece = number == len(later_pieces)  # it ends the text, and may be empty, so it is not searched for
        piece_start = len(text) - len(piece) if is_last_piece else text.index(piece, secret_start)
        secret = text[secret_start:piece_start]
        masked_text += [_mask_for(secret), piece]
        secrets += [line.strip() for line in secret.split("\n")]
        secret_start = piece_start + len(piece)
    long_secrets = {secret for secret in secrets if len(secret) >= _MIN_SECRET_CHARS}
    return _MaskedText("".join(masked_text).split("\n"), long_secrets)


def _wrapped_secrets(text: str) -> set[str]:
    """Return the secrets that a terminal split across lines at its right edge, with their line breaks."""
    lines = text.split("\n")
    width = max(len(line) for line in lines)
    if width not in _TERMINAL_WIDTHS:
        return set()
    # Assume that each full-width line was wrapped, and join it to the next, so that its secrets can be recognised.
    unwrapped_text = "".join(line if len(line) == width else line + "\n" for line in lines)
    wrapped_secrets: set[str] = set()
    for secret in _find_and_mask(unwrapped_text).secrets:
        pattern = "\n?".join(re.escape(char) for char in secret)  # allows a line break between any two characters
        wrapped_secrets.update(match for match in re.findall(pattern, text) if "\n" in match)
    return wrapped_secrets


def _secret_lines(secrets: set[str]) -> set[str]:
    """Return the separate lines of multi-line secrets, except those too short to reveal anything."""
    lines = "\n".join(secrets).split("\n")
    return {line for line in lines if len(line) >= _MIN_SECRET_CHARS}


def _mask_known(secrets: set[str], text: str) -> str:
    """Mask every occurrence of these secrets in the text. The longest go first, as one may contain another."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, _mask_for(secret))
    return text


def _mask_for(secret: str) -> str:
    """Return the replacement for a secret: one mask for each of its lines, so that line numbers don't shift."""
    return "\n".join(MASK for _ in secret.split("\n"))


def _truncate(line: str) -> str:
    """Cut a long line to `_MAX_LINE_CHARS`, and mark the cut with an ellipsis."""
    return line if len(line) <= _MAX_LINE_CHARS else line[:_MAX_LINE_CHARS] + "…"
