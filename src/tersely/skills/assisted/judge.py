"""A model's audit of any two versions of a skill."""

from __future__ import annotations

from tersely.skills.assisted.audit import FaultKind, Panel, Question, Verdicts
from tersely.skills.checks.audit import Finding, FindingKind
from tersely.skills.parse.blocks import Document, Kind
from tersely.skills.parse.contract import Contract

_NO_VERDICT = "the model gave no verdict on it"
_NOT_IN_OLD_VERSION = 0  # the line number of a finding about text that only the new version has
_FINDING_KINDS = {
    FaultKind.LOST: FindingKind.MISSING,
    FaultKind.CHANGED: FindingKind.CHANGED,
    FaultKind.MISPLACED: FindingKind.MOVED,
    FaultKind.INVENTED: FindingKind.ADDED,
    FaultKind.UNSURE: FindingKind.REWORDED,
}


def audit_versions(old: Contract, new: Document, panel: Panel) -> list[Finding]:
    """Have the auditor compare two versions. Return its objections, and a finding for all that it left unjudged."""
    panel.hide_secrets_of(old.document.text, new.text)
    texts = [new.source(block) for block in new.blocks if block.kind not in (Kind.DIVIDER, Kind.BREAK)]
    passages = dict(enumerate(texts, 1))
    listing = "\n".join(f"¶{number} {text}" for number, text in passages.items())
    units = [unit.number for unit in old.units]
    verdicts = panel.audit(Question(old, units, listing, list(passages), last_passage=len(passages)))
    findings = []
    for fault in verdicts.faults:
        kind = _FINDING_KINDS[fault.kind]
        if fault.unit:
            unit = old[fault.unit]
            findings.append(Finding(kind, unit.line, unit.text, fault.note))
        else:
            findings.append(Finding(kind, _NOT_IN_OLD_VERSION, passages[fault.passage], fault.note))
    return findings + _findings_for_unjudged(old, passages, verdicts)


def _findings_for_unjudged(old: Contract, passages: dict[int, str], verdicts: Verdicts) -> list[Finding]:
    """Return a finding for each unit and passage that the auditor has neither approved nor objected to."""
    judged_units = verdicts.kept.keys() | {fault.unit for fault in verdicts.faults}
    judged_passages = verdicts.supported | {fault.passage for fault in verdicts.faults}
    units = [unit for unit in old.units if unit.number not in judged_units]
    texts = [text for number, text in passages.items() if number not in judged_passages]
    unit_findings = [Finding(FindingKind.REWORDED, unit.line, unit.text, _NO_VERDICT) for unit in units]
    return unit_findings + [Finding(FindingKind.REWORDED, _NOT_IN_OLD_VERSION, text, _NO_VERDICT) for text in texts]
