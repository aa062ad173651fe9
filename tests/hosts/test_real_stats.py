"""`tersely stats` against an exact count of what the model server received, in all seven hosts."""

import json

import pytest
from hosts.drivers import DRIVERS
from hosts.python_drivers import PYTHON_DRIVERS

from tersely.support import tokens

pytestmark = pytest.mark.hosts

STEPS = ("make deps", "cat prices.py", "make broken", "make long", "cat Makefile", "cat prices.py")


@pytest.mark.parametrize("name", DRIVERS | PYTHON_DRIVERS)
def test_stats_match_an_exact_count_with_and_without(start, name):
    host = start(name, init=False)
    without = sum(map(tokens.count, host.play(*STEPS)))
    host.put_in()
    saved = without - sum(map(tokens.count, host.play(*STEPS, host.recall(0))))
    reported = json.loads(host.tersely("stats", "--json").stdout)["net_saved"]
    print(f"{name}: {without} tokens without tersely, {saved} saved, {reported} reported")
    assert saved > 1000
    assert reported == pytest.approx(saved, rel=0.05)
