"""Shorten the descriptions of the user's own skills, commands and agents, which every call lists."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from tersely.context.fields import body, front_matter, strict_front_matter
from tersely.context.hosts.reader import line_of
from tersely.context.records import Item, Owner
from tersely.context.zipping.audience import Audience
from tersely.models import load_prompt
from tersely.skills import Report
from tersely.skills.assisted.audit import Panel, join_paragraphs, prompt_section, run_all
from tersely.skills.checks import exact
from tersely.skills.files import like, normalise, read_skill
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
class _Entry:
    item: Item
    source: str  # the file as it is on disk
    description: str


@dataclass(frozen=True)
class Shortened:
    write: FileWrite
    report: Report


def shorten_descriptions(items: Sequence[Item], audience: Audience, panel: Panel) -> list[Shortened]:
    """The files whose shorter description has passed the checks and the audit."""
    entries = _entries(items, audience)
    batches = []
    for owner in (Owner.USER, Owner.PROJECT):  # apart, so that nothing of one shows in the other
        own = [entry for entry in entries if entry.item.scope.owner is owner]
        if sum(count(entry.description) for entry in own) >= _WORTH_A_MODEL:
            batches += [own[start : start + _MOST_IN_A_CALL] for start in range(0, len(own), _MOST_IN_A_CALL)]
    shortened = []
    for approved in run_all(lambda batch: _shorten(batch, panel), batches):
        shortened += [_as_change(entry, text) for entry, text in approved.items()]
    return shortened


def _entries(items: Sequence[Item], audience: Audience) -> list[_Entry]:
    """The listed files whose description is long, is sent, and may be changed."""
    entries: dict[Path, _Entry] = {}
    for item in items:
        if not item.kind.is_listed or audience.why_not_ours(item):
            continue
        try:
            source = read_skill(item.real)
        except SkillError:
            continue
        description = front_matter(normalise(source))["description"].text
        is_worth_it = min(item.tokens, count(description)) >= _FEWEST_TOKENS
        if is_worth_it and not has_secret(description) and _with_description(source, "Any text"):
            entries[item.real] = _Entry(item, source, description)
    return list(entries.values())


def _shorten(entries: list[_Entry], panel: Panel) -> dict[_Entry, str]:
    """The approved new descriptions. A refused one gets a second try."""
    approved: dict[_Entry, str] = {}
    refusals: dict[_Entry, str] = {}
    for _ in range(_ROUNDS):
        if not entries:
            break
        proposed = _ask_writer(entries, refusals, panel)
        problems = {entry: _problem(entry, text) for entry, text in proposed.items()}
        problems |= _ask_auditor({entry: text for entry, text in proposed.items() if not problems[entry]}, panel)
        approved |= {entry: text for entry, text in proposed.items() if not problems[entry]}
        refusals = {entry: f'"{proposed[entry]}" was refused: {why}' for entry, why in problems.items() if why}
        entries = list(refusals)
    return approved


def _ask_writer(entries: list[_Entry], refusals: Mapping[_Entry, str], panel: Panel) -> dict[_Entry, str]:
    """The writer's new descriptions, where they are shorter."""
    numbered = dict(enumerate(entries, 1))
    listing = [
        f"§{number} {entry.item.kind} {entry.item.name}\n{entry.description}\n{refusals.get(entry, '')}"
        for number, entry in numbered.items()
    ]
    answer = panel.ask_writer(
        join_paragraphs([load_prompt("context_descriptions"), prompt_section("source", join_paragraphs(listing))]),
        Descriptions,
    )
    proposed = {numbered[new.number]: squeezed(new.text) for new in answer.descriptions if new.number in numbered}
    printable = {entry: text for entry, text in proposed.items() if text and text.isprintable()}
    return {entry: text for entry, text in printable.items() if count(text) < count(entry.description)}


def _problem(entry: _Entry, text: str) -> str:
    """What code can find wrong with a new description, or ""."""
    invented = exact.invented_values(text, exact.Text(entry.description))
    if invented:
        return "not so in the source: " + " ; ".join(invented)
    gone = list(_missing_values(entry.description, text))
    if gone:
        return "must stay exactly: " + " ; ".join(gone)
    return "" if _with_description(entry.source, text) else "it can't stand in the front matter"


def _missing_values(old: str, new: str) -> Iterator[str]:
    """The code spans, addresses and numbers that the old description has outside its examples, and the new lacks."""
    for unit in Contract(_EXAMPLE.sub("", old)).units:
        yield from exact.missing_values(unit, exact.Text(new))


def _ask_auditor(proposed: Mapping[_Entry, str], panel: Panel) -> dict[_Entry, str]:
    """The auditor's objection to each new description, or "" where it approves."""
    if not proposed:
        return {}
    numbered = dict(enumerate(proposed, 1))
    pairs = [
        f"§{number} {entry.item.kind} {entry.item.name}\nOld: {entry.description}\nNew: {proposed[entry]}"
        for number, entry in numbered.items()
    ]
    prompt = join_paragraphs(
        [load_prompt("context_descriptions_audit"), prompt_section("pairs", join_paragraphs(pairs))]
    )
    answer = panel.ask_auditor(prompt, DescriptionsAudited)
    notes = dict.fromkeys(numbered, "the audit gave no verdict on it")
    notes |= dict.fromkeys(numbers_in(answer.same, len(numbered)), "")
    notes |= {fault.number: fault.text or "the audit objects" for fault in answer.faults}
    return {entry: notes[number] for number, entry in numbered.items()}


def _with_description(source: str, description: str) -> str | None:
    """The file with this description. None unless its front matter is then valid, and otherwise means the same."""
    old = normalise(source)
    head = old.removesuffix(body(old))
    field = f"description: {json.dumps(description, ensure_ascii=False)}"
    new = _FIELD.sub(lambda _: field, head, count=1) + body(old)
    old_fields = front_matter(old).value
    new_fields = strict_front_matter(new)
    if not new_fields or not isinstance(old_fields, dict):
        return None
    return like(source, new) if new_fields.value == old_fields | {"description": description} else None


def _as_change(entry: _Entry, description: str) -> Shortened:
    """The file to write with this description, and its review."""
    text = _with_description(entry.source, description) or entry.source
    line = line_of(entry.source, "description:")
    change = Change(Status.REWORDED, [Quote(line, entry.description)], description)
    return Shortened(FileWrite(entry.item.real, entry.source, text), Report(count(entry.source), count(text), [change]))
