"""What the first release kept about a skill opens whole. `format-1.json` was recorded by running that release."""

import json
from pathlib import Path

import pytest

from tersely import update_skill
from tersely.skills.history import History
from tersely.skills.library.writing import undo
from tersely.support.errors import SkillError

RECORDED = json.loads(Path(__file__).with_name("format-1.json").read_text())


@pytest.fixture
def skill():
    root = Path("lib").absolute()
    path = root / "mail" / "SKILL.md"
    path.parent.mkdir(parents=True)
    path.write_bytes(RECORDED["skill"].encode())
    for owner, files in (path, RECORDED["of_skill"]), (root, RECORDED["of_folder"]):
        for name, text in files.items():
            (History(owner).folder / name).write_text(text.replace("ROOT", root.as_posix()))
    return path


def test_a_format_1_sidecar_keeps_what_it_knew(skill):
    skill.write_bytes(RECORDED["skill"].encode() + b"\n- Be brief.\n")
    report = update_skill(skill).report
    assert (report.created, [(unit.action, unit.text) for unit in report.units]) == (False, [("extend", "Be brief.")])
    old = json.loads(RECORDED["of_skill"]["sidecar.json"])
    new = json.loads((History(skill).folder / "sidecar.json").read_text())
    assert new["typed"] == old["typed"] == ["**Never** ever skip the subject."]
    assert (new["version"], new["packed"], new["applied"]) == (2, old["packed_by_model"], old["applied"])


def test_format_1_history_is_undone_step_by_step(skill):
    undo(skill, force=True)
    assert skill.read_text() == RECORDED["zipped"]
    undo("lib")
    assert skill.read_text() == RECORDED["seed"]


def test_a_sidecar_of_a_later_format_is_refused_and_left(skill):
    sidecar = History(skill).folder / "sidecar.json"
    sidecar.write_text('{"version": 3}')
    with pytest.raises(SkillError, match="later release"):
        update_skill(skill, "- Be brief.")
    assert (sidecar.read_text(), skill.read_text()) == ('{"version": 3}', RECORDED["skill"])
