"""Anthropic's documented rules for a request: paired calls, bound thinking, cache breakpoints, and the bill.

    rules = enforce(rig.model)  # from now on /messages replies hold signed thinking, and bad requests get a 400
    ...
    assert not rules.rejections

`Rules` also works with no server: `check(body)` before each reply, and `sign(body)` for the reply's thinking.
"""

import hashlib
import json
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

from hosts.scripted import Call, Request, message_events, reply_blocks

MAX_BREAKPOINTS = 4
LOOK_BACK = 20
LIVES = {"5m": 300, "1h": 3600}
READ_PRICE, WRITE_PRICES = 0.05, {"5m": 1.25, "1h": 2.0}
THINKING = ("thinking", "redacted_thinking")


class Rejected(Exception):
    """The provider would answer 400."""


@dataclass
class Block:
    role: str
    fields: dict
    life: str | None  # of its breakpoint
    prefix: str = ""  # the hash of all up to and with it, thinking aside
    tokens: int = 0  # likewise


@dataclass
class Usage:
    read: int
    written: int
    fresh: int
    price: float


@dataclass
class Rules:
    now: float = 0  # the test moves this clock
    rejections: list[str] = field(default_factory=list)
    dropped: list[int] = field(default_factory=list)  # the requests that lost unbound thinking, as they had asked to
    usage: list[Usage] = field(default_factory=list)
    entries: dict[str, float] = field(default_factory=dict)  # by prefix: when it expires

    @property
    def price(self) -> float:
        """Of all input so far, in plain input tokens."""
        return sum(usage.price for usage in self.usage)

    def check(self, body) -> Usage:
        """Bill a request, or raise Rejected."""
        blocks = _blocks(body)
        try:
            _check_calls(body["messages"])
            _check_breakpoints(blocks)
            self._check_thinking(body, blocks)
        except Rejected as reason:
            self.rejections.append(str(reason))
            raise
        usage = self._bill(blocks)
        self.usage.append(usage)
        return usage

    def sign(self, body) -> dict:
        """The thinking block that opens the reply to this request."""
        return {"type": "thinking", "thinking": "Let me see.", "signature": _blocks(body)[-1].prefix}

    def _check_thinking(self, body, blocks):
        thinking = (block for block in blocks if block.fields.get("type") == "thinking")
        if all(block.fields.get("signature") == block.prefix for block in thinking):
            return
        if body.get("thinking", {}).get("block_binding", {}).get("prefix_mismatch_behavior") != "drop_block":
            raise Rejected("The block is bound to a different conversation")
        self.dropped.append(len(self.usage))

    def _bill(self, blocks):
        points = [n for n, block in enumerate(blocks) if block.life]
        reached = [n for point in points for n in range(max(point - LOOK_BACK + 1, 0), point + 1)]
        hit = max((n for n in reached if self.entries.get(blocks[n].prefix, -1) >= self.now), default=None)
        read = 0 if hit is None else blocks[hit].tokens
        price, cached = READ_PRICE * read, read
        if hit is not None:
            self.entries[blocks[hit].prefix] = self.now + LIVES[blocks[points[-1]].life]
        for block in (blocks[point] for point in points):
            # A breakpoint before the hit keeps its entry alive, but nothing says that it makes one.
            if block.tokens > read or self.entries.get(block.prefix, -1) >= self.now:
                self.entries[block.prefix] = self.now + LIVES[block.life]
            price += WRITE_PRICES[block.life] * max(block.tokens - cached, 0)
            cached = max(cached, block.tokens)
        fresh = blocks[-1].tokens - cached
        return Usage(read, cached - read, fresh, price + fresh)


def _as_blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _blocks(body):
    """Tools, system and messages in the order in which they are cached. Marks and layout are not content."""
    sections = [("tools", body.get("tools")), ("system", body.get("system"))]
    sections += [(message["role"], message["content"]) for message in body["messages"]]
    blocks = [_block(role, fields) for role, content in sections for fields in _as_blocks(content)]
    if "cache_control" in body:
        blocks[-1].life = body["cache_control"].get("ttl", "5m")
    prefix, tokens = "", 0
    for block in blocks:
        if block.fields.get("type") not in THINKING:
            text = json.dumps([block.role, block.fields], sort_keys=True)
            prefix = hashlib.sha256((prefix + text).encode()).hexdigest()
            tokens += len(text) // 4
        block.prefix, block.tokens = prefix, tokens
    return blocks


def _block(role, fields):
    fields = dict(fields)
    holders = [fields]
    if fields.get("type") == "tool_result":
        fields["content"] = [dict(inner) for inner in _as_blocks(fields.get("content"))]
        holders += fields["content"]
    marks = [mark for holder in holders if (mark := holder.pop("cache_control", None))]
    return Block(role, fields, marks[0].get("ttl", "5m") if marks else None)


def _check_calls(messages):
    """The results of a reply's calls open the user's turn that follows it. Messages of one role are one turn."""
    turns = []
    for message in messages:
        if not message["content"] and message["role"] != "system":  # which may carry only a setting
            raise Rejected("a message is empty")
        if not turns or turns[-1][0] != message["role"]:
            turns.append((message["role"], []))
        turns[-1][1].extend(_as_blocks(message["content"]))
    waiting = []
    for _, blocks in turns:
        answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if sorted(answered) != sorted(waiting) or any(b["type"] != "tool_result" for b in blocks[: len(waiting)]):
            raise Rejected(f"the calls {waiting} are followed by the results {answered}")
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]


def _check_breakpoints(blocks):
    marked = [block for block in blocks if block.life]
    if len(marked) > MAX_BREAKPOINTS:
        raise Rejected(f"{len(marked)} blocks have cache_control")
    if any(block.fields.get("type") in THINKING for block in marked):
        raise Rejected("a thinking block has cache_control")
    lives = [LIVES[block.life] for block in marked]
    if lives != sorted(lives, reverse=True):
        raise Rejected("a breakpoint of an hour follows one of five minutes")


def enforce(model) -> Rules:
    """Make a ScriptedModel speak only Anthropic's API, by its rules."""
    model.rules = Rules()
    model.RequestHandlerClass = _Handler
    return model.rules


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = Request(self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if not self.path.partition("?")[0].endswith("/messages"):
            return self.send_error(404)
        rules = Rules() if self.server.aside(request) else self.server.rules
        try:
            usage = rules.check(request.body)
        except Rejected as reason:
            error = {"type": "error", "error": {"type": "invalid_request_error", "message": str(reason)}}
            return self._send(400, "application/json", json.dumps(error))
        step = self.server.answer(request)
        number = next(self.server.ids)
        message = _message(step, number, request.body, rules.sign(request.body), usage)
        if not request.body.get("stream"):
            return self._send(200, "application/json", json.dumps(message))
        stream = message_events(message["content"], message["usage"], number, message["model"])
        events = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in stream)
        return self._send(200, "text/event-stream", "".join(events))

    def _send(self, status, kind, text):
        data = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def _message(step, number, body, thinking, usage):
    blocks = reply_blocks(step, number)
    life = [block.life for block in _blocks(body) if block.life][-1:] or ["5m"]
    return {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": [thinking, *blocks],
        "stop_reason": "end_turn" if isinstance(step, str) else "tool_use",
        "usage": {
            "input_tokens": step.used if isinstance(step, Call) and step.used != Call.used else usage.fresh,
            "cache_read_input_tokens": usage.read,
            "cache_creation_input_tokens": usage.written,
            "cache_creation": {f"ephemeral_{name}_input_tokens": 0 for name in LIVES}
            | {f"ephemeral_{life[0]}_input_tokens": usage.written},
            "output_tokens": 1,
        },
    }
