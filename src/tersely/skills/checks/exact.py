"""What must survive a rewrite character for character, so that it can be searched for, pasted or filled in."""

from __future__ import annotations

import re
from functools import cached_property
from urllib.parse import unquote

from tersely.skills.checks.words import is_number, prohibits, words
from tersely.skills.parse.blocks import Block, Kind
from tersely.skills.parse.contract import Unit
from tersely.skills.parse.inline import CODE_SPAN, LIST_MARKER, URL, ends_in_colon, squeezed, without_code
from tersely.skills.parse.links import link_targets
from tersely.skills.parse.scan import scan

_SHELLS = ("sh", "bash", "zsh", "shell", "console", "powershell", "pwsh", "ps1", "bat", "cmd", "fish")
_HIDING_MARKS = ("~~", "<!--", "[masked]")  # each takes text out of force
_LONGEST_COMMAND = 500  # characters
_LONGEST_LABEL = 60  # characters; a longer lead-in may forbid one thing and introduce another
_MOST_WORDS_IN_LABEL = 2  # of a heading; a longer one, such as "Never round floats", is a rule of its own

# The host fills these in, and only in the file that it loads.
_FILLED_IN = re.compile(
    r"\$ARGUMENTS(?:\[\d+\])?"
    r"|\$\{CLAUDE_\w+\}"
    r"|(?<!\S)!`[^`\n]+`"  # !`git status`, a command whose output takes its place
    r"|(?<!\$)\{\{\s*[\w.]+\s*\}\}"  # {{ name }}
)
_ARGUMENT = re.compile(
    r"(?<![\w$\\])\$"
    r"(?:\d(?![\d.,]\d|\d)|[a-z_]{2,}\b)"  # $0 or $name, but no price such as $1.50
    r"(?![^$\n]{0,80}\S\$(?!\w))"  # and no formula, which a second $ would close
)
_ARGUMENT_IN_CODE = re.compile(r"\$\d")  # in code, $name is the shell's own
_IMPORT = re.compile(r"(?<!\S)@(?:~/|\.{0,2}/)?[\w-]+(?:[./][\w-]+)+")  # @docs/style.md
_TIED_TO_FILE = re.compile(r"\]\[|\[\^|\b(?:src|href)=")  # reference links, footnotes and links in HTML

_COMMAND_LINE = re.compile(
    r"[a-z][\w.-]*(?: \S+)*? "  # a program, and any words
    r"(?:--?[a-z]\S*|[\w.~-]*/\S+)"  # a flag or a path
    r"(?: \S+)*"
)
# A sign that a line is a sentence, and no command.
_PROSE_WORD = re.compile(
    r"[`,]|\b(?:the|a|an|is|are|to|of|and|or|for|with|in|when|not)\b"
    r"(?![-/=.])(?<!-\w)"  # but not as part of a path or a flag
)
_SHELL_COMMENT = re.compile(r"\s+# [^\"']*$")  # before a quote, the # may be in a string
# From the words that open an example to the end of the sentence.
_EXAMPLE = re.compile(
    r"(?is)(?:\be\.g\b|\bfor (?:example|instance)\b|\bsuch as\b|\blike\b|\bexamples?:|例如|比如|如：|예:).*"
)
_STEP_NUMBER = re.compile(
    r"(?i)\b(?:step|phase|stage|rule|check|section|part)s? \d+(?:\s*[-–]\s*\d+)?"  # step 2, rules 3-5
    r"|\(\d\)"  # (1)
    r"|^[#* ]*\d+[.)]"  # 1. at the start, also of a heading
)
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+|,\d{3}(?!\d))*")  # 3, 0.5 or 1,000, but not the 8 of utf8
_DIGIT_GROUPS = re.compile(r"\d+(?:[.,]\d+)*")  # the same, wherever it stands


class Text:
    """A whole file, ready to be searched."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def squeezed(self) -> str:
        """The text on one line, with single spaces."""
        return _searchable(self.text)

    @cached_property
    def lines(self) -> set[str]:
        """Every line, list item and code span of the text, as a command: without a prompt or trailing comment."""
        forms = []
        for line in self.text.split("\n"):
            forms += [line, line.lstrip("> "), *_code_spans(line)]
            if LIST_MARKER.match(line):
                forms.append(LIST_MARKER.sub("", line, count=1))
        return set(map(_bare_command, forms))

    @cached_property
    def numbers(self) -> set[str]:
        """Every number in the text, in digits. "1,000.5" counts whole and as its parts, and "two" counts as "2"."""
        found = {number.replace(",", "") for number in _DIGIT_GROUPS.findall(self.text)}
        found.update(re.findall(r"\d+", self.text))
        for line in self.text.split("\n"):
            found.update(filter(is_number, words(line)))
        return found

    def holds(self, literal: str) -> bool:
        """Return whether the text contains the literal, ignoring line wrapping."""
        return _searchable(literal) in self.squeezed

    def holds_target(self, target: str) -> bool:
        """Return whether the text has this link target, which the Markdown parser has percent-encoded."""
        return self.holds(target) or self.holds(unquote(target))


def missing_always(unit: Unit, result: Text) -> list[str]:
    """Return the unit's link targets, host placeholders and commands that `result` lacks.

    These must always be kept, even if the unit is only an example.
    """
    missing = [target for target in _outward_links(unit) if not result.holds_target(target)]
    missing += [literal for literal in placeholders(unit) if not result.holds(literal)]
    missing += [command for command in commands(unit) if command not in result.lines]
    return missing


def missing_values(unit: Unit, result: Text, *, examples_too: bool = False) -> list[str]:
    """Return the unit's code spans, URLs and numbers that `result` lacks.

    Values in an example ("such as `foo`") count only with `examples_too`.
    """
    if unit.block.kind in (Kind.CODE, Kind.HEADING):
        return []
    prose = unit.text if examples_too else _EXAMPLE.sub("", unit.text)
    return _values_not_in(result, prose)


def invented_values(passage: str, source: Text) -> list[str]:
    """Return what a rewritten passage has and `source` lacks: lines of code, code spans, URLs and numbers.

    New marks that hide text, such as `~~` and `<!--`, are returned too.
    """
    found: list[str] = []
    for block in scan(passage.strip()).blocks:
        if block.kind is Kind.CODE:
            lines = [line.strip() for line in block.text.split("\n")]
            found += [line for line in lines if line != "..." and not source.holds(line)]
        else:
            found += _values_not_in(source, block.text)
            found += [mark for mark in _HIDING_MARKS if mark in block.text and not source.holds(mark)]
    return found


def placeholders(unit: Unit) -> list[str]:
    """Return what the host fills in when it loads the unit: variables, arguments and imported files."""
    found = _FILLED_IN.findall(unit.text)
    if unit.block.kind is not Kind.CODE:
        found += _ARGUMENT.findall(unit.text) + _IMPORT.findall(without_code(unit.text))
    return found


def commands(unit: Unit) -> list[str]:
    """Return the unit's shell commands: those of a shell code block, or lines of a paragraph that look like one."""
    block = unit.block
    if block.kind is Kind.CODE and block.language.lower() in _SHELLS:
        return _shell_commands(block.text)
    is_sentence = unit.text.endswith((".", "。", ":", ")"))
    is_multiline_text = block.kind is Kind.TEXT and "\n" in unit.text
    if is_multiline_text and not is_sentence:
        return [_bare_command(line) for line in unit.text.split("\n") if _looks_like_command(line)]
    return []


def must_stay_loaded(unit: Unit) -> bool:
    """Return whether the unit may not move to a file that is read only when needed."""
    return is_tied_to_file(unit) or is_ban(unit)


def is_tied_to_file(unit: Unit) -> bool:
    """Return whether the unit is locked, or works only in the file that the host loads."""
    if unit.locked or placeholders(unit):
        return True
    if unit.block.kind is Kind.CODE:
        return bool(_ARGUMENT_IN_CODE.search(unit.text))
    return bool(_TIED_TO_FILE.search(without_code(unit.text)))


def is_ban(unit: Unit) -> bool:
    """Return whether the unit forbids something, by its own words or by those above it. Code never does."""
    block = unit.block
    if block.kind is Kind.CODE:
        return False
    has_forbidding_lead_in = any(_is_forbidding_label(above.text) for above in block.ancestors())
    return prohibits(unit.text) or has_forbidding_lead_in or _is_item_under_forbidding_heading(block)


def _is_item_under_forbidding_heading(block: Block) -> bool:
    """Return whether the block is a list item under a heading that only says to forbid it, as `## Never do` does."""
    if not block.item or not block.scope:
        return False
    title = block.scope[-1].text
    return prohibits(title) and len(words(title)) <= _MOST_WORDS_IN_LABEL


def _is_forbidding_label(lead_in: str) -> bool:
    """Return whether a lead-in forbids all that stands under it, as `Never:` does."""
    return ends_in_colon(lead_in) and len(lead_in) < _LONGEST_LABEL and prohibits(lead_in)


def _outward_links(unit: Unit) -> list[str]:
    """Return the targets of the unit's links, except anchors within the same file."""
    sentence = Text(unit.text)
    # Links are parsed for the whole block, which may have other sentences too.
    own_targets = [target for target in link_targets(unit.block) if sentence.holds_target(target)]
    return [target for target in own_targets if not target.startswith("#")]


def _values_not_in(text: Text, prose: str) -> list[str]:
    """Return the code spans, addresses and numbers of `prose` that `text` lacks."""
    literals = _code_spans(prose) + URL.findall(prose)
    missing = [literal for literal in literals if not text.holds(literal)]
    return missing + [number for number in _numbers(prose) if number not in text.numbers]


def _shell_commands(code: str) -> list[str]:
    """Return the commands of a shell block. Where some lines have a prompt, the others are output."""
    lines = [line.strip() for line in code.split("\n")]
    prompted = [line for line in lines if line.startswith("$ ")]
    command_lines = prompted or lines
    return [_bare_command(line) for line in command_lines if line and not line.startswith("#")]


def _looks_like_command(line: str) -> bool:
    return len(line) < _LONGEST_COMMAND and not _PROSE_WORD.search(line) and bool(_COMMAND_LINE.fullmatch(line))


def _bare_command(line: str) -> str:
    """Return a command line without its prompt and its trailing comment."""
    return squeezed(_SHELL_COMMENT.sub("", line)).removeprefix("$ ")


def _code_spans(text: str) -> list[str]:
    return [span["code"] for span in CODE_SPAN.finditer(text)]


def _numbers(text: str) -> list[str]:
    """Return the numbers in the text, without commas. Step numbers and numbers in code or URLs are left out."""
    prose = URL.sub("", without_code(text))
    prose = _STEP_NUMBER.sub("", prose)
    return [number.replace(",", "") for number in _NUMBER.findall(prose)]


def _searchable(text: str) -> str:
    """Return the text with single spaces, and without the backslash that a bar needs in a table."""
    return squeezed(text.replace("\\|", "|"))
