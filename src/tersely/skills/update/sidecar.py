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
from tersely.skills.parse.blocks import Block, Document, Kind
from tersely.skills.parse.inline import plain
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

    def updated_for(self, skill: Document) -> Sidecar:
        """Return a copy that lists the skill's current blocks. Entries of `typed` that no longer exist are dropped."""
        texts = [block.text for block in content_blocks(skill.blocks)]
        typed = [text for text in dict.fromkeys(self.typed) if text in texts]
        return self.model_copy(update={"blocks": texts, "typed": typed})

    def find_edits(self, skill: Document) -> Edits:
        """Return how the skill differs from the sidecar. A new block that is like a removed one counts as changed."""
        unmatched_copies = Counter(map(plain, self.blocks))
        new = []
        for block in content_blocks(skill.blocks):
            text = plain(block.text)
            if unmatched_copies[text] > 0:
                unmatched_copies[text] -= 1
            else:
                new.append(block)
        removed = [text for text, copies in unmatched_copies.items() if copies > 0]
        changed = [block for block in new if _is_like_any(block.text, removed)]
        added = [block for block in new if block not in changed]
        return Edits(added, changed, has_removals=bool(removed))


def content_blocks(blocks: Iterable[Block]) -> list[Block]:
    """Return the text blocks, table rows and code blocks, leaving out headings, tags and other layout."""
    return [block for block in blocks if block.kind in (Kind.TEXT, Kind.ROW, Kind.CODE)]


def _is_like_any(text: str, others: list[str]) -> bool:
    return any(overlap(text, other) >= _SAME_RULE for other in others)


def _from_format_1(stored: dict[str, Any], skill: Document) -> Sidecar:
    """Convert a sidecar of format 1 to the current format.

    Format 1 split paragraphs at other places, so its texts are compared with the skill's with all spaces removed.
    """
    old_texts = [text for text, *_ in stored["contract"]]
    still_there = _blocks_found_in(skill, "".join(old_texts))
    current_text = _without_spaces("".join(block.text for block in skill.blocks))
    # Code was stored with its language on a first line and would never match, so only single lines count as removed.
    single_lines = [text for text in old_texts if "\n" not in text]
    removed_since = [text for text in single_lines if _without_spaces(text) not in current_text]
    typed = [text for text in still_there if _contains_any(text, stored["typed"])]
    packed = stored["packed_by_model"]
    return Sidecar(blocks=still_there + removed_since, packed=packed, typed=typed, applied=stored["applied"])


def _blocks_found_in(skill: Document, old_text: str) -> list[str]:
    """Return the text of each of the skill's blocks that occurs in `old_text`. An occurrence is matched only once."""
    unmatched = _without_spaces(old_text)
    found = []
    for block in content_blocks(skill.blocks):
        text = _without_spaces(block.text)
        if text in unmatched:
            unmatched = unmatched.replace(text, " ", 1)  # no later block can match across a space
            found.append(block.text)
    return found


def _contains_any(text: str, parts: list[str]) -> bool:
    return any(_without_spaces(part) in _without_spaces(text) for part in parts)


def _without_spaces(text: str) -> str:
    return "".join(text.split())
