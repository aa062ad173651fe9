"""The session's side of `run` and `filter`: one command's output, compressed piece by piece under one id."""

import contextlib
from collections import deque
from collections.abc import Iterable, Iterator, Mapping

from tersely.catalog.events import accept_none
from tersely.output import markers
from tersely.session import Session
from tersely.session.observation import Observation
from tersely.session.registry import Sessions
from tersely.support.errors import SettingsError, TerselyError
from tersely.support.settings import Settings


class PieceCompressor:
    """Compresses one command's output, which may come in several pieces."""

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
        self._settings.model = ""  # never make a command wait for a model
        self._sessions = sessions
        self._command = command
        self._key = f"cli:{name}"
        self._call_id = call_id
        self._cwd = cwd
        is_named = name and not self._settings.off
        # Without `--session`, the output gets a session that no other command shares.
        self._private_session = None if is_named else Session(project=cwd, pointers=False, settings=self._settings)
        self._last_piece: Observation | None = None
        self._has_dropped_lines = False  # whether a rule has dropped a line of any piece
        self._saved_chars = 0

    def compress(self, text: str, exit_code: int | None, *, whole: bool = False) -> str:
        """Return the text to print for the next piece of output. With `whole`, the piece is stored but not changed."""
        is_piece_missing = self._last_piece is not None and not self._last_piece.id  # it could not be stored
        if is_piece_missing:  # later markers would then point to the wrong lines
            return text
        is_first_piece = self._last_piece is None
        with self._open_session() as session:
            self._last_piece = session.observe(
                self._command,
                text,
                exit_code,
                fits=accept_none if whole else None,
                after=self._last_piece,
                call_id=self._call_id if is_first_piece else None,
            )
            if isinstance(session.fault, TerselyError):
                self.warning = str(session.fault)
        self._has_dropped_lines |= self._last_piece.dropped
        self._saved_chars += len(text) - len(self._last_piece.text)
        return self._last_piece.text

    def after_failure(self) -> str:
        """Return the lines that rules dropped, under a heading, for a command that failed with no diagnostic.

        The cause may be in any of them. So that the output doesn't grow, only the last lines that fit into the saving
        are returned. Empty if there is nothing to add.
        """
        last = self._last_piece
        if not last or not last.id:
            return ""
        if last.diagnosed or not self._has_dropped_lines:
            return ""
        # The real line count is not known yet, but it can't have more digits than the saving.
        longest_heading = "\n" + _heading(last.id, self._saved_chars)
        room = self._saved_chars - len(longest_heading)
        with self._open_session() as session:
            lines = _last_that_fit(session.omitted(last.id), room)
        if not lines:
            return ""
        return _heading(last.id, len(lines)) + "".join(lines)

    def undelivered(self) -> None:
        """Make the session forget this output, which the agent never got, so that no later marker points to it."""
        if not self._private_session:
            with self._open_session() as session:
                session.forget()

    def close(self) -> None:
        """Close the session, unless it is a named one that later commands will use."""
        if self._private_session:
            self._private_session.close(wait=False)

    @contextlib.contextmanager
    def _open_session(self) -> Iterator[Session]:
        """Open the session for one piece only, as other commands of a conversation run beside this one."""
        if self._private_session:
            yield self._private_session
            return
        with self._sessions.open(self._key, settings=self._settings, project=self._cwd) as session:
            yield session


def _last_that_fit(lines: Iterable[str], room: int) -> deque[str]:
    """Return as many of the last lines as fit into `room` characters."""
    kept: deque[str] = deque()
    for line in lines:
        kept.append(line)
        room -= len(line)
        while kept and room < 0:
            oldest = kept.popleft()
            room += len(oldest)
    return kept


def _heading(id: str, count: int) -> str:
    """Return the marker above the lines that are printed after a failure."""
    text = f"failed with no clear error; the last {count} lines omitted above follow"
    return markers.bracket(text, markers.recall("tersely", id)) + "\n"
