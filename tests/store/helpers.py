"""A tool that no bundled rule knows, made-up outcomes, and a look at the server."""

import multiprocessing
import os
import random
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

from runs.tasks import chatter

from tersely import Session
from tersely.rules.schema import Rule
from tersely.support.settings import Settings
from tersely.team.postgres import connect
from tersely.team.shared import SharedPool

COMMAND = "indexer --all"
OUTPUT = chatter()


def fork(work, *arguments):
    """A process that starts at once, with everything imported. The caller must have no store open."""
    process = multiprocessing.get_context("fork").Process(target=work, args=arguments, daemon=True)
    process.start()
    return process


def one_task(home, pool="", output=OUTPUT):
    with Session(settings=Settings(home, pool=pool)) as session:
        seen = session.observe(COMMAND, output, 0)
    return session, seen


def marker_ids(text):
    return set(re.findall(r"tersely show (\d+)", text))


def rule(name="indexer-1", **fields):
    return Rule(**{"name": name, "programs": ["indexer"], "strip": [r"^Indexing \S+ into"], **fields})


def outcome(rule, confidence=0.9, uses=1, replaced_by=""):
    return {"rule": rule.definition(), "confidence": confidence, "uses": uses, "replaced_by": replaced_by}


def write_back(store, *outcomes):
    store.sessions.add_outcomes("task", list(outcomes))
    store.write_back("task")


def uses(pool):
    return sum(rule.uses for rule in pool.all())


@contextmanager
def shared_pool(url):
    with connect(url, 120) as server:
        yield SharedPool(server)


def server_uses(url):
    with shared_pool(url) as pool:
        return uses(pool)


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
