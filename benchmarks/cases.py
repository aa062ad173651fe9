"""What is timed. A case makes its input in the current folder, and returns a call to time or a process to time."""

import itertools
import json
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import inputs

import tersely
from tersely.hosts.setup.launch import hook_argv
from tersely.messages.parts import Call
from tersely.runs import learn, read_runs, replay
from tersely.store import Store
from tersely.store.events import OUTPUT, Usage
from tersely.support.settings import Settings
from tersely.support.workers import open_workers

Job = Callable[[], object] | dict


class Case(NamedTuple):
    unit: str
    sizes: tuple[int, int, int]
    make: Callable[[int], Job]


CASES: dict[str, Case] = {}
MODEL = "claude-opus-5-5"
_NUMBERS = itertools.count()
SIZES = {  # small, usual, and ten times that
    "bytes": (1000, 50_000, 500_000),
    "log bytes": (10_000, 1_000_000, 10_000_000),
    "steps": (10, 100, 1000),
    "rules": (30, 300, 3000),
    "runs": (2, 10, 100),
    "skill rules": (15, 150, 1500),
    "skills": (2, 10, 100),
    "files": (100, 10_000, 100_000),
    "transcripts": (1, 100, 1000),  # of about a megabyte
    "calls": (100, 5000, 50_000),
}


def add(name: str, unit: str, make: Callable[[int], Job]) -> None:
    CASES[name] = Case(unit, SIZES[unit], make)


def write(name: str, text: str) -> str:
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode())
    return name


def cli(*words: str, stdin: str = "", says: str = "") -> dict:
    """`says` must be in what it prints, so that a command that did nothing is not taken for a quick one."""
    argv = [os.path.join(os.path.dirname(sys.executable), "tersely"), *words]
    return {"argv": argv, "stdin": write(f"stdin-{next(_NUMBERS)}", stdin), "says": says}


def hook(command: str, output: str) -> dict:
    event = {"hook_event_name": "PostToolUse", "session_id": "bench", "cwd": os.getcwd(), "tool_name": "Bash"}
    event |= {"tool_use_id": f"call_{next(_NUMBERS)}", "tool_input": {"command": command}}
    event |= {"tool_response": {"stdout": output}}
    job = cli(stdin=json.dumps(event), says="tersely show" if len(output) > 200 else "")
    return job | {"argv": hook_argv("claude", "tersely", project=False)}


def through_resident(job: dict) -> dict:
    """The job, after one that starts a resident and has it load the session."""
    return job | {"starter": hook(*inputs.output("install", 5000, 10**8))}


def run_now(job: dict) -> None:
    subprocess.run(job["argv"], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True)


def store(rules: int = 0) -> None:
    """Make the store, so that no timed job has to."""
    Store(os.environ["TERSELY_HOME"]).close()
    if rules:
        run_now(cli("rules", "import", write("pool.json", json.dumps({"rule": inputs.rules(rules)}))))


def session(steps: int = 0, rules: int = 0, key: str | None = None) -> tersely.Session:
    """One that is under way."""
    store(rules)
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


def see(tool: str, arguments: dict, shape: str, size: int) -> Job:
    going = session()
    _, text = inputs.output(shape, size)

    def work() -> None:
        going.see(Call("call_1", tool, arguments), text)
        play(going, [])

    return work


def filter_(shape: str, size: int) -> Job:
    store()
    command, output = inputs.output(shape, size)
    return cli("filter", "--command", command, stdin=output)


def run(size: int) -> Job:
    store()
    os.chmod(write("pip", "#!/bin/sh\nexec cat\n"), 0o755)
    job = cli("run", "--", "./pip", "install", "shop", stdin=inputs.filled(inputs.install, size), says="tersely show")
    return job | {"detaches": True}


def stored(size: int) -> tuple[tersely.Session, str]:
    going = session()
    return going, going.observe(*inputs.output("install", size)).id


def busy_hook(steps: int = 10, rules: int = 0, size: int = 5000) -> Job:
    session(steps, rules, "claude:bench:").suspend()
    return hook(*inputs.output("install", size, 10**7)) if size else hook("git status -s", " M shop.py")


def resident_hook(**sizes: int) -> Job:
    return through_resident(busy_hook(**sizes))


def prepare(steps: int, *, first: bool = False, calls: int = 1, idle: float = 1) -> Job:
    """The first call on a history of `steps`, or later ones that each add a step. Each is given the whole history."""
    going = session()
    history = inputs.history(steps + calls)

    def call(done: int, idle: float) -> None:
        going.prepare(history[: 2 * done + 1], model=MODEL, cache_ttl=300, idle=idle)
        play(going, [])

    def work() -> None:
        for n in range(calls):
            call(steps + n + 1, idle)

    if not first:
        call(steps, idle=1)
    return work


def on_runs(function: Callable[..., object], count: int) -> Job:
    path = write("runs.jsonl", inputs.recorded_runs(count))
    opened = Store(os.environ["TERSELY_HOME"])

    def work() -> None:
        with closing(opened), open_workers(jobs=1) as workers:
            function(read_runs([path]), opened, Settings(), workers)

    return work


def runs_cli(words: tuple[str, ...], count: int) -> Job:
    return cli(*words, write("runs.jsonl", inputs.recorded_runs(count)))


def rules_cli(words: tuple[str, ...], count: int) -> Job:
    store(0 if "import" in words else count)
    write("rules.json", json.dumps({"rule": inputs.rules(count)}))
    return cli("rules", *words, stdin=inputs.filled(inputs.install, 5000))


def after_session(words: tuple[str, ...], steps: int) -> Job:
    session(steps).close()
    return cli(*words)


def ledger(calls: int) -> Job:
    with closing(Store(os.environ["TERSELY_HOME"])) as opened, opened.db.transaction():
        for n in range(calls):
            key, step = divmod(n, 100)
            opened.events.add("/project", f"tool{n % 20}", OUTPUT, 900, 500, session=str(key))
            opened.events.add_usage("/project", str(key), MODEL, Usage(3, 20_000 + 700 * step, 700, 90))
    return cli("stats", says="$")


def context(files: int) -> Job:
    for n in range(files):
        write(f"part{n // 2000}/module{n // 20}/file{n}.py", "")
    write("CLAUDE.md", "".join(f"- Keep `part{n % 50}/module{n}/gone.py` under {n} lines.\n" for n in range(300)))
    for n in range(30):
        write(f".claude/skills/shop-{n}/SKILL.md", inputs.skill(5).replace("shop", f"shop-{n}"))
    return cli("context", "claude", says="CLAUDE.md")


def context_zip(count: int) -> Job:
    write("CLAUDE.md", inputs.skill(count))
    write(".claude/rules/shop.md", inputs.skill(count // 3))
    return cli("context", "claude", "--zip")


def audit(count: int) -> Job:
    source = inputs.skill(count)
    return cli("skill", "audit", write("old.md", source), write("new.md", tersely.zip_skill(source).text))


def set_up(command: str, rules: int) -> Job:
    """`init`, `doctor` or `uninstall`, where Claude Code's settings hold so many permission rules."""
    settings = {"permissions": {"allow": [f"Bash(tool{n} *)" for n in range(rules)]}}
    write(f"{Path.home()}/.claude/settings.json", json.dumps(settings, indent=2))
    if command != "init":
        run_now(cli("init", "claude"))
    return cli(command, "claude")


def transcripts(count: int, *, read_before: bool) -> Job:
    for n in range(count):
        write(f"{Path.home()}/.claude/projects/project/{n}.jsonl", inputs.transcript(str(n), os.getcwd(), MODEL))
    job = context(100) | {"says": "$"}
    if read_before:
        run_now(job)
    return job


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
add("api see read", "bytes", partial(see, "Read", {"file_path": "shop.py"}, "numbered"))
add("api see search", "bytes", partial(see, "Grep", {"pattern": "total"}, "search"))
add("api see unknown tool", "bytes", partial(see, "mcp__shop__orders", {}, "json"))
add("api prepare first call", "steps", partial(prepare, first=True))
add("api prepare 20 more calls", "steps", partial(prepare, calls=20))
add("api prepare cold cache", "steps", partial(prepare, idle=900))
add("api replay", "runs", partial(on_runs, replay.replay))
add("api learn", "runs", partial(on_runs, partial(learn.learn, max_rounds=2)))
add("api skill zip", "skill rules", partial(zip_, inputs.skill))
add("api skill zip one-section", "skill rules", partial(zip_, lambda count: inputs.skill(count, count)))
add("api skill zip blank-lines", "bytes", partial(zip_, lambda size: "Run the tests." + "\n" * size + "Then tag."))
add("api skill update", "skill rules", lambda count: partial(tersely.update_skill, *recorded_skill(count)))
for way, make in ("alone", busy_hook), ("resident", resident_hook):
    add(f"hook {way} idle", "steps", lambda steps, make=make: make(steps=steps, size=0))
    add(f"hook {way} session", "steps", lambda steps, make=make: make(steps=steps))
    add(f"hook {way} pool", "rules", lambda rules, make=make: make(rules=rules))
    add(f"hook {way} output", "bytes", lambda size, make=make: make(size=size))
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
add("cli stats ledger", "calls", ledger)
add("cli context", "files", context)
add("cli context new transcripts", "transcripts", partial(transcripts, read_before=False))
add("cli context known transcripts", "transcripts", partial(transcripts, read_before=True))
add("cli context zip", "skill rules", context_zip)
for command in "init", "doctor", "uninstall":
    add(f"cli {command}", "rules", partial(set_up, command))
add("cli report", "steps", partial(after_session, ("report", "-o", "page.html", "--outputs")))
add("cli skill zip", "skill rules", partial(skill_cli, ("zip",)))
add("cli skill zip folder", "skills", library)
add("cli skill audit", "skill rules", audit)
add("cli skill update", "skill rules", update_cli)
_LENIENT = ("--budget", "1000000", "--redundancy", "100", "--skip", "conflict")
add("cli skill check", "skill rules", partial(skill_cli, ("check", *_LENIENT)))
