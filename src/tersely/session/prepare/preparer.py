"""Holds a session's `History`, reloads it when it may be out of date, and gives a safe request after an error."""

from __future__ import annotations

from typing import Any

from tersely.messages.prices import prices_for
from tersely.session.prepare.history import History
from tersely.session.prepare.records import Options, Prepared
from tersely.session.prepare.request import without_thinking
from tersely.session.task import Task


class Preparer:
    def __init__(self) -> None:
        self._history: History | None = None
        self._has_sent_changes = False  # whether any request so far has differed from the caller's list

    def prepare(self, task: Task, messages: list[Any], options: Options) -> Prepared:
        """Return the request to send for these messages."""
        # A different task object means that it was reloaded, because another process has continued the session.
        if self._history is None or self._history.task is not task:
            self._history = History(task)
        prepared = self._history.prepare(messages, options)
        if prepared.changes:
            self._has_sent_changes = True
        return prepared

    def recover_from_fault(self, messages: list[Any], options: Options) -> Prepared:
        """Discard our state after an unexpected error, and return the caller's own messages as the request."""
        self._history = None
        if self._has_sent_changes and prices_for(options.model).binds_thinking:
            # The thinking was signed for our edited messages, so the provider would refuse it with the unedited ones.
            return without_thinking(messages)
        return Prepared(messages)
