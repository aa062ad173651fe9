"""Without a model: move out the sections whose titles say that few tasks need them."""

from __future__ import annotations

import re
from collections.abc import Collection

from tersely.skills.checks.exact import must_stay_loaded
from tersely.skills.checks.words import Strength, strength
from tersely.skills.options import REFERENCES, Options
from tersely.skills.parse.blocks import Block, Kind
from tersely.skills.parse.contract import Contract
from tersely.skills.parse.edit import edited
from tersely.skills.parse.links import DEFINITION, links, normalised_anchor, slug, with_links_from_subfolder
from tersely.skills.report import Moved
from tersely.support.tokens import count

_FEWEST_TOKENS = 150  # reading a file costs the agent a turn, which less does not pay for
_LONGEST_STEM = 40  # characters of a file's name
_DECORATION = re.compile(r"^[\W\d]+|\W+$")  # the numbering, emoji and punctuation around a title

# "Examples" or "Usage example 2", but not "Writing examples" or "Example format".
_EXAMPLES = re.compile(
    r"(?i)(?:(?!\w+ing |for |of |on |with )[\w-]+ ){0,2}examples?(?: \d+| usage)?(?::.*)?"
    r"|.{0,4}(?:示例|範例|使用例|예시|예제)"
)
_TROUBLESHOOTING = re.compile(
    r"(?i)troubleshooting|(?:common|known) (?:issues|problems|errors)|faq|故障排[除查]|常见问题|문제 해결"
)
# "If the build fails"
_IF_IT_FAILS = re.compile(
    r"(?i)(?:if|when) .*\b(?:fails?|breaks?|hangs?|crash(?:es)?|times out|is down|stuck|missing)\b.*"
)
_REQUIRED = re.compile(r"(?i)\b(?:templates?|formats?|required|mandatory|critical|must|always|important)\b")
# Words that tie a sentence to the text around it.
_REFERS_TO_NEARBY_TEXT = re.compile(r"(?i)\b(?:above|below|(?:use|follow|match|copy) (?:this|these|the following))\b")


def split_sections(text: str, options: Options) -> tuple[str, list[Moved]]:
    """Move each rarely needed section to a new file, leaving its heading and a link. Return the text and the files."""
    contract = Contract(text)
    document = contract.document
    own_anchors = [link.anchor for link in links(text)]
    linked_anchors = {normalised_anchor(anchor) for anchor in [*options.linked, *own_anchors]}
    headings = [block for block in document.blocks if block.kind is Kind.HEADING]
    edits: dict[Block, str | None] = {}
    moved: list[Moved] = []
    for heading in headings:
        has_moved_with_its_parent = heading in edits
        if has_moved_with_its_parent or not _is_rarely_needed(heading):
            continue
        body = document.under(heading)
        if not body or not _can_move(contract, body, linked_anchors):
            continue
        source = "\n".join(document.lines[body[0].start : body[-1].end])
        if count(source) < _FEWEST_TOKENS:
            continue
        moved.append(_reference_file(heading.text, source, options, earlier=moved))
        edits |= dict.fromkeys(body, None)  # None removes the block
        # The heading already says when to read the file, so a bare link is enough, in any language.
        path = moved[-1].name
        edits[heading] = f"{document.source(heading)}\n\n→ [{path}]({path})"
    return edited(document, edits), moved


def _reference_file(title: str, body: str, options: Options, earlier: list[Moved]) -> Moved:
    """Return a new file in references/ for one section. `earlier` holds the files that were made before it."""
    taken = [*options.taken, *(file.name for file in earlier)]
    path = _unused_path(options.prefix + title, taken)
    # The file is one folder down, so its relative links need "../".
    return Moved(path, with_links_from_subfolder(f"# {title}\n\n{body}\n", "../", options.name))


def _is_rarely_needed(heading: Block) -> bool:
    """Return whether the heading is about examples or troubleshooting, and no heading marks it as required."""
    title = _DECORATION.sub("", heading.text)
    if not heading.scope:  # the skill's own title
        return False
    sections_above = heading.titles[1:]  # without the skill's title
    if _REQUIRED.search(" ".join([*sections_above, title])):
        return False
    return any(pattern.fullmatch(title) for pattern in (_EXAMPLES, _TROUBLESHOOTING, _IF_IT_FAILS))


def _can_move(contract: Contract, body: list[Block], linked_anchors: Collection[str]) -> bool:
    """Return whether all the blocks of a section's body would work as well in another file."""
    definitions = [block.text for block in contract.document.blocks if DEFINITION.match(block.text)]
    link_labels = [text.partition(":")[0].lower() for text in definitions]  # "[docs]" from "[Docs]: https://..."
    for block in body:
        is_fixed = block.kind is Kind.TAG or block.pinned or block.ids
        is_link_target = block.kind is Kind.HEADING and slug(block.text) in linked_anchors
        uses_link_label = block.kind is not Kind.CODE and any(label in block.text.lower() for label in link_labels)
        if is_fixed or is_link_target or uses_link_label or _must_stay(contract, block):
            return False
    return True


def _must_stay(contract: Contract, block: Block) -> bool:
    """Return whether the block must stay loaded: it forbids or demands something, or refers to nearby text."""
    if any(must_stay_loaded(unit) for unit in contract.of_block[block]):
        return True
    if block.kind is not Kind.TEXT:
        return False
    return strength(block.text) is Strength.FIRM or bool(_REFERS_TO_NEARBY_TEXT.search(block.text))


def _unused_path(title: str, taken: Collection[str]) -> str:
    """Return `references/TITLE.md`, or if that is taken `references/TITLE-2.md`, and so on."""
    stem = re.sub("-+", "-", slug(title))[:_LONGEST_STEM].strip("-") or "section"
    path = f"{REFERENCES}/{stem}.md"
    number = 1
    while path in taken:
        number += 1
        path = f"{REFERENCES}/{stem}-{number}.md"
    return path
