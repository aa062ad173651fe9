"""The resident comes and goes by itself, serves one user, and nothing is lost when it is absent, stuck or killed."""

import os
import random
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import logs
import psutil
import pytest
from repositories import make_repository
from server.talk import HOOK, Plugin, event, hook, shown, until

import tersely
from tersely import Session
from tersely.hosts import residents
from tersely.hosts.address import Address, ResidentFiles
from tersely.hosts.log import last_fault

pytestmark = pytest.mark.usefixtures("resident")


def install(**where):
    return event("pip install .", logs.pip(), **where)


def only(home):
    [resident] = residents.running(str(home))
    return resident


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def recalled(text):
    with Session() as session:
        return session.recall(logs.marker_id(text))


def test_the_first_hook_starts_it_and_then_all_clients_use_it(home, cli):
    assert "omitted" in hook(install())
    assert "omitted" in shown(Plugin().post(event("pip install .", logs.pip(stem="b"), session="s2"))[1])
    assert cli("run", "--", "echo", "hi").stdout == "hi\n"
    assert cli("filter", stdin="caf\udce9\n").stdout == "caf\udce9\n"
    resident = only(home)
    assert (resident.requests, resident.version) == (4, tersely.__version__)
    assert residents.stop(str(home)) == 1
    assert until(lambda: has_ended(resident.pid))
    assert not list((home / "resident").iterdir())
    assert last_fault(str(home)) is None


def test_a_hook_loads_almost_nothing():
    Plugin()
    done = subprocess.run([HOOK[0], "-Ximporttime", *HOOK[1:]], input=install(), capture_output=True)
    lines = done.stderr.decode().splitlines()
    loaded = [line.rpartition("|")[2].strip() for line in lines]
    ours = set(loaded[loaded.index("site") + 1 :])
    assert shown(done.stdout)
    assert {name for name in ours if not name.startswith("tersely")} <= {"_socket", "zlib"}


def test_settings_and_project_travel_with_each_request(cli, tmp_path):
    def filtered(**options):
        return cli("filter", "--command", "pip install .", stdin=logs.pip(), **options).stdout

    assert filtered(env=os.environ | {"TERSELY_OFF": "1"}) == logs.pip()
    make_repository(tmp_path)
    id = logs.marker_id(filtered(cwd=tmp_path))
    assert cli("show", id, cwd=tmp_path).stdout == logs.pip()
    assert "another project" in cli("show", id).stderr


def test_a_plugin_is_given_no_credential(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-credential")
    assert b"dummy-credential".hex().encode() not in Plugin().head


def test_two_homes_do_not_mix_and_a_long_path_works(home, tmp_path):
    other = tmp_path / ("é long name " * 12) / "state"
    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        first = Plugin()
        second = Plugin(env=os.environ | {"TERSELY_HOME": str(other), "TMPDIR": short})
        assert second.path.startswith(short)
        assert only(home).pid != only(other).pid
        assert second.post(install())[0] == 200
        assert not (home / "store.db").exists()
        first.head = second.head
        assert first.post(install())[0] == 409
        residents.stop(str(other))


@pytest.mark.slow
def test_two_versions_do_not_mix_and_an_upgrade_ends_the_old_one(home, tmp_path):
    copy = shutil.copytree(Path(tersely.__file__).parent, tmp_path / "tersely")
    argv = [sys.executable, "-P", *HOOK[2:]]
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    Plugin()
    ours = only(home)
    Plugin(argv, env=env)
    [old] = [resident for resident in residents.running(str(home)) if resident != ours]
    with open(copy / "__init__.py", "a") as file:
        file.write('__version__ = "99"\n')
    assert hook(install(), argv, env=env)
    assert until(lambda: has_ended(old.pid))
    counts = {resident.version: resident.requests for resident in residents.running(str(home))}
    assert counts == {tersely.__version__: 0, "99": 1}


def test_it_exits_when_idle(home):
    subprocess.run([sys.executable, "-m", "tersely.server.resident", home, "0.1"], check=True, timeout=60)
    assert "ended: idle" in (home / "tersely.log").read_text()
    assert not list((home / "resident").iterdir())


def test_one_that_has_grown_exits_sooner(home):
    start = "import sys, tersely.server.resident as r; r._GROWN_IDLE_SECONDS = r._CHECK_SECONDS = 0.05"
    subprocess.run([sys.executable, "-c", f"{start}; big = b'x' * 10**8; r.main(sys.argv[1])", home], timeout=60)
    assert "idle, and grown" in (home / "tersely.log").read_text()


def test_where_it_is_forbidden_the_hook_does_the_work(home):
    home.mkdir()
    (home / "resident").write_text("in the way")
    assert recalled(hook(install())) == logs.pip()


def test_a_folder_that_others_can_write_is_not_trusted(home):
    Plugin()
    pid = only(home).pid
    (home / "resident").chmod(0o777)
    assert hook(install())
    assert residents.running(str(home)) == []
    os.kill(pid, signal.SIGTERM)


@pytest.mark.slow
def test_a_frozen_one_is_passed_over_and_replaced(home):
    Plugin()
    frozen = only(home).pid
    os.kill(frozen, signal.SIGSTOP)
    try:
        assert hook(install(), env=os.environ | {"TERSELY_WAIT": "0.1"}) is None
        assert hook(install(session="s2"))
        assert only(home).pid != frozen
    finally:
        os.kill(frozen, signal.SIGKILL)


@pytest.mark.parametrize("switch", ["1", "0"])
@pytest.mark.slow
def test_a_locked_store_passes_the_result_through(home, switch):
    env = os.environ | {"TERSELY_RESIDENT": switch}
    assert hook(install(), env=env)
    with closing(sqlite3.connect(home / "store.db")) as store:
        store.execute("BEGIN IMMEDIATE")
        assert hook(install(session="s2"), env=env | {"TERSELY_WAIT": "0.2"}) is None
    assert until(lambda: last_fault(str(home)))


def test_nothing_points_to_a_reply_that_never_arrived(home):
    plugin = Plugin()
    connection = plugin.connect()
    connection.sock.shutdown(socket.SHUT_RD)
    connection.request("POST", "/hook", plugin.head + event("cat a.py", logs.source()))
    until(lambda: "too late" in (last_fault(str(home)) or ""))
    connection.close()
    assert hook(event("head -99 a.py", logs.source(), call="toolu_2")) is None
    assert hook(event("head -98 a.py", logs.source(), call="toolu_3"))


def test_bad_input_is_logged_without_its_text_and_does_no_harm(home):
    plugin = Plugin()
    assert plugin.post(b'{"private words') == (200, b"{}")
    assert hook(b"\xff") is None
    plugin.head = b"no head\n"
    assert plugin.post(install())[0] == 400
    assert "JSONDecodeError at" in last_fault(str(home))
    assert "private" not in (home / "tersely.log").read_text()
    assert (home / "tersely.log").stat().st_mode & 0o077 == 0
    assert hook(install())


@contextmanager
def resident_on_a_port(home):
    start = "import socket, sys; from tersely.server.resident import main; del socket.AF_UNIX; main(sys.argv[1])"
    with subprocess.Popen([sys.executable, "-c", start, home]):
        until(lambda: residents.running(str(home)))
        try:
            yield Address.read(ResidentFiles(str(home)).address_file)
        finally:
            residents.stop(str(home))


def test_without_unix_sockets_a_port_serves_only_those_with_the_key(home):
    with resident_on_a_port(home) as address:
        assert address.is_port
        assert hook(install())
        assert only(home).requests == 1
        with pytest.raises(ConnectionError):
            Address(address.pid, "wrong", address.proof, address.where).call("status", b"", 30)
        with pytest.raises(ConnectionRefusedError, match="another program"):
            Address(address.pid, address.key, "x" * 32, address.where).call("status", b"", 30)


@pytest.mark.slow
def test_on_a_port_nothing_points_to_a_reply_that_came_too_late(home):
    with resident_on_a_port(home):
        assert hook(install())
        with closing(sqlite3.connect(home / "store.db")) as store:
            store.execute("BEGIN IMMEDIATE")  # holds the job up until its client has left
            read = event("cat a.py", logs.source(), call="toolu_2")
            assert hook(read, env=os.environ | {"TERSELY_WAIT": "0.3"}) is None
        until(lambda: "too late" in (last_fault(str(home)) or ""), seconds=10)


@pytest.mark.services
def test_another_user_is_refused():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)  # as many a home folder is
        plugin = Plugin(env=os.environ | {"TERSELY_HOME": folder})
        connect = "import os, socket, sys; os.setuid(65534); socket.socket(socket.AF_UNIX).connect(sys.argv[1])"
        done = subprocess.run([sys.executable, "-c", connect, plugin.path], capture_output=True, text=True)
        residents.stop(folder)
    assert "PermissionError" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("switch", ["1", "0"])
def test_sixteen_parallel_hooks_leave_the_state_that_they_would_in_turn(tmp_path, switch):
    def play(folder, workers):
        env = os.environ | {"TERSELY_HOME": str(folder), "TERSELY_RESIDENT": switch}
        outputs = [logs.source(12, f"part{n}") + logs.pip(stem=f"lib{n}x") for n in range(16)]
        first = [event(f"cat {n}.py; pip install p{n}", text, call=f"a{n}") for n, text in enumerate(outputs)]
        again = [event(f"cat copy{n}.py", logs.source(12, f"part{n}"), call=f"b{n}") for n in range(16)]
        with ThreadPoolExecutor(workers) as pool:
            list(pool.map(lambda payload: hook(payload, env=env), first))
        assert len(residents.running(str(folder))) == int(switch)
        residents.stop(str(folder))  # what follows has only the store to go by
        pointed = [hook(payload, env=env) is not None for payload in again]
        residents.stop(str(folder))
        with closing(sqlite3.connect(folder / "store.db")) as store:
            return pointed, store.execute("SELECT count(*), sum(before) FROM events").fetchall()

    parallel = play(tmp_path / "parallel", 16)
    assert parallel == play(tmp_path / "in turn", 1)
    assert all(parallel[0])


@pytest.mark.slow
def test_a_kill_at_any_of_200_moments_loses_nothing(home):
    chance = random.Random(1)
    results = {}
    interrupted = 0
    with ThreadPoolExecutor(3) as pool:
        for turn in range(200):
            Plugin()
            process = psutil.Process(only(home).pid)
            outputs = [logs.pip(chance.randint(30, 300), f"p{turn}x{n}x") for n in range(3)]
            events = [event(f"pip install {turn}-{n}", text, call=f"{turn}-{n}") for n, text in enumerate(outputs)]
            replies = [pool.submit(hook, payload) for payload in events]
            while not only(home).requests:  # so that the kill falls in the work, and not before it
                time.sleep(0.001)
            time.sleep(chance.uniform(0, 0.04))
            process.kill()
            interrupted += not all(reply.done() for reply in replies)
            results |= dict(zip(outputs, (reply.result() for reply in replies), strict=True))
            until(lambda: has_ended(process.pid))  # noqa: B023
    print(f"{interrupted} kills fell while a hook was waiting")
    assert interrupted
    with Session() as session:
        for original, text in results.items():
            assert session.recall(logs.marker_id(text)) == original
    with closing(sqlite3.connect(home / "store.db")) as store:
        assert store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert store.execute("SELECT count(*) FROM events WHERE kind = 'output'").fetchall() == [(len(results),)]
