"""The jobs that a client hands over. The resident does them, or else the client itself, through this same code."""

import json
import marshal
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeVar

from tersely.catalog import HOSTS
from tersely.hosts.hooks import hook
from tersely.hosts.log import log, start_file_log
from tersely.hosts.pieces import PieceCompressor
from tersely.session.registry import Sessions

T = TypeVar("T")
late_threads: list[threading.Thread] = []  # threads that `run_with_timeout` stopped waiting for


@dataclass(frozen=True)
class Job:
    """One piece of work from a client.

    The route `hook` has the host and its options as arguments, and an event as body. The route `output` has the
    command, the session's name, the call's id and the exit status as arguments, and the output as body.
    """

    route: str
    identity: str  # of the client's installation and home folder
    arguments: list[str]
    cwd: str
    env: dict[str, str]
    body: bytes

    @classmethod
    def read(cls, route: str, message: bytes) -> Self:
        """Parse a client's message: a line that says who is asking, and then the body. Raises ValueError."""
        if route not in ("hook", "output"):
            raise ValueError("no such job")
        head, _, body = message.partition(b"\n")
        try:
            return cls(route=route, body=body, **marshal.loads(bytes.fromhex(head.decode())))
        except (EOFError, TypeError):
            raise ValueError("the head of the job is damaged") from None

    def do(self, sessions: Sessions) -> bytes:
        """Do the job and return the reply. After a fault, return `{}`, which leaves the original output in place."""
        try:
            return self._answer_hook(sessions) if self.route == "hook" else self._compress_output(sessions)
        except Exception:
            caller = self.arguments[0] if self.route == "hook" else "run or filter"  # the host's name, for a hook
            log.warning("%s", caller, exc_info=True)
            return b"{}"

    def undo(self, sessions: Sessions) -> None:
        """Undo a reply that never reached the agent, so that no later marker points to its text."""
        try:
            log.warning("a reply came too late, so the original passed through")
            if self.route == "hook":
                hook.undelivered(self._hook_request(), sessions)
            else:
                self._open_pieces(sessions).undelivered()
        except Exception:
            log.warning("forgetting a reply", exc_info=True)

    def _answer_hook(self, sessions: Sessions) -> bytes:
        """Handle a host's event and return the reply, or an error message if the host is unknown."""
        request = self._hook_request()
        if request.host not in HOSTS:
            return f"tersely: {request.host!a} is not a host; the hosts are {', '.join(HOSTS)}".encode()
        return json.dumps(hook.answer(request, sessions)).encode()

    def _hook_request(self) -> hook.HookRequest:
        host, *options = self.arguments
        return hook.HookRequest(host=host, options=options, payload=self.body, env=self.env, cwd=self.cwd)

    def _compress_output(self, sessions: Sessions) -> bytes:
        """Compress the output of `run` or `filter`. Return JSON with the text to print and any warning."""
        *_, status = self.arguments
        pieces = self._open_pieces(sessions)
        exit_code = int(status) if status else None
        shown = pieces.compress(self.body.decode(errors="surrogateescape"), exit_code)
        pieces.close()
        return json.dumps({"text": shown, "warning": pieces.warning}).encode()

    def _open_pieces(self, sessions: Sessions) -> PieceCompressor:
        command, name, call_id, _ = self.arguments
        return PieceCompressor(sessions, command, name, call_id, cwd=self.cwd, env=self.env)


def do_alone(route: str, message: bytes, home: str, deadline: float) -> bytes | None:
    """Do a job in this process. Return None if it misses the deadline, as it does when the store is locked."""
    start_file_log(home)
    sessions = Sessions()

    def do_job() -> bytes:
        return Job.read(route, message).do(sessions)

    reply = run_with_timeout(do_job, deadline - time.monotonic())
    if reply is not None:
        run_with_timeout(sessions.close, deadline - time.monotonic())
    return reply


def run_with_timeout(work: Callable[[], T], seconds: float) -> T | None:
    """Run `work` on a thread and return its result, or None if it fails or takes longer than `seconds`.

    Late work can't be cancelled. Its thread ends with the process, and commits nothing.
    """
    results: list[T] = []

    def attempt() -> None:
        try:
            results.append(work())
        except Exception:
            log.warning("working without the resident", exc_info=True)

    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()
    thread.join(seconds)
    if thread.is_alive():
        late_threads.append(thread)
        log.warning("no answer in time, so the original passed through; is the store locked?")
    return results[0] if results else None
