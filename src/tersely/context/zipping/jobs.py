"""One file on its way through the pipeline."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher

from tersely.context.zipping.audience import Loaded
from tersely.context.zipping.destinations import Destination
from tersely.skills import Report, Zipped
from tersely.skills.files import normalise
from tersely.skills.report import Change, Quote, in_review_order
from tersely.support.tokens import count


@dataclass(eq=False)
class Job:
    """A file that may be rewritten, and what is settled about it before it is."""

    file: Loaded
    source: str  # as it is on disk
    text: str  # what the writer gets
    changes: list[Change] = field(default_factory=list)  # from the source to that text
    places: dict[str, Destination] = field(default_factory=dict)  # by the name that the model is given
    documents: list[Destination] = field(default_factory=list)  # those that it no longer imports
    companions: dict[str, str] = field(default_factory=dict)  # the texts of files whose rules it need not repeat


@dataclass(frozen=True, eq=False)
class Done:
    """A job with its new text, which still lacks the index of what has moved."""

    job: Job
    zipped: Zipped
    places: dict[str, Destination]  # with their triggers as the audit has widened them

    @property
    def on_demand(self) -> list[Destination]:
        """The files that now bring part of what this one did."""
        return [*(self.places[moved.name] for moved in self.zipped.moved), *self.job.documents]

    def report(self, final_text: str) -> Report:
        """The file's report, with the lines and the size of the file on disk."""
        lines = _source_lines(normalise(self.job.source), self.job.text)

        def in_source(quote: Quote) -> Quote:
            return replace(quote, line=lines.get(quote.line, quote.line))

        report = self.zipped.report
        review = [replace(change, before=list(map(in_source, change.before))) for change in report.review]
        notes = [replace(note, first=in_source(note.first), second=in_source(note.second)) for note in report.notes]
        review = in_review_order(review + self.job.changes)
        return Report(count(self.job.source), count(final_text), review, notes, calls=report.calls)


def _source_lines(source: str, edited: str) -> dict[int, int]:
    """For each line of an edited text, its number in the source. A new line gets that of the place where it came."""
    numbers = {}
    matcher = SequenceMatcher(None, source.split("\n"), edited.split("\n"))
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        last_old_line = max(1, old_end)
        for old_line, new_line in enumerate(range(new_start + 1, new_end + 1), old_start + 1):
            numbers[new_line] = min(old_line, last_old_line)
    return numbers
