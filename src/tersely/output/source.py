"""Where a text came from: a shell command, or another of the host's tools."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class ToolKind:
    """What tools of one kind do. Kinds are declared in messages/tools.toml.

    Code asks a kind for its traits, never for its name. A kind with no traits loses no word at first sight, and ages
    late.
    """

    name: str

    # What a call does.
    runs_commands: bool = False  # it takes a shell command line, which decides what the output may lose
    reads_file: bool = False  # it shows one file, or a range of its lines
    changes_file: bool = False  # it writes a file, so an old call can become one note with its result

    # What a result holds, which decides how it is shortened at first sight.
    shows_files: bool = False  # the text of files, whose bytes stay
    numbers_lines: bool = False  # lines that may start with their numbers
    searches: bool = False  # hits, which may be grouped by file
    lists_names: bool = False  # paths, which may be grouped by folder and keep their folders in a digest

    # How a result ages.
    ages_early: bool = False  # it is no prose that the agent works from, so it needn't outstay other results
    repeatable: bool = False  # the same call, made again, puts it out of date
    lasting: bool = False  # it holds instructions or a person's words, and never ages

    @property
    def lists_folder(self) -> bool:
        """Return whether a result is a folder's listing, which may have the columns of `ls -l`."""
        return self.lists_names and not self.searches

    @property
    def quotes_files(self) -> bool:
        """Return whether a result is files' text or names, where a word like "error" reports no failure."""
        return self.shows_files or self.lists_names


# The two kinds that need no table: a bare command's, and that of any tool which the table lacks.
SHELL = ToolKind("shell", runs_commands=True, ages_early=True, repeatable=True)
OTHER = ToolKind("other")


@dataclass(frozen=True)
class Source:
    """The tool call that produced a text."""

    kind: ToolKind
    label: str  # the command, or the tool with its main argument
    path: str = ""  # the file that was read or edited
    span: int | None = None  # how many lines a read asked for

    @classmethod
    def shell(cls, command: str) -> Source:
        """Return the source for the output of this shell command line."""
        return cls(SHELL, command)
