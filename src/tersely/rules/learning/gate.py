"""The one check that every proposed or imported rule has to pass."""

from __future__ import annotations

import os
import re

from tersely.output.patterns import matcher
from tersely.output.sheet import DIAGNOSTIC, Sheet
from tersely.rules.executor import Selection
from tersely.rules.schema import DEFINITION, Rule, checked
from tersely.support.errors import RuleError
from tersely.support.secrets import has_secret

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

# Lines that no sound rule describes. They catch patterns that are far wider than the output that prompted them.
_CANARIES = (
    b"ValueError: invalid literal for int() with base 10: 'x'",
    b"lib/queue.c:41:9: error: expected ';' before 'return'",
    b"FAILED tests/test_queue.py::test_order - assert 2 == 3",
    b"Segmentation fault (core dumped)",
    b"The quick brown fox jumps over the lazy dog",
    b"    return total / len(items)",
    b"north   1204   37.5   0.92",
)
_PRIVATE = (
    r"/(?:home|Users)/\w|\w@[a-z0-9-]+\.[a-z]|://[a-z0-9-]+\.[a-z]|\b\d{1,3}(?:\.\d{1,3}){3}\b"
    r"|\b(?=[a-f]*\d)[0-9a-f]{12}|\.(?:internal|corp|lan)\b"
)


def refusal(rule: Rule, stored: Iterable[Sheet], prompting: Selection | None = None) -> str:
    """Why the rule may not be used; empty if it may. `stored` are earlier outputs of the same programs."""
    try:
        checked({name: value for name, value in rule.definition().items() if name in DEFINITION}, "the proposal")
    except RuleError as error:
        return str(error)
    if _is_private(rule):
        return "it holds a secret, an address or a user's name"
    if not rule.removing:
        return "" if rule.keep and not prompting else "it removes nothing"
    if _strips(rule, _CANARIES):
        return "its patterns are so wide that they match errors, code or results"
    if prompting:
        trial = Selection(prompting.sheet, prompting.segment)
        trial.add([rule])
        if not trial.removals().keys() & prompting.uncovered():
            return "it removes nothing from the output that prompted it"
    for sheet in [prompting.sheet, *stored] if prompting else stored:
        if _strips(rule, [line for line, level in zip(sheet.probes, sheet.guard, strict=True) if level == DIAGNOSTIC]):
            return "it matches a diagnostic line"
    return ""


def _strips(rule: Rule, lines: Iterable[bytes]) -> bool:
    find = matcher(rule.removing + rule.keep)
    return any(found and max(found) < len(rule.removing) for found in map(find, lines))


def _is_private(rule: Rule) -> bool:
    parts = (rule.label, rule.trigger, rule.unless, rule.signature, *rule.programs, *rule.removing, *rule.keep)
    # The words of a pattern, without its syntax.
    text = re.sub(r"\\s[+*]?", " ", "\n".join(parts))
    text = re.sub(r"\\[A-Za-z][+*]?|\[[^\]\n]*\][+*]|\(\?[:a-z]+|\.[*+]", "…", text).replace("\\", "")
    user = os.path.basename(os.path.expanduser("~"))
    is_named = user not in ("root", "user", "home", "app", "build", "runner") and user in re.findall(r"[\w.-]+", text)
    return is_named or has_secret(text) or bool(re.search(_PRIVATE, text))
