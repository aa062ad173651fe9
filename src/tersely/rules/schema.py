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
_MAX_WORD_CHARS = 80
_MAX_END_LINES = 1000  # that a rule may keep at the head or the tail
_MAX_RE2_INSTRUCTIONS = 50_000  # RE2's instructions for one pattern; the largest bundled one has under 400

REMOVING_FIELDS = ("strip", "blocks", "titles", "starts", "updates", "setup")
_LIST_FIELDS = ("programs", "keep", *REMOVING_FIELDS)
_PLAIN_TEXT_FIELDS = ("name", "label", "unit", "programs")  # these are text, and the other strings are patterns
# What a rule's name is computed from. The order is fixed, as pools hold the names.
_NAMING_FIELDS = ("programs", "trigger", "unless", "signature", "strip", "keep", "blocks", "titles", "head", "tail")
DEFINITION_FIELDS = ("name", "label", *_NAMING_FIELDS, "starts", "updates", "setup", "picks", "unit", "counts")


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
        """Turn the lists that JSON and TOML give into tuples, and the origin into its enum."""
        for name in _LIST_FIELDS:  # the class is frozen, so plain assignment is not allowed
            object.__setattr__(self, name, tuple(getattr(self, name)))
        object.__setattr__(self, "origin", Origin(self.origin))

    @property
    def rank(self) -> float:
        """What the pool is sorted by: confidence, weighted by use."""
        return self.confidence * (self.uses + 1)

    @property
    def bundled(self) -> bool:
        """Whether it ships with tersely, or replaces a rule that does. Those are tested, and need fewer safeguards."""
        return self.origin is Origin.BUNDLED

    @property
    def in_use(self) -> bool:
        return not self.disabled and not self.replaced_by

    @property
    def removing(self) -> tuple[str, ...]:
        """All its patterns that remove lines."""
        return self.strip + self.blocks + self.titles + self.starts + self.updates + self.setup

    @property
    def stem(self) -> str:
        """Its name without the digest at the end, which it shares with its replacements."""
        return stem_of(self.name)

    def definition(self) -> dict[str, Any]:
        """Return the non-empty fields as JSON data, without scores such as `confidence` and `uses`."""
        values = {name: getattr(self, name) for name in DEFINITION_FIELDS}
        values |= {"origin": self.origin.value, "parent": self.parent}
        return {name: list(value) if name in _LIST_FIELDS else value for name, value in values.items() if value}

    def written_fields(self) -> dict[str, Any]:
        """Return the fields that go into a rules file: the definition without `origin` and `parent`."""
        return {name: value for name, value in self.definition().items() if name in DEFINITION_FIELDS}

    def changed(self, **fields: Any) -> Rule:
        """Return a copy with these fields replaced."""
        return replace(self, **fields)

    def keeping(self, patterns: Sequence[str]) -> Rule:
        """Return a copy with these patterns added to `keep`."""
        return replace(self, keep=tuple(dict.fromkeys([*self.keep, *patterns])))

    def named(self, stem: str) -> Rule:
        """Return a copy whose name is `stem` plus a digest of its patterns, as in `pip-1a2b3c4d`.

        Two tasks that learn the same rule thus give it the same name, and its uses add up.
        """
        behaviour = json.dumps([getattr(self, name) for name in _NAMING_FIELDS])
        digest = zlib.crc32(behaviour.encode())
        return replace(self, name=f"{stem}-{digest:08x}")


def stem_of(name: str) -> str:
    """Return a rule's name without its digest: "pip" for "pip-1a2b3c4d".

    A rule shares this stem with its replacements, and with other rules that were learned for its program.
    """
    return re.sub(r"-[0-9a-f]{8}$", "", name)


def parse_rule(fields: object, source: str) -> Rule:
    """Make a rule from untrusted data. Raises RuleError, naming `source` and the fault."""
    if not isinstance(fields, Mapping) or not _has_name(fields):
        raise RuleError(f"{source}: each rule must be a table with a name")
    where = f"{source}: rule {fields['name'][:60]!r}"
    for name, value in fields.items():
        if name not in DEFINITION_FIELDS:
            raise RuleError(f"{where} has an unknown field {name!r}; the fields are {', '.join(DEFINITION_FIELDS)}")
        problem = _field_error(name, value)
        if problem:
            raise RuleError(f"{where}: {name} {problem}")
    rule = Rule(**fields)
    if not rule.programs and not rule.signature:
        raise RuleError(f'{where} would never apply; give programs, or ["*"] for any')
    try:
        matcher(rule.removing + rule.keep)  # compile the patterns as one set, which may be too large
    except ValueError as error:
        raise RuleError(f"{where}: {error}") from None
    return rule


def validate(rule: Rule, source: str) -> None:
    """Raise RuleError if a rule that was built in code would be refused when read from a file."""
    parse_rule(rule.written_fields(), source)


def _has_name(fields: Mapping[str, object]) -> bool:
    name = fields.get("name")
    return isinstance(name, str) and name.strip() != ""


def _field_error(name: str, value: object) -> str:
    """Return what is wrong with a field's value, such as "must be a string"; empty if it is valid."""
    if name in ("head", "tail"):
        is_count = type(value) is int and 0 <= value <= _MAX_END_LINES
        return "" if is_count else f"must be a whole number from 0 to {_MAX_END_LINES}"
    if name not in _LIST_FIELDS:
        return _strings_error(name, [value]) if isinstance(value, str) else "must be a string"
    if isinstance(value, (list, tuple)) and all(isinstance(text, str) for text in value):
        return _strings_error(name, value)
    return "must be a list of strings"


def _strings_error(name: str, texts: Sequence[str]) -> str:
    """Return what is wrong with the first invalid string of the field `name`; empty if all are valid."""
    if len(texts) > MAX_PATTERNS or any(len(text) > MAX_PATTERN_CHARS for text in texts):
        return f"is past the limit of {MAX_PATTERNS} entries of {MAX_PATTERN_CHARS} characters"
    for text in texts:
        problem = _plain_text_error(name, text) if name in _PLAIN_TEXT_FIELDS else _pattern_error(text)
        if problem:
            return problem
    return ""


def _plain_text_error(name: str, text: str) -> str:
    """Return why the text is no valid name, program, label or unit; empty if it is valid.

    Brackets are refused because the text goes into markers such as `[42 lines of ...]`.
    """
    is_plain = len(text) <= _MAX_WORD_CHARS and text.isprintable() and "[" not in text and "]" not in text
    requirement = f"must be up to {_MAX_WORD_CHARS} printable characters, with no brackets"
    if name in ("label", "unit"):
        return "" if is_plain else requirement
    is_one_word = text.split() == [text]
    return "" if is_plain and is_one_word else f"{requirement} or spaces"


def _pattern_error(text: str) -> str:
    """Return why a pattern can't be used; empty if it can."""
    try:
        if compiled(text).programsize > _MAX_RE2_INSTRUCTIONS:
            return f"has a pattern that is too large once its repeats are written out: {text!r}"
    except ValueError as error:
        return f"has a pattern that is not valid RE2: {text!r} ({error})"
    return ""
