"""Plays a recorded run through a session, and prices each request by how it differs from the recorded request."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import chain

from tersely.messages.parts import Json
from tersely.messages.tools import describe
from tersely.report.pricing import cached_share, with_input_size
from tersely.runs.builder import text_of
from tersely.runs.cache import SimulatedCache
from tersely.runs.evidence import EvidenceTracker, RecordedText, ReplyNeeds
from tersely.runs.metering import MeteredCall, RunMeter
from tersely.runs.records import ModelCall, Step
from tersely.runs.routes import Route
from tersely.session import Session
from tersely.store.events import Usage

_RECALL_REQUEST_TOKENS = 60  # what an agent writes to ask for an original


@dataclass(frozen=True)
class ShownResult:
    """A tool result, and the possibly compressed text that the model was first shown for it."""

    step: Step
    step_number: int
    shown_text: str


@dataclass(frozen=True)
class LostText:
    """A name or a line that the agent needed when the context no longer had it."""

    text: str
    source: RecordedText


@dataclass
class PlaybackResult:
    """The cost of a run with tersely in place, and what compression did to it."""

    dollars: float = 0.0
    tokens: int = 0
    recalls: int = 0  # extra model calls to get removed text back
    rewrites: int = 0  # requests that changed history which was already sent
    names_used: int = 0  # names that the agent could only have read in a tool result
    lost: list[LostText] = field(default_factory=list)
    shown_results: list[ShownResult] = field(default_factory=list)


class Playback:
    """Repeats an agent's recorded steps with tersely in place. Needing text that was removed costs an extra call."""

    def __init__(self, meter: RunMeter, route: Route, session: Session, *, age: bool) -> None:
        self._meter = meter
        self._route = route
        self._session = session
        self._age = age
        self._result = PlaybackResult()
        self._evidence = EvidenceTracker()
        self._elapsed_seconds = 0.0
        self._step_number = 0
        self._arguments_by_id: dict[str, str] = {}  # the text of each tool call's arguments
        self._reset_history()

    def play(self) -> PlaybackResult:
        """Play the run's model calls in order, and return the totals."""
        for metered in self._meter.calls:
            self._elapsed_seconds += metered.idle_seconds
            if metered.starts_new_history:
                self._session.forget()
                self._reset_history()
            self._add_input(metered.input_texts)
            self._compress_history(metered)
            self._bill_call(metered)
            self._add_reply_and_results(metered.call)
        # The last call's results were never sent to the model. Compress them anyway, for the statistics by program.
        if self._new_results:
            last_call = self._meter.calls[-1]
            self._compress_history(replace(last_call, idle_seconds=0.0))
        return self._result

    def _reset_history(self) -> None:
        """Start an empty history, as at the start of the run and after the host has compacted."""
        self._evidence.forget_results()
        self._cache = SimulatedCache()
        self._messages: list[Json] = []
        self._new_results: dict[str, ShownResult] = {}  # those not yet compressed, by tool call id
        self._sent_blocks: list[str] = []  # the text of each block in the latest request
        self._sent_tokens = 0  # the size of those blocks
        self._uncompressed_tokens = 0  # the size that the history would have without tersely
        self._tokens_saved = 0  # how much smaller the latest request was than the recorded one

    def _add_input(self, texts: list[str]) -> None:
        """Add what the user or the host wrote before a model call to the history."""
        needs_user_message = not self._messages or self._messages[-1]["role"] == "assistant"
        if needs_user_message and not texts:
            texts = ["Go on."]  # a request must end in a user message, and the log has none here
        for text in texts:
            self._evidence.add_input_text(text)
        self._append_message("user", _text_blocks(texts))

    def _append_message(self, role: str, blocks: list[Json]) -> None:
        """Add a recorded message to the history and count its uncompressed size. An empty message is skipped."""
        if blocks:
            message = {"role": role, "content": blocks}
            self._messages.append(message)
            self._uncompressed_tokens += self._meter.provider_tokens(self._block_texts([message]))

    def _block_texts(self, messages: list[Json]) -> list[str]:
        """Return the text of each tool call, tool result and text block in these messages."""
        texts = []
        for block in _blocks_without_thinking(messages):
            if block["type"] == "tool_use":
                texts.append(self._arguments_by_id[block["id"]])
            elif "content" in block:  # a tool result
                texts.append(text_of(block["content"]))
            else:
                texts.append(text_of(block))
        return texts

    def _compress_history(self, metered: MeteredCall) -> None:
        """Have the session compress the history before a model call, and record how it shows each new tool result."""
        options = self._route.prepare_options(
            model=metered.model,
            cache_ttl=metered.tariff.prices.ttl,
            idle=metered.idle_seconds,
            age=self._age,
            starts_turn=metered.call.starts_turn,
        )
        prepared = self._session.revise(self._messages, options)
        self._messages = list(prepared.messages)
        changed_texts = {change.call_id: change.text for change in prepared.changes}
        for call_id, result in self._new_results.items():
            shown_text = changed_texts.get(call_id, result.step.text)
            self._result.shown_results.append(replace(result, shown_text=shown_text))
        self._new_results = {}

    def _bill_call(self, metered: MeteredCall) -> None:
        """Add a model call's cost to the totals. If its reply needs text that was removed, charge for a recall too."""
        usage = self._send_request(metered)
        needs = self._evidence.check_reply(metered.call, self._sent_blocks)
        usages = [usage]
        if needs.lost:
            # A recall takes two calls: one asks for the originals, and the next gives the reply with them in view.
            originals = list(dict.fromkeys(source.text for source in needs.lost.values()))
            recalled_tokens = self._add_recalled_texts(originals)
            recall_usage = replace(usage, output=_RECALL_REQUEST_TOKENS)
            reply_usage = with_input_size(usage, total=usage.input + recalled_tokens, read=usage.input)
            usages = [recall_usage, reply_usage]
        if not metered.call.is_copy:  # a fork's copy of a call was paid for in the parent session
            self._add_to_totals(metered, usages, needs)

    def _add_to_totals(self, metered: MeteredCall, usages: list[Usage], needs: ReplyNeeds) -> None:
        """Add one recorded call to the run's totals. `usages` has two entries if it needed a recall."""
        totals = self._result
        totals.dollars += sum(metered.tariff.cost(usage) for usage in usages)
        totals.tokens += sum(usage.input + usage.output for usage in usages)
        totals.names_used += needs.names_used
        if needs.lost:
            totals.recalls += 1
            totals.lost += [LostText(text, source) for text, source in needs.lost.items()]

    def _send_request(self, metered: MeteredCall) -> Usage:
        """Simulate sending the compressed history. Return the recorded usage, adjusted for what changed."""
        blocks = self._block_texts(self._messages)
        unchanged = _common_prefix_length(self._sent_blocks, blocks)
        # This compares with the previous request, so it must come before the updates below.
        cache_read = self._simulate_cache_read(metered, blocks, unchanged)

        removed_blocks = self._sent_blocks[unchanged:]
        added_blocks = blocks[unchanged:]
        if removed_blocks:
            self._result.rewrites += 1
        self._evidence.update_context(removed_blocks, added_blocks)
        self._sent_blocks = blocks
        self._sent_tokens += self._meter.provider_tokens(added_blocks) - self._meter.provider_tokens(removed_blocks)

        # A host may have cleared old results itself, so tersely can't save more than the history really held.
        recorded_history_tokens = max(metered.usage.input - metered.prefix_tokens, 0)
        self._tokens_saved = min(self._uncompressed_tokens - self._sent_tokens, recorded_history_tokens)
        return with_input_size(metered.usage, total=metered.usage.input - self._tokens_saved, read=cache_read)

    def _simulate_cache_read(self, metered: MeteredCall, blocks: list[str], unchanged: int) -> float:
        """Send a request to the simulated cache, and return how many tokens it would read from there.

        The first `unchanged` of its `blocks` are the same as in the previous request.
        """
        breakpoints = _cache_breakpoints(self._messages) if self._route.can_set_breakpoints else []
        prices = metered.tariff.prices
        cached_blocks = self._cache.send_request(len(blocks), unchanged, breakpoints, self._elapsed_seconds, prices)

        # Start from the recorded cache read, and take off the cached share of what tersely has removed.
        share_cached = cached_share(metered.usage, metered.prefix_tokens, metered.previous_input)
        cache_read = metered.usage.read - self._tokens_saved * share_cached
        rewrote_history = unchanged < len(self._sent_blocks)
        if rewrote_history:  # only the blocks before the rewrite can still be cached
            return min(cache_read, self._cached_prefix_tokens(metered, blocks[:cached_blocks]))
        return cache_read

    def _cached_prefix_tokens(self, metered: MeteredCall, cached_blocks: list[str]) -> float:
        """Estimate the tokens of the previous request up to the end of `cached_blocks`, with the system prompt."""
        if not cached_blocks:
            return self._meter.system_tokens
        unlogged_tokens = min(self._meter.unlogged_tokens, metered.prefix_tokens)  # system prompt and tool definitions
        history_tokens = metered.previous_input - self._tokens_saved - unlogged_tokens
        share_cached = self._meter.provider_tokens(cached_blocks) / self._sent_tokens
        return unlogged_tokens + history_tokens * share_cached

    def _add_recalled_texts(self, originals: list[str]) -> int:
        """Add recalled texts to the history as if they had been sent, and return their size in tokens."""
        recalled_tokens = self._meter.provider_tokens(originals)
        self._messages.append({"role": "user", "content": _text_blocks(originals)})
        self._evidence.update_context(removed=[], added=originals)
        self._sent_blocks += originals
        self._sent_tokens += recalled_tokens
        self._tokens_saved -= recalled_tokens
        return recalled_tokens

    def _add_reply_and_results(self, call: ModelCall) -> None:
        """Add the model's recorded reply and its tool results to the history, as Anthropic-style messages."""
        signature = f"at {self._elapsed_seconds}"  # made up, as the log's own signatures are not read
        reply: list[Json] = [{"type": "thinking", "thinking": text, "signature": signature} for text in call.thinking]
        reply += _text_blocks(call.text)
        results = []
        for step in call.steps:
            id = self._register_step(step, is_copy=call.is_copy)
            reply.append({"type": "tool_use", "id": id, "name": step.call.name, "input": step.call.arguments})
            results.append({"type": "tool_result", "tool_use_id": id, "content": step.text, "is_error": step.is_error})
        self._append_message("assistant", reply)
        self._append_message("user", results)

    def _register_step(self, step: Step, *, is_copy: bool) -> str:
        """Remember a tool call's arguments and its uncompressed result, and return a new unique id for the call."""
        self._step_number += 1
        call_id = f"call_{self._step_number}"  # recorded ids may repeat, or be missing
        arguments = step.call.text
        self._arguments_by_id[call_id] = arguments
        label = describe(step.call).label
        self._evidence.add_recorded_text(RecordedText(arguments, label, self._step_number))
        self._evidence.add_recorded_text(RecordedText(step.text, label, self._step_number))
        if not is_copy:  # a fork's copy of a result is counted in the parent session
            self._new_results[call_id] = ShownResult(step, self._step_number, shown_text=step.text)
        return call_id


def _text_blocks(texts: list[str]) -> list[Json]:
    """Wrap each text in a message content block."""
    return [{"type": "text", "text": text} for text in texts]


def _blocks_without_thinking(messages: list[Json]) -> list[Json]:
    """Return the content blocks of all messages, except thinking: replay counts no saving for dropping that."""
    blocks = chain.from_iterable(message["content"] for message in messages)
    return [block for block in blocks if block["type"] != "thinking"]


def _cache_breakpoints(messages: list[Json]) -> list[int]:
    """Return the positions, counted from 1, of the blocks that have a cache breakpoint."""
    blocks = _blocks_without_thinking(messages)
    return [position for position, block in enumerate(blocks, 1) if "cache_control" in block]


def _common_prefix_length(old: list[str], new: list[str]) -> int:
    """Return how many blocks at the start of two requests are equal."""
    for index, (old_block, new_block) in enumerate(zip(old, new, strict=False)):
        if old_block != new_block:
            return index
    return min(len(old), len(new))
