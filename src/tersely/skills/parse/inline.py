"""Within a line: what must stay as typed, and where sentences end."""

from __future__ import annotations

import re

CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # kana, Chinese characters and Hangul, for a character class
ENTRY_ID = r"\[[A-Za-z][A-Za-z_]{0,20}-\d{1,10}\]"  # [shr-00140]
LIST_MARKER = re.compile(r"[ \t]*(?:[-+*]|\d{1,9}[.)])[ \t]+")  # a bullet, 1. or 1), with the space around it

# Every repeat is bounded, so that a line full of unclosed marks takes linear time.
CODE_SPAN = re.compile(
    r"(?<!`)(?P<ticks>`{1,8})(?!`)"  # a whole run of backticks
    r"(?P<code>.{1,2000}?)"
    r"(?<!`)(?P=ticks)(?!`)",  # the next run of the same length
    re.S,
)
URL = re.compile(
    r"\b[a-z]{2,10}://"
    r"[^\s<>*`\"'\])）。，]*"  # up to a space, a quote or a closing bracket
    r"[^\s<>*`\"'\])）。，.,;:]"  # punctuation at its end belongs to the sentence
)
COMMENT = re.compile(r"<!--.{0,2000}?-->", re.S)
_LINK = r"!?\[[^\[\]]{0,300}\]\([^()]{0,2000}\)"  # [text](target), or an image
_FORMULA = r"\\\(.{1,500}?\\\)|\$\$.{1,500}?\$\$"  # \(x\) or $$x$$
_QUOTATION = r"\"[^\"\n]{1,600}\"|“[^“”]{1,600}”|「[^「」]{1,600}」"
_BRACKETS = r"\([^()]{0,600}\)|（[^（）]{0,600}）"
# No sentence ends inside one of these.
_UNBREAKABLE = re.compile(
    "|".join([CODE_SPAN.pattern, COMMENT.pattern, _LINK, URL.pattern, _FORMULA, _QUOTATION, _BRACKETS]), re.S
)

_SENTENCE_END = re.compile(
    r"""
    (?<!\be\.g) (?<!\bi\.e) (?<!\bvs) (?<!\bcf) (?<!\betc) (?<!\.)   # not an abbreviation or an ellipsis
    (?<!^\d) (?<!\n\d)                                               # nor the number of a step
    [.!?] \s+ (?=[^\sa-z])                                           # and no lower-case letter comes next
    | [。！？] (?![*_]) \s*                                           # or a CJK stop, outside emphasis
    """,
    re.X,
)
_EMPHASIS = re.compile(
    r"""
    (?<![A-Za-z0-9]) (\*{1,3}|_{1,3}) (?=[^\s*_])      # the marks that open it
    ( (?: [^*_] | (?<=[^\W_])_(?=[^\W_]) ){1,600}+ )   # text with no other mark, but snake_case may stand in it
    (?<=\S) \1 (?![A-Za-z0-9])                         # the same marks again
    """,
    re.X,
)
_ESCAPED_MARK = re.compile(r"\\([*_\[\]#$])")
_SPACE_IN_CJK = re.compile(rf"(?<=[{CJK}，。]) (?=[{CJK}])")  # left by wrapping a script that has no spaces
_TYPOGRAPHY = str.maketrans({"“": '"', "”": '"', "‘": "'", "’": "'"})


def sentences(text: str) -> list[str]:
    """Split the text into sentences. Each keeps the white space after it, so that joining them gives the text back."""
    # Overwrite code, links and quotations with filler of the same length, so that no sentence ends inside them.
    blanked = _UNBREAKABLE.sub(lambda match: "X" * len(match[0]), text)
    pieces = []
    start = 0
    for end in _SENTENCE_END.finditer(blanked):
        inside_bold = blanked.count("**", start, end.end()) % 2 == 1
        if not inside_bold and end.end() < len(text):
            pieces.append(text[start : end.end()])
            start = end.end()
    return [*pieces, text[start:]]


def ends_in_colon(text: str) -> bool:
    """Return whether the text announces what follows, as `Run:` and `**Steps:**` do."""
    return text.rstrip("*_").endswith((":", "："))


def without_code(text: str) -> str:
    return CODE_SPAN.sub(" ", text)


def without_cell_padding(row: str) -> str:
    """Return a table's row without the spaces around its bars."""
    return re.sub(r" *\| *", "|", row)


def squeezed(text: str) -> str:
    """Return the text with each run of white space as one space."""
    return " ".join(text.split())


def plain(text: str) -> str:
    """Return the text without formatting: line wrapping, emphasis, escapes, curly quotes and a last full stop."""
    # Code must stay as typed, so a NUL holds the place of each span while the prose is cleaned.
    spans = iter([span[0].replace("\n", " ") for span in CODE_SPAN.finditer(text)])
    prose = CODE_SPAN.sub("\0", text.replace("\0", ""))
    prose = _plain_prose(prose)
    return re.sub("\0", lambda _: next(spans), prose)  # put the spans back, in order


def _plain_prose(prose: str) -> str:
    """Remove the formatting from a text that has no code spans."""
    prose = prose.translate(_TYPOGRAPHY)
    prose = _EMPHASIS.sub(r"\2", prose)
    prose = _EMPHASIS.sub(r"\2", prose)  # again, for italics within bold
    prose = _ESCAPED_MARK.sub(r"\1", prose)
    prose = _SPACE_IN_CJK.sub("", squeezed(prose))
    return prose.removesuffix(".").removesuffix("。")
