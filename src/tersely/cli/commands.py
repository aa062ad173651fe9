"""The table of commands, and the choice of one. Only the module that serves the chosen command is imported."""

import argparse
import gc
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

from tersely import __version__


class _Command(NamedTuple):
    module: str  # its `add_<command>(parser)` adds the arguments and sets `handler`, which returns the exit status
    summary: str


_COMMANDS = {
    "run": _Command("output", "run a command and print its compressed output"),
    "filter": _Command("output", "compress standard input"),
    "show": _Command("recall", "print the original of a compressed output"),
    "why": _Command("recall", "list each removed line with its reason"),
    "rules": _Command("rules", "list, test, disable, export and import rules"),
    "replay": _Command("runs", "show what recorded runs would have saved"),
    "learn": _Command("runs", "evolve rules from recorded runs"),
    "skill": _Command("skills", "compress, update, audit and check skill files"),
    "context": _Command("context", "show what a host loads into every call"),
    "wrap": _Command("wrap", "run Codex through a proxy on loopback, which compresses its tool results"),
    "init": _Command("hosts", "put tersely into an agent host"),
    "uninstall": _Command("hosts", "take tersely out of an agent host"),
    "doctor": _Command("hosts", "check that the installation works"),
    "enrol": _Command("enrol", "have the hooks run Zip-on-Write when an agent edits a skill"),
    "hook": _Command("hosts", "answer one event of an agent host (the host calls this)"),
    "stats": _Command("stats", "show what tersely has saved"),
    "report": _Command("report", "write the savings and the rule pool as one HTML page"),
}
_HELP_FORMATTER = partial(argparse.HelpFormatter, width=100)  # asking for the terminal's width loads five more modules


def run_command(words: list[str]) -> int:
    """Run the command that the words name, and return its exit status."""
    args = _parser_for(words).parse_args(words)
    return int(args.handler(args))


def _parser_for(words: list[str]) -> argparse.ArgumentParser:
    """Return a parser for the command that the first word names, or else one that lists all commands."""
    parser = argparse.ArgumentParser(
        "tersely", description="Cut what AI agents pay for context.", formatter_class=_HELP_FORMATTER
    )
    parser.add_argument("--version", action="version", version=f"tersely {__version__}")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)

    if not words or words[0] not in _COMMANDS:
        for name, command in _COMMANDS.items():
            subparsers.add_parser(name, help=command.summary)
        return parser

    name = words[0]
    command = _COMMANDS[name]
    command_parser = subparsers.add_parser(name, description=command.summary, formatter_class=_HELP_FORMATTER)
    module = _import_command_module(command.module)  # only this one is imported, to start quickly
    add_arguments = getattr(module, f"add_{name}")
    add_arguments(command_parser)
    return parser


def _import_command_module(module: str) -> ModuleType:
    """Import a module of `tersely.cli`. Pausing the garbage collector meanwhile makes that faster."""
    gc.disable()
    try:
        return import_module(f"tersely.cli.{module}")
    finally:
        gc.enable()
