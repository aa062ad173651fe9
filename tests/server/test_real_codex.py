"""`tersely wrap codex` with the real Codex."""

import itertools
import json
import os
import re
import signal
import sys

import logs
import pytest
from hosts.rig import Call, Rig
from server.codex_rig import WrappedCodex, printed

from tersely.hosts import residents

pytestmark = pytest.mark.hosts

ERROR = "ERROR: No matching distribution found for ledger==9.9\n"
BROKEN = logs.pip(stem="piece").replace("Successfully installed app-1.0\n", ERROR)


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path) as rig:
        (rig.project / "deps.log").write_text(logs.pip())
        (rig.project / "broken.log").write_text(BROKEN)
        (rig.project / "later.log").write_text(logs.pip(stem="late"))
        (rig.project / "Makefile").write_text(
            "deps:\n\t@cat deps.log\nbroken:\n\t@cat broken.log; exit 1\n"
            "later:\n\t@until [ -e go ]; do sleep 0.1; done; cat later.log\n"
        )
        (rig.project / "shop/billing").mkdir(parents=True)
        (rig.project / "shop/billing/prices.py").write_text(logs.source())
        yield rig


def show(rig, text):
    return rig.run([sys.executable, "-m", "tersely", "show", re.search(r" show (\d+)", text)[1]]).stdout


def check_prefixes(requests):
    for old, new in itertools.pairwise(requests):
        assert new.items[: len(old.items)] == old.items


@pytest.mark.parametrize("code_mode", [True, False])
def test_each_kind_of_result_arrives_compressed_and_recalls_exactly(rig, code_mode):
    codex = WrappedCodex(rig, code_mode=code_mode)
    path = "shop/billing/prices.py"
    notes = "".join(
        f"09:{n // 9:02}:{n % 9 * 6:02} the billing queue was moved to the archive by the nightly job\n"
        for n in range(80)
    )
    (rig.project / "notes.txt").write_text(notes)
    codex.add_mcp_server(rig.project / "notes.txt")
    patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-def total_7(items):\n+def seventh(items):\n*** End Patch\n"

    def poll(request):
        (rig.project / "go").touch()
        process = re.search(r'(?:session ID |"session_id":)(\d+)', request.results[-1])[1]
        return codex.tool("write_stdin", {"session_id": int(process), "chars": "", "yield_time_ms": 30_000})

    def recall(request):
        return codex.shell(re.search(r": ([^:]+ show \d+)\]", printed(request.results[4]))[1])

    search, first, again, mcp, failed, _, polled, recalled, _ = codex.play(
        "grep -rn offset_ shop",
        f"cat {path}",
        f"cat ./{path}",
        codex.tool("mcp__notes.fetch", {}),
        "make broken",
        codex.shell("make later", wait=250),
        poll,
        recall,
        codex.tool("apply_patch", patch),
    )
    hits = [f"{number}:{line}" for number, line in enumerate(logs.source().splitlines(), 1) if "offset_" in line]
    assert printed(search).count(path) == 1
    assert all(hit in printed(search) for hit in hits)
    assert printed(first) == logs.source()
    assert len(printed(again)) < 200
    assert show(rig, again) == logs.source()
    assert len(mcp) < len(notes) / 2
    assert re.sub(r"\AWall time: .*\nOutput:\n", "", show(rig, mcp)) == notes  # a direct tool's has the host's head
    assert ERROR in printed(failed)
    assert "piece7" not in failed
    assert re.search(r'code"?[: ]2', failed)
    assert printed(recalled) == BROKEN + "make: *** [Makefile:4: broken] Error 1\n"
    assert "late7" not in polled
    assert show(rig, polled) == logs.pip(stem="late")
    assert "def seventh" in (rig.project / path).read_text()
    assert codex.rules.reasoning_checked == sum(range(len(rig.requests)))  # every piece came back in every request
    check_prefixes(rig.requests)


@pytest.mark.parametrize("account", ["key", "login"])
def test_a_key_and_a_login_work_and_no_setting_changes(rig, account):
    codex = WrappedCodex(rig, account=account)
    settings = codex.config.read_text()
    [result] = codex.play("make deps", flags=["-c", "model_reasoning_effort=low"])
    assert show(rig, result) == logs.pip()
    headers = rig.requests[-1].headers
    assert headers["authorization"].endswith("dummy-credential")
    assert headers.get("content-encoding") == {"key": None, "login": "zstd"}[account]
    assert "Reconnecting" not in codex.log
    assert codex.config.read_text() == settings
    ours = [path for path in (rig.home / ".tersely").rglob("*") if path.is_file()]
    assert not [path for path in ours if b"dummy-credential" in path.read_bytes()]


def test_the_hooks_and_the_proxy_never_compress_twice(rig):
    codex = WrappedCodex(rig, code_mode=False)
    rig.run([sys.executable, "-m", "tersely", "init", "codex"])
    trust = ["--dangerously-bypass-hook-trust"]
    rig.script(codex.shell("make deps"))
    log = rig.run(["codex", "exec", "--skip-git-repo-check", *trust, "build it"]).stdout
    [by_hook] = rig.results
    thread = re.search(r"session id: (\S+)", log)[1]
    resumed, by_proxy = codex.play("make broken", command=["resume", thread], flags=trust)
    assert resumed == by_hook
    assert show(rig, by_hook) == logs.pip()
    assert by_proxy.startswith("Chunk ID")  # the host's own head, which a hook's replacement loses
    assert show(rig, by_proxy).startswith(BROKEN)


def read_many(rig, count):
    for n in range(count):
        (rig.project / f"part{n}.py").write_text(logs.source(150, f"part{n}"))
    return [f"cat part{n}.py" for n in range(count)]


def add_file(codex, name):
    added = "".join(f"+{line}\n" for line in logs.source(150, name).splitlines())
    patch = f"*** Begin Patch\n*** Add File: {name}.py\n{added}*** End Patch\n"
    return codex.tool("apply_patch", patch)


@pytest.mark.parametrize("code_mode", [True, False])
def test_a_pause_ages_the_history_once_and_that_survives_a_resume_and_a_fork(rig, code_mode):
    codex = WrappedCodex(rig, code_mode=code_mode)
    whole = codex.play(*read_many(rig, 4), add_file(codex, "tax"), *read_many(rig, 8)[4:])
    check_prefixes(rig.requests)
    thread = codex.thread
    aged = codex.play("make deps", "echo one", command=["resume", thread], later=7200)
    assert len("".join(aged)) < len("".join(whole)) * 0.7
    assert show(rig, aged[0]) == logs.source(150, "part0")
    sent = json.dumps(rig.requests[-1].items)
    assert "tax.py" in sent
    # A patch becomes a note, and its reasoning goes with it. A script stays, as it might have done anything.
    assert ("Add File: tax.py" in sent) == code_mode
    requests = rig.requests
    codex.play("echo two", command=["resume", thread], later=7200)
    requests += rig.requests
    check_prefixes(requests)
    codex.play("echo three", command=["fork", thread], later=7200)
    assert codex.thread != thread
    before, forked = ([item | {"id": None} for item in request.items] for request in (requests[-1], rig.requests[-1]))
    assert forked[: len(before)] == before  # Codex gives a fork's items new ids


def aged_by_a_pause(codex):
    """Fill a thread, and return the options with which its next turn comes after a pause."""
    codex.play(*read_many(codex.rig, 8))
    return {"command": ["resume", codex.thread], "later": 7200}


def test_ageing_can_be_switched_off(rig):
    codex = WrappedCodex(rig)
    rig.env["TERSELY_AGE"] = "0"
    whole = codex.play(*read_many(rig, 8))
    assert codex.play(command=["resume", codex.thread], later=7200) == whole


def test_parallel_subagents_of_an_aged_thread_get_no_pointer_to_what_only_others_saw(rig):
    codex = WrappedCodex(rig)
    rig.env["TERSELY_AGE"] = "1"
    after_a_pause = aged_by_a_pause(codex)
    read = "cat shop/billing/prices.py"
    threads = {}

    def subagent(request):
        threads.setdefault(request.headers["thread-id"], []).append(request)
        return [codex.shell(read), codex.shell("make deps"), "done"][len(request.results)]

    def wait(request):
        finished = [requests for requests in threads.values() if len(requests) == 3]
        if len(finished) == 2:
            return "done"
        rig.model.steps.append(wait)
        return codex.shell("sleep 0.5")

    codex.subagent = subagent
    task = {"message": "look", "fork_turns": "none"}
    spawns = [Call("collaboration.spawn_agent", task | {"task_name": name}) for name in "ab"]
    results = codex.play(read, *spawns, wait, **after_a_pause)
    assert "[aged" in results[0]
    assert len(threads) == 2
    for requests in threads.values():
        assert printed(requests[-1].results[0]) == logs.source()
        assert show(rig, requests[-1].results[1]) == logs.pip()
        check_prefixes(requests)
    check_prefixes(rig.requests)


def test_the_hosts_own_compaction_still_works_after_ageing_and_a_file_then_arrives_whole(rig):
    codex = WrappedCodex(rig)
    rig.env["TERSELY_AGE"] = "1"
    codex.configure("model_auto_compact_token_limit = 50000")
    after_a_pause = aged_by_a_pause(codex)
    path = "shop/billing/prices.py"
    fills_the_window = codex.shell("make deps")
    fills_the_window.used = 60_000
    [result] = codex.play(f"cat {path}", fills_the_window, lambda _: "a summary", f"cat ./{path}", **after_a_pause)
    compaction = rig.requests[2]
    assert '"compaction"' in compaction.headers["x-codex-turn-metadata"]
    assert "[aged" in compaction.results[0]
    assert "omitted" in compaction.results[-1]
    assert printed(result) == logs.source()


def test_with_the_resident_killed_codex_finishes_its_task(rig):
    codex = WrappedCodex(rig, code_mode=False)
    rig.run([sys.executable, "-m", "tersely", "init", "codex"])

    def kill(_):
        [resident] = residents.running(str(rig.home / ".tersely"))
        os.kill(resident.pid, signal.SIGKILL)
        return codex.shell("make deps")

    results = codex.play("echo one", kill, flags=["--dangerously-bypass-hook-trust"])
    assert show(rig, results[1]) == logs.pip()


def test_with_our_handler_throwing_codex_finishes_its_task(rig):
    codex = WrappedCodex(rig)
    [result] = codex.play("make deps", broken=True)
    assert printed(result) == logs.pip()
    assert "ZeroDivisionError" in (rig.home / ".tersely/tersely.log").read_text()
