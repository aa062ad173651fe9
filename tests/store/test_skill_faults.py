"""Kills, a full disk and a read-only home leave a skill as it was or as it should become."""

import os
import shutil
from pathlib import Path

import pytest
from store.helpers import fork, killed_at_random, read_only, unprivileged

from tersely import update_skill
from tersely.cli import main

SEED = "# Release\n\n" + "".join(f"- Never ship part {n} before its checksum is {n * 7919}.\n" for n in range(60))
PATCH = "- Sign each tag with the team's key.\n"


def update(skill, home):
    os.environ["TERSELY_HOME"] = str(home)
    os._exit(main(["skill", "update", str(skill), "patch.md"]))


@pytest.fixture
def goal(tmp_path):
    Path("patch.md").write_text(PATCH)
    (skill := tmp_path / "undisturbed.md").write_text(SEED)
    assert main(["skill", "update", str(skill), "patch.md"]) == 0
    assert PATCH in skill.read_text()
    return skill.read_text()


def assert_recovers(skill, goal, home, monkeypatch):
    """The same command finishes the job, and `undo` then gives the first text."""
    monkeypatch.setenv("TERSELY_HOME", str(home))
    assert skill.read_text() in (SEED, goal)
    assert update_skill(skill, PATCH).text == skill.read_text() == goal
    assert main(["skill", "undo", str(skill)]) == 0 and skill.read_text() == SEED


@pytest.mark.parametrize(
    "kills", [pytest.param(8, marks=pytest.mark.slow), pytest.param(200, marks=pytest.mark.services)]
)
def test_kills_at_random_moments(kills, goal, home, monkeypatch):
    (skill := Path("SKILL.md")).write_text(SEED)
    for wait in killed_at_random(kills):
        wait(process := fork(update, skill, home))
        assert process.exitcode in (0, -9)
        assert_recovers(skill, goal, home, monkeypatch)


@pytest.mark.services
@pytest.mark.parametrize("full", ["skill", "home", "both"])
def test_a_full_disk(full, small_disk, goal, tmp_path, monkeypatch):
    skill = (tmp_path if full == "home" else small_disk.path) / "SKILL.md"
    home = (tmp_path if full == "skill" else small_disk.path) / "home"
    statuses = set()
    for room in range(0, 40_000, 4096):
        skill.write_text(SEED)
        with small_disk.filled(room):
            (process := fork(update, skill, home)).join()
        statuses.add(process.exitcode)
        assert not list(skill.parent.glob(".tersely*"))
        assert_recovers(skill, goal, home, monkeypatch)
        shutil.rmtree(home)
    assert statuses == {0, 2}


def test_a_read_only_home_leaves_the_skill_alone(goal, home, monkeypatch):
    (skill := Path("SKILL.md")).write_text(SEED)
    with read_only(home.parent):
        done = unprivileged("-m", "tersely", "skill", "update", skill, "patch.md")
    assert done.returncode == 2 and ".tersely" in done.stderr and skill.read_text() == SEED
    assert_recovers(skill, goal, home, monkeypatch)
