"""Which rules concern a command's output."""

from __future__ import annotations

from collections.abc import Sequence

from tersely.output.command import Command, Kind
from tersely.output.patterns import matcher, utf8
from tersely.rules.schema import Rule


def takes_rules(command: Command) -> bool:
    """Return whether any rule may apply to the command's output. What a script or a reader prints is all content."""
    return command.fetches if command.kind is Kind.READ else bool(command.workers)


def applicable(rules: Sequence[Rule], command: Command, text: bytes) -> list[Rule]:
    """Return the rules whose program and trigger the command has, or whose signature the output has."""
    if command.kind is Kind.WORK:
        signed = _signed(rules, text)
        programs = _names_for(command)
        return [rule for rule in rules if rule.name in signed or _triggered(rule, command, programs)]
    if command.fetches:  # curl's meter is no part of the body that was asked for
        return [rule for rule in rules if rule.bundled and "curl" in rule.programs]
    # A working tool's lines are mixed with a script's. Only a tested rule that recognises its tool can tell them apart.
    tested = [rule for rule in rules if rule.bundled]
    signed = _signed(tested, text)
    return [rule for rule in tested if rule.name in signed]


def why_not_applicable(rule: Rule, command: Command) -> str:
    """Return why `applicable` leaves the rule out for this command, in words for the rule's author."""
    if command.kind is Kind.READ:
        return "the command asks for these lines, so no rule removes any"
    if command.kind is Kind.SCRIPT:
        return (
            "the command counts as a script, which loses no line. Rules apply to a tool that tersely knows, "
            "or to one that is run with a verb such as install, build, compile, test or deploy"
        )
    if not rule.programs:
        return "its signature is not in the output"
    if _names_for(command).isdisjoint(rule.programs):
        return f"it is for {', '.join(rule.programs)}, and the command runs {', '.join(command.programs)}"
    return f"its trigger {rule.trigger} is not in the command"


def in_command(pattern: str, command: Command) -> bool:
    """Return whether the pattern is in the command as typed, or in one of its programs' words."""
    if not pattern:
        return False
    calls = [" ".join(simple.words) for simple in command.simples]
    return _found(pattern, [command.text, *calls])


def _signed(rules: Sequence[Rule], text: bytes) -> set[str]:
    """Return the names of the rules whose signature is in the text."""
    # Bundled signatures are tried in one pass. Other people's are tried singly, as they may be too large for that.
    names = {rule.name for rule in rules if rule.signature and not rule.bundled and matcher((rule.signature,))(text)}
    bundled = [rule for rule in rules if rule.signature and rule.bundled]
    if bundled:
        find = matcher(tuple(rule.signature for rule in bundled))
        names.update(bundled[position].name for position in find(text) or ())
    return names


def _names_for(command: Command) -> set[str]:
    """Return the entries of a rule's `programs` that fit the command."""
    return {"*", command.name, *command.programs}


def _triggered(rule: Rule, command: Command, programs: set[str]) -> bool:
    """Return whether the rule is for one of the command's `programs`, and has its trigger among
    that program's words.
    """
    if programs.isdisjoint(rule.programs):
        return False
    if not rule.trigger:
        return True
    any_program = "*" in rule.programs
    calls = [" ".join(simple.words) for simple in command.simples if any_program or simple.program in rule.programs]
    return _found(rule.trigger, calls)


def _found(pattern: str, lines: list[str]) -> bool:
    """Return whether the pattern matches anywhere in the lines."""
    find = matcher((pattern,))
    return bool(find(utf8("\n".join(lines))))
