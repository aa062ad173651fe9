"""The session's side of `run` and `filter`: one command's output, compressed piece by piece under one id."""

import contextlib
from collections import deque
from collections.abc import Iterator, Mapping

from tersely.output import markers
from tersely.session import Session
from tersely.session.observation import Observation
from tersely.session.registry import Sessions
from tersely.support.errors import SettingsError, TerselyError
from tersely.support.settings import Settings


class Pieces:
    def __init__(
        self, sessions: Sessions, command: str, name: str, call_id: str, *, cwd: str, env: Mapping[str, str]
    ) -> None:
        """`name` is that of `--session`, or empty for an output that belongs to no conversation."""
        self.warning = ""  # why the output is not compressed
        try:
            self._settings = Settings(env=env)
        except SettingsError as error:  # the command's output matters more than our settings
            self.warning = f"{error}; the output is not compressed"
            self._settings = Settings.switched_off()
        self._settings.model = ""
        self._sessions = sessions
        self._command = command
        self._key = f"cli:{name}"
        self._call_id = call_id
        self._cwd = cwd
        is_named = name and not self._settings.off
        self._own = None if is_named else Session(project=cwd, pointers=False, settings=self._settings)
        self._last: Observation | None = None
        self._dropped = False
        self._saved = 0  # characters

    def compress(self, text: str, exit_code: int | None, *, whole: bool = False) -> str:
        """What to print for the next piece. A `whole` piece is stored, and not changed."""
        if self._last and not self._last.id:  # with a piece missing from the store, later markers would mislead
            return text
        with self._session() as session:
            self._last = session.observe(
                self._command,
                text,
                exit_code,
                fits=(lambda _: False) if whole else None,
                after=self._last,
                call_id=None if self._last else self._call_id,
            )
            if isinstance(session.fault, TerselyError):
                self.warning = str(session.fault)
        self._dropped |= self._last.dropped
        self._saved += len(text) - len(self._last.text)
        return self._last.text

    def after_failure(self) -> str:
        """The lines that rules dropped, since a failure with no diagnostic may be in any of them.

        The markers have been printed already. So that the output doesn't grow, the earliest lines make room for them.
        """
        if not self._dropped or not self._last or not self._last.id or self._last.diagnosed:
            return ""
        id = self._last.id
        room = self._saved - len(f"\n{_heading(id, self._saved)}")
        lines: deque[str] = deque()
        with self._session() as session:
            for line in session.omitted(id):
                lines.append(line)
                room -= len(line)
                while lines and room < 0:
                    room += len(lines.popleft())
        return _heading(id, len(lines)) + "".join(lines) if lines else ""

    def undelivered(self) -> None:
        """The agent didn't get what was compressed, so nothing may point to it."""
        if not self._own:
            with self._session() as session:
                session.forget()

    def close(self) -> None:
        if self._own:
            self._own.close(wait=False)

    @contextlib.contextmanager
    def _session(self) -> Iterator[Session]:
        """A named session is held only for one piece, as other commands of the conversation run beside this one."""
        if self._own:
            yield self._own
            return
        with self._sessions.open(self._key, settings=self._settings, project=self._cwd) as session:
            yield session


def _heading(id: str, count: int) -> str:
    text = f"failed with no clear error; the last {count} lines omitted above follow"
    return markers.bracket(text, markers.recall("tersely", id)) + "\n"
