"""What a person does to the pool: look a rule up, try it, switch it off, reset it, bring rules in."""

from __future__ import annotations

from dataclasses import dataclass

from tersely.output.command import Command, command_of
from tersely.output.screen import read_screen
from tersely.rules.executor import Selection
from tersely.rules.learning.gate import refusal, stored_diagnostics
from tersely.rules.pool import BackOff, Pool
from tersely.rules.schema import START_CONFIDENCE, Origin, Rule
from tersely.rules.scores import scored
from tersely.rules.triggers import in_command, takes_rules, why_not_applicable
from tersely.support.errors import RuleError

_WRITTEN_BY_PEOPLE = (Origin.BUNDLED, Origin.IMPORTED)


@dataclass(frozen=True)
class TriedLine:
    text: str
    removed_by: str  # a rule's name, or empty


@dataclass(frozen=True)
class Trial:
    lines: list[TriedLine]
    not_applied: dict[str, str]  # why, by the rule's name


@dataclass(frozen=True)
class Reset:
    """What a reset undid."""

    back_offs: int
    restored: list[str]  # rules that had been replaced
    forgotten: list[str]  # learned rules and replacements


def named(pool: Pool, name: str) -> Rule:
    """Return the rule of this name. Raises RuleError if there is none."""
    rule = pool.get(name.encode(errors="replace").decode())  # an argument may not be valid text
    if rule is None:
        raise RuleError(f"no rule is named {name!r}; `tersely rules list` shows them all")
    return rule


def lineage(pool: Pool, rule: Rule) -> list[Rule]:
    """Return the rule with those that it replaced before it, and those that replaced it after it."""
    line = [rule]
    parent = pool.get(rule.parent)
    while parent and parent not in line:
        line.insert(0, parent)
        parent = pool.get(parent.parent)
    successor = pool.get(rule.replaced_by)
    while successor and successor not in line:
        line.append(successor)
        successor = pool.get(successor.replaced_by)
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
    """Undo what complaints and learning did to one rule, or to all. What a person disabled stays so."""
    with pool.store.db.transaction():
        return _reset_all(pool) if name is None else _reset_line(pool, name)


def _reset_all(pool: Pool) -> Reset:
    """Reset every rule, and drop what open sessions have yet to write back."""
    unwritten = pool.owed.names()
    pool.owed.discard(unwritten)
    undone = _undo(pool, pool.all(), pool.back_offs(), keep_learned=False)
    pool.back_off_rows.delete(unwritten)  # faded ones too
    return undone


def _reset_line(pool: Pool, name: str) -> Reset:
    """Reset a rule with its ancestors and replacements.

    A learned rule that was complained of comes back; only a second reset forgets it.
    """
    first_ancestor = lineage(pool, named(pool, name))[0]
    rules = _family(pool.all(), first_ancestor)
    names = {rule.name for rule in rules}
    back_offs = [back_off for back_off in pool.back_offs() if back_off.rule in names]
    was_complained_of = bool(back_offs) or len(rules) > 1
    return _undo(pool, rules, back_offs, keep_learned=was_complained_of)


def _undo(pool: Pool, rules: list[Rule], back_offs: list[BackOff], *, keep_learned: bool) -> Reset:
    """Delete the back-offs and the replacements, and put what they had replaced back in use."""
    restored = []
    forgotten = []
    for rule in rules:
        is_a_persons_choice = rule.origin in _WRITTEN_BY_PEOPLE or rule.disabled
        if rule.parent or not (is_a_persons_choice or keep_learned):
            forgotten.append(rule.name)
        elif rule.replaced_by:
            pool.put(rule.changed(replaced_by="", confidence=START_CONFIDENCE))
            restored.append(rule.name)
    names = {rule.name for rule in rules} | {back_off.rule for back_off in back_offs}
    pool.rows.delete(forgotten)
    pool.owed.discard(names)
    pool.back_off_rows.delete(names)
    pool.remember_restored(restored)
    return Reset(len(back_offs), restored, forgotten)


def _family(rules: list[Rule], root: Rule) -> list[Rule]:
    """Return the rule and all that descend from it. Parallel tasks may have replaced it more than once."""
    family = [root]
    for member in family:  # the list grows as we go
        family += [rule for rule in rules if rule.parent == member.name and rule not in family]
    return family


def objection(pool: Pool, rule: Rule) -> str:
    """Return why the gate would refuse the rule, tried on stored outputs of its programs; empty if it passes."""
    return refusal(rule, stored_diagnostics(pool.store, rule.programs))


def adopt(pool: Pool, rule: Rule) -> str:
    """Add an imported rule, or return why not. One that is here already keeps its scores."""
    own = pool.get(rule.name)
    if own and own.bundled and not own.parent:
        return "a bundled rule has this name"
    reason = objection(pool, rule)
    if reason:
        return reason
    if own is None:
        pool.put(rule)
    elif own.origin is Origin.IMPORTED and own.definition() != rule.definition():
        pool.put(scored(rule, own).changed(replaced_by=""))
    return ""


def trial(rules: list[Rule], command: str, output: str) -> Trial:
    """Return each line with the rule that would remove it, and why any rule can't.

    With no command, triggers count as met.
    """
    if not command:
        command = "program build"
        rules = [rule.changed(programs=("*",), trigger="") for rule in rules]
    sheet = read_screen(output, command_of(command))
    removed_by: dict[int, str] = {}
    tried: list[Rule] = []
    for segment in sheet.segments:
        if takes_rules(segment.command):
            selection = Selection(sheet, segment)
            selection.add(rules)
            tried += selection.tried
            removed_by |= {number: rule.name for number, rule in selection.removals().items()}
    on_screen = [number for number, verdict in enumerate(sheet.gone) if not verdict]
    lines = [TriedLine(sheet.lines[number], removed_by.get(number, "")) for number in on_screen]
    idle = [rule for rule in rules if rule.name not in removed_by.values()]
    return Trial(lines, _hindrances(idle, command_of(command), tried) if output.strip() else {})


def _hindrances(rules: list[Rule], command: Command, tried: list[Rule]) -> dict[str, str]:
    """For each of the rules that the command keeps from removing lines, by its name, how it does."""
    reasons = {}
    for rule in rules:
        if rule not in tried:
            reasons[rule.name] = why_not_applicable(rule, command)
        elif in_command(rule.unless, command) or in_command(rule.picks, command):
            reasons[rule.name] = "the command asks for its lines, by the rule's `unless` or `picks`"
    return reasons
