"""Escape codes: decoration where a program or terminal added them, and content in a file. In doubt they stay."""

from __future__ import annotations

import re
from itertools import chain

from tersely.output.command import Command

_ESCAPE = re.compile(
    r"""(?:[⠀-⣿](?=\x1b\[1?G))?                       # a spinner that the code after it erases
        \x1b (?: \[ [0-?]*+ [ -/]*+ [@-~]              # a colour or a move of the cursor
               | \] [^\x07\x1b\n]*+ (?:\x07|\x1b\\)    # a title or a link
               | [()][AB0] | [=>78M] )""",
    re.VERBOSE,
)
_TERMINAL_SIGNS = ("\x1b[?2004", "\x1b[?1h\x1b=")  # a shell's prompt, or a pager
# Git's colours: yellow for a commit, cyan for a hunk's range, and bold for a file's heading.
_COMMIT = re.compile(r"\x1b\[33m(?:commit )?[0-9a-f]{7}")
_HUNK = re.compile(r"^\x1b\[36m(?:@@ |\d+(?:,\d+)?[acd]\d)", re.MULTILINE)
_DIFF_HEADING = re.compile(r"\x1b\[(?:1|33|36)m")
_DIFF_LINE = re.compile(
    r"""(?: \x1b\[[\d;]+m (?P<sign>[-+<>]) (?:\x1b\[m (?:\x1b\[[\d;]+m)?)? )?   # a changed line's sign
        (?P<text>.*?)
        (?: \x1b\[m\x1b\[41m (?P<spaces>[ \t\r]+) )?                            # git marks trailing spaces
        (?: \x1b\[0?m )?""",
    re.VERBOSE,
)
# Red or green words, which may already stand in git's brackets. Only one of the two groups matches.
_REMOVED_WORDS = re.compile(r"\x1b\[(?:1;)?31m(?:\[-(.+?)-\]|([^\x1b\n]+))\x1b\[m")
_ADDED_WORDS = re.compile(r"\x1b\[(?:1;)?32m(?:\{\+(.+?)\+\}|([^\x1b\n]+))\x1b\[m")
# In a diff by lines, each line opens with a sign; in one by words, colour is the only sign.
_UNSIGNED = re.compile(r"^(?:\x1b\[(?:1;)?3[12]m[^-+<>]|[^-+<> \x1b\n][^\n\x1b]*\x1b\[(?:1;)?3[12]m)", re.MULTILINE)
# How each searching program colours a path, a number or a match.
_GREP_COLOUR = re.compile(r"\x1b\[[\d;]*m\x1b\[K")
_GIT_GREP_MATCH = re.compile(r"\x1b\[[\d;]+m([^\x1b\n]*)\x1b\[m")
_RIPGREP_MATCH = re.compile(r"\x1b\[0m(?:\x1b\[\d+m)*([^\x1b\n]*)\x1b\[0m")


def without_escapes(text: str) -> str:
    """The text without any colours, moves of the cursor, titles or links."""
    return _ESCAPE.sub("", text) if "\x1b" in text else text


def as_displayed(text: str, command: Command) -> str:
    """The text without the codes that only decorate it. It keeps its number of lines."""
    hunk = _HUNK.search(text)
    if hunk and _is_diff_by_words(text, hunk, command):
        return _with_marked_words(text)
    may_hold_a_file = command.shows_files or command.opens_files
    if not may_hold_a_file or any(sign in text for sign in _TERMINAL_SIGNS):
        return without_escapes(text)
    if hunk:
        diff_lines = text[hunk.start() :].split("\n")
        return without_escapes(text[: hunk.start()]) + "\n".join(map(_without_diff_colours, diff_lines))
    is_log_of_commits = "git" in command.programs and _COMMIT.search(text) and "@@ " not in text
    if is_log_of_commits:
        return without_escapes(text)
    return _without_search_colours(text, command) if command.searches else text


def _has_option(command: Command, *beginnings: str) -> bool:
    """Whether a word of any program in the command has one of these beginnings."""
    words = chain.from_iterable(simple.words for simple in command.simples)
    return any(word.startswith(beginnings) for word in words)


def _is_diff_by_words(text: str, first_hunk: re.Match[str], command: Command) -> bool:
    """Whether a coloured diff marks words and not lines, by its options or by its look."""
    return _has_option(command, "--color-words", "--word-diff") or bool(_UNSIGNED.search(text, first_hunk.end()))


def _without_search_colours(text: str, command: Command) -> str:
    """A search's output without the codes that the searching program added. Those in the files stay."""
    is_coloured_by_grep = "\x1b[K" in text
    if is_coloured_by_grep or not _has_option(command, "--colo"):  # --color or --colour
        return _GREP_COLOUR.sub("", text)
    coloured = _GIT_GREP_MATCH if "git" in command.programs else _RIPGREP_MATCH
    return coloured.sub(r"\1", text)


def _with_marked_words(text: str) -> str:
    """A diff by words in git's plain notation, `[-old-]{+new+}`, or as it is if the file has codes of its own."""
    marked = _REMOVED_WORDS.sub(r"[-\1\2-]", text)
    marked = _ADDED_WORDS.sub(r"{+\1\2+}", marked)
    lines = [without_escapes(line) if _DIFF_HEADING.match(line) else line for line in marked.split("\n")]
    marked = "\n".join(lines).replace("\x1b[m", "")
    return text if "\x1b" in marked else marked


def _without_diff_colours(line: str) -> str:
    """A diff's line without the colours at its ends. Any other code in it is the file's own, and stays."""
    found = _DIFF_LINE.fullmatch(line)
    if not found or _DIFF_HEADING.match(line):
        return without_escapes(line)
    return "".join(filter(None, found.groups()))
