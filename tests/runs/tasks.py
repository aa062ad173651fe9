"""Made-up runs in the plain format, around a tool that no bundled rule knows."""

from datetime import UTC, datetime

from runs.recordings import jsonl

from tersely import Session
from tersely.rules.pool import Pool
from tersely.store import Store
from tersely.support import tokens
from tersely.support.settings import Settings


def chatter(name="shard", lines=80):
    steps = (f"Indexing {name}_{n}.dat into the catalogue of the archive ... done\n" for n in range(lines))
    return "".join(steps) + "catalogue is ready\n"


def step(command, output="", **fields):
    return {"command": command, "output": output, "exit_code": 0, **fields}


def task(number, *steps):
    steps = steps or (step("indexer build", chatter(f"shard{'abcdefgh'[number % 8]}", 80 + number)), step("true"))
    return {"id": f"task{number}", "task": "rebuild the catalogue", "steps": list(steps)}


def save(path, tasks):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(jsonl(tasks), encoding="utf-8")
    return path


def teach():
    """One task, after which the pool has a rule for the chatter."""
    with Session() as session:
        session.observe("indexer build", chatter("sharda"), 0)


def learned(home):
    """The pool, less the bundled rules that nothing has used."""
    store = Store(Settings(home).home)
    rules = [vars(rule) for rule in Pool(store).all() if rule.uses or not rule.bundled]
    store.close()
    return rules


class ClaudeSession:
    """Writes the rows of a Claude Code transcript, with the usage that a five-minute cache would have given."""

    PREFIX, REPLY = 30_000, 50

    def __init__(self, name="s", start=1.7e9, project="/work/shop", model="claude-opus-5-5"):
        self.name, self.time, self.project, self.model = name, start, project, model
        self.rows, self.usages = [], []
        self.size, self.cached = self.PREFIX, 0
        self.say("rebuild the catalogue")

    def say(self, text, pause=0):
        self.time += pause
        self.cached = 0 if pause > 300 else self.cached
        self._row("user", {"content": text})

    def use(self, tool, output, **arguments):
        key = f"{self.name}{len(self.rows)}"
        self.time += 5
        usage = {"cache_read_input_tokens": self.cached, "cache_creation_input_tokens": self.size - self.cached}
        self.usages.append(usage | {"output_tokens": self.REPLY})
        content = [{"type": "tool_use", "id": key, "name": tool, "input": arguments}]
        self._row("assistant", {"id": key, "model": self.model, "content": content, "usage": self.usages[-1]})
        self._row("user", {"content": [{"type": "tool_result", "tool_use_id": key, "content": output}]})
        self.cached = self.size
        self.size += self.REPLY + tokens.count(output)

    def dollars(self):
        """At $4 a million for input, $0.20 for a cache read, $5 for a write and $20 for output."""
        prices = {"cache_read_input_tokens": 0.2, "cache_creation_input_tokens": 5, "output_tokens": 20}
        return sum(prices[name] * count for usage in self.usages for name, count in usage.items()) / 1e6

    def _row(self, kind, message):
        moment = datetime.fromtimestamp(self.time, UTC).isoformat()
        self.rows.append({"type": kind, "cwd": self.project, "timestamp": moment, "message": message})
