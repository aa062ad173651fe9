"""Checks whether compression removed text that the agent later used, and would therefore have had to recall.

A "name" is a word that can't be guessed, such as an identifier or a path.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cache

from tersely.messages.tools import describe
from tersely.runs.records import ModelCall
from tersely.session.ageing.names import names

_MIN_QUOTE_CHARS = 10  # an agent can guess a shorter line


@dataclass(frozen=True)
class RecordedText:
    """A tool result, or a tool call's arguments, exactly as the log has it."""

    text: str
    label: str  # the command or file that the tool call was about
    step_number: int


@dataclass(frozen=True)
class ReplyNeeds:
    """What one model reply took from earlier tool results."""

    names_used: int  # names that the agent wrote for the first time, and could only have read in a result
    lost: dict[str, RecordedText]  # each name or quoted line that the context no longer has, and where it came from


class EvidenceTracker:
    """Tracks which names a run's tool results contained, and which of them are still in the model's context."""

    def __init__(self) -> None:
        self._names_in = cache(names)
        self._recorded_texts: list[RecordedText] = []
        self._latest_source: dict[str, RecordedText] = {}  # for each name, the latest text that contained it
        self._known_names: set[str] = set()  # written by the user, the host or the agent itself
        self._context_counts: Counter[str] = Counter()  # for each name, how many texts in the context contain it

    def add_input_text(self, text: str) -> None:
        """Mark the names in a message from the user or the host as known without any tool result."""
        self._known_names |= self._names_in(text)

    def add_recorded_text(self, recorded: RecordedText) -> None:
        """Remember an uncompressed text as the latest source of each name in it."""
        self._recorded_texts.append(recorded)
        for name in self._names_in(recorded.text):
            self._latest_source[name] = recorded

    def update_context(self, removed: list[str], added: list[str]) -> None:
        """Update the counts of names for texts that have left or entered the model's context."""
        for text in removed:
            self._context_counts.subtract(self._names_in(text))
        for text in added:
            self._context_counts.update(self._names_in(text))

    def forget_results(self) -> None:
        """Forget all tool results. Call this when the host drops the history, as that loss is not tersely's."""
        self._recorded_texts.clear()
        self._latest_source.clear()
        self._context_counts.clear()

    def check_reply(self, call: ModelCall, context: list[str]) -> ReplyNeeds:
        """Return what a reply took from earlier results, and which of that is missing from `context`.

        The names in the reply count as known from then on.
        """
        reply_names: set[str] = set()
        for text in call.reply_texts():
            reply_names |= self._names_in(text)
        names_from_results = reply_names & self._latest_source.keys()
        first_uses = names_from_results - self._known_names
        self._known_names |= reply_names
        lost = self._lost_names(names_from_results, context) | self._lost_quotes(call, context)
        return ReplyNeeds(names_used=len(first_uses), lost=lost)

    def _lost_names(self, needed_names: set[str], context: list[str]) -> dict[str, RecordedText]:
        """Return the needed names that are missing from the context, each with the latest text that contained it."""
        lost = {}
        for name in sorted(needed_names):
            # The count is quick to check. The search also finds a name that is only part of a longer one.
            is_in_context = self._context_counts[name] > 0 or _context_contains(context, name)
            if not is_in_context:
                lost[name] = self._latest_source[name]
        return lost

    def _lost_quotes(self, call: ModelCall, context: list[str]) -> dict[str, RecordedText]:
        """Return the lines that the reply's file edits quote but the context lacks, each with its latest source."""
        lost = {}
        for line in _quoted_lines(call):
            if _context_contains(context, line):
                continue
            for recorded in reversed(self._recorded_texts):
                if line in recorded.text:
                    lost[line] = recorded
                    break
        return lost


def _context_contains(context: list[str], text: str) -> bool:
    """Return whether any block of the context contains the text. Recent blocks are likelier, so they come first."""
    return any(text in block for block in reversed(context))


def _quoted_lines(call: ModelCall) -> list[str]:
    """Return the lines of existing text that a reply's file edits quote, except for very short ones."""
    lines: list[str] = []
    for step in call.steps:
        for quote in describe(step.call).old_texts:
            lines += map(str.strip, quote.splitlines())
    return [line for line in lines if len(line) >= _MIN_QUOTE_CHARS]
