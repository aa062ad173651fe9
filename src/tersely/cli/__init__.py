"""The `tersely` command. Only the module that serves the chosen command is imported."""

from __future__ import annotations

import gc
import os
import sys

from tersely import __version__
from tersely.support.errors import TerselyError

# Each module has `add_<command>(parser)`, which adds the arguments and sets `handler`: arguments -> exit status.
COMMANDS = {
    "run": ("output", "run a command and print its compressed output"),
    "filter": ("output", "compress standard input"),
    "show": ("output", "print the original of a compressed output"),
    "why": ("output", "list each removed line with its reason"),
    "rules": ("rules", "list, test, disable, export and import rules"),
    "replay": ("runs", "show what recorded runs would have saved"),
    "learn": ("runs", "evolve rules from recorded runs"),
    "skill": ("skills", "compress, update, audit and check skill files"),
    "init": ("hosts", "put tersely into an agent host"),
    "uninstall": ("hosts", "take tersely out of an agent host"),
    "doctor": ("hosts", "check that the installation works"),
    "enrol": ("hosts", "have the hooks run Zip-on-Write when an agent edits a skill"),
    "hook": ("hosts", "answer one event of an agent host (the host calls this)"),
    "stats": ("report", "show the tokens saved"),
    "report": ("report", "write the savings and the rule pool as one HTML page"),
}


def main(argv: list[str] | None = None) -> int:
    if argv is not None:
        return _main(argv)
    # A hook lives for milliseconds, and the collector's passes at start and at exit would take a fifth of them.
    gc.set_threshold(50_000)
    status = _main(sys.argv[1:])
    gc.freeze()
    return status


def _main(argv: list[str]) -> int:
    if len(argv) > 1 and argv[0] == "hook" and not argv[1].startswith("-"):
        from tersely.hosts.hooks.hook import main as hook  # runs after every tool call, so it skips argparse

        return hook(*argv[1:])
    try:
        status = _dispatch(argv)
        sys.stdout.flush()
        return status
    except TerselyError as error:
        print(f"tersely: {error}", file=sys.stderr)
        return error.exit_status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
        return 141
    except OSError as error:
        print(f"tersely: {error}", file=sys.stderr)
        return TerselyError.exit_status
    except KeyboardInterrupt:
        return 130


def _dispatch(argv: list[str]) -> int:
    import argparse
    import io
    from functools import partial
    from importlib import import_module

    if isinstance(sys.stdout, io.TextIOWrapper):  # the same bytes under any locale
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape", newline="\n")
    layout = partial(argparse.HelpFormatter, width=100)  # asking for the terminal's width loads five more modules
    parser = argparse.ArgumentParser(
        "tersely", description="Cut what AI agents pay for context.", formatter_class=layout
    )
    parser.add_argument("--version", action="version", version=f"tersely {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    chosen = argv[0] if argv and argv[0] in COMMANDS else None
    for name in [chosen] if chosen else COMMANDS:
        module, summary = COMMANDS[name]
        command = commands.add_parser(name, help=summary, description=summary, formatter_class=layout)
        if chosen:
            getattr(import_module(f"tersely.cli.{module}"), f"add_{name}")(command)
    args = parser.parse_args(argv)
    return int(args.handler(args))
