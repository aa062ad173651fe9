"""Shorten the descriptions of the user's own skills, commands and agents, which every call lists."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from tersely.context.fields import body, front_matter, strict_front_matter
from tersely.context.hosts.reader import line_of
from tersely.context.records import Owner, SetupItem
from tersely.context.zipping.audience import Audience
from tersely.context.zipping.sharing import GitStatus, Sharing
from tersely.models import load_prompt
from tersely.skills import Report
from tersely.skills.assisted.audit import Panel, join_paragraphs, prompt_section, run_all
from tersely.skills.checks import exact
from tersely.skills.files import normalise, read_skill, with_line_endings_of
from tersely.skills.history import FileWrite
from tersely.skills.parse.contract import Contract, numbers_in
from tersely.skills.parse.inline import squeezed
from tersely.skills.report import Change, Quote, Status
from tersely.support.errors import SkillError
from tersely.support.secrets import has_secret
from tersely.support.tokens import count

_FEWEST_TOKENS = 30  # a shorter description has little to lose
_WORTH_A_MODEL = 150  # tokens in all
_MOST_IN_A_CALL = 30
_ROUNDS = 2  # the second is for those that were refused
_FIELD = re.compile(r"^description:.*(?:\n+[ \t].*)*", re.M)  # with its indented lines
_EXAMPLE = re.compile(r"<example>.*?</example>", re.S)


class Numbered(BaseModel):
    number: int
    text: str


class Descriptions(BaseModel):
    descriptions: list[Numbered]


class DescriptionsAudited(BaseModel):
    same: str
    faults: list[Numbered]


@dataclass(frozen=True, eq=False)
class _Candidate:
    """A skill, command or agent whose description may be shortened."""

    item: SetupItem
    source: str  # the file as it is on disk
    description: str


@dataclass(frozen=True)
class Shortened:
    write: FileWrite
    report: Report


def shorten_descriptions(items: Sequence[SetupItem], audience: Audience, panel: Panel) -> list[Shortened]:
    """Ask for shorter descriptions, and return a changed file for each one that passes the checks and the audit."""
    batches = _split_into_batches(_find_candidates(items, audience), audience)
    shortened = []
    for approved in run_all(lambda batch: _shorten(batch, panel), batches):
        shortened += [_as_shortened_file(candidate, text) for candidate, text in approved.items()]
    return shortened


def _split_into_batches(candidates: list[_Candidate], audience: Audience) -> list[list[_Candidate]]:
    """Split the candidates into requests.

    So that no private text leaks, the files in a request have the same owner, and git treats them alike.
    """
    groups: dict[tuple[Owner, Sharing], list[_Candidate]] = defaultdict(list)
    for candidate in candidates:
        sharing = audience.git.sharing(candidate.item.real_path)
        if sharing.status is not GitStatus.UNKNOWN:
            groups[candidate.item.scope.owner, sharing].append(candidate)
    return [batch for group in groups.values() for batch in _batches_of(group)]


def _batches_of(group: list[_Candidate]) -> list[list[_Candidate]]:
    """Cut the group into requests of a limited size. Return none if it is too short to be worth asking a model."""
    if sum(count(candidate.description) for candidate in group) < _WORTH_A_MODEL:
        return []
    return [group[start : start + _MOST_IN_A_CALL] for start in range(0, len(group), _MOST_IN_A_CALL)]


def _find_candidates(items: Sequence[SetupItem], audience: Audience) -> list[_Candidate]:
    """Return the skills, commands and agents whose description is long, is sent, and may be changed."""
    candidates: dict[Path, _Candidate] = {}
    for item in items:
        if not item.kind.is_listed or audience.reason_not_to_edit(item):
            continue
        try:
            source = read_skill(item.real_path)
        except SkillError:
            continue
        description = front_matter(normalise(source))["description"].text
        tokens_sent = min(item.tokens, count(description))  # the host may send only part of it, or none
        if tokens_sent < _FEWEST_TOKENS or has_secret(description):
            continue
        can_be_replaced = _with_description(source, "Any text") is not None
        if can_be_replaced:
            candidates[item.real_path] = _Candidate(item, source, description)
    return list(candidates.values())


def _shorten(candidates: list[_Candidate], panel: Panel) -> dict[_Candidate, str]:
    """Ask for shorter descriptions, and return those that are approved. A refused one gets a second try."""
    approved: dict[_Candidate, str] = {}
    refusals: dict[_Candidate, str] = {}
    for _ in range(_ROUNDS):
        if not candidates:
            break
        proposed = _ask_writer(candidates, refusals, panel)
        problems = _check_descriptions(proposed, panel)
        refusals = {}
        for candidate, text in proposed.items():
            if problems[candidate]:
                refusals[candidate] = f'"{text}" was refused: {problems[candidate]}'
            else:
                approved[candidate] = text
        candidates = list(refusals)
    return approved


def _check_descriptions(proposed: Mapping[_Candidate, str], panel: Panel) -> dict[_Candidate, str | None]:
    """Check the descriptions in code, then have the auditor check those that pass. Return each problem, or None."""
    problems = {candidate: _problem_found_by_code(candidate, text) for candidate, text in proposed.items()}
    passed = {candidate: text for candidate, text in proposed.items() if problems[candidate] is None}
    return problems | _ask_auditor(passed, panel)


def _ask_writer(
    candidates: list[_Candidate], refusals: Mapping[_Candidate, str], panel: Panel
) -> dict[_Candidate, str]:
    """Ask the writer for new descriptions, and return those that are shorter. `refusals` explains failed tries."""
    numbered = dict(enumerate(candidates, 1))
    listing = []
    for number, candidate in numbered.items():
        heading = f"§{number} {candidate.item.kind} {candidate.item.name}"
        refusal = refusals.get(candidate, "")
        listing.append(f"{heading}\n{candidate.description}\n{refusal}")
    prompt = join_paragraphs([load_prompt("context_descriptions"), prompt_section("source", join_paragraphs(listing))])
    answer = panel.ask_writer(prompt, Descriptions)
    proposed = {numbered[new.number]: squeezed(new.text) for new in answer.descriptions if new.number in numbered}
    printable = {candidate: text for candidate, text in proposed.items() if text and text.isprintable()}
    return {candidate: text for candidate, text in printable.items() if count(text) < count(candidate.description)}


def _problem_found_by_code(candidate: _Candidate, text: str) -> str | None:
    """Run the checks that need no model on a new description. Return the first problem, or None."""
    invented = exact.invented_values(text, exact.Text(candidate.description))
    if invented:
        return "not so in the source: " + " ; ".join(invented)
    gone = list(_missing_values(candidate.description, text))
    if gone:
        return "must stay exactly: " + " ; ".join(gone)
    if _with_description(candidate.source, text) is None:
        return "it can't stand in the front matter"
    return None


def _missing_values(old: str, new: str) -> Iterator[str]:
    """Yield the code spans, addresses and numbers of the old description that the new one lacks, except examples."""
    for unit in Contract(_EXAMPLE.sub("", old)).units:
        yield from exact.missing_values(unit, exact.Text(new))


def _ask_auditor(proposed: Mapping[_Candidate, str], panel: Panel) -> dict[_Candidate, str | None]:
    """Ask the auditor to compare old and new descriptions. Return its objection to each, or None if it approves."""
    if not proposed:
        return {}
    numbered = dict(enumerate(proposed, 1))
    pairs = []
    for number, candidate in numbered.items():
        heading = f"§{number} {candidate.item.kind} {candidate.item.name}"
        pairs.append(f"{heading}\nOld: {candidate.description}\nNew: {proposed[candidate]}")
    parts = [load_prompt("context_descriptions_audit"), prompt_section("pairs", join_paragraphs(pairs))]
    answer = panel.ask_auditor(join_paragraphs(parts), DescriptionsAudited)

    objections: dict[int, str | None] = dict.fromkeys(numbered, "the audit gave no verdict on it")
    for number in numbers_in(answer.same, len(numbered)):
        objections[number] = None
    for fault in answer.faults:  # last, so that an objection overrides an approval
        objections[fault.number] = fault.text or "the audit objects"
    return {candidate: objections[number] for number, candidate in numbered.items()}


def _with_description(source: str, description: str) -> str | None:
    """Return the file's text with its description replaced.

    Returns None if the new front matter would be invalid, or if any of its other fields would change.
    """
    old = normalise(source)
    old_front_matter = old.removesuffix(body(old))
    new_line = f"description: {json.dumps(description, ensure_ascii=False)}"  # a JSON string is valid YAML
    # The replacement is a function, so that `sub` doesn't interpret its backslashes.
    new = _FIELD.sub(lambda _: new_line, old_front_matter, count=1) + body(old)

    old_fields = front_matter(old).value
    new_fields = strict_front_matter(new)
    if new_fields is None or not isinstance(old_fields, dict):
        return None
    expected_fields = old_fields | {"description": description}
    if new_fields.value != expected_fields:
        return None
    return with_line_endings_of(source, new)


def _as_shortened_file(candidate: _Candidate, description: str) -> Shortened:
    """Return the write that gives the file this description, and the report on it."""
    text = _with_description(candidate.source, description) or candidate.source
    old_description = Quote(line_of(candidate.source, "description:"), candidate.description)
    change = Change(Status.REWORDED, [old_description], description)
    report = Report(count(candidate.source), count(text), [change])
    return Shortened(FileWrite(candidate.item.real_path, candidate.source, text), report)
