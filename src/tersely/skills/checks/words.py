"""A sentence as comparable words, and the small lexicon that the checks share.

The lexicon only ever proves a difference. A wording that it does not know is left for a reader or a model to judge.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache

from tersely.skills.parse.inline import CJK, CODE_SPAN, URL, plain, without_code

NOT = "not"


def _word_list(text: str) -> list[str]:
    return text.split()


# Each key replaces the phrases that its pattern matches. The empty key deletes them.
_SYNONYMS = {
    "atmost": r"at most|no more than|not more than|up to|(?:a )?maximum of|最多|至多|不超过",
    "atleast": r"at least|no (?:fewer|less) than|(?:a )?minimum of|最少|至少",
    "under": r"(?:less|fewer|shorter|smaller|lower) than|below(?= \d)",
    "over": r"(?:more|longer|larger|greater|higher) than|above(?= \d)",
    NOT: r"instead of|rather than|(?:do|does|must|should|can) ?not|\w+n't|never|no|avoid|refrain from"
    r"|forbidden|prohibited|不要|不得|不能|不可|禁止|严禁|请勿|切勿|勿|不|ない|ません|않|금지",
    "if": r"whenever|when|in case",
    "before": r"prior to",
    "all": r"each|every",
    "and": r"as well as|并且|且",
    "or": r"或者|或",
    "": r"make sure|be sure|ensure|in order to|remember to|ha(?:ve|s) to|needs? to"
    r"|feel free|try to|(?:if|where) possible",
}
_WORD_BY_GROUP = {f"as_{word}": word for word in _SYNONYMS}
# Any phrase of _SYNONYMS, as whole words. The name of the group that matches tells which word replaces it.
_PHRASES = re.compile(
    "|".join(rf"(?<![a-z0-9_])(?P<{group}>{_SYNONYMS[word]})(?![a-z0-9_])" for group, word in _WORD_BY_GROUP.items())
)
_NUMBER_WORDS = _word_list("zero one two three four five six seven eight nine ten eleven twelve")
_DIGITS = {word: str(value) for value, word in enumerate(_NUMBER_WORDS)}
_PUNCTUATION = r"!-/:-@\[-`{-~\u2000-\u206f\u3000-\u303f\uff00-\uff20"  # ASCII, general, CJK and full-width
_TOKEN = re.compile(
    rf"[{CJK}]"  # one CJK character
    r"|\d+(?:[.,]\d+)*"  # a number
    rf"|[^\s{_PUNCTUATION}{CJK}]+"  # a word in any other script
    r"|[<>!=]=?|%"  # a sign
)
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|ies|es|(?<!s)s|e|y)$")  # of an English word, if three letters are left
_DOUBLED_LAST_LETTER = re.compile(r"(\w)\1$")  # as "stopped" leaves one
_LITERAL = re.compile(f"{CODE_SPAN.pattern}|{URL.pattern}", re.S)

# Words that carry no requirement, and those that `strength` accounts for.
_FILLER = _word_list(
    "a an the you your please that is are be it its s do does of to will very really just simply also ! must "
    "always required should can may might could optionally consider ideally preferably recommended 请 的 了 必 须 务"
)
# Dropping or adding one of these changes the tone, not the rule.
_TONE_WORDS = _word_list(
    "all any and so then this these there which important importantly critical crucial essential key note "
    "remember carefully clearly explicitly properly correctly actually basically generally thoroughly "
    "completely fully appropriate proper relevant specific actual given following own for in on with as"
)
# These open a condition or an exception.
_CONDITION_WORDS = _word_list("if unless only except without until before after while")
_OPPOSITES = (
    "and/or before/after under/over atmost/atleast above/below first/last most/least more/less min/max "
    "minimum/maximum all/some all/none if/unless with/without true/false yes/not on/off up/down left/right "
    "enable/disable include/exclude allow/deny allow/block accept/reject approve/reject add/remove keep/delete "
    "keep/remove keep/discard keep/drop create/delete start/stop stop/continue abort/continue open/close show/hide "
    "pass/fail succeed/fail success/failure increase/decrease raise/lower ascending/descending highest/lowest "
    "older/newer client/server all/most high/low largest/smallest longest/shortest newest/oldest latest/earliest "
    "new/old public/private local/remote "
    "read/write input/output push/pull upload/download import/export sync/async synchronous/asynchronous "
    "parallel/sequential uppercase/lowercase absolute/relative staging/production internal/external "
    "inside/outside positive/negative multiply/divide required/optional manual/automatic manually/automatically "
    "always/sometimes </> <=/>= </<= >/>= =/!= ==/!= ≤/≥ 前/后 前/後 开/关"
)
# Slashes join the names of one unit.
_UNITS = (
    "ms/millisecond/milliseconds s/sec/second/seconds min/minute/minutes h/hr/hour/hours day/days week/weeks "
    "month/months year/years byte/bytes kb mb gb tb px em rem %/percent line/lines char/chars/character/characters "
    "word/words token/tokens sentence/sentences file/files thousand million billion 秒 分 天"
)
_NEGATING_PREFIXES = ("un", "in", "im", "non", "dis", "de")
_SHORTEST_NEGATED = 4  # letters; "input" is not the opposite of "put"

# The words that mark each strength of a rule.
_HEDGE = re.compile(
    r"\b(?:may|might|could|optionally|consider|ideally|preferably|usually|sometimes|try to)\b"
    r"|\b(?:if|where) possible\b|尽量"
)
_ADVICE = re.compile(r"\b(?:should|avoid|recommended|can)\b(?!'t| not)|建议")
_FIRM = re.compile(r"\b(?:must|always|never|required|forbidden)\b|必须|禁止|严禁")
_PROHIBITION = re.compile(
    r"(?i)\b(?:never|must not|mustn't|forbidden|prohibited)\b"
    r"|(?:^|[.:;,—] )\W{0,8}(?:do not|don't)\b"  # as a command, not as in "if you do not know"
    r"|禁止|严禁|嚴禁|不得|不要|切勿|请勿|してはいけ|しないで|금지|하지 마|하지 않는다"  # Chinese, Japanese, Korean
)


class Strength(IntEnum):
    HEDGE = 0
    ADVICE = 1
    PLAIN = 2
    FIRM = 3


def strength(text: str) -> Strength:
    """Return how firm a rule is, judged by words such as "may", "should" and "must". A hedge outweighs the others."""
    prose = without_code(text).lower()
    if _HEDGE.search(prose):
        return Strength.HEDGE
    if _FIRM.search(prose):
        return Strength.FIRM
    return Strength.ADVICE if _ADVICE.search(prose) else Strength.PLAIN


def prohibits(text: str) -> bool:
    """Return whether the text forbids something."""
    return bool(_PROHIBITION.search(plain(without_code(text))))


def stem(word: str) -> str:
    """Return an English word without its ending, so that "retry", "retries" and "retried" compare equal."""
    if not word.isascii() or not word.isalpha() or word in _CONDITION_WORDS:
        return word
    root = _ENDING.sub("", word)
    if root == NOT and word != NOT:  # "notes" and "noted" are no negations
        return "note"
    return _DOUBLED_LAST_LETTER.sub(r"\1", root)


@lru_cache(maxsize=1 << 15)
def words(text: str) -> tuple[str, ...]:
    """Return the text as a sequence of word stems, without filler such as "the" and "please".

    Synonyms become one word: "never" and "don't" both give "not". A code span or URL is one word, in backticks.
    """
    text = plain(text)
    found: list[str] = []
    position = 0
    for literal in _LITERAL.finditer(text):
        found += _prose_words(text[position : literal.start()])
        found.append(f"`{literal['code'] or literal[0]}`")
        position = literal.end()
    return (*found, *_prose_words(text[position:]))


def essential_words(text: str) -> list[str]:
    """Return the text's `words`, less those that only set its tone."""
    return [word for word in words(text) if not is_tone_word(word)]


def without_negations(stems: Iterable[str]) -> list[str]:
    return [word for word in stems if word != NOT]


def _prose_words(text: str) -> list[str]:
    """Return the word stems of a text that has no code or URL. Synonyms become one word, and "two" becomes "2"."""
    text = text.lower().replace("->", " ")  # an arrow is no "greater than"
    text = _PHRASES.sub(_standard_word, text)
    tokens = [_DIGITS.get(token, token) for token in _TOKEN.findall(text)]
    return [stem(token.replace(",", "")) for token in tokens if token not in _FILLER]  # 1,000 becomes 1000


def _standard_word(phrase: re.Match[str]) -> str:
    """Return the word that replaces a match of _PHRASES, between spaces."""
    return f" {_WORD_BY_GROUP[str(phrase.lastgroup)]} "


_TONE_STEMS = frozenset(map(stem, _TONE_WORDS))
_OPPOSED = {frozenset(map(stem, pair.split("/"))) for pair in _OPPOSITES.split()}
_UNIT_OF = {stem(name): group for group in _UNITS.split() for name in group.split("/")}


def is_tone_word(word: str) -> bool:
    """Return whether the stem only sets the tone, as "carefully" does."""
    return word in _TONE_STEMS


def is_condition_word(word: str) -> bool:
    """Return whether the word opens a condition or an exception, as "unless" does."""
    return word in _CONDITION_WORDS


def is_literal(word: str) -> bool:
    """Return whether the word is a code span or an address, which `words` puts in backticks."""
    return word.startswith("`")


def is_number(word: str) -> bool:
    return word[0].isdigit()


def are_opposites(first: str, second: str) -> bool:
    """Return whether two stems are listed as opposites, or one is the other with a prefix such as "un"."""
    shorter, longer = sorted((first, second), key=len)
    has_prefix = any(longer == prefix + shorter for prefix in _NEGATING_PREFIXES)
    return (has_prefix and len(shorter) >= _SHORTEST_NEGATED) or frozenset((first, second)) in _OPPOSED


def are_different_units(first: str, second: str) -> bool:
    """Return whether two stems name different units, such as seconds and minutes."""
    return first in _UNIT_OF and second in _UNIT_OF and _UNIT_OF[first] != _UNIT_OF[second]


def overlap(first: str, second: str) -> float:
    """Return the share of their words that two texts have in common, from 0 to 1."""
    first_words = set(words(first))
    second_words = set(words(second))
    return len(first_words & second_words) / max(1, len(first_words | second_words))
