"""One-shot SkillZip, and the audit of any two versions."""

from __future__ import annotations

from tersely.models import Model, open_model
from tersely.skills.assisted.audit import Panel
from tersely.skills.assisted.judge import judge
from tersely.skills.assisted.parts import rewrite_in_parts
from tersely.skills.checks.audit import Finding, FindingKind, audit
from tersely.skills.checks.pairs import find_notes
from tersely.skills.files import check_text, like, normalise
from tersely.skills.operations.share import share_repeats
from tersely.skills.operations.split import split_sections
from tersely.skills.options import Options
from tersely.skills.parse.contract import Contract
from tersely.skills.parse.scan import scan
from tersely.skills.report import Change, Moved, Note, NoteKind, Quote, Report, Status, Zipped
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
    """A shorter skill with the same requirements.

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
        text = like(markdown, rewrite.text)
        notes = _with_conflicts(zipped.report.notes, rewrite.conflicts)
        if count(text) < zipped.report.after:
            moved = [Moved(file.name, like(markdown, file.text)) for file in rewrite.moved]
            conflicts = [note for note in notes if note.kind is NoteKind.CONFLICT]
            zipped = Zipped(text, Report(zipped.report.before, count(text), rewrite.review, conflicts), moved)
        else:
            zipped.report.notes = notes
    zipped.report.calls = panel.calls
    return zipped


def audit_skill(old: str, new: str, *, model: Model | str | None = None) -> list[Finding]:
    """What `old` requires and `new` may not. A model settles all but the changes that code has proved."""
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
    def opened(spec: Model | str | None) -> Model | None:
        return open_model(spec, home=home) if isinstance(spec, str) else spec

    writer = opened(model)
    return Panel(writer, opened(audit_model)) if writer else None


def _offline(markdown: str, contract: Contract, options: Options) -> Zipped:
    shared = share_repeats(contract.document)
    text = shared.text
    review = shared.review()
    moved: list[Moved] = []
    if options.split:
        text, moved = split_sections(text, options)
        review += [_moved_section(contract, file) for file in moved]
    removed = {block.line for block in shared.repeats}
    notes = [note for note in find_notes({"": contract}) if removed.isdisjoint([note.first.line, note.second.line])]
    report = Report(count(markdown), count(markdown), notes=notes)
    text = like(markdown, text)
    if not review or count(text) >= report.before:
        return Zipped(markdown, report)
    report.after = count(text)
    report.review = review
    return Zipped(text, report, [Moved(file.name, like(markdown, file.text)) for file in moved])


def _moved_section(contract: Contract, file: Moved) -> Change:
    title = scan(file.text).blocks[0].text
    line = next(block.line for block in contract.document.blocks if block.level and block.text == title)
    return Change(Status.MOVED, [Quote(line, title)], title, file.name)


def _with_conflicts(notes: list[Note], conflicts: list[Note]) -> list[Note]:
    known = {(note.first.line, note.second.line) for note in notes if note.kind is NoteKind.CONFLICT}
    return [note for note in conflicts if (note.first.line, note.second.line) not in known] + notes
