"""The one check that every proposed, imported or shared rule has to pass."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from tersely.output.command import command_of
from tersely.output.patterns import matcher, utf8
from tersely.output.screen import read_screen
from tersely.output.sheet import Protection
from tersely.rules.learning.notes import Uncovered
from tersely.rules.schema import Rule, validate
from tersely.store import Store
from tersely.support.errors import RuleError
from tersely.support.secrets import has_secret

_SAMPLES = 3
_SAMPLE_BYTES = 20_000
# Lines that no sound rule describes. They catch patterns that are far wider than the output that prompted them.
_CANARIES = (
    "ValueError: invalid literal for int() with base 10: 'x'",
    "lib/queue.c:41:9: error: expected ';' before 'return'",
    "FAILED tests/test_queue.py::test_order - assert 2 == 3",
    "Segmentation fault (core dumped)",
    "The quick brown fox jumps over the lazy dog",
    "    return total / len(items)",
    "north   1204   37.5   0.92",
)
_PRIVATE = re.compile(
    r"""/(?:home|Users)/\w                  # a home folder
    | (?:\w@|://)[a-z0-9-]+\.[a-z]          # a mail address or a URL
    | \b\d{1,3}(?:\.\d{1,3}){3}\b           # an IP address
    | \b(?=[a-f]*\d)[0-9a-f]{12}            # a hash or an id
    | \.(?:internal|corp|lan)\b             # an inside host
    """,
    re.VERBOSE,
)
_COMMON_USERS = ("root", "user", "home", "app", "build", "runner")  # such a name gives nothing away
# Syntax within a pattern.
_SPACE_CLASS = re.compile(r"\\s[+*]?")
_WILDCARD = re.compile(
    r"\\[A-Za-z][+*]?"  # \d+
    r"|\[[^\]\n]*\][+*]"  # [a-z]+
    r"|\(\?[:a-z]+"  # (?: and (?i
    r"|\.[*+]"
)


def refusal_reason(rule: Rule, diagnostics: Iterable[str] = (), prompting: Uncovered | None = None) -> str:
    """Return why the rule may not be used; empty if it may.

    `diagnostics` are error lines from earlier outputs of its programs. `prompting` is the output that the rule was
    proposed for, if any.
    """
    try:
        validate(rule, "the proposal")
    except RuleError as error:
        return str(error)
    if _has_private_data(rule):
        return "it holds a secret, an address or a user's name"
    if not rule.removing:
        # A rule that only keeps lines is harmless, but useless as a proposal for shortening an output.
        is_useful = bool(rule.keep) and prompting is None
        return "" if is_useful else "it removes nothing"
    if would_remove_any(rule, _CANARIES):
        return "its patterns are so wide that they match errors, code or results"
    if prompting and not would_remove_any(rule, prompting.lines):
        return "it removes nothing from the output that prompted it"
    if would_remove_any(rule, diagnostics) or (prompting and would_remove_any(rule, prompting.diagnostics)):
        return "it matches a diagnostic line"
    return ""


def stored_diagnostics(store: Store, programs: Iterable[str]) -> list[str]:
    """Return the error lines in the latest stored outputs of the programs. "*", or no program, means any program."""
    lines = []
    for program in list(programs) or ["*"]:
        program_filter = None if program == "*" else program
        for output in store.originals.recent(_SAMPLES, program_filter, _SAMPLE_BYTES):
            for part in store.originals.parts(output.id):
                lines += _error_lines(output.command, part.original)
    return lines


def would_remove_any(rule: Rule, lines: Iterable[str]) -> bool:
    """Return whether the rule would remove any of the lines: a pattern that removes matches it, and none that keeps."""
    find = matcher(rule.removing + rule.keep)
    first_keep = len(rule.removing)  # the position of the first `keep` pattern in the matcher
    for line in lines:
        matching = find(utf8(line.rstrip()))  # the positions of the patterns that match
        if matching and max(matching) < first_keep:  # only removing patterns match
            return True
    return False


def _error_lines(command: str, output: str) -> list[str]:
    """Return the lines of a command's output that are protected as errors."""
    sheet = read_screen(output, command_of(command))
    return [line for number, line in enumerate(sheet.lines) if sheet.protected[number] == Protection.ERROR]


def _has_private_data(rule: Rule) -> bool:
    """Return whether any field of the rule holds a secret, an address, an id or the name of this machine's user."""
    fields = [rule.label, rule.unit, rule.counts, rule.trigger, rule.unless, rule.picks, rule.signature]
    fields += rule.programs + rule.removing + rule.keep
    text = _literal_text_of("\n".join(fields))
    user = os.path.basename(os.path.expanduser("~"))
    has_user_name = user not in _COMMON_USERS and user in re.findall(r"[\w.-]+", text)
    return has_user_name or has_secret(text) or bool(_PRIVATE.search(text))


def _literal_text_of(patterns: str) -> str:
    """Return the literal text in regular expressions: escapes are undone, and wildcards become an ellipsis."""
    spaced = _SPACE_CLASS.sub(" ", patterns)
    return _WILDCARD.sub("…", spaced).replace("\\", "")
