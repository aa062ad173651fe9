"""The fuzzer's starting inputs, and each input with which it once broke a promise."""

import runpy
from pathlib import Path

import pytest

FUZZ = Path(__file__).parent.parent / "fuzz"
TARGETS = runpy.run_path(str(FUZZ / "targets.py"))["TARGETS"]


@pytest.mark.parametrize("case", sorted(FUZZ.glob("cases/*/*")), ids=lambda case: f"{case.parent.name}/{case.name}")
def test_a_case_breaks_no_promise(case):
    TARGETS[case.parent.name](case.read_bytes())


def test_every_target_has_cases():
    assert {case.parent.name for case in FUZZ.glob("cases/*/*")} == set(TARGETS)
