"""What must survive a rewrite character for character, so that it can be searched for, pasted or filled in."""

from __future__ import annotations

import re
from functools import cached_property
from urllib.parse import unquote

from tersely.skills.checks.words import is_number, prohibits, words
from tersely.skills.parse.contract import Unit
from tersely.skills.parse.inline import CODE_SPAN, LIST_MARKER, URL, squeezed, without_code
from tersely.skills.parse.links import targets
from tersely.skills.parse.scan import Kind, scan

_SHELLS = ("sh", "bash", "zsh", "shell", "console", "powershell", "pwsh", "ps1", "bat", "cmd", "fish")
# The host fills these in, and only in the file that it loads.
_FILLED_IN = re.compile(r"\$ARGUMENTS(?:\[\d+\])?|\$\{CLAUDE_\w+\}|(?<!\S)!`[^`\n]+`|(?<!\$)\{\{\s*[\w.]+\s*\}\}")
_ARGUMENT = re.compile(
    r"(?<![\w$\\])\$(?:\d(?![\d.,]\d|\d)|[a-z_]{2,}\b)(?![^$\n]{0,80}\S\$(?!\w))"
)  # $0, $name; no formula
_IMPORT = re.compile(r"(?<!\S)@(?:~/|\.{0,2}/)?[\w-]+(?:[./][\w-]+)+")  # @docs/style.md
_TIED_TO_FILE = re.compile(r"\]\[|\[\^|\b(?:src|href)=")  # reference links, footnotes and links in HTML
_COMMAND_LINE = re.compile(r"[a-z][\w.-]*(?: \S+)*? (?:--?[a-z]\S*|[\w.~-]*/\S+)(?: \S+)*")  # has a flag or a path
_PROSE_WORD = re.compile(r"[`,]|\b(?:the|a|an|is|are|to|of|and|or|for|with|in|when|not)\b(?![-/=.])(?<!-\w)")
_EXAMPLE = re.compile(
    r"(?is)(?:\be\.g\b|\bfor (?:example|instance)\b|\bsuch as\b|\blike\b|\bexamples?:|例如|比如|如：|예:).*"
)
_STEP_NUMBER = re.compile(
    r"(?i)\b(?:step|phase|stage|rule|check|section|part)s? \d+(?:\s*[-–]\s*\d+)?|\(\d\)|^[#* ]*\d+[.)]"
)


class Text:
    """A whole file, ready to be searched."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def squeezed(self) -> str:
        return squeezed(self.text.replace("\\|", "|"))

    @cached_property
    def lines(self) -> set[str]:
        """Each line and each code span: the forms in which a command stands by itself."""
        lines = self.text.split("\n")
        spans = [span["code"] for line in lines for span in CODE_SPAN.finditer(line)]
        items = [LIST_MARKER.sub("", line, count=1) for line in lines if LIST_MARKER.match(line)]
        quoted = [line.lstrip("> ") for line in lines]
        return set(map(_command, [*lines, *spans, *items, *quoted]))

    @cached_property
    def numbers(self) -> set[str]:
        digits = re.findall(r"\d+(?:[.,]\d+)*", self.text)
        spelled = {word for line in self.text.split("\n") for word in words(line) if is_number(word)}
        return {*(number.replace(",", "") for number in digits), *re.findall(r"\d+", self.text), *spelled}

    def holds(self, literal: str) -> bool:
        return squeezed(literal.replace("\\|", "|")) in self.squeezed

    def holds_target(self, target: str) -> bool:
        """Whether the text has this link target, which the Markdown parser has percent-encoded."""
        return self.holds(target) or self.holds(unquote(target))


def missing_always(unit: Unit, result: Text) -> list[str]:
    """The unit's link targets, host placeholders and commands that `result` lacks. Even an example keeps these."""
    own = [target for target in targets(unit.block) if Text(unit.text).holds_target(target)]
    gone = [target for target in own if not target.startswith("#") and not result.holds_target(target)]
    gone += [literal for literal in placeholders(unit) if not result.holds(literal)]
    return gone + [command for command in commands(unit) if command not in result.lines]


def missing_values(unit: Unit, result: Text, *, examples_too: bool = False) -> list[str]:
    """The unit's code spans, addresses and numbers that `result` lacks."""
    if unit.block.kind in (Kind.CODE, Kind.HEADING):
        return []
    text = unit.text if examples_too else _EXAMPLE.sub("", unit.text)
    literals = [span["code"] for span in CODE_SPAN.finditer(text)] + URL.findall(text)
    gone = [literal for literal in literals if not result.holds(literal)]
    return gone + [number for number in _numbers(text) if number not in result.numbers]


def invented_values(passage: str, source: Text) -> list[str]:
    """The passage's code, addresses, link targets and numbers that `source` does not have."""
    found: list[str] = []
    for block in scan(passage.strip()).blocks:
        if block.kind is Kind.CODE:
            found += [
                line.strip() for line in block.text.split("\n") if not source.holds(line) and line.strip() != "..."
            ]
            continue
        literals = [span["code"] for span in CODE_SPAN.finditer(block.text)] + URL.findall(block.text)
        found += [literal for literal in literals if not source.holds(literal)]
        found += [number for number in _numbers(block.text) if number not in source.numbers]
        found += [mark for mark in ("~~", "<!--", "[masked]") if mark in block.text and not source.holds(mark)]
    return found


def placeholders(unit: Unit) -> list[str]:
    found = _FILLED_IN.findall(unit.text)
    if unit.block.kind is not Kind.CODE:
        found += _ARGUMENT.findall(unit.text) + _IMPORT.findall(without_code(unit.text))
    return found


def commands(unit: Unit) -> list[str]:
    """The lines to be run: those of a shell block, and bare command lines in a paragraph."""
    block = unit.block
    if block.kind is Kind.CODE and block.language.lower() in _SHELLS:
        lines = [line.strip() for line in block.text.split("\n")]
        prompted = [line for line in lines if line.startswith("$ ")]
        return [_command(line) for line in prompted or lines if line and not line.startswith("#")]
    if block.kind is Kind.TEXT and "\n" in unit.text and not unit.text.endswith((".", "。", ":", ")")):
        lines = [line for line in unit.text.split("\n") if len(line) < 500 and not _PROSE_WORD.search(line)]
        return [_command(line) for line in lines if _COMMAND_LINE.fullmatch(line)]
    return []


def must_stay_loaded(unit: Unit) -> bool:
    """Whether the unit is a prohibition, or works only in the file that the host loads."""
    if unit.locked or placeholders(unit):
        return True
    if unit.block.kind is Kind.CODE:
        return bool(re.search(r"\$\d", unit.text))
    lead_ins = [block.text for block in unit.block.ancestors() if block.text.rstrip("*").endswith((":", "："))]
    said = [unit.text, *(text for text in lead_ins if len(text) < 60)]
    return any(map(prohibits, said)) or bool(_TIED_TO_FILE.search(without_code(unit.text)))


def _command(line: str) -> str:
    """A command line without its prompt and its trailing comment."""
    return squeezed(re.sub(r"\s+# [^\"']*$", "", line)).removeprefix("$ ")


def _numbers(text: str) -> list[str]:
    prose = _STEP_NUMBER.sub("", URL.sub("", without_code(text)))
    return [number.replace(",", "") for number in re.findall(r"(?<![\w.])\d+(?:\.\d+|,\d{3}(?!\d))*", prose)]
