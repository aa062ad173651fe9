"""Which rules concern a command's output."""

from __future__ import annotations

from collections.abc import Sequence

from tersely.output.command import Command, CommandKind
from tersely.output.patterns import matcher, utf8
from tersely.rules.schema import Rule


def takes_rules(command: Command) -> bool:
    """Return whether rules may apply to the command's output: it runs a tool such as a compiler, or downloads.

    The output of a plain script, or of a reading command such as `cat`, is all content.
    """
    if command.kind is CommandKind.READ:
        return command.is_curl_body
    return bool(command.workers)


def applicable(rules: Sequence[Rule], command: Command, text: bytes) -> list[Rule]:
    """Return the rules whose program and trigger the command has, or whose signature the output has."""
    if command.kind is CommandKind.WORK:
        recognised = _rules_with_signature_in(rules, text)
        programs = _program_names(command)
        return [rule for rule in rules if rule.name in recognised or _is_triggered(rule, command, programs)]
    if command.is_curl_body:  # only curl's progress meter may go; the rest is the body that was asked for
        return [rule for rule in rules if rule.bundled and "curl" in rule.programs]
    # A tool's lines are mixed with a script's. Only a bundled rule that recognises its tool may remove any.
    bundled = [rule for rule in rules if rule.bundled]
    recognised = _rules_with_signature_in(bundled, text)
    return [rule for rule in bundled if rule.name in recognised]


def why_not_applicable(rule: Rule, command: Command) -> str:
    """Return why `applicable` leaves the rule out for this command, in words for the rule's author."""
    if command.kind is CommandKind.READ:
        return "the command asks for these lines, so no rule removes any"
    if command.kind is CommandKind.SCRIPT:
        return (
            "the command counts as a script, which loses no line. Rules apply to a tool that tersely knows, "
            "or to one that is run with a verb such as install, build, compile, test or deploy"
        )
    if not rule.programs:
        return "its signature is not in the output"
    if _program_names(command).isdisjoint(rule.programs):
        return f"it is for {', '.join(rule.programs)}, and the command runs {', '.join(command.programs)}"
    return f"its trigger {rule.trigger} is not in the command"


def in_command(pattern: str, command: Command) -> bool:
    """Return whether the pattern matches the command line, or one program's words in it. An empty one doesn't."""
    if not pattern:
        return False
    invocations = [" ".join(simple.words) for simple in command.stages]
    return _matches_any(pattern, [command.text, *invocations])


def _rules_with_signature_in(rules: Sequence[Rule], text: bytes) -> set[str]:
    """Return the names of the rules whose signature matches a line of the text."""
    names = set()
    bundled = []
    for rule in rules:
        if not rule.signature:
            continue
        if rule.bundled:
            bundled.append(rule)
        elif matcher((rule.signature,))(text):  # one by one, as untested patterns may be too large to combine
            names.add(rule.name)
    if bundled:
        find = matcher(tuple(rule.signature for rule in bundled))  # all in one pass over the text
        matched_positions = find(text) or ()
        names.update(bundled[position].name for position in matched_positions)
    return names


def _program_names(command: Command) -> set[str]:
    """Return the names under which a rule may list this command in its `programs`, including the wildcard."""
    return {"*", command.name, *command.programs}


def _is_triggered(rule: Rule, command: Command, programs: set[str]) -> bool:
    """Return whether the rule is for one of the command's `programs`, and its trigger matches that program's call."""
    if programs.isdisjoint(rule.programs):
        return False
    if not rule.trigger:
        return True
    any_program = "*" in rule.programs
    invocations = [
        " ".join(simple.words) for simple in command.stages if any_program or simple.program in rule.programs
    ]
    return _matches_any(rule.trigger, invocations)


def _matches_any(pattern: str, lines: list[str]) -> bool:
    """Return whether the pattern matches anywhere in the lines."""
    find = matcher((pattern,))
    return bool(find(utf8("\n".join(lines))))
