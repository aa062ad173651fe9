"""Run a real agent host against a scripted model, with no network but loopback and nothing of the developer's.

with Rig(tmp_path) as rig:
    rig.script(Call("bash", {"command": "make"}), lambda request: f"I read {request.results[-1]}")
    rig.run(["some-agent", "do it"], OPENAI_API_BASE=rig.url + "/v1")
    assert "error" in rig.results[0]
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hosts.scripted import Call, Request, ScriptedModel

from tersely.hosts import residents

__all__ = ["Call", "Request", "Rig", "hosts_dir"]

CLONE_NEWNET = 0x40000000
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"


def hosts_dir() -> Path:
    if not os.environ.get("HOSTS_DIR"):
        raise RuntimeError("set HOSTS_DIR to the folder that .ci/install-hosts filled")
    return Path(os.environ["HOSTS_DIR"]).resolve()


def _leave_the_network():
    """Namespaces belong to a thread, and its sockets and child processes inherit them."""
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "the host tests need root, to make a network namespace")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True, env={"PATH": SYSTEM_PATH})


def _zone_just_past_midnight() -> str:
    """Hosts put the date into their prompt, so a pause that crossed midnight would change the prefix."""
    hour = time.gmtime().tm_hour
    hours_behind = hour if hour <= 12 else hour - 24
    return f"Etc/GMT{hours_behind:+d}"


class Rig:
    def __init__(self, folder: Path):
        self.home, self.project, temp = (folder / name for name in ("home", "project", "temp"))
        for path in (self.home, self.project, temp):
            path.mkdir(parents=True)
        self.env = {"PATH": SYSTEM_PATH, "HOME": str(self.home), "TMPDIR": str(temp), "LANG": "C.UTF-8"}
        self.env["TERSELY_WAIT"] = "60"  # a busy machine must not make a result pass through
        self.env["TZ"] = _zone_just_past_midnight()
        self._clock = folder / "clock"
        self._clock.write_text("+0")
        self._paused = 0
        self._pausing = threading.Lock()  # the steps of parallel subagents run in threads of their own
        self._inside = ThreadPoolExecutor(1)
        self._inside.submit(_leave_the_network).result()
        self.model = self._inside.submit(ScriptedModel).result()
        self.url = f"http://127.0.0.1:{self.model.server_port}"
        threading.Thread(target=self.model.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        residents.stop(str(self.home / ".tersely"))
        self.model.shutdown()
        self.model.server_close()
        self._inside.shutdown()

    def faked_clock(self) -> dict[str, str]:
        """The variables that let `pause` move a program's wall clock. Python can't sleep under them."""
        return {
            "LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))),
            "FAKETIME_TIMESTAMP_FILE": str(self._clock),
            "FAKETIME_CACHE_DURATION": "1",  # to read the file at each look would slow a host threefold
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "NO_FAKE_STAT": "1",
        }

    def pause(self, seconds):
        """Have time pass at once, for programs on the faked clock and for the server's prompt cache."""
        with self._pausing:
            self._paused += seconds
            draft = self._clock.with_suffix(".new")
            draft.write_text(f"+{self._paused}")
            draft.replace(self._clock)
            self.model.rules.now += seconds
        time.sleep(2.1)  # a running program reads the file again after a whole second has gone by

    def script(self, *steps):
        """Start a new script. A step is a text, a Call, or a function from the Request to either."""
        self.model.steps, self.model.requests = list(steps), []

    @property
    def requests(self) -> list[Request]:
        return self.model.requests

    @property
    def results(self) -> list[str]:
        """The tool results in the last request."""
        return self.requests[-1].results

    def run(self, argv, *, check=True, timeout=180, **env) -> subprocess.CompletedProcess:
        """Run a program in the project folder with `self.env` and `env` alone. Its stderr joins its stdout."""
        done = self._inside.submit(self._run, [str(word) for word in argv], self.env | env, timeout).result()
        if self.model.fault:
            raise self.model.fault
        assert not check or done.returncode == 0, f"status {done.returncode}:\n{done.stdout[-1500:]}"
        return done

    def _run(self, argv, env, timeout):
        with tempfile.TemporaryFile() as log:  # not a pipe, which a host's stray children would hold open
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            child = subprocess.Popen(argv, cwd=self.project, env=env, start_new_session=True, **streams)
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(timeout)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            status = child.wait()
            log.seek(0)
            return subprocess.CompletedProcess(argv, status, log.read().decode(errors="replace"))
