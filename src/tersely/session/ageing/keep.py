"""Which results have to stay whole, because the agent is likely to need their very words.

A result's number is its index among the history's exchanges.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import groupby, islice

from tersely.session.ageing.facts import Facts


@dataclass(frozen=True)
class Reach:
    """For how many of the model's replies each reason to stay holds."""

    recent: int  # any result
    edited: int  # a file that was edited is likely to be edited again, so its views and edits stay
    viewed: int  # and one that was read, to be edited
    prose: int  # an unknown tool's result, such as a subagent's report, may be prose that the agent works from
    failure: int  # the latest failure, unless the same thing has been run again

    def extended(self, by: int) -> Reach:
        """The same reasons, each reaching so many replies further back."""
        return Reach(self.recent + by, self.edited + by, self.viewed + by, self.prose + by, self.failure + by)


_AT_WORK = Reach(recent=2, edited=6, viewed=4, prose=6, failure=20)
# People often return with something new.
_AFTER_PAUSE = Reach(recent=0, edited=2, viewed=2, prose=2, failure=10)
# An agent that is held up in mid-turn goes on with the files that it has gathered, and would read them all again.
_PAUSED_AT_WORK = replace(_AFTER_PAUSE, edited=30, viewed=30)
_PER_RECALL = 2  # each time that the agent has had to recall a result, all reach so much further back
_MOST_RECALLS = 6


@dataclass(frozen=True)
class Review:
    old: list[int]  # the numbers of the results that may age
    superseded: set[int]  # of those that a later call has put out of date
    young: int  # of the first that is too young


def reach_for(recalls: int, *, cold: bool, mid_turn: bool) -> Reach:
    """How far back the reasons to stay reach now. `mid_turn` says that nobody has just spoken."""
    reach = _AT_WORK
    if cold:
        reach = _PAUSED_AT_WORK if mid_turn else _AFTER_PAUSE
    return reach.extended(_PER_RECALL * min(recalls, _MOST_RECALLS))


def review(facts: list[Facts], newest_reply: int, reach: Reach) -> Review:
    """Sort the results into those that stay and those that may age."""
    superseded = _superseded(facts)
    files_in_use = _files_in_use(facts, reach)
    worked_from = _worked_from(facts, reach, superseded)
    young = min(_latest(facts, reach.recent), default=len(facts))
    old = []
    for number, fact in enumerate(facts[:young]):
        is_unread = fact.exchange.reply == newest_reply
        if not fact.exchange.whole or is_unread or fact.lasting or number in worked_from:
            continue
        is_on_file_in_use = fact.on_files and not fact.files.isdisjoint(files_in_use)
        if number in superseded or not is_on_file_in_use:
            old.append(number)
    return Review(old, superseded, young)


def _latest(facts: list[Facts], replies: int) -> list[int]:
    """The numbers of the results of the last so many replies that called tools, the newest first."""
    # A folded call is still in the caller's untouched history, but not in the one that we return. It counts in neither.
    standing = (number for number in reversed(range(len(facts))) if not facts[number].exchange.folded)
    by_reply = groupby(standing, key=lambda number: facts[number].exchange.reply)
    numbers: list[int] = []
    for _, parallel_calls in islice(by_reply, replies):
        numbers += parallel_calls
    return numbers


def _files_in_use(facts: list[Facts], reach: Reach) -> set[str]:
    """The names of the files that the agent has lately edited or viewed."""
    files: set[str] = set()
    for number in _latest(facts, reach.edited):
        if facts[number].edits:
            files |= facts[number].files
    for number in _latest(facts, reach.viewed):
        if facts[number].views:
            files |= facts[number].files
    return files


def _worked_from(facts: list[Facts], reach: Reach, superseded: set[int]) -> set[int]:
    """The numbers of the results that the agent may be working from: recent prose, and the latest failure of a run."""
    numbers = {number for number in _latest(facts, reach.prose) if facts[number].may_be_prose}
    for number in _latest(facts, reach.failure):
        if not facts[number].on_files and facts[number].failed and number not in superseded:
            numbers.add(number)
            break
    return numbers


def _superseded(facts: list[Facts]) -> set[int]:
    """The numbers of the calls that were made again, and of views and edits of a file that was later read whole."""
    superseded = set()
    repeated: set[str] = set()
    read_whole: set[str] = set()
    for number in reversed(range(len(facts))):
        fact = facts[number]
        if fact.subject in repeated or fact.path in read_whole:
            superseded.add(number)
        if fact.replaces_earlier:
            repeated.add(fact.subject)
            if fact.whole_file:
                read_whole.add(fact.path)
    return superseded
