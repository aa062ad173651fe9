"""One measurement, with processes and a home folder of its own. As a script, this makes the input.

A child's peak memory starts at its parent's size, so the process that starts timed commands makes no input itself,
and never imports the cases.
"""

import contextlib
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from tersely.hosts import residents

_RSS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10


class Cost(NamedTuple):
    wall: float  # seconds
    cpu: float  # where a resident or a detached process does the work, the time that the caller waits
    peak: float  # MB, of the largest process


def listing() -> dict[str, list]:
    """Each case's unit and sizes."""
    return json.loads(subprocess.check_output([sys.executable, __file__]))


def measure(name: str, size: int) -> Cost:
    with tempfile.TemporaryDirectory() as made:
        folder = Path(made, "project").resolve()
        (folder / ".git").mkdir(parents=True)
        (folder / ".git" / "HEAD").touch()
        env = {"PATH": os.environ["PATH"], "HOME": made, "TERSELY_HOME": f"{made}/state", "TERSELY_WAIT": "600"}
        alone = env | {"TERSELY_RESIDENT": "0"}
        argv = [sys.executable, os.path.abspath(__file__), name, str(size)]
        job = json.loads(subprocess.check_output(argv, cwd=folder, env=alone))
        if isinstance(job, list):  # a call, which has been timed
            return Cost(*job)
        return _through_resident(job, folder, env) if "starter" in job else _run(job, folder, alone)


def _through_resident(job: dict, folder: Path, env: dict[str, str]) -> Cost:
    try:
        _run(job["starter"], folder, env)
        (resident,) = residents.running(env["TERSELY_HOME"])
        time.sleep(0.2)  # an agent's calls are seconds apart, so the work that follows a reply is done by the next
        wall = _run(job, folder, env).wall
        return Cost(wall, wall, psutil.Process(resident.pid).memory_info().rss / 2**20)
    finally:
        residents.stop(env["TERSELY_HOME"])


def _run(job: dict, folder: Path, env: dict[str, str]) -> Cost:
    printed = folder / "printed"
    with (folder / job["stdin"]).open("rb") as stdin, printed.open("wb") as stdout:
        begun = time.perf_counter()
        child = subprocess.Popen(job["argv"], stdin=stdin, stdout=stdout, stderr=stdout, cwd=folder, env=env)
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - begun
        child.returncode = os.waitstatus_to_exitcode(status)
    with printed.open(errors="replace") as file:
        opening = file.read(100_000)
    if child.returncode or job["says"] not in opening:
        raise SystemExit(f"{job['argv']} did not do its job (status {child.returncode}):\n{opening[:2000]}")
    cpu = wall if job.get("detaches") else usage.ru_utime + usage.ru_stime
    return Cost(wall, cpu, usage.ru_maxrss / _RSS_PER_MB)


def _listing() -> dict[str, tuple[str, tuple[int, int, int]]]:
    from cases import CASES

    return {name: (case.unit, case.sizes) for name, case in CASES.items()}


def _child(name: str, size: int) -> object:
    from cases import CASES

    _, sizes, make = CASES[name]
    if name.startswith("api"):  # a first call loads modules, patterns and the vocabulary, which a program does once
        home = os.environ["TERSELY_HOME"]
        os.environ["TERSELY_HOME"] = f"{home}-first"
        os.mkdir("first")
        with contextlib.chdir("first"):
            make(sizes[0])()
        os.environ["TERSELY_HOME"] = home
    job = make(size)
    if isinstance(job, dict):
        return job
    begun = time.perf_counter()
    used = time.process_time()
    job()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _RSS_PER_MB
    return Cost(time.perf_counter() - begun, time.process_time() - used, peak)


if __name__ == "__main__":
    print(json.dumps(_child(sys.argv[1], int(sys.argv[2])) if sys.argv[1:] else _listing()))
