"""Lines in the form in which repeated diagnostics are compared, and what replacing them saves."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from tersely.output.prefixes import without_prefix
from tersely.output.recurring import CLOCK
from tersely.support.tokens import estimate

_MARKER_TOKENS = 20  # what a marker costs, with some to spare
_CLOCK = re.compile(CLOCK)


class LogLine(NamedTuple):
    """A line in the form in which lines are compared: without the time in its log prefix."""

    origin: str  # its prefix with no time: the job or the service
    content: str


def split_log_prefix(line: str) -> LogLine:
    """Split a line into its log prefix and its content, and remove any time of day from the prefix."""
    content = without_prefix(line)
    prefix = line[: len(line) - len(content)]
    return LogLine(_CLOCK.sub("", prefix) if prefix else "", content)


def tokens_saved(lines: Sequence[LogLine], marker_text: str = "") -> int:
    """Return the tokens saved by replacing these lines with a marker that holds `marker_text`. It may be negative."""
    return estimate("\n".join(line.content for line in lines)) - estimate(marker_text) - _MARKER_TOKENS
