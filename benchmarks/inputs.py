"""Seeded inputs of any size, so that the benchmark needs no data."""

import itertools
import json
import random
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

_NOUNS = "order cart price ledger invoice queue worker shard cache token route schema index report batch user"
_VERBS = "Check Run Keep Review Validate Record Update Rebuild Test Describe Compare Close"
NOUNS, VERBS = _NOUNS.split(), _VERBS.split()
PROMPT = "root@box:/app# "


def name(n: int) -> str:
    return "_".join(NOUNS[(n * 2654435761 >> shift) % len(NOUNS)] for shift in (8, 16)) + f"{n:x}"


def filled(line: Callable[[int], str], size: int, start: int = 0) -> str:
    """Whole lines, to at least `size` bytes."""
    lines, numbers = [], itertools.count(start)
    while size > 0:
        lines.append(line(next(numbers)))
        size -= len(lines[-1].encode())
    return "".join(lines)


def install(n: int) -> str:
    error = f"ERROR: No matching distribution found for {name(n)}\n" * (n % 1000 == 40)
    return f"Collecting {name(n)}\n  Downloading {name(n)}-1.{n % 9}-py3-none-any.whl ({n % 900} kB)\n{error}"


def script(n: int) -> str:
    return f"2026-03-01 10:{n // 60 % 60:02}:{n % 60:02} INFO loader: reading shard {name(n)} now\n"


def source(n: int) -> str:
    return f"def {name(n)}(items):\n    if not items:\n        return None\n    return {name(n + 7)}(items) * {n}\n\n"


def traceback(n: int) -> str:
    frame = f'  File "app/{name(n)}.py", line {n % 400}, in load\n    total = add(prices)\n'
    return f"Traceback (most recent call last):\n{frame}ValueError: bad row {n}\n"


def path(n: int) -> str:
    return f"src/{name(n // 200)}/{name(n // 10)}/{name(n)}.py"


# For each shape of output: a command that prints it, and its nth line.
USUAL = {
    "install": ("pip install -r requirements.txt", install),
    "script": ("python load.py", script),
    "source": ("cat shop.py", source),
    "search": ("grep -rn total src", lambda n: f"{path(n // 6)}:{n % 6 * 17 + 3}:    total = {name(n)}(items)\n"),
}
AWKWARD = {
    "short-lines": ("make", lambda n: f"{n % 97}\n"),
    "one-line": ("make", lambda n: f"{name(n)}={n} "),
    "blank": ("make", lambda n: "\n"),
    "identical": ("python load.py", lambda n: "waiting for the lock\n"),
    "alternating": ("python load.py", lambda n: f"state of the {NOUNS[n % 3]} is unchanged\n"),
    "tracebacks": ("python load.py", traceback),
    "errors": ("make", lambda n: f"{path(n)}:{n}:1: error: expected ';'\n"),
    "prompts": ("ls\n", lambda n: f"{PROMPT}echo {name(n)}\n{name(n)}\n"),
    "empty-prompts": ("", lambda n: f"{PROMPT}\n"),
    "like-prompts": ("ls\n", lambda n: f"{PROMPT}ls\n"),
    "identical-in-a-file": ("cat data.txt", lambda n: "0, 0, 0, 0, 0, 0\n"),
    "paths": ("find src -type f", lambda n: path(n) + "\n"),
    "long-listing": ("ls -l", lambda n: f"-rw-r--r-- 1 root root {n * 37} Mar  1 10:{n % 60:02} {name(n)}.py\n"),
    "numbered": ("cat -n shop.py", lambda n: f"{n + 1:6}\t    total += {NOUNS[n % 5]}.price\n"),
    "json": ("curl localhost", lambda n: json.dumps({"id": n, "name": name(n), "tags": ["new"]}, indent=2) + "\n"),
    "tests": ("pytest -v", lambda n: f"tests/test_{n // 20}.py::test_{name(n)} PASSED   [ 50%]\n"),
    "mined": ("packer build", lambda n: f"Packing asset sprite{n}.png\nIndexing shard shard{n}\n"),
    "numbers": ("python load.py", lambda n: ", ".join(f"{n * k % 997 / 997:.4f}" for k in range(1, 9)) + "\n"),
    "frames": ("java App", lambda n: f"\tat app.Tree.depth(Tree.java:{n * n % 7})\n"),
    "cjk": ("python load.py", lambda n: f"正在处理 第{n}个文件 データを読み込み中 {name(n)}\n"),
    "returns": ("wget file", lambda n: f"\r{n % 100:3}% [{'=' * (n % 20):20}] {n} KB/s"),
    "bare-returns": ("make", lambda n: "\r"),
    "colours": ("npm test", lambda n: f"\x1b[32m  ✓\x1b[0m \x1b[2m{name(n)} works\x1b[0m\n"),
}
SHAPES = USUAL | AWKWARD


def output(shape: str, size: int, start: int = 0) -> tuple[str, str]:
    command, line = SHAPES[shape]
    return command, filled(line, size, start)


def steps(count: int, seed: int = 0) -> Iterator[tuple[str, str]]:
    """An agent's commands and outputs. One in four is a repeat, but never at once, as that is a complaint."""
    choose = random.Random(seed)
    for n in range(count):
        place = choose.randrange(max(n - 12, 0), n - 1) if n % 4 == 3 else n
        command, text = output(list(USUAL)[place % 5 % 4], 600 + place * 997 % 5000, (seed * 7919 + place) * 100)
        yield f"cd part{place} && {command}", text


def history(count: int) -> list[dict]:
    """A task and `count` steps, as Anthropic's messages."""
    messages = [{"role": "user", "content": "fix the build"}]
    for n, (command, text) in enumerate(steps(count)):
        call = {"type": "tool_use", "id": f"call_{n}", "name": "Bash", "input": {"command": command}}
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": text}
        messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    return messages


def transcript(session: str, project: str, model: str) -> str:
    """About a megabyte in Claude Code's format."""
    head = {"sessionId": session, "cwd": project, "timestamp": datetime.now(UTC).isoformat()}
    rows = []
    for n in range(200):
        key = f"{session}-{n}"
        call = {"type": "tool_use", "id": key, "name": "Bash", "input": {"command": "make"}}
        usage = {"input_tokens": 5, "cache_read_input_tokens": 40_000 + 900 * n, "output_tokens": 80}
        asked = {"id": key, "role": "assistant", "model": model, "content": [call], "usage": usage}
        result = {"type": "tool_result", "tool_use_id": key, "content": "a line of output\n" * 240}
        for message in asked, {"role": "user", "content": [result]}:
            rows.append(head | {"type": message["role"], "uuid": key + message["role"], "message": message})
    return "".join(json.dumps(row) + "\n" for row in rows)


def recorded_runs(count: int) -> str:
    """Runs of 20 steps, in the plain format."""
    runs = (
        {"task": f"fix the {name(n)}", "steps": [{"command": c, "output": o, "exit_code": 0} for c, o in steps(20, n)]}
        for n in range(count)
    )
    return "".join(json.dumps(run) + "\n" for run in runs)


def rules(count: int) -> list[dict]:
    return [
        {"name": f"learned-{n}", "programs": [f"tool{n % 200}" if n % 50 else "pip"], "strip": [rf"^step {n} of \d+$"]}
        for n in range(count)
    ]


def instruction(n: int) -> str:
    choose = random.Random(n)
    first, second, third = choose.sample(NOUNS, 3)
    guard = f"If the {third} is stale, " * (n % 4 == 0)
    verb = choose.choice(VERBS)
    text = f"{verb.lower() if guard else verb} the {first} of each {second} with `{name(n)}`"
    return f"- {guard}{text}{choose.choice(['', ' in order to catch faults', f' at most {n % 9 + 2} times'])}.\n"


def skill(count: int, section: int = 12) -> str:
    """A skill of `count` rules, of which one in five restates a recent one."""
    parts = ["---\nname: shop\ndescription: Work on the shop.\n---\n\n# Shop\n"]
    for n in range(count):
        if n % section == 0:
            parts.append(f"\n## The {name(n).replace('_', ' ')}\n\n")
        parts.append(instruction(n - 3 if n % 5 == 4 else n))
    return "".join(parts)
