"""Decides which tool results must not age, because the agent is likely to need their exact text.

Results are identified by their index in `facts`, which has one item for each tool call in the history, oldest first.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from tersely.session.ageing.facts import ExchangeFacts


@dataclass(frozen=True)
class KeepWindows:
    """For how many of the model's latest replies each kind of result is kept."""

    recent: int  # any result
    edited: int  # a file that was edited is likely to be edited again, so all views and edits of it are kept
    viewed: int  # likewise for a file that was read
    prose: int  # an unknown tool's result, such as a subagent's report, may be prose that the agent works from
    failure: int  # the latest failure, unless the same command has been run again

    def widened(self, replies: int) -> KeepWindows:
        """Return a copy with every window longer by this many replies."""
        return KeepWindows(
            recent=self.recent + replies,
            edited=self.edited + replies,
            viewed=self.viewed + replies,
            prose=self.prose + replies,
            failure=self.failure + replies,
        )


_WHILE_WORKING = KeepWindows(recent=2, edited=6, viewed=4, prose=6, failure=20)
# People often return with something new.
_AFTER_PAUSE = KeepWindows(recent=0, edited=2, viewed=2, prose=2, failure=10)
# An agent that is held up in mid-turn goes on with the files that it has gathered, and would read them all again.
_AFTER_PAUSE_MID_TURN = replace(_AFTER_PAUSE, edited=30, viewed=30)
_EXTRA_REPLIES_PER_RECALL = 2
_MAX_COUNTED_RECALLS = 6


@dataclass(frozen=True)
class Eligibility:
    may_age: list[int]  # the indexes of the results that may age
    superseded: set[int]  # the indexes of the results that a later call has made outdated
    first_recent: int  # from this index on, all results are too recent to age


def windows_for(recall_count: int, *, after_pause: bool, mid_turn: bool) -> KeepWindows:
    """Return how long results are kept. The more aged results the agent has had to recall, the longer that is.

    `mid_turn` means that the agent is continuing its work, rather than answering a new message from the user.
    """
    if not after_pause:
        windows = _WHILE_WORKING
    elif mid_turn:
        windows = _AFTER_PAUSE_MID_TURN
    else:
        windows = _AFTER_PAUSE
    return windows.widened(_EXTRA_REPLIES_PER_RECALL * min(recall_count, _MAX_COUNTED_RECALLS))


def find_eligible(facts: list[ExchangeFacts], newest_reply_number: int, windows: KeepWindows) -> Eligibility:
    """Find the results that may age: those that are old enough, and that the agent is no longer working with."""
    superseded = _superseded_indexes(facts)
    files_in_use = _files_in_use(facts, windows)
    still_needed = _recent_prose_and_failure(facts, windows, superseded)
    first_recent = min(_indexes_in_last_replies(facts, windows.recent), default=len(facts))
    may_age = []
    for index, fact in enumerate(facts[:first_recent]):
        is_unread = fact.exchange.reply_number == newest_reply_number
        if fact.exchange.is_aged or is_unread or fact.never_ages or index in still_needed:
            continue
        concerns_file_in_use = fact.views_or_edits_file and not fact.file_names.isdisjoint(files_in_use)
        if concerns_file_in_use and index not in superseded:
            continue
        may_age.append(index)
    return Eligibility(may_age, superseded, first_recent)


def _indexes_in_last_replies(facts: list[ExchangeFacts], reply_count: int) -> list[int]:
    """Return the indexes of the tool calls in the model's last `reply_count` replies that made any, newest first."""
    indexes = []
    replies_seen = 0
    current_reply = None
    for index in reversed(range(len(facts))):
        exchange = facts[index].exchange
        if exchange.is_folded:
            continue  # its call is no longer sent, so it mustn't count even if the caller's own list still has it
        if exchange.reply_number != current_reply:
            current_reply = exchange.reply_number
            replies_seen += 1
        if replies_seen > reply_count:
            break
        indexes.append(index)
    return indexes


def _files_in_use(facts: list[ExchangeFacts], windows: KeepWindows) -> set[str]:
    """Return the names of the files that the agent has recently edited or viewed."""
    file_names: set[str] = set()
    for index in _indexes_in_last_replies(facts, windows.edited):
        if facts[index].edits_file:
            file_names |= facts[index].file_names
    for index in _indexes_in_last_replies(facts, windows.viewed):
        if facts[index].views_file:
            file_names |= facts[index].file_names
    return file_names


def _recent_prose_and_failure(facts: list[ExchangeFacts], windows: KeepWindows, superseded: set[int]) -> set[int]:
    """Return the indexes of recent results that may be prose, and of the latest failed run that wasn't repeated."""
    indexes = {index for index in _indexes_in_last_replies(facts, windows.prose) if facts[index].may_be_prose}
    for index in _indexes_in_last_replies(facts, windows.failure):  # newest first
        is_failed_run = not facts[index].views_or_edits_file and facts[index].has_failed
        if is_failed_run and index not in superseded:
            indexes.add(index)
            break
    return indexes


def _superseded_indexes(facts: list[ExchangeFacts]) -> set[int]:
    """Return the indexes of outdated results: the same call was made again later, or its file was later read whole."""
    superseded = set()
    called_later: set[str | None] = set()  # the repeat keys of the calls seen so far, walking from newest to oldest
    read_whole_later: set[str | None] = set()  # the paths that those calls read in full
    for index in reversed(range(len(facts))):
        fact = facts[index]
        if fact.repeat_key in called_later or fact.single_path in read_whole_later:
            superseded.add(index)
        if fact.supersedes_earlier:
            called_later.add(fact.repeat_key)
            if fact.reads_whole_file:
                read_whole_later.add(fact.single_path)
    return superseded
