"""What no rewording of a unit may lose: literals, numbers, negations, guards, listed items and their order.

These checks see the usual losses. They can't show that two wordings mean the same; a model's audit judges the rest.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import lru_cache, partial
from itertools import islice, pairwise

from tersely.skills.prose import CJK, HIDDEN, IMPERATIVE, LITERAL, PRAISES, QUOTATION, hide, sentences, split_guard
from tersely.skills.wording import canonical

_NAME = re.compile(
    rf"(?<![\w./-])(?:(?<!{HIDDEN})--?[a-z][\w-]*|"
    r"[\w./-]*[A-Za-z0-9](?:_\w|\.[a-z]{2})[\w./-]*(?<![./-])"
    r"|[a-z]+[A-Z]\w*)(?:=[\w.]+)?"
    r"|\b(?:[Ss]teps?|[Ss]ection|[Rr]ule|[Pp]hase|[Cc]heckpoint) \d+\b|\b[a-z]{2,5}-\d{3,}"
    r"|[❌✅✓✗](?! (?:WRONG|CORRECT|RIGHT))",
    re.A,
)
_NUMBER = re.compile(r"(?<![A-Za-z\d.])(?:(?<![\w)%])[-−])?\d+(?:[.,]\d+)*%?")
_ENUMERATOR = re.compile(r"(?<![^\s:])\(?\d{1,2}\)(?= )")
_SPELLED = {
    word: str(n) for n, word in enumerate(["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"], 2)
}
_STOP = re.compile(
    "a|an|the|to|of|that|is|are|be|been|was|were|it|its|this|these|those|you|your|and|or|in|on|at|by|with|as|for|from|"
    "do|does|any|all|so|then|also|must|should|always|will|would|can|has|have|had|they|them|their|there|which|e|g|s|"
    "if|when|not|no|never|\\w+n't|use|using|used|just|even"
)
_SOFT_NO = r"rather than|instead|over|only|prevent\w*|non|un\w+|(?:exclud|skip|omit|ignor|fail|miss|lack)\w*"
_NO = (
    r"\b(?:not|no|never|none|nothing|neither|nor|cannot|without|(?<!to )(?<!and )avoid|forbid\w*|prohibit\w*)\b"
    r"|n['’]t\b|≠|!=|[不勿禁无無未别]|ない|ません|않|없|금지|지 마"
)
_IF = r"\b(?:if|when|whenever|provided(?! (?:at|by|in|to|for|with)\b)|as long as)\b|如果|若|場合|とき|경우|때"
_UNLESS = r"\b(?:unless|except|exceptions?)\b|除非|除了|以外|除く|제외"
_BEFORE = r"\b(?:before|until|prior to)\b|之前|前に|전에"
_AFTER = r"\b(?:after|afterwards?)\b|之后|之後|後に|후에"
_ONLY = r"\b(?:(?<!not )only|solely)\b|仅|僅|只|のみ|だけ|오직"
# For each kind of word that governs a clause: how the source says it, and how else a result may.
_GOVERNORS = [
    (name, re.compile(said, re.I), re.compile(f"{said}|{other}", re.I))
    for name, said, other in [
        ("negation", _NO, rf"\b(?:{_SOFT_NO}|avoid\w*|unless)\b"),
        (
            "guard",
            _IF,
            r"\b(?:for|on|in|with|while|where|once|after|before|unless|until|during|whether|else)\b|[:→时時]",
        ),
        ("exception", _UNLESS, r"\b(?:but|only|if|without|until)\b"),
        ("order", _BEFORE, r"\b(?:first|then|pre|only after)\b|→|->"),
        ("order", _AFTER, r"\b(?:then|once|post|first)\b|→|->"),
        ("limit", _ONLY, r"\b(?:just|alone|sole|exclusively|unless)\b"),
    ]
]
# `When parsing logs` names the work at hand, which a result may do without a conjunction.
_TOPIC = re.compile(r"(?i)\W*when \w+ing\b")
_GUARD_SERIES = re.compile(r"(?i)\b(?:if|when) [^.;:,]{1,100}, ([a-z]+),? (?:and|or) [a-z]+[,:]")
_CONDITION = re.compile(
    r"(?i)(?:^|(?<=[.;] ))[^.;:]{1,200}:|\b(?:if|when|for|on|while|once|after|before) [^.;:]{1,200}"
)
_CONDEMNS = r"\b(?:regressions?|wrong|bugs?|too|remov\w+|reject\w*)\b"
_HEDGE = re.compile(
    r"(?i)\b(?:may|might|can|could|should|prefer\w*|consider|optional\w*|try|usually|often|typically|ideally)\b"
)
_SOFT_RULE = re.compile(r"(?i)\b(?:prefer|consider|optional(?:ly)?|ideally)\b")
_POLES = [
    (re.compile(one, re.I), re.compile(other, re.I))
    for one, other in [
        (r"\b(?:at least|no (?:less|fewer) than)\b|>=|≥", r"\b(?:at most|no more than|up to)\b|<=|≤"),
        (r"\b(?:max|maximum|highest|largest|(?<!at )most)\b", r"\b(?:min|minimum|lowest|smallest|(?<!at )least)\b"),
        (
            r"\b(?:above|more than|greater than|over|exceeds?)\b|(?<![-=])>",
            r"\b(?:below|less than|fewer than|under)\b|<",
        ),
        (r"\bfirst\b", r"\blast\b"),
        (r"\bbefore\b", r"\bafter\b"),
        (r"\btrue\b", r"\bfalse\b"),
    ]
]
_REASON = re.compile(
    r"(?i)^(?:this|these|that|it) (?:\w+ ){0,2}"
    rf"(?:ensures?|prevents?|avoids?|allows?|helps?|provides?|enables?|makes?|{PRAISES})\b.*"
    r"|\b(?:to (?:ensure|avoid|prevent|maintain)|ensuring|because|"
    r"as (?:they|it) (?:may|might|can)|so (?:that|the|it|they|users))\b[^.;]*"
)
_TOKEN = re.compile(rf"`[^`]{{1,200}}`|[{CJK}]|\d+(?:\.\d+)?|[^\W{CJK}]+(?:-[^\W{CJK}]+)*|\S")
_MOST_GOVERNORS = 50  # in one clause; each is compared with each
_FLANK = 3  # unchanged words on each side of a cut
_CLAUSE = re.compile(r"[;；。]|[.!?](?:\s|$)")


@lru_cache(maxsize=1 << 14)
def stems(text: str) -> tuple[str, ...]:
    """The content words, cut so that their inflections agree."""
    found = re.findall(rf"[{CJK}]|[^\W_{CJK}]+(?:'t)?", text.lower())
    return tuple(
        re.sub(r"(?<=...)(?:ing|ed|es|e|s|y|ies)$", "", word)[:5] for word in found if not _STOP.fullmatch(word)
    )


def literals(text: str) -> list[str]:
    """Code, links, tags, formulas, quotations, and names such as `file_path` or `--force` written without marks."""
    marked = [match[0] for match in LITERAL.finditer(text)]
    prose = LITERAL.sub(HIDDEN, text)
    quoted = [match[0][1:-1].strip(" .,") for match in QUOTATION.finditer(prose)]
    return [*marked, *(words for words in quoted if words and words in text), *_NAME.findall(QUOTATION.sub(" ", prose))]


def _numbers(text: str) -> list[tuple[str, str]]:
    """Each number, with the word after it."""
    text = re.sub("[a-z]+", lambda word: _SPELLED.get(word[0], word[0]), _ENUMERATOR.sub("", text).lower())
    return [
        (m[0], "".join(stems(re.split(r"[^\w ]", text[m.end() : m.end() + 20])[0])[:1])) for m in _NUMBER.finditer(text)
    ]


def _governed(text: str, pattern: re.Pattern[str]) -> Iterator[tuple[str, set[str], set[str]]]:
    """For each match outside literals: the phrase, the words that follow it, and all the words of its clause."""
    hidden = hide(text)
    cuts = [0, *(match.end() for match in _CLAUSE.finditer(hidden)), len(text)]
    for first, last in pairwise(cuts):
        for match in islice(pattern.finditer(hidden, first, last), _MOST_GOVERNORS):
            start, end = max(first, match.start() - 600), min(last, match.end() + 600)
            stop = re.search(r"[,:，、)—]", hidden[match.end() : end])
            after = text[match.end() : match.end() + stop.start() if stop else end]
            clause = set(stems(text[start:end]))
            own = set(stems(after)[:6]) if match[0].isascii() else clause
            begin = start + hidden[start : match.start()].rfind(" ") + 1 if match[0].isascii() else start
            yield text[max(begin, start) : match.end()] + after[:50], own or clause, clause


def _items(text: str) -> Iterator[str]:
    """The members of a series such as `name, date and size`."""
    for clause in re.split(r"[.;:()（）。：]", hide(text)):
        items = re.split(r",? (?:and|or) |[,、] ?", clause)
        if len(items) > 2:
            short = (item for item in items[1:] if HIDDEN not in item and 0 < len(item.split()) <= 2)
            yield from (item for item in short if not re.match(r"always |etc|[ie]$", item))


def lost(source: str, result: str, context: str = "") -> list[str]:
    """What `source` has and `result` lacks. `context` is the text that governs both."""
    source, result = canonical(source), canonical(result)
    have = set(stems(result)) | set(stems(context))
    faults = [f"literal {text}" for text in literals(source) if not _holds(result, text)]
    faults += _lost_numbers(source, result)
    required = " ".join(_REASON.sub(partial(_if_kept, result), sentence) for sentence in sentences(source))
    for name, said, allowed in _GOVERNORS:
        kept = list(_governed(result, allowed))
        same = list(_governed(result, said))
        for phrase, own, around in _governed(required, said):
            if name == "negation":
                held = any(own & near for _, near, _ in kept) or any(own <= clause for *_, clause in same)
            elif _TOPIC.match(phrase):
                held = len(own & have) * 3 >= len(own)
            else:
                held = any(len(own & clause) * 3 >= len(own) for *_, clause in kept)
                held |= name != "guard" and any(len(around & clause) * 2 >= len(around) for *_, clause in same)
            if not held:
                faults.append(f'{name} "{phrase.strip()}"')
    guard = split_guard(source)[0]
    topic = set(stems(guard)).difference(stems("tasks operations involving"))
    if len(have & topic) * 2 < len(topic):
        faults.append(f'guard "{guard}"')
    faults += _guards_made_commands(required, result, context)
    faults += [f'item "{item}"' for item in _items(required) if stems(item) and have.isdisjoint(stems(item))]
    for sentence in sentences(required):
        for part in _ENUMERATOR.split(sentence):
            if len(wanted := set(stems(part))) > 1 and len(wanted & have) * 4 < len(wanted):
                faults.append(f'statement "{part.strip()[:80]}"')
    if (soft := _SOFT_RULE.search(hide(required))) and not _HEDGE.search(result):
        faults.append(f'modality "{soft[0]}"')
    for poles in _POLES:
        for one, other in poles, poles[::-1]:
            if (
                (word := one.search(source))
                and not one.search(result)
                and other.search(result)
                and not other.search(source)
            ):
                faults.append(f'comparison "{word[0]}"')
    kinds = {fault.split()[0] for fault in faults}
    faults += [fault for fault in _bad_cuts(required, result) if fault.split()[0] not in kinds]
    return list(dict.fromkeys(faults))


def _guards_made_commands(source: str, result: str, context: str) -> list[str]:
    """`When syncing a, b and c, check each` is not `Sync: check a, b and c`, though it has the same words."""
    conditions = set(stems(" ".join([context, *_CONDITION.findall(result)])))
    listed = _GUARD_SERIES.finditer(hide(source))
    return [f'guard "{m[0][:-1]}"' for m in listed if not IMPERATIVE.match(m[1]) and not conditions >= {*stems(m[1])}]


def _if_kept(result: str, reason: re.Match[str]) -> str:
    """A reason may go. One that stays must stay right, so it is checked like a rule."""
    wanted = _tokens(reason[0])
    runs = SequenceMatcher(None, wanted, _tokens(result), autojunk=False).get_matching_blocks()
    start = runs[0].a == 0 and sum(run.size for run in runs if run.size > 1 or len(wanted) < 8) * 5 >= len(wanted) * 2
    return reason[0] if start and runs[0].size > 1 else ""


def _bad_cuts(source: str, result: str) -> Iterator[str]:
    """Words cut from a passage that is otherwise the same. The other checks can miss these in a long unit, where the
    same negation, number or word stands a second time for another purpose."""
    old, new = map(_tokens, (source, result))
    # Where a condition that was cut may have gone: into a phrase that is new, or that is a condition itself.
    phrases = re.split(r"[,:;.] |[，。：；]", result.lower())
    segments = [
        set(stems(part)) for part in phrases if part not in source.lower() or re.search(f"{_IF}|{_UNLESS}", part)
    ]
    opcodes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    kept = sum(end - start for tag, start, end, _, _ in opcodes if tag == "equal")
    if kept * 2 < len(old) and kept * 5 < len(new) * 4:  # rewritten, so what looks like a cut is chance alignment
        return
    if all(tag in ("equal", "delete") for tag, *_ in opcodes):  # nothing is new, so no condition has gone elsewhere
        segments = []
    sizes = [_FLANK, *(end - start for _, start, end, _, _ in opcodes), _FLANK]
    for number, (tag, start, end, _, _) in enumerate(opcodes):
        before, after = sizes[number], sizes[number + 2]
        cut = " ".join(old[start:end])
        if tag != "delete" or before < min(_FLANK, start) or after < min(_FLANK, len(old) - end):
            continue
        if end - start == 2 and _TOPIC.match(cut):  # `when parsing logs` has become `logs`
            continue
        content = set(stems(cut))
        if end - start <= 3 and _NUMBER.search(cut) and not re.search("[()]", cut):
            yield f"number {cut}"
        if end - start <= 4 and _is_member(old, start, end):
            moved = set(stems(result)).difference(stems(" ".join(old[:start] + old[end:])))
            if not content or not content <= moved:
                yield f'item "{cut.strip(", ")}"'
        for name, said, allowed in _GOVERNORS[: 3 if segments else None]:
            for phrase, own, _ in _governed(cut, said):
                places = [near for _, near, _ in _governed(result, allowed)] if name == "negation" else segments
                alone = not content.difference(stems(" ".join(said.findall(cut))))
                if (
                    (name != "guard" or not segments)
                    if alone
                    else not any(len(own & place) * 5 >= len(own) * 3 for place in places)
                ):
                    yield f'{name} "{phrase if not alone else " ".join(old[start : end + 3])}"'


def _tokens(text: str) -> list[str]:
    text = re.sub(r",(?= (?:and|or) )", "", text.lower())
    for short, long in (r"n['’]t\b", " not"), (r"\b(it|there|that)['’]s\b", r"\1 is"), (r"['’]re\b", " are"):
        text = re.sub(short, long, text)
    return _TOKEN.findall(text)[:600]


def _is_member(tokens: list[str], start: int, end: int) -> bool:
    """Whether the span is one member of a series, with one of its commas."""
    before, after = tokens[start - 1] if start else "", tokens[end] if end < len(tokens) else ""
    return (tokens[start] in ",、" and after in (",", "、", "and", "or")) or (
        tokens[end - 1] in ",、" and before in (",", "、")
    )


def _holds(text: str, literal: str) -> bool:
    edge = r"(?<![A-Za-z0-9_]){}(?![A-Za-z0-9_])" if literal[0].isalnum() or literal[0] == "-" else "{}"
    return literal in text and bool(re.search(edge.format(re.escape(literal)), text))


def _lost_numbers(source: str, result: str) -> list[str]:
    had, has = _numbers(source), _numbers(result)
    values = {number for number, _ in has} | ({"2"} if "both" in result.lower() and "two" in source.lower() else set())
    moved = {unit for number, unit in has if unit and (number, unit) not in had}
    return [f"number {n}" for n, unit in had if n not in values or (unit in moved and (n, unit) not in has)]


def invented(sources: list[str], result: str) -> list[str]:
    """What `result` adds to all of `sources`, where that changes what is required."""
    source, result = "; ".join(map(canonical, sources)), canonical(result)
    faults = [f"new literal {m[0]}" for m in LITERAL.finditer(result) if not _holds(source, m[0].strip("`") or "`")]
    known = {number for number, _ in _numbers(source)} | {"0", "1"}
    faults += [f"new number {number}" for number, _ in _numbers(result) if number not in known]
    if novelty(source, result) > 0.6 and len(set(stems(result))) > 4:
        faults.append("mostly new words")
    for name, said, allowed in _GOVERNORS[0], _GOVERNORS[2]:
        before = [clause for *_, clause in _governed(source, re.compile(f"{allowed.pattern}|{_CONDEMNS}", re.I))]
        for phrase, own, _ in _governed(result, said):
            if not any(own & clause or not own for clause in before):
                faults.append(f'new {name} "{phrase.strip()}"')
    if (hedge := _HEDGE.search(hide(result))) and not _HEDGE.search(source) and hedge[0].lower() not in ("can", "try"):
        faults.append(f'new modality "{hedge[0]}"')
    return faults


def novelty(source: str, result: str) -> float:
    """The share of the result's content words that the source lacks."""
    said = set(stems(result))
    return len(said.difference(stems(source))) / max(1, len(said))


def reordered(source: str, result: str) -> list[str]:
    """Steps within one unit, as in `(1) A, (2) B` or `A, then B`, that the result has in another order."""
    parts = re.split(rf"{_ENUMERATOR.pattern}|\bthen\b|→|->", source)
    if len(parts) < 2 or (re.search(r"(?i)\b(?:after|before|once)\b", result) and not _ENUMERATOR.search(source)):
        return []
    said, steps = stems(result), [set(stems(part)) for part in parts]
    spans = []
    for part, step in zip(parts, steps, strict=True):
        own = {word for word in step if sum(word in other for other in steps) == 1 and said.count(word) == 1}
        if places := sorted(said.index(word) for word in own):
            spans.append((part.strip(" ,;")[:40], places))
    return [f'order of "{a}" and "{b}"' for (a, first), (b, second) in pairwise(spans) if second[-1] < first[0]]
