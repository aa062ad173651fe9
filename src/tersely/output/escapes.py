"""Escape codes: decoration where a program or terminal added them, and content in a file."""

from __future__ import annotations

import re

from tersely.output.command import Command

_ESCAPE = re.compile(
    r"""(?:[⠀-⣿](?=\x1b\[1?G))?                  # a spinner that the code after it erases
        \x1b (?: \[ [0-?]*+ [ -/]*+ [@-~]          # a colour or a move of the cursor
               | \] [^\x07\x1b\n]*+ (?:\x07|\x1b\\)  # a title or a link
               | [()][AB0] | [=>78M] )""",
    re.VERBOSE,
)
_COLOUR = r"\x1b\[[\d;]*m"
_REMOVED_WORDS = re.compile(r"\x1b\[(?:1;)?31m([^\x1b\n]+)\x1b\[0?m")
_ADDED_WORDS = re.compile(r"\x1b\[(?:1;)?32m([^\x1b\n]+)\x1b\[0?m")
_HUNK = re.compile(r"^\x1b\[36m@@ ", re.MULTILINE)
# In a coloured diff by lines, each red or green line opens with its sign; in one by words, colour is the only sign.
_UNSIGNED = re.compile(r"^(?:\x1b\[(?:1;)?3[12]m[^-+]|[^-+ \x1b\n][^\n\x1b]*\x1b\[(?:1;)?3[12]m)", re.MULTILINE)
_GREP_COLOUR = re.compile(rf"{_COLOUR}\x1b\[K")
_DIFF_COLOUR = re.compile(
    rf"""^(?:{_COLOUR})+ (?: ([-+]) \x1b\[m (?:{_COLOUR})? )?   # at the start, perhaps around the sign
       | (?:\x1b\[m\x1b\[41m ([ \t\r]+))? (?:\x1b\[0?m)+ $      # at the end, perhaps around trailing spaces
    """,
    re.MULTILINE | re.VERBOSE,
)
_GIT_HEADING = re.compile(r"^\x1b\[(?:1m(?:diff |--- )|33mcommit |33m[0-9a-f]{7})", re.MULTILINE)
_DIFF_BODY = re.compile(rf"(?:{_COLOUR})*[-+ ](?![\w./-]+ +\| +\d)")  # not a row of --stat
_TERMINAL_SIGNS = ("\x1b[?2004", "\x1b]0;", "\x1b[?1h")  # a shell's prompt, or a pager


def without_escapes(text: str) -> str:
    return _ESCAPE.sub("", text) if "\x1b" in text else text


def as_displayed(text: str, command: Command) -> str:
    """The text without the codes that only decorate it. It keeps its number of lines."""
    if "\x1b" not in text:
        return text
    if _is_word_diff(text, command):
        return without_escapes(_ADDED_WORDS.sub(r"{+\1+}", _REMOVED_WORDS.sub(r"[-\1-]", text)))
    if not command.shows_files or any(sign in text for sign in _TERMINAL_SIGNS):
        return without_escapes(text)
    if _GIT_HEADING.search(text) or _HUNK.search(text):
        return "\n".join(map(_without_diff_colours, text.split("\n")))
    if command.searches:
        asks_for_colour = any(word.startswith("--colo") for simple in command.simples for word in simple.words)
        is_grep = all(program not in ("rg", "git", "ag", "ack") for program in command.programs)
        return without_escapes(text) if asks_for_colour and not is_grep else _GREP_COLOUR.sub("", text)
    return text


def _is_word_diff(text: str, command: Command) -> bool:
    words = [word for simple in command.simples for word in simple.words]
    if any(word.startswith(("--color-words", "--word-diff=color")) for word in words):
        return True
    hunk = _HUNK.search(text)
    return hunk is not None and bool(_UNSIGNED.search(text, hunk.end()))


def _without_diff_colours(line: str) -> str:
    """Git colours the ends of a changed line, so a code in its middle is the file's own."""
    return _DIFF_COLOUR.sub(r"\1\2", line) if _DIFF_BODY.match(line) else without_escapes(line)
