"""`show` and `why`."""

import json
import os
import re
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from contextlib import closing
from importlib import import_module
from itertools import groupby

from tersely.cli.reader import Reader, find_reader
from tersely.session import Session
from tersely.session.recall import RecallRequest, Removal, removals
from tersely.store import Store
from tersely.store.originals import Output
from tersely.support.errors import RecallError
from tersely.support.projects import project_of
from tersely.support.settings import Settings

# Text from an API caller can hold half of a UTF-16 pair. Only U+DC80 to U+DCFF stand for bytes.
_LONE_SURROGATE = re.compile("[\ud800-\udc7f\udd00-\udfff]")


def add_show(parser: ArgumentParser) -> None:
    """Add the arguments of `tersely show`."""
    parser.add_argument("id", metavar="ID", help="the number in the marker")
    parser.add_argument("--lines", metavar="A:B", help="only these lines, counted from 1")
    parser.add_argument("--grep", metavar="RE", help="only lines that match, with their numbers")
    parser.set_defaults(handler=_show)


def add_why(parser: ArgumentParser) -> None:
    """Add the arguments of `tersely why`."""
    parser.add_argument("id", metavar="ID", help="the number in the marker")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(handler=_why)


def _load_output(store: Store, id: str) -> Output:
    """Return a stored output. Raise RecallError unless it was made in this project or this conversation."""
    output = store.originals.get(id)
    project = project_of()
    try:
        RecallRequest(id).check_access(output, project)
    except RecallError:
        RecallRequest(id, conversation=_running_conversation_of(output)).check_access(output, project)
    return output


def _running_conversation_of(output: Output) -> str:
    """Return the id of the conversation that made the output, if that one is running this command. Otherwise ""."""
    hosts = import_module("tersely.catalog").all_hosts()  # loaded late, as few recalls come from another folder
    for host in hosts:
        conversation = os.environ.get(host.conversation_variable)
        if conversation and conversation in output.session:
            return conversation
    return ""


def _show(args: Namespace) -> int:
    """Print the original of a compressed output, or only the lines that `--lines` or `--grep` select."""
    request = RecallRequest(args.id, args.lines, args.grep)
    settings = Settings()
    settings.model = ""  # this command never calls a model
    with closing(Store(settings.home)) as store:
        output = _load_output(store, args.id)
        session_was_open = store.sessions.is_open(output.session)
        # Recall through the session that compressed the output, so that it learns that removed lines were needed.
        session = Session(key=output.session, project=output.project, settings=settings, store=store)
        is_piped = find_reader() is Reader.PROGRAM
        has_printed = _print_pieces(session.recalling(request, piped=is_piped))
        if request.partial and not has_printed:
            print(f"tersely: output {args.id} has no such line", file=sys.stderr)
        if not session_was_open:
            session.close(wait=False)
    return 0


def _print_pieces(pieces: Iterable[str]) -> bool:
    """Write each piece to standard output as its original bytes. Return whether there was any text."""
    has_printed = False
    for piece in pieces:
        if piece:
            has_printed = True
        encodable = _LONE_SURROGATE.sub("?", piece)
        sys.stdout.buffer.write(encodable.encode(errors="surrogateescape"))
        sys.stdout.buffer.flush()
    return has_printed


def _why(args: Namespace) -> int:
    """Print each line that was removed from an output, with the reason."""
    with closing(Store(Settings().home)) as store:
        _load_output(store, args.id)  # only to check the id
        removed = list(removals(store.originals.parts(args.id)))
    if args.json:
        print(json.dumps([_as_json(removal) for removal in removed]))
    elif removed:
        _print_by_reason(removed)
    else:
        print("No line was removed.")
    return 0


def _as_json(removal: Removal) -> dict[str, object]:
    """Return a removed line as a JSON object, in which its `number` is called `line`."""
    fields = removal._asdict()
    line_number = fields.pop("number")
    return {"line": line_number, **fields}


def _print_by_reason(removed: list[Removal]) -> None:
    """Print the removed lines in order, with a heading wherever the reason changes."""
    for heading, group in groupby(removed, key=_heading):
        print(heading)
        for removal in group:
            row = f"{removal.number:>7}  {removal.text}"
            print(row.encode(errors="backslashreplace").decode())  # escape the bytes that were not UTF-8


def _heading(removal: Removal) -> str:
    """Return why a line was removed: the step, any rule, and the reason."""
    if removal.rule:
        return f"{removal.step} {removal.rule}: {removal.reason}"
    return f"{removal.step}: {removal.reason}"
