"""`tersely context` in a repository of 100,000 files, and with 1 GB of transcripts that have been read once.

python benchmarks/context.py [MEGABYTES]
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

CALLS = 200  # in a transcript, which makes it about 1 MB


def write_project(project: Path) -> None:
    for number in range(100_000):
        folder = project / f"part{number // 2000}" / f"module{number // 20}"
        if number % 20 == 0:
            folder.mkdir(parents=True)
        (folder / f"file{number}.py").touch()
    (project / ".git").mkdir()
    rules = (f"- Keep `part{n % 50}/module{n}/gone.py` under {n} lines, and test case{n}.\n" for n in range(300))
    (project / "CLAUDE.md").write_text("".join(rules))
    for number in range(30):
        skill = project / f".claude/skills/skill{number}/SKILL.md"
        skill.parent.mkdir(parents=True)
        skill.write_text(f"---\nname: skill{number}\ndescription: Use for task {number}.\n---\nDo it.\n")


def write_transcript(path: Path, project: Path) -> None:
    head = {"sessionId": path.stem, "cwd": str(project), "timestamp": datetime.now(UTC).isoformat()}
    with path.open("w") as file:
        for number in range(CALLS):
            name = f"{path.stem}-{number}"
            call = {"type": "tool_use", "id": name, "name": "Bash", "input": {"command": "make"}}
            usage = {"input_tokens": 5, "cache_read_input_tokens": 40_000 + 900 * number, "output_tokens": 80}
            asked = {"id": name, "role": "assistant", "model": "claude-opus-5-5", "content": [call], "usage": usage}
            result = {"type": "tool_result", "tool_use_id": name, "content": "a line of output\n" * 240}
            for message in (asked, {"role": "user", "content": [result]}):
                row = {"type": message["role"], "uuid": name + message["role"], "message": message}
                print(json.dumps(head | row), file=file)


def main() -> None:
    megabytes = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder, "project").resolve()
        transcripts = Path(folder, ".claude/projects/project")
        transcripts.mkdir(parents=True)

        def run(label: str) -> None:
            argv = [sys.executable, "-m", "tersely", "context", "claude"]
            env = {"HOME": folder, "PATH": os.environ["PATH"]}
            used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            began = time.perf_counter()
            subprocess.run(argv, cwd=project, env=env, stdout=subprocess.DEVNULL, check=True)
            used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used
            print(f"{label:40}{time.perf_counter() - began:6.2f} s, CPU {used:.2f} s", flush=True)

        write_project(project)
        for _ in range(3):
            run("100,000 files (limit: 1 s)")
        for number in range(megabytes):
            write_transcript(transcripts / f"{number}.jsonl", project)
        run(f"{megabytes} MB, first reading")
        run(f"{megabytes} MB, read before (limit: 5 s)")


if __name__ == "__main__":
    main()
