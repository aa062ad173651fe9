"""A rule is data. One executor applies every rule, whoever wrote it."""

from __future__ import annotations

import json
import zlib

from tersely.output.patterns import compiled, matcher
from tersely.support.errors import RuleError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

START_CONFIDENCE = 0.8
MAX_PATTERNS, MAX_PATTERN_CHARS = 60, 600
_MAX_PROGRAM = 50_000  # RE2's instructions for one pattern; the largest bundled one has under 400

_SINGLE = ("trigger", "unless", "signature")
_LISTS = ("strip", "keep", "blocks", "titles")
_BEHAVIOUR = ("programs", *_SINGLE, *_LISTS, "head", "tail")
DEFINITION = ("name", "label", *_BEHAVIOUR)


class Rule:
    name = ""
    label = "routine output"  # completes "42 lines of …"
    programs: tuple[str, ...] = ()  # "*" is any
    trigger = ""  # must be found in the command, once wrappers are peeled
    unless = ""  # must not be
    signature = ""  # an output line that makes the rule apply under any program
    strip: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()  # beats `strip`, in this rule and in every other
    blocks: tuple[str, ...] = ()  # strips a line and those indented under it
    titles: tuple[str, ...] = ()  # strips a line only if all that it heads goes too
    head = 0
    tail = 0
    origin = "mined"  # bundled, mined, model, imported or shared
    parent = ""  # the rule that this one replaced after a complaint
    # What the pool knows about it.
    confidence = START_CONFIDENCE
    uses = 0
    replaced_by = ""
    disabled = False

    def __init__(self, **fields: Any) -> None:
        vars(self).update({name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()})

    @property
    def rank(self) -> float:
        return self.confidence * (self.uses + 1)

    @property
    def bundled(self) -> bool:
        """Bundled rules and their replacements are tested against real tools, so they need fewer safeguards."""
        return self.origin == "bundled"

    @property
    def removing(self) -> tuple[str, ...]:
        return self.strip + self.blocks + self.titles

    def definition(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in (*DEFINITION, "origin", "parent")}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in values.items() if value}

    def changed(self, **fields: Any) -> Rule:
        return Rule(**{**vars(self), **fields})

    def named(self, stem: str) -> Rule:
        """Named after what it does, so that two tasks that learn the same rule add up its uses."""
        digest = zlib.crc32(json.dumps([getattr(self, name) for name in _BEHAVIOUR]).encode())
        return self.changed(name=f"{stem}-{digest:08x}")


def checked(fields: object, source: str) -> Rule:
    """A rule from untrusted data. Raises RuleError, naming `source` and the fault."""
    if not isinstance(fields, dict) or not isinstance(fields.get("name"), str) or not fields["name"].strip():
        raise RuleError(f"{source}: each rule must be a table with a name")
    where = f"{source}: rule {fields['name'][:60]!r}"
    for name, value in fields.items():
        if name not in DEFINITION:
            raise RuleError(f"{where} has an unknown field {name!r}; the fields are {', '.join(DEFINITION)}")
        if fault := _fault(name, value):
            raise RuleError(f"{where}: {name} {fault}")
    rule = Rule(**fields)
    if not rule.programs and not rule.signature:
        raise RuleError(f'{where} would never apply; give programs, or ["*"] for any')
    try:
        matcher(rule.removing + rule.keep)
    except ValueError as error:
        raise RuleError(f"{where}: {error}") from None
    return rule


def _fault(name: str, value: object) -> str:
    if name in ("head", "tail"):
        return "" if type(value) is int and 0 <= value <= 1000 else "must be a whole number from 0 to 1000"
    listed = name == "programs" or name in _LISTS
    texts = value if listed else [value]
    if not isinstance(texts, (list, tuple)) or not all(isinstance(text, str) for text in texts):
        return "must be a list of strings" if listed else "must be a string"
    if len(texts) > MAX_PATTERNS or any(len(text) > MAX_PATTERN_CHARS for text in texts):
        return f"is past the limit of {MAX_PATTERNS} entries of {MAX_PATTERN_CHARS} characters"
    for text in texts:
        if name in ("name", "label", "programs"):
            spaced = name != "label" and text.split() != [text]
            if spaced or len(text) > 80 or not text.isprintable() or "]" in text or "[" in text:
                return "must be up to 80 printable characters, with no brackets" + " or spaces" * (name != "label")
            continue
        try:
            if compiled(text).programsize > _MAX_PROGRAM:
                return f"has a pattern that is too large once its repeats are written out: {text!r}"
        except ValueError as error:
            return f"has a pattern that is not valid RE2: {text!r} ({error})"
    return ""
