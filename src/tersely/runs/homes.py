"""Find the transcripts that hosts keep, and tell which host wrote one."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from tersely.catalog import all_hosts, host_named
from tersely.catalog.facts import Env
from tersely.catalog.host import Host
from tersely.runs.records import Run


def find_transcripts(env: Env, since: float = 0.0, host: str | None = None) -> list[Path]:
    """The user's transcripts that changed after `since`, oldest first, so that a fork comes after its source."""
    hosts = [host_named(host)] if host else all_hosts()
    times: dict[Path, float] = {}
    for each in hosts:
        times |= {path: changed(path) for path in _transcripts_of(each, env)}
    recent = [path for path in times if times[path] >= since]
    return sorted(recent, key=lambda path: (times[path], path))


def credit_to_host(run: Run, source: Path, format_name: str, env: Env) -> Run:
    """Name the host in whose folder the run was recorded, and translate its tools' names. Returns the same run.

    The format alone can't tell the host, since one may write its transcripts in the format of another.
    """
    writers = [host for host in all_hosts() if host.transcripts.format == format_name]
    for host in writers:
        if source.resolve().is_relative_to(_transcript_folder(host, env).resolve()):
            run.host = host.name
            for call in run.calls:
                call.steps = [replace(step, call=host.known_call(step.call)) for step in call.steps]
            break
    return run


def changed(path: Path) -> float:
    """When a transcript was last written to, in seconds. 0 if it is empty or gone."""
    return max((file.stat().st_mtime for file in _files(path)), default=0.0)


def stamp(path: Path) -> str:
    """A text that differs whenever the transcript does."""
    statuses = [file.stat() for file in _files(path)]
    return " ".join(f"{status.st_size}:{status.st_mtime_ns}" for status in statuses)


def _files(path: Path) -> list[Path]:
    """The files that hold a transcript's content. A database's latest changes are in its write-ahead log."""
    log = Path(f"{path}-wal")
    return [file for file in (path, log) if file.is_file() and file.stat().st_size]


def _transcripts_of(host: Host, env: Env) -> list[Path]:
    """Every transcript that a host has kept for this user."""
    folder = _transcript_folder(host, env)
    paths: list[Path] = []
    for pattern in host.transcripts.patterns:
        paths += filter(Path.is_file, folder.glob(pattern))
    return paths


def _transcript_folder(host: Host, env: Env) -> Path:
    return host.transcript_folder(env).expanduser()
