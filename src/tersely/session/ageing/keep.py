"""Which results have to stay whole, because the agent is likely to need their very words."""

from __future__ import annotations

from dataclasses import dataclass

from tersely.messages.tools import Kind
from tersely.session.ageing.facts import Facts

RECENT = 3  # results that always stay
_EDITED = 4  # a file that was edited within so many results is likely to be edited again
_VIEWED = 1  # and so is one that was read
_PER_RECALL = 4  # each time that the agent has had to recall a result, all three reach so much further back
_MOST_RECALLS = 6
_FAILURE = 30  # the latest failure stays for so many results, unless the same thing is run again
_NAMED = 0
_UNKNOWN = 10  # the result of an unknown tool, such as a subagent's report, may be prose that the agent works from


@dataclass(frozen=True)
class Review:
    old: list[int]  # the numbers of the results that may age
    superseded: set[int]  # of those that a later call has put out of date
    young: int  # of the first that is too young


def review(facts: list[Facts], replies: int, recalls: int, named: set[str]) -> Review:
    """`named` holds the files that the user or the model has just spoken of."""
    reach = _PER_RECALL * min(recalls, _MOST_RECALLS)
    young = max(len(facts) - RECENT - reach, 0)
    superseded = _superseded(facts)
    in_use = set(named) if _NAMED else set()
    in_use.update(*(fact.files for fact in facts[-_EDITED - reach :] if fact.edits))
    in_use.update(*(fact.files for fact in facts[-_VIEWED - reach :] if fact.views))
    latest = reversed(range(max(len(facts) - _FAILURE, 0), len(facts)))
    failure = next(
        (n for n in latest if n not in superseded and not facts[n].views and not facts[n].edits and facts[n].failed),
        None,
    )

    def stays(n: int) -> bool:
        fact = facts[n]
        if fact.lasting or fact.exchange.reply == replies or n == failure:  # the model has yet to read the last reply's
            return True
        if fact.exchange.tool.kind is Kind.OTHER:
            return n >= len(facts) - _UNKNOWN - reach
        return n not in superseded and (fact.views or fact.edits) and not fact.files.isdisjoint(in_use)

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
