"""Find the transcripts that hosts keep, and tell which host wrote one."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from tersely.catalog import all_hosts, host_named
from tersely.catalog.facts import Env
from tersely.catalog.host import Host
from tersely.runs.records import Run


def find_transcripts(env: Env, since: float = 0.0, host: str | None = None) -> list[Path]:
    """Return the user's transcripts that changed after `since`, for the named host or for all hosts.

    They are sorted oldest first, so that a forked session comes after its parent.
    """
    hosts = [host_named(host)] if host else all_hosts()
    modified: dict[Path, float] = {}
    for each_host in hosts:
        for path in _transcripts_of(each_host, env):
            modified[path] = _modified_time(path)
    recent = [path for path in modified if modified[path] >= since]
    return sorted(recent, key=lambda path: (modified[path], path))


def assign_host(run: Run, source: Path, format_name: str, env: Env) -> None:
    """If `source` is in a host's transcript folder, set the run's host and translate that host's tool names.

    The format alone doesn't identify the host, because a host may write its transcripts in another host's format.
    """
    candidates = [host for host in all_hosts() if host.transcripts.format == format_name]
    for host in candidates:
        folder = _transcript_folder(host, env).resolve()
        if source.resolve().is_relative_to(folder):
            run.host = host.name
            for call in run.calls:
                call.steps = [replace(step, call=host.translate_call(step.call)) for step in call.steps]
            return


def _modified_time(path: Path) -> float:
    """Return when a transcript was last written to, in seconds since 1970, or 0 if it is empty or missing."""
    return max((file.stat().st_mtime for file in _content_files(path)), default=0.0)


def file_version(path: Path) -> str:
    """Return a transcript's size and modification time as a string, which changes whenever the transcript does."""
    statuses = [file.stat() for file in _content_files(path)]
    return " ".join(f"{status.st_size}:{status.st_mtime_ns}" for status in statuses)


def _content_files(path: Path) -> list[Path]:
    """Return the non-empty files that hold a transcript: the file itself, and for SQLite its write-ahead log."""
    log = Path(f"{path}-wal")
    return [file for file in (path, log) if file.is_file() and file.stat().st_size]


def _transcripts_of(host: Host, env: Env) -> list[Path]:
    """Return the paths of all the transcripts that a host has saved for this user."""
    folder = _transcript_folder(host, env)
    paths: list[Path] = []
    for pattern in host.transcripts.patterns:
        paths += filter(Path.is_file, folder.glob(pattern))
    return paths


def _transcript_folder(host: Host, env: Env) -> Path:
    return host.transcript_folder(env).expanduser()
