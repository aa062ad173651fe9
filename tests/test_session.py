"""A result's identity, and sessions that several threads and processes share."""

import json
import multiprocessing
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from tersely import Session
from tersely.messages.parts import Call
from tersely.rules.pool import Pool
from tersely.session.registry import KEPT_SESSIONS, Sessions
from tersely.store import Store
from tersely.support.errors import RecallError
from tersely.support.projects import project_of
from tersely.support.settings import Settings

INSTALL = "pip install shop"
LOG = "".join(f"Collecting part{n}\n  Downloading part{n}-1.0-py3-none-any.whl (12 kB)\n" for n in range(1, 90))


def source(name):
    return "".join(f"def {name}_{n}(order):\n    return order.{name}[{n}] * rate_{name}({n})\n" for n in range(80))


def read(session, call_id, name="price"):
    return session.see(Call(call_id, "Read", {"file_path": f"{name}.py"}), source(name))


def test_a_result_seen_again_gives_the_same_bytes_and_is_no_complaint(home):
    texts = []
    for _ in range(3):
        session = Session(key="agent")
        texts += [session.observe(INSTALL, LOG, 0, call_id="c1").text for _ in range(2)]
        texts.append(session.observe(INSTALL, texts[0], 0, call_id="c1").text)
        session.suspend()
    session.close()
    assert len(set(texts)) == 1 and len(texts[0]) < len(LOG) / 5
    assert [(outcome.uses, outcome.complaints) for outcome in session.outcomes] == [(1, 0)]


def test_the_same_output_of_a_new_call_is_a_retry():
    with Session() as session:
        assert session.observe(INSTALL, LOG, 0, call_id="c1").dropped
        assert session.observe(INSTALL, LOG, 0, call_id="c2").text == LOG


def test_a_result_that_stayed_whole_never_becomes_a_pointer_to_itself():
    with Session() as session:
        assert read(session, "c1").text == read(session, "c1").text == source("price")
        assert read(session, "c2").sources == {"c1"}
        assert read(session, "c3").text == source("price")  # asked again at once, after a pointer


def test_a_poll_is_treated_as_the_command_that_it_waits_for():
    running = "Chunk ID: 1a\nWall time: 10.0 seconds\nProcess running with session ID 7\nOutput:\n"
    ended = "Chunk ID: 2b\nWall time: 1.0 seconds\nProcess exited with code 0\nOutput:\n"
    with Session() as session:
        session.see(Call("c1", "exec_command", {"cmd": INSTALL}), running)
        seen = session.see(Call("c2", "write_stdin", {"session_id": 7, "chars": ""}), ended + LOG)
        assert seen.dropped and seen.text.startswith(ended) and session.recall(seen.id) == LOG


def test_an_agent_is_told_when_it_writes_a_marker_into_a_file():
    with Session() as session:
        marked = session.observe(INSTALL, LOG, 0).text
        assert "marker" in session.see(Call("c1", "Write", {"file_path": "a", "content": marked}), "ok").notice
        mended = Call("c2", "Edit", {"file_path": "a", "old_string": marked, "new_string": LOG})
        assert not session.see(mended, "ok").notice


def work_in_own_process(n):
    session = Session(key="agent")
    session.observe(f"pip install shop{n}", LOG.replace("part", f"p{n}art"), 0, call_id=f"c{n}")
    session.suspend()
    assert not session.fault


def test_parallel_processes_leave_the_state_that_they_would_in_turn(home):
    processes = [multiprocessing.get_context("fork").Process(target=work_in_own_process, args=(n,)) for n in range(16)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * 16
    with closing(Store(str(home))) as store:
        assert {entry["key"] for entry in store.sessions.entries("agent")} == {f"c{n}" for n in range(16)}
        Session(key="agent").close()
        assert sum(rule.uses for rule in Pool(store).all()) == 16


def test_two_holders_of_a_key_see_what_the_other_did():
    one, other = Session(key="agent"), Session(key="agent")
    read(one, "c1")
    read(other, "c2", "stock")
    assert read(one, "c3", "stock").sources == {"c2"}
    other.forget()
    assert not read(one, "c4").sources
    one.close()
    other.close()


def test_threads_share_a_store(home):
    with closing(Store(str(home))) as store:

        def task(n):
            with Session(store=store) as session:
                seen = session.observe(INSTALL, f"{LOG}done {n}\n", 0)
                return session.recall(seen.id, grep="^done"), session.fault

        with ThreadPoolExecutor(8) as threads:
            assert list(threads.map(task, range(24))) == [(f"179:done {n}\n", None) for n in range(24)]


def test_a_session_that_left_the_registry_goes_on_from_the_store():
    with closing(Sessions()) as sessions:
        for call_id in "c1", "c2":
            for n in range(KEPT_SESSIONS + 2):
                with sessions.open(f"agent{n}", settings=Settings(), project=".") as session:
                    assert read(session, call_id).sources == ({"c1"} if call_id == "c2" else set())


def test_markers_recall_after_the_home_folder_was_deleted(home):
    with closing(Sessions()) as sessions:
        for n in range(3):
            shutil.rmtree(home, ignore_errors=True)
            with sessions.open("agent", settings=Settings(), project=".") as session:
                id = session.observe(INSTALL, LOG, 0, call_id=f"c{n}").id
            with Session() as other:
                assert other.recall(id, lines="1") == "Collecting part1\n"


def test_an_id_holds_in_each_worktree_and_in_its_own_session_but_nowhere_else(tmp_path):
    main, linked, other = (tmp_path / name for name in ("main", "linked", "other"))
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for folder in main, other:
        subprocess.run([*git, "init", "-q", folder], check=True)
    subprocess.run([*git, "commit", "-qm", "Begin", "--allow-empty"], cwd=main, check=True)
    subprocess.run([*git, "worktree", "add", "-q", linked], cwd=main, check=True)
    with Session(key="agent", project=linked) as session:
        id = session.observe(INSTALL, LOG, 0).id
    with Session(project=main) as in_main, Session(key="agent", project=other) as moved:
        assert in_main.recall(id) == moved.recall(id) == LOG
    with Session(project=other) as stranger, pytest.raises(RecallError, match="another project"):
        stranger.recall(id)


def test_a_count_from_a_pipe_that_never_got_the_original_is_called_void():
    with Session() as session:
        id = session.observe(INSTALL, LOG, 0).id
        text = session.observe(f"tersely show {id} | grep -c part7", "sh: tersely: not found\n0\n", 1).text
    assert "disregard" in text and text.endswith(LOG)


def test_a_program_that_never_closes_its_session_exits_cleanly_in_the_midst_of_a_study():
    program = """if True:
        import threading, tersely
        log = "".join(f"Indexing shard_{n}.dat into the catalogue ... done\\n" for n in range(2000))
        session = tersely.Session()
        session.observe("indexer build", log, 0)
        print(any(thread.daemon for thread in threading.enumerate()))"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "False\n", "")


def test_a_providers_own_usage_reaches_stats(cli):
    with Session() as session:
        session.observe("make", "done")
        session.record_usage("claude-opus-5-5", {"input_tokens": 1_000_000, "output_tokens": 0})
        assert not session.fault
    assert json.loads(cli("stats", "--json").stdout)["bill"]["paid"] > 1


@pytest.mark.parametrize(
    "misuse",
    [
        lambda session: session.prepare([], cache_ttl="5m"),
        lambda session: session.prepare([], model=object()),
        lambda session: session.see("bash", "done"),
        lambda session: session.observe("make", "done", fits=True),
        lambda session: session.recall("123456", lines=(1, 2)),
    ],
)
def test_an_argument_of_the_wrong_type_is_an_error_and_not_a_silent_pass(misuse):
    with Session() as session, pytest.raises(TypeError):
        misuse(session)


@pytest.mark.parametrize("make_empty", [Path.mkdir, Path.touch])
def test_a_subfolder_stays_in_its_repository_while_a_sandbox_keeps_an_empty_git_in_it(make_empty):
    package = Path("package")
    package.mkdir()
    make_empty(package / ".git")
    assert project_of(package) == project_of()


def test_an_empty_git_folder_does_not_join_the_projects_under_it(tmp_path):
    (tmp_path / "shop").mkdir()
    before = project_of(tmp_path / "shop")
    (tmp_path / ".git").mkdir()
    assert project_of(tmp_path / "shop") == before
