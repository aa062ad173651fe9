"""The shapes of failures, read from shapes.toml."""

from __future__ import annotations

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import Literal


@dataclass(frozen=True)
class Shape:
    """One way in which tools report a failure. The head of shapes.toml explains each field."""

    name: str
    pattern: str
    example: str
    until: str = ""
    test: str = ""
    traceback: bool = False
    above: Literal["", "lead-in", "indented"] = ""
    below: int = 0
    frame: bool = False


@cache
def bundled_shapes() -> tuple[Shape, ...]:
    """Load the failure patterns of shapes.toml, in order. Where several match a line, the first one counts."""
    text = resources.files(__package__).joinpath("shapes.toml").read_text(encoding="utf-8")
    return tuple(Shape(name, **fields) for name, fields in tomllib.loads(text).items())
