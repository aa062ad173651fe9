"""The Agent Skills format: what the front matter of a SKILL.md must hold."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterator

import yaml

from tersely.skills.files import normalise

_FRONT_MATTER = re.compile(r"---[ \t]*\n(?P<yaml>(?:.*\n)*?)---[ \t]*(?:\n|$)")  # between two lines of ---
_FIRST_YAML_LINE = 2  # of the file
_MAX_LENGTHS = {"name": 64, "description": 1024, "compatibility": 500}
_FIELDS = (*_MAX_LENGTHS, "license", "allowed-tools", "metadata")
# Claude Code reads these at the top level only. Under metadata they would stop working.
_HOST_FIELDS = [
    "agent",
    "argument-hint",
    "arguments",
    "context",
    "disable-model-invocation",
    "disallowed-tools",
    "effort",
    "hooks",
    "model",
    "paths",
    "shell",
    "user-invocable",
    "when_to_use",
]


def format_faults(text: str, folder: str, extra_fields: Collection[str] = ()) -> Iterator[str]:
    """Yield each way in which the front matter of a SKILL.md breaks the format, in words.

    `folder` is the name of the skill's folder, and `extra_fields` the fields allowed beyond the format's own.
    """
    front_matter = _FRONT_MATTER.match(normalise(text))
    if not front_matter:
        yield "it must start with front matter between two lines of ---"
        return
    try:
        fields = yaml.load(front_matter["yaml"], yaml.BaseLoader)  # builds nothing but strings, lists and mappings
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" on line {mark.line + _FIRST_YAML_LINE}" if mark else ""
        yield f"the front matter is not valid YAML{where}: {getattr(error, 'problem', 'it is malformed')}"
        return
    if not isinstance(fields, dict):
        yield "the front matter must be a mapping with a name and a description"
        return
    yield from _field_faults(fields, folder, extra_fields)


def _field_faults(fields: dict[str, object], folder: str, extra_fields: Collection[str]) -> Iterator[str]:
    """Yield the fields that are unknown or missing, or whose values the format does not allow."""
    for name in fields:
        if name not in (*_FIELDS, *_HOST_FIELDS, *extra_fields):
            yield f"the format has no field {name}; if your host reads it, pass --allow-field {name}"
    for name in _MAX_LENGTHS:
        yield from _text_faults(name, fields.get(name, ""))
    if not isinstance(fields.get("metadata") or {}, dict):
        yield "metadata must be a mapping"
    own_name = fields.get("name")
    if isinstance(own_name, str) and own_name.strip():
        yield from _name_faults(unicodedata.normalize("NFKC", own_name.strip()), folder)


def _text_faults(name: str, value: object) -> Iterator[str]:
    """Yield what is wrong with a field that must be text of a limited length. Only `compatibility` may be left out."""
    if not isinstance(value, str):
        yield f"{name} must be text"
    elif len(value) > _MAX_LENGTHS[name]:
        yield f"{name} has {len(value):,} characters; the limit is {_MAX_LENGTHS[name]:,}"
    elif not value.strip() and name != "compatibility":
        yield f"{name} is missing"


def _name_faults(name: str, folder: str) -> Iterator[str]:
    """Yield what is wrong with the skill's name: its spelling, or that it is not its folder's."""
    if name != name.lower() or not all(word.isalnum() for word in name.split("-")):
        yield f"the name {name} must be lowercase letters and digits, with single hyphens between them"
    if name != unicodedata.normalize("NFKC", folder):
        yield f"the name {name} must be that of its folder, {folder}"
