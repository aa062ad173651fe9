"""The hook's command lines under the real PowerShell, in which Codex and Gemini CLI run them on Windows."""

import json
import os
import subprocess
import sys

import pytest
from hosts.rig import hosts_dir
from hosts.samples import log, recall_command, replacement, shell_payload

from tersely.catalog import host_named, shells
from tersely.hosts.setup.launch import hook_argv

pytestmark = pytest.mark.hosts


def powershell(line, stdin=""):
    argv = ["/usr/bin/unshare", "--net", hosts_dir() / "conda" / "bin" / "pwsh", "-NoProfile", "-Command", line]
    env = {name: value for name, value in os.environ.items() if name.startswith(("TERSELY_", "HOME", "PATH"))}
    return subprocess.run(argv, input=stdin, env=env, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    ("host", "folder", "line_for"),
    [
        ("gemini", "it’s Ann's $env (x86)", shells.powershell_line),
        ("codex", "plain", shells.windows_line),
        ("codex", "Program Files (x86)", shells.windows_line),
        ("codex", "my env", lambda argv: host_named("codex").hook_entry("PostToolUse", argv)["command"]),
    ],
)
def test_the_line_starts_the_hook_with_its_options_and_its_payload(tmp_path, monkeypatch, host, folder, line_for):
    (tmp_path / folder).symlink_to(sys.prefix)
    (tmp_path / "cmd").write_text('#!/bin/sh\nshift 3 && exec "$@"\n')  # stands for `cmd /d /c call`
    (tmp_path / "cmd").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")
    argv = [str(tmp_path / folder / "bin" / "python"), *hook_argv(host, "my/tersely", project=False)[1:]]
    reply = powershell(line_for(argv), json.dumps(shell_payload(host, "pip install .", log())))
    assert recall_command(replacement(json.loads(reply))).startswith("my/tersely" if host == "codex" else "tersely")
