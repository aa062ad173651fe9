"""Time every feature through the API, the CLI and the hook, on small, usual and ten-times-usual inputs.

prepare.py and resident.py give percentiles, the proxy's time and the resident's memory.
"""

import argparse
import compileall

from measure import Cost, listing, measure

import tersely

CASES = listing()


def growth(names: list[str], repeat: int) -> None:
    """CPU time, as it depends least on what else the machine is doing.

    Through a resident, and for `run`, it is the time waited. Each figure is the least of its repeats.
    """
    print("| Case | Usual size | Small, ms | Usual, ms | Tenfold, ms | Growth | Usual, MB | Tenfold, MB |")
    print("| --- | --- |" + " ---: |" * 6)
    for name in names:
        unit, sizes = CASES[name]
        costs = [Cost(*map(min, zip(*[measure(name, n) for _ in range(repeat)], strict=True))) for n in sizes]
        _, usual, large = costs
        times = " | ".join(f"{1000 * cost.cpu:,.{int(cost.cpu < 0.01)}f}" for cost in costs)
        figures = f"{times} | {large.cpu / usual.cpu:.1f} | {usual.peak:.0f} | {large.peak:.0f}"
        print(f"| {name} | {sizes[1]:,} {unit.split()[-1]} | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("python benchmarks", description=__doc__)
    parser.add_argument("words", nargs="*", help="only the cases whose name holds one of these")
    parser.add_argument("--quick", action="store_true", help="each case once, on its small input, to see that it works")
    parser.add_argument("--repeat", type=int, default=3, metavar="N", help="measure N times (%(default)s)")
    args = parser.parse_args()
    names = [name for name in CASES if any(word in name for word in args.words or [""])]
    if not names:
        parser.error(f"no case has such a name; the cases are {', '.join(CASES)}")
    compileall.compile_dir(tersely.__path__[0], quiet=1)  # as an installer does
    if args.quick:
        for name in names:
            print(f"{name}: {1000 * measure(name, CASES[name][1][0]).cpu:.0f} ms", flush=True)
        return
    growth(names, args.repeat)


main()
