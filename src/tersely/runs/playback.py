"""Plays one run through `Session.prepare`, and prices each request by how it differs from the recorded one."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import chain

from tersely.messages.parts import Json
from tersely.messages.tools import describe
from tersely.report.pricing import cached_share, resized
from tersely.runs.builder import text_of
from tersely.runs.cache import CacheEntries
from tersely.runs.evidence import Evidence, Needs, Source
from tersely.runs.metering import Meter, Metered
from tersely.runs.records import Step
from tersely.runs.routes import Route
from tersely.session import Session
from tersely.store.events import Usage

_RECALL_TOKENS = 60  # what an agent writes to ask for an original


@dataclass(frozen=True)
class Sight:
    """A result, and what the model first read of it."""

    step: Step
    number: int
    shown: str


@dataclass(frozen=True)
class Lost:
    """A name or a line that the agent needed when the context no longer had it."""

    text: str
    source: Source


@dataclass
class Played:
    """What a run came to with tersely in place."""

    dollars: float = 0.0
    tokens: int = 0
    recalls: int = 0
    rewrites: int = 0
    evidence: int = 0  # names that the agent could only have read in a result
    lost: list[Lost] = field(default_factory=list)
    sights: list[Sight] = field(default_factory=list)


class Playback:
    """The agent takes its recorded steps, and pays for a recall wherever it needs text that it was not shown."""

    def __init__(self, meter: Meter, route: Route, session: Session, *, age: bool) -> None:
        self._meter = meter
        self._route = route
        self._session = session
        self._age = age
        self._played = Played()
        self._evidence = Evidence()
        self._now = 0.0
        self._steps = 0
        self._arguments: dict[str, str] = {}  # of each tool call, by its id
        self._restart()

    def play(self) -> Played:
        """Go through the run's model calls in order, and return what they came to."""
        for metered in self._meter.calls:
            self._now += metered.idle
            if metered.restarts:
                self._session.forget()
                self._restart()
            self._tell(metered.told)
            self._prepare(metered)
            self._bill_call(metered)
            self._add_reply(metered)
        # The results of the last call were never sent, and are seen only for the counts by program.
        if self._unseen:
            self._prepare(replace(self._meter.calls[-1], idle=0.0))
        return self._played

    def _restart(self) -> None:
        """Begin with an empty history, as at the start and after the host has compacted."""
        self._evidence.restart()
        self._entries = CacheEntries()
        self._messages: list[Json] = []
        self._unseen: dict[str, Sight] = {}  # the latest results, by call id
        self._sent: list[str] = []  # the blocks of the last request
        self._sent_size = 0
        self._recorded_size = 0  # of the same history, untouched
        self._removed = 0  # how much smaller the last request was than the recorded one

    def _tell(self, texts: list[str]) -> None:
        """Add what a person or the host said before a call."""
        users_turn = not self._messages or self._messages[-1]["role"] == "assistant"
        if users_turn and not texts:
            texts = ["Go on."]  # the record doesn't say what set this call off
        for text in texts:
            self._evidence.told(text)
        self._append("user", _text_blocks(texts))

    def _append(self, role: str, blocks: list[Json]) -> None:
        """Add a message of the record to the history, unless it is empty."""
        if blocks:
            message = {"role": role, "content": blocks}
            self._messages.append(message)
            self._recorded_size += self._meter.size(self._texts([message]))

    def _texts(self, messages: list[Json]) -> list[str]:
        """The text of each block in these messages, thinking aside."""
        return [self._text(block) for block in _blocks(messages)]

    def _text(self, block: Json) -> str:
        """The text of a tool call, a result or a text block."""
        if block["type"] == "tool_use":
            return self._arguments[block["id"]]
        return text_of(block.get("content", block))

    def _prepare(self, metered: Metered) -> None:
        """Have the session revise the history as far as the route allows, and note how new results were shown."""
        life = metered.tariff.prices.ttl
        turn = metered.call.starts_turn
        options = self._route.options(metered.model, life, metered.idle, age=self._age, starts_turn=turn)
        prepared = self._session.revise(self._messages, options)
        self._messages = list(prepared.messages)
        shown = {change.call_id: change.text for change in prepared.changes}
        for id, sight in self._unseen.items():
            self._played.sights.append(replace(sight, shown=shown.get(id, sight.shown)))
        self._unseen = {}

    def _bill_call(self, metered: Metered) -> None:
        """Bill the request. If the reply needs text that the context lacks, bill a call that recalls it first."""
        usage = self._send(metered)
        needs = self._evidence.needs(metered.call, self._sent)
        usages = [usage]
        if needs.lost:
            originals = list(dict.fromkeys(source.text for source in needs.lost.values()))
            recalled_tokens = self._bring_back(originals)
            asking = replace(usage, output=_RECALL_TOKENS)
            answering = resized(usage, total=usage.input + recalled_tokens, read=usage.input)
            usages = [asking, answering]
        if not metered.call.is_copy:
            self._add_up(metered, usages, needs)

    def _add_up(self, metered: Metered, usages: list[Usage], needs: Needs) -> None:
        """Add to the run's figures the requests that one recorded call took."""
        played = self._played
        played.dollars += sum(map(metered.tariff.cost, usages))
        played.tokens += sum(usage.input + usage.output for usage in usages)
        played.evidence += needs.used
        if needs.lost:
            played.recalls += 1
            played.lost += [Lost(text, source) for text, source in needs.lost.items()]

    def _send(self, metered: Metered) -> Usage:
        """Send the history, and return its usage: the recorded one, less what we removed and what the cache lost."""
        blocks = self._texts(self._messages)
        unchanged = _common_start(self._sent, blocks)
        gone = self._sent[unchanged:]
        new = blocks[unchanged:]
        read = self._cache_read(metered, blocks, unchanged)
        if gone:
            self._played.rewrites += 1

        self._evidence.changed(gone, new)
        self._sent = blocks
        self._sent_size += self._meter.size(new) - self._meter.size(gone)
        # A host that cleared results itself has already taken some of the saving.
        recorded_history = max(metered.usage.input - metered.prefix, 0)
        self._removed = min(self._recorded_size - self._sent_size, recorded_history)
        return resized(metered.usage, total=metered.usage.input - self._removed, read=read)

    def _cache_read(self, metered: Metered, blocks: list[str], unchanged: int) -> float:
        """Show the cache a request whose first `unchanged` blocks were in the last. Returns the tokens that it had."""
        marks = _marks(self._messages) if self._route.owns_request else []
        found = self._entries.request(len(blocks), unchanged, marks, self._now, metered.tariff.prices)
        recorded = metered.usage
        read = recorded.read - self._removed * cached_share(recorded, metered.prefix, metered.previous)
        is_rewrite = unchanged < len(self._sent)
        if is_rewrite:
            return min(read, self._tokens_up_to(metered, blocks[:found]))
        return read

    def _tokens_up_to(self, metered: Metered, cached_blocks: list[str]) -> float:
        """The tokens of the last request up to the end of these first blocks. With none, the system prompt's."""
        if not cached_blocks:
            return self._meter.system
        hidden = min(self._meter.hidden, metered.prefix)
        history = metered.previous - self._removed - hidden
        return hidden + history * self._meter.size(cached_blocks) / self._sent_size

    def _bring_back(self, originals: list[str]) -> int:
        """Put recalled texts into the history, and return their size."""
        size = self._meter.size(originals)
        self._messages.append({"role": "user", "content": _text_blocks(originals)})
        self._evidence.changed([], originals)
        self._sent += originals
        self._sent_size += size
        self._removed -= size
        return size

    def _add_reply(self, metered: Metered) -> None:
        """Add the model's recorded reply to the history, and then the results of its tool calls."""
        call = metered.call
        signature = f"at {self._now}"
        reply: list[Json] = [{"type": "thinking", "thinking": text, "signature": signature} for text in call.thinking]
        reply += _text_blocks(call.text)
        results = []
        for step in call.steps:
            id = self._note_step(step, copied=call.is_copy)
            reply.append({"type": "tool_use", "id": id, "name": step.call.name, "input": step.call.arguments})
            results.append({"type": "tool_result", "tool_use_id": id, "content": step.text, "is_error": step.is_error})
        self._append("assistant", reply)
        self._append("user", results)

    def _note_step(self, step: Step, *, copied: bool) -> str:
        """Keep a step's original texts, and return a new id for its call. Recorded ids may repeat, or be missing."""
        self._steps += 1
        id = f"call_{self._steps}"
        self._arguments[id] = step.call.text
        label = describe(step.call).label
        self._evidence.recorded(Source(self._arguments[id], label, self._steps))
        self._evidence.recorded(Source(step.text, label, self._steps))
        if not copied:
            self._unseen[id] = Sight(step, self._steps, step.text)
        return id


def _text_blocks(texts: list[str]) -> list[Json]:
    return [{"type": "text", "text": text} for text in texts]


def _blocks(messages: list[Json]) -> list[Json]:
    """The blocks of all messages. Thinking is left out, since dropping it is given no credit."""
    blocks = chain.from_iterable(message["content"] for message in messages)
    return [block for block in blocks if block["type"] != "thinking"]


def _marks(messages: list[Json]) -> list[int]:
    """The places of the cache marks, each as the number of blocks up to and with it."""
    return [end for end, block in enumerate(_blocks(messages), 1) if "cache_control" in block]


def _common_start(old: list[str], new: list[str]) -> int:
    """How many blocks at the start of two requests are the same."""
    for index, (was, now) in enumerate(zip(old, new, strict=False)):
        if was != now:
            return index
    return min(len(old), len(new))
