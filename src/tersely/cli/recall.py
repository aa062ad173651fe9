"""`show` and `why`."""

import json
import os
import re
import sys
from argparse import ArgumentParser, Namespace
from contextlib import closing

from tersely.cli.reader import Reader, find_reader
from tersely.session import Session
from tersely.session.recall import Request, removals
from tersely.store import Store
from tersely.store.originals import Output
from tersely.support.projects import project_of
from tersely.support.settings import Settings

# Hosts give each command the id of the conversation that runs it.
_CONVERSATION_VARIABLES = ("CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID")
# Text from an API caller can hold half of a UTF-16 pair. Only U+DC80 to U+DCFF stand for bytes.
_HALF_PAIR = re.compile("[\ud800-\udc7f\udd00-\udfff]")


def add_show(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the number in the marker")
    parser.add_argument("--lines", metavar="A:B", help="only these lines, counted from 1")
    parser.add_argument("--grep", metavar="RE", help="only lines that match, with their numbers")
    parser.set_defaults(handler=_show)


def add_why(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the number in the marker")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(handler=_why)


def _find(store: Store, request: Request) -> Output:
    output = store.originals.get(request.id)
    request.check(output, project_of())
    return output


def _conversation() -> str:
    return next(filter(None, map(os.environ.get, _CONVERSATION_VARIABLES)), "")


def _show(args: Namespace) -> int:
    request = Request(args.id, args.lines, args.grep, _conversation())
    settings = Settings()
    settings.model = ""
    with closing(Store(settings.home)) as store:
        output = _find(store, request)
        going_on = store.sessions.is_open(output.session)
        # The complaint belongs to the task that made the output.
        session = Session(key=output.session, project=output.project, settings=settings, store=store)
        for text in session.recalling(request, piped=find_reader() is Reader.PROGRAM):
            sys.stdout.buffer.write(_HALF_PAIR.sub("?", text).encode(errors="surrogateescape"))
            sys.stdout.buffer.flush()
        if not going_on:
            session.close(wait=False)
    return 0


def _why(args: Namespace) -> int:
    with closing(Store(Settings().home)) as store:
        _find(store, Request(args.id, conversation=_conversation()))
        rows = list(removals(store.originals.parts(args.id)))
    if args.json:
        print(json.dumps([dict(zip(("line", "step", "reason", "rule", "text"), row, strict=True)) for row in rows]))
        return 0
    last_heading = None
    for number, step, reason, rule, text in rows:
        heading = f"{step} {rule}: {reason}" if rule else f"{step}: {reason}"
        if heading != last_heading:
            print(heading)
            last_heading = heading
        print(f"{number:>7}  {text}".encode(errors="backslashreplace").decode())
    if not rows:
        print("No line was removed.")
    return 0
