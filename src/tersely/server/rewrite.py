"""What the proxy does to the body of a Responses request, and what it reads from the reply."""

import contextlib
import io
from collections.abc import Mapping
from typing import Any

import zstandard
from pydantic_core import from_json, to_json

from tersely.hosts.log import log
from tersely.session import Session
from tersely.session.registry import Sessions
from tersely.support.settings import Settings

MAX_BODY = 128 * 2**20  # as sent, and again once unpacked
_COMPLETED = b'"response.completed"'
_TYPE_WITHIN = 100  # bytes of an event's start, in which it names its type
_FASTEST_LEVEL = 1  # of zstd


class TooLarge(Exception):
    """The unpacked body is past `MAX_BODY`."""


class Rewriter:
    """Rewrites the requests of one run of Codex. Each method may be called on any thread."""

    def __init__(self, settings: Settings, project: str, program: str) -> None:
        self._settings = settings
        self._project = project
        self._program = program
        self._sessions = Sessions()
        self._models: dict[str, str] = {}  # the last one of each thread
        self._refused: set[str] = set()  # threads in which the provider took a request only as it came

    def rewrite(self, body: bytes, headers: Mapping[str, str]) -> bytes:
        """The body to send, in the encoding that it came in. After any fault it is `body` itself."""
        try:
            return self._rewrite(body, headers)
        except TooLarge:
            raise
        except Exception:
            log.warning("wrap forwarded a request as it came", exc_info=True)
            return body

    def stop_rewriting(self, headers: Mapping[str, str]) -> None:
        """Leave the later requests of this request's thread as they come."""
        log.warning("the provider refused a compressed request and took the original; that thread now passes through")
        self._refused.add(_thread_of(headers))

    def record_usage(self, headers: Mapping[str, str], event: bytes) -> None:
        """Book what the provider counted, from the `data:` line that ends a reply."""
        thread = _thread_of(headers)
        try:
            usage = from_json(event.removeprefix(b"data:"))["response"].get("usage")
            if usage and thread in self._models:
                with self._open(thread) as session:
                    session.record_usage(self._models[thread], usage)
        except Exception:
            log.warning("wrap could not read a reply's usage", exc_info=True)

    def close(self) -> None:
        """End each thread's task. A resumed one goes on from the store."""
        for thread in self._models:
            with self._open(thread) as session:
                session.close()
        self._sessions.close()

    def _rewrite(self, body: bytes, headers: Mapping[str, str]) -> bytes:
        """The body with its history prepared, or `body` itself if there is nothing that we may change."""
        thread = _thread_of(headers)
        encoding = headers.get("content-encoding", "identity")
        is_ours = thread and thread not in self._refused and not self._settings.off
        if not is_ours or encoding not in ("identity", "zstd"):
            return body
        request = from_json(_unpack(body) if encoding == "zstd" else body)
        history = request.get("input")
        if not isinstance(history, list) or request.get("previous_response_id"):  # the provider holds the rest
            return body
        self._models[thread] = request.get("model", "")
        prepared = self._prepare(thread, history)
        if prepared == history:
            return body
        changed = to_json(request | {"input": prepared})
        return zstandard.compress(changed, _FASTEST_LEVEL) if encoding == "zstd" else changed

    def _prepare(self, thread: str, history: list[Any]) -> list[Any]:
        """A thread's history with its results compressed and aged. Raises any fault that the session has met."""
        with self._open(thread) as session:
            prepared = session.prepare(
                history,
                model=self._models[thread] or None,
                age=self._settings.ages,
                cold_only=not self._settings.ages_warm,
            )
            if session.fault:
                raise session.fault
        return prepared

    def _open(self, thread: str) -> contextlib.AbstractContextManager[Session]:
        """Open the session of one of Codex's threads."""
        key = f"codex:{thread}"
        return self._sessions.open(key, settings=self._settings, project=self._project, program=self._program)


class LastEvent:
    """Picks the event with the usage out of a stream, and keeps nothing else."""

    def __init__(self) -> None:
        self.line = b""
        self._unfinished = bytearray()

    def feed(self, chunk: bytes) -> None:
        """Take the next chunk of the stream. `line` becomes the event that ends the reply, once that is whole."""
        self._unfinished += chunk
        if b"\n" not in chunk:
            if len(self._unfinished) > MAX_BODY:
                self._unfinished.clear()
            return
        *lines, self._unfinished = self._unfinished.split(b"\n")
        for line in lines:
            if line.startswith(b"data:") and _COMPLETED in line[:_TYPE_WITHIN]:
                self.line = bytes(line)


def _thread_of(headers: Mapping[str, str]) -> str:
    """The id of the conversation that a request belongs to. Each subagent has one of its own."""
    return headers.get("thread-id") or headers.get("session-id") or headers.get("session_id") or ""


def _unpack(body: bytes) -> bytes:
    """Decompress a zstd body. Raises TooLarge as soon as it passes `MAX_BODY`."""
    reader = zstandard.ZstdDecompressor().stream_reader(body, read_across_frames=True)
    unpacked = io.BytesIO()
    while chunk := reader.read(2**20):
        unpacked.write(chunk)
        if unpacked.tell() > MAX_BODY:
            raise TooLarge
    return unpacked.getvalue()
