"""Read settings and front matter leniently. Users write them, so a value of the wrong type counts as absent."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import yaml

_FRONT_MATTER = re.compile(r"---[ \t]*\n((?:.*\n)*?)---[ \t]*(?:\n|$)")
_FIELD = re.compile(r"^([\w-]+):[ \t]*(.*(?:\n[ \t]+.*)*)", re.M)  # a key, and its value with any indented lines
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # builds nothing but strings, lists and mappings
_LONGEST_YAML = 20_000  # characters; deep nesting in a longer text could overflow the parser's stack
_LARGEST_NUMBER = 2**53  # up to which a float holds every whole number


@dataclass(frozen=True)
class Fields:
    """A value from JSON or YAML. Asking for a key or a type that it lacks gives an empty result."""

    value: Any = None

    def __getitem__(self, key: str) -> Fields:
        return Fields(self.value.get(key) if isinstance(self.value, dict) else None)

    def __or__(self, later: Fields) -> Fields:
        """Merge two sets of settings. Mappings are merged recursively; otherwise a value in `later` wins."""
        if isinstance(self.value, dict) and isinstance(later.value, dict):
            merged = {}
            for key in self.value | later.value:
                merged[key] = (self[key] | later[key]).value
            return Fields(merged)
        return self if later.value is None else later

    @property
    def names(self) -> list[str]:
        """The keys of a mapping."""
        return list(self.value) if isinstance(self.value, dict) else []

    @property
    def each(self) -> list[Fields]:
        """The members of a list. Any other value counts as a list of one."""
        return list(map(Fields, self.value)) if isinstance(self.value, list) else [self]

    @property
    def text(self) -> str:
        """The value without surrounding whitespace if it is a string, or else an empty string."""
        return self.value.strip() if isinstance(self.value, str) else ""

    @property
    def texts(self) -> list[str]:
        """The non-empty strings of a list. A single string counts as a list of one."""
        return [each.text for each in self.each if each.text]

    @property
    def is_on(self) -> bool:
        """Whether the value is explicitly true. Front matter gives booleans as strings."""
        return self.value in (True, "true")

    @property
    def is_off(self) -> bool:
        """Whether the value is explicitly false. A missing value is neither on nor off."""
        return self.value in (False, "false")

    def number(self, default: float) -> float:
        """Return the value if it is a number that is neither negative nor huge, or else the default."""
        is_usable = isinstance(self.value, int | float) and 0 <= self.value < _LARGEST_NUMBER
        return float(self.value) if is_usable else default


def strict_front_matter(text: str) -> Fields | None:
    """Parse the text's front matter as YAML. Return None if it is invalid or too long."""
    source = _front_matter_text(text)
    try:
        return Fields(yaml.load(source, _LOADER)) if len(source) <= _LONGEST_YAML else None
    except (yaml.YAMLError, RecursionError):
        return None


def front_matter(text: str) -> Fields:
    """Parse the text's front matter. If it is not valid YAML, read it as `key: value` lines, as most hosts do."""
    fields = strict_front_matter(text)
    if fields is not None:
        return fields
    pairs = _FIELD.findall(_front_matter_text(text))
    return Fields({key: " ".join(value.split()) for key, value in pairs})


def _front_matter_text(text: str) -> str:
    """Return the text between the front matter's `---` lines, or an empty string if there is none."""
    front = _FRONT_MATTER.match(text)
    return front[1] if front else ""


def body(text: str) -> str:
    """Return the text without its front matter."""
    front = _FRONT_MATTER.match(text)
    return text[front.end() :] if front else text
