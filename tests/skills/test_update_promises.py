"""No series of patches, edits, repacks, crashes or rival writers loses a rule."""

import multiprocessing
import os
import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tersely import update_skill
from tersely.skills.history import History
from tersely.skills.parse.scan import scan
from tersely.skills.update.sidecar import FILE

GUARDS = ["", "", "When the build fails: ", "If the disk is full, ", "For nightly jobs on the old cluster: "]
BODIES = [
    "always run `make test` in order to find faults.",
    "never run `make test`.",
    "keep 3 copies of the log.",
    "keep 5 copies of the log.",
    "do not push to the main branch.",
    "check the **size** of the archive.",
    "check the owner of the archive.",
]
rules = st.builds(
    lambda guard, body: (guard + body)[0].upper() + (guard + body)[1:], *map(st.sampled_from, (GUARDS, BODIES))
)
sections = st.tuples(
    st.sampled_from(["Web", "Api", "Jobs"]),
    st.sampled_from(["", "", "On Windows:\n"]),
    st.lists(rules, min_size=1, max_size=4),
)
patches = st.lists(sections, min_size=1, max_size=2).map(
    lambda parts: "\n".join(f"## {title}\n{lead}" + "".join(f"- {r}\n" for r in body) for title, lead, body in parts)
)
steps = st.one_of(
    st.tuples(st.sampled_from(["patch", "patch", "append"]), patches),
    st.tuples(st.sampled_from(["delete", "repack", "lose sidecar"]), st.integers(0, 50)),
)
SEED = "# Work\n\n## Web\n\n- Use tabs.\n\n## Api\n\n- Use spaces.\n"


def said(text):
    """Each rule with its section and lead-in."""
    items = [block for block in scan(text).blocks if block.item]
    return {(block.text, block.titles[-1], block.parent and block.parent.text) for block in items}


@settings(max_examples=20)
@given(st.lists(steps, max_size=8))
def test_the_skill_says_all_that_it_was_told_and_nothing_else(series):
    with tempfile.TemporaryDirectory() as folder:
        skill = Path(folder, "SKILL.md")
        skill.write_text(SEED)
        expected = said(SEED)
        for step, value in series:
            lines = skill.read_text().split("\n")
            if step == "append":
                skill.write_text("\n".join([*lines, value]))
            elif step == "delete" and (items := [n for n, line in enumerate(lines) if line.startswith("- ")]):
                del lines[items[value % len(items)]]
                skill.write_text("\n".join(lines))
                expected = said(skill.read_text())
            elif step == "lose sidecar":
                (History(skill, folder).folder / FILE).unlink(missing_ok=True)
            expected |= said(value) if isinstance(value, str) else set()
            update_skill(skill, value if step == "patch" else None, repack=step == "repack", home=folder)
            assert said(skill.read_text()) == expected


@settings(max_examples=20)
@given(st.lists(patches, min_size=1, max_size=5), st.booleans(), st.sampled_from(["", "\n## Web\n\n1. Build it.\n"]))
def test_applying_a_patch_twice_equals_applying_it_once(series, forgetful, repeated_heading):
    with tempfile.TemporaryDirectory() as folder:
        skill = Path(folder, "SKILL.md")
        skill.write_text(SEED + repeated_heading)
        for patch in series:
            once = update_skill(skill, patch, home=folder).text
            if forgetful:
                (History(skill, folder).folder / FILE).unlink()
            assert update_skill(skill, patch, home=folder).text == once


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"{}",
        lambda data: b"\xff" + data,
        lambda data: data[: len(data) // 2],
        lambda data: data.replace(b'"version":2', b'"version":1'),
        lambda data: data.replace(b'"Use tabs."', b"99"),
        lambda data: data.replace(b"Use tabs.", b"Use bells."),
    ],
)
def test_a_damaged_sidecar_loses_no_text(damage):
    skill = Path("SKILL.md")
    skill.write_text(SEED)
    update_skill(skill)
    sidecar = History(skill).folder / FILE
    assert damage(sidecar.read_bytes()) != sidecar.read_bytes()
    sidecar.write_bytes(damage(sidecar.read_bytes()))
    assert update_skill(skill, "## Web\n- Use bells.").text == SEED.replace("tabs.\n", "tabs.\n- Use bells.\n")


forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="a fork spares each child the tokenizer's load time")
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")


def started(work, *args):
    child = multiprocessing.get_context("fork").Process(target=work, args=args)
    child.start()
    return child


def update_until_killed(skill, patch, calls):
    """Die for real just before the given call that changes the disk."""

    def fatal(call):
        def counted(*args, **options):
            nonlocal calls
            if (calls := calls - 1) < 0:
                os.kill(os.getpid(), signal.SIGKILL)
            return call(*args, **options)

        return counted

    for name in "mkdir", "fsync", "chmod", "replace", "rmdir", "unlink":
        setattr(os, name, fatal(getattr(os, name)))
    update_skill(skill, patch)


@pytest.mark.slow
@forks
def test_a_kill_at_each_write_step_leaves_the_old_skill_or_the_new_one():
    patch, new = "## Web\n- Use bells.", SEED.replace("tabs.\n", "tabs.\n- Use bells.\n")
    left = []
    for calls in range(100):
        skill = Path(f"{calls}.md")
        skill.write_text(SEED)
        update_skill(skill)
        child = started(update_until_killed, skill, patch, calls)
        child.join()
        if child.exitcode == 0:
            break
        assert child.exitcode == -signal.SIGKILL
        left.append(skill.read_text())
        assert update_skill(skill).text == left[-1]
        assert not [*Path().glob(".tersely-*"), *History(skill).folder.glob(".tersely-*")]
        assert update_skill(skill, patch).text == new
        assert History(skill).undo() == SEED
    assert child.exitcode == 0
    assert set(left) == {SEED, new}


def add_rules(skill, writer):
    for number in range(5):
        update_skill(skill, f"## Web\n- Keep `port_{writer}_{number}` open.")


@forks
def test_writers_at_once_lose_no_patch():
    skill = Path("SKILL.md")
    skill.write_text(SEED)
    update_skill(skill)
    for child in [started(add_rules, skill, writer) for writer in range(3)]:
        child.join()
        assert child.exitcode == 0
    assert all(f"`port_{writer}_{number}`" in skill.read_text() for writer in range(3) for number in range(5))
