"""Rules as files: ours, in TOML or JSON, and TACO's JSON rule cache."""

from __future__ import annotations

import json
import re
import tomllib
from pathlib import Path
from typing import Any

import tomlkit

from tersely.output.patterns import literal
from tersely.rules.schema import DEFINITION, REMOVING, START_CONFIDENCE, Origin, Rule, checked
from tersely.support.errors import RuleError

MAX_BYTES = 16 * 2**20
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
    """Each rule, or what is wrong with it. Raises RuleError if the file as a whole can't be read."""
    rules: list[Rule | RuleError] = []
    for fields in _tables(path):
        try:
            rules.append(_rule(fields, str(path)))
        except RuleError as error:
            rules.append(error)
    return rules


def _tables(path: Path) -> list[Any]:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise RuleError(f"{path}: a file of rules may have up to {MAX_BYTES >> 20} MB")
    try:
        text = data.decode("utf-8-sig")
        document = json.loads(text) if re.match(r"\s*+\[?\s*+\{", text) else tomllib.loads(text)
    except UnicodeDecodeError:
        raise RuleError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        cause = "it holds NUL bytes, as UTF-16 does; save it as UTF-8" if b"\0" in data else error
        raise RuleError(f"{path}: not valid TOML or JSON: {cause}") from None
    document = {"rule": document} if isinstance(document, list) else document
    if not all(isinstance(tables, list) for tables in document.values()) or not any(document.values()):
        raise RuleError(f"{path}: holds no rules; write each as a [[rule]] table")
    return [fields for tables in document.values() for fields in tables]  # TACO has a list a category


def _from_taco(fields: dict[str, Any], source: str) -> dict[str, Any]:
    """Its `max_lines` is left out, as no rule here cuts lines that it doesn't describe."""
    if not fields.get("trigger_regex"):  # nothing else keeps it to its own commands
        raise RuleError(f"{source}: rule {str(fields['rule_id'])[:60]!r} has no trigger_regex; use '.' for any command")
    ours = {_FROM_TACO[name]: value for name, value in fields.items() if name in _FROM_TACO and value is not None}
    return {**ours, "programs": ["*"], "label": str(fields["rule_id"]).replace("_", " ")}


def _rule(fields: Any, source: str) -> Rule:
    if not isinstance(fields, dict):
        return checked(fields, source)
    fields = _from_taco(fields, source) if "rule_id" in fields else fields
    confidence = fields.pop("confidence", START_CONFIDENCE)
    uses = fields.pop("uses", 0)
    rule = checked(fields, source)
    if (
        type(confidence) not in (int, float)
        or not 0 <= confidence <= 1
        or type(uses) is not int
        or not 0 <= uses < 1e15
    ):
        raise RuleError(f"{source}: rule {rule.name!r}: confidence must be from 0 to 1, and uses a whole number")
    return rule.changed(confidence=float(confidence), uses=uses, origin=Origin.IMPORTED)


def write_rules(rules: list[Rule], form: str) -> str:
    """`form` is toml, json or taco."""
    tables = [_table(rule) for rule in rules]
    if form == "taco":
        return json.dumps({"general": [_to_taco(rule) for rule in rules if rule.strip]}, indent=2) + "\n"
    if form == "json":
        return json.dumps({"rule": tables}, indent=2) + "\n"
    return tomlkit.dumps({"rule": tables})


def _table(rule: Rule) -> dict[str, Any]:
    if rule.bundled and rule.parent:  # the other machine has the rest, and a keep pattern binds every rule
        rule = rule.changed(**dict.fromkeys(REMOVING, ()))
    fields = {name: value for name, value in rule.definition().items() if name in DEFINITION}
    return {**fields, "confidence": round(rule.confidence, 4), "uses": rule.uses}


def _to_taco(rule: Rule) -> dict[str, Any]:
    programs = rf"\b(?:{'|'.join(map(literal, rule.programs))})\b"
    rule = rule.changed(trigger=(rule.trigger or ".") if "*" in rule.programs else programs)
    return {"description": rule.label, **{theirs: getattr(rule, ours) for theirs, ours in _FROM_TACO.items()}}
