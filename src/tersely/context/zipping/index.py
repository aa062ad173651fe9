"""The always-loaded lines that send an agent to what has moved.

A host loads a rule by path only when a file is read. The index covers the rest: plans, new files and commands.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tersely.context.hosts import HOSTS
from tersely.context.zipping.audience import Audience, Loaded
from tersely.context.zipping.destinations import Destination, Form, may_move
from tersely.context.zipping.jobs import Done
from tersely.skills.files import like, normalise

_HEADING = "# On demand"  # of the top level, so that no earlier heading limits it
_LEAD_IN = "Unless already loaded, read each file before you plan, create, edit or run what it covers:"


@dataclass
class _Index:
    shown: dict[Path, str] = field(default_factory=dict)  # a line for each destination
    hidden: dict[Path, str] = field(default_factory=dict)  # those that only a host which nobody uses here would need

    def lines(self) -> list[str]:
        """The index as Markdown. The hidden part is a comment, which costs nothing where the host drops it."""
        lines = ["", _HEADING, "", _LEAD_IN, *self.shown.values()] if self.shown else []
        hidden = [line for path, line in self.hidden.items() if path not in self.shown]
        if hidden:
            lines += ["", "<!--", _LEAD_IN, *hidden, "-->"]
        return lines


def merged_destinations(results: Sequence[Done]) -> dict[Path, Destination]:
    """Each file that is now loaded on demand, with a trigger as wide as all that fill it need."""
    merged: dict[Path, Destination] = {}
    for done in results:
        for destination in done.on_demand:
            earlier = merged.get(destination.path, destination)
            merged[destination.path] = earlier.widened(destination.globs, destination.occasions)
    return merged


def texts_with_index(results: Sequence[Done], audience: Audience) -> dict[Done, str]:
    """The final text of each file. Files that are always loaded together share one index."""
    merged = merged_destinations(results)
    indexes = {done: _Index() for done in results}
    for done in results:
        index = indexes[_home_of_index(done, results, audience)]
        for destination in done.on_demand:
            name = Path(audience.place.shown(destination.path)).as_posix()
            line = f"- `{name}`: {merged[destination.path].description}"
            if _needs_shown_line(done.job.file, destination):
                index.shown[destination.path] = line
            elif not done.job.file.views.keys() <= destination.hosts:
                index.hidden[destination.path] = line
    return {done: _final_text(done, indexes[done], audience) for done in results}


def _home_of_index(done: Done, results: Sequence[Done], audience: Audience) -> Done:
    """The first file of the same owner that is loaded whenever this one is, or else this one."""
    file = done.job.file
    for other in results:
        holder = other.job.file
        is_peer = holder.item.scope == file.item.scope and may_move(holder, audience.place)
        if other is done or (is_peer and audience.is_always_beside(holder, file)):
            return other
    return done


def _needs_shown_line(file: Loaded, destination: Destination) -> bool:
    """Whether a host in use needs the line. Only a skill can do without, where all of them list it."""
    if destination.form is not Form.SKILL or not file.readers <= destination.hosts:
        return True
    others_load_it = not file.views.keys() <= destination.hosts
    comment_is_free = any(HOSTS[name].instructions.drops_comments for name in file.readers)
    return others_load_it and not comment_is_free


def _final_text(done: Done, index: _Index, audience: Audience) -> str:
    """The file's new text and its index. An emptied file says in a comment where its rules are."""
    text = normalise(done.zipped.text).rstrip("\n")
    lines = index.lines()
    if text.strip() and not lines:
        return done.zipped.text
    if not lines:
        names = [Path(audience.place.shown(each.path)).as_posix() for each in done.on_demand]
        lines = [f"<!-- These rules are now in {', '.join(names) or 'the other instruction files'}. -->"]
    return like(done.job.source, "\n".join([text, *lines, ""]).lstrip("\n"))
