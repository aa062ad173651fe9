"""`show` and `why`."""

import json
import os
import re
import sys
from argparse import ArgumentParser, Namespace
from contextlib import closing
from itertools import groupby

from tersely.cli.reader import Reader, find_reader
from tersely.session import Session
from tersely.session.recall import Removal, Request, removals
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
    """The stored output that is asked for. Raises RecallError if its id is not valid here."""
    output = store.originals.get(request.id)
    request.check(output, project_of())
    return output


def _conversation() -> str:
    """The id of the agent's conversation that runs this command, if its host says."""
    for name in _CONVERSATION_VARIABLES:
        if os.environ.get(name):
            return os.environ[name]
    return ""


def _show(args: Namespace) -> int:
    request = Request(args.id, args.lines, args.grep, _conversation())
    settings = Settings()
    settings.model = ""
    with closing(Store(settings.home)) as store:
        output = _find(store, request)
        task_is_open = store.sessions.is_open(output.session)
        # The complaint belongs to the task that made the output.
        session = Session(key=output.session, project=output.project, settings=settings, store=store)
        piped = find_reader() is Reader.PROGRAM
        printed = False
        for text in session.recalling(request, piped=piped):
            printed = printed or bool(text)
            sys.stdout.buffer.write(_HALF_PAIR.sub("?", text).encode(errors="surrogateescape"))
            sys.stdout.buffer.flush()
        if request.partial and not printed:
            print(f"tersely: output {args.id} has no such line", file=sys.stderr)
        if not task_is_open:
            session.close(wait=False)
    return 0


def _why(args: Namespace) -> int:
    with closing(Store(Settings().home)) as store:
        _find(store, Request(args.id, conversation=_conversation()))
        removed = list(removals(store.originals.parts(args.id)))
    if args.json:
        print(json.dumps([_as_json(removal) for removal in removed]))
    elif removed:
        _print_by_reason(removed)
    else:
        print("No line was removed.")
    return 0


def _as_json(removal: Removal) -> dict[str, object]:
    fields = removal._asdict()
    return {"line": fields.pop("number"), **fields}


def _print_by_reason(removed: list[Removal]) -> None:
    """Print the removed lines in order, with a heading wherever the reason changes."""
    for heading, group in groupby(removed, key=_heading):
        print(heading)
        for removal in group:
            row = f"{removal.number:>7}  {removal.text}"
            print(row.encode(errors="backslashreplace").decode())


def _heading(removal: Removal) -> str:
    if removal.rule:
        return f"{removal.step} {removal.rule}: {removal.reason}"
    return f"{removal.step}: {removal.reason}"
