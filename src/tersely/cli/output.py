"""`run` and `filter`."""

import shlex
import sys
from argparse import ArgumentParser, Namespace

from tersely.cli import child, process
from tersely.cli.reader import Reader, find_reader
from tersely.cli.stream import Stream
from tersely.support.errors import TerselyError

_SESSION_HELP = "any name for one agent's conversation; with it, repeated text becomes a pointer"


def add_run(parser: ArgumentParser) -> None:
    """Add the arguments of `tersely run`."""
    parser.usage = "%(prog)s [-h] [--session S] -- CMD..."
    parser.add_argument("--session", metavar="S", help=_SESSION_HELP)
    parser.add_argument("argv", metavar="CMD", nargs="...", help="the command and its arguments")
    parser.set_defaults(handler=_run)


def add_filter(parser: ArgumentParser) -> None:
    """Add the arguments of `tersely filter`."""
    parser.add_argument("--command", metavar="C", default="", help="the command that printed the input")
    parser.add_argument("--exit-code", metavar="N", type=int, help="its exit status")
    parser.add_argument("--session", metavar="S", help=_SESSION_HELP)
    parser.set_defaults(handler=_filter)


def _run(args: Namespace) -> int:
    """Run the command, print its output compressed, and end with the command's status."""
    argv = args.argv[1:] if args.argv[:1] == ["--"] else args.argv
    if not argv:
        raise TerselyError("name a command: tersely run -- CMD...")
    stream = _open_stream(shlex.join(argv), args.session)
    status = process.run(argv, stream)
    return child.exit_like_child(status)


def _filter(args: Namespace) -> int:
    """Print standard input compressed."""
    stream = _open_stream(args.command, args.session)
    try:
        stream.read_to_end(sys.stdin.fileno())
    finally:
        stream.finish(args.exit_code)
    return 0


def _open_stream(command: str, session: str | None) -> Stream:
    """Return a stream that compresses the command's output, in `session` only if the agent reads it directly."""
    # A pipe or a file may keep lines from the agent, so later outputs must not refer to these as already seen.
    if session and find_reader() is Reader.AGENT:
        return Stream(command, session)
    return Stream(command, session="")
