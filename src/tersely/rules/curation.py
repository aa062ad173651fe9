"""What a person does to the pool: look a rule up, try it, switch it off, reset it, bring rules in."""

from __future__ import annotations

from dataclasses import dataclass

from tersely.output.command import Command, command_of
from tersely.output.screen import read_screen
from tersely.rules.executor import Selection
from tersely.rules.learning.gate import refusal_reason, stored_diagnostics
from tersely.rules.pool import BackOff, Pool
from tersely.rules.schema import START_CONFIDENCE, Origin, Rule
from tersely.rules.scores import with_scores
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


def find_rule(pool: Pool, name: str) -> Rule:
    """Return the rule of this name. Raises RuleError if there is none."""
    rule = pool.get(name.encode(errors="replace").decode())  # an argument may not be valid text
    if rule is None:
        raise RuleError(f"no rule is named {name!r}; `tersely rules list` shows them all")
    return rule


def replacement_chain(pool: Pool, rule: Rule) -> list[Rule]:
    """Return the rules that this one replaced, the rule itself, and the rules that replaced it, oldest first."""
    chain = [rule]
    parent = pool.get(rule.parent)
    while parent and parent not in chain:
        chain.insert(0, parent)
        parent = pool.get(parent.parent)
    successor = pool.get(rule.replaced_by)
    while successor and successor not in chain:
        chain.append(successor)
        successor = pool.get(successor.replaced_by)
    return chain


def set_disabled(pool: Pool, name: str, *, disabled: bool) -> list[Rule]:
    """Disable or enable the named rule and the rules that replaced it. Return all of those."""
    rule = find_rule(pool, name)
    chain = replacement_chain(pool, rule)
    rule_and_replacements = chain[chain.index(rule) :]
    for member in rule_and_replacements:
        pool.put(member.changed(disabled=disabled))
    return rule_and_replacements


def reset(pool: Pool, name: str | None = None) -> Reset:
    """Undo what complaints and learning did to the named rule, or to all rules. Disabled rules stay disabled."""
    with pool.store.db.transaction():
        return _reset_all(pool) if name is None else _reset_one(pool, name)


def _reset_all(pool: Pool) -> Reset:
    """Reset every rule, and discard what open sessions have learned but not yet written to the pool."""
    unwritten = pool.pending_outcomes.names()
    pool.pending_outcomes.discard(unwritten)
    undone = _undo_learning(pool, pool.all(), pool.back_offs(), keep_learned=False)
    pool.back_off_rows.delete(unwritten)  # including the back-offs that have ended
    return undone


def _reset_one(pool: Pool, name: str) -> Reset:
    """Reset the named rule, with the rules that it replaced and those that replaced it.

    If it is a learned rule with complaints, only those are undone. A second reset deletes the rule.
    """
    first_ancestor = replacement_chain(pool, find_rule(pool, name))[0]
    rules = _with_descendants(pool.all(), first_ancestor)
    names = {rule.name for rule in rules}
    back_offs = [back_off for back_off in pool.back_offs() if back_off.rule in names]
    was_complained_of = bool(back_offs) or len(rules) > 1
    return _undo_learning(pool, rules, back_offs, keep_learned=was_complained_of)


def _undo_learning(pool: Pool, rules: list[Rule], back_offs: list[BackOff], *, keep_learned: bool) -> Reset:
    """Delete the back-offs and the replacement rules, and put the rules that were replaced back in use.

    Learned rules are deleted too, unless `keep_learned` is set or a person disabled them.
    """
    restored = []
    forgotten = []
    for rule in rules:
        is_a_persons_choice = rule.origin in _WRITTEN_BY_PEOPLE or rule.disabled
        is_replacement = bool(rule.parent)
        is_kept = not is_replacement and (is_a_persons_choice or keep_learned)
        if not is_kept:
            forgotten.append(rule.name)
        elif rule.replaced_by:
            pool.put(rule.changed(replaced_by="", confidence=START_CONFIDENCE))
            restored.append(rule.name)
    names = {rule.name for rule in rules} | {back_off.rule for back_off in back_offs}
    pool.rows.delete(forgotten)
    pool.pending_outcomes.discard(names)
    pool.back_off_rows.delete(names)
    pool.remember_restored(restored)
    return Reset(len(back_offs), restored, forgotten)


def _with_descendants(rules: list[Rule], root: Rule) -> list[Rule]:
    """Return the rule and all that descend from it. Parallel tasks may have replaced it more than once."""
    found = [root]
    for member in found:  # the list grows as we go
        found += [rule for rule in rules if rule.parent == member.name and rule not in found]
    return found


def gate_refusal(pool: Pool, rule: Rule) -> str:
    """Return why the gate would refuse the rule, tried on stored outputs of its programs; empty if it passes."""
    return refusal_reason(rule, stored_diagnostics(pool.store, rule.programs))


def import_rule(pool: Pool, rule: Rule) -> str:
    """Add a rule from a file to the pool. Return why it was refused; empty if it was not.

    If an earlier import has the same name, its definition is updated and its scores are kept.
    """
    existing = pool.get(rule.name)
    if existing and existing.bundled and not existing.parent:
        return "a bundled rule has this name"
    reason = gate_refusal(pool, rule)
    if reason:
        return reason
    if existing is None:
        pool.put(rule)
    elif existing.origin is Origin.IMPORTED and existing.definition() != rule.definition():
        pool.put(with_scores(rule, existing).changed(replaced_by=""))
    return ""


def try_rules(rules: list[Rule], command: str, output: str) -> Trial:
    """Try the rules on a sample of output. Return which rule would remove each line, and why any rule doesn't apply.

    If `command` is empty, the rules' programs and triggers are ignored.
    """
    if not command:
        command = "program build"  # any command that counts as a tool doing work
        rules = [rule.changed(programs=("*",), trigger="") for rule in rules]
    sheet = read_screen(output, command_of(command))

    removed_by: dict[int, str] = {}  # line number -> rule name
    tried: list[Rule] = []
    for segment in sheet.segments:
        if takes_rules(segment.command):
            selection = Selection(sheet, segment)
            selection.add(rules)
            tried += selection.tried
            removed_by |= {number: rule.name for number, rule in selection.removals().items()}

    # Lines that were gone before any rule ran, such as redrawn progress bars, are not listed.
    on_screen = [number for number, is_gone in enumerate(sheet.removed) if not is_gone]
    lines = [TriedLine(sheet.lines[number], removed_by.get(number, "")) for number in on_screen]
    if not output.strip():
        return Trial(lines, not_applied={})
    unused = [rule for rule in rules if rule.name not in removed_by.values()]
    return Trial(lines, not_applied=_reasons_not_applied(unused, command_of(command), tried))


def _reasons_not_applied(rules: list[Rule], command: Command, tried: list[Rule]) -> dict[str, str]:
    """Return, by rule name, why the command keeps a rule from removing lines. It triggered the rules in `tried`."""
    reasons = {}
    for rule in rules:
        if rule not in tried:
            reasons[rule.name] = why_not_applicable(rule, command)
        elif in_command(rule.unless, command) or in_command(rule.picks, command):
            reasons[rule.name] = "the command asks for its lines, by the rule's `unless` or `picks`"
    return reasons
