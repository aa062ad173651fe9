"""Just enough shell syntax to tell which programs a command line runs. Nothing here runs anything."""

from __future__ import annotations

import re
from collections import deque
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
_STDOUT_REDIRECTS = (">", ">>", "1>", "&>", "&>>")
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
_SSH_OPTIONS_WITH_VALUE = ("-i", "-l", "-o", "-p", "-F", "-J")
_EXEC_OPTIONS_WITH_VALUE = ("-e", "-u", "-w", "--env", "--user", "--workdir")
_COMMAND_OPTION = re.compile("-[a-z]*c")  # a shell's options, such as -lc
_CONTAINER_TOOLS = ("docker", "podman", "kubectl", "docker-compose")
_EXEC_WITHIN = 4  # words after such a tool's name
_DASHES_WITHIN = 8  # words after `exec`; a later `--` belongs to the command itself
_MAX_DEPTH = 3  # of commands inside commands, as in `ssh host bash -c ...`


@dataclass(frozen=True)
class SimpleCommand:
    """One program with its arguments, without the wrappers that start it."""

    words: list[str]
    is_after_pipe: bool = False  # a `|` comes before it
    reads_pipe: bool = False  # it reads that pipe as text; under xargs, it gets the lines as arguments instead
    is_redirected: bool = False  # its standard output goes to a file

    @property
    def program(self) -> str:
        """Return the program's usual name, without its folder or version."""
        return self.words[0]

    @property
    def arguments(self) -> list[str]:
        """Return the words after the program."""
        return self.words[1:]

    @property
    def first_argument(self) -> str:
        """Return the word after the program, or "" if there is none."""
        return self.words[1] if len(self.words) > 1 else ""

    @property
    def flags(self) -> str:
        """Return the letters of the short options: "lat" for `ls -la -t`."""
        options = [word[1:] for word in self.arguments if word.startswith("-")]
        return "".join(option for option in options if option.rstrip("0123456789").isalpha())

    def has_any_flag(self, letters: str) -> bool:
        """Return whether one of `letters` is among the short options."""
        return not set(letters).isdisjoint(self.flags)


@dataclass
class Script:
    """A parsed command line."""

    commands: list[SimpleCommand] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)  # each as it was typed, with its heredocs
    in_order: bool = True  # no loop or background job, so the parts print one after the other


def parse(line: str, depth: int = 0) -> Script:
    """Split a command line into its simple commands and its statements.

    `depth` counts the commands, such as `bash -c`, that this line is nested in.
    """
    return _Parser(line + "\n", depth).parse()


class _Parser:
    """Reads one command line into a `Script`. The text must end in a newline."""

    def __init__(self, text: str, depth: int) -> None:
        self._text = text
        self._depth = depth
        self._script = Script()
        self._position = 0
        self._statement_start = 0
        self._current = SimpleCommand([])  # the command whose words are being read
        self._heredocs: list[str] = []  # the delimiters of those that begin on the next line
        self._after_redirect = False

    def parse(self) -> Script:
        """Read the text token by token, skipping spaces and comments, and return the script."""
        while token := _TOKEN.search(self._text, self._position):
            self._position = token.end()
            if token["word"]:
                self._add_word(token[0])
            elif token["heredoc"]:
                self._heredocs.append(token["delimiter"])
            elif token["redirect"]:
                self._start_redirect(token[0])
            elif token["operator"]:
                self._end_command(token[0])
        return self._script

    def _add_word(self, word: str) -> None:
        """Add a word to the current command, unless it is the target of a redirection."""
        if not self._after_redirect:
            self._current.words.append(_unquoted(word))
        self._after_redirect = False

    def _start_redirect(self, sign: str) -> None:
        """Handle a sign such as `>` or `2>`: the next word is its target, and not an argument."""
        self._after_redirect = True
        if sign in _STDOUT_REDIRECTS:
            self._current = replace(self._current, is_redirected=True)

    def _end_command(self, operator: str) -> None:
        """Add the current command to the script, and start the next one. A newline also ends the statement."""
        command = self._current
        line_ends_in_pipe = operator == "\n" and command.is_after_pipe and not command.words
        if line_ends_in_pipe:  # the next stage is on the line below
            return

        unwrapped = _unwrap(command, self._depth)
        self._script.commands += unwrapped.commands
        is_background_job = operator == "&"
        is_loop_body = command.words[:1] == ["do"]
        if is_background_job or is_loop_body or not unwrapped.in_order:
            self._script.in_order = False

        is_pipe = operator in ("|", "|&")
        self._current = SimpleCommand([], is_after_pipe=is_pipe, reads_pipe=is_pipe)
        if operator == "\n":
            self._end_statement()

    def _end_statement(self) -> None:
        """Record the statement that has just ended, with the heredocs below it."""
        for delimiter in self._heredocs:
            self._skip_heredoc(delimiter)
        self._heredocs = []
        statement = self._text[self._statement_start : self._position].strip()
        if statement:
            self._script.statements.append(statement)
        self._statement_start = self._position

    def _skip_heredoc(self, delimiter: str) -> None:
        """Move past the line that closes a heredoc, or to the end if none does."""
        while self._position < len(self._text):
            line_start = self._position
            self._position = self._text.index("\n", line_start) + 1
            if self._text[line_start : self._position].strip() == delimiter:
                return


def _unquoted(word: str) -> str:
    """Return the word without the pair of quotes around it, if it has one."""
    is_quoted = word[0] in "'\"" and word[-1] == word[0]
    return word[1:-1] if is_quoted else word


def _unwrap(command: SimpleCommand, depth: int) -> Script:
    """Return what really runs, without keywords, assignments and wrappers: `make` for `do CI=1 sudo -u me make`."""
    words = deque(command.words)
    while words:
        word = words.popleft()
        if word in _KEYWORDS or _is_assignment(word):
            continue
        program = _program_name(word)
        wrapper = program
        if words and f"{program} {words[0]}" in _WRAPPERS:  # a name of two words, such as `uv run`
            wrapper += " " + words.popleft()
        if wrapper not in _WRAPPERS:
            return _expand_inner_command(replace(command, words=[program, *words]), depth)

        if wrapper == "xargs":  # it passes the pipe's lines as arguments, not as input
            command = replace(command, reads_pipe=False)
        if wrapper == "python -m" and words and words[0] == "build":
            words[0] = "pyproject-build"  # the same tool, by a name that can't be mistaken for a user's script
        _pop_wrapper_options(words, options_with_value=_WRAPPERS[wrapper].split())
        if not words:  # the wrapper runs alone, as `env` may
            return Script([replace(command, words=[program])])
    return Script()


def _is_assignment(word: str) -> bool:
    """Return whether a word sets a variable, as `CI=1` does."""
    name, equals, _ = word.partition("=")
    return bool(equals) and name.isidentifier()


def _pop_wrapper_options(words: deque[str], options_with_value: list[str]) -> None:
    """Remove leading options, their values and numbers from `words`: the `-k 5 30s` of `timeout`."""
    while words and (words[0].startswith("-") or words[0][:1].isdigit()):
        option = words.popleft()
        if option in options_with_value and words:
            words.popleft()


def _expand_inner_command(command: SimpleCommand, depth: int) -> Script:
    """Return what a shell, `ssh` or a container tool is told to run. Any other command is returned as it is."""
    inner_words = _inner_words(command) if depth < _MAX_DEPTH else []
    if not inner_words:
        return Script([command])
    if len(inner_words) == 1:  # a whole command line in quotes, as in `ssh host "cd src && make"`
        return parse(inner_words[0], depth + 1)
    return _unwrap(replace(command, words=inner_words), depth + 1)


def _inner_words(command: SimpleCommand) -> list[str]:
    """Return the words that a shell, `ssh` or a container tool is told to run, or [] for any other program."""
    arguments = command.arguments
    if command.program in ("bash", "sh", "zsh") and _COMMAND_OPTION.fullmatch(command.first_argument):
        return arguments[1:2]  # only the word after `-c` is the command
    if command.program in ("pwsh", "powershell"):
        options = [word for word in arguments if word.lower() in ("-c", "-command")]
        return _words_after(options[0], arguments) if options else []
    if command.program == "ssh":
        return _words_after_target(arguments, _SSH_OPTIONS_WITH_VALUE)
    if command.program in _CONTAINER_TOOLS and "exec" in arguments[:_EXEC_WITHIN]:
        exec_arguments = _words_after("exec", arguments)
        if "--" in exec_arguments[:_DASHES_WITHIN]:  # as in `kubectl exec pod -- ls`
            return _words_after("--", exec_arguments)
        return _words_after_target(exec_arguments, _EXEC_OPTIONS_WITH_VALUE)
    return []


def _words_after(word: str, words: list[str]) -> list[str]:
    """Return the words that follow the first occurrence of `word`."""
    return words[words.index(word) + 1 :]


def _words_after_target(words: list[str], options_with_value: tuple[str, ...]) -> list[str]:
    """Skip the options and the host's or container's name: `-p 22 host ls /` gives `ls /`."""
    target_at = 0
    while target_at < len(words) and words[target_at].startswith("-"):
        target_at += 2 if words[target_at] in options_with_value else 1
    return words[target_at + 1 :]


def _program_name(word: str) -> str:
    """Return a program's usual name: `python` for `/usr/bin/python3.12`, and `gradle` for `./gradlew`."""
    name = word.replace("\\", "/").rpartition("/")[2].removesuffix(".exe")
    without_version = name.rstrip("0123456789.-")
    if without_version in _VERSIONED:
        name = without_version
    return _ALIASES.get(name, name)
