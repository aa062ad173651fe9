"""`run` behaves as its command would when signals, pipes and readers misbehave."""

import os
import shlex
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import logs
import psutil
import pytest
from cli.test_run import RUN, program, start

from tersely.cli.child import on_windows
from tersely.store import Store
from tersely.support.errors import TerselyError

pytestmark = pytest.mark.slow

TERSELY = shlex.join([sys.executable, "-m", "tersely"])


def shell(script):
    return subprocess.run(["sh", "-c", script], capture_output=True, text=True, timeout=60)


def test_a_background_job_that_keeps_printing_does_not_hold_run_up():
    with start("sh", "-c", "(while echo tick; do sleep 0.02; done) & echo started; exit 4") as running:
        assert running.wait(30) == 4
        lines = [running.stdout.readline() for _ in range(30)]
    assert b"started\n" in lines
    assert lines[-1] == b"tick\n"


@pytest.mark.parametrize("command", ["run", "show"])
def test_all_arrives_through_a_pipe_that_does_not_block(cli, command):
    data = logs.pip(4000)
    Path("data").write_text(data)
    argv = [*RUN, "cat", "data"]
    if command == "show":
        id = logs.marker_id(cli("filter", "--command", "pip install .", stdin=data).stdout)
        argv = [sys.executable, "-m", "tersely", "show", id]
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    with subprocess.Popen(argv, stdout=writing, env=os.environ | {"PYTHONUNBUFFERED": "1"}) as running:
        os.close(writing)
        with open(reading, "rb", buffering=0) as pipe:
            arrived = b"".join(iter(lambda: pipe.read(64), b""))  # more slowly than it is written
    assert (running.returncode, arrived.decode()) == (0, data)


@pytest.mark.parametrize(("number", "send"), [("SIGKILL", os.kill), ("SIGKILL", os.killpg), ("SIGALRM", os.kill)])
def test_a_time_out_loses_no_held_output_and_ends_the_command(number, send):
    os.mkfifo("printed")
    body = "print('held', flush=True); time.sleep(0.2); print(os.getpid(), file=open('printed', 'w')); time.sleep(60)"
    with start(program("pip", body), "install", ".") as running:
        command = psutil.Process(int(Path("printed").read_text()))
        send(running.pid, getattr(signal, number))
        assert running.stdout.read() == b"held\n"
    assert running.returncode == -getattr(signal, number)
    assert not psutil.wait_procs([command], 3)[1] or command.status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("how", ["kill", "group", "keyboard"])
def test_an_interrupt_on_a_terminal_arrives_once(how):
    body = """
seen = []
signal.signal(signal.SIGINT, lambda *_: seen.append(1))
print('ready', end='', flush=True)
while not seen: time.sleep(0.01)
time.sleep(0.3)
sys.exit(10 + len(seen))"""
    keyboard, terminal = os.openpty()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    argv = [*RUN, program("tool", body)]
    with subprocess.Popen(argv, preexec_fn=lambda: os.login_tty(terminal)) as running:
        assert os.read(keyboard, 5) == b"ready"
        if how == "keyboard":
            os.write(keyboard, b"\x03")
        else:
            (os.kill if how == "kill" else os.killpg)(running.pid, signal.SIGINT)
        assert running.wait(30) == 11
    os.close(keyboard)
    os.close(terminal)


def test_a_reader_that_leaves_ends_the_command_quietly():
    done = shell(f"({TERSELY} run -- cat /dev/urandom; echo status $? >&2) | head -c 1 >/dev/null")
    assert done.stderr == f"status {128 + signal.SIGPIPE}\n"


def test_a_closed_output_still_runs_the_command():
    done = shell(f"{TERSELY} run -- sh -c 'echo hi; exit 5' >&- <&-")
    assert (done.returncode, done.stderr) == (5, "")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_output_that_cannot_be_written_is_no_success():
    done = shell(f"{TERSELY} run -- echo hi >/dev/full")
    assert done.returncode == 2
    assert "No space left" in done.stderr


@pytest.mark.parametrize("diversion", ["| head -1", "| tail -1", "> copy"])
def test_nothing_points_to_what_another_program_read(cli, diversion):
    Path("a.py").write_text(logs.source())
    shell(f"{TERSELY} run --session mine -- cat a.py {diversion}")
    assert cli("run", "--session", "mine", "--", "head", "-99", "a.py").stdout == logs.source()


def test_a_pipeline_is_also_known_where_there_is_no_proc():
    ask = shlex.join([sys.executable, "-c", "from tersely.cli.reader import has_siblings; print(has_siblings())"])
    answers = [
        subprocess.run(["sh", "-c", script], capture_output=True, text=True, start_new_session=True).stdout
        for script in (f"{ask}; true", f"{ask} | cat")
    ]
    assert answers == ["False\n", "True\n"]


def test_a_recall_into_a_pipeline_is_not_charged_as_the_whole_original(cli, home):
    id = logs.marker_id(cli("filter", "--command", "pip install .", stdin=logs.pip()).stdout)
    assert shell(f"{TERSELY} show {id} | grep -c Collecting").stdout == "30\n"
    cli("show", id)
    with closing(Store(str(home))) as store:
        charged = store.db.execute("SELECT after FROM events WHERE kind = 'recall' ORDER BY n")
    assert len(charged) == 1  # a hook charges a pipeline for what it printed


def test_a_conversation_recalls_its_output_from_any_folder(cli, tmp_path):
    id = logs.marker_id(cli("filter", "--command", "pip install .", "--session", "s-1", stdin=logs.pip()).stdout)
    shown = [cli("show", id, cwd=tmp_path, env=os.environ | {"CODEX_THREAD_ID": name}) for name in ("s-2", "s-1")]
    assert "another project" in shown[0].stderr
    assert shown[1].stdout == logs.pip()


def test_a_host_that_another_host_started_recalls_its_output_from_any_folder(cli, tmp_path):
    id = logs.marker_id(cli("filter", "--command", "pip install .", "--session", "inner", stdin=logs.pip()).stdout)
    env = os.environ | {"CLAUDE_CODE_SESSION_ID": "outer", "CODEX_THREAD_ID": "inner"}
    assert cli("show", id, cwd=tmp_path, env=env).stdout == logs.pip()


def test_a_batch_file_gets_no_argument_that_cmd_would_run():
    npm = str(program("npm.cmd", ""))
    assert on_windows([npm, "install", "a b"]) == [npm, "install", "a b"]
    with pytest.raises(TerselyError, match="batch file"):
        on_windows([npm, "install", "a&b"])
