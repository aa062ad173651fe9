"""Without a model: move out the sections whose titles say that few tasks need them."""

from __future__ import annotations

import re
from collections.abc import Collection

from tersely.skills.checks.exact import must_stay_loaded
from tersely.skills.checks.words import Strength, strength
from tersely.skills.options import REFERENCES, Options
from tersely.skills.parse.contract import Contract
from tersely.skills.parse.edit import edited
from tersely.skills.parse.links import DEFINITION, comparable, links, rebased, slug
from tersely.skills.parse.scan import Block, Kind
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
_TROUBLE = re.compile(
    r"(?i)troubleshooting|(?:common|known) (?:issues|problems|errors)|faq|故障排[除查]|常见问题|문제 해결"
)
# "If the build fails"
_MISHAP = re.compile(r"(?i)(?:if|when) .*\b(?:fails?|breaks?|hangs?|crash(?:es)?|times out|is down|stuck|missing)\b.*")
_REQUIRED = re.compile(r"(?i)\b(?:templates?|formats?|required|mandatory|critical|must|always|important)\b")
# Words that tie a sentence to the text around it.
_POINTS = re.compile(r"(?i)\b(?:above|below|(?:use|follow|match|copy) (?:this|these|the following))\b")


def split_sections(text: str, options: Options) -> tuple[str, list[Moved]]:
    """The text without its rarely needed sections, and a new file for each. Its heading stays, with a link."""
    contract = Contract(text)
    document = contract.document
    own_anchors = [link.anchor for link in links(text)]
    linked_anchors = set(map(comparable, [*options.linked, *own_anchors]))
    edits: dict[Block, str | None] = {}
    moved: list[Moved] = []
    for heading in document.blocks:
        if heading.kind is not Kind.HEADING or heading in edits or not _is_rarely_needed(heading):
            continue
        body = document.under(heading)
        if not body or not _can_move(contract, body, linked_anchors):
            continue
        source = "\n".join(document.lines[body[0].start : body[-1].end])
        if count(source) < _FEWEST_TOKENS:
            continue
        taken = [*options.taken, *(file.name for file in moved)]
        path = _free_path(options.prefix + heading.text, taken)
        moved.append(Moved(path, rebased(f"# {heading.text}\n\n{source}\n", "../", options.name)))
        # The heading says when to read it, so the line needs no words, in any language.
        edits |= dict.fromkeys(body)
        edits[heading] = f"{document.source(heading)}\n\n→ [{path}]({path})"
    return edited(document, edits), moved


def _is_rarely_needed(heading: Block) -> bool:
    """Whether the heading names examples or help with trouble, and neither it nor one above says that it is needed."""
    title = _DECORATION.sub("", heading.text)
    if not heading.scope:  # the skill's own title
        return False
    sections_above = heading.titles[1:]
    if _REQUIRED.search(" ".join([*sections_above, title])):
        return False
    return any(pattern.fullmatch(title) for pattern in (_EXAMPLES, _TROUBLE, _MISHAP))


def _can_move(contract: Contract, body: list[Block], linked_anchors: Collection[str]) -> bool:
    """Whether all of a section's blocks would work as well from another file."""
    definitions = [block.text for block in contract.document.blocks if DEFINITION.match(block.text)]
    link_labels = [text.partition(":")[0].lower() for text in definitions]
    for block in body:
        is_fixed = block.kind is Kind.TAG or block.pinned or block.ids
        is_link_target = block.kind is Kind.HEADING and slug(block.text) in linked_anchors
        uses_link_label = block.kind is not Kind.CODE and any(label in block.text.lower() for label in link_labels)
        if is_fixed or is_link_target or uses_link_label or _is_binding(contract, block):
            return False
    return True


def _is_binding(contract: Contract, block: Block) -> bool:
    """Whether the block must be read in every task: it bans or demands something, or leans on its neighbours."""
    if any(map(must_stay_loaded, contract.of_block[block])):
        return True
    return block.kind is Kind.TEXT and (strength(block.text) is Strength.FIRM or bool(_POINTS.search(block.text)))


def _free_path(title: str, taken: Collection[str]) -> str:
    """A path for a reference with this title, numbered if the plain one is taken."""
    stem = re.sub("-+", "-", slug(title))[:_LONGEST_STEM].strip("-") or "section"
    path = f"{REFERENCES}/{stem}.md"
    number = 1
    while path in taken:
        number += 1
        path = f"{REFERENCES}/{stem}-{number}.md"
    return path
