"""The shapes of a model's answers. They are sent with every request, so they are few and flat.

The classes have no docstrings, because pydantic would send those too. A string of units or passages lists their
numbers, as in `3-5,9`.
"""

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict


def _without_titles(schema: dict[str, Any]) -> None:
    """Take the fields' titles out of a JSON schema. They only repeat the names."""
    for field in schema["properties"].values():
        field.pop("title", None)


class _Answer(BaseModel):
    model_config = ConfigDict(json_schema_extra=_without_titles)


class Written(_Answer):
    units: str
    text: str


class Conflict(_Answer):
    units: str
    note: str


class Rewritten(_Answer):
    passages: list[Written]
    spare: str
    conflicts: list[Conflict]


class File(_Answer):
    name: str
    passages: list[Written]


class RewrittenInFiles(Rewritten):
    files: list[File]


class Repeated(_Answer):
    units: str
    blocks: str


class RewrittenInCompany(RewrittenInFiles):
    repeats: list[Repeated]


class Edit(_Answer):
    action: Literal["replace", "append"]
    passage: int
    passages: list[Written]


class Repaired(_Answer):
    edits: list[Edit]
    spare: str


class Objection(_Answer):
    unit: int
    passage: int
    kind: Literal["lost", "changed", "misplaced", "invented", "unsure"]
    note: str


class Audited(_Answer):
    kept: str
    faults: list[Objection]
    supported: str


class Merge(_Answer):
    entries: list[int]
    text: str


class Merged(_Answer):
    merges: list[Merge]
    conflicts: list[Conflict]
