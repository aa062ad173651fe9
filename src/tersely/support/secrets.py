"""Find credentials in text by their shape, by the name that they stand beside, or by their place in a command.

Time is linear: a pattern either looks a bounded way ahead or consumes what it scans, and it runs only on the lines
that hold one of its cue words.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

MASK = "[masked]"
_MIN_PASSWORD_LETTERS = 6  # for a plain word to count as a password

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

_PLACEHOLDER = re.compile(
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
    is_secret: Callable[[str, Match], bool]  # given the candidate and its match, which not every test needs
    spans_lines: bool = False  # then a cue anywhere has the whole text searched


def mask(text: str) -> str:
    """Return the text with each secret replaced by `[masked]`. Names, quotes and line breaks stay where they are."""
    lower = _lower_ascii(text)
    for finder in _FINDERS:
        secrets = _find_secrets(finder, text, lower)
        if secrets:
            text = _with_masks(text, secrets)
            lower = _lower_ascii(text)
    return text


def has_secret(text: str) -> bool:
    """Return whether the text holds anything that `mask` would hide."""
    return mask(text) != text


def _lower_ascii(text: str) -> bytes:
    """Return the text in lower case with one byte for each character, so that positions in both are the same."""
    return text.encode("ascii", "replace").lower()


def _find_secrets(finder: _Finder, text: str, lower: bytes) -> list[range]:
    """Return the position of each secret that `finder` finds, in order. `lower` is the text in lower case."""
    secrets = []
    for region in _regions_to_search(finder, lower):
        for match in re.compile(finder.pattern, re.ASCII).finditer(text, region.start, region.stop):
            start, end = match.span(match.lastindex or 0)  # the candidate is the last group, or else the whole match
            if finder.is_secret(text[start:end], match):
                secrets.append(range(start, end))
    return secrets


def _with_masks(text: str, secrets: list[range]) -> str:
    """Return the text with `[masked]` in place of each of these ranges, which must be in order."""
    parts = []
    copied_to = 0
    for secret in secrets:
        parts.append(text[copied_to : secret.start] + MASK)
        copied_to = secret.stop
    return "".join(parts) + text[copied_to:]


def _regions_to_search(finder: _Finder, lower: bytes) -> list[range]:
    """Return the ranges of the lower-case text in which `finder` may find a secret, in order.

    These are the lines that hold one of its cue words, or the whole text if its pattern spans lines.
    """
    cues = finder.cues.encode().split()
    if finder.spans_lines:
        has_cue = any(cue in lower for cue in cues)
        return [range(len(lower))] if has_cue else []
    lines: set[range] = set()
    for cue in cues:
        lines.update(_lines_with(cue, lower))
    return sorted(lines, key=lambda line: line.start)


def _lines_with(cue: bytes, text: bytes) -> Iterator[range]:
    """Yield the range of positions of each line that contains `cue`."""
    position = text.find(cue)
    while position >= 0:
        start = text.rfind(b"\n", 0, position) + 1
        newline = text.find(b"\n", position)
        end = len(text) if newline < 0 else newline + 1
        yield range(start, end)
        position = text.find(cue, end)


def _is_always_secret(value: str, match: Match) -> bool:
    """Accept every match, for the patterns that match nothing but secrets."""
    return True


def _is_literal(value: str, match: Match) -> bool:
    """Return whether the value is real, and not a placeholder like `$TOKEN`, `<password>` or `xxx`."""
    return not _PLACEHOLDER.fullmatch(value)


def _looks_random(value: str, match: Match) -> bool:
    """Return whether the value looks generated, like `a8Kq2ZxT`, and unlike a word, a number or a name."""
    if not _KEY_CHARACTERS.fullmatch(value) or not _is_literal(value, match):
        return False
    changes = len(_CHANGE_OF_CLASS.findall(value))  # between letters and digits, or to a capital within a word
    is_long_and_mixed = len(value) >= 12 and value.isalnum() and not value.isalpha()
    return changes >= 3 or (changes > 0 and is_long_and_mixed)


def _is_secret_in_prose(value: str, match: Match) -> bool:
    """Return whether the value in a sentence or table is a secret, unlike in "the password is wrong"."""
    is_word = re.fullmatch(r"[A-Za-z_-]+\W*", value)
    return _is_literal(value, match) and not is_word and not _CODE.fullmatch(value)


def _is_code(value: str, match: Match) -> bool:
    """Return whether the value has no quotes and reads as an expression, like `config.key` or `get_key(`."""
    return bool(match["bare"] and _CODE.fullmatch(value))


def _is_secret_variable(value: str, match: Match) -> bool:
    """Return whether the value in `NAME=value` is a secret."""
    return _is_literal(value, match) and not _is_code(value, match) and not _HARMLESS_NAME.search(match["name"])


def _is_secret_by_name(value: str, match: Match) -> bool:
    """Return whether a named value is a secret. Under an ambiguous name like `key`, it has to look random."""
    name_means_secret = bool(match["sure"])  # such as `password`
    return _is_literal(value, match) if name_means_secret else _looks_random(value, match)


def _is_secret_field(value: str, match: Match) -> bool:
    """Return whether the value in `name: value` or `name = value` is a secret."""
    if _is_code(value, match) or not _is_literal(value, match):
        return False
    name_means_secret = bool(match["sure"])  # `password` does, but `key` may mean other things
    if not name_means_secret:
        return _looks_random(value, match)

    is_unquoted = bool(match["bare"])
    is_only_words = re.fullmatch(r"[A-Za-z_ :.-]+", value)
    if is_only_words and re.search("(?i)password|secret|key|token", value):
        # A value that mentions a secret is mostly a variable or a label: db_password, "API_KEY", "Your password".
        is_variable_or_label = is_unquoted or value.isupper() or " " in value
        return not is_variable_or_label

    is_lone_word = is_unquoted and re.fullmatch(r"[A-Za-z_]+[.:?]?", value)
    if is_lone_word:
        return _is_setting_value(value, match)
    return True


def _is_setting_value(word: str, match: Match) -> bool:
    """Return whether an unquoted word is a value as in a settings file, and not a variable, a type or prose."""
    next_character = match.string[match.end() : match.end() + 1]
    if match["sign"] == "=":  # `password=swordfish` is a value, but `connect(password=given)` passes a variable
        is_argument_of_a_call = next_character in (",", ")")
        return not is_argument_of_a_call
    # `password: swordfish` is a value, but `password: SecretStr` and `password: enter it below` are not.
    ends_the_line = next_character in ("", "\r", "\n")
    return ends_the_line and word.isalpha() and word.islower() and len(word) >= _MIN_PASSWORD_LETTERS


def _is_secret_option(value: str, match: Match) -> bool:
    """Return whether the value in `--password value` is a secret."""
    is_unquoted = bool(match["bare"])
    if is_unquoted and _ABOUT_A_FLAG.fullmatch(value):  # as in "--password PASSWORD" or "the --password option"
        return False
    return _is_literal(value, match)


def _is_netrc_password(value: str, match: Match) -> bool:
    """Return whether the value in `machine HOST password value` is a secret. With no `login`, it may be prose."""
    if "login" in match[0]:
        return _is_literal(value, match)
    return _is_secret_in_prose(value, match)


_FINDERS = (
    _Finder(  # A private key, line by line, so that it is found when cut short, numbered or inside a JSON string.
        "key----- block-----",
        rf"(?<!{_BASE64})(?:{_BASE64}{{60,}}+"
        rf"|{_BASE64}{{4,}}+(?=(?:\\[nr]|[^A-Za-z]){{1,24}}-----END [A-Z ]{{0,12}}PRIV))",
        _is_always_secret,
        spans_lines=True,
    ),
    _Finder(_SHAPE_CUES, rf"(?:(?<![\w-])|(?<=\\n))(?:{'|'.join(_SHAPES)})", _is_always_secret),
    _Finder("hooks", r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]{20,}+)", _is_always_secret),
    _Finder("://", r"""://[^\s:/@"']{0,200}+:(?!\d{1,5}/)([^\s/"']{1,512})@""", _is_literal),  # user:password@host
    _Finder("://", r"://([\w-]{20,200}+)@", _looks_random),  # token@host
    _Finder(
        "authorization",
        r"""(?i)authorization\\?["']?\]?[ \t]{0,8}[:=,][ \t]{0,8}\\?["']?(?:bearer|basic|token) {1,8}"""
        r"(?!(?:token|auth[a-z]*|header|scheme)\b)([\w.~+/=:|-]{3,}+)",
        _is_literal,
    ),
    _Finder(
        "bearer authorization", r"""(?i)(?:bearer|authorization["']?:) {1,8}["']?([\w.~+/=-]{8,}+)""", _looks_random
    ),
    _Finder("cookie", r"""(?i)cookie["']?: {0,8}["']?[\w.-]{1,80}+=([^\r\n"']++)""", _is_literal),
    _Finder(  # DB_PASSWORD=value
        _NAME_CUES,
        rf"(?<![A-Z0-9_])(?P<name>[A-Z0-9_]{{0,80}}(?:{_SURE.upper()}|TOKEN|_KEY|_PASS|_PWD|_PAT))=(?!=){_ARGUMENT}",
        _is_secret_variable,
    ),
    _Finder(  # --password value
        _NAME_CUES,
        rf"(?i)(?<![\w-])--(?:(?!no-|ask-)[a-z]{{1,20}}-){{0,3}}(?:{_SURE}|token|pass)[= ]{_ARGUMENT}",
        _is_secret_option,
    ),
    _Finder(  # password: value, in a settings file, in code or in Markdown
        _NAME_CUES,
        rf"""(?i)(?:(?<!/)(?P<sure>{_SURE})|{_UNSURE})(?:\\?["']\]?)?{_MARKUP}(?:: str(?:ing)?(?= =))?"""
        rf"(?P<sign>[ \t]{{0,40}}+(?::=|=>|=(?!=)|:(?!:)|：)(?:{_MARKUP}[ \t]{{1,40}}+)?)(?:{_QUOTED}|{_BARE})",
        _is_secret_field,
    ),
    _Finder(  # the name and the value in two fields: Kubernetes, ECS, a .NET config
        "value",
        rf"""(?i)\b(?:name|key)\\?["']? ?[:=] {{0,8}}\\?["']?[\w.:-]{{0,80}}?"""
        rf"""(?:(?P<sure>{_SURE}|[_.-](?:token|pass|pwd))|{_UNSURE})\\?["']?,?(?:\s|\\n){{1,80}}+"""
        rf"""\\?["']?value\\?["']? ?[:=] {{0,8}}(?:{_QUOTED}|(?P<bare>[^\s"'][^\s]*+))""",
        _is_secret_by_name,
        spans_lines=True,
    ),
    _Finder(  # YAML's block scalar
        "| >",
        rf"(?i)(?:(?P<sure>{_SURE})|{_UNSURE}): [|>][+-]?[ \t]{{0,8}}\r?\n[ \t]{{1,80}}+(?!-----)([^\r\n]++)",
        _is_secret_by_name,
        spans_lines=True,
    ),
    _Finder(  # a row of a table, or a sentence
        _NAME_CUES,
        rf"""(?i)(?:{_SURE}){_MARKUP}(?: {{0,40}}+\| {{0,40}}+| is:? )[`"']?([^\s|`"']{{4,}}+)""",
        _is_secret_in_prose,
    ),
    _Finder("</", rf"(?i)(?:{_SURE}|token)>([^<>\n]++)</", _is_literal),
    _Finder("curl", r"""\bcurl\b[^\n|;]{0,300}? (?:-u ?|--user[ =])["']?[^\s:"']{0,100}+:([^\s"']++)""", _is_literal),
    _Finder("mysql mariadb", rf"\b(?:mysql|mariadb)[a-z-]{{0,8}} (?:[^\n|;&]{{0,200}}? )?-p{_ARGUMENT}", _is_literal),
    _Finder(
        "sshpass login", rf"\b(?:sshpass|(?:docker|podman|az) login[^\n|;&]{{0,200}}?) -p ?{_ARGUMENT}", _is_literal
    ),
    _Finder("redis-cli", rf"\bredis-cli[^\n|;&]{{0,200}}? -a {_ARGUMENT}", _is_literal),
    _Finder(  # .netrc
        "machine default",
        r"\b(?:machine \S{1,200}+|default)(?:\s{1,20}(?:login|account) \S{1,200}+){0,2}\s{1,20}password (\S++)",
        _is_netrc_password,
        spans_lines=True,
    ),
    _Finder(  # SQL
        "identified password", r"(?i)(?:identified by|(?:with|encrypted|login) password) '([^'\n]++)'", _is_literal
    ),
)
