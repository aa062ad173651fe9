"""Call the resident as hooks and plugins do."""

import http.client
import json
import socket
import subprocess
import sys
import time
from pathlib import Path

HOOK = [sys.executable, "-EP", "-c", "import tersely.hosts.start", "claude"]  # as release 0.1.0 registers it


def event(command, output, call="toolu_1", session="s1"):
    return json.dumps(
        {
            "hook_event_name": "PostToolUse",
            "session_id": session,
            "cwd": str(Path.cwd()),
            "tool_name": "Bash",
            "tool_use_id": call,
            "tool_input": {"command": command},
            "tool_response": {"stdout": output, "stderr": "", "interrupted": False, "isImage": False},
        }
    ).encode()


def shown(reply):
    """The text that a reply puts in the result's place, or None."""
    return json.loads(reply or "{}").get("hookSpecificOutput", {}).get("updatedToolOutput", {}).get("stdout")


def hook(payload, argv=HOOK, **options):
    done = subprocess.run(argv, input=payload, capture_output=True, timeout=120, **options)
    assert (done.returncode, done.stderr) == (0, b"")
    return shown(done.stdout)


class Plugin:
    def __init__(self, argv=HOOK, **options):
        directions = json.loads(subprocess.run([*argv, "--address"], capture_output=True, **options).stdout)
        self.path = directions["socket"]
        self.head = directions["head"].encode()

    def connect(self):
        connection = http.client.HTTPConnection("tersely")
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(self.path)
        return connection

    def post(self, payload):
        connection = self.connect()
        try:
            connection.request("POST", "/hook", self.head + payload)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result
