"""Find credentials in text by their shape, by the name that they stand beside, or by their place in a command.

Time is linear: a pattern either looks a bounded way ahead or consumes what it scans, and it runs only on the lines
that hold one of its cue words.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from tersely.support.secrets.finders import FINDERS, Finder

MASK = "[masked]"


def mask(text: str) -> str:
    """Return the text with each secret replaced by `[masked]`. Names, quotes and line breaks stay where they are."""
    lower = _lower_ascii(text)
    for finder in FINDERS:
        secrets = _find_secrets(finder, text, lower)
        if secrets:
            text = _with_masks(text, secrets)
            lower = _lower_ascii(text)
    return text


def has_secret(text: str) -> bool:
    """Return whether the text holds anything that `mask` would hide."""
    return mask(text) != text


def masked_lines(text: str) -> dict[str, str]:
    """Map each line that holds a secret to its masked form, both without the white space around them.

    A line that is quoted by itself may have lost what shows it to be a secret, such as a name on the line above.
    """
    pairs = zip(text.split("\n"), mask(text).split("\n"), strict=True)
    return {line.strip(): masked.strip() for line, masked in pairs if masked != line}


def with_lines_masked(text: str, lines: Mapping[str, str]) -> str:
    """Return the text with each of the `masked_lines` of another text masked, also where a number precedes it."""
    for line, masked in lines.items():
        at_end_of_line = re.compile(rf"{re.escape(line)}[^\S\n]*$", re.M)
        text = masked.join(at_end_of_line.split(text))
    return text


def _lower_ascii(text: str) -> bytes:
    """Return the text in lower case with one byte for each character, so that positions in both are the same."""
    return text.encode("ascii", "replace").lower()


def _find_secrets(finder: Finder, text: str, lower: bytes) -> list[range]:
    """Return the position of each secret that `finder` finds, in order. `lower` is the text in lower case."""
    secrets = []
    for region in _regions_to_search(finder, lower):
        for match in re.compile(finder.pattern, re.ASCII).finditer(text, region.start, region.stop):
            start, end = match.span(match.lastindex or 0)  # the value is the last group, or else the whole match
            if finder.is_secret(text[start:end], match):
                secrets.append(range(start, end))
    return secrets


def _with_masks(text: str, secrets: list[range]) -> str:
    """Return the text with `[masked]` in place of each of these ranges, which must be in order."""
    parts = []
    copied_to = 0
    for secret in secrets:
        parts.append(text[copied_to : secret.start] + MASK)
        copied_to = secret.stop
    return "".join(parts) + text[copied_to:]


def _regions_to_search(finder: Finder, lower: bytes) -> list[range]:
    """Return the ranges of the lower-case text in which `finder` may find a secret, in order.

    These are the lines that hold one of its cue words, or the whole text if its pattern spans lines.
    """
    cues = finder.cues.encode().split()
    if finder.spans_lines:
        has_cue = any(cue in lower for cue in cues)
        return [range(len(lower))] if has_cue else []
    lines: set[range] = set()
    for cue in cues:
        lines.update(_lines_with(cue, lower))
    return sorted(lines, key=lambda line: line.start)


def _lines_with(cue: bytes, text: bytes) -> Iterator[range]:
    """Yield the range of positions of each line that contains `cue`."""
    position = text.find(cue)
    while position >= 0:
        start = text.rfind(b"\n", 0, position) + 1
        newline = text.find(b"\n", position)
        end = len(text) if newline < 0 else newline + 1
        yield range(start, end)
        position = text.find(cue, end)
