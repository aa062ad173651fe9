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


def read_sessions(path: Path, since: float = 0.0) -> Iterator[Json]:
    """Yield each session that changed after `since` (seconds since 1970), as a dict of `info` and `messages`."""
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as db:
            yield from _sessions_of_all_versions(db, since)
    except (sqlite3.Error, ValueError, TypeError) as error:
        raise RunFormatError(f"not a database of OpenCode's that tersely can read ({error})") from None


def _sessions_of_all_versions(db: sqlite3.Connection, since: float) -> Iterator[Json]:
    """Yield the sessions in the tables of OpenCode 1 and 2.

    Version 2 copies the sessions of version 1 into its own table, so it is read first and duplicates are skipped.
    """
    existing_tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    message_readers = {"session_v2": _messages_v2, "session": _messages_v1}
    since_ms = since * 1000
    seen_ids = set()
    for table, read_messages in message_readers.items():
        if table not in existing_tables:
            continue
        query = f"SELECT id, directory FROM {table} WHERE time_updated >= ? ORDER BY time_created"
        for id, directory in db.execute(query, (since_ms,)).fetchall():
            if id not in seen_ids:
                seen_ids.add(id)
                yield {"info": {"id": id, "directory": directory}, "messages": read_messages(db, id)}


def _messages_v1(db: sqlite3.Connection, session: str) -> list[Json]:
    """Return a session's messages from OpenCode 1, which keeps each message's parts in a separate table."""
    parts = defaultdict(list)
    for message, data in db.execute("SELECT message_id, data FROM part WHERE session_id = ? ORDER BY id", (session,)):
        parts[message].append(json.loads(data))
    rows = db.execute("SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id", (session,))
    return [{"info": json.loads(data), "parts": parts[id]} for id, data in rows]


def _messages_v2(db: sqlite3.Connection, session: str) -> list[Json]:
    """Return a session's messages from OpenCode 2, which keeps each message whole in one row."""
    rows = db.execute("SELECT type, data FROM session_message WHERE session_id = ? ORDER BY seq", (session,))
    return [{**json.loads(data), "type": kind} for kind, data in rows]
