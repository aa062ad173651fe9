"""What OpenAI's Responses API asks of a request's input: paired calls, and reasoning that comes back as it was sent."""

import hashlib
from dataclasses import dataclass

_CONTENT = ("type", "role", "call_id", "name", "namespace", "input", "arguments", "summary", "encrypted_content")


@dataclass(frozen=True)
class _Reply:
    number: int
    reasoning: dict
    item: dict  # the call or the message that the reasoning led to


class Rules:
    def __init__(self):
        self._replies = {}  # by their encrypted reasoning
        self.reasoning_checked = 0

    def reply(self, item, number):
        """The items of a reply: new encrypted reasoning, and then `item`."""
        sealed = hashlib.sha256(f"reply {number}".encode()).hexdigest()
        summary = [{"type": "summary_text", "text": f"Thinking for the {number}th time."}]
        reasoning = {"type": "reasoning", "id": f"rs_{number}", "summary": summary, "encrypted_content": sealed}
        self._replies[sealed] = _Reply(number, reasoning, item)
        return [reasoning, item]

    def faults(self, items):
        """Each reason for which the provider would answer 400."""
        return [*_unpaired(items), *self._bad_reasoning(items), *_calls_without_reasoning(items)]

    def _bad_reasoning(self, items):
        latest = 0
        for item, following in zip(items, [*items[1:], {}], strict=True):
            if item.get("type") != "reasoning":
                continue
            self.reasoning_checked += 1
            reply = self._replies.get(item.get("encrypted_content"))
            if reply is None or _content(item) != _content(reply.reasoning):
                yield "reasoning that was altered"
                continue
            if _content(following) != _content(reply.item):
                yield "reasoning without the item that it led to"
            if reply.number <= latest:
                yield "reasoning that is repeated or out of order"
            latest = reply.number


def _content(item):
    """What the model reads of an item. Codex drops ids, and adds fields of its own."""
    texts = [part["text"] for part in item.get("content") or []]
    return [item.get(name) for name in _CONTENT], texts


def _is_call(item):
    return item.get("type", "").endswith("_call")


def _unpaired(items):
    waiting = set()
    for item in items:
        if _is_call(item):
            waiting.add(item["call_id"])
        elif item.get("type", "").endswith("_call_output"):
            if item["call_id"] not in waiting:
                yield "an output without its call"
            waiting.discard(item["call_id"])
    if waiting:
        yield "a call without its output"


def _calls_without_reasoning(items):
    """Every reply of this server opens with reasoning, so each call must come straight after some."""
    for before, item in zip([{}, *items], items, strict=False):
        if _is_call(item) and before.get("type") != "reasoning":
            yield "a call without its reasoning"
