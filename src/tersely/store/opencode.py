"""Reads sessions out of OpenCode's own database, and changes nothing in it."""

from __future__ import annotations

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from tersely.support.errors import RunFormatError

Json = dict[str, Any]


def sessions(path: Path, since: float = 0.0) -> Iterator[Json]:
    """Each session that changed after `since`, as its `info` and its `messages`."""
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as db:
            yield from _sessions(db, since)
    except (sqlite3.Error, ValueError, TypeError) as error:
        raise RunFormatError(f"not a database of OpenCode's that tersely can read ({error})") from None


def _sessions(db: sqlite3.Connection, since: float) -> Iterator[Json]:
    """The sessions of both versions, each once. Version 2 comes first, as it holds copies of those of version 1."""
    tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    seen = set()
    for table, read_messages in (("session_v2", _messages_2), ("session", _messages_1)):
        if table not in tables:
            continue
        query = f"SELECT id, directory FROM {table} WHERE time_updated >= ? ORDER BY time_created"
        milliseconds = since * 1000
        for id, directory in db.execute(query, (milliseconds,)).fetchall():
            if id not in seen:
                seen.add(id)
                yield {"info": {"id": id, "directory": directory}, "messages": read_messages(db, id)}


def _messages_1(db: sqlite3.Connection, session: str) -> list[Json]:
    """A session's messages in version 1, which keeps their parts in a table of their own."""
    parts = defaultdict(list)
    for message, data in db.execute("SELECT message_id, data FROM part WHERE session_id = ? ORDER BY id", (session,)):
        parts[message].append(json.loads(data))
    rows = db.execute("SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id", (session,))
    return [{"info": json.loads(data), "parts": parts[id]} for id, data in rows]


def _messages_2(db: sqlite3.Connection, session: str) -> list[Json]:
    """A session's messages in version 2, which has each whole in one row."""
    rows = db.execute("SELECT type, data FROM session_message WHERE session_id = ? ORDER BY seq", (session,))
    return [{**json.loads(data), "type": kind} for kind, data in rows]
