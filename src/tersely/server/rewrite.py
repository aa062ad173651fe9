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
        self._model_by_thread: dict[str, str] = {}  # the model that each last used
        self._pass_through_threads: set[str] = set()  # those in which the provider rejected a rewrite

    def rewrite(self, body: bytes, headers: Mapping[str, str]) -> bytes:
        """Return the request body with its history compressed, in the same encoding.

        On any fault, return it unchanged.
        """
        try:
            return self._rewrite(body, headers)
        except TooLarge:
            raise
        except Exception:
            log.warning("wrap forwarded a request as it came", exc_info=True)
            return body

    def stop_rewriting(self, headers: Mapping[str, str]) -> None:
        """Pass all later requests of this request's conversation through unchanged."""
        log.warning("the provider refused a compressed request and took the original; that thread now passes through")
        self._pass_through_threads.add(_thread_id(headers))

    def record_usage(self, headers: Mapping[str, str], event: bytes) -> None:
        """Record the token usage in `event`, the `data:` line that ends a reply."""
        thread = _thread_id(headers)
        try:
            usage = from_json(event.removeprefix(b"data:"))["response"].get("usage")
            if usage and thread in self._model_by_thread:
                with self._open_session(thread) as session:
                    session.record_usage(self._model_by_thread[thread], usage)
        except Exception:
            log.warning("wrap could not read a reply's usage", exc_info=True)

    def close(self) -> None:
        """Close the session of each conversation. A resumed conversation reloads its session from the store."""
        for thread in self._model_by_thread:
            with self._open_session(thread) as session:
                session.close()
        self._sessions.close()

    def _rewrite(self, body: bytes, headers: Mapping[str, str]) -> bytes:
        """Return the body with its history prepared, or `body` itself if there is nothing that we may change."""
        thread = _thread_id(headers)
        encoding = headers.get("content-encoding", "identity")
        may_rewrite = thread and thread not in self._pass_through_threads and not self._settings.off
        if not may_rewrite or encoding not in ("identity", "zstd"):
            return body
        request = from_json(_unpack(body) if encoding == "zstd" else body)
        history = request.get("input")
        is_partial_history = request.get("previous_response_id")  # the provider stores the earlier part
        if not isinstance(history, list) or is_partial_history:
            return body
        self._model_by_thread[thread] = request.get("model", "")
        prepared = self._prepare_history(thread, history)
        if prepared == history:
            return body
        changed = to_json(request | {"input": prepared})
        return zstandard.compress(changed, _FASTEST_LEVEL) if encoding == "zstd" else changed

    def _prepare_history(self, thread: str, history: list[Any]) -> list[Any]:
        """Return a thread's history with its results compressed and aged. Raises any fault that the session has met."""
        with self._open_session(thread) as session:
            prepared = session.prepare(
                history,
                model=self._model_by_thread[thread] or None,
                age=self._settings.ages,
                cold_only=not self._settings.ages_warm,
            )
            if session.fault:
                raise session.fault
        return prepared

    def _open_session(self, thread: str) -> contextlib.AbstractContextManager[Session]:
        """Open the session of one of Codex's threads."""
        key = f"codex:{thread}"
        return self._sessions.open(key, settings=self._settings, project=self._project, program=self._program)


class CompletionEventFinder:
    """Finds the `response.completed` event, which has the token usage, in a stream of server-sent events."""

    def __init__(self) -> None:
        self.line = b""
        self._partial_line = bytearray()

    def feed(self, chunk: bytes) -> None:
        """Take the next chunk of the stream. Set `line` to the completion event once all of it has arrived."""
        self._partial_line += chunk
        if b"\n" not in chunk:
            if len(self._partial_line) > MAX_BODY:  # don't let one endless line fill the memory
                self._partial_line.clear()
            return
        *lines, self._partial_line = self._partial_line.split(b"\n")
        for line in lines:
            if line.startswith(b"data:") and _COMPLETED in line[:_TYPE_WITHIN]:
                self.line = bytes(line)


def _thread_id(headers: Mapping[str, str]) -> str:
    """Return the id of the conversation that a request belongs to. Each subagent has one of its own."""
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
