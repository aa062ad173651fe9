"""Keeps a session's history for as long as it can be trusted, and has a safe answer for when it can't."""

from __future__ import annotations

from typing import Any

from tersely.messages.prices import prices_for
from tersely.session.prepare import request
from tersely.session.prepare.history import History
from tersely.session.prepare.records import Options, Prepared
from tersely.session.task import Task


class Preparer:
    def __init__(self) -> None:
        self._history: History | None = None
        self._has_changed = False  # whether the provider has been sent text that the caller's list may lack

    def prepare(self, task: Task, messages: list[Any], options: Options) -> Prepared:
        """The request to send, made by the task's history. That is loaded anew if the task was."""
        if self._history is None or self._history.task is not task:  # another process has gone on with it
            self._history = History(task)
        prepared = self._history.prepare(messages, options)
        self._has_changed |= bool(prepared.changes)
        return prepared

    def after_fault(self, messages: list[Any], options: Options) -> Prepared:
        """The caller's own messages, less any thinking that may be bound to what we sent in their place."""
        self._history = None
        if self._has_changed and prices_for(options.model).binds_thinking:
            return request.without_thinking(messages)
        return Prepared(messages)
