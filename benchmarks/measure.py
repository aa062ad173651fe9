"""One measurement, with processes and a home folder of its own. As a script, this makes the input.

A child's peak memory starts at its parent's size, so the process that starts timed commands makes no input itself.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

_RSS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10


class Cost(NamedTuple):
    wall: float  # seconds
    cpu: float
    peak: float  # MB, of the largest process


def measure(name: str, size: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        job = prepare(name, size, folder)
        return start(job, folder) if isinstance(job, dict) else Cost(*job)


def prepare(name: str, size: int, folder: str) -> dict | list:
    """What to time, or the cost of a call that has been timed."""
    argv = [sys.executable, os.path.abspath(__file__), name, str(size)]
    return json.loads(subprocess.check_output(argv, cwd=folder, env=_environment(folder)))


def start(job: dict, folder: str) -> Cost:
    printed = Path(folder, "printed")
    with Path(folder, job["stdin"]).open("rb") as stdin, printed.open("wb") as stdout:
        begun = time.perf_counter()
        child = subprocess.Popen(
            job["argv"], stdin=stdin, stdout=stdout, stderr=stdout, cwd=folder, env=_environment(folder)
        )
        _, status, usage = os.wait4(child.pid, 0)
        wall, child.returncode = time.perf_counter() - begun, os.waitstatus_to_exitcode(status)
    with printed.open(errors="replace") as file:
        opening = file.read(100_000)
    if child.returncode or job["says"] not in opening:
        raise SystemExit(f"{job['argv']} did not do its job (status {child.returncode}):\n{opening[:2000]}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / _RSS_PER_MB)


def _environment(folder: str) -> dict[str, str]:
    return {"PATH": os.environ["PATH"], "HOME": folder, "TERSELY_HOME": os.path.join(folder, "home")}


def _child(name: str, size: int) -> object:
    from cases import CASES, targets

    if name == "targets":
        return targets(size)
    _, sizes, make = CASES[name]
    if name.startswith("api"):  # a first call loads modules, patterns and the vocabulary, which a program does once
        here = os.getcwd()
        os.mkdir("first")
        os.chdir("first")
        os.environ["TERSELY_HOME"] = os.path.abspath("home")
        make(sizes[0])()
        os.chdir(here)
        os.environ["TERSELY_HOME"] = os.path.abspath("home")
    if isinstance(job := make(size), dict):
        return job
    wall, cpu = time.perf_counter(), time.process_time()
    job()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return wall, cpu, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _RSS_PER_MB


if __name__ == "__main__":
    print(json.dumps(_child(sys.argv[1], int(sys.argv[2]))))
