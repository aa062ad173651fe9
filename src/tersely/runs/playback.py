"""Plays one run through `Session.prepare`, and prices each request by how it differs from the recorded one."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from tersely.messages.parts import Json
from tersely.messages.tools import describe
from tersely.report.pricing import cached_share, resized
from tersely.runs.cache import CacheEntries
from tersely.runs.evidence import Evidence, Source
from tersely.runs.metering import Meter, Metered
from tersely.runs.records import Step
from tersely.runs.routes import Route
from tersely.runs.transcript import text_of
from tersely.session import Session
from tersely.store.events import Usage

_RECALL_TOKENS = 60  # what an agent writes to ask for an original


@dataclass(frozen=True)
class Sight:
    """A result, and what the model first read of it."""

    step: Step
    number: int
    shown: str


@dataclass
class Played:
    dollars: float = 0.0
    tokens: int = 0
    recalls: int = 0
    rewrites: int = 0
    evidence: int = 0
    lost: list[tuple[str, Source]] = field(default_factory=list)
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
        for metered in self._meter.calls:
            self._now += metered.idle
            if metered.restarts:
                self._session.forget()
                self._restart()
            self._tell(metered.told)
            self._prepare(metered)
            self._call(metered)
            self._add_reply(metered)
        # The results of the last call were never sent, and are seen only for the counts by program.
        if self._unseen:
            self._prepare(replace(self._meter.calls[-1], idle=0.0))
        return self._played

    def _restart(self) -> None:
        self._evidence.restart()
        self._entries = CacheEntries()
        self._messages: list[Json] = []
        self._unseen: dict[str, Sight] = {}  # the latest results, by call id
        self._sent: list[str] = []  # the blocks of the last request
        self._sent_size = 0
        self._recorded_size = 0  # of the same history, untouched
        self._removed = 0  # how much smaller the last request was than the recorded one

    def _tell(self, texts: list[str]) -> None:
        if not texts and (not self._messages or self._messages[-1]["role"] == "assistant"):
            texts = ["Go on."]  # the record doesn't say what set this call off
        for text in texts:
            self._evidence.told(text)
        self._append("user", _text_blocks(texts))

    def _append(self, role: str, blocks: list[Json]) -> None:
        if blocks:
            message = {"role": role, "content": blocks}
            self._messages.append(message)
            self._recorded_size += self._meter.size(self._texts([message]))

    def _texts(self, messages: list[Json]) -> list[str]:
        return [
            self._arguments[block["id"]] if block["type"] == "tool_use" else text_of(block.get("content", block))
            for block in _blocks(messages)
        ]

    def _prepare(self, metered: Metered) -> None:
        life = metered.tariff.prices.ttl
        turn = metered.call.starts_turn
        options = self._route.options(metered.model, life, metered.idle, age=self._age, starts_turn=turn)
        prepared = self._session.revise(self._messages, options)
        self._messages = list(prepared.messages)
        shown = {change.call_id: change.text for change in prepared.changes}
        self._played.sights += [replace(sight, shown=shown.get(id, sight.shown)) for id, sight in self._unseen.items()]
        self._unseen = {}

    def _call(self, metered: Metered) -> None:
        """Bill the request, and before it one that asks for whatever the reply needs and the context lacks."""
        usage = self._send(metered)
        needs = self._evidence.needs(metered.call, self._sent)
        bills = [usage]
        if needs.lost:
            originals = list(dict.fromkeys(source.text for source in needs.lost.values()))
            size = self._bring_back(originals)
            bills = [replace(usage, output=_RECALL_TOKENS), resized(usage, usage.input + size, usage.input)]
        if metered.call.copied:
            return
        played = self._played
        played.dollars += sum(map(metered.tariff.cost, bills))
        played.tokens += sum(bill.input + bill.output for bill in bills)
        played.recalls += len(bills) - 1
        played.evidence += needs.used
        played.lost += needs.lost.items()

    def _send(self, metered: Metered) -> Usage:
        """The recorded usage, less what we removed, and with the cache that a rewrite loses."""
        meter = self._meter
        recorded = metered.usage
        blocks = self._texts(self._messages)
        unchanged = _common_start(self._sent, blocks)
        gone = self._sent[unchanged:]
        size = self._sent_size - meter.size(gone) + meter.size(blocks[unchanged:])
        # A host that cleared results itself has already taken some of the saving.
        removed = min(self._recorded_size - size, max(recorded.input - metered.prefix, 0))
        read = recorded.read - self._removed * cached_share(recorded, metered.prefix, metered.previous)

        marks = _marks(self._messages) if self._route.owns_request else []
        found = self._entries.request(len(blocks), unchanged, marks, self._now, metered.tariff.prices)
        if gone:
            hidden = min(meter.hidden, metered.prefix)
            history = metered.previous - self._removed - hidden
            kept = hidden + history * meter.size(blocks[:found]) / self._sent_size
            read = min(read, kept if found else meter.system)
            self._played.rewrites += 1

        self._evidence.changed(gone, blocks[unchanged:])
        self._sent = blocks
        self._sent_size = size
        self._removed = removed
        return resized(recorded, recorded.input - removed, read)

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
        call = metered.call
        signature = f"at {self._now}"
        reply: list[Json] = [{"type": "thinking", "thinking": text, "signature": signature} for text in call.thinking]
        reply += _text_blocks(call.text)
        results = []
        for step in call.steps:
            self._steps += 1
            id = f"call_{self._steps}"  # recorded ids may repeat, or be missing
            reply.append({"type": "tool_use", "id": id, "name": step.call.name, "input": step.call.arguments})
            results.append({"type": "tool_result", "tool_use_id": id, "content": step.text, "is_error": step.is_error})
            self._arguments[id] = step.call.text
            label = describe(step.call).label
            self._evidence.recorded(Source(self._arguments[id], label, self._steps))
            self._evidence.recorded(Source(step.text, label, self._steps))
            if not call.copied:
                self._unseen[id] = Sight(step, self._steps, step.text)
        self._append("assistant", reply)
        self._append("user", results)


def _text_blocks(texts: list[str]) -> list[Json]:
    return [{"type": "text", "text": text} for text in texts]


def _blocks(messages: list[Json]) -> list[Json]:
    """Without the thinking, since dropping it is given no credit."""
    return [block for message in messages for block in message["content"] if block["type"] != "thinking"]


def _marks(messages: list[Json]) -> list[int]:
    return [end for end, block in enumerate(_blocks(messages), 1) if "cache_control" in block]


def _common_start(old: list[str], new: list[str]) -> int:
    differing = (n for n, (was, now) in enumerate(zip(old, new, strict=False)) if was != now)
    return next(differing, min(len(old), len(new)))
