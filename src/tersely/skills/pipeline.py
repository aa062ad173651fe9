"""One-shot SkillZip."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from tersely.skills import offline, similar
from tersely.skills.audit import Finding, audit
from tersely.skills.contract import Contract
from tersely.skills.files import check_text, like, normalise
from tersely.skills.report import Report, Zipped
from tersely.support.tokens import count

if TYPE_CHECKING:
    from tersely.models import Model


def zip_skill(
    markdown: str, *, model: Model | str | None = None, neighbours: similar.Neighbours | None = None
) -> Zipped:
    """A shorter skill with the same requirements. Without a model, only provable changes are made.

    `neighbours` adds pairs that are close in meaning to those found by their words; see `embeddings.load`.
    """
    check_text(markdown)
    report = Report(before=count(markdown))
    contract = compress(Contract(normalise(markdown)), report, opened(model), neighbours)
    text = like(markdown, contract.document.text)
    if not report.changes or count(text) >= report.before:
        text, report.changes = markdown, []
    report.after = count(text)
    return Zipped(text, report)


def opened(model: Model | str | None, home: str | os.PathLike[str] | None = None) -> Model | None:
    if not isinstance(model, str):
        return model
    from tersely.models import open_model

    return open_model(model, home=home)


def compress(
    contract: Contract, report: Report, model: Model | None = None, neighbours: similar.Neighbours | None = None
) -> Contract:
    """Every stage, from the source's contract to the result's."""
    contract = offline.compress(contract, report)
    if model:
        from tersely.skills import assisted

        contract = offline.compress(assisted.compress(contract, model, report, neighbours=neighbours), report)
    report.notes = similar.relocated(report.notes, contract, similar.notes(contract, neighbours))
    return contract


def audit_skill(old: str, new: str, *, model: Model | None = None) -> list[Finding]:
    """What `old` requires and `new` does not. A model judges the rewordings that no check can."""
    check_text(old)
    source, new = Contract(normalise(old)), normalise(new)
    findings = audit(source, Contract(new))
    certain = [finding for finding in findings if finding.kind != "reworded"]
    if not model or certain == findings:
        return findings
    from tersely.skills import assisted

    return sorted(certain + assisted.review(source, new, model), key=lambda finding: finding.line)
