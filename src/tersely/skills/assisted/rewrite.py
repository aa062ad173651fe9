"""Write a text anew from its contract: rewrite, audit, repair, audit again, and restore what is still wrong."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

from tersely.models import load_prompt
from tersely.skills.assisted import answers, verify
from tersely.skills.assisted.audit import Fault, FaultKind, Panel, ask_each, joined, quoted
from tersely.skills.assisted.companions import Companions
from tersely.skills.assisted.draft import ELSEWHERE, MAIN, Draft, Passage, from_answer, with_locked
from tersely.skills.assisted.meaning import Ledger
from tersely.skills.assisted.moves import Moves
from tersely.skills.assisted.restore import restored
from tersely.skills.assisted.review import review
from tersely.skills.checks.exact import is_tied_to_file, must_stay_loaded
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
    """Write the text anew, audit it, have its faults repaired once, and restore the source of what is still wrong."""
    contract = Contract(text, options.locked)
    if all(unit.locked for unit in contract.units):
        return Rewrite(text, [], [], [])
    companions = Companions(options.companions)
    answer = _ask_rewrite(contract, companions, panel, options)
    draft = _first_draft(contract, answer, companions, options)
    checks = _Checks(contract, panel, options)
    faults = checks.run(draft)
    if any(fault.kind is not FaultKind.UNSURE for fault in faults):
        draft = _reachable(_repaired(draft, faults, panel, options), options)
    faults = checks.run(draft) + checks.ledger.unjudged(draft)
    draft = _reachable(checks.restore(draft, faults), options)
    doubts = {fault.unit: fault.note for fault in faults if fault.kind is FaultKind.UNSURE}
    conflicts = conflict_notes(contract, answer.conflicts)
    return Rewrite(draft.files[MAIN], _moved_files(draft, options), review(draft, doubts), conflicts)


class _Checks:
    """All that judges a draft: the audit of its meaning, the audit of its moves, and code."""

    def __init__(self, contract: Contract, panel: Panel, options: Options) -> None:
        self.panel = panel
        self.options = options
        self.ledger = Ledger(options.destinations)
        self.moves = Moves(contract, options)

    def run(self, draft: Draft) -> list[Fault]:
        """The draft's faults. The audits are asked only about what they have not judged yet."""
        audits = [partial(self.ledger.audit, draft, self.panel), partial(self.moves.audit, draft)]
        ask_each(lambda audit: audit(), audits)
        return self.ledger.faults(draft) + self.moves.faults(draft) + verify.find_faults(draft, self.options)

    def restore(self, draft: Draft, faults: list[Fault]) -> Draft:
        """The draft with source text in place of all that has a fault."""
        draft = restored(draft, faults, self.ledger.found_in(draft), self.moves)
        # A passage that has just gone may have held the last copy of a command, a link or a number.
        lost = [fault for fault in verify.find_faults(draft, self.options) if fault.kind is FaultKind.LOST]
        return restored(draft, lost, self.ledger.found_in(draft), self.moves)


def _moved_files(draft: Draft, options: Options) -> list[Moved]:
    """The new files. A reference lies one folder down, so its links are mended here."""
    moved = []
    for name, text in draft.files.items():
        if name in options.destinations:
            moved.append(Moved(name, text))
        elif name not in (MAIN, ELSEWHERE):
            moved.append(Moved(name, rebased(text, "../", options.name)))
    return moved


def conflict_notes(contract: Contract, conflicts: list[answers.Conflict]) -> list[Note]:
    """A note for each conflict that the writer reports, which quotes the first and the last unit named."""
    notes = []
    for conflict in conflicts:
        units = [contract[number] for number in sorted(contract.numbers(conflict.units))]
        if len(units) > 1:
            quotes = [Quote(unit.line, unit.text) for unit in units]
            notes.append(Note(NoteKind.CONFLICT, quotes[0], quotes[-1], conflict.note))
    return notes


def _ask_rewrite(contract: Contract, companions: Companions, panel: Panel, options: Options) -> answers.Rewritten:
    """Ask the writer for a new text, with the instructions that this file's options call for."""
    parts = [load_prompt("skill_rewrite")]
    schema: type[answers.Rewritten] = answers.Rewritten
    if options.split or options.destinations:
        parts.append(load_prompt("skill_split" if options.split else "context_move"))
        schema = answers.RewrittenInFiles
    if options.companions:
        parts += [load_prompt("context_repeats"), quoted("companions", companions.listing())]
        schema = answers.RewrittenInCompany
    parts.append("\n".join([*_what_to_copy(contract, options), *_where_to_move(contract, options)]))
    parts.append(quoted("source", contract.listing()))
    return panel.write(joined(parts), schema)


def _what_to_copy(contract: Contract, options: Options) -> Iterator[str]:
    """The prompt's lines on the parts of this file that can't be reworded."""
    locked = [unit.number for unit in contract.units if unit.locked and unit.block.kind is not Kind.FRONT_MATTER]
    if locked:
        yield f"Locked units, to be copied with §N where they belong: {ranges(locked)}."
    wanted = set(map(comparable, options.linked))
    headings = [unit.number for unit in contract.units if unit.block.level and slug(unit.block.text) in wanted]
    if headings:
        yield f"Other files link to these headings, so they stay word for word: {ranges(headings)}."
    if any(block.ids for block in contract.document.blocks):
        yield "Entry ids are hidden from you and added back by code, so name every unit of an entry in some passage."


def _where_to_move(contract: Contract, options: Options) -> Iterator[str]:
    """The prompt's lines on which units may move, and to which files."""
    if not options.split and not options.destinations:
        return
    staying = {unit.number for unit in contract.units if must_stay_loaded(unit)}
    movable_bans = {unit for unit in staying if options.open_to_bans and not is_tied_to_file(contract[unit])}
    yield f"Units that a passage of the main file must cover: {ranges(staying - movable_bans) or '(none)'}."
    if movable_bans:
        yield f"Bans, to be covered in the main file or in a file that takes bans: {ranges(movable_bans)}."
    if options.split:
        yield f"Name new files {REFERENCES}/{options.prefix}TOPIC.md, in lowercase ASCII letters, digits and hyphens."
    if options.split and options.taken:
        yield f"These names are taken: {', '.join(sorted(options.taken))}."
    for name, when in options.destinations.items():
        yield f"You may fill the file named {name}, which needs no pointer: {when}"


def _first_draft(contract: Contract, answer: answers.Rewritten, companions: Companions, options: Options) -> Draft:
    """The writer's answer as a draft. Text for a file that may not be made joins the main file."""
    by_file = {MAIN: from_answer(contract, answer.passages)}
    if isinstance(answer, answers.RewrittenInFiles):
        for file in answer.files:
            name = file.name if _may_be_made(file.name, options) else MAIN
            by_file.setdefault(name, []).extend(from_answer(contract, file.passages, name))
    if isinstance(answer, answers.RewrittenInCompany):
        by_file[ELSEWHERE] = companions.passages(contract, answer.repeats)
    passages = list(chain.from_iterable(by_file.values()))
    draft = Draft(contract, with_locked(contract, passages), frozenset(contract.numbers(answer.spare)))
    return _reachable(draft, options)


def _may_be_made(name: str, options: Options) -> bool:
    """Whether the name is that of a destination, or a proper and free one for a new reference."""
    if name in options.destinations:
        return True
    is_proper = bool(_REFERENCE_NAME.fullmatch(name)) and name.startswith(f"{REFERENCES}/{options.prefix}")
    return options.split and is_proper and name not in options.taken


def _reachable(draft: Draft, options: Options) -> Draft:
    """The draft with each reference that the main file does not name taken back into it."""
    pointed_to = [name for name in draft.files if draft.pointers(name)]
    reached = {MAIN, ELSEWHERE, *options.destinations, *pointed_to}
    if reached >= set(draft.files):
        return draft
    passages = [passage if passage.file in reached else replace(passage, file=MAIN) for passage in draft.passages]
    main_first = sorted(passages, key=lambda passage: passage.file != MAIN)
    return replace(draft, passages=main_first)


def _repaired(draft: Draft, faults: list[Fault], panel: Panel, options: Options) -> Draft:
    """The draft after the writer has been asked to mend these faults."""
    concerned = _passages_concerned(draft, faults)
    units = {fault.unit for fault in faults if fault.unit}.union(*(passage.units for passage in concerned))
    parts = [
        load_prompt("skill_repair"),
        load_prompt("skill_repair_moves") if len(draft.files) > 1 else "",
        "\n".join(f"{name}: {when}" for name, when in options.destinations.items() if name in draft.files),
        quoted("source", draft.contract.listing(draft.contract.with_context(units))),
        quoted("result", draft.listing(with_units=concerned)),
        quoted("faults", "\n".join(map(_as_line, faults))),
    ]
    answer = panel.write(joined(parts), answers.Repaired)
    _pass_units_on(draft, answer.edits)
    return draft.edited(answer.edits, draft.contract.numbers(answer.spare))


def _passages_concerned(draft: Draft, faults: list[Fault]) -> set[Passage]:
    """The passages that the faults name, and those that cover a unit that they name."""
    concerned = set()
    for fault in faults:
        named = draft.at(fault.passage)
        if named:
            concerned.add(named)
        if fault.unit:
            concerned.update(draft.covering[fault.unit])
    return concerned


def _as_line(fault: Fault) -> str:
    """The fault as the writer reads it, as in `§4 ¶2 lost: the limit`."""
    unit = f"§{fault.unit} " if fault.unit else ""
    passage = f"¶{fault.passage} " if fault.passage else ""
    return f"{unit}{passage}{fault.kind}: {fault.note}"


def _pass_units_on(draft: Draft, edits: list[answers.Edit]) -> None:
    """Add to each replacement the units of the old passage that no edit names.

    The writer sees the units of faulty passages only, and the next audit judges whatever a replacement claims.
    """
    named: set[int] = set()
    for edit in edits:
        for new in edit.passages:
            named |= draft.contract.numbers(new.units)
    for edit in edits:
        old = draft.at(edit.passage)
        if old and edit.action == "replace" and edit.passages:
            edit.passages[0].units += "," + ranges(old.units - named)
