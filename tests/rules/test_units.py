"""How a marker counts the units of a rule."""

from pathlib import Path

import logs
import pytest

from tersely import Session

RULE = """[[rule]]
name = "packer"
programs = ["packer"]
strip = ['^Packing asset']
counts = '^Packing asset'
unit = "{}"
"""


@pytest.mark.parametrize("unit", ["packed asset", "packed assets"])
def test_a_unit_may_be_given_in_the_singular_or_the_plural(cli, unit):
    Path("mine.toml").write_text(RULE.format(unit))
    assert cli("rules", "import", "mine.toml").returncode == 0
    with Session() as session:
        assert " packed assets omitted" in session.observe("packer build", logs.packer(), 0).text
