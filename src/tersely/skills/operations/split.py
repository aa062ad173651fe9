"""Without a model: move out the sections whose titles say that few tasks need them."""

from __future__ import annotations

import re
from collections.abc import Collection
from itertools import chain
from itertools import count as counting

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

# "Examples" or "Usage example 2", but not "Writing examples" or "Example format".
_EXAMPLES = re.compile(
    r"(?i)(?:(?!\w+ing |for |of |on |with )[\w-]+ ){0,2}examples?(?: \d+| usage)?(?::.*)?"
    r"|.{0,4}(?:示例|範例|使用例|예시|예제)"
)
_TROUBLE = re.compile(
    r"(?i)troubleshooting|(?:common|known) (?:issues|problems|errors)|faq|故障排[除查]|常见问题|문제 해결"
)
_MISHAP = re.compile(r"(?i)(?:if|when) .*\b(?:fails?|breaks?|hangs?|crash(?:es)?|times out|is down|stuck|missing)\b.*")
_REQUIRED = re.compile(r"(?i)\b(?:templates?|formats?|required|mandatory|critical|must|always|important)\b")
_POINTS = re.compile(r"(?i)\b(?:above|below|(?:use|follow|match|copy) (?:this|these|the following))\b")


def split_sections(text: str, options: Options) -> tuple[str, list[Moved]]:
    """The text less those sections, and the new files. Each heading stays, with a link under it."""
    contract = Contract(text)
    document = contract.document
    wanted = {comparable(anchor) for anchor in [*options.linked, *(link.anchor for link in links(text))]}
    edits: dict[Block, str | None] = {}
    moved: list[Moved] = []
    for heading in document.blocks:
        if heading.kind is not Kind.HEADING or heading in edits or not _is_rarely_needed(heading):
            continue
        body = document.under(heading)
        if not body or not _can_move(contract, body, wanted):
            continue
        source = "\n".join(document.lines[body[0].start : body[-1].end])
        if count(source) < _FEWEST_TOKENS:
            continue
        path = _free_path(options.prefix + heading.text, [*options.taken, *(file.name for file in moved)])
        moved.append(Moved(path, rebased(f"# {heading.text}\n\n{source}\n", "../", options.name)))
        # The heading says when to read it, so the line needs no words, in any language.
        edits |= dict.fromkeys(body)
        edits[heading] = f"{document.source(heading)}\n\n→ [{path}]({path})"
    return edited(document, edits), moved


def _is_rarely_needed(heading: Block) -> bool:
    title = re.sub(r"^[\W\d]+|\W+$", "", heading.text)
    if not heading.scope or _REQUIRED.search(" ".join([*heading.titles[1:], title])):
        return False
    return any(pattern.fullmatch(title) for pattern in (_EXAMPLES, _TROUBLE, _MISHAP))


def _can_move(contract: Contract, body: list[Block], anchors: Collection[str]) -> bool:
    defined = [block.text.partition(":")[0] for block in contract.document.blocks if DEFINITION.match(block.text)]
    for block in body:
        if block.kind is Kind.TAG or block.pinned or block.ids or any(map(must_stay_loaded, contract.of_block[block])):
            return False
        if block.kind is Kind.HEADING and slug(block.text) in anchors:
            return False
        if block.kind is not Kind.CODE and any(label.lower() in block.text.lower() for label in defined):
            return False
        if block.kind is Kind.TEXT and (strength(block.text) is Strength.FIRM or _POINTS.search(block.text)):
            return False
    return True


def _free_path(title: str, taken: Collection[str]) -> str:
    stem = re.sub("-+", "-", slug(title))[:40].strip("-") or "section"
    names = chain([stem], (f"{stem}-{number}" for number in counting(2)))
    return next(f"{REFERENCES}/{name}.md" for name in names if f"{REFERENCES}/{name}.md" not in taken)
