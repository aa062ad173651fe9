"""Inline text: what must stay as typed, where sentences end, and where a rule's guard ends."""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import pairwise

HIDDEN = "\ue000"
CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
ENTRY_ID = r"\[[A-Za-z][A-Za-z_]{0,20}-\d{1,10}\]"

# Every repeat is bounded, so that a line full of unclosed marks takes linear time.
LITERAL = re.compile(
    r"(?<!`)(?P<ticks>`{1,8})(?!`).{1,2000}?(?<!`)(?P=ticks)(?!`)"
    r"|<!--.{0,2000}?-->|</?[A-Za-z][^<>]{0,500}>"
    r"|!?\[[^\[\]]{0,300}\](?:\((?:[^()]|\([^()]{0,200}\)){0,2000}+\)|\[[^\[\]]{0,100}\])"
    rf"|{ENTRY_ID}|\[\^[^\]]{{1,50}}\]|\b[a-z]{{2,10}}://[^\s<>*]*[^\s<>*.,;:)]"
    r"|\\\(.{1,500}?\\\)|\\\[.{1,500}?\\\]|\$\$.{1,500}?\$\$|(?<![\w$])\$(?![\s\d])[^$]{1,200}(?<!\s)\$(?!\w)"
    r"|\{\{.{1,200}?\}\}|\$\{[^{}]{1,200}\}",
    re.S,
)
QUOTATION = re.compile(
    r"\"[^\"]{1,600}\"|“[^“”]{1,600}”|「[^「」]{1,600}」|『[^『』]{1,600}』"
    r"|(?<![A-Za-z0-9\ue000])['‘](?:[^'‘’]|(?<=\w)['’](?=\w)){1,300}+['’](?![A-Za-z0-9])"
)
_BRACKETS = re.compile(r"\([^()]{0,600}\)|（[^（）]{0,600}）|\[[^\[\]]{0,300}\]|\{[^{}]{0,300}\}")
_SENTENCE_END = re.compile(
    r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\bcf)(?<!\betc)(?<!\.)[.!?]\**\s+(?=[^\sa-z])|[。！？]\**\s*"
)
_WORD = re.compile(rf"[{CJK}]|\d+(?:[.,]\d+)*|[^\W{CJK}]+(?:['’][a-z]+)?|[<>!=]=|[-=]>|\S")

_VERBS = (
    "always|never|do|don't|avoid|use|verify|check|ensure|confirm|run|add|remove|keep|make|prefer|write|read|set|call|"
    "ask|stop|follow|include|implement|create|update|return|report|treat|start|fix|apply|choose|pick|validate|extract|"
    "retry|wait|send|tell|take|put|give|delete|compare|compute|calculate|identify|select|provide|fetch|collect|inspect|"
    "explain|skip|try|install|convert|parse|define|preserve|replace|notify|find|reject|restore|rerun|examine|consult"
)
IMPERATIVE = re.compile(rf"(?i)(?:{_VERBS})\b(?!,| and\b| or\b|[-_(])")
_CHINESE_COMMAND = re.compile(r"请|請|先|则|則|就|必须|必須|务必|務必|不要|不得|禁止|应|應|使用|立即|直接")
_OPENS_GUARD = re.compile(
    r"(?i)(?:if|when|whenever|for|before|after|while|during|once|unless)\b|如果|若|当|當|もし|만약"
)
_CLOSES_GUARD = re.compile(r"(?:[时時前后後]|場合は?|ときは?|際は?|경우|때)$")
# A sentence that leans on the one before it.
DEPENDENT = re.compile(
    r"(?i)\W*(?:this|that|these|those|it|its|they|their|then|next|finally|otherwise|else|instead|but|however|or|and|so|"
    r"also|except|exception|again|likewise|similarly|such|same|the same|afterwards?|in (?:that|this) case|"
    r"if (?:so|not)|for example|e\.g|on (?:failure|success|error)|only (?:on|if|when|in|for|after)|"
    r"(?:\w+(?:'t)? ){0,3}(?:do|does|repeat|skip) (?:this|that|these|so|it)|"
    r"(?:if|when|once|after|before|unless|until|while) "
    r"(?:(?:[\w']+ ){0,4}(?:it|its|they|them|this|these|those)|that|done|finished|successful|any fails?))\b"
    r"|\W*(?:如果(?:失败|失敗|成功|不)|失敗した|실패하면|실패한|否则|否則|然后|然後|但|这|這|此|その|これ|それ|ただし|次に|그|단,|이는)"
)
PRAISES = r"is (?:\w+ ){0,2}(?:critical|essential|important|crucial|efficient|effective|reliable|useful|because)"
EXPLAINS = re.compile(rf"This (?:\w+ )?(?:ensures|prevents|avoids|allows|helps|provides|{PRAISES})\b")
_MORE_EXPLANATION = re.compile(r",? (?=(?:and|for|with|where|by|in|across|during|rather than|making|ensuring) )")
_REASON = re.compile(r", (?=(?:because|making (?!sure)|which (?:makes|ensures) )[^,;:]*$)")
_LIMITS = re.compile(
    r"(?i)\b(?:only|unless|except|but|if|when|until|otherwise|instead|else|however|(?:for|in) (?:that|those|other))\b"
)


def _blank(match: re.Match[str]) -> str:
    return HIDDEN * len(match[0])


@lru_cache(maxsize=1 << 15)
def hide(text: str) -> str:
    """The text at the same length, with code, tags, links, maths and quotations blanked out."""
    return QUOTATION.sub(_blank, LITERAL.sub(_blank, text))


def outline(text: str) -> str:
    """As `hide`, with bracketed asides blanked out too."""
    return _BRACKETS.sub(_blank, _BRACKETS.sub(_blank, hide(text)))


def is_broken(text: str) -> bool:
    """Whether a code span, comment or quotation is left open, so that we can't tell prose from literal."""
    return bool(re.search(r'`|<!--|\]\(|[“”]|(?<!\d)"', hide(text)))


@lru_cache(maxsize=1 << 15)
def sentences(text: str) -> tuple[str, ...]:
    cuts = [0, *(match.end() for match in _SENTENCE_END.finditer(outline(text))), len(text)]
    return tuple(part for start, end in pairwise(cuts) if (part := text[start:end].strip()))


@lru_cache(maxsize=1 << 15)
def words(text: str) -> tuple[str, ...]:
    """Words, symbols and whole literals. Only spacing, the first capital and the last full stop are ignored."""
    found: list[str] = []
    end = 0
    for literal in LITERAL.finditer(text):
        found += [*_WORD.findall(text[end : literal.start()]), literal[0]]
        end = literal.end()
    found += _WORD.findall(text[end:])
    if found and found[-1] in (".", "。"):
        found.pop()
    if found and found[0][1:].islower() and found[0][0].isalpha():
        found[0] = found[0].lower()
    return tuple(found)


def opens_guard(text: str) -> bool:
    return bool(_OPENS_GUARD.match(text))


@lru_cache(maxsize=1 << 15)
def split_guard(text: str) -> tuple[str, str, str]:
    """`When X, do Y` as ("When X", ",", "do Y"). The guard is empty unless its end is beyond doubt."""
    first = outline(sentences(text)[0][:400]) if text.strip() else ""
    for mark in re.finditer(r"[,:] |[，、：]", first):
        guard, rest = text[: mark.start()], text[mark.end() :].lstrip()
        colon = mark[0][0] in ":："
        if opens_guard(guard) and not guard.lower().startswith(("for example", "for instance")):
            alone = not re.search("[,，]", first[: mark.start()])  # or the main clause may have begun already
            clear = colon or (
                alone and len(words(guard)) > 2 and bool(IMPERATIVE.match(rest) or _CHINESE_COMMAND.match(rest))
            )
        else:
            clear = False
        if rest and (clear or (len(guard) > 3 and _CLOSES_GUARD.search(guard))):
            return guard, mark[0][0], rest
        if colon:
            break
    return "", "", text


@lru_cache(maxsize=1 << 15)
def implied_by(sentence: str) -> tuple[str, ...]:
    """The sentence's beginnings that follow from it, shortest first, and last the sentence itself.

    What comes after such a beginning is a reason, or more of an explanation, and takes nothing back.
    """
    shape = outline(sentence)
    tail = _MORE_EXPLANATION if EXPLAINS.match(shape) else _REASON
    cuts = [match.start() for match in tail.finditer(shape[:600]) if not _LIMITS.search(shape, match.start())]
    return (*(sentence[:cut] for cut in cuts[-6:] if cut > 20), sentence)


def capitalise(text: str) -> str:
    """Start a sentence, leaving a name such as `npm` or `show_song` as it is."""
    plain = IMPERATIVE.match(text) or opens_guard(text) or re.match(r"(?:the|all|each|only|first|be) ", text)
    return text[0].upper() + text[1:] if plain else text


def join(parts: list[str]) -> str:
    """Sentences as one passage."""
    text = ""
    for part in parts:
        if text and text[-1] not in ".!?。！？":
            text += "。" if re.match("[\u3040-\u9fff]", text[-1]) else "."
        text += part if not text or text[-1] in "。！？" else " " + capitalise(part)
    return text
