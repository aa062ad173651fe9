"""The `tersely` command. Only the module that serves the chosen command is imported."""

import io
import os
import sys

from tersely import __version__
from tersely.hosts.client import hook
from tersely.support.errors import TerselyError

# Each module has `add_<command>(parser)`, which adds the arguments and sets `handler`: arguments -> exit status.
COMMANDS = {
    "run": ("output", "run a command and print its compressed output"),
    "filter": ("output", "compress standard input"),
    "show": ("recall", "print the original of a compressed output"),
    "why": ("recall", "list each removed line with its reason"),
    "rules": ("rules", "list, test, disable, export and import rules"),
    "replay": ("runs", "show what recorded runs would have saved"),
    "learn": ("runs", "evolve rules from recorded runs"),
    "skill": ("skills", "compress, update, audit and check skill files"),
    "context": ("context", "show what a host loads into every call"),
    "wrap": ("wrap", "run Codex through a proxy on loopback, which compresses its tool results"),
    "init": ("hosts", "put tersely into an agent host"),
    "uninstall": ("hosts", "take tersely out of an agent host"),
    "doctor": ("hosts", "check that the installation works"),
    "enrol": ("hosts", "have the hooks run Zip-on-Write when an agent edits a skill"),
    "hook": ("hosts", "answer one event of an agent host (the host calls this)"),
    "stats": ("stats", "show the tokens saved"),
    "report": ("report", "write the savings and the rule pool as one HTML page"),
}


def main(argv: list[str] | None = None) -> int:
    status = _run(argv)
    jobs = sys.modules.get("tersely.hosts.jobs")
    if argv is None and jobs and jobs.late:
        os._exit(status)  # all is flushed, and a thread that is inside RE2 would abort Python's teardown
    return status


def _run(argv: list[str] | None) -> int:
    words = sys.argv[1:] if argv is None else argv
    if len(words) > 1 and words[0] == "hook" and not words[1].startswith("-"):
        return hook(*words[1:])  # runs after every tool call, so it skips argparse
    try:
        _set_up_streams(replace=argv is None)
        status = _dispatch(words)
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


def _set_up_streams(replace: bool) -> None:
    """Give a closed stream somewhere to go, and have standard output write the same bytes anywhere, and all of them."""
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:  # the next file to be opened would take its number
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, "w" if descriptor else "r", closefd=False))
    if not isinstance(sys.stdout, io.TextIOWrapper):
        return
    if replace and not sys.stdout.isatty():
        from tersely.cli.descriptors import WholeWriter

        whole = io.BufferedWriter(WholeWriter(1, "w", closefd=False))
        sys.stdout = io.TextIOWrapper(whole, "utf-8", line_buffering=sys.stdout.write_through)
    sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape", newline="\n")


def _dispatch(argv: list[str]) -> int:
    import argparse
    from functools import partial
    from importlib import import_module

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
