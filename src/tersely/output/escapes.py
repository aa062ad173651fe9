"""Escape codes: decoration where a program or terminal added them, and content in a file. In doubt they stay."""

from __future__ import annotations

import re
from itertools import chain

from tersely.output.command import Command

_CURSOR_MOVE = re.compile(
    r"""(?:[⠀-⣿](?=\x1b\[1?G))?                       # a spinner that the code after it erases
        \x1b (?: \[ [\d;]*+ (?![mJKhl]) [@-~]          # any code but a colour, an erasure or a mode
               | [8M] )""",
    re.VERBOSE,
)
_ESCAPE = re.compile(
    r"""\x1b (?: \[ [0-?]*+ [ -/]*+ [@-~]              # a colour, or another control code
               | \] [^\x07\x1b\n]*+ (?:\x07|\x1b\\)    # a title or a link
               | [()][AB0] | [=>7] )""",
    re.VERBOSE,
)
_RESET = "\x1b[m"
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
_COLOUR_WITHOUT_SIGN = re.compile(
    r"^(?:\x1b\[(?:1;)?3[12]m[^-+<>]|[^-+<> \x1b\n][^\n\x1b]*\x1b\[(?:1;)?3[12]m)", re.MULTILINE
)
# How each searching program colours a path, a number or a match.
_GREP_COLOUR = re.compile(r"\x1b\[[\d;]*m\x1b\[K")
_GIT_GREP_MATCH = re.compile(r"\x1b\[[\d;]+m([^\x1b\n]*)\x1b\[m")
_RIPGREP_MATCH = re.compile(r"\x1b\[0m(?:\x1b\[\d+m)*([^\x1b\n]*)\x1b\[0m")


def without_escapes(text: str) -> str:
    """Return the text without the escape codes for colours, cursor moves, titles and links.

    A space stands for a move that alone kept two words apart, as between the columns of a table.
    """
    if "\x1b" not in text:
        return text
    stretches = [_ESCAPE.sub("", stretch) for stretch in _CURSOR_MOVE.split(text)]
    kept: list[str] = []
    for stretch in filter(None, stretches):
        if kept and not kept[-1][-1].isspace() and not stretch[0].isspace():
            kept.append(" ")
        kept.append(stretch)
    return "".join(kept)


def without_decoration(text: str, command: Command) -> str:
    """Remove the escape codes that a program or terminal added, and keep those that may be a file's content.

    The number of lines doesn't change.
    """
    first_hunk = _HUNK.search(text)  # of a coloured diff
    if first_hunk and _is_diff_by_words(text, first_hunk, command):
        return _with_word_diff_brackets(text)

    may_hold_a_file = command.shows_files or command.opens_files
    is_terminal_screen = any(sign in text for sign in _TERMINAL_SIGNS)
    if not may_hold_a_file or is_terminal_screen:
        return without_escapes(text)

    # The text may show a file, so only the colours of git, diff and search tools are removed.
    if first_hunk:
        heading = text[: first_hunk.start()]
        diff_lines = text[first_hunk.start() :].split("\n")
        return without_escapes(heading) + "\n".join(map(_without_diff_colours, diff_lines))
    is_git_log_without_diffs = "git" in command.programs and _COMMIT.search(text) and "@@ " not in text
    if is_git_log_without_diffs:
        return without_escapes(text)
    return _without_search_colours(text, command) if command.searches else text


def _has_option(command: Command, *prefixes: str) -> bool:
    """Return whether any word of the command line starts with one of `prefixes`."""
    words = chain.from_iterable(stage.words for stage in command.stages)
    return any(word.startswith(prefixes) for word in words)


def _is_diff_by_words(text: str, first_hunk: re.Match[str], command: Command) -> bool:
    """Return whether a coloured diff marks changed words and not lines, by its options or its colours."""
    return _has_option(command, "--color-words", "--word-diff") or bool(
        _COLOUR_WITHOUT_SIGN.search(text, first_hunk.end())
    )


def _without_search_colours(text: str, command: Command) -> str:
    """Remove the colours that grep, git grep or ripgrep added. Escape codes in the searched files stay."""
    is_coloured_by_grep = "\x1b[K" in text
    asks_for_colour = _has_option(command, "--colo")  # --color or --colour
    if is_coloured_by_grep or not asks_for_colour:  # unasked, only grep may colour, through a shell alias
        return _GREP_COLOUR.sub("", text)
    coloured_text = _GIT_GREP_MATCH if "git" in command.programs else _RIPGREP_MATCH
    return coloured_text.sub(r"\1", text)  # keep the text between the codes


def _with_word_diff_brackets(text: str) -> str:
    """Rewrite a word diff's red and green text in git's plain notation, `[-old-]{+new+}`.

    If any escape code is left after that, the file has codes of its own, and the text is returned unchanged.
    """
    # In each pattern only one of the two groups matches, so `\1\2` is the coloured text.
    plain = _REMOVED_WORDS.sub(r"[-\1\2-]", text)
    plain = _ADDED_WORDS.sub(r"{+\1\2+}", plain)
    lines = [without_escapes(line) if _DIFF_HEADING.match(line) else line for line in plain.split("\n")]
    plain = "\n".join(lines).replace(_RESET, "")
    return text if "\x1b" in plain else plain


def _without_diff_colours(line: str) -> str:
    """Remove the colours that a diff put at the ends of a line. Any other code is the file's own, and stays."""
    found = _DIFF_LINE.fullmatch(line)
    if not found or _DIFF_HEADING.match(line):
        return without_escapes(line)
    sign, text, trailing_spaces = found.groups(default="")
    return sign + text + trailing_spaces
