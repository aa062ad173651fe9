"""Every kind of tool result in each real host. Every assertion is on what the model server received."""

import json
import re
from contextlib import closing

import pytest
from hosts.drivers import DRIVERS
from hosts.rig import Call, hosts_dir
from hosts.samples import DONE, ERROR, log, recall_command, source, statement

from tersely.store import Store

pytestmark = pytest.mark.hosts

STATUS = {
    "claude": "Exit code 2\n",
    "codex": "Process exited with code 2\n",
    "gemini": "\nExit Code: 2\n",
    "opencode": "",  # it never tells the model a status
    "opencode2": "\nExited with code 2",
    "pi": "\nCommand exited with code 2",
}
OLD, NEW = "def price_20(order):", "def cost_20(order):"  # line 41
FAILURE = f"{log(name='piece', last=ERROR)}\nmake: *** [Makefile:4: broken] Error 1"
# A log whose clock shrinks to a range, so that its marker names a recall. The odd spacing has to come back too.
NOTES = "".join(f"09:{n // 9:02}:{n % 9 * 6:02} the billing queue was moved to the archive\n" for n in range(80))
NOTES += "\n\tcafé  数据 \nend of the notes"


def original(host, text):
    return host.tersely("show", recall_command(text).split()[-1]).stdout


def stored_originals(host):
    """What `show` gives for each output in the store. One that was only regrouped has lost nothing, and names no id."""
    with closing(Store(str(host.rig.home / ".tersely"))) as store:
        return ["".join(part.original for part in store.originals.parts(out.id)) for out in store.originals.recent(99)]


def without_numbers(text):
    return re.sub(r"(?m)^ *\d+(\t|: )", "", text)


def in_frame(recalled, text):
    """Whether a recall brought the agent this whole text, in one piece, and no marker."""
    return text in recalled and "tersely show" not in recalled


@pytest.mark.parametrize("name", DRIVERS)
def test_each_kind_of_result_arrives_compressed_and_recalls_exactly(start, name):
    host = start(name, init=False)
    host.add_mcp()
    host.put_in()
    (host.rig.project / "notes.log").write_text(NOTES)
    read = host.read("prices.py")
    search = host.search("price_.*order")
    steps = [read, "make deps", read, host.edit("prices.py", OLD, NEW), read, search, "make broken", search]
    steps += [host.fetch("statement.log"), host.fetch("notes.log"), host.recall(6), host.recall(9)]
    first, built, again, _, changed, hits, failed, hits_again, fetched, notes, recalled, recalled_notes = host.play(
        *steps, flags=host.may_write
    )
    stored = stored_originals(host)

    assert "price_39" in first
    assert len(again) < len(first) / 4
    assert without_numbers(original(host, again)).strip() == source().strip()
    unpadded = re.sub(r"(?m)^ +(?=\d+\t)", "", original(host, again))  # first sight trims the margin of `cat -n`
    assert unpadded.removesuffix("\n") in first  # Codex trims the end of a hook's replacement
    assert NEW in (host.rig.project / "prices.py").read_text()
    assert len(changed) < len(first) / 2
    assert re.search(rf"(?m)^ *(41[\t:] ?)?{re.escape(NEW)}", changed)
    assert without_numbers(original(host, changed)).strip() == source().replace(OLD, NEW).strip()

    # A search is regrouped by file with nothing lost, or else points to the same search.
    whole_hits = original(host, hits_again) if "tersely show" in hits_again else hits_again
    assert re.search(r"79: ?def price_39", whole_hits)
    assert hits.count("prices.py") == 1
    assert hits_again.count("prices.py") == 1 or len(hits_again) < len(hits) / 4
    if "tersely show" in hits_again:
        assert whole_hits == hits
    else:
        lines = enumerate(source().replace(OLD, NEW).splitlines(), 1)
        ungrouped = [f"prices.py:{number}:{line}" for number, line in lines if "price_" in line]
        assert ungrouped in [text.replace("./", "").splitlines() for text in stored]

    assert len(fetched) < len(statement()) * 0.75
    assert "order-1077 declined" in fetched
    assert statement() + "\n" in stored
    assert len(notes) < len(NOTES) / 4
    assert original(host, notes) == NOTES
    assert in_frame(recalled_notes, NOTES)

    assert DONE in built
    assert len(built) < len(log()) / 4
    assert f"{ERROR}\nmake: *** [Makefile:4: broken] Error 1" in failed
    assert STATUS[name] in failed
    assert len(failed) < len(log()) / 4
    assert original(host, failed).removesuffix("\n") == FAILURE  # some hosts trim the end before we see it
    assert in_frame(recalled, FAILURE)  # though the host was started with no permission for it
    assert host.rig.requests[2].results == [first, built]  # the history never changes, so the cache holds
    assert re.search("Shorten a skill|tersely/SKILL.md", json.dumps(host.rig.requests[0].body))


def test_claudes_background_output_is_compressed_as_its_commands(start):
    host = start("claude")

    def read_output(request):
        return Call("Read", {"file_path": re.search(r"\S+\.output", request.results[0])[0]})

    *_, output = host.play(Call("Bash", {"command": "make broken", "run_in_background": True}), "sleep 2", read_output)
    assert ERROR in output
    assert "exited with code 2" in output
    assert len(output) < len(log()) / 4
    assert log(name="piece", last=ERROR) in original(host, output)


def test_opencode_2s_background_output_is_compressed_and_stays_so(start):
    host = start("opencode2")

    def notification():
        texts = [
            part.get("text", "") for message in host.rig.requests[-1].body["messages"] for part in message["content"]
        ]
        return next(text for text in texts if text.startswith("<shell id="))

    host.play(Call("shell", {"command": "make broken", "background": True}), "sleep 2", "cat Makefile")
    output = notification()
    assert ERROR in output
    assert len(output) < len(log()) / 4
    assert log(name="piece", last=ERROR) in original(host, output)
    host.play(flags=host.fork)
    assert notification() == output


def test_a_scripts_own_call_is_left_to_the_script_and_nothing_points_to_it(start):
    host = start("opencode2", init=False)
    host.add_mcp()
    host.put_in()
    script = 'const text = await tools.docs.fetch({name: "prices.py"}); return text.split("\\n").length'
    _, counted, read = host.play("sleep 2", Call("execute", {"code": script}), "cat prices.py")
    assert counted.strip() == "81"
    assert source().strip() in read


def test_claudes_hooks_alone_compress_what_they_can_with_no_false_line_number(start):
    host = start("claude", init=False)
    host.add_mcp()
    host.write(".claude/settings.json", {"enabledPlugins": {"tersely@skills-dir": False}})
    host.put_in()
    read = host.read("prices.py")
    steps = [read, "make deps", read, host.edit("prices.py", OLD, NEW), read, host.fetch("statement.log")]
    first, built, again, _, changed, fetched, failed = host.play(*steps, "make broken")
    assert recall_command(built)
    assert again.startswith("1\tdef price_0(order):\n2\t[lines 2-80 ")
    assert changed.startswith(first.replace(OLD, NEW))
    assert len(fetched) < len(statement()) * 0.75
    assert log(name="piece", last=ERROR) in failed
    assert "Hooks alone" in host.tersely("doctor").stdout


def test_claudes_powershell_tool_is_compressed_and_recalls(start):
    host = start("claude", init=False)
    host.rig.env["CLAUDE_CODE_USE_POWERSHELL_TOOL"] = "1"
    host.rig.env["PATH"] += f":{hosts_dir() / 'conda' / 'bin'}"
    host.allowed = "PowerShell(make:*)"
    host.shell = lambda command: Call("PowerShell", {"command": command})
    host.put_in()
    built, failed, recalled = host.play("make deps", "make broken", host.recall(1))
    assert len(built) < len(log()) / 4
    assert ERROR in failed
    assert len(failed) < len(log()) / 4
    assert log(name="piece", last=ERROR) in recalled


def test_geminis_background_output_is_compressed_and_recalls(start):
    host = start("gemini")

    def read_output(request):
        pid = int(re.search(r"PID: (\d+)", request.results[0])[1])
        return Call("read_background_output", {"pid": pid, "lines": 500, "delay_ms": 2000})

    (host.rig.project / "later.mk").write_text("later:\n\t@sleep 1; cat broken.log; exit 1\n")
    _, output = host.play(
        Call("run_shell_command", {"command": "make -f later.mk", "is_background": True}), read_output
    )
    assert ERROR in output
    assert len(output) < len(log()) / 4
    assert log(name="piece", last=ERROR) in original(host, output)
