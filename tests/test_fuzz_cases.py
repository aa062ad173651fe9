"""The fuzzer's starting inputs, and each input with which it once broke a promise; and input past the limits."""

import runpy
from pathlib import Path

import pytest

from tersely import Session

FUZZ = Path(__file__).parent.parent / "fuzz"
TARGETS = runpy.run_path(str(FUZZ / "targets.py"))["TARGETS"]


@pytest.mark.parametrize("case", sorted(FUZZ.glob("cases/*/*")), ids=lambda case: f"{case.parent.name}/{case.name}")
def test_a_case_breaks_no_promise(case):
    TARGETS[case.parent.name](case.read_bytes())


def test_every_target_has_cases():
    assert {case.parent.name for case in FUZZ.glob("cases/*/*")} == set(TARGETS)


@pytest.mark.parametrize(("unit", "count"), [("\n", 2_500_001), (" \r", 2_500_001), ("a", 32_000_001)])
def test_an_output_past_a_limit_passes_through_unstored(unit, count):
    output = unit * count
    with Session() as session:
        seen = session.observe("make", output, 0)
    assert (seen.text == output, seen.id, session.fault) == (True, None, None)
