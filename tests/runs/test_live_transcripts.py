"""The readers on transcripts that the real hosts have just written."""

import pytest
from hosts.drivers import Claude, Codex
from hosts.rig import Call, Rig

from tersely.runs import SHELL, Skipped, read_runs

pytestmark = pytest.mark.hosts


def script(command):
    return Call("exec", f'text(await tools.exec_command({{cmd: "{command}"}}))')


@pytest.mark.parametrize("mode", ["claude", "codex", "code mode"])
def test_a_hosts_own_transcript_is_read_with_nothing_skipped(tmp_path, mode):
    commands = ["cat notes.txt", "cat missing.txt"]
    with Rig(tmp_path) as rig:
        (rig.project / "notes.txt").write_text('one "é"\ntwo\n', encoding="utf-8")
        host = Claude(rig) if mode == "claude" else Codex(rig)
        if mode == "code mode":
            host.prepare(top="")
        host.play(*(map(script, commands) if mode == "code mode" else commands), prompt="read the notes")
    skipped = Skipped()
    [run] = read_runs([rig.home / (".claude/projects" if mode == "claude" else ".codex/sessions")], skipped)
    good, bad = (step for step in run.steps if step.tool == SHELL)
    assert run.task == "read the notes"
    assert (good.command, good.output.strip(), good.exit_code) == (commands[0], 'one "é"\ntwo', 0)
    assert (bad.command, bad.exit_code) == (commands[1], 1) and bad.output.startswith("cat: missing.txt")
    assert skipped == Skipped()
