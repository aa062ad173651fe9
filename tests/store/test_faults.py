"""Kills, full disks, read-only homes and damage leave the store whole and the agent's output intact."""

import json
import os
import random
import resource
import shutil
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest
from hosts.samples import replacement, shell_payload
from store.helpers import (
    COMMAND,
    OUTPUT,
    assert_whole,
    fork,
    killed_at_random,
    marker_ids,
    read_only,
    sweep,
    unprivileged,
)
from store.pools import one_task, uses

from tersely import Session
from tersely.cli import main
from tersely.session.recall import RecallRequest
from tersely.store import Store
from tersely.support.errors import TerselyError

WAYS = ["api", "run", "filter", "hook"]
ERROR = "error: the catalogue has no room for shard_79.dat\n"
FAILING = OUTPUT * 3 + ERROR


def serve(way, text, pipe, prepare):
    """In a process of its own, which writes to `pipe` what the agent gets."""
    Path("input").write_text(json.dumps(shell_payload("claude", COMMAND, text, 1)) if way == "hook" else text)
    Path("pip").write_text("#!/bin/sh\ncat input; exit 1\n")
    Path("pip").chmod(0o700)
    os.dup2(os.open("input", os.O_RDONLY), 0)
    os.dup2(pipe, 1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    with open(0) as sys.stdin, open(1, "w") as sys.stdout, open(2, "w") as sys.stderr:
        prepare()
        if way == "api":
            with Session() as session:
                print(session.observe(COMMAND, text, 1).text, end="", flush=True)
            os._exit(0)
        arguments = {
            "run": ["--", "./pip", "install", "shop"],
            "filter": ["--command", COMMAND, "--exit-code=1"],
            "hook": ["claude"],
        }
        status = main([way, *arguments[way]])
        sys.stdout.flush()
        os._exit(status - (way == "run"))


def ask(way, text=FAILING, prepare=lambda: None, wait=lambda process: process.join()):
    """What the agent reads; None if the process was killed before it wrote."""
    reading, writing = os.pipe()
    process = fork(serve, way, text, writing, prepare)
    os.close(writing)
    wait(process)
    with open(reading) as pipe:
        shown = pipe.read()
    assert process.exitcode in (0, -9)
    if way == "hook":  # with no reply, the host keeps its own result
        return (replacement(json.loads(shown or "{}")) or text).removeprefix("Exit code 1\n")
    return None if process.exitcode and not shown else shown


def assert_intact(shown, home, text=FAILING):
    """It is the original, or holds the error and a marker that brings the original back."""
    if shown != text:
        assert ERROR in shown
        with closing(Store(str(home))) as store:
            assert text in ["".join(RecallRequest(id).read(store.originals.parts(id))) for id in marker_ids(shown)]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    "kills", [pytest.param(8, marks=pytest.mark.slow), pytest.param(200, marks=pytest.mark.services)]
)
def test_kills_at_random_moments(way, kills, home, tmp_path, monkeypatch, travel):
    homes = [home]
    for n, wait in enumerate(killed_at_random(kills)):
        if n % 5 == 4:  # so that some kills land in the making of a store
            homes.append(tmp_path / f"home{n}")
        monkeypatch.setenv("TERSELY_HOME", str(homes[-1]))
        text = FAILING.replace("package", "package" + "".join(chr(97 + int(digit)) for digit in str(n)))
        text += ERROR
        if (shown := ask(way, text, wait=wait)) is not None:
            assert_intact(shown, homes[-1], text)
    travel(hours=0.6)
    for home in homes:
        with closing(Store(str(home))) as store:
            sweep(store)
            assert_whole(store)
            # Each stored use of a rule has reached the pool, once.
            parts = [part for output in store.originals.recent(999) for part in store.originals.parts(output.id)]
            assert uses(store) == sum(len({span[4] for span in part.spans} - {""}) for part in parts)
        assert one_task(home, output=OUTPUT)[1].dropped


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS)
def test_a_limit_on_file_size_at_any_point(way, home):
    for size in 0, 5_000, 40_000, 120_000, 10**9, 0, 20_000, 40_000, 60_000:
        shown = ask(way, prepare=lambda size=size: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)))
        assert_intact(shown, home)
        assert size < 10**9 or shown != FAILING
    with closing(Store(str(home))) as store:
        assert_whole(store)


@pytest.mark.services
@pytest.mark.parametrize("way", WAYS)
def test_a_full_disk(way, small_disk, cli, monkeypatch):
    monkeypatch.setenv("TERSELY_HOME", str(home := small_disk.path / "home"))
    for made in False, True:
        id = made and one_task(home, output=OUTPUT)[1].id
        for room in range(0, 400_000, 12_288):
            with small_disk.filled(room):
                shown = ask(way, text := f"round {room}\n{FAILING}")
                assert_intact(shown, home, text)
                assert room or shown == text
                assert not id or room > 50_000 or cli("show", id).stdout == OUTPUT
            with closing(Store(str(home))) as store:
                assert_whole(store)
            if not made:
                shutil.rmtree(home)
    assert one_task(home, output=OUTPUT)[1].dropped


@pytest.mark.slow
@pytest.mark.parametrize("state", ["missing", "closed", "in use"])
def test_a_read_only_home(home, state):
    def call(*arguments, stdin=""):
        done = unprivileged(*arguments, stdin=stdin)
        return done.returncode, done.stdout

    session = Session()
    id = state != "missing" and session.observe(COMMAND, OUTPUT, 0).id
    if state == "closed":
        session.close()
    Path("indexer.py").write_text(f"print({FAILING!r}, end=''); exit(3)")
    api = "import sys, tersely\nwith tersely.Session() as s: print(s.observe('indexer', sys.stdin.read()).text, end='')"
    with read_only(home.parent):
        assert call("-c", api, stdin=FAILING) == call("-m", "tersely", "filter", stdin=FAILING) == (0, FAILING)
        assert call("-m", "tersely", "run", "--", sys.executable, "indexer.py") == (3, FAILING)
        assert call("-m", "tersely", "hook", "claude", stdin=json.dumps(shell_payload("claude", "x", FAILING))) == (
            0,
            "",
        )
        assert not id or call("-m", "tersely", "show", id) == (0, OUTPUT)
    session.close()
    assert one_task(home, output=OUTPUT)[1].dropped


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("trials", [6, pytest.param(150, marks=pytest.mark.services)])
def test_a_damaged_store(way, trials, home):
    id = one_task(home, output=OUTPUT)[1].id
    sound, chance = (home / "store.db").read_bytes(), random.Random(way)
    for trial in range(trials):
        at, size = chance.randrange(len(sound)), chance.choice([1, 100, 4096, 50_000])
        shutil.rmtree(home)
        home.mkdir()
        overwritten = sound[:at] + chance.randbytes(size) + sound[at + size :]
        (home / "store.db").write_bytes(overwritten if trial % 3 else sound[:at])
        assert_intact(ask(way), home)
        with suppress(TerselyError), Session() as session:
            assert session.recall(id) == OUTPUT  # or a plain error, and never other text


def test_the_message_for_a_damaged_store_says_what_to_do(home, cli):
    home.mkdir()
    (home / "store.db").write_text("not a database " * 100)
    done = cli("filter", stdin=FAILING)
    assert done.stdout == FAILING and "store.db" in done.stderr and "move it away" in done.stderr
    (home / "store.db").rename(home / "damaged")
    assert one_task(home, output=OUTPUT)[1].dropped


def test_a_session_that_began_on_a_full_disk_works_once_there_is_room(home):
    def agent():
        limit, session = resource.getrlimit(resource.RLIMIT_FSIZE), Session()
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, limit[1]))
        assert session.observe(COMMAND, FAILING, 1).text == FAILING and session.recall(id) == OUTPUT
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
        assert session.observe("pip install more", OUTPUT.replace("package", "slice"), 0).id

    id = one_task(home, output=OUTPUT)[1].id
    (process := fork(agent)).join()
    assert process.exitcode == 0


def test_an_output_with_a_part_missing_is_not_passed_off_as_whole(store):
    with Session() as session:
        id = session.observe(COMMAND, FAILING, after=session.observe(COMMAND, OUTPUT)).id
        store.db.execute("DELETE FROM parts WHERE n = 2")
        with pytest.raises(TerselyError, match="damaged"):
            session.recall(id)
