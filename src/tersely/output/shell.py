"""Just enough shell syntax to tell which programs a command line runs. Nothing here runs anything."""

from __future__ import annotations

import re
from collections import deque
from dataclasses import dataclass, field, replace
from itertools import dropwhile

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
_TAKES_COMMAND = re.compile("-[a-z]*c")  # a shell's options, such as -lc
_CONTAINER_TOOLS = ("docker", "podman", "kubectl", "docker-compose")
_EXEC_WITHIN = 4  # words after such a tool's name
_DASHES_WITHIN = 8  # words after `exec`; a later `--` belongs to the command itself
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
        """The program's usual name, without its folder or version."""
        return self.words[0]

    @property
    def arguments(self) -> list[str]:
        """The words after the program."""
        return self.words[1:]

    @property
    def first_argument(self) -> str:
        """The word after the program, or "" if there is none."""
        return self.words[1] if len(self.words) > 1 else ""

    @property
    def flags(self) -> str:
        """The letters of its short options."""
        options = [word[1:] for word in self.arguments if word.startswith("-")]
        return "".join(option for option in options if option.rstrip("0123456789").isalpha())

    def has_any_flag(self, letters: str) -> bool:
        """Whether one of these letters is among its short options."""
        return not set(letters).isdisjoint(self.flags)


@dataclass
class Script:
    """A parsed command line."""

    simples: list[Simple] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)  # each as it was typed, with its heredocs
    in_order: bool = True  # no loop or background job, so the parts print one after the other


def parse(line: str, depth: int = 0) -> Script:
    """Split a command line into its simple commands and its statements. `depth` counts the shells around it."""
    return _Parser(line + "\n", depth).parse()


class _Parser:
    def __init__(self, text: str, depth: int) -> None:
        self._text = text
        self._depth = depth
        self._script = Script()
        self._position = 0
        self._statement_start = 0
        self._current = Simple([])  # the command whose words are being read
        self._heredocs: list[str] = []  # the delimiters of those that begin on the next line
        self._after_redirect = False

    def parse(self) -> Script:
        """Read the text token by token. Spacing and comments are passed over."""
        while token := _TOKEN.search(self._text, self._position):
            self._position = token.end()
            if token["word"]:
                self._take_word(token[0])
            elif token["heredoc"]:
                self._heredocs.append(token["delimiter"])
            elif token["redirect"]:
                self._take_redirect(token[0])
            elif token["operator"]:
                self._take_operator(token[0])
        return self._script

    def _take_word(self, word: str) -> None:
        """Add a word to the current command, unless it is the target of a redirection."""
        if not self._after_redirect:
            self._current.words.append(_unquoted(word))
        self._after_redirect = False

    def _take_redirect(self, sign: str) -> None:
        """Note that a target follows, and whether the command's standard output goes there."""
        self._after_redirect = True
        if sign in _TO_A_FILE:
            self._current = replace(self._current, silent=True)

    def _take_operator(self, operator: str) -> None:
        """End the current command, and at the end of a line its statement too."""
        ended = self._current
        pipe_goes_on_below = operator == "\n" and ended.follows and not ended.words
        if pipe_goes_on_below:
            return
        inner = _unwrap(ended, self._depth)
        self._script.simples += inner.simples
        is_loop_body = ended.words[:1] == ["do"]
        if operator == "&" or is_loop_body or not inner.in_order:
            self._script.in_order = False
        is_pipe = operator in ("|", "|&")
        self._current = Simple([], follows=is_pipe, piped=is_pipe)
        if operator == "\n":
            self._end_statement()

    def _end_statement(self) -> None:
        """Record the statement that has just ended, with the heredocs below it."""
        for delimiter in self._heredocs:
            self._skip_past(delimiter)
        self._heredocs = []
        statement = self._text[self._statement_start : self._position].strip()
        if statement:
            self._script.statements.append(statement)
        self._statement_start = self._position

    def _skip_past(self, delimiter: str) -> None:
        """Move past the line that closes a heredoc, or to the end if none does."""
        while self._position < len(self._text):
            line_start = self._position
            self._position = self._text.index("\n", line_start) + 1
            if self._text[line_start : self._position].strip() == delimiter:
                return


def _unquoted(word: str) -> str:
    """The word without the pair of quotes around it, if it has one."""
    is_quoted = word[0] in "'\"" and word[-1] == word[0]
    return word[1:-1] if is_quoted else word


def _unwrap(simple: Simple, depth: int) -> Script:
    """What really runs, behind keywords, assignments and wrappers such as `sudo`."""
    words = deque(simple.words)
    while words:
        word = words.popleft()
        if word in _KEYWORDS or _is_assignment(word):
            continue
        program = _program(word)
        has_two_word_name = bool(words) and f"{program} {words[0]}" in _WRAPPERS  # as `uv run` has
        wrapper = f"{program} {words.popleft()}" if has_two_word_name else program
        if wrapper not in _WRAPPERS:
            return _look_inside(replace(simple, words=[program, *words]), depth)
        if wrapper == "xargs":
            simple = replace(simple, piped=False)
        if wrapper == "python -m" and words and words[0] == "build":  # as a program's name, `build` says too little
            words[0] = "pyproject-build"
        _take_off_options(words, valued=_WRAPPERS[wrapper].split())
        if not words:  # the wrapper runs alone, as `env` may
            return Script([replace(simple, words=[program])])
    return Script()


def _is_assignment(word: str) -> bool:
    """Whether a word sets a variable, as `CI=1` does."""
    name, equals, _ = word.partition("=")
    return bool(equals) and name.isidentifier()


def _take_off_options(words: deque[str], valued: list[str]) -> None:
    """Remove a wrapper's own words from the front: options, the values of `valued` ones, and numbers."""
    while words and (words[0].startswith("-") or words[0][:1].isdigit()):
        option = words.popleft()
        if option in valued and words:
            words.popleft()


def _look_inside(simple: Simple, depth: int) -> Script:
    """The command that a shell, `ssh` or a container is given, or else the simple command itself."""
    inner = _handed_over(simple) if depth < _MAX_DEPTH else []
    if len(inner) == 1:  # a whole command line, in quotes
        return parse(inner[0], depth + 1)
    if inner:
        return _unwrap(replace(simple, words=inner), depth + 1)
    return Script([simple])


def _handed_over(simple: Simple) -> list[str]:
    """The words of the command that a shell, `ssh` or a container is given. Other programs are given none."""
    words = simple.arguments
    if simple.program in ("bash", "sh", "zsh") and words and _TAKES_COMMAND.fullmatch(words[0]):
        return words[1:2]
    if simple.program in ("pwsh", "powershell"):
        from_option_on = list(dropwhile(lambda word: word.lower() not in ("-c", "-command"), words))
        return from_option_on[1:]
    if simple.program == "ssh":
        return _past_target(words, _SSH_VALUED)
    if simple.program in _CONTAINER_TOOLS and "exec" in words[:_EXEC_WITHIN]:
        words = _after("exec", words)
        return _after("--", words) if "--" in words[:_DASHES_WITHIN] else _past_target(words, _EXEC_VALUED)
    return []


def _after(word: str, words: list[str]) -> list[str]:
    """The words that follow the first occurrence of this one."""
    return words[words.index(word) + 1 :]


def _past_target(words: list[str], valued: tuple[str, ...]) -> list[str]:
    """The words after the options and the name of a machine or container. The `valued` options take a value."""
    target_at = 0
    while target_at < len(words) and words[target_at].startswith("-"):
        target_at += 2 if words[target_at] in valued else 1
    return words[target_at + 1 :]


def _program(word: str) -> str:
    """A program's usual name: `python` for `/usr/bin/python3.12`, and `gradle` for `./gradlew`."""
    name = word.replace("\\", "/").rpartition("/")[2].removesuffix(".exe")
    stem = name.rstrip("0123456789.-")
    if stem in _VERSIONED:
        name = stem
    return _ALIASES.get(name, name)
