"""Just enough shell syntax to tell which programs a command line runs. Nothing here runs anything."""

from __future__ import annotations

import re

_TOKEN = re.compile(
    r"""[ \t]++|\\\r?\n|\#[^\n]*+"""
    r"""|(?P<heredoc><<(?!<)-?[ \t]*+\\?["']?(?P<delimiter>[\w.-]++)["']?)"""
    r"""|(?P<redirect>(?:\d|&)?(?:>>?\|?|<<<|<)&?(?!\())"""
    r"""|(?P<operator>&&|\|[|&]?|[;&\n()])"""
    r"""|(?P<word>(?:[^\s;&|()<>'"\\$]++|'[^']*+'|"(?:[^"\\]|\\.)*+"|\\.|\$\((?:[^()]|\([^()]*+\))*+\)|[$'"])++)""",
    re.DOTALL,
)
_KEYWORDS = {"if", "then", "else", "elif", "fi", "do", "done", "while", "until", "!", "{", "}", "esac"}
# Programs that run another one, with those of their options that take a value.
_WRAPPERS = {
    "sudo": "-u -g -C", "doas": "-u", "env": "-u -C", "time": "-f -o", "timeout": "-k -s", "nice": "-n", "nohup": "",
    "stdbuf": "", "exec": "", "xargs": "-n -I -P -d -L", "npx": "-p --package", "bunx": "", "uvx": "--from --with",
    "xvfb-run": "-s", "uv run": "--with --python -p --extra --group --project --directory", "poetry run": "",
    "pipenv run": "", "pdm run": "", "hatch run": "", "pipx run": "", "conda run": "-n -p", "bundle exec": "",
    "pnpm exec": "", "pnpm dlx": "", "npm exec": "", "python -m": "", "coverage run": "",
}  # fmt: skip
_ALIASES = {"gmake": "make", "mvnw": "mvn", "gradlew": "gradle", "py.test": "pytest", "pypy": "python"}
_REMOTE_OPTIONS = {True: "-i -l -o -p -F -J", False: "-e -u -w --env --user --workdir"}  # those that take a value
_MAX_DEPTH = 3


class Simple:
    """One program with its arguments, wrappers peeled."""

    __slots__ = ("piped", "silent", "words")

    def __init__(self, words: list[str], piped: bool, silent: bool) -> None:
        self.words = words
        self.piped = piped  # reads the output of the one before
        self.silent = silent  # its standard output goes to a file

    @property
    def program(self) -> str:
        return self.words[0]


def parse(line: str, depth: int = 0) -> tuple[list[Simple], list[str]]:
    """The simple commands in order, and the text of each statement as it was typed, heredoc included."""
    simples: list[Simple] = []
    statements: list[str] = []
    words: list[str] = []
    heredocs: list[str] = []
    piped = silent = target = False
    position = begun = 0
    line += "\n"
    while match := _TOKEN.search(line, position):
        position, token = match.end(), match[0]
        if match["word"]:
            if not target:
                words.append(token[1:-1] if token[0] in "'\"" and token[-1] == token[0] else token)
            target = False
        elif match["heredoc"]:
            heredocs.append(match["delimiter"])
        elif match["redirect"]:
            target = True
            silent |= token in (">", ">>", "1>", "&>", "&>>")
        elif match["operator"]:
            if token == "\n" and not words and piped:
                continue
            simples += _peel(words, piped, silent, depth)
            words, piped, silent = [], token in ("|", "|&"), False
            if token == "\n":
                position = _past_heredocs(line, position, heredocs)
                statements.append(line[begun:position].strip())
                heredocs, begun = [], position
    return simples, [statement for statement in statements if statement]


def _past_heredocs(line: str, position: int, delimiters: list[str]) -> int:
    for delimiter in delimiters:
        while position < len(line):
            start, position = position, line.index("\n", position) + 1
            if line[start:position].strip() == delimiter:
                break
    return position


def _peel(words: list[str], piped: bool, silent: bool, depth: int) -> list[Simple]:
    at = 0
    while at < len(words):
        name, assigned, _ = words[at].partition("=")
        if words[at] in _KEYWORDS or (assigned and name.isidentifier()):
            at += 1
            continue
        program = _program(words[at])
        pair = f"{program} {words[at + 1]}" if at + 1 < len(words) else ""
        if pair not in _WRAPPERS and program not in _WRAPPERS:
            rest = words[at + 1 :]
            if (
                program in ("bash", "sh", "zsh")
                and rest[1:]
                and re.fullmatch("-[a-z]*c", rest[0])
                and depth < _MAX_DEPTH
            ):
                return parse(rest[1], depth + 1)[0]
            if (remote := _remote(program, rest)) and depth < _MAX_DEPTH:
                return parse(remote[0], depth + 1)[0] if len(remote) == 1 else _peel(remote, piped, silent, depth + 1)
            return [Simple([program, *rest], piped, silent)]
        wrapper = pair if pair in _WRAPPERS else program
        piped = piped and wrapper != "xargs"  # which turns its input into arguments
        at += len(wrapper.split())
        while at < len(words) and (words[at][:1] == "-" or words[at][:1].isdigit()):
            at += 2 if words[at] in _WRAPPERS[wrapper].split() else 1
        if at >= len(words):
            return [Simple([program], piped, silent)]
    return []


def _remote(program: str, words: list[str]) -> list[str]:
    """What `ssh HOST`, `docker exec BOX` and their kin are to run."""
    if program in ("docker", "podman", "kubectl", "docker-compose") and "exec" in words[:4]:
        words = words[words.index("exec") + 1 :]
    elif program != "ssh":
        return []
    if "--" in words[:8] and program != "ssh":
        return words[words.index("--") + 1 :]
    at = 0
    while at < len(words) and words[at][:1] == "-":
        at += 2 if words[at] in _REMOTE_OPTIONS[program == "ssh"].split() else 1
    return words[at + 1 :]


def _program(word: str) -> str:
    name = word.replace("\\", "/").rpartition("/")[2].removesuffix(".exe")
    if (stem := name.rstrip("0123456789.-")) in ("python", "pypy", "pip", "gcc", "g++", "clang", "clang++"):
        name = stem
    return _ALIASES.get(name, name)
