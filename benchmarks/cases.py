"""What is timed. A case makes its input in the current folder, and returns a call to time or a process to time."""

from __future__ import annotations

import itertools
import json
import os
import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import inputs

import tersely

Job = Callable[[], object] | dict
CASES: dict[str, tuple[str, tuple[int, int, int], Callable[[int], Job]]] = {}
_NUMBERS = itertools.count()
SIZES = {  # small, usual, and ten times that
    "bytes": (1000, 50_000, 500_000),
    "log bytes": (10_000, 1_000_000, 10_000_000),
    "steps": (10, 100, 1000),
    "rules": (30, 300, 3000),
    "runs": (2, 10, 100),
    "skill rules": (15, 150, 1500),
    "skills": (2, 10, 100),
}


def add(name: str, unit: str, prepare: Callable[[int], Job]) -> None:
    CASES[name] = unit, SIZES[unit], prepare


def write(name: str, text: str) -> str:
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode())
    return name


def cli(*words: str, stdin: str = "", says: str = "") -> dict:
    """`says` must be in what it prints, so that a command that did nothing is not taken for a quick one."""
    argv = [os.path.join(os.path.dirname(sys.executable), "tersely"), *words]
    return {"argv": argv, "stdin": write(f"stdin-{next(_NUMBERS)}", stdin), "says": says}


def hook(command: str, output: str) -> dict:
    from tersely.hosts.setup.launch import hook_argv

    event = {"hook_event_name": "PostToolUse", "session_id": "bench", "cwd": os.getcwd(), "tool_name": "Bash"}
    event |= {"tool_input": {"command": command}, "tool_response": {"stdout": output}}
    job = cli(stdin=json.dumps(event), says="tersely show" * (len(output) > 200))
    return job | {"argv": hook_argv("claude", "tersely", project=False)}


def store(rules: int = 0):
    from tersely.rules.schema import Rule
    from tersely.store import Store

    opened = Store(os.environ["TERSELY_HOME"])
    opened.pool.seed()
    with opened.db.transaction():
        for fields in inputs.rules(rules):
            opened.pool.put(Rule(**fields))
    return opened


def session(steps: int = 0, rules: int = 0, key: str | None = None) -> tersely.Session:
    """One that is under way."""
    store(rules).close()
    going = tersely.Session("fix the build", key=key)
    going.note("Let me look.")
    play(going, list(inputs.steps(steps)))
    return going


def play(going: tersely.Session, steps: list[tuple[str, str]]) -> None:
    for command, output in steps:
        going.observe(command, output, 0)
    if going.fault:
        raise going.fault


def observe(shape: str, size: int) -> Job:
    return partial(play, session(), [inputs.output(shape, size)])


def filter_(shape: str, size: int) -> Job:
    store().close()
    command, output = inputs.output(shape, size)
    return cli("filter", "--command", command, stdin=output)


def run(size: int) -> Job:
    store().close()
    os.chmod(write("pip", "#!/bin/sh\nexec cat\n"), 0o755)
    return cli("run", "--", "./pip", "install", "shop", stdin=inputs.filled(inputs.install, size), says="tersely show")


def stored(size: int) -> tuple[tersely.Session, str]:
    going = session()
    return going, going.observe(*inputs.output("install", size)).id


def busy_hook(steps: int = 10, rules: int = 0, size: int = 5000) -> Job:
    session(steps, rules, "claude:bench:").suspend()
    return hook(*inputs.output("install", size, 10**7)) if size else hook("git status -s", " M shop.py")


def age(steps: int, calls: int) -> Job:
    """The first call on a history of `steps`, or `calls` later ones. Each call is given the whole history."""
    going, history = session(), [{"role": "user", "content": "fix the build"}]
    for n, (command, output) in enumerate(inputs.steps(steps + calls)):
        call = {"id": str(n), "function": {"name": "bash", "arguments": json.dumps({"command": command})}}
        history.append({"role": "assistant", "content": "", "tool_calls": [call]})
        history.append({"role": "tool", "tool_call_id": str(n), "content": output})
    first, later = history[: 2 * steps + 1], history[2 * steps + 1 :]
    aged = going.age(first) if calls else first

    def work() -> None:
        messages = aged
        for n in range(calls or 1):
            messages = going.age(messages + later[2 * n : 2 * n + 2])
        play(going, [])

    return work


def on_runs(feature: str, count: int) -> Job:
    from tersely.runs import learn, read_runs, replay
    from tersely.support.settings import Settings
    from tersely.support.workers import open_workers

    path, opened = write("runs.jsonl", inputs.recorded_runs(count)), store()
    function = {"replay": replay.replay, "learn": partial(learn.learn, max_rounds=2)}[feature]

    def work() -> None:
        with closing(opened), open_workers(jobs=1) as workers:
            function(read_runs([path]), opened, Settings(), workers)

    return work


def runs_cli(words: tuple[str, ...], count: int) -> Job:
    return cli(*words, write("runs.jsonl", inputs.recorded_runs(count)))


def rules_cli(words: tuple[str, ...], count: int) -> Job:
    store(0 if "import" in words else count).close()
    write("rules.json", json.dumps({"rule": inputs.rules(count)}))
    return cli("rules", *words, stdin=inputs.filled(inputs.install, 5000))


def after_session(words: tuple[str, ...], steps: int) -> Job:
    session(steps).close()
    return cli(*words)


def recorded_skill(count: int) -> tuple[str, str]:
    """A skill that has had its first update, and a patch."""
    tersely.update_skill(path := write("shop/SKILL.md", tersely.zip_skill(inputs.skill(count)).text))
    return path, inputs.instruction(7) + inputs.instruction(10**6)


def update_cli(count: int) -> Job:
    path, patch = recorded_skill(count)
    return cli("skill", "update", path, "-", stdin=patch)


def skill_cli(words: tuple[str, ...], count: int) -> Job:
    return cli("skill", *words, write("shop/SKILL.md", inputs.skill(count)))


def library(count: int) -> Job:
    for n in range(count):
        write(f"skills/shop-{n}/SKILL.md", inputs.skill(40).replace("shop", f"shop-{n}").replace("_", f"_{n}"))
    return cli("skill", "zip", "skills", "--json")


def zip_(make: Callable[[int], str], count: int) -> Job:
    return partial(tersely.zip_skill, make(count))


for shape in inputs.SHAPES:
    add(f"api observe {shape}", "bytes", partial(observe, shape))
add("api observe session", "steps", lambda steps: partial(play, session(), list(inputs.steps(steps))))
add("api observe pool", "rules", lambda rules: partial(play, session(0, rules), list(inputs.steps(20))))
add("api recall", "bytes", lambda size: partial(tersely.Session.recall, *stored(size)))
add("api recall grep", "bytes", lambda size: partial(tersely.Session.recall, *stored(size), grep="cart_.*whl"))
add("api age first call", "steps", partial(age, calls=0))
add("api age 20 more calls", "steps", partial(age, calls=20))
add("api replay", "runs", partial(on_runs, "replay"))
add("api learn", "runs", partial(on_runs, "learn"))
add("api skill zip", "skill rules", partial(zip_, inputs.skill))
add("api skill zip one-section", "skill rules", partial(zip_, lambda count: inputs.skill(count, count)))
add("api skill zip blank-lines", "bytes", partial(zip_, lambda size: "Run the tests." + "\n" * size + "Then tag."))
add("api skill update", "skill rules", lambda count: partial(tersely.update_skill, *recorded_skill(count)))
add("hook idle", "steps", partial(busy_hook, size=0))
add("hook busy session", "steps", busy_hook)
add("hook busy pool", "rules", lambda rules: busy_hook(rules=rules))
add("hook busy output", "bytes", lambda size: busy_hook(size=size))
add("cli run", "log bytes", run)
for shape in "script", "source", "search", "short-lines", "one-line", "blank", "tracebacks", "cjk", "returns":
    add(f"cli filter {shape}", "log bytes", partial(filter_, shape))
add("cli show", "log bytes", lambda size: cli("show", stored(size)[1], says="Collecting"))
add("cli show grep", "log bytes", lambda size: cli("show", stored(size)[1], "--grep", "ERROR", says="ERROR"))
add("cli why", "log bytes", lambda size: cli("why", stored(size)[1], says="Collecting"))
add("cli replay", "runs", partial(runs_cli, ("replay",)))
add("cli learn", "runs", partial(runs_cli, ("learn", "--rounds", "2")))
for words in ("list",), ("test", "learned-0"), ("export",), ("import", "rules.json"):
    add(f"cli rules {words[0]}", "rules", partial(rules_cli, words))
add("cli stats", "steps", partial(after_session, ("stats",)))
add("cli report", "steps", partial(after_session, ("report", "-o", "page.html", "--outputs")))
add("cli skill zip", "skill rules", partial(skill_cli, ("zip",)))
add("cli skill zip folder", "skills", library)
add("cli skill update", "skill rules", update_cli)
_LENIENT = ("--budget", "1000000", "--redundancy", "100", "--skip", "conflict")
add("cli skill check", "skill rules", partial(skill_cli, ("check", *_LENIENT)))


def targets(rounds: int) -> list[dict]:
    """Rounds of the commands that have a stated target, with 500 earlier outputs and 1,000 rules, and new logs each."""
    session(500, 1000, "claude:bench:").suspend()
    turns = []
    for n in range(rounds):
        turn = {"python -c pass": cli() | {"argv": [sys.executable, "-c", "pass"]}}
        turn["hook, nothing to do"] = hook("git status -s", " M shop.py")
        for shape in "install", "script":
            command, log = inputs.output(shape, 5000, 10**7 + 1000 * n)
            turn[f"hook, 5 KB {shape} log"] = hook(f"{command} {n}", log)
            turn[f"filter, 5 KB {shape} log"] = cli("filter", "--command", command, stdin=log, says="tersely show")
        turns.append(turn)
    return turns
