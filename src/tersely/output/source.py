"""Where a text came from: a shell command, or another of the host's tools."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum


class ToolKind(StrEnum):
    SHELL = "shell"
    READ = "read"
    SEARCH = "search"
    LIST = "list"
    EDIT = "edit"
    OTHER = "other"


@dataclass(frozen=True)
class Source:
    kind: ToolKind
    label: str  # the command, or the tool with its main argument
    path: str = ""  # the file that was read or edited
    span: int | None = None  # how many lines a read asked for

    @classmethod
    def shell(cls, command: str) -> Source:
        return cls(ToolKind.SHELL, command)
