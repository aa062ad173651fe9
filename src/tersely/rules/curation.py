"""What a person does to the pool: look a rule up, try it, switch it off, reset it, bring rules in."""

from __future__ import annotations

from dataclasses import dataclass

from tersely.output.command import command_of
from tersely.output.screen import read_screen
from tersely.rules.executor import Selection
from tersely.rules.learning.gate import refusal, stored_diagnostics
from tersely.rules.pool import Pool
from tersely.rules.schema import START_CONFIDENCE, Origin, Rule
from tersely.rules.scores import scored
from tersely.rules.triggers import takes_rules
from tersely.support.errors import RuleError

_WRITTEN_BY_PEOPLE = (Origin.BUNDLED, Origin.IMPORTED)


@dataclass(frozen=True)
class TriedLine:
    text: str
    removed_by: str  # a rule's name, or empty


@dataclass(frozen=True)
class Reset:
    """What a reset undid."""

    back_offs: int
    restored: list[str]  # rules that had been replaced
    forgotten: list[str]  # learned rules and replacements


def named(pool: Pool, name: str) -> Rule:
    if rule := pool.get(name.encode(errors="replace").decode()):
        return rule
    raise RuleError(f"no rule is named {name!r}; `tersely rules list` shows them all")


def lineage(pool: Pool, rule: Rule) -> list[Rule]:
    """The rule's line, from its first ancestor to its last replacement."""
    line = [rule]
    while (parent := pool.get(line[0].parent)) and parent not in line:
        line.insert(0, parent)
    while (successor := pool.get(line[-1].replaced_by)) and successor not in line:
        line.append(successor)
    return line


def switch(pool: Pool, name: str, *, disabled: bool) -> list[Rule]:
    """Disable or enable the rule, and its replacements with it."""
    rule = named(pool, name)
    line = lineage(pool, rule)
    switched = line[line.index(rule) :]
    for member in switched:
        pool.put(member.changed(disabled=disabled))
    return switched


def reset(pool: Pool, name: str | None = None) -> Reset:
    """Undo what complaints and learning did to one rule's line, or to all. What a person disabled stays so."""
    with pool.store.db.transaction():
        rules = pool.all()
        if name is not None:
            rules = _family(rules, lineage(pool, named(pool, name))[0])
        names = {rule.name for rule in rules}.union(pool.owed.names() if name is None else ())
        back_offs = [back_off for back_off in pool.back_offs() if name is None or back_off.rule in names]
        names.update(back_off.rule for back_off in back_offs)
        # A learned rule that was complained of comes back first; a second reset forgets it.
        complained = name is not None and (bool(back_offs) or len(rules) > 1)
        staying = [
            rule
            for rule in rules
            if not rule.parent and (rule.origin in _WRITTEN_BY_PEOPLE or rule.disabled or complained)
        ]
        restored = [rule for rule in staying if rule.replaced_by]
        for rule in restored:
            pool.put(rule.changed(replaced_by="", confidence=START_CONFIDENCE))
        forgotten = [rule.name for rule in rules if rule not in staying]
        pool.rows.delete(forgotten)
        pool.owed.discard(names)
        pool.back_off_rows.delete(names)
        pool.remember_restored([rule.name for rule in restored])
    return Reset(len(back_offs), [rule.name for rule in restored], forgotten)


def _family(rules: list[Rule], root: Rule) -> list[Rule]:
    """The rule and all that descend from it. Parallel tasks may have replaced it more than once."""
    family = [root]
    for member in family:
        family += [rule for rule in rules if rule.parent == member.name and rule not in family]
    return family


def objection(pool: Pool, rule: Rule) -> str:
    """Why the gate would refuse the rule, tried on stored outputs of its programs; empty if it passes."""
    return refusal(rule, stored_diagnostics(pool.store, rule.programs))


def adopt(pool: Pool, rule: Rule) -> str:
    """Add an imported rule, or say why not. One that is here already keeps its scores."""
    own = pool.get(rule.name)
    if own and own.bundled and not own.parent:
        return "a bundled rule has this name"
    if reason := objection(pool, rule):
        return reason
    if own is None:
        pool.put(rule)
    elif own.origin is Origin.IMPORTED and own.definition() != rule.definition():
        pool.put(scored(rule, own).changed(replaced_by=""))
    return ""


def trial(rules: list[Rule], command: str, output: str) -> list[TriedLine]:
    """Each line with the rule that would remove it. With no command, triggers are taken as met."""
    if not command:
        command = "program build"
        rules = [rule.changed(programs=("*",), trigger="") for rule in rules]
    sheet = read_screen(output, command_of(command))
    going: dict[int, Rule] = {}
    for segment in sheet.segments:
        if takes_rules(segment.command):
            selection = Selection(sheet, segment)
            selection.add(rules)
            going |= selection.removals()
    shown = [i for i, verdict in enumerate(sheet.gone) if not verdict]
    return [TriedLine(sheet.lines[i], going[i].name if i in going else "") for i in shown]
