"""How to start each real Python host, with our adapter or without it."""

import json
import os
import re
from pathlib import Path

from hosts.drivers import Driver
from hosts.rig import Call, hosts_dir

PROGRAMS = Path(__file__).parent / "programs"
SOURCE = Path(__file__).parents[2] / "src"  # the hosts run this copy, whichever they have installed


class PythonDriver(Driver):
    extra = ""
    terse = False
    ending = ()

    def prepare(self):
        self.bin = hosts_dir() / self.extra / "bin"
        self.rig.env |= {"OPENAI_API_KEY": "dummy", "OPENAI_API_BASE": self.rig.url + "/v1", "DO_NOT_TRACK": "1"}
        self.rig.env |= {
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "PYTHONPATH": os.pathsep.join(map(str, [PROGRAMS, SOURCE])),
        }

    def play(self, *steps, flags=(), prompt="build it"):
        self.rig.script(*(self.shell(step) if isinstance(step, str) else step for step in steps), *self.ending)
        self.log = self.rig.run(self.arguments(prompt, flags), timeout=400).stdout
        assert self.rig.requests, self.log
        return self.results(self.rig.requests[-1])

    def put_in(self):
        self.terse = True

    def read(self, result):
        """A result as the model understands it."""
        return result


class Mini(PythonDriver):
    name = extra = "mini"
    ageing = ("-c", "mini.yaml", "-c", "agent.age=true")
    ending = (Call("bash", {"command": "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT; cat deps.log"}),)

    def prepare(self):
        super().prepare()
        self.rig.env |= {"MSWEA_CONFIGURED": "true", "MSWEA_COST_TRACKING": "ignore_errors"}

    def arguments(self, prompt, flags):
        ours = ["--agent-class", "tersely.hosts.mini.InteractiveAgent"] * self.terse
        return [self.bin / "mini", "-m", "openai/scripted", "-t", prompt, "-y", "--exit-immediately", *ours, *flags]

    def shell(self, command):
        return Call("bash", {"command": command})

    def read(self, result):
        return "\n".join(f"{key}: {value}" for key, value in json.loads(result).items()) if result[0] == "{" else result


class Terminus(PythonDriver):
    name, extra = "terminus", "harbor"
    ageing = ("--agent-kwarg", "age=true")
    ending = (json.dumps({"analysis": "a", "plan": "p", "commands": [], "task_complete": True}),) * 2

    def prepare(self):
        super().prepare()
        self.rig.env["HARBOR_TELEMETRY"] = "0"
        self.task = self.rig.home / "task"
        self.write("task/task.toml", 'version = "1.0"\n')
        self.write("task/environment/Dockerfile", "FROM scratch\n")
        self.write("task/tests/test.sh", '#!/bin/sh\necho 1 >"$LOGS/verifier/reward.txt"\n')
        self.write(".bash_profile", "PS1='root@box:/app# '\n")

    def arguments(self, prompt, flags, start=("trial", "start")):
        self.write("task/instruction.md", prompt)
        agent = "tersely.hosts.terminus:Terminus2" if self.terse else "terminus-2"
        where = ["-p", self.task, "--agent", agent, "--env", "local_harbor:Local", "-m", "openai/scripted"]
        options = [f"api_base={self.rig.url}/v1", "record_terminal_session=false", "max_turns=60"]
        return [self.bin / "harbor", *start, *where, *(f"--agent-kwarg={option}" for option in options), *flags]

    def shell(self, *commands, **fields):
        # Terminus waits for a fixed time, which is no proof that a command has ended on a busy machine.
        keys = [{"keystrokes": command + "\n", "duration": 1.5} for command in commands]
        return _Reply(json.dumps({"analysis": "a", "plan": "p", "commands": keys, **fields}))

    def results(self, request):
        said = [message["content"] for message in request.body["messages"] if message["role"] == "user"]
        texts = [text if isinstance(text, str) else text[0]["text"] for text in said[1:]]
        return [text for text in texts if not re.search("Are you sure you want to mark the task", text)]

    def play(self, *steps, **options):
        return super().play(*(_said(step) if isinstance(step, _Reply) else step for step in steps), **options)


class _Reply(str):
    """The model's own words, not a command."""


def _said(text):
    return lambda request: text


class OpenHands(PythonDriver):
    name = extra = "openhands"
    ageing = ("age",)

    def prepare(self):
        super().prepare()
        self.rig.env["OPENHANDS_SUPPRESS_BANNER"] = "1"
        self.rig.model.aside = lambda request: not request.body.get("tools")

    def arguments(self, prompt, flags):
        program = [self.bin / "python", PROGRAMS / "openhands_agent.py"]
        return [*program, self.rig.url + "/v1", prompt, *flags, *["plain"] * (not self.terse)]

    def shell(self, command):
        return Call("terminal", {"command": command, "security_risk": "LOW"})


PYTHON_DRIVERS = {driver.name: driver for driver in (Mini, Terminus, OpenHands)}
