"""Made-up runs in the plain format, around a tool that no bundled rule knows."""

from runs.recordings import jsonl

from tersely.store import Store
from tersely.support.settings import Settings


def chatter(name="shard", lines=80):
    steps = (f"Indexing {name}_{n}.dat into the catalogue of the archive ... done\n" for n in range(lines))
    return "".join(steps) + "catalogue is ready\n"


def step(command, output="", **fields):
    return {"command": command, "output": output, "exit_code": 0, **fields}


def task(number, *steps):
    steps = steps or (step("indexer --all", chatter(f"shard{'abcdefgh'[number % 8]}", 80 + number)), step("true"))
    return {"id": f"task{number}", "task": "rebuild the catalogue", "steps": list(steps)}


def save(path, tasks):
    path.write_text(jsonl(tasks), encoding="utf-8")
    return path


def learned(home):
    """The pool, less the bundled rules that nothing has used."""
    store = Store(Settings(home).home)
    rules = [vars(rule) for rule in store.pool.all() if rule.uses or not rule.bundled]
    store.close()
    return rules
