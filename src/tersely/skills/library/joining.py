"""A skill and the files that were split off it as one text again, so that it can be compared with its source."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path

from tersely.skills.files import normalise, read_skill
from tersely.skills.parse.blocks import Block, Kind
from tersely.skills.parse.edit import edited
from tersely.skills.parse.links import MARKDOWN, links, with_changed_targets
from tersely.skills.parse.scan import scan

_BARE_LINK = re.compile(r"\W*\[[^\]]*\]\([^)]*\)")  # a link with no words around it


def with_split_files(new_path: Path, old_path: Path) -> str:
    """Return the text of a skill's new version, joined with the files that were split off it.

    Those are the Markdown files that the new version links to and the old version does not. A section that was moved
    whole goes back under its heading, in place of the link. Any other such file is appended.
    """
    document = scan(normalise(read_skill(new_path)))
    not_yet_placed = _newly_linked(document.text, new_path, read_skill(old_path))
    skill_names = {new_path.name, old_path.name}
    replacements: dict[Block, str | None] = {}
    for block in document.blocks:
        file = _bare_link_target(block, new_path)
        if file is None or file not in not_yet_placed:
            continue
        text = not_yet_placed[file]
        if _starts_with_heading_of(block, text):
            replacements[block] = _as_inline_section(text, skill_names)
            del not_yet_placed[file]
    return "\n\n".join([edited(document, replacements), *not_yet_placed.values()])


def _newly_linked(new: str, new_path: Path, old: str) -> dict[Path, str]:
    """Return the text of each Markdown file in the skill's folder that `new` links to and `old` does not."""
    known = {link.path for link in links(old)}
    files = {}
    for link in links(new):
        is_own_markdown = link.path.endswith(MARKDOWN) and ".." not in link.path
        file = link.target(new_path)
        if is_own_markdown and link.path not in known and file.is_file():
            files[file] = normalise(read_skill(file))
    return files


def _bare_link_target(block: Block, skill: Path) -> Path | None:
    """Return the file that the block links to, if it holds that link and no other words; else None."""
    if block.kind is not Kind.TEXT or not _BARE_LINK.fullmatch(block.text):
        return None
    found = links(block.text)
    return found[0].target(skill) if found else None


def _starts_with_heading_of(block: Block, text: str) -> bool:
    """Return whether the first line of `text` repeats the heading that the block stands under."""
    if not block.scope:
        return False
    heading = block.scope[-1]
    return text.startswith(f"# {heading.text}\n")


def _as_inline_section(text: str, skill_names: Collection[str]) -> str:
    """Return a split-off file's text as it read inside the skill: without its title, and with its links adjusted."""

    def target_from_skill(target: str) -> str:
        """Turn `../a.md` into `a.md`, and `../SKILL.md#usage` into `#usage`."""
        target = target.removeprefix("../")
        name, hash_sign, anchor = target.partition("#")
        return hash_sign + anchor if anchor and name in skill_names else target

    body = text.partition("\n")[2]
    return with_changed_targets(body.strip("\n"), target_from_skill)
