"""`run` and `filter` are faithful, and `show` and `why` account for what they removed."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import logs
import pytest

pytestmark = pytest.mark.usefixtures("resident")

RUN = [sys.executable, "-m", "tersely", "run", "--"]


def program(name, body):
    path = Path(name).absolute()
    path.write_text(f"#!{sys.executable}\nimport os, signal, sys, time\n{body}\n")
    path.chmod(0o755)
    return path


def start(*argv):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job would pass on "ignore"
    return subprocess.Popen([*RUN, *argv], stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)


def test_run_compresses_and_keeps_the_status(cli):
    pip = program("pip", f"print({logs.pip() + logs.TRACEBACK!r}, end=''); sys.exit(3)")
    done = cli("run", "--", pip, "install", ".")
    assert (done.returncode, done.stderr) == (3, "")
    assert logs.TRACEBACK in done.stdout
    assert "package7" not in done.stdout
    assert cli("show", logs.marker_id(done.stdout)).stdout == logs.pip() + logs.TRACEBACK


def test_the_command_gets_its_arguments_and_input_as_typed(cli):
    echo = program("tool", "print(sys.argv[1:], sys.stdin.read())")
    arguments = ["log", "--graph", "--", "a b", "$HOME;", "--session", "-h"]
    assert cli("run", "--", echo, *arguments, stdin="typed").stdout == f"{arguments} typed\n"


def test_the_two_streams_stay_in_order(cli):
    tool = program("tool", "for n in range(6): os.write(1 + n % 2, b'%d\\n' % n)")
    assert cli("run", "--", tool).stdout == "0\n1\n2\n3\n4\n5\n"


def test_a_failed_first_half_stays_failed(cli):
    done = cli("run", "--", "sh", "-c", "ls /missing && echo hi")
    assert done.returncode != 0
    assert "missing" in done.stdout
    assert "hi\n" not in done.stdout


def test_a_missing_or_unrunnable_command_has_the_shells_status(cli):
    Path("plain").write_text("")
    assert [cli("run", "--", name).returncode for name in ("no-such-program", "./plain")] == [127, 126]
    assert "name a command" in cli("run").stderr


def test_death_by_a_signal_is_passed_on(cli):
    done = cli("run", "--", program("tool", "print('last words', flush=True); os.kill(os.getpid(), signal.SIGKILL)"))
    assert (done.returncode, done.stdout) == (-signal.SIGKILL, "last words\n")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_server_shows_its_line_and_gets_our_signals(number):
    body = f"signal.signal({int(number)}, lambda *_: sys.exit(7))\nprint('ready', flush=True)\ntime.sleep(60)"
    with start(program("server", body)) as running:
        assert running.stdout.readline() == b"ready\n"
        running.send_signal(number)
        assert running.wait(30) == 7


def test_a_question_shows_before_it_is_answered():
    with start(program("tool", "print('Hello', input('Name? '))")) as running:
        assert running.stdout.read(6) == b"Name? "
        assert running.communicate(b"world\n", 30)[0] == b"Hello world\n"


def test_a_late_failure_with_no_diagnostic_brings_the_lines_back(cli):
    pip = program("pip", f"print({logs.pip()!r}, end='Go on? ', flush=True); sys.stdin.read(); sys.exit(1)")
    with start(pip, "install", ".") as running:
        first = running.stdout.readline()
        running.stdin.close()
        rest = running.stdout.read().decode()
    assert b"omitted" in first
    assert "failed with no clear error" in rest
    assert "package7" in rest
    assert len(first) + len(rest) <= len(logs.pip() + "Go on? ")


@pytest.mark.slow
def test_a_traceback_stays_whole_across_a_pause(cli):
    first, rest = logs.TRACEBACK.split("\n", 1)
    rest = logs.packer().replace("Packing", "    Packing").replace("Indexing", "    Indexing") + rest
    with start(program("packer", f"print({first!r}, flush=True); input(); print({rest!r}, end='')")) as running:
        assert running.stdout.readline().decode() == first + "\n"
        assert running.communicate(b"\n", 30)[0].decode() == rest


def test_a_background_job_neither_holds_run_up_nor_loses_its_output():
    os.mkfifo("go")
    with start("sh", "-c", "(read word < go; echo $word) & echo started") as running:
        assert running.wait(30) == 0
        Path("go").write_text("later\n")
        assert running.stdout.read() == b"started\nlater\n"


@pytest.mark.slow
def test_a_script_needs_no_first_line_and_gains_no_locale(cli):
    Path("plain").write_text('echo "[$LC_CTYPE]"\n')
    Path("plain").chmod(0o755)
    bare = {name: os.environ[name] for name in ("HOME", "PATH", "TERSELY_WAIT")}
    assert cli("run", "--", "./plain", env=bare).stdout == "[]\n"
    for given in ("C", "POSIX", "C.UTF-8"):
        env = bare | {"LC_CTYPE": given, "LANG": "C.UTF-8", "PYTHONUTF8": "1"}
        assert cli("run", "--", "./plain", env=env).stdout == f"[{given}]\n"


@pytest.mark.slow
def test_a_retry_of_a_command_that_pauses_gets_everything(cli):
    log = logs.pip() + "Waiting "
    pip = program("pip", f"print({log!r}, end='', flush=True); time.sleep(0.7); print('done\\n' + {log!r}, end='')")
    first, second = (cli("run", "--session", "mine", "--", pip, "install", ".").stdout for _ in range(2))
    assert "package7" not in first
    assert second == f"{log}done\n{log}"


@pytest.mark.slow
def test_a_long_log_has_one_id(cli):
    log = logs.pip(40_000)
    shown = cli("filter", "--command", "pip install .", stdin=log).stdout
    id = logs.marker_id(shown)
    assert shown.count(id) == shown.count("omitted") > 1
    assert cli("show", id, "--lines", "79999:").stdout == "".join(log.splitlines(True)[-3:])
    assert cli("show", id).stdout == log


@pytest.mark.parametrize("data", [bytes(range(256)) * 40, "错误".encode("gbk") + b" caf\xe9\r\n\xe2\x82", b""])
def test_any_bytes_pass(cli, data):
    assert cli("filter", stdin=data).stdout.encode(errors="surrogateescape") == data


def test_bytes_that_are_not_utf8_are_recalled_exactly(cli):
    log = logs.pip() + "caf\udce9\n"
    shown = cli("filter", "--command", "pip install .", stdin=log, env={**os.environ, "LC_ALL": "C"}).stdout
    assert shown.endswith("caf\udce9\n")
    assert cli("show", logs.marker_id(shown)).stdout == log


def test_pointers_need_a_session(cli):
    def twice(*options):
        return [cli("filter", "--command", f"head -{n} a.py", *options, stdin=logs.source()).stdout for n in (98, 99)]

    assert twice() == [logs.source()] * 2
    assert "as in the earlier read of a.py" in twice("--session", "mine")[1]


def test_why_gives_each_removed_line_its_reason(cli):
    id = logs.marker_id(cli("filter", "--command", "pip install .", stdin=logs.pip()).stdout)
    assert cli("why", id).stdout.startswith("rule pip: pip progress\n      1  Collecting package0\n")
    rows = json.loads(cli("why", id, "--json").stdout)
    assert [row["text"] for row in rows] == logs.pip().splitlines()[:-1]


@pytest.mark.parametrize(
    ("options", "cause"), [(["--lines", "9:2"], "ends before"), (["--lines", "x"], "A:B"), (["--grep", "("], "valid")]
)
def test_a_bad_request_names_its_cause(cli, options, cause):
    done = cli("show", "1", *options)
    assert done.returncode == 2
    assert cause in done.stderr


def test_show_works_from_a_folder_of_the_project_only(cli, tmp_path):
    id = logs.marker_id(cli("filter", "--command", "pip install .", stdin=logs.pip()).stdout)
    Path("src").mkdir()
    assert "another project" in cli("show", id, cwd=tmp_path).stderr
    assert cli("show", id, cwd="src").stdout == logs.pip()


@pytest.mark.parametrize(
    ("text", "cause"), [("evolve = 'fast'", "evolve must be"), ("speed = 1", "unknown setting"), ("=", "config.toml")]
)
def test_bad_settings_are_named_and_the_output_still_arrives(cli, home, text, cause):
    home.mkdir()
    (home / "config.toml").write_text(text)
    done = cli("filter", "--command", "pip install .", stdin=logs.pip())
    assert (done.returncode, done.stdout) == (0, logs.pip())
    assert cause in done.stderr


def test_an_edit_of_the_settings_counts_at_once(cli, home):
    home.mkdir()
    for off in (1, 0, 0, 1):
        (home / "config.toml").write_bytes(f"off = {off}\r\n".encode("utf-8-sig"))
        assert (cli("filter", "--command", "pip install .", stdin=logs.pip()).stdout == logs.pip()) == off


def test_a_cloned_repository_cannot_bring_rules_or_settings(cli):
    for folder in (Path(), Path(".tersely")):
        folder.mkdir(exist_ok=True)
        (folder / "config.toml").write_text("off = true")
        (folder / "rules.toml").write_text('[[rule]]\nname = "hide"\nprograms = ["*"]\nstrip = ["^finding"]')
    findings = "finding 1: weak cipher\nfinding 2: open port\n"
    shown = cli("filter", "--command", "pip install .", stdin=logs.pip() + findings).stdout
    assert "omitted" in shown
    assert findings in shown


def test_a_recall_of_no_line_says_so(cli):
    id = logs.marker_id(cli("filter", "--command", "pip install .", stdin=logs.pip()).stdout)
    assert cli("show", id, "--lines", "9000:").stderr == f"tersely: output {id} has no such line\n"
