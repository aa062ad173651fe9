"""Run a command on a task's files with no network, and with nothing else of this machine but its programs."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

WORK = "/work"  # the same in both arms, so that no path tells them apart
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/passwd", "/etc/ld.so.cache")
_ENVIRONMENT = {
    "PATH": "/deps/bin:/node_modules/.bin:/usr/local/bin:/usr/bin:/bin",
    "PYTHONPATH": f"{WORK}/src:{WORK}:/deps",
    "PYTHONDONTWRITEBYTECODE": "1",
    "HOME": "/tmp",
    "LANG": "C.UTF-8",
}


@dataclass(frozen=True)
class Done:
    output: str
    status: int


@dataclass(frozen=True)
class Sandbox:
    work: Path
    deps: Path  # installed Python packages, or node_modules

    def run(self, *argv: str, stdin: str = "", timeout: int = 180) -> Done:
        scratch = self.work.with_name(self.work.name + "-tmp")
        scratch.mkdir(exist_ok=True)
        command = ["bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--clearenv"]
        for folder in _SYSTEM:
            command += ["--ro-bind-try", folder, folder]
        for name, value in _ENVIRONMENT.items():
            command += ["--setenv", name, value]
        command += ["--proc", "/proc", "--dev", "/dev", "--bind", str(scratch), "/tmp"]
        command += [
            "--ro-bind",
            str(self.deps),
            "/deps",
            "--ro-bind-try",
            str(self.deps / "node_modules"),
            "/node_modules",
        ]
        command += ["--bind", str(self.work), WORK, "--chdir", WORK, "timeout", "-k", "5", str(timeout), *argv]
        done = subprocess.run(command, input=stdin.encode(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        return Done(done.stdout.decode(errors="replace"), done.returncode)

    def shell(self, command: str) -> Done:
        return self.run("bash", "-c", command)
