"""The resident: one process for each home folder and installation, which keeps the sessions warm.

It speaks HTTP, as plugins can. `POST /hook` and `POST /output` are the jobs of `hosts/jobs.py`; `POST /status` and
`POST /stop` serve `hosts/residents.py`. Each job is committed to the store before its reply, so the process may be
killed at any moment.
"""

import contextlib
import gc
import json
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from http import HTTPStatus
from pathlib import Path

import psutil

from tersely import __version__
from tersely.hosts import jobs
from tersely.hosts.address import Address, ResidentFiles, installation_id
from tersely.hosts.log import log, start_file_log
from tersely.server.connection import Connection, RefusedError, Request
from tersely.server.listener import Acceptors, listen
from tersely.session.registry import Sessions
from tersely.support.files import write_atomic

IDLE_SECONDS = 30 * 60.0
_STUCK_SECONDS = 180.0  # longer than any client waits
_MAX_IDLE_BYTES = 60e6  # Python keeps much of what a very large output took, and only a new process gives it back
_GROWN_IDLE_SECONDS = 60.0
_FINISH_SECONDS = 10.0
_CHECK_SECONDS = 2.0
_GC_THRESHOLD = 20_000  # Python's own 700 would interrupt each request several times


class Resident:
    def __init__(self, home: str, idle_seconds: float = IDLE_SECONDS) -> None:
        self.files = ResidentFiles(home)
        self._installation = installation_id()
        self.files.make_folder()
        self.sessions = Sessions()
        self._listener, self.address = listen(self.files)
        self._idle_seconds = idle_seconds
        self._started = time.time()
        self._requests = 0
        self._last_used = time.monotonic()
        self._job_start_times: dict[int, float] = {}  # by thread id
        self._jobs_changed = threading.Condition()
        self._exit_reason = ""
        self._exiting = threading.Event()

    def serve(self) -> None:
        """Answer clients until there is a reason to exit, then let the work in hand finish."""
        write_atomic(self.files.address_file, bytes(self.address), private=True)
        Path(self.files.claim_file).unlink(missing_ok=True)
        log.info("resident %s started, version %s", self.address.pid, __version__)
        Acceptors(self._listener, self._serve_client, on_fault=self._exit_after_fault).add_thread()
        while not self._exiting.wait(min(_CHECK_SECONDS, self._idle_seconds)):
            self._exit_if_due()
        self._remove_address()
        # On another thread, so that a stuck job can't delay the exit for ever.
        finishing = threading.Thread(target=self._finish_jobs, daemon=True)
        finishing.start()
        finishing.join(_FINISH_SECONDS)
        log.info("resident %s ended: %s", self.address.pid, self._exit_reason)

    def request_exit(self, reason: str) -> None:
        """Make `serve` return. The first reason given goes to the log."""
        self._exit_reason = self._exit_reason or reason
        self._exiting.set()

    def handle_sigterm(self, *_: object) -> None:
        """Make `serve` return, from a new thread.

        A signal handler interrupts the main thread, which may be holding the very lock that `request_exit` needs.
        """
        threading.Thread(target=self.request_exit, args=("SIGTERM",)).start()

    def status(self) -> dict[str, object]:
        return {"pid": os.getpid(), "version": __version__, "started": self._started, "requests": self._requests}

    def accepts(self, job: jobs.Job) -> bool:
        """Return whether the job is for this home and installation, and we are not exiting.

        A plugin may remember our address past an upgrade, so check for one first.
        """
        self._exit_if_reinstalled()
        return job.identity == self.files.identity and not self._exiting.is_set()

    @contextlib.contextmanager
    def _track_job(self) -> Iterator[None]:
        """Count this thread as busy with a job, so that the resident neither idles out nor exits under it."""
        with self._jobs_changed:
            self._requests += 1
            self._job_start_times[threading.get_ident()] = time.monotonic()
        try:
            yield
        finally:
            with self._jobs_changed:
                del self._job_start_times[threading.get_ident()]
                self._last_used = time.monotonic()
                self._jobs_changed.notify_all()

    def _serve_client(self, client: socket.socket) -> None:
        """Answer one client's requests, until it disconnects or one is refused."""
        with (
            contextlib.suppress(OSError),
            contextlib.closing(Connection(client, is_tcp=self.address.is_port)) as connection,
        ):
            if self.address.is_port and not connection.authenticate(self.address):
                return
            try:
                for request in connection.requests():
                    self._answer(request, connection)
            except RefusedError as refusal:
                connection.refuse(refusal.status)

    def _answer(self, request: Request, connection: Connection) -> None:
        """Reply to one request: for our status, to stop, or for a job."""
        if request.route == "status":
            connection.reply(json.dumps(self.status()).encode())
        elif request.route == "stop":
            connection.reply(b"{}")
            self.request_exit("asked to stop")
            # Keep the connection open until the process ends. The caller takes its closing as proof of the exit.
            time.sleep(2 * _FINISH_SECONDS)
        else:
            self._do_job(request, connection)

    def _do_job(self, request: Request, connection: Connection) -> None:
        """Do a job and send its reply. If the client has given up, the agent has the original, so undo the job."""
        try:
            job = jobs.Job.read(request.route, request.body)
        except ValueError:
            raise RefusedError(HTTPStatus.BAD_REQUEST) from None
        with self._track_job():
            if not self.accepts(job):
                raise RefusedError(HTTPStatus.CONFLICT)
            reply = job.do(self.sessions)
            try:
                connection.reply(reply)
            except OSError:
                job.undo(self.sessions)
                raise

    def _exit_after_fault(self, fault: Exception) -> None:
        """Log why no more connections can be accepted, and make `serve` return."""
        log.warning("the resident can't take connections", exc_info=fault)
        self.request_exit("a fault")

    def _exit_if_due(self) -> None:
        """Request an exit if we have been replaced, have idled for long enough, or have a job that is stuck."""
        self._exit_if_reinstalled()
        if not self._is_published():
            self.request_exit("its address was removed")
        with self._jobs_changed:
            now = time.monotonic()
            idle = 0 if self._job_start_times else now - self._last_used
            if idle > self._idle_seconds:
                self.request_exit("idle")
            if idle > _GROWN_IDLE_SECONDS and psutil.Process().memory_info().rss > _MAX_IDLE_BYTES:
                self.request_exit("idle, and grown")
            oldest_job_began = min(self._job_start_times.values(), default=now)
            if now - oldest_job_began > _STUCK_SECONDS:
                self.request_exit("a job was stuck")

    def _exit_if_reinstalled(self) -> None:
        """Request an exit if tersely has been upgraded, installed again or removed since we started."""
        try:
            if installation_id() != self._installation:
                self.request_exit("the installation changed")
        except OSError:
            self.request_exit("the installation was removed")

    def _is_published(self) -> bool:
        """Return whether the address file still leads clients to this process."""
        try:
            return Address.read(self.files.address_file).key == self.address.key
        except OSError:
            return False

    def _remove_address(self) -> None:
        """Delete our address file and socket, so that no new client finds us."""
        if self._is_published():  # otherwise these are a successor's
            Path(self.files.address_file).unlink(missing_ok=True)
            if not self.address.is_port:
                Path(self.address.where).unlink(missing_ok=True)

    def _finish_jobs(self) -> None:
        """Wait for the running jobs, then save the sessions."""
        with self._jobs_changed:
            self._jobs_changed.wait_for(lambda: not self._job_start_times)
        self.sessions.close()


def main(home: str, idle_seconds: str | float = IDLE_SECONDS) -> None:
    """Run the resident of `home`, and end the process when it is done.

    `idle_seconds` is a string when it comes from the command line.
    """
    start_file_log(home)
    try:
        resident = Resident(home, float(idle_seconds))
        signal.signal(signal.SIGTERM, resident.handle_sigterm)
        gc.freeze()  # the modules stay for good, so no collection need walk them during a request
        gc.set_threshold(_GC_THRESHOLD)
        resident.serve()
    except Exception:
        log.warning("the resident failed", exc_info=True)
    os._exit(0)  # a stuck thread must not keep the process alive


if __name__ == "__main__":
    main(*sys.argv[1:])
