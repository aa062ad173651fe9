"""CPU time of `stats` on a large ledger, and of a host's 30-day spending over many transcripts.

python benchmarks/bill.py [MEGABYTES]
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from tersely.report.savings import Scope, read_savings
from tersely.runs.spending import read_spending
from tersely.store import Store
from tersely.store.events import OUTPUT, Usage
from tersely.support.settings import Settings

CALLS = 100  # in a session
RESULT = "    value = compute(the_input, another_argument)  # and a comment\n" * 70


def timed(label: str, work: Callable[[], object]) -> None:
    start = time.process_time()
    work()
    print(f"{label}: {time.process_time() - start:.2f} s", flush=True)


def transcript(session: int) -> str:
    """About half a megabyte in Claude Code's format."""
    rows = []
    for n in range(CALLS):
        key = f"{session}_{n}"
        usage = {"cache_read_input_tokens": 20_000 + 1000 * n, "cache_creation_input_tokens": 1000, "output_tokens": 90}
        call = {"type": "tool_use", "id": key, "name": "Read", "input": {"file_path": f"/project/{n}.py"}}
        reply = {"id": key, "model": "claude-opus-5-5", "content": [call], "usage": usage}
        result = {"content": [{"type": "tool_result", "tool_use_id": key, "content": RESULT}]}
        common = {"cwd": "/project", "timestamp": datetime.now(UTC).isoformat()}
        rows += [{"type": "assistant", "message": reply, **common}, {"type": "user", "message": result, **common}]
    return "".join(json.dumps(row) + "\n" for row in rows)


def main(megabytes: int) -> None:
    with tempfile.TemporaryDirectory() as home, closing(Store(f"{home}/store")) as store:
        folder = Path(home, ".claude", "projects", "project")
        folder.mkdir(parents=True)
        for session in range(megabytes * 10**6 // len(transcript(0)) + 1):
            (folder / f"{session}.jsonl").write_text(transcript(session))
        settings = Settings(f"{home}/store")
        for label in "first read", "once read":
            timed(f"{megabytes} MB, {label}", lambda: read_spending(store, settings, {"HOME": home}, "claude"))

        with store.db.transaction():
            for n in range(50_000):
                session = str(n // CALLS)
                store.events.add("/project", f"tool{n % 20}", OUTPUT, 900, 500, session=session)
                store.events.usage(
                    "/project", session, "claude-opus-5-5", Usage(3, 20_000 + 700 * (n % CALLS), 700, 90)
                )
        timed("stats over 50,000 calls", lambda: read_savings(store, Scope()))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
