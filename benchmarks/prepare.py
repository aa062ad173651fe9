"""The time of `Session.prepare` as a history grows: python benchmarks/prepare.py [TOKENS...]

Each step adds a read, an edit or a test run, made of the standard library's own files. The times are CPU time, over
the last 100 calls before the history reaches each size. They include the first sight of each new result.
"""

import random
import statistics
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

from tersely import Session
from tersely.support.tokens import estimate

FILES = sorted(path for path in Path(sysconfig.get_path("stdlib")).glob("**/*.py") if "site-packages" not in path.parts)
MEASURED_CALLS = 100


def step(rng, n):
    """A call, and its result."""
    path = rng.choice(FILES)
    lines = path.read_text(encoding="utf-8", errors="replace").splitlines()[:160]
    if n % 3 == 0:
        return "Read", {"file_path": str(path)}, "\n".join(f"{i}\t{line}" for i, line in enumerate(lines, 1))
    if n % 3 == 1:
        edit = {"file_path": str(path), "old_string": "\n".join(lines[-9:]), "new_string": "\n".join(lines[-15:])}
        return "Edit", edit, f"The file {path} has been updated."
    passed = "".join(f"tests/test_{path.stem}.py::test_{i} PASSED\n" for i in range(30))
    return "Bash", {"command": f"pytest -v -k {path.stem}"}, passed + "30 passed in 0.4s\n"


def timed(work):
    began = time.process_time()
    result = work()
    return result, 1000 * (time.process_time() - began)


def measure(tokens):
    """The cache stays warm and nothing ages until the end, so that the history really is that long."""
    rng = random.Random(0)
    messages = [{"role": "user", "content": "Tidy the library."}]
    times = []
    size = 0
    with tempfile.TemporaryDirectory() as home, Session(home=home) as session:

        def prepare(idle=1):
            return session.prepare(messages, model="claude-opus-5-5", cache_ttl=300, idle=idle)

        session.settings.cache_prices = (0.0, 1.25)  # each call weighs a rewrite, and none pays
        while size < tokens:
            id = f"call_{len(messages)}"
            name, arguments, output = step(rng, len(messages) // 2)
            call = {"type": "tool_use", "id": id, "name": name, "input": arguments}
            messages.append({"role": "assistant", "content": [{"type": "text", "text": "Next."}, call]})
            messages.append(
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": output}]}
            )
            sent, spent = timed(prepare)
            size += estimate(str(sent[-2:]))
            times.append(spent)
        again = timed(prepare)[1]
        rewrite = timed(lambda: prepare(idle=900))[1]
        assert session.fault is None, session.fault
    last = times[-MEASURED_CALLS:]
    print(
        f"{tokens:>9,} tokens, {len(times):>4} calls: median {statistics.median(last):.1f} ms, "
        f"99th percentile {statistics.quantiles(last, n=100)[98]:.1f}, unchanged {again:.1f}, ageing all {rewrite:.0f}"
    )


if __name__ == "__main__":
    for tokens in map(int, sys.argv[1:] or ("150000", "1000000")):
        measure(tokens)
