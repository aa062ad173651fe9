"""Find problems across a set-up's files, such as conflicting rules and dead links. They are reported, not fixed."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from tersely.context.disk import Workspace
from tersely.context.hosts import HOSTS
from tersely.context.hosts.reader import line_of
from tersely.context.records import Finding, Owner, Setup, SetupItem, Trouble
from tersely.skills.checks.pairs import find_notes
from tersely.skills.parse.contract import Contract
from tersely.skills.parse.links import MARKDOWN, links
from tersely.skills.report import NoteKind

_LONGEST_COMPARED = 200_000  # characters; a longer file is already reported as huge
_QUOTED = 80  # characters of a rule
_PATH_IN_CODE = re.compile(r"`(?:\./)?([\w.-]+(?:/[\w.-]+)+)/?`")  # two or more names with slashes, in backticks


def find_troubles(setup: Setup, others: Sequence[Setup], workspace: Workspace) -> list[Finding]:
    """Return one host's findings, the most serious first. `others` are the set-ups of the other hosts in use."""
    comparable_items = [item for item in setup.always_loaded_files.values() if _is_comparable(item)]
    found = [
        *setup.findings,
        *_repeats_and_conflicts(comparable_items, workspace),
        *_dead_paths(comparable_items, workspace),
        *_duplicate_files(setup, others, workspace),
    ]
    by_severity = list(Trouble)  # the enum is declared in that order
    unique = dict.fromkeys(found)
    return sorted(unique, key=lambda finding: by_severity.index(finding.kind))


def _is_comparable(item: SetupItem) -> bool:
    """Return whether the file is Markdown text, and small enough to compare with the others."""
    return item.path.suffix.lower() in MARKDOWN and len(item.text) <= _LONGEST_COMPARED and not item.is_binary


def _repeats_and_conflicts(items: list[SetupItem], workspace: Workspace) -> Iterator[Finding]:
    """Yield a finding for each rule that repeats or contradicts an earlier one in any of these files."""
    rules_by_file = {str(item.path): Contract(item.text) for item in items}
    for note in find_notes(rules_by_file):
        other = f"{workspace.display_path(Path(note.first.path))}:{note.first.line}"
        rule = _shorten(note.second.text)
        if note.kind is NoteKind.CONFLICT:
            kind = Trouble.CONFLICT
            message = f'"{rule}" contradicts {other}: {note.detail}'
        else:
            kind = Trouble.REPEAT
            message = f'"{rule}" is also at {other}, in {note.detail}'
        yield Finding(kind, Path(note.second.path), message, note.second.line)


def _shorten(rule: str) -> str:
    """Put the rule on one line, and truncate it if it is long."""
    line = " ".join(rule.split())
    return line if len(line) <= _QUOTED else line[: _QUOTED - len("...")] + "..."


def _dead_paths(items: list[SetupItem], workspace: Workspace) -> Iterator[Finding]:
    """Yield a finding for each link, and each path in backticks, that doesn't exist in the project."""
    for item in items:
        if item.scope.owner not in (Owner.PROJECT, Owner.LOCAL):
            continue  # the file serves many projects, so its paths need not exist in this one
        bases = (item.scope.folder, item.real_path.parent, workspace.root)
        for link in links(item.text):
            if link.path and not _exists_under(bases, link.path):
                yield Finding(Trouble.DEAD_PATH, item.path, f"{link.path} does not exist", link.line)
        for name in dict.fromkeys(_PATH_IN_CODE.findall(item.text)):
            if _is_missing_path(name, bases, workspace):
                yield Finding(Trouble.DEAD_PATH, item.path, f"{name} does not exist", line_of(item.text, name))


def _is_missing_path(name: str, bases: Sequence[Path], workspace: Workspace) -> bool:
    """Return whether a name with slashes is a path, and one that is nowhere in the project."""
    # "a/b" may be a branch, a package or a media type. Treat it as a path only if folder "a" exists.
    first_folder = name.partition("/")[0]
    is_path = any(os.path.isdir(base / first_folder) for base in bases)
    return is_path and not _exists_under(bases, name) and not workspace.tree.has_path_ending_in(name)


def _exists_under(bases: Sequence[Path], name: str) -> bool:
    return any(os.path.exists(base / name) for base in bases)


def _duplicate_files(setup: Setup, others: Sequence[Setup], workspace: Workspace) -> Iterator[Finding]:
    """Yield a finding for each file whose text another host loads from a different path."""
    for item, other_setup in product(setup.always_loaded_files.values(), others):
        other_host = HOSTS[other_setup.host].title
        for other_item in other_setup.always_loaded_files.values():
            has_same_text = other_item.text.strip() == item.text.strip()
            if other_item.path == item.path or not has_same_text:
                continue
            is_link = other_item.real_path == item.real_path
            how = "a link, so one edit changes both" if is_link else "a copy, which may drift"
            other_name = workspace.display_path(other_item.path)
            yield Finding(Trouble.TWO_NAMES, item.path, f"{other_host} loads the same text as {other_name}: {how}")
