"""A Harbor environment on this machine, in place of a container. Each trial gets its own folders and tmux server."""

import asyncio
import os
import re
import shutil
import tempfile
from pathlib import Path

from harbor.environments.base import BaseEnvironment, ExecResult


class Local(BaseEnvironment):
    @staticmethod
    def type():
        return "local"

    def _validate_definition(self):
        pass

    def _mapped(self, text):
        return re.sub(r"(?<![\w/.])/(?=(logs|tests)\b)", f"{self.root}/", str(text))

    async def start(self, force_build):
        self.root = tempfile.mkdtemp()
        self.sockets = tempfile.mkdtemp(dir="/tmp")  # a socket's path must be short
        for name in ("logs/agent", "logs/verifier", "logs/artifacts", "tests"):
            Path(self.root, name).mkdir(parents=True)

    async def stop(self, delete):
        await self.exec("tmux kill-server")
        shutil.rmtree(self.sockets)

    async def upload_file(self, source_path, target_path):
        shutil.copy(source_path, self._mapped(target_path))

    async def upload_dir(self, source_dir, target_dir):
        shutil.copytree(source_dir, self._mapped(target_dir), dirs_exist_ok=True)

    async def download_file(self, source_path, target_path):
        shutil.copy(self._mapped(source_path), target_path)

    async def download_dir(self, source_dir, target_dir):
        shutil.copytree(self._mapped(source_dir), target_dir, dirs_exist_ok=True)

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        env = {**os.environ, **(env or {}), "LOGS": f"{self.root}/logs", "TMUX_TMPDIR": self.sockets}
        pipes = dict.fromkeys(("stdout", "stderr"), asyncio.subprocess.PIPE)
        child = await asyncio.create_subprocess_exec("bash", "-c", self._mapped(command), env=env, **pipes)
        stdout, stderr = (stream.decode(errors="replace") for stream in await child.communicate())
        return ExecResult(stdout=stdout, stderr=stderr, return_code=child.returncode)
