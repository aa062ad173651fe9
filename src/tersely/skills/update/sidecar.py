"""What the last update knew of a skill. It lives under the home folder, and the skill itself always outranks it."""

from __future__ import annotations

import json
from collections import Counter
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
        """None if it is missing or damaged, so that the next update builds it anew. A later format is refused."""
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
        """The same records, for the skill as it is now."""
        texts = [block.text for block in content(skill)]
        typed = [text for text in dict.fromkeys(self.typed) if text in texts]
        return self.model_copy(update={"blocks": texts, "typed": typed})

    def edits(self, skill: Document) -> Edits:
        known = Counter(map(plain, self.blocks))
        new = []
        for block in content(skill):
            if known[plain(block.text)] > 0:
                known[plain(block.text)] -= 1
            else:
                new.append(block)
        removed = list(+known)
        changed = [block for block in new if any(overlap(block.text, old) >= _SAME_RULE for old in removed)]
        return Edits([block for block in new if block not in changed], changed, bool(removed))


def content(document: Document) -> list[Block]:
    """The blocks that say something by themselves."""
    return [block for block in document.blocks if block.kind in (Kind.TEXT, Kind.ROW, Kind.CODE)]


def _from_format_1(stored: dict[str, Any], skill: Document) -> Sidecar:
    """Format 1 cut paragraphs at other places, so the skill's blocks are looked up in all of its text."""

    def unspaced(text: str) -> str:
        return "".join(text.split())

    old = [entry[0] for entry in stored["contract"]]
    unclaimed = unspaced("".join(old))
    blocks = []
    for block in content(skill):
        if unspaced(block.text) in unclaimed:
            unclaimed = unclaimed.replace(unspaced(block.text), " ", 1)
            blocks.append(block.text)
    since_removed = [text for text in old if unspaced(text) not in unspaced("".join(b.text for b in skill.blocks))]
    typed = [text for text in blocks if any(unspaced(part) in unspaced(text) for part in stored["typed"])]
    prose = [text for text in since_removed if "\n" not in text]  # code was stored with its language in front
    return Sidecar(blocks=blocks + prose, packed=stored["packed_by_model"], typed=typed, applied=stored["applied"])
