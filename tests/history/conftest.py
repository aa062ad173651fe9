"""An agent's loop around a real session, in each message format."""

import json
import re

import pytest
from hosts.anthropic_rules import Rules

from tersely import Session
from tersely.messages.codecs import decode
from tersely.messages.parts import Result, Text

MODELS = {"anthropic": "claude-opus-5-5", "chat": "gpt-5.5", "responses": "gpt-6.2-sol", "gemini": "gemini-2.5-flash"}
PAUSE = 7200


def exchange(style, id, tool, arguments, content, thinking, fields):
    """The messages of one call and its result."""
    function = {"name": tool, "arguments": json.dumps(arguments)}
    if style == "chat":
        return [
            {
                "role": "assistant",
                "content": None,
                "tool_calls": [{"id": id, "type": "function", "function": function}],
            },
            {"role": "tool", "tool_call_id": id, "content": content, **fields},
        ]
    if style == "responses":
        return [
            {"type": "reasoning", "id": f"rs_{id}", "encrypted_content": "sealed"},
            {"type": "function_call", "call_id": id, **function},
            {"type": "function_call_output", "call_id": id, "output": content, **fields},
        ]
    if style == "gemini":  # with no ids, as its API allows
        return [
            {"role": "model", "parts": [{"functionCall": {"name": tool, "args": arguments}, "thoughtSignature": id}]},
            {"role": "user", "parts": [{"functionResponse": {"name": tool, "response": {"output": content}}}]},
        ]
    return [
        {"role": "assistant", "content": [*thinking, {"type": "tool_use", "id": id, "name": tool, "input": arguments}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": content, **fields}]},
    ]


class Agent:
    """With `untouched`, it keeps its own history and passes all of that each time.

    In Anthropic's format its replies hold signed thinking, and each request is held to that provider's rules.
    """

    def __init__(self, style="anthropic", untouched=False, options=None, **arguments):
        self.session = Session(task="tidy the shop", **arguments)
        self.style = style
        self.untouched = untouched
        self.options = {"model": MODELS[style], "cache_ttl": 300, **(options or {})}
        self.rules = Rules()
        self.messages = []
        self.sent = []
        self.originals = []
        self.rewrites = 0
        self.say("tidy the shop")
        self.call()

    def say(self, text, role="user"):
        message = (
            {"role": role, "parts": [{"text": text}]} if self.style == "gemini" else {"role": role, "content": text}
        )
        self.messages = [*self.messages, message]

    def add(self, tool, arguments, content, **fields):
        answers_request = self.style == "anthropic" and len(self.messages) == self._asked
        thinking = [self.rules.sign({"messages": self.sent})] if answers_request else []
        id = f"c{len(self.originals)}"
        self.originals.append(content)
        self.messages = self.messages + exchange(self.style, id, tool, arguments, content, thinking, fields)

    def use(self, tool, arguments, content, **fields):
        self.add(tool, arguments, content, **fields)
        return self.call()

    def run(self, command, output, exit_code=0):
        return self.use("bash", {"command": command}, f"Exit code {exit_code}\n{output}")

    def work(self, steps, lines=60):
        for _ in range(steps):
            n = len(self.originals)
            self.use("Read", {"file_path": f"/shop/part{n}.py"}, self.source(n, lines))

    def pause(self):
        """The user comes back after the cache has expired."""
        self.say("go on")
        return self.call(PAUSE)

    def age_all(self):
        """Age all that came before, and return the results."""
        self.work(8)
        return self.pause()

    @staticmethod
    def source(n, lines=60):
        body = (f"    total += weigh(basket, {n}, {i}) if the basket is open else nothing\n" for i in range(lines))
        return f"def price_{'abcdefghij'[n % 10]}{n}(basket):\n" + "".join(body)

    def call(self, idle=10):
        before = json.dumps(self.messages)
        sent = self.session.prepare(self.messages, idle=idle, **self.options)
        assert self.session.fault is None
        assert json.dumps(self.messages) == before
        if self.style == "anthropic":
            self.rules.now += idle
            self.rules.check({"messages": sent, "cache_control": {"type": "ephemeral"}})
        self.rewrites += sent[: len(self.sent)] != self.sent
        self.sent = sent
        self.messages = self.messages if self.untouched else sent
        self._asked = len(self.messages)
        return self.results

    @property
    def results(self):
        """What stands for each result in the last request."""
        parts = (part for message in self.sent for part in decode(message).parts)
        return [p.text for p in parts if isinstance(p, Result) or (isinstance(p, Text) and p.text.startswith("[aged"))]

    @property
    def aged(self):
        return [n for n, result in enumerate(self.results) if result.startswith("[aged")]

    def id(self, n):
        return re.search(r"show (\d+)", self.results[n])[1]


@pytest.fixture
def agent():
    made = []

    def make(*args, **options):
        made.append(Agent(*args, **options))
        return made[-1]

    yield make
    for one in made:
        one.session.close()
