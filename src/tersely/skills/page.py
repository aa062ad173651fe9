"""The review as one HTML page, which loads nothing from elsewhere."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from jinja2 import Environment, PackageLoader

from tersely.skills.report import Report, Status, conflicts_among

MEANINGS = {
    Status.DOUBTFUL: "The audit was unsure, or a value is gone. Read these.",
    Status.DROPPED: "Judged to be titles, examples or reasons that require nothing.",
    Status.RESTORED: "The new wording failed a check, so the source text is back.",
    Status.MOVED: "Now in a file that is read only when needed.",
    Status.MERGED: "Said in several places, and now in one.",
    Status.REWORDED: "The same in other words.",
    Status.KEPT: "Word for word.",
}


def review_page(reports: Mapping[str, Report]) -> str:
    """Return the page for these reports, each under the name of its file."""
    environment = Environment(loader=PackageLoader("tersely.skills", "."), autoescape=True, trim_blocks=True)
    files = [_template_data(name, report) for name, report in reports.items()]
    return environment.get_template("review.html").render(files=files, meanings=MEANINGS)


def _template_data(name: str, report: Report) -> dict[str, object]:
    """Return what the template shows of one file."""
    return {
        "name": name,
        "report": report,
        "counts": Counter(change.status for change in report.review),
        "conflicts": conflicts_among(report.notes),
    }
