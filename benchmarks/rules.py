"""CPU time of the rules alone: loading the bundled ones, choosing lines, and mining. Run: python benchmarks/rules.py"""

import time
from collections.abc import Callable
from functools import partial

from tersely.output.command import command_of
from tersely.output.screen import read_screen
from tersely.rules.shipped import bundled_rules
from tersely.rules.task import TaskRules
from tersely.store import Store
from tersely.support.settings import Settings

STEPS = {
    "pip install .": "Collecting lib{0}\n  Downloading lib{0}-1.0-py3-none-any.whl (12 kB)\n",
    "go test -v": "=== RUN   TestCase{0}\n--- PASS: TestCase{0} (0.00s)\n",
    "packer build": "Packing asset sprite{0}.png\nIndexing shard shard{0}\n",
}


def milliseconds(work: Callable[[], object], repeats: int = 1) -> float:
    start = time.process_time()
    for _ in range(repeats):
        work()
    return 1000 * (time.process_time() - start) / repeats


def main() -> None:
    print(f"{milliseconds(bundled_rules):9.2f} ms  loading the bundled rules, once in a process")
    for command, step in STEPS.items():
        for count, repeats in ((60, 200), (50_000, 1)):
            rules = TaskRules(Store(None), Settings(evolve="task"), key="benchmark", project="")
            output = "".join(map(step.format, range(count))) + "done\n"
            sheet = read_screen(output, command_of(command), exit_code=0)
            apply = partial(rules.apply, sheet, sheet.segments[0])
            apply()
            learning = milliseconds(rules.learn)
            apply()  # the sheet finds its odd lines once
            print(
                f"{milliseconds(apply, repeats):9.2f} ms  {command}, {2 * count:,} lines (learning: {learning:.1f} ms)"
            )


if __name__ == "__main__":
    main()
