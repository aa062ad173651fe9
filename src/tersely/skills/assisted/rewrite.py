"""Write a text anew from its contract: rewrite, audit, repair, audit again, and restore what is still wrong."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tersely.models import load_prompt
from tersely.skills.assisted import answers, verify
from tersely.skills.assisted.audit import Fault, FaultKind, Panel, joined, quoted
from tersely.skills.assisted.draft import MAIN, Draft, Passage, from_answer, with_locked
from tersely.skills.assisted.ledger import Ledger
from tersely.skills.assisted.restore import restored
from tersely.skills.assisted.review import review
from tersely.skills.checks.exact import must_stay_loaded
from tersely.skills.options import REFERENCES, Options
from tersely.skills.parse.contract import Contract, ranges
from tersely.skills.parse.links import comparable, rebased, slug
from tersely.skills.parse.scan import Kind
from tersely.skills.report import Change, Moved, Note, NoteKind, Quote

_REFERENCE_NAME = re.compile(rf"{REFERENCES}/[a-z0-9][a-z0-9-]{{0,60}}\.md")


@dataclass(frozen=True)
class Rewrite:
    text: str
    moved: list[Moved]
    review: list[Change]
    conflicts: list[Note]


def rewrite(text: str, panel: Panel, options: Options) -> Rewrite:
    """Four calls at most, and more only to audit a long text in batches."""
    contract = Contract(text, options.locked)
    if all(unit.locked for unit in contract.units):
        return Rewrite(text, [], [], [])
    answer = _ask_rewrite(contract, panel, options)
    draft = _first_draft(contract, answer, options)
    ledger = Ledger(options.destinations)
    ledger.audit(draft, panel)
    faults = ledger.faults(draft) + verify.find_faults(draft, options.linked)
    if any(fault.kind is not FaultKind.UNSURE for fault in faults):
        draft = _reachable(_repaired(draft, faults, panel), options)
    ledger.audit(draft, panel)
    faults = ledger.faults(draft) + verify.find_faults(draft, options.linked) + ledger.unjudged(draft)
    draft = restored(draft, faults, ledger.found_in(draft))
    # A passage that has just gone may have held the last copy of a command, a link or a number.
    lost = [fault for fault in verify.find_faults(draft, options.linked) if fault.kind is FaultKind.LOST]
    draft = _reachable(restored(draft, lost, {}), options)
    doubts = {fault.unit: fault.note for fault in faults if fault.kind is FaultKind.UNSURE}
    moved = [
        Moved(name, body if name in options.destinations else rebased(body, "../", options.name))
        for name, body in draft.files.items()
        if name != MAIN
    ]
    return Rewrite(draft.files[MAIN], moved, review(draft, doubts), conflict_notes(contract, answer.conflicts))


def conflict_notes(contract: Contract, conflicts: list[answers.Conflict]) -> list[Note]:
    notes = []
    for conflict in conflicts:
        units = [contract[number] for number in sorted(contract.numbers(conflict.units))]
        if len(units) > 1:
            quotes = [Quote(unit.line, unit.text) for unit in units]
            notes.append(Note(NoteKind.CONFLICT, quotes[0], quotes[-1], conflict.note))
    return notes


def _ask_rewrite(contract: Contract, panel: Panel, options: Options) -> answers.Rewritten:
    can_move = options.split or bool(options.destinations)
    parts = [load_prompt("skill_rewrite")]
    if can_move:
        parts.append(load_prompt("skill_split"))
    parts.append("\n".join(_particulars(contract, options, can_move=can_move)))
    parts.append(quoted("source", contract.listing()))
    return panel.write(joined(parts), answers.RewrittenInFiles if can_move else answers.Rewritten)


def _particulars(contract: Contract, options: Options, *, can_move: bool) -> Iterator[str]:
    """What the writer must know of this one file."""
    locked = [unit.number for unit in contract.units if unit.locked and unit.block.kind is not Kind.FRONT_MATTER]
    if locked:
        yield f"Locked units, to be copied with §N where they belong: {ranges(locked)}."
    wanted = set(map(comparable, options.linked))
    headings = [unit.number for unit in contract.units if unit.block.level and slug(unit.block.text) in wanted]
    if headings:
        yield f"Other files link to these headings, so they stay word for word: {ranges(headings)}."
    if any(block.ids for block in contract.document.blocks):
        yield "Entry ids are hidden from you and added back by code, so name every unit of an entry in some passage."
    if can_move:
        staying = [unit.number for unit in contract.units if must_stay_loaded(unit)]
        yield f"Units that a passage of the main file must cover: {ranges(staying) or '(none)'}."
    if options.split:
        yield f"Name new files {REFERENCES}/{options.prefix}TOPIC.md, in lowercase ASCII letters, digits and hyphens."
    if options.split and options.taken:
        yield f"These names are taken: {', '.join(sorted(options.taken))}."
    for name, when in options.destinations.items():
        yield f"You may fill the file named {name}, which needs no pointer: {when}"


def _first_draft(contract: Contract, answer: answers.Rewritten, options: Options) -> Draft:
    passages = from_answer(contract, answer.passages)
    by_file: dict[str, list[Passage]] = {}
    for file in answer.files if isinstance(answer, answers.RewrittenInFiles) else []:
        is_well_named = _REFERENCE_NAME.fullmatch(file.name) and file.name.startswith(f"{REFERENCES}/{options.prefix}")
        is_new = options.split and is_well_named and file.name not in options.taken
        name = file.name if is_new or file.name in options.destinations else MAIN
        by_file.setdefault(name, []).extend(from_answer(contract, file.passages, name))
    passages += by_file.pop(MAIN, [])
    passages += [passage for moved in by_file.values() for passage in moved]
    draft = Draft(contract, with_locked(contract, passages), frozenset(contract.numbers(answer.spare)))
    return _reachable(draft, options)


def _reachable(draft: Draft, options: Options) -> Draft:
    """The draft with each reference that the main file does not name taken back into it."""
    reached = {MAIN, *options.destinations, *filter(draft.pointers, draft.files)}
    if reached >= set(draft.files):
        return draft
    passages = [passage if passage.file in reached else replace(passage, file=MAIN) for passage in draft.passages]
    return replace(draft, passages=sorted(passages, key=lambda passage: passage.file != MAIN))


def _repaired(draft: Draft, faults: list[Fault], panel: Panel) -> Draft:
    concerned = {draft.passages[fault.passage - 1] for fault in faults if fault.passage}
    concerned.update(passage for fault in faults if fault.unit for passage in draft.covering[fault.unit])
    units = {fault.unit for fault in faults if fault.unit}.union(*(passage.units for passage in concerned))
    lines = []
    for fault in faults:
        where = [f"§{fault.unit}" if fault.unit else "", f"¶{fault.passage}" if fault.passage else ""]
        lines.append(f"{' '.join(filter(None, where))} {fault.kind}: {fault.note}")
    parts = [
        load_prompt("skill_repair"),
        quoted("source", draft.contract.listing(draft.contract.with_context(units))),
        quoted("result", draft.listing(with_units=concerned)),
        quoted("faults", "\n".join(lines)),
    ]
    answer = panel.write(joined(parts), answers.Repaired)
    return draft.edited(_inheriting(draft, answer.edits), draft.contract.numbers(answer.spare))


def _inheriting(draft: Draft, edits: list[answers.Edit]) -> list[answers.Edit]:
    """The edits, with the units of a replaced passage that no new one names passed to its replacement.

    The writer sees the units of faulty passages only, and the next audit judges whatever a replacement claims.
    """
    named = {unit for edit in edits for new in edit.passages for unit in draft.contract.numbers(new.units)}
    for edit in edits:
        old = draft.at(edit.passage)
        if old and edit.action == "replace" and edit.passages:
            edit.passages[0].units += "," + ranges(old.units - named)
    return edits
