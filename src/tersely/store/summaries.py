"""Keeps a short summary of each transcript, so that none is read twice, and names what the summaries add up to."""

from __future__ import annotations

import os
import re
import time
from dataclasses import dataclass, field
from pathlib import Path

from tersely.store.database import Database
from tersely.store.packing import pack, unpack


@dataclass
class Spending:
    """One host's model calls over some days, from the usage that it recorded."""

    days: int
    runs: int = 0
    calls: int = 0
    dollars: float = 0.0
    token_price: float = 0.0  # dollars that one more always-loaded token (o200k_base) would have added
    prefix_dollars: float = 0.0  # the part of `dollars` that went on what each run's first call already held
    prefix_tokens: int = 0  # the median input of a first call, in o200k_base
    call_tokens: int = 0  # the mean input of a call, in o200k_base
    skills: set[str] = field(default_factory=set)  # skills and commands that were used, in lower case
    tools: set[str] = field(default_factory=set)  # the names of the tools that were called
    unpriced: set[str] = field(default_factory=set)  # models that were priced as the stand-in

    def used_skill(self, name: str) -> bool:
        """Whether a session used this skill. A plugin's skill counts with or without its `plugin:` prefix."""
        return _without_plugin(name.lower()) in map(_without_plugin, self.skills)

    def used_server(self, name: str) -> bool:
        """Whether a tool of this MCP server was called, however the host joins the two names."""
        server = f"_{_snake_case(name)}_"
        return any(server in f"_{_snake_case(tool)}" for tool in self.tools)


def _without_plugin(skill: str) -> str:
    return skill.split(":")[-1]


def _snake_case(name: str) -> str:
    """The name in lower case, with one underscore between its words."""
    return re.sub(r"[\W_]+", "_", name.lower())


class Summaries:
    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, path: Path, stamp: str) -> str | None:
        """The summary of a transcript, or None if there is none for the file as it is now."""
        query = "SELECT summary FROM summaries WHERE path = ? AND stamp = ?"
        rows = self._db.execute(query, (os.fsencode(path), stamp))
        return unpack(rows[0][0]) if rows else None

    def put(self, path: Path, stamp: str, summary: str) -> None:
        values = (os.fsencode(path), stamp, time.time(), pack(summary))
        self._db.execute("INSERT OR REPLACE INTO summaries VALUES (?, ?, ?, ?)", values)
