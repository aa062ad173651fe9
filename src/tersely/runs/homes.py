"""Where each host keeps its transcripts."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path


def find_transcripts(env: Mapping[str, str], since: float = 0.0, host: str | None = None) -> list[Path]:
    """The user's transcripts that changed after `since`, oldest first, so that a fork comes after its source."""
    found: dict[Path, float] = {}
    for name, places in _places(env).items():
        if host in (None, name):
            for folder, pattern in places.items():
                found |= {path: changed(path) for path in folder.glob(pattern) if path.is_file()}
    return sorted((path for path in found if found[path] >= since), key=lambda path: (found[path], path))


def changed(path: Path) -> float:
    """When a transcript was last written to. A database's latest changes are in its write-ahead log."""
    return max((file.stat().st_mtime for file in _files(path)), default=0.0)


def stamp(path: Path) -> str:
    """A text that differs whenever the transcript does."""
    return " ".join(f"{status.st_size}:{status.st_mtime_ns}" for status in map(Path.stat, _files(path)))


def _files(path: Path) -> list[Path]:
    return [file for file in (path, Path(f"{path}-wal")) if file.is_file() and file.stat().st_size]


def _places(env: Mapping[str, str]) -> dict[str, dict[Path, str]]:
    """For each host, its folders and the pattern of the transcripts in each."""
    home = Path(env.get("HOME") or env.get("USERPROFILE") or Path.home())

    def folder(variable: str, default: Path) -> Path:
        return Path(env[variable]).expanduser() if env.get(variable) else default

    codex = folder("CODEX_HOME", home / ".codex")
    pi = folder("PI_CODING_AGENT_DIR", home / ".pi" / "agent")
    return {
        "claude": {folder("CLAUDE_CONFIG_DIR", home / ".claude") / "projects": "**/*.jsonl"},
        "codex": {codex / "sessions": "**/*.jsonl", codex / "archived_sessions": "**/*.jsonl"},
        "gemini": {folder("GEMINI_CLI_HOME", home) / ".gemini" / "tmp": "*/chats/**/*.json*"},
        "opencode": {folder("XDG_DATA_HOME", home / ".local" / "share") / "opencode": "opencode*.db"},
        "pi": {folder("PI_CODING_AGENT_SESSION_DIR", pi / "sessions"): "**/*.jsonl"},
    }
