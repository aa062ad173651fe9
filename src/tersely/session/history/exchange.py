"""A tool call with its result, and each text that has stood for that result."""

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

BLOCK_TOKENS = 22  # what a provider adds around each call, result or text
_REFUSAL = re.compile(r"(?i)\W{0,4}(?:tool_use_)?error\b[:>]")  # how tools without a flag begin a failure


def stamp(*values: object) -> int:
    """A hash that is the same in every process."""
    data = "\0".join(map(str, values)).encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), signed=True)


def size_of(text: str) -> int:
    """The tokens that a text takes as a block of a message."""
    return BLOCK_TOKENS + estimate(text)


class Form(StrEnum):
    SHORTENED = "shortened"  # as first sight left it, which may be unchanged
    RESTORED = "restored"  # the original again, because text that it pointed to has gone
    AGED = "aged"  # a digest
    FOLDED = "folded"  # a note, which stands for the call too


@dataclass(frozen=True)
class Moment:
    """A point in a history, named by the result that was the latest then."""

    call: str
    lineage: int


@dataclass(frozen=True)
class Revision:
    """One text that stands, or has stood, for a result."""

    form: Form
    text: str
    id: str | None = None  # recalls the original
    sources: tuple[str, ...] = ()  # the keys of what it points to
    since: Moment | None = None  # a history that is rewound to before this goes back to the earlier revision

    def reads_like(self, other: Revision) -> bool:
        """Whether the two texts differ at most in their recall ids."""
        if self.id and other.id:
            return self.text.replace(self.id, other.id) == other.text
        return self.text == other.text

    def holds_in(self, moments: Container[object]) -> bool:
        """Whether it was made at first sight, or at one of these moments."""
        return self.since is None or self.since.call in moments or self.since.lineage in moments


class Exchange:
    def __init__(self, key: str, call: Call, result: Result, lineage: int) -> None:
        self.key = key  # the call's id, made unique
        self.call = call
        self.result = result  # as the caller first passed it
        self.original = stamp(result.text)
        self.lineage = lineage  # the hash of the history up to here, as the caller passed it
        self.tool = tools.describe(call)
        self.call_size = size_of(call.text)
        self.revisions: list[Revision] = []
        self.given = result.text  # as the caller passed it last
        self.reply = 0  # the number of the model's reply that made the call
        self.call_at = 0  # the places of the two messages
        self.result_at = 0
        self.show(Revision(Form.SHORTENED, result.text))

    def show(self, revision: Revision) -> None:
        """Let this revision stand for the result from now on."""
        self.current = revision
        self.size = size_of(revision.text)
        self.stamp = stamp(self.call.id, revision.text)

    def is_same(self, call: Call, result: Result) -> bool:
        """Whether the caller has passed this exchange again, as it was or as we returned it."""
        texts = [self.result.text, *(revision.text for revision in self.revisions)]
        return result.text in texts and call == self.call

    def settle(self, moments: Container[object]) -> bool:
        """Show the last revision that holds in this history. Returns whether that is another than before.

        `moments` has the key and the lineage of each result in the history.
        """
        due = self.revisions[0] if self.revisions else Revision(Form.SHORTENED, self.given)
        for revision in self.revisions:
            was_passed_back = revision.text == self.given
            if was_passed_back or revision.holds_in(moments):
                due = revision
        if due == self.current:
            return False
        self.show(due)
        return True

    @property
    def was_revised(self) -> bool:
        """Whether another text has stood for the result since its first sight."""
        return any(revision.since for revision in self.revisions)

    @property
    def whole(self) -> bool:
        """Whether the result has not aged."""
        return self.current.form in (Form.SHORTENED, Form.RESTORED)

    @property
    def folded(self) -> bool:
        """Whether one note stands for both the call and the result."""
        return self.current.form is Form.FOLDED

    @cached_property
    def wrapped(self) -> Wrapped:
        """The original result, parted into the tool's output and the host's frame."""
        return tools.unwrap(self.call, self.result.text)

    @cached_property
    def command(self) -> Command | None:
        """What the call's command line does, if it has one."""
        return command_of(self.tool.command) if self.tool.kind.runs_commands else None

    @property
    def refused(self) -> bool:
        """Whether the host or the tool says that the call failed."""
        if self.result.is_error or self.wrapped.exit_code:
            return True
        return self.command is None and bool(_REFUSAL.match(self.wrapped.body))
