"""An exchange is a tool call with its result. A revision is one version of the text that is sent for that result."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Container
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from tersely.messages import tools
from tersely.messages.parts import Call, Result
from tersely.messages.tools import Wrapped
from tersely.output.command import Command, command_of
from tersely.support.tokens import estimate

BLOCK_OVERHEAD_TOKENS = 22  # what a provider adds around each call, result or text
_ERROR_PREFIX = re.compile(r"(?i)\W{0,4}(?:tool_use_)?error\b[:>]")  # "Error:" or "<tool_use_error>"


def stable_hash(*values: object) -> int:
    """Return a 64-bit hash of the values that, unlike `hash`, is the same in every process."""
    data = "\0".join(map(str, values)).encode(errors="surrogatepass")
    digest = hashlib.blake2b(data, digest_size=8).digest()
    return int.from_bytes(digest, signed=True)  # SQLite's integers are signed


def block_tokens(text: str) -> int:
    """Estimate the tokens that a text takes up as one block of a message."""
    return BLOCK_OVERHEAD_TOKENS + estimate(text)


class Form(StrEnum):
    SHORTENED = "shortened"  # compressed on arrival, which may have left it unchanged
    RESTORED = "restored"  # the original again, because a text that it pointed to has left the history
    AGED = "aged"  # replaced by a short digest
    FOLDED = "folded"  # replaced, together with its call, by one short note


@dataclass(frozen=True)
class HistoryPoint:
    """A point in a conversation, identified by the exchange that was the newest then. The fields are stored by name."""

    call: str  # that exchange's key
    lineage: int  # that exchange's `history_hash`


@dataclass(frozen=True)
class Revision:
    """One version of the text that is sent for a tool result. The fields are stored by name."""

    form: Form
    text: str
    id: str | None = None  # the recall id: `tersely show ID` prints the original
    sources: tuple[str, ...] = ()  # the keys of the earlier texts that it points to instead of repeating their lines
    since: HistoryPoint | None = None  # when it was made; None for a result's first revision

    def equals_ignoring_id(self, other: Revision) -> bool:
        """Return whether the two texts are equal apart from the recall ids that they mention."""
        if self.id and other.id:
            return self.text.replace(self.id, other.id) == other.text
        return self.text == other.text

    def applies_to(self, keys_and_hashes: Container[object]) -> bool:
        """Return whether the conversation still includes the point at which this revision was made.

        It doesn't after a rewind. `keys_and_hashes` holds the key and the history hash of each of its exchanges.
        """
        if self.since is None:  # a first revision always applies
            return True
        return self.since.call in keys_and_hashes or self.since.lineage in keys_and_hashes


class Exchange:
    def __init__(self, key: str, call: Call, result: Result, history_hash: int) -> None:
        self.key = key  # the call's id, made unique within the conversation
        self.call = call
        self.result = result  # as the caller first passed it
        self.original_hash = stable_hash(result.text)
        self.history_hash = history_hash  # of the caller's messages up to this result
        self.tool = tools.describe(call)
        self.call_tokens = block_tokens(call.text)
        self.revisions: list[Revision] = []  # oldest first
        self.caller_text = result.text  # the result's text in the caller's latest list
        self.reply_number = 0  # which of the model's replies made the call
        self.call_index = 0  # of the message that holds the call
        self.result_index = 0  # of the message that holds the result
        self.set_current(Revision(Form.SHORTENED, result.text))

    def set_current(self, revision: Revision) -> None:
        """Make this the revision that is sent, and update the size and hash that depend on it."""
        self.current = revision
        self.result_tokens = block_tokens(revision.text)
        self.shown_hash = stable_hash(self.call.id, revision.text)

    def matches(self, call: Call, result: Result) -> bool:
        """Return whether this is the same call, and the result is its original text or one of its revisions."""
        known_texts = [self.result.text] + [revision.text for revision in self.revisions]
        # `self.call` shares its arguments with the caller, who may have edited them since they were described.
        return result.text in known_texts and call == self.call and tools.describe(call) == self.tool

    def select_revision(self, keys_and_hashes: Container[object]) -> bool:
        """Switch to the newest revision that applies to the conversation. Returns whether that changed anything.

        `keys_and_hashes` holds the key and the history hash of each exchange in the conversation.
        """
        selected = self.revisions[0] if self.revisions else Revision(Form.SHORTENED, self.caller_text)
        for revision in self.revisions:
            was_passed_by_caller = revision.text == self.caller_text
            if was_passed_by_caller or revision.applies_to(keys_and_hashes):
                selected = revision
        if selected == self.current:
            return False
        self.set_current(selected)
        return True

    @property
    def point(self) -> HistoryPoint:
        """The point in the conversation at which this exchange is the newest."""
        return HistoryPoint(self.key, self.history_hash)

    @property
    def has_later_revision(self) -> bool:
        """Whether the result was ever aged or restored after it arrived."""
        return any(revision.since is not None for revision in self.revisions)

    @property
    def is_aged(self) -> bool:
        """Whether the result is currently replaced by a digest or a note."""
        return self.current.form in (Form.AGED, Form.FOLDED)

    @property
    def is_folded(self) -> bool:
        """Whether the call and the result are both replaced by one note."""
        return self.current.form is Form.FOLDED

    @cached_property
    def wrapped(self) -> Wrapped:
        """The original result, split into the tool's output and the text that the host put around it."""
        return tools.unwrap(self.call, self.result.text)

    @cached_property
    def command(self) -> Command | None:
        """The call's parsed command line, or None if the tool isn't a shell."""
        return command_of(self.tool.command) if self.tool.kind.runs_commands else None

    @property
    def reports_failure(self) -> bool:
        """Whether the result has an error flag or a non-zero exit code, or is a non-shell tool's error message."""
        if self.result.is_error or self.wrapped.exit_code:
            return True
        is_shell_output = self.command is not None  # which may start with any words
        return not is_shell_output and bool(_ERROR_PREFIX.match(self.wrapped.body))
