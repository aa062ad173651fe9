"""A program that reads a prompt on standard input and prints a reply."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO

from tersely.models.transport import MAX_REPLY_BYTES, Reply, Request
from tersely.support.errors import ModelError
from tersely.support.secrets import mask


def split_words(line: str) -> list[str]:
    """The words of a command line, as a shell would part them. No shell runs it."""
    try:
        words = shlex.split(line.replace("\\", "\\\\") if os.name == "nt" else line)
    except ValueError as error:
        raise ModelError(f"command:{mask(line)}: {error}") from None
    return [os.path.expanduser(word) for word in words]


class Command:
    def __init__(
        self,
        words: list[str],
        timeout: float,
        *,
        files: Mapping[str, str] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        """The program starts in a folder that holds only `files`, with `env` added to our environment."""
        self.name = f"command:{shlex.join(words)}"
        self._program, *self._arguments = words
        self._timeout = timeout
        self._files = files or {}
        self._env = env or {}

    def send(self, request: Request) -> Reply:
        if not (program := shutil.which(self._program)):
            raise ModelError(f"no program named {self._program!r} was found")
        try:
            return self._run([os.path.abspath(program), *self._arguments], request.text)
        except OSError as error:
            raise ModelError(str(error)) from None

    def _run(self, argv: list[str], prompt: str) -> Reply:
        # The program may be an agent. In an empty folder it loads no project's instructions, and with tersely off
        # its hooks don't ask a model in turn. Files in place of pipes mean that neither side can block the other.
        with (
            TemporaryDirectory(ignore_cleanup_errors=True) as empty,
            TemporaryFile() as stdin,
            TemporaryFile() as stdout,
            TemporaryFile() as stderr,
        ):
            stdin.write(prompt.encode())
            stdin.seek(0)
            for name, text in self._files.items():
                Path(empty, name).write_text(text, encoding="utf-8")
            env = {**os.environ, **self._env, "TERSELY_OFF": "1", "PWD": empty}
            env.pop("TERSELY_API_KEY", None)
            child = subprocess.Popen(
                argv, stdin=stdin, stdout=stdout, stderr=stderr, cwd=empty, env=env, start_new_session=True
            )
            try:
                self._wait(child, stdout, stderr)
            finally:
                _stop(child)
            if child.returncode:
                last_words = mask(_text(stderr) or _text(stdout))[-400:]
                raise ModelError(f"exited with status {child.returncode}. {last_words}".strip())
            return Reply(_text(stdout))

    def _wait(self, child: subprocess.Popen[bytes], *outputs: IO[bytes]) -> None:
        deadline = time.monotonic() + self._timeout
        while child.returncode is None:
            if time.monotonic() > deadline:
                raise ModelError(f"no reply within {self._timeout:g} s")
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(0.05)
            if any(os.fstat(output.fileno()).st_size > MAX_REPLY_BYTES for output in outputs):
                raise ModelError(f"printed over the limit of {MAX_REPLY_BYTES:,} bytes")


def _stop(child: subprocess.Popen[bytes]) -> None:
    if child.poll() is None:
        if sys.platform == "win32":
            child.kill()
        else:
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()


def _text(output: IO[bytes]) -> str:
    output.seek(0)
    return output.read(MAX_REPLY_BYTES).decode("utf-8-sig", errors="replace").strip()
