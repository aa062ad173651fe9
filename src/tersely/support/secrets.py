"""Find credentials in text by their shape or by the name that they stand beside.

Time is linear: a pattern either looks a bounded way ahead or consumes what it scans. A pattern is compiled and run only
for lines that hold one of its cue words, so a hook rarely compiles any.
"""

from __future__ import annotations

import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

MASK = "[masked]"

# In every pattern, the group that closes last is the candidate secret.
_QUOTED = r"""\\"(?P<escaped>[^"\\\n]++)(?=\\")|"(?P<double>(?:[^"\\\n]|\\.)++)(?=")|'(?P<single>[^'\n]++)(?=')"""
_ARGUMENT = rf"""(?:{_QUOTED}|(?P<bare>[^\s"'`-][^\s"'`]*+))"""
_BASE64 = "[A-Za-z0-9+/=]"

# Names that always hold a secret, and names that also mean other things (a parser's token, a sort key).
_SURE = (
    "pass(?:word|wd|phrase)|secret(?:[_-]?key(?:_base)?)?|(?:api|access|private|account|signing|encryption)[_-]?key"
    "|(?:api|access|auth|refresh|session|bearer|private)[_-]?token"
)
_UNSURE = "token|credentials?|key-data|(?<![a-z])(?:key|pass|pwd|auth|sig|signature)"
_NAME_CUES = "pass secret key token credential pwd auth sig"

_KEY_CUES, _NETRC_CUE = "key----- block-----", "machine"
_SPAN_LINES = (_KEY_CUES, _NETRC_CUE)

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

# What stands where a secret would: a variable, a template, a blank to fill in, a type, a state, a path, or code.
_STAND_IN = r"""(?ix)
    \$[{(].* | \$[a-z_]+ | \$(?-i:[A-Z_][A-Z0-9_]*)\W* | \$\d | %\w+% | %(?:\(\w+\))?s | \{.*[{}] | <.* | \[masked.*
    | \W+ | x+ | .*(?:\.\.\.|…) | [\s),].* | \+.*\+ | your[\W_].* | (?:~|\.{0,2})/[a-z._-]+(?:/[\w.-]*)*
    | true|false|null|nil|none|undefined|yes|no|on|off|[01]|str|string|bytes|int|bool|boolean|any|text|value|required
    | optional|missing|invalid|unset|empty|hidden|redacted|include|omit|read|write|await|new
"""
_CODE = r"[A-Za-z_](?:[\w.]|::)*+[(\[].*|[*&][a-z_]++|[A-Za-z_]++(?:\.[A-Za-z_]++\d?)+"


def mask(text: str) -> str:
    """The text with each secret replaced by `[masked]`. Names, quotes and line breaks stay where they are."""
    lower = _lower(text)
    for cues, pattern, is_secret in _RULES:
        parts: list[str] = []
        done = 0
        for first, last in _places(cues, lower, whole=cues in _SPAN_LINES):
            for match in re.compile(pattern, re.ASCII).finditer(text, first, last):
                start, end = match.span(match.lastindex or 0)
                if is_secret(text[start:end], match):
                    parts += text[done:start], MASK
                    done = end
        if parts:
            text = "".join(parts) + text[done:]
            lower = _lower(text)
    return text


def has_secret(text: str) -> bool:
    return mask(text) != text


def _lower(text: str) -> bytes:
    return text.encode("ascii", "replace").lower()  # a byte for each character, so positions carry over


def _places(cues: str, lower: bytes, *, whole: bool) -> list[tuple[int, int]]:
    """The lines that hold a cue, or with `whole` the entire text if it holds one."""
    lines = set()
    for cue in cues.encode().split():
        end = 0
        while (at := lower.find(cue, end)) >= 0:
            if whole:
                return [(0, len(lower))]
            end = lower.find(b"\n", at) + 1 or len(lower)
            lines.add((lower.rfind(b"\n", 0, at) + 1, end))
    return sorted(lines)


def _always(value: str, match: re.Match[str]) -> bool:
    return True


def _literal(value: str, match: re.Match[str]) -> bool:
    return not re.fullmatch(_STAND_IN, value)


def _random(value: str, match: re.Match[str]) -> bool:
    """Whether the value looks generated, unlike a word, a number or an identifier."""
    if len(value) < 8 or not re.fullmatch(r"[\w.~+/=%:-]+", value, re.ASCII) or not _literal(value, match):
        return False
    changes = len(re.findall(r"[A-Za-z][0-9]|[0-9][A-Za-z]|[a-z][A-Z](?![a-z]{2})", value))
    return changes >= 3 or (changes > 0 and len(value) >= 12 and value.isalnum() and not value.isalpha())


def _variable(value: str, match: re.Match[str]) -> bool:
    if not _literal(value, match) or (match["bare"] and re.fullmatch(_CODE, value)):
        return False
    return not re.search("(?:SORT|CACHE|PRIMARY|FOREIGN|PARTITION|PUBLIC|GPG|[BE]OS|PAD|UNK)_", match["name"])


def _field(value: str, match: re.Match[str]) -> bool:
    if match["bare"] and re.fullmatch(_CODE, value):
        return False
    if not match["sure"]:
        return _random(value, match)
    if not _literal(value, match):
        return False
    if re.fullmatch(r"[A-Za-z_ :.-]+", value) and re.search("(?i)password|secret|key|token", value):
        # Words about the secret: a label, or the name of the variable that holds it.
        return not (match["bare"] or value.isupper() or " " in value)
    if match["bare"] and re.fullmatch(r"[A-Za-z_]+[.:?]?", value):
        # A lone word may be a variable, a type or prose. It is a value where the line reads like a settings file.
        after = match.string[match.end() : match.end() + 1]
        if match["sign"] == "=":
            return after not in (",", ")")
        return value.isalpha() and value.islower() and len(value) > 5 and after in ("", "\r", "\n")
    return True


def _flag(value: str, match: re.Match[str]) -> bool:
    if match["bare"] and re.fullmatch(r"[A-Z_]+\W*|(?:flag|option|argument|to|is|and|or|for|with|if)\W*", value):
        return False  # a usage line, or a sentence about the flag
    return _literal(value, match)


_RULES: tuple[tuple[str, str, Callable[[str, re.Match[str]], object]], ...] = (
    (  # Line by line, so that a key is found when it is cut short, numbered or inside a JSON string.
        _KEY_CUES,
        rf"(?<!{_BASE64})(?:{_BASE64}{{60,}}+"
        rf"|{_BASE64}{{4,}}+(?=(?:\\[nr]|[^A-Za-z]){{1,24}}-----END [A-Z ]{{0,12}}PRIV))",
        _always,
    ),
    (_SHAPE_CUES, rf"(?:(?<![\w-])|(?<=\\n))(?:{'|'.join(_SHAPES)})", _always),
    ("hooks", r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]{20,}+)", _always),
    ("://", r"""://[^\s:/@"']{0,200}+:(?!\d{1,5}/)([^\s/"']{1,512})@""", _literal),
    ("://", r"://([\w-]{20,200}+)@", _random),
    (
        "authorization",
        r"""(?i)authorization\\?["']?\]?[ \t]{0,8}[:=,][ \t]{0,8}\\?["']?(?:bearer|basic|token) {1,8}"""
        r"(?!(?:token|auth[a-z]*|header|scheme)\b)([\w.~+/=:|-]{3,}+)",
        _literal,
    ),
    ("bearer authorization", r"""(?i)(?:bearer|authorization["']?:) {1,8}["']?([\w.~+/=-]{8,}+)""", _random),
    ("cookie", r"""(?i)cookie["']?: {0,8}["']?[\w.-]{1,80}+=([^\r\n"']++)""", _literal),
    (
        _NAME_CUES,
        rf"(?<![A-Z0-9_])(?P<name>[A-Z0-9_]{{0,80}}(?:{_SURE.upper()}|TOKEN|_KEY|_PASS|_PWD|_PAT))=(?!=){_ARGUMENT}",
        _variable,
    ),
    (_NAME_CUES, rf"(?i)(?<![\w-])--(?:(?!no-|ask-)[a-z]{{1,20}}-){{0,3}}(?:{_SURE}|token|pass)[= ]{_ARGUMENT}", _flag),
    (
        _NAME_CUES,
        rf"""(?i)(?:(?<!/)(?P<sure>{_SURE})|{_UNSURE})(?:\\?["']\]?)?(?:: str(?:ing)?(?= =))?"""
        r"(?P<sign>[ \t]{0,40}+(?::=|=>|=(?!=)|:(?!:))[ \t]{0,40}+)"
        rf"""(?:{_QUOTED}|(?P<bare>[^\s"'`,;&()<>\[\]{{}}\\]++[(\[]?)(?!["']\w))""",
        _field,
    ),
    ("</", rf"(?i)(?:{_SURE}|token)>([^<>\n]++)</", _literal),
    ("curl", r"""\bcurl\b[^\n|;]{0,300}? (?:-u ?|--user[ =])["']?[^\s:"']{0,100}+:([^\s"']++)""", _literal),
    ("mysql mariadb", rf"\b(?:mysql|mariadb)[a-z-]{{0,8}} (?:[^\n|;&]{{0,200}}? )?-p{_ARGUMENT}", _literal),
    ("sshpass login", rf"\b(?:sshpass|(?:docker|podman|az) login[^\n|;&]{{0,200}}?) -p ?{_ARGUMENT}", _literal),
    ("redis-cli", rf"\bredis-cli[^\n|;&]{{0,200}}? -a {_ARGUMENT}", _literal),
    (_NETRC_CUE, r"\bmachine \S{1,200}+\s{1,20}login \S{1,200}+\s{1,20}password (\S++)", _literal),
    ("identified password", r"(?i)(?:identified by|(?:with|encrypted|login) password) '([^'\n]++)'", _literal),
)
