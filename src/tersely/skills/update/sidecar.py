"""What the last update knew of a skill. It lives under the home folder, and the skill itself always outranks it."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from tersely.skills.checks.words import overlap
from tersely.skills.parse.inline import plain
from tersely.skills.parse.scan import Block, Document, Kind
from tersely.support.errors import SkillError
from tersely.support.files import write_atomic

FILE = "sidecar.json"
VERSION = 2
_SAME_RULE = 0.5  # the share of words that a changed rule has in common with the one that went


@dataclass(frozen=True)
class Edits:
    """What was done to the file since the sidecar was saved."""

    added: list[Block]
    changed: list[Block]
    has_removals: bool


class Sidecar(BaseModel):
    version: Literal[2] = 2
    blocks: list[str]  # the text of each, in order
    packed: int  # the skill's tokens after the last rewrite, or when it was first seen
    typed: list[str] = []  # blocks that a person changed, which stay as typed
    applied: list[str] = []  # digests of the patches that the skill is known to cover

    @classmethod
    def load(cls, folder: Path, skill: Document) -> Sidecar | None:
        """Return the sidecar in the folder, or None if it is missing or damaged.

        Raises SkillError for a later format.
        """
        try:
            stored = json.loads((folder / FILE).read_bytes())
            version = stored["version"]
            if version > VERSION:
                raise SkillError(f"{folder / FILE} is from a later release (format {version}); upgrade tersely")
            return _from_format_1(stored, skill) if version == 1 else cls.model_validate(stored)
        except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError):
            return None

    def save(self, folder: Path) -> None:
        write_atomic(folder / FILE, self.model_dump_json(), private=True)

    def of(self, skill: Document) -> Sidecar:
        """Return a copy that describes the skill as it is now. It forgets typed blocks that are gone."""
        texts = [block.text for block in content(skill.blocks)]
        typed = [text for text in dict.fromkeys(self.typed) if text in texts]
        return self.model_copy(update={"blocks": texts, "typed": typed})

    def edits(self, skill: Document) -> Edits:
        """Return how the skill differs from the sidecar. A new block that is like a removed one counts as changed."""
        unseen = Counter(map(plain, self.blocks))
        new = []
        for block in content(skill.blocks):
            text = plain(block.text)
            if unseen[text] > 0:
                unseen[text] -= 1
            else:
                new.append(block)
        removed = [text for text, copies in unseen.items() if copies > 0]
        changed = [block for block in new if _is_like_any(block.text, removed)]
        added = [block for block in new if block not in changed]
        return Edits(added, changed, has_removals=bool(removed))


def content(blocks: Iterable[Block]) -> list[Block]:
    """Return the blocks that say something by themselves."""
    return [block for block in blocks if block.kind in (Kind.TEXT, Kind.ROW, Kind.CODE)]


def _is_like_any(text: str, others: list[str]) -> bool:
    return any(overlap(text, other) >= _SAME_RULE for other in others)


def _from_format_1(stored: dict[str, Any], skill: Document) -> Sidecar:
    """Convert a sidecar of format 1. That cut paragraphs at other places, so texts are compared without spaces."""
    old_texts = [entry[0] for entry in stored["contract"]]
    known = _blocks_within(skill, "".join(old_texts))
    now = _unspaced("".join(block.text for block in skill.blocks))
    # Code was stored with its language in front, so only prose can be seen to be gone.
    since_removed = [text for text in old_texts if "\n" not in text and _unspaced(text) not in now]
    typed = [text for text in known if _holds_any(text, stored["typed"])]
    packed = stored["packed_by_model"]
    return Sidecar(blocks=known + since_removed, packed=packed, typed=typed, applied=stored["applied"])


def _blocks_within(skill: Document, old_text: str) -> list[str]:
    """Return the text of each of the skill's blocks that stands in `old_text`. Each part of that serves once."""
    unclaimed = _unspaced(old_text)
    found = []
    for block in content(skill.blocks):
        if _unspaced(block.text) in unclaimed:
            unclaimed = unclaimed.replace(_unspaced(block.text), " ", 1)
            found.append(block.text)
    return found


def _holds_any(text: str, parts: list[str]) -> bool:
    return any(_unspaced(part) in _unspaced(text) for part in parts)


def _unspaced(text: str) -> str:
    return "".join(text.split())
