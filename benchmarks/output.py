"""CPU time of the pure pass with the bundled rules, on small and large outputs of each kind.

python benchmarks/output.py [NAME]    # with a name, profile that case
"""

from __future__ import annotations

import cProfile
import json
import random
import sys
import time
from collections.abc import Callable

from tersely.output.compress import Arrival, compress
from tersely.output.context import Context
from tersely.output.sheet import Segment, Sheet, Verdict
from tersely.output.source import Source
from tersely.rules.executor import Selection
from tersely.rules.shipped import bundled_rules
from tersely.rules.triggers import takes_rules

SIZES = (5_000, 200_000, 5_000_000)
RANDOM = random.Random(1)


def word() -> str:
    return "".join(RANDOM.choices("aeioubcdfglmnprst", k=7))


# The command, and its nth line.
CASES: dict[str, tuple[str, Callable[[int], str]]] = {
    "install": (
        "pip install .",
        lambda n: f"Collecting {word()}\n  Downloading {word()}-1.{n}-py3-none-any.whl (9 kB)",
    ),
    "tests": ("pytest -v", lambda n: f"tests/test_{n // 20}.py::test_{word()} PASSED   [ 50%]"),
    "log": ("./job", lambda n: f"2026-05-02 10:{n // 60 % 60:02}:{n % 60:02} INFO sent {word()} in {20 + n % 9}ms"),
    "errors": ("mypy src", lambda n: f"src/m{n // 9}.py:{n}: error: Name '{'abc'[n % 3]}' is not defined"),
    "file": ("cat -n a.py", lambda n: f"{n + 1:6}\t    {word()} = {word()}({n})"),
    "search": ("grep -rn x src", lambda n: f"src/pkg/m{n // 9}.py:{n}:    x = {word()}"),
    "json": ("curl localhost", lambda n: json.dumps({"id": n, "name": word(), "tags": [word()]}, indent=2)),
}


def bundled(sheet: Sheet, segment: Segment) -> dict[int, Verdict]:
    if not takes_rules(segment.command):
        return {}
    selection = Selection(sheet, segment)
    selection.add(list(bundled_rules().values()))
    return selection.verdicts()


def text_of(line: Callable[[int], str], size: int) -> str:
    return "".join(line(n) + "\n" for n in range(size // (len(line(500)) + 1)))


def milliseconds(command: str, text: str) -> float:
    """For one pass and its entry, with the same output already in the context."""
    arrival = Arrival(text, Source.shell(command), exit_code=0)
    earlier = compress(arrival, choose=bundled).entry("100000")
    context = Context([earlier] if earlier else [])
    rounds = max(1, 300_000 // len(text))
    began = time.process_time()
    for _ in range(rounds):
        compress(arrival, context, bundled).entry("100001")
    return 1000 * (time.process_time() - began) / rounds


def main() -> None:
    if sys.argv[1:]:
        command, line = CASES[sys.argv[1]]
        with cProfile.Profile() as profile:
            milliseconds(command, text_of(line, int(sys.argv[2]) if sys.argv[2:] else SIZES[0]))
        profile.print_stats("cumtime")
        return
    print(f"{'ms':10}" + "".join(f"{size:>12,}" for size in SIZES))
    for name, (command, line) in CASES.items():
        print(f"{name:10}" + "".join(f"{milliseconds(command, text_of(line, size)):12.1f}" for size in SIZES))


if __name__ == "__main__":
    main()
