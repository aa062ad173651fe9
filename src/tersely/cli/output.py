"""`run`, `filter`, `show` and `why`."""

from __future__ import annotations

import json
import sys

from tersely.cli.stream import Stream
from tersely.session import Session
from tersely.session.recall import Request, project_of
from tersely.store import Store
from tersely.support.errors import SettingsError, TerselyError
from tersely.support.settings import Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace

_SESSION_HELP = "any name for one agent's conversation; with it, repeated text becomes a pointer"


def add_run(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] [--session S] -- CMD..."
    parser.add_argument("--session", metavar="S", help=_SESSION_HELP)
    parser.add_argument("argv", metavar="CMD", nargs="...", help="the command and its arguments")
    parser.set_defaults(handler=_run)


def add_filter(parser: ArgumentParser) -> None:
    parser.add_argument("--command", metavar="C", default="", help="the command that printed the input")
    parser.add_argument("--exit-code", metavar="N", type=int, help="its exit status")
    parser.add_argument("--session", metavar="S", help=_SESSION_HELP)
    parser.set_defaults(handler=_filter)


def add_show(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the number in the marker")
    parser.add_argument("--lines", metavar="A:B", help="only these lines, counted from 1")
    parser.add_argument("--grep", metavar="RE", help="only lines that match, with their numbers")
    parser.set_defaults(handler=_show)


def add_why(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the number in the marker")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(handler=_why)


def _write(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def _session(name: str | None) -> Session:
    try:
        settings = Settings()
    except SettingsError as error:  # the command's output matters more than our settings
        print(f"tersely: {error}; the output is not compressed", file=sys.stderr)
        return Session(settings=Settings.switched_off())
    settings.model = ""
    return Session(key=name and f"cli:{name}", pointers=bool(name), settings=settings)


def _leave(session: Session, named: bool) -> None:
    if named:
        session.suspend()
    else:
        session.close(wait=False)
    if isinstance(session.fault, TerselyError):
        print(f"tersely: {session.fault}", file=sys.stderr)


def _run(args: Namespace) -> int:
    import shlex

    from tersely.cli import process

    argv = args.argv[1:] if args.argv[:1] == ["--"] else args.argv
    if not argv:
        raise TerselyError("name a command: tersely run -- CMD...")
    session = _session(args.session)
    status = process.run(argv, Stream(session, shlex.join(argv), _write))
    _leave(session, bool(args.session))
    return process.end_as(status)


def _filter(args: Namespace) -> int:
    session = _session(args.session)
    stream = Stream(session, args.command, _write)
    try:
        stream.pump(sys.stdin.fileno())
    finally:
        stream.finish(args.exit_code)
        _leave(session, bool(args.session))
    return 0


def _show(args: Namespace) -> int:
    request, settings = Request(args.id, args.lines, args.grep), Settings()
    settings.model = ""
    store = Store(settings.home)
    key = store.originals.get(args.id, project_of()).session
    going_on = store.sessions.is_open(key)
    session = Session(key=key, settings=settings, store=store)  # the complaint belongs to the task that made it
    for text in session.recalling(request):
        _write(text.encode(errors="replace" if _has_bad_surrogate(text) else "surrogateescape"))
    if not going_on:
        session.close(wait=False)
    store.close()
    return 0


def _has_bad_surrogate(text: str) -> bool:
    """Text from an API caller can hold half of a UTF-16 pair, which no byte stands for."""
    import re

    return not text.isascii() and bool(re.search("[\ud800-\udc7f\udd00-\udfff]", text))


def _why(args: Namespace) -> int:
    from tersely.session.recall import removals

    store = Store(Settings().home)
    store.originals.get(args.id, project_of())
    rows = removals(store.originals.parts(args.id))
    if args.json:
        print(json.dumps([dict(zip(("line", "step", "reason", "rule", "text"), row, strict=True)) for row in rows]))
        return 0
    heading = None
    for number, step, reason, rule, text in rows:
        if heading != (heading := f"{step}{f' {rule}' if rule else ''}: {reason}"):
            print(heading)
        _write_line(f"{number:>7}  {text}")
    if heading is None:
        print("No line was removed.")
    return 0


def _write_line(text: str) -> None:
    print(text.encode(errors="backslashreplace").decode())
