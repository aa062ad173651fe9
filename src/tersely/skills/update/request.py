"""What one update is asked to do, and the checks on the caller's arguments."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from tersely.skills.assisted.audit import Panel
from tersely.skills.files import check_text, is_blank, normalise
from tersely.support.errors import SkillError


@dataclass(frozen=True)
class Request:
    """The arguments of `update_skill` that say what to do, once they are checked."""

    patch: str
    changes: Mapping[str, str | None]  # each rule to replace, with its new text or None
    panel: Panel | None  # the models that write and audit, if any
    repack: bool


def validate_retire(retire: object) -> list[str]:
    """Return the rules to retire, given as one or as several. Raises SkillError for anything but text."""
    rules = list(retire) if isinstance(retire, Iterable) and not isinstance(retire, str) else [retire]
    if not all(isinstance(rule, str) for rule in rules):
        raise SkillError('retire must be a list of rules, as in retire=["Retry 3 times.", "shr-00140"]')
    return list(map(str, rules))


def validate_replace(replace: object) -> dict[str, str]:
    """Return the rules to replace, each with its new text. Raises SkillError for anything but a mapping of texts."""
    if isinstance(replace, Mapping) and all(isinstance(text, str) for text in [*replace, *replace.values()]):
        return dict(replace)
    raise SkillError('replace must map each rule to its new text, as in replace={"Retry 3 times.": "Retry 5 times."}')


def validate_patch(patch: object) -> str:
    """Return the patch with `\\n` line endings; empty for None or a blank one.

    Raises SkillError if it is too large, or is not text.
    """
    if patch is None:
        return ""
    if not isinstance(patch, str):
        raise SkillError(f"the patch must be its Markdown as a string, not {type(patch).__name__}")
    if is_blank(patch):
        return ""
    check_text(patch, "the patch")
    has_undecodable_bytes = patch.encode(errors="replace").decode() != patch
    if has_undecodable_bytes:
        raise SkillError("the patch is not UTF-8; save it as UTF-8 text")
    return normalise(patch)
