"""Just enough shell syntax to tell which programs a command line runs. Nothing here runs anything."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace

_TOKEN = re.compile(
    r"""
      [ \t]++ | \\\r?\n | \#[^\n]*+                          # spacing, a continued line, a comment
    | (?P<heredoc> <<(?!<)-?[ \t]*+\\?["']? (?P<delimiter>[\w.-]++) ["']? )
    | (?P<redirect> (?:\d|&)? (?:>>?\|?|<<<|<) &? (?!\() )
    | (?P<operator> && | \|[|&]? | [;&\n()] )
    | (?P<word> (?: [^\s;&|()<>'"\\$]++
                  | '[^']*+' | "(?:[^"\\]|\\.)*+" | \\.      # quoted text
                  | \$\( (?:[^()]|\([^()]*+\))*+ \)          # a substitution, with one more inside it
                  | [$'"]                                    # a variable's sign, or a quote that never closes
                )++ )
    """,
    re.DOTALL | re.VERBOSE,
)
_KEYWORDS = {"if", "then", "else", "elif", "fi", "do", "done", "while", "until", "!", "{", "}", "esac"}
_TO_A_FILE = (">", ">>", "1>", "&>", "&>>")
# Programs that run another one, with those of their options that take a value.
_WRAPPERS = {
    "sudo": "-u -g -C", "doas": "-u", "env": "-u -C", "time": "-f -o", "timeout": "-k -s", "nice": "-n", "nohup": "",
    "stdbuf": "", "exec": "", "xargs": "-n -I -P -d -L", "npx": "-p --package", "bunx": "", "uvx": "--from --with",
    "xvfb-run": "-s", "uv run": "--with --python -p --extra --group --project --directory", "poetry run": "",
    "pipenv run": "", "pdm run": "", "hatch run": "", "pipx run": "", "conda run": "-n -p", "bundle exec": "",
    "pnpm exec": "", "pnpm dlx": "", "npm exec": "", "python -m": "", "coverage run": "",
}  # fmt: skip
_ALIASES = {"gmake": "make", "mvnw": "mvn", "gradlew": "gradle", "py.test": "pytest", "pypy": "python"}
_VERSIONED = ("python", "pypy", "pip", "gcc", "g++", "clang", "clang++")  # as in python3.12 or gcc-13
_SSH_VALUED = ("-i", "-l", "-o", "-p", "-F", "-J")
_EXEC_VALUED = ("-e", "-u", "-w", "--env", "--user", "--workdir")
_MAX_DEPTH = 3


@dataclass(frozen=True)
class Simple:
    """One program with its arguments, without the wrappers that start it."""

    words: list[str]
    follows: bool = False  # it stands after a pipe
    piped: bool = False  # and reads that pipe as text, which under xargs it does not
    silent: bool = False  # its standard output goes to a file

    @property
    def program(self) -> str:
        return self.words[0]

    @property
    def arguments(self) -> list[str]:
        return self.words[1:]

    @property
    def flags(self) -> str:
        """The letters of its short options."""
        options = [word[1:] for word in self.arguments if word.startswith("-")]
        return "".join(option for option in options if option.rstrip("0123456789").isalpha())


@dataclass
class Script:
    """A parsed command line."""

    simples: list[Simple] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)  # each as it was typed, with its heredocs
    in_order: bool = True  # no loop or background job, so the parts print one after the other


def parse(line: str, depth: int = 0) -> Script:
    """Split a command line into its simple commands and its statements."""
    script = Script()
    current = Simple([])
    heredocs: list[str] = []
    after_redirect = False
    position = 0
    statement_start = 0
    line += "\n"
    while match := _TOKEN.search(line, position):
        position = match.end()
        token = match[0]
        if match["word"]:
            if not after_redirect:
                current.words.append(_unquoted(token))
            after_redirect = False
        elif match["heredoc"]:
            heredocs.append(match["delimiter"])
        elif match["redirect"]:
            after_redirect = True
            if token in _TO_A_FILE:
                current = replace(current, silent=True)
        elif match["operator"]:
            if token == "\n" and current.follows and not current.words:
                continue  # the pipe goes on in the next line
            inner = _unwrap(current, depth)
            script.simples += inner.simples
            if token == "&" or current.words[:1] == ["do"] or not inner.in_order:
                script.in_order = False
            is_pipe = token in ("|", "|&")
            current = Simple([], follows=is_pipe, piped=is_pipe)
            if token == "\n":
                position = _past_heredocs(line, position, heredocs)
                if statement := line[statement_start:position].strip():
                    script.statements.append(statement)
                heredocs = []
                statement_start = position
    return script


def _unquoted(word: str) -> str:
    return word[1:-1] if word[0] in "'\"" and word[-1] == word[0] else word


def _past_heredocs(line: str, position: int, delimiters: list[str]) -> int:
    for delimiter in delimiters:
        while position < len(line):
            start = position
            position = line.index("\n", position) + 1
            if line[start:position].strip() == delimiter:
                break
    return position


def _unwrap(simple: Simple, depth: int) -> Script:
    """What really runs, behind keywords, assignments and wrappers such as `sudo`."""
    words = simple.words
    at = 0
    while at < len(words):
        name, assigned, _ = words[at].partition("=")
        if words[at] in _KEYWORDS or (assigned and name.isidentifier()):
            at += 1
            continue
        program = _program(words[at])
        pair = " ".join([program, *words[at + 1 : at + 2]])
        wrapper = pair if pair in _WRAPPERS else program
        if wrapper not in _WRAPPERS:
            return _look_inside(replace(simple, words=[program, *words[at + 1 :]]), depth)
        if wrapper == "xargs":
            simple = replace(simple, piped=False)
        if wrapper == "python -m" and words[at + 2 : at + 3] == ["build"]:
            return Script([replace(simple, words=["pyproject-build", *words[at + 3 :]])])
        at += len(wrapper.split())
        while at < len(words) and (words[at].startswith("-") or words[at][:1].isdigit()):
            at += 2 if words[at] in _WRAPPERS[wrapper].split() else 1
        if at >= len(words):
            return Script([replace(simple, words=[program])])
    return Script()


def _look_inside(simple: Simple, depth: int) -> Script:
    """The command that a shell, `ssh` or a container is given, or else the simple command itself."""
    inner = _handed_over(simple) if depth < _MAX_DEPTH else []
    if len(inner) == 1:
        return parse(inner[0], depth + 1)
    if inner:
        return _unwrap(replace(simple, words=inner), depth + 1)
    return Script([simple])


def _handed_over(simple: Simple) -> list[str]:
    words = simple.arguments
    if simple.program in ("bash", "sh", "zsh") and words and re.fullmatch("-[a-z]*c", words[0]):
        return words[1:2]
    if simple.program in ("pwsh", "powershell"):
        starts = [n for n, word in enumerate(words) if word.lower() in ("-c", "-command")]
        return words[starts[0] + 1 :] if starts else []
    if simple.program == "ssh":
        return _past_target(words, _SSH_VALUED)
    if simple.program in ("docker", "podman", "kubectl", "docker-compose") and "exec" in words[:4]:
        words = words[words.index("exec") + 1 :]
        return words[words.index("--") + 1 :] if "--" in words[:8] else _past_target(words, _EXEC_VALUED)
    return []


def _past_target(words: list[str], valued: tuple[str, ...]) -> list[str]:
    """The words after the options and the name of a machine or container."""
    at = 0
    while at < len(words) and words[at].startswith("-"):
        at += 2 if words[at] in valued else 1
    return words[at + 1 :]


def _program(word: str) -> str:
    name = word.replace("\\", "/").rpartition("/")[2].removesuffix(".exe")
    stem = name.rstrip("0123456789.-")
    if stem in _VERSIONED:
        name = stem
    return _ALIASES.get(name, name)
