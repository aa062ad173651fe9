"""The bundled rules, read from their files once in each process."""

from __future__ import annotations

import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from tersely.rules.schema import Origin, Rule


@cache
def bundled_rules() -> Mapping[str, Rule]:
    """Return the bundled rules, by name. The tests validate them, so loading compiles no pattern."""
    rules = {}
    for path in sorted(Path(__file__).with_name("bundled").glob("*.toml")):
        for fields in tomllib.loads(path.read_text(encoding="utf-8"))["rule"]:
            rules[fields["name"]] = Rule(**fields, origin=Origin.BUNDLED)
    return rules
