"""Shorter ways to write the same thing: less decoration, and phrases that can be swapped in any sentence."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache, partial

from tersely.skills.prose import HIDDEN, IMPERATIVE, hide

_BOLD = re.compile(
    r"(?<![A-Za-z0-9*\\/_)])\*\*(?![\s/.,)])((?:[^*]|\*[^*\s][^*]*\*(?!\*)){1,600}?)(?<![\s\\/])\*\*(?![A-Za-z0-9*/])"
)
_ITALIC = re.compile(r"(?<![^\s(])\*([A-Za-z][\w'-]*(?: [\w'-]+){1,30})\*(?![^\s.,;:)])")
_STRESS = re.compile(r"(?i)(?:do |must )?(?:not|no|never|only|don't)|不要?|禁止")
_PLAIN_WORD = re.compile(r"[a-z-]{5,}|[A-Z]{3,}|`[^`]+`")
_NAMES_IT = re.compile(r"(?i)\b(?:with|to|as|type|enter|say|click|press|reply|run|named|called|print) $")
_STARTS_BLOCK = re.compile(r"\d+[.)](?:\s|$)|[-+*#>=|~<\[]|```")

_START = r"(?:^|(?<=[.!?:] ))"
_SUBJECT = r"(?:the|all|each|every|no|your|you|it|they|there|any|both)\b"
_CLAUSE = rf"(?={_SUBJECT}|an? |\(1\) )"
_CONJUNCTION = r"\b([Ii]f|[Ww]hen(?:ever)?|[Ww]hile|[Uu]nless|[Uu]ntil|[Oo]nce|because|and|but)"
# After `it is` or `you are`, these show that the verb is not the clause's last word, where it can't be contracted.
_COMPLEMENT = r"(?=[a-z]{3,}(?:ing|ed|ly|ent|ble)\b|(?:an?|the|no|already|still|often|sure|unsure|done) )"
_SAYS = r"\b([Vv]erify|[Ee]nsures?|[Ee]nsuring|[Cc]onfirm|[Mm]ake sure|[Aa]ssume|(?<=[Tt]his )means)"
_ONE_VERB = r"(?= (?!and |or |but )\w)(?![^.;]{0,200}(?:,|\b(?:and|or|but|not)) to\b)"
_PARTICIPLE = r"(?=(?:already |still )?[a-z]{3,}ed (?:in|by|to|for|with|from|on|at|as|elsewhere)\b)"
# What stands before, the phrase, what follows, and the short form of it all. The phrase is plain text, so a quick test
# for it spares most searches. Each swap holds wherever it matches. Capitals (`Do NOT`) are stress, and never match.
_PHRASES = [
    (r"\b", "in order to", r"\b", "to"),
    (r"\b", "In order to", r"\b", "To"),
    (r"\b", "so as to", r"\b", "to"),
    (r"\b", "due to the fact that", r"\b", "because"),
    (r"\b([Ii])", "n the event that", r"\b", r"\1f"),
    (r"\b", "for the purpose of", r"(?= \w+ing\b)", "for"),
    (r"\b(?:is|are)", " able to", _ONE_VERB, "can"),
    (r"\b", "has the ability to", _ONE_VERB, "can"),
    (r"\b", "on a regular basis", r"\b", "regularly"),
    (r"\b", "at this point in time", r"\b", "now"),
    (r"\b([Ee])", "ach and every", r"\b", r"\1very"),
    (r"\b([Aa]ll|[Bb]oth)", " of ", "(?=the |your )", r"\1 "),
    ("", ", and then", r"\b", ", then"),
    (_SAYS, " that ", _CLAUSE + r"(?![^,.;(]{0,40} (?:and|or) )", r"\1 "),
    (r"(?<!do )(?<!did )(?<!doing )\b", "so that ", _CLAUSE, "so "),
    ("(?<=[a-z])", "s that are ", _PARTICIPLE, "s "),
    (r"\b(have|has)", " not ", r"(?=yet |been |(?:\w+ly )?[a-z]{3,}e[dn]\b)", r"\1n't "),
    (
        rf"({_START}(?:Do|Does|Did)|(?<!the )(?<!\ba )\b(?:do|does|did|should|could|is|are|was|were))",
        " not ",
        r"(?!(?:only|just|merely|to)\b)(?=\w)",
        r"\1n't ",
    ),
    (_START + "(It|There|That)", " is ", _COMPLEMENT, r"\1's "),
    (_START + "(You|They)", " are ", _COMPLEMENT, r"\1're "),
    (_CONJUNCTION + " (you|they)", " are ", _COMPLEMENT, r"\1 \2're "),
    (_CONJUNCTION + " (it|there)", " is ", _COMPLEMENT, r"\1 \2's "),
    ("", "请务必", "", "务必"),
    ("", "請務必", "", "務必"),
    ("(?:^|(?<=。))(?:需要|值得)", "注意的是，", "", "注意，"),
    (r"(?<=[\u30a0-\u30ff\u4e00-\u9fff]{2})", "することができ", "", "でき"),
    (r"(?<=[\u30a0-\u30ff\u4e00-\u9fff]{2})", "していただきますようお願いします", "", "してください"),
    (r"(?<=[\uac00-\ud7af]{2})(?:해|하여)", " 주시기 바랍니다", "", "하세요"),
    (r"(?<=[\uac00-\ud7af]{2})", "하시기 바랍니다", "", "하세요"),
]
_SWAPS = [(phrase, re.compile(before + phrase + after), short) for before, phrase, after, short in _PHRASES]
# The comma before the last member of a plain series. It stays wherever the member before it could be read as an
# aside, or could pair up with the last one in another way.
_MEMBER = (
    r"(?!(?:and|or|but|not|no|never|then|which|who|so|if|when|unless|except|including|like|such|an?|the|my|our|your|"
    rf"with|without|for|of|to|in|on|only)\b)[\w{HIDDEN}/-]+"
)
_SERIAL_COMMA = re.compile(
    rf"(?<=, ){_MEMBER}(?: {_MEMBER}){{0,3}},(?= (?:and|or) (?![^,.;:]{{0,60}}\b(?:and|or)\b))"
    r"|,(?= (?:and|or) \([3-9]\) )"
)
_CITES = re.compile(
    r"(?i)\b(?:errors?|exceptions?|warnings?|messages?|says?|prints?|fails? with|phrases?|words|write|replace|reply|"
    r"search|grep|labell?ed|titled|called|named|click|avoid|exactly)\b[^.;]*$|"
    r"\b(?:be|is|reads?): $|(?:Error|Exception)\b[^.;]*$"
)
# Before `in order to`, these allow the reading "in sequence".
_SEVERAL = re.compile(r"(?i)\b(?:\w+s|each|every\w*|all|and|both|them|these|keep|put|sort|set|list|queue)\b[^.,;]*$")
_MARKED = re.compile(r"(\*\*?|(?<!\w)__?)(?=\S)[^*]{1,600}?\1")
_PREAMBLE = re.compile(
    _START + r"(?:(?P<order>(?<!: )[Pp]lease,? (?!note)|(?:[Mm]ake sure|[Bb]e sure|[Rr]emember) to )"
    r"|(?:[Kk]eep in mind|It is important to note|It should be noted) that "
    rf"(?={_SUBJECT}))"
)


def _prose(text: str) -> str:
    """As `hide`. Emphasis that is still there may mark a button's name or a message, so it is blanked out too."""
    return _MARKED.sub(lambda match: HIDDEN * len(match[0]), hide(text))


def _swap(text: str, hidden: str, pattern: re.Pattern[str], short: Callable[[re.Match[str]], str | None]) -> str:
    """Replace what matches in `hidden`, the text with its literals blanked out. `short` gives None to leave one."""
    parts, end = [], 0
    for match in pattern.finditer(hidden):
        if (new := short(match)) is not None:
            parts += [text[end : match.start()], new]
            end = match.end()
    return "".join([*parts, text[end:]])


def strip_emphasis(text: str, *, everywhere: bool = False) -> str:
    """Remove bold and italics, unless they stress a negation, set a title apart or show where a name ends."""

    def bare(match: re.Match[str]) -> str | None:
        inner, after = text[match.start(1) : match.end(1)], text[match.end() :]
        closed = inner.rstrip("\"”')").endswith(tuple(":：.。!?"))
        title = match.start() == 0 and not closed and bool(re.match(r"$| ?[^\sa-z:：—–(（→=,-]", after))
        opens = match.start() == 0 and bool(_STARTS_BLOCK.match(inner))
        starts = match.start() == 0 or text[: match.start()].endswith((". ", "。"))
        label = starts and (closed or bool(re.match(r"[:：.]| ?[—–(（→-]", after)))
        named = _NAMES_IT.search(text[max(0, match.start() - 10) : match.start()])
        needless = (
            (closed or _reword(inner + ".") == inner + ".") if label else _PLAIN_WORD.fullmatch(inner) and not named
        )
        return inner if everywhere or (needless and not (title or opens or _STRESS.fullmatch(inner))) else None

    if "*" in text:
        for pattern in _BOLD, _ITALIC:
            text = _swap(text, hide(text), pattern, bare)
    return text


def _drop_preambles(text: str) -> str:
    if not any(cue in text for cue in ("lease", "sure to", "emember to", "te that", "ted that", "mind that")):
        return text
    for match in reversed(list(_PREAMBLE.finditer(_prose(text)))):
        rest = text[match.end() :]
        if not match["order"] or IMPERATIVE.match(rest):
            text = text[: match.start()] + (rest[0].upper() + rest[1:] if match[0][0].isupper() else rest)
    return text


def _unless_quoting(short: str, match: re.Match[str]) -> str | None:
    """People cite a program's message without quotation marks, and the agent will search for those very words."""
    before = match.string[max(0, match.start() - 80) : match.start()]
    command = match[0].startswith("do not") and before.endswith((", ", "— ", " and "))
    if (_CITES.search(before) and not command) or (match[0] == "in order to" and _SEVERAL.search(before)):
        return None
    return match.expand(short)


@lru_cache(maxsize=1 << 15)
def _reword(text: str) -> str:
    if len(text) < 30 and not text.endswith((".", "。", "!")):  # a fragment may be a phrase that is named, not used
        return text
    if ", and " in text or ", or " in text:
        text = _swap(text, _prose(text), _SERIAL_COMMA, lambda match: text[match.start() : match.end() - 1])
    hidden = _prose(text)
    for phrase, pattern, short in _SWAPS:
        if phrase in hidden and pattern.search(hidden):
            text = _swap(text, hidden, pattern, partial(_unless_quoting, short))
            hidden = _prose(text)
    return _drop_preambles(text)


@lru_cache(maxsize=1 << 15)
def shorten(text: str, *, in_cell: bool = False) -> str:
    whole = in_cell and bool(re.fullmatch(r"\*\*[^*]+\*\*", text))
    return _reword(strip_emphasis(text, everywhere=whole and not _STRESS.fullmatch(text.strip("*"))))


@lru_cache(maxsize=1 << 15)
def canonical(text: str) -> str:
    """One spelling for all that `shorten` treats as equal."""
    for _ in range(4):
        before, text = text, _reword(strip_emphasis(text, everywhere=True))
        if text == before:
            break
    return text


def cells(row: str) -> list[str]:
    return [cell.strip() for cell in re.split(r"(?<!\\)\|", re.sub(r"^\||(?<!\\)\|$", "", row))]
