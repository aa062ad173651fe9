"""What a CI system or a process manager puts before each line of the program that it runs."""

from __future__ import annotations

import re

_TIMESTAMP = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)"
_JOB_AND_STEP = r"[^\t]{1,100}+\t[^\t]{1,200}+\t"  # as GitHub puts them before the time
_BRACKETED_TIME = rf"\[(?:{_TIMESTAMP}|\d\d:\d\d:\d\d)\]"  # Jenkins, gulp
_CI_STAMP = re.compile(rf"(?:{_JOB_AND_STEP}\ufeff?{_TIMESTAMP}|{_BRACKETED_TIME}) ")
_PREFIXES = (
    rf"(?:{_JOB_AND_STEP})?\ufeff?{_TIMESTAMP}",  # GitHub's, or a container's time
    _BRACKETED_TIME,
    r"(?:\d\d:\d\d:\d\d )?[A-Za-z][\w.-]{0,80}+ {1,40}\|",  # compose, foreman
    r"#\d{1,4} \d{1,6}\.\d{1,3}",  # BuildKit's step and seconds
    r"\[(?:\d{1,2}|pod/[\w./-]{1,200})\]",  # concurrently, kubectl logs --prefix
    r"[@\w/.-]{1,80}+:(?:build|test|lint|dev|typecheck)[\w:-]{0,30}:",  # Turborepo's package and task
    r"[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d [\w.-]{1,80} [\w./@-]{1,80}(?:\[\d+\])?:",  # syslog, journalctl
    r"INTERNALERROR>",  # pytest, before the traceback of its own crash
)
_PREFIX = re.compile(rf"(?:(?:{'|'.join(_PREFIXES)})(?: |$)){{1,3}}")  # they nest, as when CI runs compose


def without_prefix(line: str) -> str:
    """Return the line without a prefix that a CI system or process manager added, such as `web | `."""
    prefix = _PREFIX.match(line)
    return line[prefix.end() :] if prefix else line


def has_ci_stamp(line: str) -> bool:
    """Return whether the line starts with a time in a form that CI systems give it, and records don't."""
    return bool(_CI_STAMP.match(line))
