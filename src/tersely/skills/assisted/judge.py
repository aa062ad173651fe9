"""A model's audit of any two versions of a skill."""

from __future__ import annotations

from tersely.skills.assisted.audit import FaultKind, Panel, Question, Verdicts
from tersely.skills.checks.audit import Finding, FindingKind
from tersely.skills.parse.contract import Contract
from tersely.skills.parse.scan import Document, Kind

_SILENCE = "the model gave no verdict on it"
_KINDS = {
    FaultKind.LOST: FindingKind.MISSING,
    FaultKind.CHANGED: FindingKind.CHANGED,
    FaultKind.MISPLACED: FindingKind.MOVED,
    FaultKind.INVENTED: FindingKind.ADDED,
    FaultKind.UNSURE: FindingKind.REWORDED,
}


def judge(old: Contract, new: Document, panel: Panel) -> list[Finding]:
    """The model's objections, and a finding for all that it passes over in silence."""
    texts = [new.source(block) for block in new.blocks if block.kind not in (Kind.DIVIDER, Kind.BREAK)]
    passages = dict(enumerate(texts, 1))
    listing = "\n".join(f"¶{number} {text}" for number, text in passages.items())
    units = [unit.number for unit in old.units]
    verdicts = panel.audit(Question(old, units, listing, list(passages), last_passage=len(passages)))
    findings = []
    for fault in verdicts.faults:
        if fault.unit:
            findings.append(Finding(_KINDS[fault.kind], old[fault.unit].line, old[fault.unit].text, fault.note))
        else:
            findings.append(Finding(_KINDS[fault.kind], 0, passages[fault.passage], fault.note))
    return findings + _unjudged(old, passages, verdicts)


def _unjudged(old: Contract, passages: dict[int, str], verdicts: Verdicts) -> list[Finding]:
    """A finding for each unit and each passage that the model has neither approved nor objected to."""
    judged_units = verdicts.kept.keys() | {fault.unit for fault in verdicts.faults}
    judged_passages = verdicts.supported | {fault.passage for fault in verdicts.faults}
    units = [unit for unit in old.units if unit.number not in judged_units]
    texts = [text for number, text in passages.items() if number not in judged_passages]
    of_units = [Finding(FindingKind.REWORDED, unit.line, unit.text, _SILENCE) for unit in units]
    return of_units + [Finding(FindingKind.REWORDED, 0, text, _SILENCE) for text in texts]
