"""Processes that die, servers that stop, and homes that can't be written."""

import multiprocessing
import os
import random
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import logs

from tersely.session import keeper

COMMAND = "pip install shop"  # a bundled rule fires on it once
OUTPUT = logs.pip(80)


def fork(work, *arguments):
    """A process that starts at once, with everything imported. The caller must have no store open."""
    process = multiprocessing.get_context("fork").Process(target=work, args=arguments, daemon=True)
    process.start()
    return process


def sweep(store):
    keeper.sweep(store, time.time())


def marker_ids(text):
    return set(re.findall(r"tersely show (\d+)", text))


@contextmanager
def server_stopped(mode="immediate"):
    """`immediate` is a crash: transactions are cut off, and the next start has to recover."""
    subprocess.run([os.environ["TEST_POSTGRES_CTL"], "stop", "-m", mode], check=True)
    try:
        yield
    finally:
        subprocess.run([os.environ["TEST_POSTGRES_CTL"], "start"], check=True)


def eventually(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def killed_at_random(kills):
    """Ways to wait for a process, until `kills` have died. The first waits show how long an undisturbed one takes."""
    chance, spans, dead = random.Random(8), [], []

    def wait(process):
        start = time.monotonic()
        process.join(chance.uniform(0, spans[-1] * 1.2) if len(spans) > 1 else None)
        process.kill()
        process.join()
        if process.exitcode == -signal.SIGKILL:
            dead.append(process.pid)
        elif len(spans) < 2 or time.monotonic() - start < spans[-1] / 2:
            spans.append(time.monotonic() - start)

    while len(dead) < kills:
        yield wait


def assert_whole(store):
    assert store.db.execute("PRAGMA integrity_check") == [("ok",)]
    assert not store.db.execute("PRAGMA foreign_key_check")
    assert not store.db.execute("SELECT id FROM outputs WHERE id NOT IN (SELECT output FROM parts)")


@contextmanager
def read_only(folder):
    subprocess.run(["chmod", "-R", "a-w", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["chmod", "-R", "u+w", folder], check=True)


def unprivileged(*arguments, stdin=""):
    """Run Python so that the modes of files bind it, even as root."""
    plain = ["setpriv", "--bounding-set=-dac_override"] * (os.getuid() == 0)
    done = subprocess.run([*plain, sys.executable, *arguments], input=stdin, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done
