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
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO

from tersely.models.transport import MAX_REPLY_BYTES, Reply, Request
from tersely.support.errors import ModelError
from tersely.support.secrets import mask

OWN_FOLDER = "<own folder>"  # in an argument, it stands for the folder that the program starts in
_POLL_SECONDS = 0.05
_ERROR_OUTPUT_CHARS = 400  # of a program that failed


def split_words(line: str) -> list[str]:
    """Return the words of a command line, as a shell would part them. No shell runs it."""
    escaped = line.replace("\\", "\\\\") if os.name == "nt" else line  # on Windows, a backslash is part of a path
    try:
        words = shlex.split(escaped)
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
        """Prepare to run the command line `words` in a temporary folder.

        `files` maps the name of each file to create there to its text. `env` holds additional environment variables.
        """
        self.name = f"command:{shlex.join(words)}"
        self._program, *self._arguments = words
        self._timeout = timeout
        self._files = files or {}
        self._env = env or {}

    def send(self, request: Request) -> Reply:
        """Run the program on the request. What it prints is the reply."""
        return Reply(self.run(request.text))

    def run(self, prompt: str) -> str:
        """Return what the program prints for this standard input. Raises ModelError if it is missing or fails."""
        program = shutil.which(self._program)
        if not program:
            raise ModelError(f"no program named {self._program!r} was found")
        try:
            return self._run_process([os.path.abspath(program), *self._arguments], prompt)
        except OSError as error:
            raise ModelError(str(error)) from None

    def _run_process(self, argv: list[str], prompt: str) -> str:
        """Run the program to its end, with the prompt on standard input. Raises ModelError if it fails."""
        # Files in place of pipes mean that neither side can block the other.
        with (
            self._working_folder() as folder,
            TemporaryFile() as stdin,
            TemporaryFile() as stdout,
            TemporaryFile() as stderr,
        ):
            stdin.write(prompt.encode())
            stdin.seek(0)
            env = self._environment(folder)
            argv = [word.replace(OWN_FOLDER, folder) for word in argv]
            child = subprocess.Popen(
                argv, stdin=stdin, stdout=stdout, stderr=stderr, cwd=folder, env=env, start_new_session=True
            )
            try:
                self._wait_for_exit(child, stdout, stderr)
            finally:
                _kill_if_running(child)
            if child.returncode:
                end_of_output = mask(_read_output(stderr) or _read_output(stdout))[-_ERROR_OUTPUT_CHARS:]
                raise ModelError(f"exited with status {child.returncode}. {end_of_output}".strip())
            return _read_output(stdout)

    @contextlib.contextmanager
    def _working_folder(self) -> Iterator[str]:
        """Yield a temporary folder with only the program's files, so that an agent loads no project's instructions."""
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            for name, text in self._files.items():
                Path(folder, name).write_text(text, encoding="utf-8")
            yield folder

    def _environment(self, folder: str) -> dict[str, str]:
        """Return the program's environment, without tersely's API key.

        TERSELY_OFF keeps an agent's own tersely hooks from asking a model in turn.
        """
        env = {**os.environ, **self._env, "TERSELY_OFF": "1", "PWD": folder}
        env.pop("TERSELY_API_KEY", None)
        return env

    def _wait_for_exit(self, child: subprocess.Popen[bytes], *outputs: IO[bytes]) -> None:
        """Wait for the program to end. Raises ModelError if it takes too long or prints too much."""
        deadline = time.monotonic() + self._timeout
        while child.returncode is None:
            if time.monotonic() > deadline:
                raise ModelError(f"no reply within {self._timeout:g} s")
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(_POLL_SECONDS)
            if any(os.fstat(output.fileno()).st_size > MAX_REPLY_BYTES for output in outputs):
                raise ModelError(f"printed over the limit of {MAX_REPLY_BYTES:,} bytes")


def _kill_if_running(child: subprocess.Popen[bytes]) -> None:
    """Kill the program if it still runs. Outside Windows, all that it started goes with it."""
    if child.poll() is None:
        if sys.platform == "win32":
            child.kill()
        else:
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()


def _read_output(output: IO[bytes]) -> str:
    """Return all that the program wrote to this file."""
    output.seek(0)
    return output.read(MAX_REPLY_BYTES).decode("utf-8-sig", errors="replace").strip()
