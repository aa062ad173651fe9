"""The time of `Session.prepare` as a history grows: python benchmarks/prepare.py [TOKENS...]

Each step adds a read, an edit or a test run, made of the standard library's own files. The times are CPU time, over
the last quarter of the calls before the history reaches each size, and at least 100. They include the first sight of
each new result. The slowest call is usually one in which Python collects all of the process's garbage.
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
LEAST_MEASURED = 100  # calls


def tool_use(rng, number):
    """The name, arguments and output of a call: a read, an edit and a test run in turn."""
    path = rng.choice(FILES)
    lines = path.read_text(encoding="utf-8", errors="replace").splitlines()[:160]
    if number % 3 == 0:
        return "Read", {"file_path": str(path)}, "\n".join(f"{i}\t{line}" for i, line in enumerate(lines, 1))
    if number % 3 == 1:
        edit = {"file_path": str(path), "old_string": "\n".join(lines[-9:]), "new_string": "\n".join(lines[-15:])}
        return "Edit", edit, f"The file {path} has been updated."
    passed = "".join(f"tests/test_{path.stem}.py::test_{i} PASSED\n" for i in range(30))
    return "Bash", {"command": f"pytest -v -k {path.stem}"}, passed + "30 passed in 0.4s\n"


def exchange(rng, number):
    """The two messages of one more call and its result."""
    id = f"call_{2 * number + 1}"
    name, arguments, output = tool_use(rng, number)
    call = {"type": "tool_use", "id": id, "name": name, "input": arguments}
    return [
        {"role": "assistant", "content": [{"type": "text", "text": "Next."}, call]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": output}]},
    ]


def timed_prepare(session, messages, idle=1):
    """The messages to send, and the milliseconds of CPU time that it took to make them."""
    began = time.process_time()
    sent = session.prepare(messages, model="claude-opus-5-5", cache_ttl=300, idle=idle)
    return sent, 1000 * (time.process_time() - began)


def grow(session, messages, tokens):
    """Add calls to the messages until what is sent has so many tokens. Returns the time of each `prepare`."""
    rng = random.Random(0)
    times = []
    size = 0
    while size < tokens:
        messages += exchange(rng, len(times))
        sent, spent = timed_prepare(session, messages)
        size += estimate(str(sent[-2:]))
        times.append(spent)
    return times


def measure(tokens):
    """Print the times for one size. Nothing ages until the end, so that the history really is that long."""
    messages = [{"role": "user", "content": "Tidy the library."}]
    with tempfile.TemporaryDirectory() as home, Session(home=home) as session:
        session.settings.cache_prices = (0.0, 1.25)  # each call weighs a rewrite, and none pays
        times = grow(session, messages, tokens)
        _, unchanged = timed_prepare(session, messages)
        _, ageing = timed_prepare(session, messages, idle=900)
        assert session.fault is None, session.fault
    last = times[-max(LEAST_MEASURED, len(times) // 4) :]
    print(
        f"{tokens:>9,} tokens, {len(times):>4} calls: median {statistics.median(last):.1f} ms, "
        f"99th percentile {statistics.quantiles(last, n=100)[98]:.1f}, slowest {max(last):.1f}, "
        f"unchanged {unchanged:.1f}, ageing all {ageing:.0f}"
    )


if __name__ == "__main__":
    for tokens in map(int, sys.argv[1:] or ("150000", "1000000")):
        measure(tokens)
