"""Settings and front matter. Users write them, so a value of the wrong type counts as absent."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import yaml

_FRONT_MATTER = re.compile(r"---[ \t]*\n((?:.*\n)*?)---[ \t]*(?:\n|$)")
_FIELD = re.compile(r"^([\w-]+):[ \t]*(.*(?:\n[ \t]+.*)*)", re.M)  # a key, and its value with any indented lines
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # builds nothing but strings, lists and mappings
_LONGEST_YAML = 20_000  # characters; deep nesting in a longer text could overflow the parser's stack


@dataclass(frozen=True)
class Fields:
    value: Any = None

    def __getitem__(self, key: str) -> Fields:
        return Fields(self.value.get(key) if isinstance(self.value, dict) else None)

    def __or__(self, later: Fields) -> Fields:
        """These settings, with later ones laid over them."""
        if isinstance(self.value, dict) and isinstance(later.value, dict):
            return Fields({key: (self[key] | later[key]).value for key in self.value | later.value})
        return self if later.value is None else later

    @property
    def names(self) -> list[str]:
        return list(self.value) if isinstance(self.value, dict) else []

    @property
    def each(self) -> list[Fields]:
        return list(map(Fields, self.value)) if isinstance(self.value, list) else [self]

    @property
    def text(self) -> str:
        return self.value.strip() if isinstance(self.value, str) else ""

    @property
    def texts(self) -> list[str]:
        return [each.text for each in self.each if each.text]

    @property
    def is_on(self) -> bool:
        return self.value in (True, "true")

    @property
    def is_off(self) -> bool:
        return self.value in (False, "false")

    def number(self, default: float) -> float:
        is_usable = isinstance(self.value, int | float) and 0 <= self.value < 2**53
        return float(self.value) if is_usable else default


def strict_front_matter(text: str) -> Fields | None:
    """None if it is not valid YAML."""
    source = _source(text)
    try:
        return Fields(yaml.load(source, _LOADER)) if len(source) <= _LONGEST_YAML else None
    except (yaml.YAMLError, RecursionError):
        return None


def front_matter(text: str) -> Fields:
    """Most hosts forgive YAML that is not valid, such as a colon in a description, and read it line by line."""
    lines = {key: " ".join(value.split()) for key, value in _FIELD.findall(_source(text))}
    return strict_front_matter(text) or Fields(lines)


def _source(text: str) -> str:
    front = _FRONT_MATTER.match(text)
    return front[1] if front else ""


def body(text: str) -> str:
    front = _FRONT_MATTER.match(text)
    return text[front.end() :] if front else text
