"""Check that hosts would load the rewritten files as intended, and reject each rewrite that they would not."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from tersely.context.fields import front_matter
from tersely.context.hosts.reader import looks_like_a_file
from tersely.context.records import Setup
from tersely.context.zipping.audience import Audience, LoadedFile
from tersely.context.zipping.destinations import Destination, Form, with_links_moved
from tersely.context.zipping.documents import import_names
from tersely.context.zipping.index import ends_in_open_block, merged_destinations, texts_with_index
from tersely.context.zipping.jobs import JobResult
from tersely.skills.files import normalise
from tersely.skills.history import FileWrite

Texts = dict[JobResult, str]  # each file's final text
_UNDECODED_BYTE = re.compile(r"[\udc80-\udcff]")  # as Python keeps it in a file's name


def acceptable_texts(results: list[JobResult], audience: Audience) -> tuple[Texts, dict[Path, str]]:
    """Return the final texts that the hosts would load correctly, and the problem with each file that is rejected."""
    problems: dict[Path, str] = {}
    while True:  # a rejected file may have held the index of others, so start again after any rejection
        remaining = [result for result in results if result.job.file.path not in problems]
        texts = texts_with_index(remaining, audience)
        changed = {result: text for result, text in texts.items() if text != result.job.source}
        new_problems = _text_problems(changed, audience) or _loading_problems(changed, {}, audience)
        if not new_problems:
            return texts, problems
        problems |= new_problems


def _text_problems(texts: Texts, audience: Audience) -> dict[Path, str]:
    """Return the problem with each text that shows one by itself, by its file's path."""
    problems = {result.job.file.path: _text_problem(result, text, audience) for result, text in texts.items()}
    return {path: problem for path, problem in problems.items() if problem}


def _text_problem(result: JobResult, text: str, audience: Audience) -> str | None:
    """Return what is wrong with a file's final text whichever host loads it, or None if nothing is."""
    if front_matter(normalise(text)) != front_matter(normalise(result.job.source)):
        return "its new text would change its front matter"
    if text != result.zipped.text and ends_in_open_block(result.zipped.text):
        return "it ends in a comment or code block that is never closed, and that would hide its index"
    if _UNDECODED_BYTE.search(text):
        return "it would have to name a path that is not UTF-8"
    return _import_problem(result, normalise(text), audience)


def _import_problem(result: JobResult, new_text: str, audience: Audience) -> str | None:
    """Return how the rewrite changes the imports, or None if it doesn't.

    An import counts even if its file is missing here, since a teammate may have that file.
    """
    old_imports = import_names(normalise(result.job.source))
    written_texts = [new_text, *(normalise(moved.text) for moved in result.zipped.moved)]
    if any(import_names(written) - old_imports for written in written_texts):
        return "its new text would add an import"
    for name in import_names(result.job.text) - import_names(new_text):
        target = audience.workspace.resolve(name, result.job.file.path.parent)
        if looks_like_a_file(name) or os.path.isfile(target):
            return "its new text would switch off an import"
    return None


def _loading_problems(texts: Texts, accepted: Texts, audience: Audience) -> dict[Path, str]:
    """Return the problem with each text that can't be written on top of the accepted ones, by its file's path.

    Two texts that are harmless alone may do harm together, so all are tried at once. If that fails, each half is.
    """
    problem = next(_setup_problems(accepted | texts, audience), None) if texts else None
    if not problem:
        return {}
    results = list(texts)
    if len(results) == 1:
        return {results[0].job.file.path: problem}
    middle = len(results) // 2
    first_half = {result: texts[result] for result in results[:middle]}
    second_half = {result: texts[result] for result in results[middle:]}
    problems = _loading_problems(first_half, accepted, audience)
    passed = {result: text for result, text in first_half.items() if result.job.file.path not in problems}
    return problems | _loading_problems(second_half, accepted | passed, audience)


def _setup_problems(texts: Texts, audience: Audience) -> Iterator[str]:
    """Yield what would be wrong with any host's set-up, here or in a fresh clone, if these texts were written."""
    planned = {result.job.file.path: text for result, text in texts.items()}
    planned |= {write.path: write.after for write in new_files(list(texts))}
    setups = audience.setups_with(planned)
    clone_setups = audience.clone_setups_with(planned)
    for host in setups:
        here = (audience.setups[host], setups[host])
        in_clone = (audience.clone_setups[host], clone_setups[host])
        for before, after in (here, in_clone):
            yield from _unplanned_changes(texts, before, after)
            yield from _harmful_cuts(texts, before, after)
    yield from _unreachable_files(texts, setups, audience)


def _unplanned_changes(texts: Texts, before: Setup, after: Setup) -> Iterator[str]:
    """Yield a problem if one host would drop or add an always-loaded file, and these texts don't intend that."""
    on_demand_files = merged_destinations(list(texts)).keys()
    dropped = before.always_loaded_files.keys() - after.always_loaded_files.keys() - on_demand_files
    added = after.always_loaded_files.keys() - before.always_loaded_files.keys() - on_demand_files

    # A file whose rules have all left it is no longer sent, but the host still finds it.
    may_be_emptied = {result.job.file.path for result in texts} & after.files.keys()
    if dropped - may_be_emptied:  # hosts are strict: a bracket before an import is enough to switch it off
        yield "its new text would switch off an import"
    if added - _cut_files(before):  # what was cut may now fit
        yield "its new text would make a host load another file"


def _harmful_cuts(texts: Texts, before: Setup, after: Setup) -> Iterator[str]:
    """Yield a problem if one host would cut a file that it loaded whole, or one that ends in a new index."""
    if _cut_files(after) - _cut_files(before):
        yield "a host would have no room for all of its new text, or for its new skill's description"
    with_index = {result.job.file.path for result, text in texts.items() if text != result.zipped.text}
    if _cut_files(after) & with_index:
        yield "a host would still cut it short, and miss the index at its end"


def _cut_files(setup: Setup) -> set[Path]:
    return {item.real_path for item in setup.items if item.truncation}


def _unreachable_files(texts: Texts, setups: Mapping[str, Setup], audience: Audience) -> Iterator[str]:
    """Yield a problem for each new rule or skill that a host in use should find, but that its settings hide."""
    for result in texts:
        for destination in result.on_demand_files:
            hosts = _hosts_that_must_offer(destination, result.job.file)
            if not all(_is_offered(destination, setups[host]) for host in hosts):
                yield f"a host's settings would hide {audience.workspace.display_path(destination.path)}"


def _hosts_that_must_offer(destination: Destination, source: LoadedFile) -> frozenset[str]:
    """Return the hosts in use that are meant to find the new file by themselves. The index sends others to it."""
    if destination.form is Form.RULE:
        return source.active_hosts
    if destination.form is Form.SKILL:
        return source.active_hosts & destination.hosts
    return frozenset()


def _is_offered(destination: Destination, setup: Setup) -> bool:
    """Return whether the host finds the file, and in the case of a skill also lists it for the agent."""
    item = setup.files.get(Path(os.path.realpath(destination.path)))
    if item is None:
        return False
    return destination.form is not Form.SKILL or bool(item.sent_text)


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
