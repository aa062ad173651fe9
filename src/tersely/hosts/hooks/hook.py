"""`tersely hook HOST`: one event on standard input, at most one reply on standard output.

Whatever goes wrong, it prints nothing and exits 0, so the host keeps its own result.
"""

from __future__ import annotations

import json
import os
import re
import sys

from tersely.hosts.hooks.backlog import Backlog
from tersely.hosts.hooks.events import HOSTS, answered, host_module, in_markers, read_text
from tersely.support.errors import TerselyError
from tersely.support.settings import Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from tersely.hosts.hooks.events import Event, Host, Json, Result
    from tersely.session import Session

FAULT_FILE = "last-hook-fault.txt"


def main(host: str, *options: str) -> int:
    """`init` passes `--program=`, how markers spell our command, and `--project` for a project's own hook."""
    if host not in HOSTS:
        print(f"tersely: {host!r} is not a host; the hosts are {', '.join(HOSTS)}", file=sys.stderr)
        return 1  # hosts take 2 to mean "hide the result"
    home = None
    try:
        data = sys.stdin.buffer.read()
        settings = Settings()
        home = settings.home
        if settings.off or ("--project" in options and registered_for_user(host)):
            return 0
        program = program_among(options)
        if reply := _answer(host, json.loads(data.decode("utf-8-sig", "replace")), settings, program):
            sys.stdout.write(json.dumps(reply))
    except Exception as fault:
        _record(host, fault, home)
    return 0


def program_among(words: Sequence[str]) -> str:
    return next((word.partition("=")[2] for word in words if word.startswith("--program=")), "tersely")


def registered_for_user(name: str) -> bool:
    """A project's hook then stands down, or each result would be compressed twice."""
    host = host_module(name)
    text = read_text(os.path.join(host.user_folder(), host.HOOKS))
    return starts_hook(text, name) or f"tersely hook {name}" in text


def starts_hook(text: str, host: str) -> bool:
    """Whether a command, or a file of them, holds the one that `init` writes."""
    return bool(re.search(rf"import tersely\.hosts\.start\W+{host}\b", text))


def _answer(name: str, payload: Json, settings: Settings, program: str) -> Json:
    host = host_module(name)
    event = host.read(payload)
    if event is None:
        return {}
    agent = _Agent(f"{name}:{event.agent}", event.project, host, settings, in_markers(name, program))
    if event.kind != "tool":
        agent.turn(event)
        return {}
    replacement, notice, result = None, "", event.result
    if result is None:
        agent.defer(event.text)
    elif result.trivial:
        agent.defer(result.command, result.output, result.exit_code)
    else:
        replacement = agent.observe(result)
    if event.written or result:
        from tersely.hosts.hooks.enrolled import update_edited

        notice = update_edited(settings.home, event)
    return host.reply(payload, replacement, notice) if replacement or notice else {}


class _Agent:
    """The session of one agent or subagent, opened only for the events that need it."""

    def __init__(self, key: str, project: str, host: Host, settings: Settings, program: str) -> None:
        self._key, self._project, self._pointers = key, project, host.POINTERS
        self._settings, self._program = settings, program
        self._backlog = Backlog(settings.home, key)

    def _open(self) -> Session:
        from tersely.session import Session

        session = Session(
            key=self._key,
            project=self._project,
            pointers=self._pointers,
            settings=self._settings,
            program=self._program,
        )
        self._backlog.replay(session)
        return session

    def defer(self, *entry: object) -> None:
        if entry[0] and self._backlog.add(*entry):
            self._leave(self._open())

    def observe(self, result: Result) -> str | None:
        if result.recalls and result.baseline:  # the host cuts it, so nothing may point to the rest
            result.leave()
        session = self._open()
        seen = session.observe(
            result.command,
            result.output,
            result.exit_code,
            baseline=result.baseline,
            fits=lambda text: result.fits(result.head + text + result.tail),
        )
        self._leave(session)
        if seen.text == result.baseline or seen.text.strip() == result.output.strip():
            return None
        void = result.status if answered(seen, result.output) else ""
        return result.head.replace(void, "") + seen.text + result.tail.replace(void, "")

    def _leave(self, session: Session) -> None:
        session.suspend()
        if session.fault:
            _record(self._key.partition(":")[0], session.fault, self._settings.home)

    def turn(self, event: Event) -> None:
        session = self._open()
        if event.kind == "end":
            self._end(session)
            return
        session.forget()  # at a prompt too: the user may have rewound the conversation, which no host signals
        if event.kind == "prompt":
            if len(event.text) > 20 or not session.task:  # "go on" describes no task
                session.task = event.text
            session.note(event.text)
        self._leave(session)

    def _end(self, session: Session) -> None:
        if self._settings.model or self._settings.pool:  # either may take longer than a host waits
            from tersely.support.detached import start_detached

            session.suspend()
            start_detached("tersely.hosts.hooks.finish", self._key, self._project)
        else:
            session.close()
        self._backlog.sweep()


def _record(host: str, fault: Exception, home: str | None) -> None:
    """Leave `doctor` the kind and the place of a fault. A foreign message may quote output, so it is left out."""
    import contextlib
    import time
    import traceback

    frame = traceback.extract_tb(fault.__traceback__)[-1]
    cause = f"{type(fault).__name__} at {os.path.basename(frame.filename)}:{frame.lineno}"
    if isinstance(fault, TerselyError | OSError):
        from tersely.support.secrets import mask

        cause = mask(str(fault))
    if home:
        with contextlib.suppress(OSError):
            os.makedirs(home, 0o700, exist_ok=True)
            handle = os.open(os.path.join(home, FAULT_FILE), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
            with open(handle, "w", encoding="utf-8", errors="replace") as file:
                file.write(f"{time.strftime('%Y-%m-%d %H:%M')} {host}: {cause}\n")
