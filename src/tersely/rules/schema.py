"""A rule is data. One executor applies every rule, whoever wrote it."""

from __future__ import annotations

import json
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from tersely.output.patterns import compiled, matcher
from tersely.support.errors import RuleError

START_CONFIDENCE = 0.8
MAX_PATTERNS = 60
MAX_PATTERN_CHARS = 600
_MAX_PROGRAM = 50_000  # RE2's instructions for one pattern; the largest bundled one has under 400

REMOVING = ("strip", "blocks", "titles", "starts", "updates", "setup")
_LISTS = ("programs", "keep", *REMOVING)
_WORDS = ("name", "label", "unit", "programs")  # these are text, and the other strings are patterns
# What a rule's name is computed from. The order is fixed, as pools hold the names.
_NAMING = ("programs", "trigger", "unless", "signature", "strip", "keep", "blocks", "titles", "head", "tail")
DEFINITION = ("name", "label", *_NAMING, "starts", "updates", "setup", "picks", "unit", "counts")


class Origin(StrEnum):
    BUNDLED = "bundled"
    MINED = "mined"
    MODEL = "model"
    IMPORTED = "imported"
    SHARED = "shared"


@dataclass(frozen=True)
class Rule:
    name: str = ""
    label: str = "routine output"  # completes "42 lines of …"
    unit: str = ""  # completes "42 …s", in place of the label
    counts: str = ""  # a removed line that is one `unit`
    programs: tuple[str, ...] = ()  # "*" is any
    trigger: str = ""  # must be found in the command, once wrappers are peeled
    unless: str = ""  # found in the command, it asks for this rule's lines
    picks: str = ""  # the same, but only while those lines are few
    signature: str = ""  # an output line that makes the rule apply under any program that does work
    strip: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()  # beats the patterns that remove, in this rule and in every other
    blocks: tuple[str, ...] = ()  # removes a line and those indented under it
    titles: tuple[str, ...] = ()  # removes a line only if all that it heads goes too
    starts: tuple[str, ...] = ()  # removes a step's first line only if a later line names the step
    updates: tuple[str, ...] = ()  # removes a line only if a later one says the same, numbers and marks aside
    setup: tuple[str, ...] = ()  # removes a line only if nothing failed
    head: int = 0
    tail: int = 0
    origin: Origin = Origin.MINED
    parent: str = ""  # the rule that this one replaced after complaints
    # What the pool knows about it.
    confidence: float = START_CONFIDENCE
    uses: int = 0
    replaced_by: str = ""
    disabled: bool = False

    def __post_init__(self) -> None:
        """Give the lists and strings of JSON and TOML their types."""
        for name in _LISTS:
            object.__setattr__(self, name, tuple(getattr(self, name)))
        object.__setattr__(self, "origin", Origin(self.origin))

    @property
    def rank(self) -> float:
        return self.confidence * (self.uses + 1)

    @property
    def bundled(self) -> bool:
        """Bundled rules and their replacements are tested against real tools, so they need fewer safeguards."""
        return self.origin is Origin.BUNDLED

    @property
    def in_use(self) -> bool:
        return not self.disabled and not self.replaced_by

    @property
    def removing(self) -> tuple[str, ...]:
        return self.strip + self.blocks + self.titles + self.starts + self.updates + self.setup

    @property
    def stem(self) -> str:
        return stem_of(self.name)

    def definition(self) -> dict[str, Any]:
        """The fields that are set, scores aside, as JSON data."""
        values = {name: getattr(self, name) for name in DEFINITION}
        values |= {"origin": self.origin.value, "parent": self.parent}
        return {name: list(value) if name in _LISTS else value for name, value in values.items() if value}

    def changed(self, **fields: Any) -> Rule:
        return replace(self, **fields)

    def keeping(self, patterns: Sequence[str]) -> Rule:
        """The same rule with more lines to keep."""
        return replace(self, keep=tuple(dict.fromkeys([*self.keep, *patterns])))

    def named(self, stem: str) -> Rule:
        """Name the rule after what it does, so that two tasks that learn the same rule add up its uses."""
        digest = zlib.crc32(json.dumps([getattr(self, name) for name in _NAMING]).encode())
        return replace(self, name=f"{stem}-{digest:08x}")


def stem_of(name: str) -> str:
    """The name without its digest. A rule shares it with its replacements, and with others learned for its program."""
    return re.sub(r"-[0-9a-f]{8}$", "", name)


def checked(fields: object, source: str) -> Rule:
    """Make a rule from untrusted data. Raises RuleError, naming `source` and the fault."""
    if not isinstance(fields, Mapping) or not isinstance(fields.get("name"), str) or not fields["name"].strip():
        raise RuleError(f"{source}: each rule must be a table with a name")
    where = f"{source}: rule {fields['name'][:60]!r}"
    for name, value in fields.items():
        if name not in DEFINITION:
            raise RuleError(f"{where} has an unknown field {name!r}; the fields are {', '.join(DEFINITION)}")
        if fault := _field_fault(name, value):
            raise RuleError(f"{where}: {name} {fault}")
    rule = Rule(**fields)
    if not rule.programs and not rule.signature:
        raise RuleError(f'{where} would never apply; give programs, or ["*"] for any')
    try:
        matcher(rule.removing + rule.keep)
    except ValueError as error:
        raise RuleError(f"{where}: {error}") from None
    return rule


def validate(rule: Rule, source: str) -> None:
    """Check a rule that was put together in code as `checked` checks data."""
    checked({name: value for name, value in rule.definition().items() if name in DEFINITION}, source)


def _field_fault(name: str, value: object) -> str:
    if name in ("head", "tail"):
        return "" if type(value) is int and 0 <= value <= 1000 else "must be a whole number from 0 to 1000"
    texts = value if name in _LISTS else [value]
    if not isinstance(texts, (list, tuple)) or not all(isinstance(text, str) for text in texts):
        return "must be a list of strings" if name in _LISTS else "must be a string"
    if len(texts) > MAX_PATTERNS or any(len(text) > MAX_PATTERN_CHARS for text in texts):
        return f"is past the limit of {MAX_PATTERNS} entries of {MAX_PATTERN_CHARS} characters"
    faults = (_word_fault(name, text) if name in _WORDS else _pattern_fault(text) for text in texts)
    return next(filter(None, faults), "")


def _word_fault(name: str, text: str) -> str:
    """These words reach markers, which a bracket would end early."""
    plain = len(text) <= 80 and text.isprintable() and "[" not in text and "]" not in text
    if name in ("label", "unit"):
        return "" if plain else "must be up to 80 printable characters, with no brackets"
    return (
        "" if plain and text.split() == [text] else "must be up to 80 printable characters, with no brackets or spaces"
    )


def _pattern_fault(text: str) -> str:
    try:
        if compiled(text).programsize > _MAX_PROGRAM:
            return f"has a pattern that is too large once its repeats are written out: {text!r}"
    except ValueError as error:
        return f"has a pattern that is not valid RE2: {text!r} ({error})"
    return ""
