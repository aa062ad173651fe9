"""`stats` against the bill of a server that keeps a prompt cache, with the same steps in a real host twice."""

import json

import pytest
from hosts.anthropic_rules import enforce
from hosts.drivers import DRIVERS
from hosts.rig import Rig
from hosts.samples import source, write_project

pytestmark = pytest.mark.hosts

FILES = [f"part{n}.py" for n in range(9)]


def billed(folder, name, *, tersely, pause):
    """The server's price of two turns, and the bill that `stats` gives."""
    with Rig(folder) as rig:
        write_project(rig.project)
        for file in FILES:
            (rig.project / file).write_text("".join(source(f"{file[:-3]}_{kind}") for kind in "abc"))
        host = DRIVERS[name](rig)
        rules = enforce(rig.model)
        host.write(".tersely/config.toml", "age = true")
        host.fake_the_clock()
        if tersely:
            host.put_in()
        host.play("make deps", *map(host.read, FILES), "make broken", host.read(FILES[0]), host.read(FILES[1]))
        rig.pause(pause)
        host.play("cat Makefile", "make deps", "cat prices.py", "cat prices.py", flags=host.resume)
        return rules.price, json.loads(host.tersely("stats", "--json").stdout)["bill"]


@pytest.mark.parametrize("pause", [0, 7200])
@pytest.mark.parametrize("name", ["claude", "opencode", "opencode2", "pi"])
def test_stats_is_within_three_points_of_the_servers_own_bill(tmp_path, name, pause):
    without, _ = billed(tmp_path / "a", name, tersely=False, pause=pause)
    paid, bill = billed(tmp_path / "b", name, tersely=True, pause=pause)
    saved = 100 - 100 * paid / without
    print(f"{name}, pause {pause}: the server saved {saved:.1f}%, stats says {bill['cost_saved']}%")
    assert bill["recorded"]["calls"] == bill["calls"] > 0
    assert bill["cost_saved"] == pytest.approx(saved, abs=3)
