"""One file on its way through the pipeline."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher

from tersely.context.zipping.audience import LoadedFile
from tersely.context.zipping.destinations import Destination
from tersely.skills import Report, Zipped
from tersely.skills.files import normalise
from tersely.skills.report import Change, Quote, in_review_order
from tersely.support.tokens import count


@dataclass(eq=False)
class Job:
    """A file that may be rewritten, with what has been decided about it before the rewrite."""

    file: LoadedFile
    source: str  # as it is on disk
    text: str  # the text to rewrite: the source without exact repeats and deferred imports
    changes: list[Change] = field(default_factory=list)  # review entries for the step from `source` to `text`
    destinations: dict[str, Destination] = field(default_factory=dict)  # where text may move, by the name in prompts
    deferred_documents: list[Destination] = field(default_factory=list)  # once imported, now read on demand
    companions: dict[str, str] = field(default_factory=dict)  # the texts of files whose rules it need not repeat


@dataclass(frozen=True, eq=False)
class JobResult:
    """A job with its new text, which still lacks the index of what has moved."""

    job: Job
    zipped: Zipped
    destinations: dict[str, Destination]  # the job's, with any globs and occasions that the audit has added

    @property
    def on_demand_files(self) -> list[Destination]:
        """The files that text has moved to, and the documents that are no longer imported."""
        moved_to = [self.destinations[moved.name] for moved in self.zipped.moved]
        return moved_to + self.job.deferred_documents

    def report(self, final_text: str) -> Report:
        """Return the report for the whole change, from the file on disk to `final_text`.

        The rewrite's own report counts lines in `job.text`, so its line numbers are mapped back to the file on disk.
        """
        source_lines = _map_lines_to_source(normalise(self.job.source), self.job.text)

        def renumber(quote: Quote) -> Quote:
            return replace(quote, line=source_lines.get(quote.line, quote.line))

        report = self.zipped.report
        review = [replace(change, before=list(map(renumber, change.before))) for change in report.review]
        notes = [replace(note, first=renumber(note.first), second=renumber(note.second)) for note in report.notes]
        review = in_review_order(review + self.job.changes)
        return Report(count(self.job.source), count(final_text), review, notes, calls=report.calls)


def _map_lines_to_source(source: str, edited: str) -> dict[int, int]:
    """Map each line number of `edited` to its line number in `source`. Both count from 1.

    An inserted line gets the number of the source line before it.
    """
    numbers = {}
    matcher = SequenceMatcher(None, source.split("\n"), edited.split("\n"))
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        # Each opcode pairs a slice of the source's lines with a slice of the edited lines, which may be longer.
        old_lines = range(old_start + 1, old_end + 1)
        new_lines = range(new_start + 1, new_end + 1)
        last_old_line = max(1, old_end)
        for offset, new_line in enumerate(new_lines):
            numbers[new_line] = old_lines[offset] if offset < len(old_lines) else last_old_line
    return numbers
