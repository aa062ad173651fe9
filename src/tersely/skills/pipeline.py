"""One-shot SkillZip, and the audit of any two versions."""

from __future__ import annotations

from dataclasses import replace

from tersely.models import Model, open_model
from tersely.skills.assisted.audit import Panel
from tersely.skills.assisted.judge import judge
from tersely.skills.assisted.parts import rewrite_in_parts
from tersely.skills.assisted.rewrite import Rewrite
from tersely.skills.checks.audit import Finding, FindingKind, audit
from tersely.skills.checks.kept import with_reasons
from tersely.skills.checks.pairs import find_notes
from tersely.skills.files import check_text, like, normalise
from tersely.skills.operations.share import share_repeats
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

    A model writes it anew, and `audit_model` (by default the same) checks that. Without one, only exact repeats go.
    If the model fails, the result is the offline one, and `report.faults` says why.
    """
    check_text(markdown)
    options = options or Options()
    contract = Contract(normalise(markdown))
    zipped = _offline(markdown, contract, options)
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
    """Return what `old` requires and `new` may not.

    With a model, that judges all but the changes that code has proved.
    """
    check_text(old)
    source = Contract(normalise(old))
    result = Contract(normalise(new))
    findings = audit(source, result)
    panel = open_panel(model)
    proved = [finding for finding in findings if finding.kind is FindingKind.CHANGED]
    if panel is None or proved == findings:
        return findings
    return sorted(proved + judge(source, result.document, panel), key=lambda finding: finding.line)


def open_panel(
    model: Model | str | None, audit_model: Model | str | None = None, home: StrPath | None = None
) -> Panel | None:
    """Return the model that writes and the one that audits, or None without a model. Each may be given by its name."""
    writer = _opened(model, home)
    return Panel(writer, _opened(audit_model, home)) if writer else None


def _opened(model: Model | str | None, home: StrPath | None) -> Model | None:
    return open_model(model, home=home) if isinstance(model, str) else model


def _offline(markdown: str, contract: Contract, options: Options) -> Zipped:
    """Return the skill without its exact repeats, and split if the options ask for it.

    If that saves nothing, as it was.
    """
    shared = share_repeats(contract.document)
    text = shared.text
    review = shared.review()
    moved: list[Moved] = []
    if options.split:
        text, moved = split_sections(text, options)
        review += [_moved_section(contract, file) for file in moved]
    removed_lines = {block.line for block in shared.repeats}
    notes = [note for note in find_notes({"": contract}) if removed_lines.isdisjoint(_lines_of(note))]
    notes = with_reasons(notes, contract.document)
    text = like(markdown, text)
    size = count(markdown)
    if not review or count(text) >= size:
        return Zipped(markdown, Report(before=size, after=size, notes=notes))
    return Zipped(text, Report(size, count(text), review, notes), _files_like(markdown, moved))


def _shorter_of(offline: Zipped, rewrite: Rewrite, markdown: str) -> Zipped:
    """Return the model's rewrite of `markdown` if it beats the offline result, or else that, with the conflicts of
    both.
    """
    known = set(map(_lines_of, conflicts_among(offline.report.notes)))
    notes = [note for note in rewrite.conflicts if _lines_of(note) not in known] + offline.report.notes
    text = like(markdown, rewrite.text)
    if count(text) >= offline.report.after:
        return replace(offline, report=replace(offline.report, notes=notes))
    report = Report(offline.report.before, count(text), rewrite.review, conflicts_among(notes))
    return Zipped(text, report, _files_like(markdown, rewrite.moved))


def _moved_section(contract: Contract, file: Moved) -> Change:
    """Return the review's entry for a section that became a file, at the line of its heading."""
    title = scan(file.text).blocks[0].text
    line = next(block.line for block in contract.document.blocks if block.level and block.text == title)
    return Change(Status.MOVED, [Quote(line, title)], title, file.name)


def _files_like(markdown: str, files: list[Moved]) -> list[Moved]:
    """Return the files with the line endings and byte order mark of the skill that they came from."""
    return [Moved(file.name, like(markdown, file.text)) for file in files]


def _lines_of(note: Note) -> tuple[int, int]:
    return note.first.line, note.second.line
