"""Make a task from public packages: one release's source, and a later release's tests, which decide success."""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from sandbox import Sandbox

HERE = Path(__file__).parent
_BUILDERS = ("setuptools<80", "setuptools-scm", "wheel", "flit-core<4", "hatchling", "poetry-core", "cython")
_PROMPT = (
    "This is {package} {old}. Its tests have been replaced by those of a later release. Change the library, and not "
    "the tests, so that `{check}` passes. Implement the behaviour properly, and keep what works."
)


@dataclass(frozen=True)
class Task:
    name: str
    set: str  # "trial" tasks were used to find faults; only "final" ones are reported
    check: str  # the command whose status decides
    registry: str = "pypi"
    package: str = ""
    old: str = ""
    new: str = ""
    tests: list[str] = field(default_factory=list)  # paths that the agent can't change the outcome through
    deps: list[str] = field(default_factory=list)
    job: str = ""  # for a terminal job, its script in jobs/, which turns the package into the task
    prompt: str = _PROMPT

    @property
    def instructions(self) -> str:
        return self.prompt.format(**vars(self))


def load() -> list[Task]:
    rows = tomllib.loads((HERE / "tasks.toml").read_text(encoding="utf-8"))
    return [Task(name, **row) for name, row in rows.items()]


def make(task: Task, folder: Path) -> None:
    """Leave the agent's files in `folder/start` and its packages in `folder/deps`. This step needs the registries."""
    shutil.rmtree(folder, ignore_errors=True)
    start = folder / "start"
    deps = folder / "deps"
    deps.mkdir(parents=True)
    _install(task, deps)
    if task.package:
        _fetch(task, task.old, start)
    start.mkdir(exist_ok=True)
    sandbox = Sandbox(start, deps)
    if task.job:
        _require(sandbox.run("bash", "-eu", stdin=(HERE / "jobs" / task.job).read_text()).status == 0, task, "set-up")
    else:
        _fetch(task, task.new, folder / "solved")
        _require(Sandbox(folder / "solved", deps).shell(task.check).status == 0, task, "the later release")
        _copy_tests(task, folder / "solved", start)
        shutil.rmtree(folder / "solved")
    sandbox.shell("git init -q && git add -A && git -c user.name=dev -c user.email=dev@example.org commit -qm Start")
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(start, Path(scratch, "work"), symlinks=True)
        _require(not is_solved(task, folder, Path(scratch, "work")), task, "nothing")
    (folder / "made").touch()


def is_solved(task: Task, folder: Path, work: Path) -> bool:
    _copy_tests(task, folder / "start", work)
    return Sandbox(work, folder / "deps").shell(task.check).status == 0


def _require(holds: bool, task: Task, what: str) -> None:
    if not holds:
        raise SystemExit(f"{task.name} is no task: {what} fails")


def _copy_tests(task: Task, source: Path, target: Path) -> None:
    for path in task.tests:
        if (source / path).is_dir():
            shutil.rmtree(target / path, ignore_errors=True)
            shutil.copytree(source / path, target / path, symlinks=True)
        else:
            shutil.copy(source / path, target / path)


def _install(task: Task, deps: Path) -> None:
    if task.registry == "npm":
        subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--prefix", deps, *task.deps], check=True)
    else:
        _install_python(deps, "pytest==8.4.2", *task.deps)
    shutil.rmtree(deps / "bin", ignore_errors=True)  # its scripts name this interpreter, which the sandbox lacks
    (deps / "bin").mkdir()
    (deps / "bin" / "python").symlink_to("/usr/bin/python3")


def _fetch(task: Task, version: str, target: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        if task.registry == "npm":
            subprocess.run(["npm", "pack", f"{task.package}@{version}"], cwd=scratch, check=True, capture_output=True)
        else:
            _download_source(task.package, version, scratch)
        [archive] = Path(scratch).iterdir()
        with tarfile.open(archive) as tar:
            tar.extractall(Path(scratch, "unpacked"), filter="data")
        [root] = Path(scratch, "unpacked").iterdir()
        shutil.move(root, target)


def _install_python(target: Path, *packages: str) -> None:
    options = ["--quiet", "--python", "/usr/bin/python3", "--target", target]
    subprocess.run(["uv", "pip", "install", *options, *packages], check=True)


def _download_source(package: str, version: str, folder: str) -> None:
    """pip reads a source archive's metadata with its build tool. One set of those serves all, which is far quicker."""
    with tempfile.TemporaryDirectory() as builders:
        _install_python(Path(builders), *_BUILDERS)
        options = ["--no-deps", "--no-build-isolation", "--no-binary", package, "-d", folder]
        command = [sys.executable, "-m", "pip", "download", *options, f"{package}=={version}"]
        subprocess.run(command, check=True, capture_output=True, env={**os.environ, "PYTHONPATH": builders})
