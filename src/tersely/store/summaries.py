"""Caches a short summary of each transcript, so that none is parsed twice. Also defines their sum, `Spending`."""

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
    unpriced: set[str] = field(default_factory=set)  # models that were given the fallback prices

    def has_used_skill(self, name: str) -> bool:
        """Return whether any session used this skill. A plugin's skill matches with or without its `plugin:` prefix."""
        used_names = {_without_plugin_prefix(skill) for skill in self.skills}
        return _without_plugin_prefix(name.lower()) in used_names

    def has_used_server(self, name: str) -> bool:
        """Return whether any tool of this MCP server was called.

        Hosts join server and tool names differently, as in mcp__docs__fetch or docs.fetch, so both are normalised.
        """
        server = f"_{_snake_case(name)}_"  # the underscores make it match whole words only
        return any(server in f"_{_snake_case(tool)}" for tool in self.tools)


def _without_plugin_prefix(skill: str) -> str:
    """Return "review" for "my-plugin:review", and any name without a colon unchanged."""
    return skill.split(":")[-1]


def _snake_case(name: str) -> str:
    """Return the name in lower case, with a single underscore between its words."""
    return re.sub(r"[\W_]+", "_", name.lower())


class Summaries:
    """The table of cached transcript summaries."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, path: Path, version: str) -> str | None:
        """Return the summary that was saved for this version of a transcript, or None."""
        query = "SELECT summary FROM summaries WHERE path = ? AND stamp = ?"
        rows = self._db.execute(query, (os.fsencode(path), version))
        if not rows:
            return None
        [(packed_summary,)] = rows
        return unpack(packed_summary)

    def put(self, path: Path, version: str, summary: str) -> None:
        """Save the summary of this version of a transcript, replacing that of any other version."""
        values = (os.fsencode(path), version, time.time(), pack(summary))
        self._db.execute("INSERT OR REPLACE INTO summaries VALUES (?, ?, ?, ?)", values)
