"""Rules as files: ours, in TOML or JSON, and TACO's JSON rule cache."""

from __future__ import annotations

import json
import re
import tomllib
from itertools import chain
from pathlib import Path
from typing import Any

import tomlkit

from tersely.output.patterns import literal
from tersely.rules.schema import REMOVING_FIELDS, START_CONFIDENCE, Origin, Rule, parse_rule
from tersely.support.errors import RuleError

_MAX_MEGABYTES = 16
MAX_BYTES = _MAX_MEGABYTES * 2**20
_MAX_USES = 10**15
_JSON_START = re.compile(r"\s*+\[?\s*+\{")  # an object or a list of them; TOML never starts so
# TACO's name for each field, and ours.
_FROM_TACO = {
    "rule_id": "name",
    "trigger_regex": "trigger",
    "strip_patterns": "strip",
    "keep_patterns": "keep",
    "keep_first_n": "head",
    "keep_last_n": "tail",
    "confidence": "confidence",
    "times_applied": "uses",
}


def read_rules(path: Path) -> list[Rule | RuleError]:
    """Return the file's rules, with a RuleError in place of each invalid one.

    Raises RuleError if the file as a whole can't be read.
    """
    rules: list[Rule | RuleError] = []
    for fields in _read_tables(path):
        try:
            rules.append(_rule_from_table(fields, str(path)))
        except RuleError as error:
            rules.append(error)
    return rules


def _read_tables(path: Path) -> list[Any]:
    """Return the fields of each rule in the file, not yet checked."""
    document = _read_json_or_toml(path)
    # A file is a bare list of rules, or maps keys to such lists: "rule" in tersely's format, categories in TACO's.
    lists = [document] if isinstance(document, list) else list(document.values())
    if not all(isinstance(tables, list) for tables in lists) or not any(lists):
        raise RuleError(f"{path}: holds no rules; write each as a [[rule]] table")
    return list(chain.from_iterable(lists))


def _read_json_or_toml(path: Path) -> Any:
    """Return the data in a file of JSON or TOML. Raises RuleError, naming the cause, if it is neither."""
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise RuleError(f"{path}: a file of rules may have up to {_MAX_MEGABYTES} MB")
    try:
        text = data.decode("utf-8-sig")
        return json.loads(text) if _JSON_START.match(text) else tomllib.loads(text)
    except UnicodeDecodeError:
        raise RuleError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        cause = "it holds NUL bytes, as UTF-16 does; save it as UTF-8" if b"\0" in data else error
        raise RuleError(f"{path}: not valid TOML or JSON: {cause}") from None


def _from_taco(fields: dict[str, Any], source: str) -> dict[str, Any]:
    """Convert a TACO rule's fields to tersely's. `max_lines` is dropped, as it would cut lines without reading them."""
    rule_id = str(fields["rule_id"])
    if not fields.get("trigger_regex"):  # TACO has no list of programs, so only this limits where the rule applies
        raise RuleError(f"{source}: rule {rule_id[:60]!r} has no trigger_regex; use '.' for any command")
    converted = {_FROM_TACO[name]: value for name, value in fields.items() if name in _FROM_TACO and value is not None}
    return {**converted, "programs": ["*"], "label": rule_id.replace("_", " ")}


def _rule_from_table(fields: Any, source: str) -> Rule:
    """Make a rule, with its scores, from one table in tersely's format or TACO's. Raises RuleError if invalid."""
    if not isinstance(fields, dict):
        return parse_rule(fields, source)  # raises the RuleError for a rule that is no table
    if "rule_id" in fields:
        fields = _from_taco(fields, source)
    confidence = fields.pop("confidence", START_CONFIDENCE)
    uses = fields.pop("uses", 0)
    rule = parse_rule(fields, source)
    is_confidence_valid = type(confidence) in (int, float) and 0 <= confidence <= 1
    is_uses_valid = type(uses) is int and 0 <= uses < _MAX_USES
    if not is_confidence_valid or not is_uses_valid:
        raise RuleError(f"{source}: rule {rule.name!r}: confidence must be from 0 to 1, and uses a whole number")
    return rule.changed(confidence=float(confidence), uses=uses, origin=Origin.IMPORTED)


def write_rules(rules: list[Rule], file_format: str) -> str:
    """Return the rules as the text of a file. `file_format` is toml, json or taco."""
    tables = [_table_from_rule(rule) for rule in rules]
    if file_format == "taco":
        return json.dumps({"general": [_to_taco(rule) for rule in rules if rule.strip]}, indent=2) + "\n"
    if file_format == "json":
        return json.dumps({"rule": tables}, indent=2) + "\n"
    return tomlkit.dumps({"rule": tables})


def _table_from_rule(rule: Rule) -> dict[str, Any]:
    """Return a rule's fields and scores, to be written to a file.

    A replacement of a bundled rule is written without its removing patterns. Whoever imports it has the bundled rule
    already, and `keep` patterns protect lines from every rule.
    """
    replaces_bundled_rule = rule.bundled and rule.parent
    if replaces_bundled_rule:
        no_removing_patterns = dict.fromkeys(REMOVING_FIELDS, ())
        rule = rule.changed(**no_removing_patterns)
    return {**rule.written_fields(), "confidence": round(rule.confidence, 4), "uses": rule.uses}


def _to_taco(rule: Rule) -> dict[str, Any]:
    """Return a rule under TACO's names. TACO has no list of programs, so they become the trigger."""
    if "*" in rule.programs:
        rule = rule.changed(trigger=rule.trigger or ".")
    else:
        any_program = "|".join(map(literal, rule.programs))
        rule = rule.changed(trigger=rf"\b(?:{any_program})\b")
    fields = {taco_name: getattr(rule, our_name) for taco_name, our_name in _FROM_TACO.items()}
    return {"description": rule.label, **fields}
