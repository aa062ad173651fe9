"""The index: a few always-loaded lines that tell an agent which file to read for the text that has moved.

A host loads a rule with globs only when a matching file is read. The index covers the other cases: plans, new files and
commands.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tersely.context.hosts import HOSTS
from tersely.context.zipping.audience import Audience, LoadedFile
from tersely.context.zipping.destinations import Destination, Form, may_move
from tersely.context.zipping.jobs import JobResult
from tersely.skills.files import normalise, with_line_endings_of

_HEADING = "# On demand"  # of the top level, so that no earlier heading limits it
_LEAD_IN = "Unless already loaded, read each file before you plan, create, edit or run what it covers:"


@dataclass
class _Index:
    """The lines of one file's index, by the path of the file that each points to."""

    visible: dict[Path, str] = field(default_factory=dict)
    commented: dict[Path, str] = field(default_factory=dict)  # needed only by hosts that are not in use here
    moved_to: list[Path] = field(default_factory=list)  # the files that now hold parts of the text

    def lines(self) -> list[str]:
        """Return the index as lines of Markdown. The part in a comment is free with hosts that drop comments."""
        lines = []
        if self.visible or self.moved_to:
            lines += ["", _HEADING]
        if self.visible:
            lines += ["", _LEAD_IN, *self.visible.values()]
        if self.moved_to:
            lines += ["", self._upkeep_line()]
        only_commented = [line for path, line in self.commented.items() if path not in self.visible]
        if only_commented:
            lines += ["", "<!--", _LEAD_IN, *only_commented, "-->"]
        return lines

    def _upkeep_line(self) -> str:
        """Return the sentence that extends a rule such as "keep this document up to date" to the text that moved."""
        places = []
        if any(path in self.visible for path in self.moved_to):
            places.append("those files")
        unlisted_skills = [path.parent.name for path in self.moved_to if path not in self.visible]
        if unlisted_skills:
            noun = "skills" if len(unlisted_skills) > 1 else "skill"
            places.append(f"the {noun} {', '.join(unlisted_skills)}")
        return f"When updating these instructions, include {' and '.join(places)}."


def merged_destinations(results: Sequence[JobResult]) -> dict[Path, Destination]:
    """Return each on-demand file by its path. If several files moved text to it, their triggers are combined."""
    merged: dict[Path, Destination] = {}
    for result in results:
        for destination in result.on_demand_files:
            earlier = merged.get(destination.path, destination)
            merged[destination.path] = earlier.widened(destination.globs, destination.occasions)
    return merged


def texts_with_index(results: Sequence[JobResult], audience: Audience) -> dict[JobResult, str]:
    """Return each file's final text, with its index at the end. Files that are always loaded together share one."""
    merged = merged_destinations(results)
    indexes = {result: _Index() for result in results}
    for result in results:
        file = result.job.file
        index = indexes[_result_to_hold_index(result, results, audience)]
        for destination in result.on_demand_files:
            line = f"- `{_name_in_index(destination, audience)}`: {merged[destination.path].description}"
            if destination.form is not Form.DOCUMENT and destination.path not in index.moved_to:
                index.moved_to.append(destination.path)
            if _needs_visible_line(file, destination):
                index.visible[destination.path] = line
            elif not _is_listed_by_all(destination, file.items_by_host):
                index.commented[destination.path] = line
    return {result: _final_text(result, indexes[result], audience) for result in results}


def _result_to_hold_index(result: JobResult, results: Sequence[JobResult], audience: Audience) -> JobResult:
    """Choose the file that gets this result's index lines: an earlier one that is always loaded with it, or itself."""
    file = result.job.file
    earlier_results = results[: results.index(result)]
    for earlier in earlier_results:
        candidate = earlier.job.file
        can_hold_index = candidate.item.scope == file.item.scope and may_move(candidate, audience.workspace)
        if can_hold_index and audience.is_always_loaded_with(candidate, file):
            return earlier
    return result


def _needs_visible_line(file: LoadedFile, destination: Destination) -> bool:
    """Return whether the destination's index line must be ordinary text, rather than a comment or absent."""
    if destination.form is not Form.SKILL or not _is_listed_by_all(destination, file.active_hosts):
        return True
    # The hosts in use find the skill by themselves. Others may not, and a comment is only cheaper if it is dropped.
    other_hosts_need_line = not _is_listed_by_all(destination, file.items_by_host)
    comments_are_dropped = any(HOSTS[host].instructions.drops_comments for host in file.active_hosts)
    return other_hosts_need_line and not comments_are_dropped


def _is_listed_by_all(skill: Destination, hosts: Iterable[str]) -> bool:
    """Return whether all these hosts offer the skill to the agent by themselves."""
    return skill.hosts.issuperset(hosts)


def _name_in_index(destination: Destination, audience: Audience) -> str:
    """Return the destination's path as the user sees it, with forward slashes on every platform."""
    return Path(audience.workspace.display_path(destination.path)).as_posix()


def _final_text(result: JobResult, index: _Index, audience: Audience) -> str:
    """Return the file's new text followed by its index. A file that would be empty gets a comment instead."""
    index_lines = index.lines()
    is_emptied = not normalise(result.zipped.text).strip()
    if index_lines:
        return _with_lines_appended(result, index_lines)
    if is_emptied:
        names = ", ".join(_name_in_index(destination, audience) for destination in result.on_demand_files)
        comment = f"<!-- These rules are now in {names or 'the other instruction files'}. -->"
        return _with_lines_appended(result, [comment])
    return result.zipped.text


def _with_lines_appended(result: JobResult, lines: list[str]) -> str:
    """Return the file's new text with these lines at its end."""
    body = normalise(result.zipped.text).rstrip("\n")
    text = "\n".join([body, *lines]) + "\n"
    text = text.lstrip("\n")  # an empty body leaves blank lines at the start
    return with_line_endings_of(result.job.source, text)
