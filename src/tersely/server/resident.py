"""The resident: one process for each home folder and installation, which keeps the sessions warm.

It speaks HTTP, as plugins can. `POST /hook` and `POST /output` are the jobs of `hosts/jobs.py`; `POST /status` and
`POST /stop` serve `hosts/residents.py`. Each job is committed to the store before its reply, so the process may be
killed at any moment.
"""

import contextlib
import gc
import hmac
import json
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import BaseServer
from typing import Any, cast

import psutil

from tersely import __version__
from tersely.hosts import jobs
from tersely.hosts.address import Address, Place
from tersely.hosts.client import MAX_BODY
from tersely.hosts.log import keep_log, log
from tersely.server.listener import listen
from tersely.session.registry import Sessions
from tersely.support.files import write_atomic

IDLE_SECONDS = 30 * 60.0
_STUCK_SECONDS = 180.0  # longer than any client waits
_IDLE_BYTES = 60e6  # Python keeps much of what a very large output took, and only a new process gives it back
_GROWN_IDLE_SECONDS = 60.0
_FINISH_SECONDS = 10.0
_CHECK_SECONDS = 2.0
_MAX_HEAD = 8 * 2**20  # the caller's environment


class Resident:
    def __init__(self, home: str, idle_seconds: float = IDLE_SECONDS) -> None:
        self.place = Place(home)
        self.place.make_folder()
        self.sessions = Sessions()
        self._listener, self.address = listen(self.place)
        self._idle_seconds = idle_seconds
        self._started = time.time()
        self._requests = 0
        self._last_used = time.monotonic()
        self._working: dict[int, float] = {}  # when each busy thread began
        self._changed = threading.Condition()
        self._reason = ""  # to exit
        self._leaving = threading.Event()

    def serve(self) -> None:
        """Answer clients until there is a reason to exit, then let the work in hand finish."""
        write_atomic(self.place.address_file, bytes(self.address), private=True)
        Path(self.place.claim_file).unlink(missing_ok=True)
        log.info("resident %s started, version %s", self.address.pid, __version__)
        threading.Thread(target=self._accept, daemon=True).start()
        while not self._leaving.wait(min(_CHECK_SECONDS, self._idle_seconds)):
            self._check()
        self._withdraw()
        finishing = threading.Thread(target=self._finish, daemon=True)
        finishing.start()
        finishing.join(_FINISH_SECONDS)
        log.info("resident %s ended: %s", self.address.pid, self._reason)

    def leave(self, reason: str) -> None:
        self._reason = self._reason or reason
        self._leaving.set()

    def status(self) -> dict[str, object]:
        return {"pid": os.getpid(), "version": __version__, "started": self._started, "requests": self._requests}

    def accepts(self, job: jobs.Job) -> bool:
        """Whether the job is for this home and this installation. A plugin may remember us past an upgrade."""
        self._check_installation()
        return job.identity == self.place.identity and not self._leaving.is_set()

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        with self._changed:
            self._requests += 1
            self._working[threading.get_ident()] = time.monotonic()
        try:
            yield
        finally:
            with self._changed:
                del self._working[threading.get_ident()]
                self._last_used = time.monotonic()
                self._changed.notify_all()

    def _accept(self) -> None:
        while True:
            try:
                connection, _ = self._listener.accept()
                threading.Thread(target=self._talk, args=(connection,), daemon=True).start()
            except ConnectionError:
                continue
            except (OSError, RuntimeError):  # out of descriptors or threads
                log.warning("the resident can't take connections", exc_info=True)
                return self.leave("a fault")

    def _talk(self, connection: socket.socket) -> None:
        with connection, contextlib.suppress(OSError):
            _Handler(connection, "", cast(BaseServer, self))

    def _check(self) -> None:
        self._check_installation()
        if not self._is_published():
            self.leave("its address was removed")
        with self._changed:
            now = time.monotonic()
            idle = 0 if self._working else now - self._last_used
            if idle > self._idle_seconds:
                self.leave("idle")
            if idle > _GROWN_IDLE_SECONDS and psutil.Process().memory_info().rss > _IDLE_BYTES:
                self.leave("idle, and grown")
            if now - min(self._working.values(), default=now) > _STUCK_SECONDS:
                self.leave("a job was stuck")

    def _check_installation(self) -> None:
        try:
            if Place(self.place.home).identity != self.place.identity:
                self.leave("the installation changed")
        except OSError:
            self.leave("the installation was removed")

    def _is_published(self) -> bool:
        try:
            return Address.read(self.place.address_file).key == self.address.key
        except OSError:
            return False

    def _withdraw(self) -> None:
        if self._is_published():  # otherwise these are a successor's
            Path(self.place.address_file).unlink(missing_ok=True)
            if not self.address.is_port:
                Path(self.address.where).unlink(missing_ok=True)

    def _finish(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._working)
        self.sessions.close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    timeout = 300  # of silence on a connection that a plugin keeps open

    @property
    def resident(self) -> Resident:
        return cast(Resident, self.server)

    def handle(self) -> None:
        if not self.resident.address.is_port or self._greet():
            super().handle()

    def _greet(self) -> bool:
        """Exchange the secrets that guard a port."""
        address = self.resident.address
        self.connection.settimeout(2)
        if not hmac.compare_digest(self.rfile.readline(100).strip(), address.key.encode()):
            return False
        self.connection.settimeout(self.timeout)
        self.wfile.write(address.proof.encode())
        return True

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal():
            return self._refuse(HTTPStatus.LENGTH_REQUIRED)
        if int(length) > MAX_BODY + _MAX_HEAD:
            return self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        message = self.rfile.read(int(length))
        if len(message) < int(length):
            return self._refuse(HTTPStatus.BAD_REQUEST)
        route = self.path.removeprefix("/")
        if route == "status":
            return self._send(json.dumps(self.resident.status()).encode())
        if route == "stop":
            self._send(b"{}")
            self.resident.leave("asked to stop")
            return time.sleep(2 * _FINISH_SECONDS)  # the connection closes with the process, which tells the caller
        return self._work(route, message)

    def _work(self, route: str, message: bytes) -> None:
        try:
            job = jobs.Job.read(route, message)
        except ValueError:
            return self._refuse(HTTPStatus.BAD_REQUEST)
        with self.resident.working():
            if not self.resident.accepts(job):
                return self._refuse(HTTPStatus.CONFLICT)
            reply = job.do(self.resident.sessions)
            try:
                return self._send(reply)
            except OSError:  # the client gave up, and the agent has the original
                self.close_connection = True
                return job.undo(self.resident.sessions)

    def _refuse(self, status: HTTPStatus) -> None:
        self.close_connection = True
        self._send(b"{}", status)

    def _send(self, body: bytes, status: HTTPStatus = HTTPStatus.OK) -> None:
        """One write, so that the client wakes once."""
        head = f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Length: {len(body)}\r\n\r\n"
        self.wfile.write(head.encode() + body)

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not logged."""


def main(home: str, idle_seconds: str | float = IDLE_SECONDS) -> None:
    keep_log(home)
    try:
        resident = Resident(home, float(idle_seconds))
        signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=resident.leave, args=("SIGTERM",)).start())
        gc.freeze()  # the modules stay for good, so no collection need walk them during a request
        resident.serve()
    except Exception:
        log.warning("the resident failed", exc_info=True)
    os._exit(0)  # a stuck thread must not keep the process alive


if __name__ == "__main__":
    main(*sys.argv[1:])
