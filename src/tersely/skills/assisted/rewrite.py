"""Have a model rewrite a text: rewrite, audit, repair, audit again, and restore the source of what is still wrong."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

from tersely.models import load_prompt
from tersely.skills.assisted import answers, verify
from tersely.skills.assisted.audit import Fault, FaultKind, Panel, join_paragraphs, prompt_section, run_all
from tersely.skills.assisted.companions import Companions
from tersely.skills.assisted.draft import Draft
from tersely.skills.assisted.locked import with_locked_units
from tersely.skills.assisted.meaning import MeaningAudit
from tersely.skills.assisted.moves import MoveAudit
from tersely.skills.assisted.passages import COMPANIONS, MAIN, Passage, passages_from_answer
from tersely.skills.assisted.references import ReferenceMender
from tersely.skills.assisted.restore import restore_source
from tersely.skills.assisted.review import review
from tersely.skills.assisted.sections import NumberedSections
from tersely.skills.checks.exact import is_tied_to_file, must_stay_loaded
from tersely.skills.options import REFERENCES, Options
from tersely.skills.parse.blocks import Kind
from tersely.skills.parse.contract import Contract, ranges
from tersely.skills.parse.links import normalised_anchor, slug, with_links_from_subfolder
from tersely.skills.report import Change, Moved, Note, NoteKind, Quote, in_review_order

_REFERENCE_NAME = re.compile(rf"{REFERENCES}/[a-z0-9][a-z0-9-]{{0,60}}\.md")


@dataclass(frozen=True)
class Rewrite:
    """The finished result: the main file's text, the other files, and what the user should read about them."""

    text: str
    moved: list[Moved]
    review: list[Change]
    conflicts: list[Note]


@dataclass(frozen=True)
class CheckedDraft:
    """A draft that has no faults left, with what the models had to say about it."""

    draft: Draft
    doubts: dict[int, str]  # the auditor's, by unit
    conflicts: list[Note]


def write_checked_draft(text: str, panel: Panel, options: Options) -> CheckedDraft | None:
    """Rewrite the text, audit it, have its faults repaired once, and restore the source of what is still wrong.

    Returns None if all of the text is locked.
    """
    contract = Contract(text, options.locked)
    if all(unit.locked for unit in contract.units):
        return None
    companions = Companions(options.companions)
    answer = _ask_rewrite(contract, companions, panel, options)
    draft = _first_draft(contract, answer, companions, options)

    checks = _Checks(contract, panel, options)
    faults = checks.find_faults(draft)
    needs_repair = any(fault.kind is not FaultKind.UNSURE for fault in faults)
    if needs_repair:
        draft = _ask_repair(draft, faults, panel, options)
        draft = _inline_unlinked_files(draft, options)

    faults = checks.find_faults(draft)
    faults += checks.meaning.faults_for_unjudged(draft)
    draft = checks.restore(draft, faults)
    draft = _inline_unlinked_files(draft, options)

    doubts = {fault.unit: fault.note for fault in faults if fault.kind is FaultKind.UNSURE}
    return CheckedDraft(draft, doubts, _conflict_notes(contract, answer.conflicts))


def finish_rewrite(checked: CheckedDraft, sections: NumberedSections, options: Options) -> Rewrite:
    """Mend the draft's references to numbered sections, and return its files and its review."""
    mender = ReferenceMender(checked.draft, sections, options.name)
    draft = mender.mend()
    changes = in_review_order(review(draft, checked.doubts) + mender.doubts)
    return Rewrite(draft.files[MAIN], _moved_files(draft, options), changes, checked.conflicts)


class _Checks:
    """The three checks on a draft: a model's audit of its meaning, an audit of its moves, and checks in code."""

    def __init__(self, contract: Contract, panel: Panel, options: Options) -> None:
        self.panel = panel
        self.options = options
        self.meaning = MeaningAudit(options.destinations)
        self.moves = MoveAudit(contract, options)

    def find_faults(self, draft: Draft) -> list[Fault]:
        """Run all three checks and return the faults. The audits ask only about what they have not judged yet."""
        audits = [partial(self.meaning.audit, draft, self.panel), partial(self.moves.audit, draft)]
        run_all(lambda audit: audit(), audits)
        return self.meaning.faults(draft) + self.moves.faults(draft) + verify.find_faults(draft, self.options)

    def restore(self, draft: Draft, faults: list[Fault]) -> Draft:
        """Return the draft with the source text restored wherever there is a fault."""
        draft = restore_source(draft, faults, self.meaning.approved_units_by_passage(draft), self.moves)
        # A passage that was just removed may have held the last copy of a command, a link or a number, so check again.
        lost = [fault for fault in verify.find_faults(draft, self.options) if fault.kind is FaultKind.LOST]
        return restore_source(draft, lost, self.meaning.approved_units_by_passage(draft), self.moves)


def _moved_files(draft: Draft, options: Options) -> list[Moved]:
    """Return the name and text of each new file that text has moved to."""
    moved = []
    for name, text in draft.files.items():
        if name in options.destinations:
            moved.append(Moved(name, text))
        elif name not in (MAIN, COMPANIONS):
            # This file is in references/, one folder down, so its relative links need "../".
            moved.append(Moved(name, with_links_from_subfolder(text, "../", options.name)))
    return moved


def _conflict_notes(contract: Contract, conflicts: list[answers.Conflict]) -> list[Note]:
    """Turn each conflict that the writer reports into a note that quotes its first and last unit."""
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
        parts += [load_prompt("context_repeats"), prompt_section("companions", companions.listing())]
        schema = answers.RewrittenInCompany
    parts.append("\n".join([*_copying_instructions(contract, options), *_moving_instructions(contract, options)]))
    parts.append(prompt_section("source", contract.listing()))
    return panel.ask_writer(join_paragraphs(parts), schema)


def _copying_instructions(contract: Contract, options: Options) -> Iterator[str]:
    """Yield the prompt's lines about the parts of this file that must not be reworded."""
    locked = [unit.number for unit in contract.units if unit.locked and unit.block.kind is not Kind.FRONT_MATTER]
    if locked:
        yield f"Locked units, to be copied with §N where they belong: {ranges(locked)}."
    linked_anchors = {normalised_anchor(anchor) for anchor in options.linked}
    headings = [unit for unit in contract.units if unit.block.level]
    linked_headings = [unit.number for unit in headings if slug(unit.block.text) in linked_anchors]
    if linked_headings:
        yield f"Other files link to these headings, so they stay word for word: {ranges(linked_headings)}."
    if any(block.ids for block in contract.document.blocks):
        yield "Entry ids are hidden from you and added back by code, so name every unit of an entry in some passage."


def _moving_instructions(contract: Contract, options: Options) -> Iterator[str]:
    """Yield the prompt's lines about which units may move, and to which files."""
    if not options.split and not options.destinations:
        return
    staying = {unit.number for unit in contract.units if must_stay_loaded(unit)}
    movable_bans = set()
    if options.open_to_bans:  # a unit that must stay loaded but is not tied to this file is a ban
        movable_bans = {unit for unit in staying if not is_tied_to_file(contract[unit])}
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
    """Turn the writer's answer into a draft. Text for a file that may not be created goes in the main file."""
    by_file = {MAIN: passages_from_answer(contract, answer.passages)}
    if isinstance(answer, answers.RewrittenInFiles):
        for file in answer.files:
            name = file.name if _may_create_file(file.name, options) else MAIN
            by_file.setdefault(name, []).extend(passages_from_answer(contract, file.passages, name))
    if isinstance(answer, answers.RewrittenInCompany):
        by_file[COMPANIONS] = companions.passages(contract, answer.repeats)
    passages = list(chain.from_iterable(by_file.values()))
    draft = Draft(contract, with_locked_units(contract, passages), frozenset(contract.numbers(answer.spare)))
    return _inline_unlinked_files(draft, options)


def _may_create_file(name: str, options: Options) -> bool:
    """Return whether `name` is one of the destinations, or a valid and unused name for a file in references/."""
    if name in options.destinations:
        return True
    is_valid_name = bool(_REFERENCE_NAME.fullmatch(name)) and name.startswith(f"{REFERENCES}/{options.prefix}")
    return options.split and is_valid_name and name not in options.taken


def _inline_unlinked_files(draft: Draft, options: Options) -> Draft:
    """Move the text of each file that the main file never mentions back into the main file.

    An agent would never find such a file. Destinations are exempt, since the host loads them itself.
    """
    linked = [name for name in draft.files if draft.pointers_to(name)]
    reachable = {MAIN, COMPANIONS, *options.destinations, *linked}
    if reachable.issuperset(draft.files):
        return draft
    passages = [passage if passage.file in reachable else replace(passage, file=MAIN) for passage in draft.passages]
    main_first = sorted(passages, key=lambda passage: passage.file != MAIN)
    return replace(draft, passages=main_first)


def _ask_repair(draft: Draft, faults: list[Fault], panel: Panel, options: Options) -> Draft:
    """Ask the writer to fix these faults, and return the draft with its edits applied."""
    faulty_passages = _faulty_passages(draft, faults)
    units_to_show = {fault.unit for fault in faults if fault.unit}
    for passage in faulty_passages:
        units_to_show |= passage.units
    parts = [
        load_prompt("skill_repair"),
        load_prompt("skill_repair_moves") if len(draft.files) > 1 else "",
        "\n".join(f"{name}: {when}" for name, when in options.destinations.items() if name in draft.files),
        prompt_section("source", draft.contract.listing(draft.contract.with_context(units_to_show))),
        prompt_section("result", draft.listing(with_units=faulty_passages)),
        prompt_section("faults", "\n".join(map(_format_fault, faults))),
    ]
    answer = panel.ask_writer(join_paragraphs(parts), answers.Repaired)
    _add_unclaimed_units_to_edits(draft, answer.edits)
    return draft.with_edits(answer.edits, draft.contract.numbers(answer.spare))


def _faulty_passages(draft: Draft, faults: list[Fault]) -> set[Passage]:
    """Return the passages that the faults name, and those that cover a unit that a fault names."""
    concerned = set()
    for fault in faults:
        named = draft.passage_numbered(fault.passage)
        if named:
            concerned.add(named)
        if fault.unit:
            concerned.update(draft.covering[fault.unit])
    return concerned


def _format_fault(fault: Fault) -> str:
    """Format a fault for the writer, as in `§4 ¶2 lost: the limit`."""
    unit = f"§{fault.unit} " if fault.unit else ""
    passage = f"¶{fault.passage} " if fault.passage else ""
    return f"{unit}{passage}{fault.kind}: {fault.note}"


def _add_unclaimed_units_to_edits(draft: Draft, edits: list[answers.Edit]) -> None:
    """Make each replacement inherit the old passage's units, except those that some edit already claims.

    The writer is shown the units of faulty passages only, so it can't name the others. The next audit checks that
    the replacement really states them.
    """
    claimed: set[int] = set()
    for edit in edits:
        for new in edit.passages:
            claimed |= draft.contract.numbers(new.units)
    for edit in edits:
        old = draft.passage_numbered(edit.passage)
        if old and edit.action == "replace" and edit.passages:
            edit.passages[0].units += "," + ranges(old.units - claimed)  # a list of numbers, such as "3-5,9"
