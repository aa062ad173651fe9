"""Time every feature through the API, the CLI and the hook, on small, usual and ten-times-usual inputs."""

import argparse
import compileall
import statistics
import tempfile

from cases import CASES
from measure import Cost, measure, prepare, start

import tersely

LARGE_LOG = 100_000_000


def growth(names: list[str], repeat: int) -> None:
    """CPU time, as it depends least on what else the machine is doing. Each figure is the least of its repeats."""
    print("| Case | Usual size | Small, ms | Usual, ms | Tenfold, ms | Growth | Usual, MB | Tenfold, MB |")
    print("| --- | --- |" + " ---: |" * 6)
    for name in names:
        unit, sizes, _ = CASES[name]
        costs = [Cost(*map(min, zip(*[measure(name, n) for _ in range(repeat)], strict=True))) for n in sizes]
        _, usual, large = costs
        times = " | ".join(f"{1000 * cost.cpu:,.{int(cost.cpu < 0.01)}f}" for cost in costs)
        figures = f"{times} | {large.cpu / usual.cpu:.1f} | {usual.peak:.0f} | {large.peak:.0f}"
        print(f"| {name} | {sizes[1]:,} {unit.split()[-1]} | {figures} |", flush=True)


def targets(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        turns = prepare("targets", rounds, folder)  # in turns, so that a busy moment weighs on every command
        costs = [[start(job, folder) for job in turn.values()] for turn in turns]
    medians = [Cost(*map(statistics.median, zip(*column, strict=True))) for column in zip(*costs, strict=True)]
    for name, (wall, cpu, _) in zip(turns[0], medians, strict=True):
        extra = f"{1000 * (wall - medians[0].wall):+.0f} wall, {1000 * (cpu - medians[0].cpu):+.0f} CPU"
        print(f"{name}: {1000 * wall:.0f} ms ({extra})")
    wall, cpu, peak = measure("cli run", LARGE_LOG)
    size = LARGE_LOG / 1e6
    print(f"run {size:.0f} MB: {size / wall:.1f} MB/s wall, {size / cpu:.1f} MB/s CPU, {peak:.0f} MB at most")


def main() -> None:
    parser = argparse.ArgumentParser("python benchmarks", description=__doc__)
    parser.add_argument("words", nargs="*", help="only the cases whose name holds one of these; `targets` is one")
    parser.add_argument("--quick", action="store_true", help="each case once, on its small input, to see that it works")
    parser.add_argument("--repeat", type=int, default=3, metavar="N", help="measure N times (%(default)s)")
    args = parser.parse_args()
    names = [name for name in [*CASES, "targets"] if any(word in name for word in args.words or [""])]
    if not names:
        parser.error(f"no case has such a name; the cases are {', '.join(CASES)}")
    compileall.compile_dir(tersely.__path__[0], quiet=1)  # as an installer does
    cases = [name for name in names if name in CASES]
    if args.quick:
        for name in cases:
            print(f"{name}: {1000 * measure(name, CASES[name][1][0]).cpu:.0f} ms", flush=True)
        return
    if cases:
        growth(cases, args.repeat)
    if "targets" in names:
        targets(15 * args.repeat)


main()
