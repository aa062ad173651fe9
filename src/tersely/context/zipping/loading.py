"""Check that hosts would load the rewritten files as intended, and reject each rewrite that they would not."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from tersely.context.fields import front_matter
from tersely.context.hosts import read_setup
from tersely.context.records import Setup
from tersely.context.zipping.audience import Audience
from tersely.context.zipping.destinations import with_links_moved
from tersely.context.zipping.documents import import_names
from tersely.context.zipping.index import merged_destinations, texts_with_index
from tersely.context.zipping.jobs import JobResult
from tersely.skills.files import normalise
from tersely.skills.history import FileWrite


def acceptable_texts(results: list[JobResult], audience: Audience) -> tuple[dict[JobResult, str], dict[Path, str]]:
    """Return the final texts that the hosts would load correctly, and the problem with each file that is rejected."""
    problems: dict[Path, str] = {}
    while True:  # a rejected file may have held the index of others, so start again after any rejection
        remaining = [result for result in results if result.job.file.path not in problems]
        texts = texts_with_index(remaining, audience)
        new_problems = _find_problems(texts, audience)
        if not new_problems:
            return texts, problems
        problems |= new_problems


def _find_problems(texts: dict[JobResult, str], audience: Audience) -> dict[Path, str]:
    """Return the problem with each new text that must be rejected, by its file's path.

    Each text is tried on top of those already accepted, since two that are harmless alone may do harm together.
    """
    problems = {}
    accepted: dict[JobResult, str] = {}
    setups = dict(audience.setups)  # what each host loads, given the accepted texts
    for result, text in texts.items():
        if text == result.job.source:
            continue
        file = result.job.file
        new_setups = _setups_with(accepted | {result: text}, audience)
        found = [_text_problem(result, text), _lost_import_problem(result, text, audience)]
        found += [_loading_problem(result, text, setups[host], new_setups[host]) for host in setups]
        problem = next(filter(None, found), None)
        if problem:
            problems[file.path] = problem
        else:
            accepted[result] = text
            setups = new_setups
    return problems


def _setups_with(texts: dict[JobResult, str], audience: Audience) -> dict[str, Setup]:
    """Return what each host would load if these texts, and the files that they move text to, were written."""
    planned = {result.job.file.path: text for result, text in texts.items()}
    planned |= {write.path: write.after for write in new_files(list(texts))}
    workspace = audience.workspace.with_planned(planned)
    return {host: read_setup(host, workspace) for host in audience.setups}


def _text_problem(result: JobResult, text: str) -> str | None:
    """Return how the rewrite changes the front matter or adds an import, or None if it does neither.

    An import counts even if its file is missing here, since a teammate may have that file.
    """
    old_text = normalise(result.job.source)
    new_text = normalise(text)
    if front_matter(new_text) != front_matter(old_text):
        return "its new text would change its front matter"
    old_imports = import_names(old_text)
    written_texts = [new_text, *(moved.text for moved in result.zipped.moved)]
    if any(import_names(written) - old_imports for written in written_texts):
        return "its new text would add an import"
    return None


def _lost_import_problem(result: JobResult, text: str, audience: Audience) -> str | None:
    """Return a problem if the rewrite lost an import that works, or else None.

    Another file's import of the same file doesn't make up for it, since teammates may not have that other file.
    """
    loaded_paths = {file.path for file in audience.files}
    for name in import_names(result.job.text) - import_names(normalise(text)):
        target = audience.workspace.resolve(name, result.job.file.path.parent)
        if Path(os.path.realpath(target)) in loaded_paths:
            return "its new text would switch off an import"
    return None


def _loading_problem(result: JobResult, text: str, before: Setup, after: Setup) -> str | None:
    """Return what is wrong with the change that this text makes to one host's set-up, or None if nothing is."""
    path = result.job.file.path
    loaded_before = before.always_loaded_files
    loaded_after = after.always_loaded_files

    # Hosts are strict about the spelling of an import: a bracket before it is enough to switch it off.
    may_stop_loading = {document.path for document in result.job.deferred_documents}
    may_stop_loading.add(path)  # hosts skip a file once all of its rules have left it
    if loaded_before.keys() - loaded_after.keys() - may_stop_loading:
        return "its new text would switch off an import"

    may_start_loading = {result.destinations[moved.name].path for moved in result.zipped.moved}
    may_start_loading.update(item.real_path for item in before.items if item.truncation)  # these may now fit
    if loaded_after.keys() - loaded_before.keys() - may_start_loading:
        return "its new text would make a host load another file"

    has_index = text != result.zipped.text
    if has_index and path in loaded_after and loaded_after[path].truncation:
        return "a host would still cut it short, and miss the index at its end"
    return None


def new_files(results: Sequence[JobResult]) -> list[FileWrite]:
    """Return the rules and skills to create. Each gets its front matter, then all the text that has moved to it."""
    texts_by_path: dict[Path, list[str]] = defaultdict(list)
    for result in results:
        source = result.job.file.path
        for moved in result.zipped.moved:
            target = result.destinations[moved.name].path
            text = with_links_moved(normalise(moved.text), source, target)
            would_fall_under_earlier_heading = texts_by_path[target] and not text.startswith("# ")
            if would_fall_under_earlier_heading:
                text = f"# From {source.name}\n\n{text}"
            texts_by_path[target].append(text)
    destinations = merged_destinations(results)
    return [
        FileWrite(path, before=None, after=destinations[path].front_matter + "\n".join(texts))
        for path, texts in texts_by_path.items()
    ]
