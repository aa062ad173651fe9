import os
import shutil
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager

import pytest

from tersely.store import Store


@pytest.fixture
def stores():
    """Opens stores, and closes them when the test ends."""
    with ExitStack() as stack:
        yield lambda home, pool=None: stack.enter_context(closing(Store(str(home), pool)))


@pytest.fixture
def store(stores, home):
    return stores(home)


@pytest.fixture
def travel(monkeypatch):
    """Moves the clock on."""

    def travel(days=0.0, hours=0.0):
        clock = time.time
        monkeypatch.setattr(time, "time", lambda: clock() + days * 86400 + hours * 3600)

    return travel


@pytest.fixture(autouse=True)
def no_late_sync(home, tmp_path):
    """A background sync that is still waiting finds no store, and ends without connecting."""
    yield
    for folder in home, tmp_path:
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def url():
    """That of an empty database on the server that .ci/services started."""
    import psycopg

    server, name = os.environ["TEST_POSTGRES_URL"], f"test_{os.urandom(6).hex()}"
    with psycopg.connect(server, autocommit=True) as link:
        link.execute(f"CREATE DATABASE {name}")
    yield f"{server.rpartition('/')[0]}/{name}"
    with psycopg.connect(server, autocommit=True) as link:  # now, before a checkpoint has put its files on the disk
        link.execute(f"DROP DATABASE {name} WITH (FORCE)")


class Disk:
    def __init__(self, path):
        self.path = path

    @contextmanager
    def filled(self, room):
        ballast = self.path / "ballast"
        ballast.write_bytes(bytes(max(0, shutil.disk_usage(self.path).free - room)))
        yield
        ballast.unlink()


@pytest.fixture
def small_disk(tmp_path):
    """A real file system of 8 MB. Mounting it needs root."""
    (path := tmp_path / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", path], check=True)
    yield Disk(path)
    subprocess.run(["umount", "--lazy", path], check=True)
