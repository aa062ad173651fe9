"""Within a line: what must stay as typed, and where sentences end."""

from __future__ import annotations

import re

CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
ENTRY_ID = r"\[[A-Za-z][A-Za-z_]{0,20}-\d{1,10}\]"  # [shr-00140]
LIST_MARKER = re.compile(r"[ \t]*(?:[-+*]|\d{1,9}[.)])[ \t]+")

# Every repeat is bounded, so that a line full of unclosed marks takes linear time.
CODE_SPAN = re.compile(r"(?<!`)(?P<ticks>`{1,8})(?!`)(?P<code>.{1,2000}?)(?<!`)(?P=ticks)(?!`)", re.S)
URL = re.compile(r"\b[a-z]{2,10}://[^\s<>*`\"'\])）。，]*[^\s<>*`\"'\])）。，.,;:]")
COMMENT = re.compile(r"<!--.{0,2000}?-->", re.S)
_LINK = r"!?\[[^\[\]]{0,300}\]\([^()]{0,2000}\)"
_FORMULA = r"\\\(.{1,500}?\\\)|\$\$.{1,500}?\$\$"
_QUOTATION = r"\"[^\"\n]{1,600}\"|“[^“”]{1,600}”|「[^「」]{1,600}」"
_BRACKETS = r"\([^()]{0,600}\)|（[^（）]{0,600}）"
_UNBREAKABLE = re.compile(
    "|".join([CODE_SPAN.pattern, COMMENT.pattern, _LINK, URL.pattern, _FORMULA, _QUOTATION, _BRACKETS]), re.S
)

_SENTENCE_END = re.compile(
    r"""
    (?<!\be\.g) (?<!\bi\.e) (?<!\bvs) (?<!\bcf) (?<!\betc) (?<!\.)   # not an abbreviation or an ellipsis
    (?<!^\d) (?<!\n\d)                                               # nor the number of a step
    [.!?] \s+ (?=[^\sa-z])
    | [。！？] (?![*_]) \s*
    """,
    re.X,
)
_EMPHASIS = re.compile(
    r"""
    (?<![A-Za-z0-9]) (\*{1,3}|_{1,3}) (?=[^\s*_])
    ( (?: [^*_] | (?<=[^\W_])_(?=[^\W_]) ){1,600}+ )   # holds no other mark, but snake_case may stand in it
    (?<=\S) \1 (?![A-Za-z0-9])
    """,
    re.X,
)
_SPACE_IN_CJK = re.compile(rf"(?<=[{CJK}，。]) (?=[{CJK}])")
_TYPOGRAPHY = str.maketrans({"“": '"', "”": '"', "‘": "'", "’": "'"})


def sentences(text: str) -> list[str]:
    """The text cut at the ends of sentences. Each piece keeps the white space after it, so they join to the text."""
    blanked = _UNBREAKABLE.sub(lambda match: "X" * len(match[0]), text)
    pieces = []
    start = 0
    for end in _SENTENCE_END.finditer(blanked):
        inside_bold = blanked.count("**", start, end.end()) % 2 == 1
        if not inside_bold and end.end() < len(text):
            pieces.append(text[start : end.end()])
            start = end.end()
    return [*pieces, text[start:]]


def without_code(text: str) -> str:
    return CODE_SPAN.sub(" ", text)


def squeezed(text: str) -> str:
    """The text with each run of white space as one space."""
    return " ".join(text.split())


def plain(text: str) -> str:
    """The text less what a formatter may change: wrapping, emphasis, escapes, curly quotes and a last full stop."""
    spans = iter([span[0] for span in CODE_SPAN.finditer(text)])
    prose = CODE_SPAN.sub("\0", text.replace("\0", "")).translate(_TYPOGRAPHY)
    prose = _EMPHASIS.sub(r"\2", _EMPHASIS.sub(r"\2", prose))  # twice, for italics within bold
    prose = re.sub(r"\\([*_\[\]#$])", r"\1", prose)
    prose = _SPACE_IN_CJK.sub("", squeezed(prose)).removesuffix(".").removesuffix("。")
    return re.sub("\0", lambda _: next(spans).replace("\n", " "), prose)
