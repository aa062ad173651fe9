"""What is wrong across a set-up's files. It is only reported."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from tersely.context.disk import Place
from tersely.context.hosts import HOSTS
from tersely.context.hosts.reader import line_of
from tersely.context.records import Finding, Item, Owner, Setup, Trouble
from tersely.skills.checks.pairs import find_notes
from tersely.skills.parse.contract import Contract
from tersely.skills.parse.links import MARKDOWN, links
from tersely.skills.report import NoteKind

_LONGEST_COMPARED = 200_000  # characters; a longer file is already reported as huge
_QUOTED = 80  # characters of a rule
_PATH_IN_CODE = re.compile(r"`(?:\./)?([\w.-]+(?:/[\w.-]+)+)/?`")  # two or more names with slashes, in backticks


def find_troubles(setup: Setup, others: Sequence[Setup], place: Place) -> list[Finding]:
    """The findings for one host. `others` are the set-ups of the other hosts that are in use."""
    prose = [item for item in setup.always_read.values() if _is_prose(item)]
    found = [
        *setup.findings,
        *_repeats_and_conflicts(prose, place),
        *_dead_paths(prose, place),
        *_two_names(setup, others, place),
    ]
    kinds = list(Trouble)  # the gravest first
    return sorted(dict.fromkeys(found), key=lambda finding: kinds.index(finding.kind))


def _is_prose(item: Item) -> bool:
    """Whether the file is Markdown text of a size that can be compared with others."""
    return item.path.suffix.lower() in MARKDOWN and len(item.text) <= _LONGEST_COMPARED and "\0" not in item.text


def _repeats_and_conflicts(items: list[Item], place: Place) -> Iterator[Finding]:
    """A finding for each rule that repeats or contradicts an earlier one, in any of these files."""
    for note in find_notes({str(item.path): Contract(item.text) for item in items}):
        other = f"{place.shown(Path(note.first.path))}:{note.first.line}"
        rule = _shortened(note.second.text)
        if note.kind is NoteKind.CONFLICT:
            kind = Trouble.CONFLICT
            message = f'"{rule}" contradicts {other}: {note.detail}'
        else:
            kind = Trouble.REPEAT
            message = f'"{rule}" is also at {other}, in {note.detail}'
        yield Finding(kind, Path(note.second.path), message, note.second.line)


def _shortened(rule: str) -> str:
    """The rule on one line, cut short if it is long."""
    line = " ".join(rule.split())
    return line if len(line) <= _QUOTED else line[: _QUOTED - len("...")] + "..."


def _dead_paths(items: list[Item], place: Place) -> Iterator[Finding]:
    """A finding for each link, and each path in backticks, that leads nowhere in the project."""
    for item in items:
        if item.scope.owner not in (Owner.PROJECT, Owner.LOCAL):
            continue  # its paths are those of any project
        bases = (item.scope.folder, item.real.parent, place.root)
        for link in links(item.text):
            if link.path and not _exists_under(bases, link.path):
                yield Finding(Trouble.DEAD_PATH, item.path, f"{link.path} does not exist", link.line)
        for name in dict.fromkeys(_PATH_IN_CODE.findall(item.text)):
            # Without a first folder that exists, it may be a branch, a package or a media type.
            first_folder = name.partition("/")[0]
            is_path = any(os.path.isdir(base / first_folder) for base in bases)
            if is_path and not _exists_under(bases, name) and not place.tree.has_ending(name):
                yield Finding(Trouble.DEAD_PATH, item.path, f"{name} does not exist", line_of(item.text, name))


def _exists_under(bases: Sequence[Path], name: str) -> bool:
    return any(os.path.exists(base / name) for base in bases)


def _two_names(setup: Setup, others: Sequence[Setup], place: Place) -> Iterator[Finding]:
    """A finding for each file whose text another host loads from another path."""
    for item, other in product(setup.always_read.values(), others):
        for twin in other.always_read.values():
            if twin.path != item.path and twin.text.strip() == item.text.strip():
                how = "a link, so one edit changes both" if twin.real == item.real else "a copy, which may drift"
                message = f"{HOSTS[other.host].title} loads the same text as {place.shown(twin.path)}: {how}"
                yield Finding(Trouble.TWO_NAMES, item.path, message)
