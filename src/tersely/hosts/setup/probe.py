"""Prove each route into a host: run it on a made-up failing install, in a scratch home, and recall the original."""

import json
import os
import re
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Self

from tersely.catalog.host import Host, Sample
from tersely.hosts import residents
from tersely.hosts.log import last_fault
from tersely.hosts.setup.launch import PROBING, in_shell
from tersely.messages.parts import Json
from tersely.support.errors import HostError

COMMAND = "pip install -r requirements.txt"
ERROR = "ERROR: No matching distribution found for absent==1.0"
OUTPUT = "".join(f"Using cached part{n}-1.{n}-py3-none-any.whl ({n + 10} kB)\n" for n in range(60)) + ERROR
_RECALL = re.compile(r"tersely\S* show (\w+)")
_SECONDS = 60
_OLD_RESULTS = 12


class Probe:
    """Each check raises HostError if its route fails. `program` is how the hook's markers spell our command."""

    def __init__(self, host: Host, program: str, *, with_resident: bool = False) -> None:
        self._host = host
        self._program = program
        self._scratch = tempfile.TemporaryDirectory()
        self._folder = Path(self._scratch.name).resolve()
        self._project = self._folder / "project"
        self._project.mkdir()
        self._home = str(self._folder / "state")
        self._env = {name: value for name, value in os.environ.items() if not name.startswith("TERSELY_")}
        if host.folder.variable:
            self._env[host.folder.variable] = str(self._folder)
        if host.project_variable:
            self._env[host.project_variable] = str(self._project)
        self._env[PROBING] = "1"
        self._env |= {"TERSELY_HOME": self._home, "TERSELY_AGE": "1", "TERSELY_WAIT": str(_SECONDS / 2)}
        if not with_resident:
            self._env["TERSELY_RESIDENT"] = "0"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        residents.stop(self._home)
        self._scratch.cleanup()

    def command_hook(self, entry: Json) -> None:
        """An entry in the host's settings compresses a result."""
        argv = [entry["command"], *entry["args"]] if "args" in entry else in_shell(entry["command"])
        payload = self._host.sample(Sample(COMMAND, OUTPUT, self._folder))
        reply = self._ask(argv, {"session_id": "hook", **payload})
        self._check_compressed(self._host.shown_after(reply))

    def plugin(self, argv: list[str]) -> None:
        """The command that a plugin starts compresses a result."""
        call = {"id": "sample", "tool": "bash", "input": {"command": COMMAND}}
        reply = self._ask(argv, {"session": "plugin", "event": "result", "text": OUTPUT, "exit_code": 1, **call})
        self._check_compressed(reply.get("text", ""))

    def ageing(self, argv: list[str]) -> None:
        """The same command ages a history whose cache is cold."""
        files = {f"read{n}": _source_file(n) for n in range(_OLD_RESULTS)}
        messages: list[Json] = [{"role": "user", "content": "Explain this code."}]
        for call_id, text in files.items():
            call = {"type": "tool_use", "id": call_id, "name": "read", "input": {"path": f"{call_id}.py"}}
            result = {"type": "tool_result", "tool_use_id": call_id, "content": text}
            messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
        messages += [{"role": "assistant", "content": "It prices orders."}, {"role": "user", "content": "Thanks."}]
        cache = {"idle": 86_400, "cache_ttl": 300, "cold_only": True}
        reply = self._ask(argv, {"session": "ageing", "event": "history", "messages": messages, **cache})
        if not reply.get("digests"):
            raise self._failure("the hook aged nothing")
        call_id, digest = next(iter(reply["digests"].items()))
        self._check_recall(digest, files[call_id])

    def resident_served(self) -> bool:
        return bool(residents.running(self._home))

    def _check_compressed(self, shown: str) -> None:
        if ERROR not in shown or len(shown) >= len(OUTPUT):
            raise self._failure("the hook compressed nothing")
        self._check_recall(shown, OUTPUT)

    def _check_recall(self, shown: str, original: str) -> None:
        recall = _RECALL.search(shown)
        if not recall or original not in self._run([*shlex.split(self._program), "show", recall[1]], ""):
            raise HostError(f"`{self._program} show` did not return the original")

    def _failure(self, what: str) -> HostError:
        fault = last_fault(self._home)
        return HostError(f"{what} ({fault})" if fault else what)

    def _ask(self, argv: list[str], payload: Json) -> Json:
        printed = self._run(argv, json.dumps({"cwd": str(self._project), **payload}))
        try:
            reply: Json = json.loads(printed or "{}")
        except ValueError:
            raise HostError(f"the hook printed more than its reply: {printed[:200]!r}") from None
        return reply

    def _run(self, argv: list[str], stdin: str) -> str:
        try:
            done = subprocess.run(
                argv,
                input=stdin,
                cwd=self._project,
                env=self._env,
                capture_output=True,
                timeout=_SECONDS,
                encoding="utf-8",
                errors="replace",
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise HostError(f"the hook can't run: {error}") from None
        if done.returncode:
            raise HostError(f"`{shlex.join(argv)}` exited with status {done.returncode}: {done.stderr.strip()[-300:]}")
        return done.stdout


def _source_file(number: int) -> str:
    return "".join(f"def price_{number}_{n}(order):\n    return order.total * {number}{n}\n" for n in range(150))
