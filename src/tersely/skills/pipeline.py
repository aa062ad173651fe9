"""One-shot SkillZip, and the audit of any two versions."""

from __future__ import annotations

from dataclasses import replace

from tersely.models import Model, open_model
from tersely.skills.assisted.audit import Panel
from tersely.skills.assisted.judge import audit_versions
from tersely.skills.assisted.parts import rewrite_in_parts
from tersely.skills.assisted.rewrite import Rewrite
from tersely.skills.checks.audit import Finding, FindingKind, audit
from tersely.skills.checks.kept import with_reasons
from tersely.skills.checks.pairs import find_notes
from tersely.skills.files import check_text, normalise, with_line_endings_of
from tersely.skills.operations.share import remove_repeats
from tersely.skills.operations.split import split_sections
from tersely.skills.options import Options
from tersely.skills.parse.contract import Contract
from tersely.skills.parse.scan import scan
from tersely.skills.report import Change, Moved, Note, Quote, Report, Status, Zipped, conflicts_among
from tersely.support.errors import ModelError
from tersely.support.files import StrPath
from tersely.support.tokens import count


def zip_skill(
    markdown: str,
    *,
    model: Model | str | None = None,
    audit_model: Model | str | None = None,
    options: Options | None = None,
) -> Zipped:
    """Return a shorter skill with the same requirements.

    `model` rewrites the skill, and `audit_model` (by default the same) checks the rewrite. Without a model, only exact
    repeats are removed. If the model fails, the result is that offline one, and `report.faults` says why.
    """
    check_text(markdown)
    options = options or Options()
    contract = Contract(normalise(markdown))
    zipped = _zip_offline(markdown, contract, options)
    panel = open_panel(model, audit_model)
    if panel is None:
        return zipped
    try:
        rewrite = rewrite_in_parts(contract.document.text, panel, options)
    except ModelError as error:
        zipped.report.faults.append(str(error))
    else:
        zipped = _shorter_of(zipped, rewrite, markdown)
    zipped.report.calls = panel.calls
    return zipped


def audit_skill(old: str, new: str, *, model: Model | str | None = None) -> list[Finding]:
    """Return the requirements of `old` that `new` may have lost or changed.

    With a model, the changes that the offline audit has proved are kept, and the model's findings replace the others.
    """
    check_text(old)
    source = Contract(normalise(old))
    result = Contract(normalise(new))
    findings = audit(source, result)
    panel = open_panel(model)
    proved = [finding for finding in findings if finding.kind is FindingKind.CHANGED]
    is_all_proved = len(proved) == len(findings)
    if panel is None or is_all_proved:
        return findings
    judged = audit_versions(source, result.document, panel)
    return sorted(proved + judged, key=lambda finding: finding.line)


def open_panel(
    model: Model | str | None, audit_model: Model | str | None = None, home: StrPath | None = None
) -> Panel | None:
    """Return the model that writes and the one that audits, or None without a model. Each may be given by its name."""
    writer = _open_if_named(model, home)
    return Panel(writer, _open_if_named(audit_model, home)) if writer else None


def _open_if_named(model: Model | str | None, home: StrPath | None) -> Model | None:
    return open_model(model, home=home) if isinstance(model, str) else model


def _zip_offline(markdown: str, contract: Contract, options: Options) -> Zipped:
    """Remove the skill's exact repeats and, if the options ask for it, split sections off into files.

    If that saves no tokens, the skill is returned unchanged. `contract` is the parsed form of `markdown`.
    """
    deduplicated = remove_repeats(contract.document)
    text = deduplicated.text
    review = deduplicated.review()
    moved: list[Moved] = []
    if options.split:
        text, moved = split_sections(text, options)
        review += [_review_of_moved_section(contract, file) for file in moved]
    text = with_line_endings_of(markdown, text)

    removed_lines = {block.line for block in deduplicated.repeats}
    notes = [note for note in find_notes({"": contract}) if removed_lines.isdisjoint(_line_numbers(note))]
    notes = with_reasons(notes, contract.document)

    tokens_before = count(markdown)
    if not review or count(text) >= tokens_before:
        return Zipped(markdown, Report(before=tokens_before, after=tokens_before, notes=notes))
    report = Report(before=tokens_before, after=count(text), review=review, notes=notes)
    return Zipped(text, report, _with_source_line_endings(markdown, moved))


def _shorter_of(offline: Zipped, rewrite: Rewrite, markdown: str) -> Zipped:
    """Return the shorter of the offline result and the model's rewrite of `markdown`, with the conflicts of both."""
    reported_lines = set(map(_line_numbers, conflicts_among(offline.report.notes)))
    notes = [note for note in rewrite.conflicts if _line_numbers(note) not in reported_lines] + offline.report.notes
    text = with_line_endings_of(markdown, rewrite.text)
    if count(text) >= offline.report.after:
        return replace(offline, report=replace(offline.report, notes=notes))
    report = Report(offline.report.before, count(text), rewrite.review, conflicts_among(notes))
    return Zipped(text, report, _with_source_line_endings(markdown, rewrite.moved))


def _review_of_moved_section(contract: Contract, file: Moved) -> Change:
    """Return the review's entry for a section that became a file, at the line of its heading."""
    title = scan(file.text).blocks[0].text
    line = next(block.line for block in contract.document.blocks if block.level and block.text == title)
    return Change(Status.MOVED, [Quote(line, title)], title, file.name)


def _with_source_line_endings(markdown: str, files: list[Moved]) -> list[Moved]:
    """Return the files with the line endings and byte order mark of the skill that they came from."""
    return [Moved(file.name, with_line_endings_of(markdown, file.text)) for file in files]


def _line_numbers(note: Note) -> tuple[int, int]:
    return note.first.line, note.second.line
