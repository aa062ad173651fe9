"""What a command or tool is for, which decides what its output may lose."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import lru_cache
from itertools import chain

from tersely.output import programs
from tersely.output.programs import Prints
from tersely.output.shell import Simple, parse
from tersely.output.source import SHELL, Source, ToolKind

MAX_COMMAND = 200_000
SHORT_RANGE = 40  # an agent that asks for no more lines than this wants to see or quote them

_CONTROL_KEYS = ("C-c", "C-d", "C-z", "^C", "\x03")
_SED_RANGE = re.compile(r"(?P<first>\d{1,9})(?:,\+(?P<more>\d{1,9})|,(?P<last>\d{1,9}))?p")  # 7p, 7,+11p or 7,18p
# NR>=7 && NR<=18, or NR==7, NR==18
_AWK_RANGE = re.compile(r"NR *(?:>=?|==) *(?P<first>\d{1,9}) *(?:&&|,) *NR *(?:<=?|==) *(?P<last>\d{1,9})")
_LINE_COUNT = re.compile(r"(?:^| )(?:-n ?|--lines[= ]|-)(?P<count>\d{1,9})(?: |$)")  # of head or tail
_DEFAULT_LINE_COUNT = 10
_KEEP_A_STRETCH = programs.PASSING | {"sed", "nl"}  # the stages after which lines are still one stretch of a file
_ORDERING_FLAGS = "tSrnkhcuV"  # of ls and sort: by time, size, number, key or version, or in reverse
_FOLDER_VIEW = ToolKind("folder view", lists_names=True)
_PLAIN_NAME = re.compile(r"[A-Za-z_][\w.+-]{0,23}", re.ASCII)


class Kind(StrEnum):
    READ = "read"  # the agent asked for these lines: no rule applies
    SCRIPT = "script"  # anything unknown: no word and no value may go
    WORK = "work"  # routine lines may go


@dataclass(frozen=True)
class Part:
    """One pipeline of a command line."""

    simples: list[Simple]
    prints: Prints
    printer: Simple  # the program whose lines come out at the end


@dataclass(frozen=True)
class Command:
    """What is known about the origin of some lines. Of several parts, each fact is the safest one."""

    text: str
    kind: Kind = Kind.SCRIPT
    name: str = "other"  # for statistics and rules, so it holds nothing private
    parts: list[Part] = field(default_factory=list)
    simples: list[Simple] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)
    programs: list[str] = field(default_factory=list)  # those that print
    subject: Simple | None = None  # the program whose rules are learned from this output
    workers: frozenset[str] = frozenset()
    tool: ToolKind = SHELL
    path: str = ""  # the file, if the output is one stretch of one file
    span: int | None = None  # the fewest lines that a part asked for
    shows_files: bool = False  # the bytes are content, and stay
    opens_files: bool = False  # a file or a log is printed as it is, with any escape codes
    fetches: bool = False  # curl's meter may stand among the lines of a body
    searches: bool = False
    numbers: bool = False  # lines start with their numbers
    lists: bool = False
    sorts: bool = False  # the order of a listing means something
    in_order: bool = True
    waits: bool = False
    polls: bool = False  # nothing new was started: an empty line, a control key or a pause

    @property
    def only_works(self) -> bool:
        """Whether every part that prints is a tool that does work."""
        return self.kind == Kind.WORK

    @property
    def several(self) -> bool:
        """Whether it has more than one part, not counting `cd`."""
        return len([part for part in self.parts if part.printer.program != "cd"]) > 1

    @property
    def wants_short_range(self) -> bool:
        """Whether it asks for so few lines that the agent wants to see or quote them."""
        return self.span is not None and self.span <= SHORT_RANGE

    def as_listing(self) -> Command:
        """The same call of a reader, now that it has turned out to list a folder."""
        return Command(self.text, Kind.READ, self.name, tool=_FOLDER_VIEW, span=self.span, lists=True)


@lru_cache(maxsize=32)
def command_of(text: str) -> Command:
    """Describe a shell command line."""
    script = parse(text[:MAX_COMMAND])
    simples = [programs.without_launcher(simple) for simple in script.simples]
    command = of_parts(text, _pipelines(simples))
    pauses = not simples or any(simple.program in ("sleep", "wait") for simple in simples)
    only_pauses = pauses and not command.programs
    tails_a_log = command.programs == ["tail"] and not command.shows_files
    return replace(
        command,
        statements=script.statements,
        in_order=script.in_order,
        waits=pauses or tails_a_log,
        polls=only_pauses or text.strip() in _CONTROL_KEYS,
    )


def command_for(source: Source) -> Command:
    """Describe a call of any tool."""
    tool = source.kind
    if tool.runs_commands:
        return command_of(source.label)
    may_print_its_path = bool(source.path) and not tool.lists_names  # even an unknown tool may
    return Command(
        source.label,
        Kind.READ,
        name=tool.name,
        tool=tool,
        path=source.path if tool.reads_file else "",
        span=source.span,
        shows_files=tool.shows_files or may_print_its_path,
        searches=tool.searches,
        numbers=tool.numbers_lines,
        lists=tool.lists_names,
        sorts=True,  # hosts put the newest files first
    )


def of_parts(text: str, parts: list[Part]) -> Command:
    """Describe the output of some of a command line's parts."""
    simples = _simples_in(parts)
    printing = [part for part in parts if part.prints != Prints.NOTHING]
    asked_for = [part for part in printing if part.prints in (Prints.FILES, Prints.ANSWER)]
    file_views = [part for part in printing if part.prints == Prints.FILES]
    listings = [part for part in printing if _lists_names(part.printer)]
    speakers = [simple.program for simple in _simples_in(printing) if _speaks(simple)]
    subject = _subject(printing)
    return Command(
        text,
        _kind({part.prints for part in printing}),
        name=_name(subject, speakers),
        parts=parts,
        simples=simples,
        programs=list(dict.fromkeys(speakers)),
        subject=subject,
        workers=frozenset(part.printer.program for part in printing if _does_work(part)),
        path=_viewed_path(printing[0]) if len(printing) == 1 else "",
        span=min(filter(None, map(span_of, file_views)), default=None),
        shows_files=any(not _lists_names(part.printer) for part in file_views),
        opens_files=any(part.printer.program in programs.PASSING for part in asked_for),
        fetches={part.printer.program for part in asked_for} == {"curl"},
        searches=any(map(_searches, simples)),
        numbers=any(map(_numbers_lines, simples)),
        lists=bool(listings),
        sorts=len(listings) > 1 or any(map(_sorts, simples)),
    )


def _simples_in(parts: list[Part]) -> list[Simple]:
    """Every stage of these pipelines, in order."""
    return list(chain.from_iterable(part.simples for part in parts))


def _pipelines(simples: list[Simple]) -> list[Part]:
    """Group simple commands into the pipelines that they form."""
    parts: list[Part] = []
    for simple in simples:
        if simple.follows and parts:
            parts[-1] = _piped_into(parts[-1], simple)
        else:
            parts.append(Part([simple], programs.prints(simple), simple))
    return parts


def _piped_into(part: Part, simple: Simple) -> Part:
    """A pipeline with one more stage. A stage that passes lines on, or filters them, is not their printer."""
    simples = [*part.simples, simple]
    prints = programs.prints(simple)
    if simple.piped and (simple.program in programs.PASSING or prints == Prints.NOTHING):
        return Part(simples, part.prints, part.printer)
    if simple.piped and prints == Prints.FILES:  # a filter: the agent has chosen the lines that it wants
        chosen = part.prints if part.prints in (Prints.FILES, Prints.REPORT) else Prints.ANSWER
        return Part(simples, chosen, part.printer)
    return Part(simples, prints, simple)


def _kind(prints: set[Prints]) -> Kind:
    """The kind of an output whose parts print these things. It is the kind that may lose least."""
    was_asked_for = Prints.FILES in prints or Prints.ANSWER in prints
    if was_asked_for or prints == {Prints.REPORT}:
        return Kind.READ
    return Kind.WORK if prints == {Prints.WORK} else Kind.SCRIPT


def _name(subject: Simple | None, speakers: list[str]) -> str:
    """The program that an output is counted under: its subject, or else the first that prints."""
    name = subject.program if subject else next(iter(speakers), "")
    return name if _PLAIN_NAME.fullmatch(name) else "other"  # an odd name may hold something private


def _does_work(part: Part) -> bool:
    """Whether a tool prints its own steps here, as `cargo run` does too before the user's program starts."""
    return part.prints == Prints.WORK or (part.prints == Prints.UNKNOWN and programs.is_tool(part.printer))


def _speaks(simple: Simple) -> bool:
    """Whether a program prints something, and does more than pass on a pipe's lines."""
    is_passing = simple.piped and simple.program in programs.PASSING
    return not is_passing and programs.prints(simple) != Prints.NOTHING


def _subject(parts: list[Part]) -> Simple | None:
    """The last script, or else the last tool that does work."""
    for prints in (Prints.UNKNOWN, Prints.WORK):
        for part in reversed(parts):
            if part.prints == prints:
                return part.printer
    return None


def span_of(part: Part) -> int | None:
    """How many lines a pipeline asks for by their numbers. After a search or a diff, `head` only caps the hits."""
    printer = part.printer
    if any(map(_searches, part.simples)) or printer.program == "diff":
        return None
    names_a_version = any(":" in word for word in printer.arguments)  # as in `git show HEAD:a.py`
    if printer.program == "git" and not names_a_version:
        return None
    return min(filter(None, map(_span, part.simples)), default=None)


def _span(simple: Simple) -> int | None:
    """How many lines `sed`, `awk`, `head` or `tail` is asked for. None if it is another program, or we can't tell."""
    arguments = " ".join(simple.arguments)
    if simple.program == "sed":
        ranges = list(_SED_RANGE.finditer(arguments))
        return sum(map(_lines_in_sed_range, ranges)) if ranges else None
    if simple.program == "awk" and (found := _AWK_RANGE.search(arguments)):
        return int(found["last"]) - int(found["first"]) + 1
    if simple.program in ("head", "tail"):
        counts_otherwise = "+" in arguments or "c" in simple.flags  # from a line on, or in bytes
        if counts_otherwise:
            return None
        found = _LINE_COUNT.search(arguments)
        return int(found["count"]) if found else _DEFAULT_LINE_COUNT
    return None


def _lines_in_sed_range(found: re.Match[str]) -> int:
    """How many lines `7p`, `7,18p` or `7,+11p` prints."""
    if found["more"]:
        return int(found["more"]) + 1
    if found["last"]:
        return int(found["last"]) - int(found["first"]) + 1
    return 1


def _viewed_path(part: Part) -> str:
    """The file, if the pipeline prints one stretch of one file."""
    printer = part.printer
    if printer.program not in ("cat", "nl", "head", "tail", "sed") or printer.follows:
        return ""
    if any(simple.program not in _KEEP_A_STRETCH for simple in part.simples):
        return ""
    files: list[str] = []
    for simple in part.simples:
        files += filter(_may_be_a_file, simple.arguments)
    return files[0] if len(files) == 1 and "*" not in files[0] else ""


def _may_be_a_file(argument: str) -> bool:
    """Whether an argument is no option, count or range of lines."""
    return not (programs.is_option(argument) or argument.isdecimal() or _SED_RANGE.fullmatch(argument))


def _searches(simple: Simple) -> bool:
    """Whether it searches text, as `grep` does."""
    return simple.program in programs.SEARCHERS or simple.words[:2] == ["git", "grep"]


def _sorts(simple: Simple) -> bool:
    """Whether it orders lines by something other than their names."""
    if any(word.startswith(("--sort", "-printf")) for word in simple.words):
        return True
    return simple.program in ("ls", "sort") and simple.has_any_flag(_ORDERING_FLAGS)


def _numbers_lines(simple: Simple) -> bool:
    """Whether it puts each line's number before it."""
    if _searches(simple) or simple.program == "cat":
        return "n" in simple.flags or "--line-number" in simple.words
    return simple.program == "nl"


def _lists_names(simple: Simple) -> bool:
    """Whether it prints the names of files, and not their text."""
    if simple.program in programs.SEARCHERS:
        return "l" in simple.flags.lower() or "--files" in simple.words
    if simple.program == "git":
        return "ls-files" in simple.words or "--name-only" in simple.words
    return simple.program in programs.LISTERS and "-exec" not in simple.words
