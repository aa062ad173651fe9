"""Escape codes: decoration where a program or terminal added them, and content in a file. In doubt they stay."""

from __future__ import annotations

import re

from tersely.output.command import Command

_ESCAPE = re.compile(
    r"""(?:[⠀-⣿](?=\x1b\[1?G))?                       # a spinner that the code after it erases
        \x1b (?: \[ [0-?]*+ [ -/]*+ [@-~]              # a colour or a move of the cursor
               | \] [^\x07\x1b\n]*+ (?:\x07|\x1b\\)    # a title or a link
               | [()][AB0] | [=>78M] )""",
    re.VERBOSE,
)
_TERMINAL_SIGNS = ("\x1b[?2004", "\x1b[?1h\x1b=")  # a shell's prompt, or a pager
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
_REMOVED_WORDS = re.compile(r"\x1b\[(?:1;)?31m(?:\[-(.+?)-\]|([^\x1b\n]+))\x1b\[m")
_ADDED_WORDS = re.compile(r"\x1b\[(?:1;)?32m(?:\{\+(.+?)\+\}|([^\x1b\n]+))\x1b\[m")
# In a diff by lines, each line opens with a sign; in one by words, colour is the only sign.
_UNSIGNED = re.compile(r"^(?:\x1b\[(?:1;)?3[12]m[^-+<>]|[^-+<> \x1b\n][^\n\x1b]*\x1b\[(?:1;)?3[12]m)", re.MULTILINE)
_GREP_COLOUR = re.compile(r"\x1b\[[\d;]*m\x1b\[K")
_GIT_GREP_MATCH = re.compile(r"\x1b\[[\d;]+m([^\x1b\n]*)\x1b\[m")
_RIPGREP_MATCH = re.compile(r"\x1b\[0m(?:\x1b\[\d+m)*([^\x1b\n]*)\x1b\[0m")


def without_escapes(text: str) -> str:
    return _ESCAPE.sub("", text) if "\x1b" in text else text


def as_displayed(text: str, command: Command) -> str:
    """The text without the codes that only decorate it. It keeps its number of lines."""
    words = [word for simple in command.simples for word in simple.words]
    hunk = _HUNK.search(text)
    by_words = any(word.startswith(("--color-words", "--word-diff")) for word in words)
    if hunk and (by_words or _UNSIGNED.search(text, hunk.end())):
        return _with_marked_words(text)
    if not (command.shows_files or command.opens_files) or any(sign in text for sign in _TERMINAL_SIGNS):
        return without_escapes(text)
    if hunk:
        above = without_escapes(text[: hunk.start()])
        return above + "\n".join(map(_without_diff_colours, text[hunk.start() :].split("\n")))
    if "git" in command.programs and _COMMIT.search(text) and "@@ " not in text:
        return without_escapes(text)
    if not command.searches:
        return text
    if any(word.startswith("--colo") for word in words) and "\x1b[K" not in text:
        return (_GIT_GREP_MATCH if "git" in command.programs else _RIPGREP_MATCH).sub(r"\1", text)
    return _GREP_COLOUR.sub("", text)


def _with_marked_words(text: str) -> str:
    """A diff by words in git's plain notation, `[-old-]{+new+}`, or as it is if the file has codes of its own."""
    marked = _ADDED_WORDS.sub(r"{+\1\2+}", _REMOVED_WORDS.sub(r"[-\1\2-]", text))
    lines = [without_escapes(line) if _DIFF_HEADING.match(line) else line for line in marked.split("\n")]
    marked = "\n".join(lines).replace("\x1b[m", "")
    return text if "\x1b" in marked else marked


def _without_diff_colours(line: str) -> str:
    """A diff colours the ends of a line, so any other code is the file's own."""
    found = _DIFF_LINE.fullmatch(line)
    if not found or _DIFF_HEADING.match(line):
        return without_escapes(line)
    return "".join(filter(None, found.groups()))
