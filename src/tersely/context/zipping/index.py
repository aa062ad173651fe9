"""The index: a few always-loaded lines that tell an agent which file to read for the text that has moved.

A host loads a rule with globs only when a matching file is read. The index covers the other cases: plans, new files and
commands.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tersely.context.hosts import HOSTS
from tersely.context.records import Owner
from tersely.context.zipping.audience import Audience, LoadedFile
from tersely.context.zipping.destinations import Destination, Form, may_move
from tersely.context.zipping.jobs import JobResult
from tersely.skills.files import normalise, with_line_endings_of
from tersely.skills.parse.scan import Kind, scan

_HEADING = "# On demand"  # of the top level, so that no earlier heading limits it
_LEAD_IN = "Unless already loaded, read each file before you plan, create, edit or run what it covers:"


@dataclass
class _Index:
    """The lines of one file's index, by the path of the file that each points to."""

    visible: dict[Path, str] = field(default_factory=dict)
    commented: dict[Path, str] = field(default_factory=dict)  # needed only by hosts that are not in use here
    moved_to: list[Path] = field(default_factory=list)  # the files that now hold parts of the text

    def lines(self, earlier_index: str) -> list[str]:
        """Return the index as lines of Markdown, merged with the text of an earlier index, which may be empty.

        The part in a comment is free with hosts that drop comments.
        """
        lines = []
        if earlier_index or self.visible or self.moved_to:
            lines += ["", *self._heading_and_list(earlier_index or _HEADING).split("\n")]
        if self.moved_to and self._upkeep_line() not in lines:
            lines += ["", self._upkeep_line()]
        only_commented = [line for path, line in self.commented.items() if path not in self.visible]
        if only_commented:
            lines += ["", "<!--", _LEAD_IN, *only_commented, "-->"]
        return lines

    def _heading_and_list(self, section: str) -> str:
        """Return the section's text with the visible lines added to its list, or in a new list if it has none."""
        if not self.visible:
            return section
        list_start = f"\n\n{_LEAD_IN}\n"  # in a comment, no blank line comes before the lead-in
        new_list = list_start + "\n".join(self.visible.values())
        if list_start in section:
            return section.replace(list_start, new_list + "\n", 1)
        return section + new_list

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
            line = _index_line(merged[destination.path], file, audience)
            if destination.form is not Form.DOCUMENT and destination.path not in index.moved_to:
                index.moved_to.append(destination.path)
            if _needs_visible_line(file, destination):
                index.visible[destination.path] = line
            elif not _is_listed_by_all(destination, file.items_by_host):
                index.commented[destination.path] = line
    return {result: _final_text(result, indexes[result], audience) for result in results}


def ends_in_open_block(text: str) -> bool:
    """Return whether an index after this text would become part of a comment or code block that is never closed."""
    with_heading = f"{normalise(text)}\n\n{_HEADING}\n"
    return scan(with_heading).blocks[-1].kind is not Kind.HEADING


def _result_to_hold_index(result: JobResult, results: Sequence[JobResult], audience: Audience) -> JobResult:
    """Choose the file that gets this result's index lines: an earlier one that is always loaded with it, or itself."""
    file = result.job.file
    earlier_results = results[: results.index(result)]
    for earlier in earlier_results:
        candidate = earlier.job.file
        can_hold_index = candidate.item.scope == file.item.scope and may_move(candidate, audience.workspace)
        has_same_readers = audience.git.may_copy(file.path, candidate.path)  # index lines can reveal private text
        if can_hold_index and has_same_readers and audience.is_always_loaded_with(candidate, file):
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


def _index_line(destination: Destination, file: LoadedFile, audience: Audience) -> str:
    """Return the line of `file`'s index that names the destination, and says when to read it."""
    workspace = audience.workspace
    place = f"`{_name_in_index(destination, file, audience)}`"
    if file.item.scope.owner is not Owner.USER and workspace.folder != workspace.root:
        # An agent that starts higher up reads this line too, and must know where the path starts.
        place += f" in `{workspace.folder.relative_to(workspace.root).as_posix()}/`"
    return f"- {place}: {destination.description}"


def _name_in_index(destination: Destination, file: LoadedFile, audience: Audience) -> str:
    """Return the destination's path as `file` names it, with forward slashes on every platform."""
    if file.item.scope.owner is Owner.USER:  # it is loaded in every project
        return Path(audience.workspace.path_from_home(destination.path)).as_posix()
    return Path(audience.workspace.display_path(destination.path)).as_posix()


def _final_text(result: JobResult, index: _Index, audience: Audience) -> str:
    """Return the file's new text followed by its index. A file that would be empty gets a comment instead."""
    text = normalise(result.zipped.text)
    if index.visible or index.commented or index.moved_to:
        earlier_index = _earlier_index(text)
        return _with_lines_appended(result, text.removesuffix(earlier_index), index.lines(earlier_index.rstrip("\n")))
    if not text.strip():
        names = ", ".join(_name_in_index(moved_to, result.job.file, audience) for moved_to in result.on_demand_files)
        comment = f"<!-- These rules are now in {names or 'the other instruction files'}. -->"
        return _with_lines_appended(result, text, [comment])
    return result.zipped.text


def _earlier_index(text: str) -> str:
    """Return the text's last section if it is the index from an earlier run, or else an empty string."""
    document = scan(text)
    headings = [block for block in document.blocks if block.kind is Kind.HEADING]
    if not headings or document.lines[headings[-1].start] != _HEADING:
        return ""
    return text.split("\n", headings[-1].start)[-1]


def _with_lines_appended(result: JobResult, body: str, lines: list[str]) -> str:
    """Return the body with these lines at its end, in the line endings of the result's file."""
    text = "\n".join([body.rstrip("\n"), *lines]) + "\n"
    text = text.lstrip("\n")  # an empty body leaves blank lines at the start
    return with_line_endings_of(result.job.source, text)
