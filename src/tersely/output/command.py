"""What a command or tool is for, which decides what its output may lose."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import lru_cache
from itertools import chain

from tersely.output import programs
from tersely.output.programs import OutputType
from tersely.output.shell import SimpleCommand, parse
from tersely.output.source import SHELL, Source, ToolKind

MAX_COMMAND = 200_000
SHORT_RANGE = 40  # an agent that asks for no more lines than this wants to see or quote them

_CONTROL_KEYS = ("C-c", "C-d", "C-z", "^C", "\x03")
_SED_RANGE = re.compile(r"(?P<first>\d{1,9})(?:,\+(?P<more>\d{1,9})|,(?P<last>\d{1,9}))?p")  # 7p, 7,+11p or 7,18p
# NR>=7 && NR<=18, or NR==7, NR==18
_AWK_RANGE = re.compile(r"NR *(?:>=?|==) *(?P<first>\d{1,9}) *(?:&&|,) *NR *(?:<=?|==) *(?P<last>\d{1,9})")
_LINE_COUNT = re.compile(r"(?:^| )(?:-n ?|--lines[= ]|-)(?P<count>\d{1,9})(?: |$)")  # of head or tail
_DEFAULT_LINE_COUNT = 10
_RANGE_PROGRAMS = programs.PASS_THROUGH | {"sed", "nl"}  # the stages after which lines are still one stretch of a file
_ORDERING_FLAGS = "tSrnkhcuV"  # of ls and sort: by time, size, number, key or version, or in reverse
_FOLDER_VIEW = ToolKind("folder view", lists_names=True)
_PLAIN_NAME = re.compile(r"[A-Za-z_][\w.+-]{0,23}", re.ASCII)


class CommandKind(StrEnum):
    """How much an output may lose."""

    READ = "read"  # the agent asked for these lines: no rule applies
    SCRIPT = "script"  # anything unknown: no word and no value may go
    WORK = "work"  # routine lines may go


@dataclass(frozen=True)
class Pipeline:
    """Commands joined by pipes, such as `pytest | tail -5`. A lone command is a pipeline of one stage."""

    stages: list[SimpleCommand]
    output_type: OutputType
    producer: SimpleCommand  # the stage whose lines come out at the end; any later stages only filter them


@dataclass(frozen=True)
class Command:
    """What is known about the origin of some lines. Where pipelines differ, each field has the safest value."""

    text: str
    kind: CommandKind = CommandKind.SCRIPT
    name: str = "other"  # for statistics and rules, so it holds nothing private
    pipelines: list[Pipeline] = field(default_factory=list)
    stages: list[SimpleCommand] = field(default_factory=list)  # the stages of all pipelines
    statements: list[str] = field(default_factory=list)  # each as it was typed
    programs: list[str] = field(default_factory=list)  # those that print
    subject: SimpleCommand | None = None  # the program whose rules are learned from this output
    workers: frozenset[str] = frozenset()  # the programs that print the steps of an install, a build or the like
    tool: ToolKind = SHELL
    path: str = ""  # the file, if the output is one stretch of one file
    span: int | None = None  # the fewest lines that a pipeline asked for
    shows_files: bool = False  # the bytes are content, and stay
    opens_files: bool = False  # a file or a log is printed as it is, with any escape codes
    is_curl_body: bool = False  # curl's meter may stand among the lines of a body
    searches: bool = False  # the output holds search hits
    numbers_lines: bool = False  # lines start with their numbers
    lists_names: bool = False  # the output holds names of files
    order_matters: bool = False  # the order of a listing means something
    in_order: bool = True  # no loop or background job, so the pipelines print one after the other
    waits: bool = False  # it sleeps or tails a log
    polls: bool = False  # nothing new was started: an empty line, a control key or a pause

    @property
    def is_only_work(self) -> bool:
        """Return whether all of the output comes from installs, builds, test runs or the like."""
        return self.kind == CommandKind.WORK

    @property
    def queries_database(self) -> bool:
        """Return whether the output may hold a database's rows."""
        return not programs.DATABASES.isdisjoint(self.programs)

    @property
    def has_several_pipelines(self) -> bool:
        """Return whether the command line has more than one pipeline, not counting `cd`."""
        return len([pipeline for pipeline in self.pipelines if pipeline.producer.program != "cd"]) > 1

    @property
    def wants_short_range(self) -> bool:
        """Return whether the command asks for so few lines that the agent wants to see or quote them."""
        return self.span is not None and self.span <= SHORT_RANGE

    def as_listing(self) -> Command:
        """Return this call of a file-reading tool as a listing, for when its path turned out to be a folder."""
        return Command(self.text, CommandKind.READ, self.name, tool=_FOLDER_VIEW, span=self.span, lists_names=True)


@lru_cache(maxsize=32)
def command_of(text: str) -> Command:
    """Parse a shell command line, and describe the output that it prints."""
    script = parse(text[:MAX_COMMAND])
    stages = [programs.without_launcher(stage) for stage in script.commands]
    command = command_of_pipelines(text, _group_into_pipelines(stages))

    is_empty = not stages  # an agent sends an empty line to wait for more output
    pauses = is_empty or any(stage.program in ("sleep", "wait") for stage in stages)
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
    """Describe the output of any tool call: by its command line for a shell, or else by the tool's traits."""
    tool = source.kind
    if tool.runs_commands:
        return command_of(source.label)
    may_print_a_file = bool(source.path) and not tool.lists_names  # even an unknown tool may, if it is given a path
    return Command(
        source.label,
        CommandKind.READ,
        name=tool.name,
        tool=tool,
        path=source.path if tool.reads_file else "",
        span=source.span,
        shows_files=tool.shows_files or may_print_a_file,
        searches=tool.searches,
        numbers_lines=tool.numbers_lines,
        lists_names=tool.lists_names,
        order_matters=True,  # hosts put the newest files first
    )


def command_of_pipelines(text: str, pipelines: list[Pipeline]) -> Command:
    """Describe the output of `pipelines`, which are some or all of those in the command line `text`."""
    stages = _stages_in(pipelines)
    printing = [pipeline for pipeline in pipelines if pipeline.output_type != OutputType.NOTHING]
    printing_programs = [stage.program for stage in _stages_in(printing) if _prints_own_lines(stage)]
    file_views = [pipeline for pipeline in printing if pipeline.output_type == OutputType.FILES]
    answers = [pipeline for pipeline in printing if pipeline.output_type == OutputType.ANSWER]
    reading_programs = {pipeline.producer.program for pipeline in file_views + answers}
    listings = [pipeline for pipeline in printing if _lists_names(pipeline.producer)]
    subject = _subject(printing)
    return Command(
        text,
        _kind({pipeline.output_type for pipeline in printing}),
        name=_public_name(subject, printing_programs),
        pipelines=pipelines,
        stages=stages,
        programs=list(dict.fromkeys(printing_programs)),
        subject=subject,
        workers=frozenset(pipeline.producer.program for pipeline in printing if _does_work(pipeline)),
        path=_viewed_path(printing[0]) if len(printing) == 1 else "",
        span=_smallest_count(map(requested_line_count, file_views)),
        shows_files=any(not _lists_names(pipeline.producer) for pipeline in file_views),
        opens_files=bool(reading_programs & programs.PASS_THROUGH),
        is_curl_body=reading_programs == {"curl"},
        searches=any(map(_is_search, stages)),
        numbers_lines=any(map(_numbers_lines, stages)),
        lists_names=bool(listings),
        order_matters=len(listings) > 1 or any(map(_has_special_order, stages)),
    )


def _stages_in(pipelines: list[Pipeline]) -> list[SimpleCommand]:
    """Return every stage of these pipelines, in order."""
    return list(chain.from_iterable(pipeline.stages for pipeline in pipelines))


def _group_into_pipelines(stages: list[SimpleCommand]) -> list[Pipeline]:
    """Group commands by their pipes: `a | b; c` gives the pipelines `a | b` and `c`."""
    pipelines: list[Pipeline] = []
    for stage in stages:
        if stage.is_after_pipe and pipelines:
            pipelines[-1] = _with_stage(pipelines[-1], stage)
        else:
            pipelines.append(Pipeline([stage], programs.output_type(stage), producer=stage))
    return pipelines


def _with_stage(pipeline: Pipeline, stage: SimpleCommand) -> Pipeline:
    """Return the pipeline with one more stage, which becomes the producer unless it only passes or filters lines."""
    stages = [*pipeline.stages, stage]
    stage_output = programs.output_type(stage)
    adds_nothing = stage.program in programs.PASS_THROUGH or stage_output == OutputType.NOTHING
    if stage.reads_pipe and adds_nothing:  # as in `make | tail`
        return Pipeline(stages, pipeline.output_type, pipeline.producer)

    is_filter = stage.reads_pipe and stage_output == OutputType.FILES
    if not is_filter:
        return Pipeline(stages, stage_output, producer=stage)
    if pipeline.output_type in (OutputType.FILES, OutputType.REPORT):  # as in `ls | grep a`, which is still a listing
        return Pipeline(stages, pipeline.output_type, pipeline.producer)
    # As in `make | grep error`: the agent has chosen the lines that it wants.
    return Pipeline(stages, OutputType.ANSWER, pipeline.producer)


def _kind(output_types: set[OutputType]) -> CommandKind:
    """Return the kind of an output that mixes these types. Where they differ, it is the kind that loses least."""
    was_asked_for = OutputType.FILES in output_types or OutputType.ANSWER in output_types
    if was_asked_for or output_types == {OutputType.REPORT}:
        return CommandKind.READ
    return CommandKind.WORK if output_types == {OutputType.WORK} else CommandKind.SCRIPT


def _public_name(subject: SimpleCommand | None, printing_programs: list[str]) -> str:
    """Return the program name that statistics count an output under: the subject's, or else the first that prints."""
    if subject:
        name = subject.program
    elif printing_programs:
        name = printing_programs[0]
    else:
        return "other"
    return name if _PLAIN_NAME.fullmatch(name) else "other"  # an unusual name may hold something private


def _does_work(pipeline: Pipeline) -> bool:
    """Return whether the pipeline prints the steps of an install, a build, a test run or the like."""
    if pipeline.output_type == OutputType.UNKNOWN:
        return programs.is_runner(pipeline.producer)  # `cargo run` builds before the user's program starts
    return pipeline.output_type == OutputType.WORK


def _prints_own_lines(stage: SimpleCommand) -> bool:
    """Return whether a stage prints something, and does more than pass on a pipe's lines as `| tail` does."""
    only_passes_lines = stage.reads_pipe and stage.program in programs.PASS_THROUGH
    return not only_passes_lines and programs.output_type(stage) != OutputType.NOTHING


def _subject(pipelines: list[Pipeline]) -> SimpleCommand | None:
    """Return the main program: the last script or unknown program, or else the last build tool or the like."""
    for output_type in (OutputType.UNKNOWN, OutputType.WORK):
        for pipeline in reversed(pipelines):
            if pipeline.output_type == output_type:
                return pipeline.producer
    return None


def requested_line_count(pipeline: Pipeline) -> int | None:
    """Return how many lines of a file the pipeline asks for: 20 for `cat a | head -20`. None if it sets no number."""
    producer = pipeline.producer
    if any(map(_is_search, pipeline.stages)) or producer.program == "diff":
        return None  # here `head` only caps the number of hits or changes
    names_a_file_version = any(":" in word for word in producer.arguments)  # as in `git show HEAD:a.py`
    if producer.program == "git" and not names_a_file_version:
        return None
    return _smallest_count(map(_stage_line_count, pipeline.stages))


def _smallest_count(counts: Iterable[int | None]) -> int | None:
    """Return the smallest count, ignoring None and 0. Return None if no other is given."""
    return min((count for count in counts if count), default=None)


def _stage_line_count(stage: SimpleCommand) -> int | None:
    """Return how many lines `sed`, `awk`, `head` or `tail` is asked for, or None if we can't tell."""
    arguments = " ".join(stage.arguments)
    if stage.program == "sed":
        ranges = list(_SED_RANGE.finditer(arguments))
        return sum(map(_lines_in_sed_range, ranges)) if ranges else None
    if stage.program == "awk" and (found := _AWK_RANGE.search(arguments)):
        return int(found["last"]) - int(found["first"]) + 1
    if stage.program in ("head", "tail"):
        if "+" in arguments or "c" in stage.flags:  # `tail -n +5` gives a starting line, and `-c` counts bytes
            return None
        found = _LINE_COUNT.search(arguments)
        return int(found["count"]) if found else _DEFAULT_LINE_COUNT
    return None


def _lines_in_sed_range(found: re.Match[str]) -> int:
    """Return how many lines a sed range prints: 1 for `7p`, and 12 for `7,18p` or `7,+11p`."""
    if found["more"]:
        return int(found["more"]) + 1
    if found["last"]:
        return int(found["last"]) - int(found["first"]) + 1
    return 1


def _viewed_path(pipeline: Pipeline) -> str:
    """Return the file's path if the pipeline prints one range of one file, like `nl a | head`, or else ""."""
    producer = pipeline.producer
    if producer.program not in ("cat", "nl", "head", "tail", "sed") or producer.is_after_pipe:
        return ""
    if any(stage.program not in _RANGE_PROGRAMS for stage in pipeline.stages):
        return ""
    files: list[str] = []
    for stage in pipeline.stages:
        files += filter(_may_be_a_file, stage.arguments)
    is_one_file = len(files) == 1 and "*" not in files[0]
    return files[0] if is_one_file else ""


def _may_be_a_file(argument: str) -> bool:
    """Return whether an argument is neither an option, a number nor a sed range."""
    return not (programs.is_option(argument) or argument.isdecimal() or _SED_RANGE.fullmatch(argument))


def _is_search(stage: SimpleCommand) -> bool:
    """Return whether the stage searches text, as `grep` does."""
    return stage.program in programs.SEARCHERS or stage.words[:2] == ["git", "grep"]


def _has_special_order(stage: SimpleCommand) -> bool:
    """Return whether the stage may order its lines by something other than name, as `ls -t` does."""
    if any(word.startswith(("--sort", "-printf")) for word in stage.words):
        return True
    return stage.program in ("ls", "sort") and stage.has_any_flag(_ORDERING_FLAGS)


def _numbers_lines(stage: SimpleCommand) -> bool:
    """Return whether the stage puts each line's number before it, as `cat -n` does."""
    if _is_search(stage) or stage.program == "cat":
        return "n" in stage.flags or "--line-number" in stage.words
    return stage.program == "nl"


def _lists_names(stage: SimpleCommand) -> bool:
    """Return whether the stage prints the names of files and not their text, as `ls` and `grep -l` do."""
    if stage.program in programs.SEARCHERS:
        return "l" in stage.flags.lower() or "--files" in stage.words
    if stage.program == "git":
        return "ls-files" in stage.words or "--name-only" in stage.words
    return stage.program in programs.LISTERS and "-exec" not in stage.words
