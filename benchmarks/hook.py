"""Time the hook, as `init` registers it, against an empty Python: python benchmarks/hook.py [ROUNDS]

The session has 500 earlier outputs and the pool 1,000 learned rules, in a scratch folder.
"""

import itertools
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tersely import Session
from tersely.hosts.setup.launch import hook_argv
from tersely.rules.schema import Rule
from tersely.store import Store

NAMES = (f"p{n}x" for n in itertools.count())


def install_log() -> str:
    names = itertools.islice(NAMES, 70)
    lines = (f"Collecting {name}\n  Using cached {name}-1.2-py3-none-any.whl (48 kB)\n" for name in names)
    return "".join(lines) + "ERROR: No matching distribution found for ledger==9.9\n"


def script_log() -> str:
    names = itertools.islice(NAMES, 84)
    return "".join(
        f"2026-03-01 10:{n % 60:02}:07 INFO loader: reading shard {name} now\n" for n, name in enumerate(names)
    )


def prepare(home: str, project: str) -> None:
    store = Store(home)
    for n in range(1000):
        programs = ["pip" if n % 50 == 0 else f"tool{n % 200}"]
        store.pool.put(Rule(name=f"learned-{n}", programs=programs, strip=[rf"^step {n} of \d+$"], uses=n % 40))
    store.close()
    sources = itertools.cycle(sorted(Path(os.__file__).parent.glob("*.py")))
    session = Session("fix the build", home, key="claude:bench:", project=project)
    for n in range(250):
        source = next(sources)
        session.observe(f"cat {source.name}", source.read_text(encoding="utf-8")[: 1000 + 20 * n], 0)
        session.observe(f"pip install part{n}", install_log(), 1)
    session.suspend()


def event(project: str, command: str, output: str) -> bytes:
    call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_response": {"stdout": output}}
    return json.dumps({"hook_event_name": "PostToolUse", "session_id": "bench", "cwd": project, **call}).encode()


def measure(argv: list[str], stdin: bytes, home: str) -> tuple[float, float, bytes]:
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    reply = subprocess.run(argv, input=stdin, env={"TERSELY_HOME": home}, stdout=subprocess.PIPE, check=True).stdout
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * wall, 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime), reply


def main(rounds: int) -> None:
    hook = hook_argv("claude", "tersely", project=False)
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as project:
        prepare(home, project)
        cases = {
            "python -c pass": lambda: ([sys.executable, "-c", "pass"], b""),
            "nothing to do": lambda: (hook, event(project, "git status -s", " M shop.py")),
            "5 KB install log": lambda: (hook, event(project, f"pip install {next(NAMES)}", install_log())),
            "5 KB script log": lambda: (hook, event(project, f"python load.py {next(NAMES)}", script_log())),
        }
        times: dict[str, list[tuple[float, float]]] = {name: [] for name in cases}
        for _ in range(rounds):  # in turns, so that a busy moment weighs on every case
            for name, case in cases.items():
                wall, cpu, reply = measure(*case(), home)
                assert bool(reply) == ("log" in name), f"{name}: unexpected reply {reply!r}"
                times[name].append((wall, cpu))
    medians = {name: [statistics.median(column) for column in zip(*rows, strict=True)] for name, rows in times.items()}
    empty = medians["python -c pass"]
    for name, (wall, cpu) in medians.items():
        print(f"{name:18} wall {wall:5.1f} ms ({wall - empty[0]:+5.1f})   CPU {cpu:5.1f} ms ({cpu - empty[1]:+5.1f})")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 40)
