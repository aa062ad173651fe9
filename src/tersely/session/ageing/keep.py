"""Which results have to stay whole, because the agent is likely to need their very words."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import groupby

from tersely.session.ageing.facts import Facts


@dataclass(frozen=True)
class Reach:
    """For how many of the model's replies each reason to stay holds."""

    recent: int  # any result
    edited: int  # a file that was edited is likely to be edited again, so its views and edits stay
    viewed: int  # and one that was read, to be edited
    unknown: int  # an unknown tool's result, such as a subagent's report, may be prose that the agent works from
    failure: int  # the latest failure, unless the same thing has been run again


_AT_WORK = Reach(recent=2, edited=6, viewed=4, unknown=6, failure=20)
# People often return with something new.
_AFTER_PAUSE = Reach(recent=0, edited=2, viewed=2, unknown=2, failure=10)
# An agent that is held up in mid-turn goes on with the files that it has gathered, and would read them all again.
_PAUSED_AT_WORK = replace(_AFTER_PAUSE, edited=30, viewed=30)
_PER_RECALL = 2  # each time that the agent has had to recall a result, all reach so much further back
_MOST_RECALLS = 6


@dataclass(frozen=True)
class Review:
    old: list[int]  # the numbers of the results that may age
    superseded: set[int]  # of those that a later call has put out of date
    young: int  # of the first that is too young


def review(facts: list[Facts], replies: int, recalls: int, *, cold: bool, mid_turn: bool) -> Review:
    """Sort the results into those that stay and those that may age. `mid_turn` says that nobody has just spoken."""
    reach = _AT_WORK
    if cold:
        reach = _PAUSED_AT_WORK if mid_turn else _AFTER_PAUSE
    # A folded call is still in the caller's untouched history, but not in the one that we return. It counts in neither.
    standing = [n for n, fact in enumerate(facts) if not fact.exchange.folded]
    by_reply = [list(numbers) for _, numbers in groupby(standing, lambda n: facts[n].exchange.reply)]

    def last(count: int) -> list[int]:
        """The results of the last replies that called tools. Parallel calls count as one."""
        count += _PER_RECALL * min(recalls, _MOST_RECALLS)
        return [n for numbers in by_reply[max(len(by_reply) - count, 0) :] for n in numbers]

    superseded = _superseded(facts)
    in_use = {file for n in last(reach.edited) if facts[n].edits for file in facts[n].files}
    in_use |= {file for n in last(reach.viewed) if facts[n].views for file in facts[n].files}
    staying = {n for n in last(reach.unknown) if facts[n].may_be_prose}
    failures = (n for n in reversed(last(reach.failure)) if not facts[n].on_files and facts[n].failed)
    staying.add(next((n for n in failures if n not in superseded), -1))

    def stays(n: int) -> bool:
        fact = facts[n]
        unread = fact.exchange.reply == replies
        if unread or fact.lasting or n in staying:
            return True
        return fact.on_files and n not in superseded and not fact.files.isdisjoint(in_use)

    young = min(last(reach.recent), default=len(facts))
    return Review([n for n in range(young) if facts[n].exchange.whole and not stays(n)], superseded, young)


def _superseded(facts: list[Facts]) -> set[int]:
    """Calls that were made again, and views and edits of a file that was later read whole."""
    superseded = set()
    repeated: set[str] = set()
    read_whole: set[str] = set()
    for n in reversed(range(len(facts))):
        fact = facts[n]
        if fact.subject in repeated or fact.path in read_whole:
            superseded.add(n)
        if fact.replaces_earlier:
            repeated.add(fact.subject)
            if fact.whole_file:
                read_whole.add(fact.path)
    return superseded
