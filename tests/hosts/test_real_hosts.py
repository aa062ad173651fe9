"""Each real host, with tersely put in by `init`. Every assertion is on what the model server received."""

import json
import sys

import pytest
from hosts.drivers import DRIVERS
from hosts.samples import DONE, ERROR, NEW_RULE, RESTATED, SKILL, log, recall_command, source

pytestmark = [pytest.mark.hosts, pytest.mark.parametrize("name", DRIVERS)]


def test_a_denied_command_is_still_denied(start, name):
    if name == "pi":
        pytest.skip("pi has no permissions")
    host = start(name, init=False)
    host.deny("make deps")
    host.tersely("init", host.host)
    refused, failed = host.play("make deps", "make broken")
    assert DONE not in refused
    assert any(word in refused for word in ("denied", "forbid", "prevents"))
    assert recall_command(failed)


def test_an_odd_path_works_and_a_dead_install_leaves_results_alone(start, name, tmp_path):
    host = start(name, init=False)
    (odd := tmp_path / "my odd\\env").symlink_to(sys.prefix)
    host.rig.run([odd / "bin/python", "-m", "tersely", "init", host.host])
    built, recalled = host.play("make deps", host.recall(0))
    assert log() not in built
    assert log() in recalled
    odd.unlink()
    built, failed = host.play("make deps", "make broken")
    assert log() in built
    assert log(name="piece", last=ERROR) in failed
    assert "can't run" in (report := host.tersely("doctor", check=False).stdout) or "exited with" in report


def test_a_project_install_works_alone_and_beside_the_users(start, name):
    host = start(name, init=False)
    host.trust()
    for scope in (["--project"], []):
        host.tersely("init", host.host, *scope)
        results = host.play("make deps", "cat prices.py", "make broken")
        assert source().strip() in results[1]  # a second pass would take it for a repeat
        assert all(len(text) < len(log()) / 4 and text.count("tersely show") == 1 for text in results[::2])
    for scope in (["--project"], []):
        host.tersely("uninstall", host.host, *scope)
    assert log() in host.play("make deps")[0]


def test_an_enrolled_skill_is_merged_as_the_agent_writes_it(start, name):
    host = start(name)
    skill, other = host.rig.project / "SKILL.md", host.rig.project / "OTHER.md"
    skill.write_text(SKILL)
    host.tersely("enrol", skill)
    grown = SKILL + RESTATED + NEW_RULE
    host.play("cat SKILL.md", host.save(skill, grown), host.save(other, grown), flags=host.may_write)
    assert skill.read_text() == SKILL + NEW_RULE
    assert other.read_text() == grown
    assert "Read the file before you edit it again" in json.dumps(host.rig.requests[-1].body)
