"""Find which lines each pipeline of a command line printed. Pipelines that can't be told apart stay together."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import pairwise

from tersely.output import programs
from tersely.output.command import Pipeline, command_of_pipelines, requested_line_count
from tersely.output.patterns import literal, matcher
from tersely.output.programs import OutputType
from tersely.output.sheet import Segment, Sheet

_MAX_PIPELINES = 40
_MAX_ECHOED_CHARS = 200
_EXPANSION_SIGNS = "$`%\\"  # signs at which the shell or printf puts in other text


@dataclass(frozen=True)
class Landmarks:
    """Patterns for the first and last line that a program prints, where it has such lines."""

    first: str = ""
    last: str = ""


@dataclass(frozen=True)
class _Start:
    """The line at which a pipeline's output starts."""

    pipeline_index: int
    line: int


# By program, or by program and subcommand.
_LANDMARKS = {
    "pytest": Landmarks(r"^=+ test session starts =+$", r"^(?:=+ )?(?:\d+ [a-z]+,? )+in [\d.]+s"),
    "unittest": Landmarks(last=r"^(?:OK|FAILED)(?: \(.*\))?$"),
    "jest": Landmarks(last=r"^Ran all test suites"),
    "vitest": Landmarks(r"^ +RUN +v\d", r"^ +Duration +\d"),
    "ctest": Landmarks(r"^Test project ", r"^Total Test time "),
    "pip install": Landmarks(last=r"^Successfully installed "),
    "npm install": Landmarks(last=r"^(?:added \d+ packages?|up to date)\b"),
    "npm ci": Landmarks(last=r"^added \d+ packages?\b"),
    "cargo build": Landmarks(last=r"^ +Finished .* in \d"),
    "cargo check": Landmarks(last=r"^ +Finished .* in \d"),
    "cmake": Landmarks(last=r"^-- Build files have been written to: "),
    "mvn": Landmarks(r"^\[INFO\] Scanning for projects", r"^\[INFO\] Finished at: "),
    "gradle": Landmarks(last=r"^BUILD (?:SUCCESSFUL|FAILED) in "),
    "wget": Landmarks(last=r" saved \[\d+(?:/\d+)?\]$"),
    "git status": Landmarks(r"^(?:On branch |HEAD detached |## )"),
}
_LISTING = Landmarks(first=r"^total [\d.]+[KMG]?$")
_SED_RANGE = re.compile(r"(?P<first>\d+),\d+p")


def split_by_pipeline(sheet: Sheet, segment: Segment) -> list[Segment]:
    """Split the output of a command line like `pytest; git status` into one segment for each pipeline.

    Pipelines whose boundary can't be found share a segment.
    """
    command = segment.command
    pipelines = [pipeline for pipeline in command.pipelines if _prints_anything(pipeline)]
    if not command.in_order or not 1 < len(pipelines) <= _MAX_PIPELINES:
        return [segment]
    inner_starts = _starts_by_count(pipelines, segment) or _starts_by_landmarks(sheet, pipelines, segment)
    if not inner_starts:
        return [segment]

    boundaries = [_Start(0, segment.start), *inner_starts, _Start(len(pipelines), segment.end)]
    segments = []
    for start, end in pairwise(boundaries):
        if end.line > start.line:
            between = pipelines[start.pipeline_index : end.pipeline_index]
            segments.append(Segment(start.line, end.line, command_of_pipelines(command.text, between)))
    return segments


def _prints_anything(pipeline: Pipeline) -> bool:
    """Return whether a pipeline prints lines. An `echo` of plain text counts, as its line marks a boundary."""
    return pipeline.output_type != OutputType.NOTHING or bool(_echoed_text(pipeline))


def _starts_by_count(pipelines: list[Pipeline], segment: Segment) -> list[_Start]:
    """Find where each pipeline but the first starts by counting lines, as for `head -5 a; head -9 b`.

    Return [] unless each asks for a number of lines of a file, and the numbers add up to the segment's length.
    """
    starts = []
    line = segment.start
    for index, pipeline in enumerate(pipelines):
        line_count = requested_line_count(pipeline)
        if pipeline.output_type != OutputType.FILES or line_count is None:
            return []
        starts.append(_Start(index, line))
        line += line_count
    return starts[1:] if line == segment.end else []


def _starts_by_landmarks(sheet: Sheet, pipelines: list[Pipeline], segment: Segment) -> list[_Start]:
    """Find where pipelines start by well-known lines: the previous pipeline's last line, or else their own first.

    A pipeline for which neither is found is left out.
    """
    landmarks = [_landmarks(pipeline) for pipeline in pipelines]
    first_patterns = [landmark.first for landmark in landmarks]
    last_patterns = [landmark.last for landmark in landmarks]
    lines_by_pattern = _matching_lines(sheet, segment, first_patterns + last_patterns)

    starts = []
    previous_start = segment.start
    for index in range(1, len(pipelines)):
        own_first_line = _landmark_line(index, first_patterns, lines_by_pattern)
        previous_last_line = _landmark_line(index - 1, last_patterns, lines_by_pattern)
        start = own_first_line if previous_last_line is None else previous_last_line + 1
        if start is not None and start >= previous_start:
            starts.append(_Start(index, start))
            previous_start = start
    return starts


def _landmark_line(index: int, patterns: list[str], lines_by_pattern: dict[str, list[int]]) -> int | None:
    """Return the line that matches the pattern of pipeline `index`, or None if that is in doubt.

    `patterns` has one pattern for each pipeline. If two pipelines have the same one, the second gets its second match.
    """
    pattern = patterns[index]
    lines = lines_by_pattern.get(pattern, [])
    if len(lines) != patterns.count(pattern):  # a line is missing, or a printed file quotes one
        return None
    earlier_uses = patterns[:index].count(pattern)
    return lines[earlier_uses]


def _matching_lines(sheet: Sheet, segment: Segment, patterns: list[str]) -> dict[str, list[int]]:
    """Map each pattern to the indexes of the segment's lines that match it. Empty patterns are ignored."""
    distinct = tuple(dict.fromkeys(pattern for pattern in patterns if pattern))
    if not distinct:
        return {}
    find_patterns = matcher(distinct)  # gives the indexes of all patterns that a line matches
    lines_by_pattern: dict[str, list[int]] = {}
    for i in range(segment.start, segment.end):
        for pattern_index in find_patterns(sheet.encoded[i]) or ():
            lines_by_pattern.setdefault(distinct[pattern_index], []).append(i)
    return lines_by_pattern


def _landmarks(pipeline: Pipeline) -> Landmarks:
    """Return the patterns of the first and last line that a pipeline prints. An unknown one is empty."""
    if text := _echoed_text(pipeline):
        only_line = f"^{literal(text)}$"
        return Landmarks(first=only_line, last=only_line)
    producer = pipeline.producer
    if producer.program == "ls" and "l" in producer.flags:
        return _LISTING
    if producer.program == "nl":  # the output of `nl a.py | sed -n 40,60p` starts with the number 40
        sed_range = _SED_RANGE.search(" ".join(pipeline.stages[-1].arguments))
        if sed_range:
            return Landmarks(first=rf"^ *{sed_range['first']}(?:\t|$)")
    with_subcommand = " ".join([producer.program, *programs.operands(producer)[:1]])  # such as "pip install"
    return _LANDMARKS.get(with_subcommand) or _LANDMARKS.get(producer.program) or Landmarks()


def _echoed_text(pipeline: Pipeline) -> str:
    """Return the line that an `echo` or `printf` of plain text prints, or "" for any other pipeline."""
    producer = pipeline.producer
    if producer.program not in ("echo", "printf") or producer.is_redirected or len(pipeline.stages) > 1:
        return ""
    words = [word for word in producer.arguments if word not in ("-e", "--")]
    text = " ".join(words).replace("\\n", "\n").strip("\n").rstrip()
    is_plain = text.isprintable() and len(text) < _MAX_ECHOED_CHARS and set(text).isdisjoint(_EXPANSION_SIGNS)
    return text if is_plain else ""
