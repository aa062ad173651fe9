"""What a person does to the pool: look a rule up, try it, switch it off, bring rules in."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tersely.output.command import command_of
from tersely.output.echo import Terminal
from tersely.output.pipeline import read_screen
from tersely.rules.executor import Selection
from tersely.rules.learning.gate import refusal
from tersely.rules.schema import Rule
from tersely.support.errors import RuleError

if TYPE_CHECKING:
    from tersely.store.pool import Pool


def named(pool: Pool, name: str) -> Rule:
    if rule := pool.get(name.encode(errors="replace").decode()):
        return rule
    raise RuleError(f"no rule is named {name!r}; `tersely rules list` shows them all")


def lineage(pool: Pool, rule: Rule) -> list[Rule]:
    """From the first ancestor to the last replacement."""
    line = [rule]
    while (parent := pool.get(line[0].parent)) and parent.name not in (known.name for known in line):
        line.insert(0, parent)
    while (heir := pool.get(line[-1].replaced_by)) and heir.name not in (known.name for known in line):
        line.append(heir)
    return line


def switch(pool: Pool, name: str, *, disabled: bool) -> list[Rule]:
    """The rule's replacements go with it."""
    line = lineage(pool, rule := named(pool, name))
    for member in (switched := line[line.index(rule) :]):
        pool.put(member.changed(disabled=disabled))
    return switched


def objection(pool: Pool, rule: Rule) -> str:
    """Why the gate would refuse the rule, tried on stored outputs of its programs; empty if it passes."""
    return refusal(rule, [sheet for program in rule.programs or "*" for sheet in pool.samples(program)])


def adopt(pool: Pool, rule: Rule) -> str:
    """Add an imported rule, or say why not. One that is here already keeps its scores."""
    own = pool.get(rule.name)
    if own and own.bundled and not own.parent:
        return "a bundled rule has this name"
    if reason := objection(pool, rule):
        return reason
    if own is None:
        pool.put(rule)
    elif own.origin == "imported":
        changed = own.definition() != rule.definition()
        scores = {"confidence": own.confidence, "uses": own.uses, "replaced_by": "" if changed else own.replaced_by}
        pool.put(rule.changed(**scores, disabled=own.disabled))
    return ""


def trial(rules: list[Rule], command: str, output: str) -> list[tuple[str, str]]:
    """Each line with the name of the rule that would remove it, or "". With no command, triggers are taken as met."""
    if not command:
        command = next((program for rule in rules for program in rule.programs if program != "*"), "program")
        rules = [rule.changed(programs=("*", *rule.programs), trigger="") for rule in rules]
    sheet = read_screen(output, command_of(command), Terminal())
    going: dict[int, Rule] = {}
    for segment in sheet.segments:
        selection = Selection(sheet, segment)
        selection.add(rules)
        going |= selection.removals()
    return [(going[i].name if i in going else "", line) for i, line in enumerate(sheet.lines) if not sheet.gone[i]]
