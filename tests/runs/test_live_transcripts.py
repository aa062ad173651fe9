"""The readers on transcripts that the real hosts have just written."""

import pytest
from hosts.drivers import DRIVERS
from hosts.rig import Call, Rig
from runs.recordings import shell_steps

from tersely.runs.files import Skipped, read_transcripts
from tersely.runs.homes import find_transcripts

pytestmark = pytest.mark.hosts


def script(command):
    return Call("exec", f'text(await tools.exec_command({{cmd: "{command}"}}))')


@pytest.mark.parametrize("mode", [*DRIVERS, "code mode"])
def test_a_hosts_own_transcript_is_found_and_read_with_nothing_skipped(tmp_path, mode):
    commands = ["cat notes.txt", "cat missing.txt"]
    with Rig(tmp_path) as rig:
        (rig.project / "notes.txt").write_text('one "é"\ntwo\n', encoding="utf-8")
        host = DRIVERS["codex" if mode == "code mode" else mode](rig)
        if mode == "code mode":
            host.prepare(top="")
        host.play(*(map(script, commands) if mode == "code mode" else commands), prompt="read the notes")
    skipped = Skipped()
    [run] = read_transcripts(find_transcripts(rig.env), skipped)
    good, bad = shell_steps(run)
    assert "read the notes" in run.task and run.project == str(rig.project)
    assert good == (commands[0], 'one "é"\ntwo', 0)
    assert (bad[0], bad[2]) == (commands[1], 1) and bad[1].startswith("cat: missing.txt")
    assert len(run.calls) == 3 and all(call.time and call.model for call in run.calls)
    assert mode == "gemini" or all(call.usage.input == 10 for call in run.calls)  # its scripted replies have none
    assert skipped == Skipped()
