"""How one file speaks of others: by which names, and whether as text to be copied exactly."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import zip_longest

from tersely.skills.files import normalise
from tersely.skills.parse.blocks import Block, Kind
from tersely.skills.parse.scan import scan

_PATH = re.compile(
    r"[\w./-]{1,300}"
    r"(?:\.(?:md|mdc|markdown)\b"  # references/api.md
    r"|/(?![\w.]))",  # references/
    re.I,
)
# Words by which a file is quoted, compared or addressed by line, so that every character of it counts.
_COPIED = re.compile(
    r"(?i)\b(?:verbatim|word for word|as[ -]is|unchanged|unmodified|exact(?:ly)?|cop(?:y|ie[sd])|paste[sd]?|"
    r"fill (?:in|out)|(?<![/-])templates?(?![/-])|boilerplate|"  # "template" as a word, not within a path
    r"(?:text|contents?|wording) (?:of|in|from)|(?:format|layout|shape) of|"  # "the wording in", "the format of"
    r"(?:compare|diff|match)\b.{0,60}\b(?:with|against)|"  # "compare your answer with"
    r"lines? \d+)\b|#L\d"  # "line 12", or a link to one
    r"|`[\w./-]+ [^`]{0,200}\.md\b"  # the argument of a command
    r"|原样|原樣|复制|複製|模板|そのまま|テンプレート|그대로|템플릿"  # "as it is", "copy" and "template"
    # An order to pass it on, at the start of a clause.
    r"|(?:^|[-*.:,] )(?:post|send|print|output|append|insert|publish|(?:reply|respond|answer) with|cat|cp)\b"
)
_POINTS_BACK = re.compile(r"(?i)\b(?:it|its|them|th(?:is|at) file)\b")
_OPENING_CHARS = 40  # of a paragraph, within which "it" means the file just named


def paths_in(text: str) -> set[str]:
    """Return the Markdown files and the folders that a text names, as it writes them. A folder ends in a slash."""
    return set(_PATH.findall(text))


def passages_about_copying(markdown: str) -> Iterator[str]:
    """Yield the passages that name a file to be copied, posted or compared, as in "Paste `footer.md` verbatim"."""
    blocks = scan(normalise(markdown)).blocks
    for block, following in zip_longest(blocks, blocks[1:]):
        if block.kind is Kind.CODE:  # each line may be about another file, so judge them one by one
            yield from filter(_COPIED.search, block.text.split("\n"))
        elif _PATH.search(block.text) and any(_COPIED.search(text) for text in _texts_about(block, following)):
            yield block.text


def _texts_about(block: Block, following: Block | None) -> list[str]:
    """Return the texts that may say what to do with a file that the block names.

    They are its own lines, its lead-ins, its heading, and the next block if that opens with "it" or "this file".
    """
    texts = block.text.split("\n")
    texts += [lead_in.text for lead_in in block.ancestors()]
    if len(block.titles) > 1:  # the outermost heading is about the whole skill
        texts.append(block.titles[-1])
    if following and not block.item and _POINTS_BACK.search(following.text[:_OPENING_CHARS]):
        texts.append(following.text)
    return texts
