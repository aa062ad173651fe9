"""What a CI system or a process manager puts before each line of the program that it runs."""

from __future__ import annotations

import re

_TIMESTAMP = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)"
_PREFIXES = (
    rf"(?:[^\t]{{1,100}}+\t[^\t]{{1,200}}+\t)?\ufeff?{_TIMESTAMP}",  # GitHub's job, step and time; a container's time
    rf"\[(?:{_TIMESTAMP}|\d\d:\d\d:\d\d)\]",  # Jenkins, gulp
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
