"""The patterns that find possible secrets. In each, the group that closes last is the value to test and mask."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from tersely.support.secrets import values


@dataclass(frozen=True)
class Finder:
    """One way in which secrets show."""

    cues: str  # lower-case words, of which a line has to hold one
    pattern: str
    is_secret: Callable[[str, values.Match], bool]  # given the value and its match, which not every test needs
    spans_lines: bool = False  # then a cue anywhere has the whole text searched


# A value between quotes. The closing quote is only looked at, so that it stays.
_QUOTED = (
    r"""\\"(?P<escaped>[^"\\\n]++)(?=\\")"""  # inside a JSON string
    r"""|"(?P<double>(?:[^"\\\n]|\\.)++)(?=")"""
    r"""|'(?P<single>[^'\n]++)(?=')"""
    r"""|`(?P<ticked>[^`\n]++)(?=`)"""
)
# An argument of a command: quoted, or else one word that is no flag.
_ARGUMENT = rf"""(?:{_QUOTED}|(?P<bare>[^\s"'`-][^\s"'`]*+))"""
# A value with no quotes.
_BARE = (
    r"""(?P<bare>(?:[^\s"'`,;&()<>\[\]{}\\]"""  # any character but a space, quote, separator or bracket
    r"""|(?<=\w)[,;&](?=[^\s"'`\\])"""  # or a separator within the value,
    r"(?![\w .-]{1,40}[=:]))++"  # unless it begins the next `name=value`
    r"[(\[]?)"  # a bracket after it shows that it is a call or an index
    r"""(?!["']\w)"""  # it is no prefix of a string, as in f"text"
)
_MARKUP = r"(?:\*\*?|__|`|</\w{1,8}>)?"  # what may close around a name in Markdown or HTML
_ANY_QUOTE = r"""\\?["']?"""  # a quote, an escaped one, or none
_BASE64 = "[A-Za-z0-9+/=]"

# Names that always hold a secret. A pattern captures them as the group `sure`, for its test to read.
_SURE = (
    "pass(?:word|wd|phrase)"
    "|secret(?:[_ -]?key(?:_base)?)?"
    "|(?:api|access|private|account|signing|encryption)[_ -]?key"
    "|(?:api|access|auth|refresh|session|bearer|private)[_ -]?token"
)
# Names that also mean other things, such as a parser's token or a sort key.
_UNSURE = "token|credentials?|key-data|(?<![a-z])(?:key|pass|pwd|auth|sig|signature)"
_NAME_CUES = "pass secret key token credential pwd auth sig"

_SHAPES = (
    # OpenAI, Anthropic and OpenRouter. A digit must follow, unlike in a name such as sk-learn.
    r"sk-(?=[\w-]{0,60}[0-9])(?:(?:proj|ant|or|svcacct|admin)-[\w-]{16,}+|[A-Za-z0-9]{20}[\w-]*+)",
    r"[sr]k_(?:live|test)_\w{16,}+",  # Stripe
    # GitHub, Hugging Face, npm, Groq, Stripe's webhooks, DigitalOcean and Shopify
    r"(?:gh[pousr]|hf|npm|gsk|whsec|dop_v1|shpat)_[A-Za-z0-9]{30,}+",
    r"github_pat_\w{22,}+",
    r"(?:glpat-|pypi-AgE|GOCSPX-|ya29\.|AIza|AGE-SECRET-KEY-)[\w-]{20,}+",  # GitLab, PyPI, three of Google's, and age
    r"(?:xox[abeprs]|xapp)-[0-9][\w-]{10,}+",  # Slack
    r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",  # AWS
    r"SG\.[\w-]{22}\.[\w-]{43}",  # SendGrid
    r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+",  # a JWT
)
_SHAPE_CUES = (
    "sk- k_live k_test ghp_ gho_ ghu_ ghs_ ghr_ hf_ npm_ gsk_ whsec_ dop_v1 shpat_ github_pat glpat- pypi-age gocspx-"
    " ya29. aiza age-secret xox xapp- akia asia sg. eyj"
)

_BY_SHAPE = (
    # A private key, line by line, so that it is found when cut short, numbered or inside a JSON string.
    Finder(
        "key----- block-----",
        rf"(?<!{_BASE64})(?:{_BASE64}{{60,}}+"  # a full line
        rf"|{_BASE64}{{4,}}+(?=(?:\\[nr]|[^A-Za-z]){{1,24}}-----END [A-Z ]{{0,12}}PRIV))",  # or the short last one
        values.is_always_secret,
        spans_lines=True,
    ),
    # A well-known key, at the start of a word or after an escaped line break.
    Finder(_SHAPE_CUES, rf"(?:(?<![\w-])|(?<=\\n))(?:{'|'.join(_SHAPES)})", values.is_always_secret),
)

_IN_REQUESTS = (
    # The path of a webhook.
    Finder(
        "hooks", r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]{20,}+)", values.is_always_secret
    ),
    # ://user:VALUE@host
    Finder(
        "://",
        r"""://[^\s:/@"']{0,200}+:"""
        r"(?!\d{1,5}/)"  # not a port, as in ://host:80/@name
        r"""([^\s/"']{1,512})@""",
        values.is_literal,
    ),
    # ://VALUE@host
    Finder("://", r"://([\w-]{20,200}+)@", values.looks_random),
    # Authorization: Bearer VALUE, as a header or in code
    Finder(
        "authorization",
        rf"(?i)authorization{_ANY_QUOTE}\]?[ \t]{{0,8}}[:=,][ \t]{{0,8}}{_ANY_QUOTE}"
        r"(?:bearer|basic|token) {1,8}"
        r"(?!(?:token|auth[a-z]*|header|scheme)\b)"  # not prose, as in "Authorization: Bearer token"
        r"([\w.~+/=:|-]{3,}+)",
        values.is_literal,
    ),
    # Bearer VALUE, or Authorization: VALUE
    Finder(
        "bearer authorization",
        r"""(?i)(?:bearer|authorization["']?:) {1,8}["']?([\w.~+/=-]{8,}+)""",
        values.looks_random,
    ),
    # Cookie: name=VALUE
    Finder("cookie", r"""(?i)cookie["']?: {0,8}["']?[\w.-]{1,80}+=([^\r\n"']++)""", values.is_literal),
)

_BY_NAME = (
    # DB_PASSWORD=VALUE
    Finder(
        _NAME_CUES,
        rf"(?<![A-Z0-9_])(?P<name>[A-Z0-9_]{{0,80}}(?:{_SURE.upper()}|TOKEN|_KEY|_PASS|_PWD|_PAT))"
        r"=(?!=)"  # no comparison
        rf"{_ARGUMENT}",
        values.is_secret_variable,
    ),
    # --db-password VALUE
    Finder(
        _NAME_CUES,
        r"(?i)(?<![\w-])--"
        r"(?:(?!no-|ask-)[a-z]{1,20}-){0,3}"  # --no-password and --ask-password take no value
        rf"(?:{_SURE}|token|pass)[= ]{_ARGUMENT}",
        values.is_secret_option,
    ),
    # password: VALUE, in a settings file, in code or in Markdown
    Finder(
        _NAME_CUES,
        rf"(?i)(?:(?<!/)(?P<sure>{_SURE})|{_UNSURE})"  # the name, but not that of a file such as /etc/passwd
        rf"""(?:\\?["']\]?)?{_MARKUP}"""  # what closes around it, as in ["password"] or **Password**
        r"(?:: str(?:ing)?(?= =))?"  # a type, as in password: str = "VALUE"
        r"(?P<sign>[ \t]{0,40}+(?::=|=>|=(?!=)|:(?!:)|：)"  # an assignment or a colon, but not == or ::
        rf"(?:{_MARKUP}[ \t]{{1,40}}+)?)"  # the markup may close after it, as in **Password:**
        rf"(?:{_QUOTED}|{_BARE})",
        values.is_secret_field,
    ),
    # {"name": "DB_PASSWORD", "value": "VALUE"}, as Kubernetes, ECS and .NET have it
    Finder(
        "value",
        rf"(?i)\b(?:name|key){_ANY_QUOTE} ?[:=] {{0,8}}{_ANY_QUOTE}"  # the first field
        rf"[\w.:-]{{0,80}}?(?:(?P<sure>{_SURE}|[_.-](?:token|pass|pwd))|{_UNSURE}){_ANY_QUOTE}"  # names a secret
        r",?(?:\s|\\n){1,80}+"
        rf"{_ANY_QUOTE}value{_ANY_QUOTE} ?[:=] {{0,8}}"  # and the second
        rf"""(?:{_QUOTED}|(?P<bare>[^\s"'][^\s]*+))""",  # holds it
        values.is_secret_by_name,
        spans_lines=True,
    ),
    # YAML's `password: |`, with the value on the next line
    Finder(
        "| >",
        rf"(?i)(?:(?P<sure>{_SURE})|{_UNSURE}): [|>][+-]?[ \t]{{0,8}}\r?\n"
        r"[ \t]{1,80}+(?!-----)([^\r\n]++)",  # the line that opens a private key stays
        values.is_secret_by_name,
        spans_lines=True,
    ),
    # | Password | VALUE |, or "the password is VALUE"
    Finder(
        _NAME_CUES,
        rf"""(?i)(?:{_SURE}){_MARKUP}(?: {{0,40}}+\| {{0,40}}+| is:? )[`"']?([^\s|`"']{{4,}}+)""",
        values.is_secret_in_prose,
    ),
    # <password>VALUE</password>
    Finder("</", rf"(?i)(?:{_SURE}|token)>([^<>\n]++)</", values.is_literal),
)

_OTHER_ARGUMENTS = r"[^\n|;&]{0,200}?"  # of the same command
_IN_COMMANDS = (
    # curl -u user:VALUE
    Finder(
        "curl",
        r"""\bcurl\b[^\n|;]{0,300}? (?:-u ?|--user[ =])["']?[^\s:"']{0,100}+:([^\s"']++)""",
        values.is_literal,
    ),
    # mysql -pVALUE
    Finder(
        "mysql mariadb",
        rf"\b(?:mysql|mariadb)[a-z-]{{0,8}} (?:{_OTHER_ARGUMENTS} )?-p{_ARGUMENT}",
        values.is_literal,
    ),
    # sshpass -p VALUE, or docker login -p VALUE
    Finder(
        "sshpass login",
        rf"\b(?:sshpass|(?:docker|podman|az) login{_OTHER_ARGUMENTS}) -p ?{_ARGUMENT}",
        values.is_literal,
    ),
    # redis-cli -a VALUE
    Finder("redis-cli", rf"\bredis-cli{_OTHER_ARGUMENTS} -a {_ARGUMENT}", values.is_literal),
    # machine HOST login USER password VALUE, in .netrc
    Finder(
        "machine default",
        r"\b(?:machine \S{1,200}+|default)(?:\s{1,20}(?:login|account) \S{1,200}+){0,2}\s{1,20}password (\S++)",
        values.is_netrc_password,
        spans_lines=True,
    ),
    # IDENTIFIED BY 'VALUE', in SQL
    Finder(
        "identified password",
        r"(?i)(?:identified by|(?:with|encrypted|login) password) '([^'\n]++)'",
        values.is_literal,
    ),
)

FINDERS = (*_BY_SHAPE, *_IN_REQUESTS, *_BY_NAME, *_IN_COMMANDS)  # in the order in which they are applied
