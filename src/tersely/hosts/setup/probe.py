"""Test a hook or plugin: run it on a made-up failing `pip install`, in a scratch home, and recall the original."""

import json
import os
import re
import shlex
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Self

from tersely.catalog.host import Host, Sample
from tersely.hosts import residents
from tersely.hosts.log import last_fault
from tersely.hosts.setup.launch import PROBING, in_shell
from tersely.hosts.setup.plan import read_packaged_file
from tersely.messages.parts import Json
from tersely.store import Store
from tersely.support.errors import HostError, RecallError, StoreError
from tersely.support.projects import is_within, project_of

COMMAND = "pip install -r requirements.txt"
ERROR = "ERROR: No matching distribution found for absent==1.0"
OUTPUT = "".join(f"Using cached part{n}-1.{n}-py3-none-any.whl ({n + 10} kB)\n" for n in range(60)) + ERROR
_RECALL = re.compile(r"tersely\S* show (?P<id>\w+)")
_SECONDS = 60
_OLD_RESULTS = 12
_COLD_CACHE = {"idle": 86_400, "cache_ttl": 300, "cold_only": True}


class Probe:
    """A scratch home and project in which to test a host's hooks. Each check raises HostError if it fails.

    `program` is how the hook's markers spell our command.
    """

    def __init__(self, host: Host, program: str, *, with_resident: bool = False) -> None:
        self._host = host
        self._program = program
        self._scratch = tempfile.TemporaryDirectory()
        self._folder = Path(self._scratch.name).resolve()
        self._project = self._folder / "project"
        self._project.mkdir()
        self._home = str(self._folder / "state")
        self._env = self._environment(with_resident=with_resident)
        self._has_run_show = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        residents.stop(self._home)
        self._scratch.cleanup()

    def check_command_hook(self, entry: Json) -> None:
        """Check that an entry in the host's settings compresses a result."""
        argv = [entry["command"], *entry["args"]] if "args" in entry else in_shell(entry["command"])
        payload = self._host.sample_payload(Sample(COMMAND, OUTPUT, self._folder))
        reply = self._send_payload(argv, {"session_id": "hook", **payload})
        self._check_compressed(self._host.text_after_reply(reply), "the hook")

    def check_plugin_command(self, argv: list[str]) -> None:
        """Check that the command which a plugin starts compresses a result."""
        call = {"id": "sample", "tool": "bash", "input": {"command": COMMAND}}
        payload = {"session": "plugin", "event": "result", "text": OUTPUT, "exit_code": 1, **call}
        reply = self._send_payload(argv, payload)
        self._check_compressed(reply.get("text", ""), "the hook")

    def check_plugin_script(self, node: str, source: str) -> None:
        """Check that a plugin's JavaScript, loaded under Node by a stand-in for the host, compresses a result."""
        stand_in = self._folder / "stand-in.mjs"
        parts = [read_packaged_file(f"stand_ins/{self._host.name}.js"), read_packaged_file("stand_ins/main.js")]
        stand_in.write_text("\n".join(parts), encoding="utf-8")
        reply = self._send_payload([node, str(stand_in)], {"source": source, "command": COMMAND, "output": OUTPUT})
        if "shown" not in reply:
            raise HostError(f"the plugin fails under Node ({reply.get('fault', 'it gave no answer')})")
        for shown in reply["shown"]:
            self._check_compressed(shown, "the plugin")

    def check_ageing(self, argv: list[str]) -> None:
        """Check that the command which a plugin starts ages a history whose cache is cold."""
        files = {f"read{n}": _source_file(n) for n in range(_OLD_RESULTS)}
        messages = _conversation_that_reads(files)
        reply = self._send_payload(argv, {"session": "ageing", "event": "history", "messages": messages, **_COLD_CACHE})
        if not reply.get("digests"):
            raise self._error_with_last_fault("the hook aged nothing")
        call_id, digest = next(iter(reply["digests"].items()))
        self._check_recall(digest, files[call_id])

    def has_started_resident(self) -> bool:
        """Return whether the checks so far have started a resident."""
        return bool(residents.running(self._home))

    def _environment(self, *, with_resident: bool) -> dict[str, str]:
        """Return the user's environment, with tersely's and the host's folders redirected to the scratch folder."""
        env = {name: value for name, value in os.environ.items() if not name.startswith("TERSELY_")}
        env |= {PROBING: "1", "TERSELY_HOME": self._home, "TERSELY_AGE": "1", "TERSELY_WAIT": str(_SECONDS / 2)}
        if not with_resident:
            env["TERSELY_RESIDENT"] = "0"
        if self._host.folder.variable:
            env[self._host.folder.variable] = str(self._folder)
        if self._host.project_variable:
            env[self._host.project_variable] = str(self._project)
        return env

    def _check_compressed(self, shown: str, subject: str) -> None:
        """Check that the sample has shrunk, has kept its error, and can be recalled. `subject` is for the message."""
        if ERROR not in shown or len(shown) >= len(OUTPUT):
            raise self._error_with_last_fault(f"{subject} compressed nothing")
        self._check_recall(shown, OUTPUT)

    def _check_recall(self, shown: str, original: str) -> None:
        """Check that the id in a marker leads to the original."""
        marker = _RECALL.search(shown)
        if not marker or original not in self._recall(marker["id"]):
            raise HostError(f"`{self._program} show` did not return the original")

    def _recall(self, id: str) -> str:
        """Return an original: the first time through `tersely show`, which is slow to start, and then directly."""
        if not self._has_run_show:
            self._has_run_show = True
            return self._run([*shlex.split(self._program), "show", id], "")
        try:
            with closing(Store(self._home, pool="")) as store:
                is_valid_here = is_within(project_of(self._project), store.originals.get(id).project)
                return "".join(part.original for part in store.originals.parts(id)) if is_valid_here else ""
        except (RecallError, StoreError):
            return ""

    def _error_with_last_fault(self, what: str) -> HostError:
        """Return the error for a failed check, with the fault that the hook has logged, if any."""
        fault = last_fault(self._home)
        return HostError(f"{what} ({fault})" if fault else what)

    def _send_payload(self, argv: list[str], payload: Json) -> Json:
        """Give a command a payload, and return its reply."""
        printed = self._run(argv, json.dumps({"cwd": str(self._project), **payload}))
        try:
            reply: Json = json.loads(printed or "{}")
        except ValueError:
            raise HostError(f"the hook printed more than its reply: {printed[:200]!r}") from None
        return reply

    def _run(self, argv: list[str], stdin: str) -> str:
        """Run a command in the scratch project, and return what it printed."""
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
    """Return a made-up file that is long enough to be worth ageing."""
    return "".join(f"def price_{number}_{n}(order):\n    return order.total * {number}{n}\n" for n in range(150))


def _conversation_that_reads(files: dict[str, str]) -> list[Json]:
    """Build a conversation in which the agent reads each file and then answers. `files` maps call ids to texts."""
    messages: list[Json] = [{"role": "user", "content": "Explain this code."}]
    for call_id, text in files.items():
        call = {"type": "tool_use", "id": call_id, "name": "read", "input": {"path": f"{call_id}.py"}}
        result = {"type": "tool_result", "tool_use_id": call_id, "content": text}
        messages.append({"role": "assistant", "content": [call]})
        messages.append({"role": "user", "content": [result]})
    messages.append({"role": "assistant", "content": "It prices orders."})
    messages.append({"role": "user", "content": "Thanks."})
    return messages
