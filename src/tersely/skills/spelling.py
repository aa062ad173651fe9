"""Ways of typing one text that an audit must not take for changes. No merge rests on these."""

from __future__ import annotations

import re

from tersely.skills.prose import CJK, LITERAL
from tersely.skills.scan import Block

_QUOTES = str.maketrans("‘’“”", "''\"\"", "`")
_UNDERSCORES = re.compile(r"(?<!\w)(__?)([^\W_][^_]{0,300})\1(?!\w)")


def paragraphs(blocks: list[Block]) -> dict[Block, str]:
    """For each text block, one spelling of its whole paragraph, wherever the lines break."""
    runs: list[list[Block]] = []
    for block in blocks:
        if block.kind != "text":
            continue
        if runs and runs[-1][-1].end == block.start and not (block.item or block.ids) and len(runs[-1]) < 50:
            runs[-1].append(block)
        else:
            runs.append([block])
    return {block: text for run in runs for text in [_plain(" ".join(b.text for b in run))] for block in run}


def _plain(text: str) -> str:
    text = re.sub(r"\\([_*\[\]#<>|])", r"\1", text).translate(_QUOTES)
    text = _UNDERSCORES.sub(lambda match: "*" * len(match[1]) + match[2] + "*" * len(match[1]), text)
    return re.sub(rf"(?<=[{CJK}，。、]) (?=[{CJK}，。、])", "", text)


def keeps_code(old: str, new: str) -> bool:
    """Backticks may be added, but what stood in them stays to the letter."""
    return all(match[0] in new for match in LITERAL.finditer(old))


def fields(front_matter: str) -> set[str]:
    """Each top-level field, with its nested lines."""
    return {field.rstrip() for field in re.split(r"\n(?=[^\s-]|---)", front_matter)}
