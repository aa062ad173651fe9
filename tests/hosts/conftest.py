import os
import shutil

import pytest
from hosts.drivers import DRIVERS
from hosts.python_drivers import PYTHON_DRIVERS
from hosts.rig import Rig
from hosts.samples import write_project

from tersely.catalog import HOSTS
from tersely.cli import main


@pytest.fixture(autouse=True)
def _no_real_host_settings(monkeypatch):
    """These variables would lead `init` and the hook past the test's home, to the developer's own hosts."""
    for name in [name for name in os.environ if name.startswith(("CLAUDE_", "CODEX_", "GEMINI_", "PI_"))]:
        monkeypatch.delenv(name)
    folders = os.environ["PATH"].split(os.pathsep)
    without_hosts = [folder for folder in folders if not any(shutil.which(host, path=folder) for host in HOSTS)]
    monkeypatch.setenv("PATH", os.pathsep.join(without_hosts))


@pytest.fixture
def run(capfd, monkeypatch):
    """Run a command in this process, check its status, and return all that it printed."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")  # which `doctor` sets

    def run(*args, status=0):
        capfd.readouterr()
        got = main(list(map(str, args)))
        printed = "".join(capfd.readouterr())
        assert got == status, printed
        return printed

    return run


@pytest.fixture
def start(tmp_path):
    """`start("claude")` gives the driver of a real host, in a project that has a Makefile, with tersely put in."""
    with Rig(tmp_path) as rig:
        write_project(rig.project)

        def start(name, *, init=True):
            host = (DRIVERS | PYTHON_DRIVERS)[name](rig)
            if init:
                host.put_in()
            return host

        yield start
