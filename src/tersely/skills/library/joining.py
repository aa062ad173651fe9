"""A skill and the files that were split off it as one text again, so that it can be compared with its source."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path

from tersely.skills.files import normalise, read_skill
from tersely.skills.parse.edit import edited
from tersely.skills.parse.links import MARKDOWN, links, retargeted
from tersely.skills.parse.scan import Block, Kind, scan

_BARE_LINK = re.compile(r"\W*\[[^\]]*\]\([^)]*\)")  # a link with no words around it


def with_split_files(new_path: Path, old_path: Path) -> str:
    """The new version of a skill, with the Markdown files in its folder that the old one does not link to.

    A section that moved whole goes back under its heading. Any other such file is appended.
    """
    document = scan(normalise(read_skill(new_path)))
    files = _newly_linked(document.text, new_path, read_skill(old_path))
    sections: dict[Block, str | None] = {}
    for block in document.blocks:
        file = _file_in_place_of(block, new_path)
        if file in files and _is_titled(files[file], block.scope[-1]):
            sections[block] = _moved_back(files.pop(file), {new_path.name, old_path.name})
    return "\n\n".join([edited(document, sections), *files.values()])


def _newly_linked(new: str, new_path: Path, old: str) -> dict[Path, str]:
    """The text of each Markdown file in the skill's folder that `new` links to and `old` does not."""
    known = {link.path for link in links(old)}
    files = {}
    for link in links(new):
        is_own_markdown = link.path.endswith(MARKDOWN) and ".." not in link.path
        file = link.target(new_path)
        if is_own_markdown and link.path not in known and file.is_file():
            files[file] = normalise(read_skill(file))
    return files


def _file_in_place_of(block: Block, skill: Path) -> Path | None:
    """The file that a block leads to, if the block is nothing but that link, under a heading."""
    if block.kind is not Kind.TEXT or not block.scope or not _BARE_LINK.fullmatch(block.text):
        return None
    return next((link.target(skill) for link in links(block.text)), None)


def _is_titled(text: str, heading: Block) -> bool:
    """Whether the text's first line repeats the heading."""
    return text.startswith(f"# {heading.text}\n")


def _moved_back(text: str, skill_names: Collection[str]) -> str:
    """A file of references/ without its title, and with its links as seen from the skill's own file again."""

    def from_skill(target: str) -> str:
        """The target without the way up, and without the skill's name before an anchor."""
        target = target.removeprefix("../")
        name, mark, anchor = target.partition("#")
        return mark + anchor if anchor and name in skill_names else target

    body = text.partition("\n")[2]
    return retargeted(body.strip("\n"), from_skill)
