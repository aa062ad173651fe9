"""A model's audit of any two versions of a skill."""

from __future__ import annotations

from tersely.skills.assisted.audit import FaultKind, Panel, Question
from tersely.skills.checks.audit import Finding, FindingKind
from tersely.skills.parse.contract import Contract
from tersely.skills.parse.scan import Document, Kind

_KINDS = {
    FaultKind.LOST: FindingKind.MISSING,
    FaultKind.CHANGED: FindingKind.CHANGED,
    FaultKind.MISPLACED: FindingKind.MOVED,
    FaultKind.INVENTED: FindingKind.ADDED,
    FaultKind.UNSURE: FindingKind.REWORDED,
}


def judge(old: Contract, new: Document, panel: Panel) -> list[Finding]:
    """The model's objections, and a finding for all that it passes over in silence."""
    passages = [new.source(block) for block in new.blocks if block.kind not in (Kind.DIVIDER, Kind.BREAK)]
    listing = "\n".join(f"¶{number} {text}" for number, text in enumerate(passages, 1))
    units = [unit.number for unit in old.units]
    numbers = range(1, len(passages) + 1)
    verdicts = panel.audit(Question(old, units, listing, numbers, len(passages)))
    findings = []
    for fault in verdicts.faults:
        if fault.unit:
            findings.append(Finding(_KINDS[fault.kind], old[fault.unit].line, old[fault.unit].text, fault.note))
        else:
            findings.append(Finding(_KINDS[fault.kind], 0, passages[fault.passage - 1], fault.note))
    silence = "the model gave no verdict on it"
    for number in sorted(set(units) - set(verdicts.kept) - {fault.unit for fault in verdicts.faults}):
        findings.append(Finding(FindingKind.REWORDED, old[number].line, old[number].text, silence))
    for number in sorted(set(numbers) - verdicts.supported - {fault.passage for fault in verdicts.faults}):
        findings.append(Finding(FindingKind.REWORDED, 0, passages[number - 1], silence))
    return findings
