"""An agent's loop around a real session, in each message format."""

import json

import pytest

from tersely import Session


class Agent:
    """With `untouched`, it keeps its own history and passes all of that each time."""

    def __init__(self, style="chat", untouched=False, wrap=str, **options):
        self.session = Session(task="tidy the shop", **options)
        self.style, self.untouched, self.wrap = style, untouched, wrap
        self.messages = [{"role": "user", "content": "tidy the shop"}]
        self.sent = self.messages.copy()
        self.originals, self.shown = [], []
        self.rewrites = 0

    def run(self, command, output, exit_code=0):
        shown = self.session.observe(command, output, exit_code).text
        self.add("bash", {"command": command}, self.wrap(shown), original=self.wrap(output))
        return self.call()

    def use(self, tool, arguments, output, **fields):
        self.session.note(output)
        self.add(tool, arguments, output, **fields)
        return self.call()

    def work(self, steps, lines=60):
        for _ in range(steps):
            n = len(self.shown)
            self.run(f"cat part{n}.py", self.source(n, lines))

    @staticmethod
    def source(n, lines=60):
        body = (f"    total += weigh(basket, {n}, {i}) if the basket is open else nothing\n" for i in range(lines))
        return f"def price_{'abcdefghij'[n % 10]}{n}(basket):\n" + "".join(body)

    def add(self, tool, arguments, content, original=None, **fields):
        id, function = f"c{len(self.shown)}", {"name": tool, "arguments": json.dumps(arguments)}
        self.shown.append(content)
        self.originals.append(content if original is None else original)
        self.messages = self.messages + {
            "chat": [
                {"role": "assistant", "content": None, "tool_calls": [{"id": id, "function": function}]},
                {"role": "tool", "tool_call_id": id, "content": content, **fields},
            ],
            "responses": [
                {"type": "function_call", "call_id": id, **function},
                {"type": "function_call_output", "call_id": id, "output": content, **fields},
            ],
            "anthropic": [
                {"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": tool, "input": arguments}]},
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": content, **fields}]},
            ],
        }[self.style]  # fmt: skip

    def call(self):
        before = json.dumps(self.messages)
        sent = self.session.age(self.messages)
        assert self.session.fault is None
        assert json.dumps(self.messages) == before
        self.rewrites += sent[: len(self.sent)] != self.sent
        self.sent = sent
        self.messages = self.messages if self.untouched else sent
        return self.results

    @property
    def results(self):
        """The content of each result, as the model last got it."""
        items = [m["content"][0] if self.style == "anthropic" else m for m in self.sent[2::2]]
        return [item.get("output", item.get("content")) for item in items]

    @property
    def aged(self):
        return [n for n, result in enumerate(self.results) if result != self.shown[n]]

    def id(self, n):
        return self.results[n].partition("]")[0].rpartition(" ")[2]

    def until_aged(self, n):
        while n not in self.aged:
            assert len(self.shown) < n + 60
            self.work(1)
        return self.results[n]


@pytest.fixture
def agent():
    made = []

    def make(*args, **options):
        made.append(Agent(*args, **options))
        return made[-1]

    yield make
    for one in made:
        one.session.close()
