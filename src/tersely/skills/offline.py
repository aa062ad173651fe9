"""The provable stages, repeated until nothing changes: candidates, selection, rendering and the audit."""

from __future__ import annotations

from bisect import bisect

from tersely.skills import candidates, scopes
from tersely.skills.audit import audit
from tersely.skills.contract import Contract
from tersely.skills.render import Candidate, render
from tersely.skills.report import Change, Refusal, Report
from tersely.skills.select import select
from tersely.support.tokens import count


def structural(contract: Contract) -> list[Candidate]:
    blocks = candidates.movable(contract)
    return [
        *candidates.sharings(contract, blocks),
        *candidates.repeated_sentences(contract),
        *scopes.repeated_headings(contract),
        *scopes.lifts(contract, blocks),
        *scopes.procedures(contract),
    ]


def compress(contract: Contract, report: Report) -> Contract:
    """The contract of the shortest text that we can prove equal. Each round saves tokens, so this ends."""
    while True:
        start = contract
        # Wording comes first and alone: it never stands in the way of a merge, and makes more units equal.
        contract = apply(contract, list(candidates.wordings(contract)), report)
        contract = apply(contract, structural(contract), report)
        if contract is start:  # a rule that has taken on exceptions can merge no further, so these come last
            contract = apply(contract, list(candidates.exceptions(candidates.movable(contract))), report)
        if contract is start:
            return contract


def apply(contract: Contract, proposed: list[Candidate], report: Report) -> Contract:
    """Make the best changes that pass the audit. If none does, `contract` itself comes back."""
    document = contract.document
    chosen = select([candidate.priced(document) for candidate in proposed])
    result, chosen = _audited(contract, chosen, report)
    if not chosen or count(result.document.text) >= count(document.text):
        return contract
    report.changes += [Change.of(candidate, document) for candidate in chosen]
    return result


def _audited(contract: Contract, chosen: list[Candidate], report: Report) -> tuple[Contract, list[Candidate]]:
    """Withdraw the change nearest above each finding, which restores its source text, until there is none."""
    for _ in range(8):
        if not chosen:
            break
        result = contract.edited(render(contract.document, chosen))
        if not (findings := audit(contract, result)):
            return result, chosen
        owners = {block.line: candidate for candidate in chosen for block in candidate.edits}
        lines = sorted(owners)
        blamed = {owners[lines[max(0, bisect(lines, found.line) - 1)]]: found for found in reversed(findings)}
        for candidate, found in blamed.items():
            refusal = Refusal(Change.of(candidate, contract.document).before, f"{found.kind}: {found.detail}")
            if refusal not in report.refused:
                report.refused.append(refusal)
        chosen = [candidate for candidate in chosen if candidate not in blamed]
    return contract, []
