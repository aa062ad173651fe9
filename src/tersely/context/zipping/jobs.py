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

    A kept or reworded line gets the number that it had. An added line gets the same number as the source line before
    it, or 1 at the top of the file.
    """
    source_line_of: dict[int, int] = {}
    diff = SequenceMatcher(None, source.split("\n"), edited.split("\n"))
    for _action, source_start, source_end, edited_start, edited_end in diff.get_opcodes():
        # Whatever the action, one slice of the source became one slice of the edited text. Pair their lines in order.
        source_numbers = _line_numbers(source_start, source_end)
        edited_numbers = _line_numbers(edited_start, edited_end)
        source_line_of.update(zip(edited_numbers, source_numbers, strict=False))

        # Edited lines that are left without a partner were added.
        last_source_number = source_end  # a slice that ends at index 3 ends with line number 3
        for added_number in edited_numbers[len(source_numbers) :]:
            source_line_of[added_number] = max(1, last_source_number)
    return source_line_of


def _line_numbers(start: int, end: int) -> range:
    """Return the numbers, counted from 1, of the lines in the slice `lines[start:end]`."""
    return range(start + 1, end + 1)
