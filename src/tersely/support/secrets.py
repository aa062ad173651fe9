"""Find credentials in text by their shape, by the name that they stand beside, or by their place in a command.

Time is linear: a pattern either looks a bounded way ahead or consumes what it scans, and it runs only on the lines
that hold one of its cue words.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

MASK = "[masked]"

# In every pattern, the group that closes last is the candidate secret.
_QUOTED = (
    r"""\\"(?P<escaped>[^"\\\n]++)(?=\\")"""  # inside a JSON string
    r"""|"(?P<double>(?:[^"\\\n]|\\.)++)(?=")"""
    r"""|'(?P<single>[^'\n]++)(?=')"""
    r"""|`(?P<ticked>[^`\n]++)(?=`)"""
)
_ARGUMENT = rf"""(?:{_QUOTED}|(?P<bare>[^\s"'`-][^\s"'`]*+))"""
# A value with no quotes. It may hold `&`, `;` and the like, but not where they begin the next `name=value`.
_BARE = r"""(?P<bare>(?:[^\s"'`,;&()<>\[\]{}\\]|(?<=\w)[,;&](?=[^\s"'`\\])(?![\w .-]{1,40}[=:]))++[(\[]?)(?!["']\w)"""
_MARKUP = r"(?:\*\*?|__|`|</\w{1,8}>)?"  # what may close around a name in Markdown or HTML
_BASE64 = "[A-Za-z0-9+/=]"

# Names that always hold a secret, and names that also mean other things (a parser's token, a sort key).
_SURE = (
    "pass(?:word|wd|phrase)|secret(?:[_ -]?key(?:_base)?)?|(?:api|access|private|account|signing|encryption)[_ -]?key"
    "|(?:api|access|auth|refresh|session|bearer|private)[_ -]?token"
)
_UNSURE = "token|credentials?|key-data|(?<![a-z])(?:key|pass|pwd|auth|sig|signature)"
_NAME_CUES = "pass secret key token credential pwd auth sig"

_SHAPES = (
    r"sk-(?=[\w-]{0,60}[0-9])(?:(?:proj|ant|or|svcacct|admin)-[\w-]{16,}+|[A-Za-z0-9]{20}[\w-]*+)",
    r"[sr]k_(?:live|test)_\w{16,}+",
    r"(?:gh[pousr]|hf|npm|gsk|whsec|dop_v1|shpat)_[A-Za-z0-9]{30,}+",
    r"github_pat_\w{22,}+",
    r"(?:glpat-|pypi-AgE|GOCSPX-|ya29\.|AIza|AGE-SECRET-KEY-)[\w-]{20,}+",
    r"(?:xox[abeprs]|xapp)-[0-9][\w-]{10,}+",
    r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"SG\.[\w-]{22}\.[\w-]{43}",
    r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+",
)
_SHAPE_CUES = (
    "sk- k_live k_test ghp_ gho_ ghu_ ghs_ ghr_ hf_ npm_ gsk_ whsec_ dop_v1 shpat_ github_pat glpat- pypi-age gocspx-"
    " ya29. aiza age-secret xox xapp- akia asia sg. eyj"
)

_STAND_IN = re.compile(
    r"""(?ix)
    \$[{(].* | \$(?-i:[A-Z_][A-Z0-9_]*)\W* | \$\d | %\w+% | \$env:\w+           # a variable
    | \$(?:[a-z_]*(?:pass|pwd|secret|token|key|cred|auth|hash)[a-z_]*|this\W.*)  # in lower case, by its name
    | %(?:\(\w+\))?s | \{.*[{}] | \+.*\+                                        # a template
    | <.* | \[masked.* | \W+ | x+ | .*(?:\.\.\.|…) | your[\W_].* | [\s),].*     # a blank to fill in
    | (?:~|\.{0,2})/[a-z._-]+(?:/[\w.-]*)*                                      # a path
    | str|string|bytes|int|bool|boolean|any|text|value|await|new                # a type or a keyword
    | true|false|null|nil|none|undefined|yes|no|on|off|[01]                     # a state
    | required|optional|missing|invalid|unset|empty|hidden|redacted|include|omit|read|write
    """
)
_CODE = re.compile(
    r"""(?x) \$?[A-Za-z_](?:[\w.]|::)*+[(\[].*     # a call or an index
    | [*&][a-z_]++                                 # a pointer
    | [A-Za-z_]++(?:\.[A-Za-z_]++\d?)+             # an attribute
    """
)
_KEY_CHARACTERS = re.compile(r"[\w.~+/=%:&$#@!^*-]{8,}", re.ASCII)
# A letter beside a digit, or a capital that starts no word.
_CHANGE_OF_CLASS = re.compile(r"[A-Za-z][0-9]|[0-9][A-Za-z]|[a-z][A-Z](?![a-z]{2})")
_HARMLESS_NAME = re.compile("(?:SORT|CACHE|PRIMARY|FOREIGN|PARTITION|PUBLIC|GPG|[BE]OS|PAD|UNK)_")
# What follows a flag in a usage line, or in a sentence about it.
_ABOUT_A_FLAG = re.compile(r"[A-Z_]+\W*|(?:flag|option|argument|to|is|and|or|for|with|if)\W*")

Match = re.Match[str]


@dataclass(frozen=True)
class _Finder:
    """One way in which secrets show."""

    cues: str  # lower-case words, of which a line has to hold one
    pattern: str
    is_secret: Callable[[str, Match], bool]
    spans_lines: bool = False  # then a cue anywhere has the whole text searched


def mask(text: str) -> str:
    """The text with each secret replaced by `[masked]`. Names, quotes and line breaks stay where they are."""
    lower = _lower(text)
    for finder in _FINDERS:
        secrets = _find(finder, text, lower)
        if secrets:
            text = _masked(text, secrets)
            lower = _lower(text)
    return text


def has_secret(text: str) -> bool:
    return mask(text) != text


def _lower(text: str) -> bytes:
    return text.encode("ascii", "replace").lower()  # a byte for each character, so positions carry over


def _find(finder: _Finder, text: str, lower: bytes) -> list[range]:
    """Where the secrets of one kind stand in the text, in order."""
    secrets = []
    for region in _regions(finder, lower):
        for match in re.compile(finder.pattern, re.ASCII).finditer(text, region.start, region.stop):
            start, end = match.span(match.lastindex or 0)
            if finder.is_secret(text[start:end], match):
                secrets.append(range(start, end))
    return secrets


def _masked(text: str, secrets: list[range]) -> str:
    """The text with the mask in each of these places."""
    parts = []
    copied_to = 0
    for secret in secrets:
        parts.append(text[copied_to : secret.start] + MASK)
        copied_to = secret.stop
    return "".join(parts) + text[copied_to:]


def _regions(finder: _Finder, lower: bytes) -> list[range]:
    """The parts of the text that are worth searching, in order."""
    cues = finder.cues.encode().split()
    if finder.spans_lines:
        has_cue = any(cue in lower for cue in cues)
        return [range(len(lower))] if has_cue else []
    lines: set[range] = set()
    for cue in cues:
        lines.update(_lines_with(cue, lower))
    return sorted(lines, key=lambda line: line.start)


def _lines_with(cue: bytes, text: bytes) -> Iterator[range]:
    """Where each line that holds the cue stands."""
    position = text.find(cue)
    while position >= 0:
        start = text.rfind(b"\n", 0, position) + 1
        newline = text.find(b"\n", position)
        end = len(text) if newline < 0 else newline + 1
        yield range(start, end)
        position = text.find(cue, end)


def _always(value: str, match: Match) -> bool:
    return True


def _literal(value: str, match: Match) -> bool:
    """Whether the value is the thing itself, and doesn't only stand in for it."""
    return not _STAND_IN.fullmatch(value)


def _random(value: str, match: Match) -> bool:
    """Whether the value looks generated, unlike a word, a number or an identifier."""
    if not _KEY_CHARACTERS.fullmatch(value) or not _literal(value, match):
        return False
    changes = len(_CHANGE_OF_CLASS.findall(value))
    is_long_and_mixed = len(value) >= 12 and value.isalnum() and not value.isalpha()
    return changes >= 3 or (changes > 0 and is_long_and_mixed)


def _no_word(value: str, match: Match) -> bool:
    """Whether a value in prose or a table is a secret. There, a plain word after a secret's name is about it."""
    is_word = re.fullmatch(r"[A-Za-z_-]+\W*", value)
    return _literal(value, match) and not is_word and not _CODE.fullmatch(value)


def _is_code(value: str, match: Match) -> bool:
    """Whether the value has no quotes and reads as an expression."""
    return bool(match["bare"] and _CODE.fullmatch(value))


def _variable(value: str, match: Match) -> bool:
    """Whether the value in `NAME=value` is a secret."""
    return _literal(value, match) and not _is_code(value, match) and not _HARMLESS_NAME.search(match["name"])


def _named(value: str, match: Match) -> bool:
    """Whether the value is a secret: any literal under a sure name, and only a random one under an unsure name."""
    return _literal(value, match) if match["sure"] else _random(value, match)


def _field(value: str, match: Match) -> bool:
    """Whether the value in `name: value` or `name = value` is a secret."""
    if _is_code(value, match):
        return False
    if not match["sure"] or not _literal(value, match):
        return _random(value, match)

    is_words = re.fullmatch(r"[A-Za-z_ :.-]+", value)
    if is_words and re.search("(?i)password|secret|key|token", value):
        is_label_or_variable = match["bare"] or value.isupper() or " " in value
        return not is_label_or_variable

    is_lone_word = match["bare"] and re.fullmatch(r"[A-Za-z_]+[.:?]?", value)
    if is_lone_word:
        return _is_setting(value, match)
    return True


def _is_setting(word: str, match: Match) -> bool:
    """Whether a lone word is a value, as in a settings file, and not a variable, a type or prose."""
    next_character = match.string[match.end() : match.end() + 1]
    if match["sign"] == "=":
        is_argument_of_a_call = next_character in (",", ")")
        return not is_argument_of_a_call
    ends_the_line = next_character in ("", "\r", "\n")
    return ends_the_line and word.isalpha() and word.islower() and len(word) > 5


def _flag(value: str, match: Match) -> bool:
    """Whether the value in `--name value` is a secret."""
    if match["bare"] and _ABOUT_A_FLAG.fullmatch(value):
        return False
    return _literal(value, match)


_FINDERS = (
    _Finder(  # A private key, line by line, so that it is found when cut short, numbered or inside a JSON string.
        "key----- block-----",
        rf"(?<!{_BASE64})(?:{_BASE64}{{60,}}+"
        rf"|{_BASE64}{{4,}}+(?=(?:\\[nr]|[^A-Za-z]){{1,24}}-----END [A-Z ]{{0,12}}PRIV))",
        _always,
        spans_lines=True,
    ),
    _Finder(_SHAPE_CUES, rf"(?:(?<![\w-])|(?<=\\n))(?:{'|'.join(_SHAPES)})", _always),
    _Finder("hooks", r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]{20,}+)", _always),
    _Finder("://", r"""://[^\s:/@"']{0,200}+:(?!\d{1,5}/)([^\s/"']{1,512})@""", _literal),  # user:password@host
    _Finder("://", r"://([\w-]{20,200}+)@", _random),  # token@host
    _Finder(
        "authorization",
        r"""(?i)authorization\\?["']?\]?[ \t]{0,8}[:=,][ \t]{0,8}\\?["']?(?:bearer|basic|token) {1,8}"""
        r"(?!(?:token|auth[a-z]*|header|scheme)\b)([\w.~+/=:|-]{3,}+)",
        _literal,
    ),
    _Finder("bearer authorization", r"""(?i)(?:bearer|authorization["']?:) {1,8}["']?([\w.~+/=-]{8,}+)""", _random),
    _Finder("cookie", r"""(?i)cookie["']?: {0,8}["']?[\w.-]{1,80}+=([^\r\n"']++)""", _literal),
    _Finder(  # DB_PASSWORD=value
        _NAME_CUES,
        rf"(?<![A-Z0-9_])(?P<name>[A-Z0-9_]{{0,80}}(?:{_SURE.upper()}|TOKEN|_KEY|_PASS|_PWD|_PAT))=(?!=){_ARGUMENT}",
        _variable,
    ),
    _Finder(  # --password value
        _NAME_CUES,
        rf"(?i)(?<![\w-])--(?:(?!no-|ask-)[a-z]{{1,20}}-){{0,3}}(?:{_SURE}|token|pass)[= ]{_ARGUMENT}",
        _flag,
    ),
    _Finder(  # password: value, in a settings file, in code or in Markdown
        _NAME_CUES,
        rf"""(?i)(?:(?<!/)(?P<sure>{_SURE})|{_UNSURE})(?:\\?["']\]?)?{_MARKUP}(?:: str(?:ing)?(?= =))?"""
        rf"(?P<sign>[ \t]{{0,40}}+(?::=|=>|=(?!=)|:(?!:)|：)(?:{_MARKUP}[ \t]{{1,40}}+)?)(?:{_QUOTED}|{_BARE})",
        _field,
    ),
    _Finder(  # the name and the value in two fields: Kubernetes, ECS, a .NET config
        "value",
        rf"""(?i)\b(?:name|key)\\?["']? ?[:=] {{0,8}}\\?["']?[\w.:-]{{0,80}}?"""
        rf"""(?:(?P<sure>{_SURE}|[_.-](?:token|pass|pwd))|{_UNSURE})\\?["']?,?(?:\s|\\n){{1,80}}+"""
        rf"""\\?["']?value\\?["']? ?[:=] {{0,8}}(?:{_QUOTED}|(?P<bare>[^\s"'][^\s]*+))""",
        _named,
        spans_lines=True,
    ),
    _Finder(  # YAML's block scalar
        "| >",
        rf"(?i)(?:(?P<sure>{_SURE})|{_UNSURE}): [|>][+-]?[ \t]{{0,8}}\r?\n[ \t]{{1,80}}+(?!-----)([^\r\n]++)",
        _named,
        spans_lines=True,
    ),
    _Finder(  # a row of a table, or a sentence
        _NAME_CUES,
        rf"""(?i)(?:{_SURE}){_MARKUP}(?: {{0,40}}+\| {{0,40}}+| is:? )[`"']?([^\s|`"']{{4,}}+)""",
        _no_word,
    ),
    _Finder("</", rf"(?i)(?:{_SURE}|token)>([^<>\n]++)</", _literal),
    _Finder("curl", r"""\bcurl\b[^\n|;]{0,300}? (?:-u ?|--user[ =])["']?[^\s:"']{0,100}+:([^\s"']++)""", _literal),
    _Finder("mysql mariadb", rf"\b(?:mysql|mariadb)[a-z-]{{0,8}} (?:[^\n|;&]{{0,200}}? )?-p{_ARGUMENT}", _literal),
    _Finder("sshpass login", rf"\b(?:sshpass|(?:docker|podman|az) login[^\n|;&]{{0,200}}?) -p ?{_ARGUMENT}", _literal),
    _Finder("redis-cli", rf"\bredis-cli[^\n|;&]{{0,200}}? -a {_ARGUMENT}", _literal),
    _Finder(  # .netrc
        "machine default",
        r"\b(?:machine \S{1,200}+|default)(?:\s{1,20}(?:login|account) \S{1,200}+){0,2}\s{1,20}password (\S++)",
        lambda value, match: _literal(value, match) and ("login" in match[0] or _no_word(value, match)),
        spans_lines=True,
    ),
    _Finder(  # SQL
        "identified password", r"(?i)(?:identified by|(?:with|encrypted|login) password) '([^'\n]++)'", _literal
    ),
)
