"""CPU time a line for the odd one out, tables and diagnostics, which must not grow with the size of the output.

python benchmarks/tables.py
"""

import random
import time
from collections.abc import Callable

from tersely.output.diagnostics import find_diagnostics, group_by_cause
from tersely.output.odd import odd_lines
from tersely.output.tables import tabulate

SIZES = (100, 5_000, 50_000)
LINES: dict[str, Callable[[int, random.Random], str]] = {
    "log": lambda i, rng: (
        f"2026-05-02 {i // 3600:02}:{i // 60 % 60:02}:{i % 60:02} INFO GET /a/{i} {rng.randint(9, 40)}ms"
    ),
    "prose": lambda _, rng: " ".join(f"w{rng.randrange(900)}" + rng.choice(",  ;(") for _ in range(rng.randint(1, 9))),
    "numbers": lambda _, rng: ", ".join(f"{rng.uniform(-1, 1):.4f}" for _ in range(8)),
    "findings": lambda i, _: f"src/m{i // 50}.py:{i}: error: message {i % 7} [code]",
    "frames": lambda _, rng: f"\tat app.Tree.depth(Tree.java:{rng.randrange(3)})",
}
STEPS = {
    "odd": odd_lines,
    "tables": tabulate,
    "diagnostics": lambda lines: group_by_cause(lines, find_diagnostics(lines)),
}


def main() -> None:
    print("microseconds a line, at", *SIZES, "lines")
    for step, run in STEPS.items():
        run(["warm"] * 9)
        for kind, line in LINES.items():
            times = []
            for size in SIZES:
                rng = random.Random(0)
                lines = [line(i, rng) for i in range(size)]
                began = time.process_time()
                run(lines)
                times.append((time.process_time() - began) / size * 1e6)
            print(f"{step:12}{kind:10}", *(f"{each:7.1f}" for each in times))


if __name__ == "__main__":
    main()
