"""The patterns that find possible secrets."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from tersely.support.secrets.values import (
    Match,
    is_always_secret,
    is_literal,
    is_netrc_password,
    is_secret_by_name,
    is_secret_field,
    is_secret_in_prose,
    is_secret_option,
    is_secret_variable,
    looks_random,
)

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


@dataclass(frozen=True)
class Finder:
    """One way in which secrets show."""

    cues: str  # lower-case words, of which a line has to hold one
    pattern: str
    is_secret: Callable[[str, Match], bool]  # given the candidate and its match, which not every test needs
    spans_lines: bool = False  # then a cue anywhere has the whole text searched


FINDERS = (
    Finder(  # A private key, line by line, so that it is found when cut short, numbered or inside a JSON string.
        "key----- block-----",
        rf"(?<!{_BASE64})(?:{_BASE64}{{60,}}+"
        rf"|{_BASE64}{{4,}}+(?=(?:\\[nr]|[^A-Za-z]){{1,24}}-----END [A-Z ]{{0,12}}PRIV))",
        is_always_secret,
        spans_lines=True,
    ),
    Finder(_SHAPE_CUES, rf"(?:(?<![\w-])|(?<=\\n))(?:{'|'.join(_SHAPES)})", is_always_secret),
    Finder("hooks", r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]{20,}+)", is_always_secret),
    Finder("://", r"""://[^\s:/@"']{0,200}+:(?!\d{1,5}/)([^\s/"']{1,512})@""", is_literal),  # user:password@host
    Finder("://", r"://([\w-]{20,200}+)@", looks_random),  # token@host
    Finder(
        "authorization",
        r"""(?i)authorization\\?["']?\]?[ \t]{0,8}[:=,][ \t]{0,8}\\?["']?(?:bearer|basic|token) {1,8}"""
        r"(?!(?:token|auth[a-z]*|header|scheme)\b)([\w.~+/=:|-]{3,}+)",
        is_literal,
    ),
    Finder("bearer authorization", r"""(?i)(?:bearer|authorization["']?:) {1,8}["']?([\w.~+/=-]{8,}+)""", looks_random),
    Finder("cookie", r"""(?i)cookie["']?: {0,8}["']?[\w.-]{1,80}+=([^\r\n"']++)""", is_literal),
    Finder(  # DB_PASSWORD=value
        _NAME_CUES,
        rf"(?<![A-Z0-9_])(?P<name>[A-Z0-9_]{{0,80}}(?:{_SURE.upper()}|TOKEN|_KEY|_PASS|_PWD|_PAT))=(?!=){_ARGUMENT}",
        is_secret_variable,
    ),
    Finder(  # --password value
        _NAME_CUES,
        rf"(?i)(?<![\w-])--(?:(?!no-|ask-)[a-z]{{1,20}}-){{0,3}}(?:{_SURE}|token|pass)[= ]{_ARGUMENT}",
        is_secret_option,
    ),
    Finder(  # password: value, in a settings file, in code or in Markdown
        _NAME_CUES,
        rf"""(?i)(?:(?<!/)(?P<sure>{_SURE})|{_UNSURE})(?:\\?["']\]?)?{_MARKUP}(?:: str(?:ing)?(?= =))?"""
        rf"(?P<sign>[ \t]{{0,40}}+(?::=|=>|=(?!=)|:(?!:)|：)(?:{_MARKUP}[ \t]{{1,40}}+)?)(?:{_QUOTED}|{_BARE})",
        is_secret_field,
    ),
    Finder(  # the name and the value in two fields: Kubernetes, ECS, a .NET config
        "value",
        rf"""(?i)\b(?:name|key)\\?["']? ?[:=] {{0,8}}\\?["']?[\w.:-]{{0,80}}?"""
        rf"""(?:(?P<sure>{_SURE}|[_.-](?:token|pass|pwd))|{_UNSURE})\\?["']?,?(?:\s|\\n){{1,80}}+"""
        rf"""\\?["']?value\\?["']? ?[:=] {{0,8}}(?:{_QUOTED}|(?P<bare>[^\s"'][^\s]*+))""",
        is_secret_by_name,
        spans_lines=True,
    ),
    Finder(  # YAML's block scalar
        "| >",
        rf"(?i)(?:(?P<sure>{_SURE})|{_UNSURE}): [|>][+-]?[ \t]{{0,8}}\r?\n[ \t]{{1,80}}+(?!-----)([^\r\n]++)",
        is_secret_by_name,
        spans_lines=True,
    ),
    Finder(  # a row of a table, or a sentence
        _NAME_CUES,
        rf"""(?i)(?:{_SURE}){_MARKUP}(?: {{0,40}}+\| {{0,40}}+| is:? )[`"']?([^\s|`"']{{4,}}+)""",
        is_secret_in_prose,
    ),
    Finder("</", rf"(?i)(?:{_SURE}|token)>([^<>\n]++)</", is_literal),
    Finder("curl", r"""\bcurl\b[^\n|;]{0,300}? (?:-u ?|--user[ =])["']?[^\s:"']{0,100}+:([^\s"']++)""", is_literal),
    Finder("mysql mariadb", rf"\b(?:mysql|mariadb)[a-z-]{{0,8}} (?:[^\n|;&]{{0,200}}? )?-p{_ARGUMENT}", is_literal),
    Finder("sshpass login", rf"\b(?:sshpass|(?:docker|podman|az) login[^\n|;&]{{0,200}}?) -p ?{_ARGUMENT}", is_literal),
    Finder("redis-cli", rf"\bredis-cli[^\n|;&]{{0,200}}? -a {_ARGUMENT}", is_literal),
    Finder(  # .netrc
        "machine default",
        r"\b(?:machine \S{1,200}+|default)(?:\s{1,20}(?:login|account) \S{1,200}+){0,2}\s{1,20}password (\S++)",
        is_netrc_password,
        spans_lines=True,
    ),
    Finder(  # SQL
        "identified password", r"(?i)(?:identified by|(?:with|encrypted|login) password) '([^'\n]++)'", is_literal
    ),
)
