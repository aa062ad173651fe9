"""Where work runs: in this process, on local cores, or on a Dask cluster. The results are the same on each."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, TypeVar

from tersely.support.errors import TerselyError

Item = TypeVar("Item")
Result = TypeVar("Result")

_PATIENCE = 15  # seconds for a scheduler to answer, and then to have a worker
_START_SECONDS = 0.5  # about what a process takes to start, so less work than that is done sooner without one


class WorkerError(TerselyError):
    """A cluster can't be used, or a worker was lost."""


class Workers:
    """`Workers()` runs everything in this process. With an executor, it still does so for its first `alone` seconds."""

    def __init__(
        self,
        executor: Executor | None = None,
        count: int = 1,
        *,
        remote: bool = False,
        alone: float = 0.0,
        losses: tuple[type[Exception], ...] = (BrokenExecutor,),
    ) -> None:
        self.count = count
        self.remote = remote  # whether items leave this machine
        self._executor = executor
        self._alone = alone
        self._losses = losses

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Results in the order of the items, which are read only a little ahead. All of it must pickle."""
        items = iter(items)
        yield from self._begin_alone(function, items)
        first = list(islice(items, 2))
        if self._executor is None or (len(first) < 2 and not self.remote):
            yield from map(function, chain(first, items))
            return
        pending: deque[Future[Result]] = deque()
        try:
            for item in chain(first, items):
                pending.append(self._executor.submit(function, item))
                if len(pending) >= 4 * self.count:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except self._losses as error:
            raise WorkerError(f"a worker was lost, perhaps for lack of memory ({error})") from None
        finally:
            for future in pending:
                future.cancel()

    def _begin_alone(self, function: Callable[[Item], Result], items: Iterator[Item]) -> Iterator[Result]:
        if self._alone <= 0:
            return
        for item in items:
            began = time.monotonic()
            result = function(item)
            self._alone -= time.monotonic() - began
            yield result
            if self._alone <= 0:
                return


@contextmanager
def open_workers(cluster: str | None = None, jobs: int | None = None) -> Iterator[Workers]:
    """The Dask scheduler at `cluster`, or else `jobs` local processes, by default one a core if work lasts."""
    if cluster:
        with _connect(cluster) as client:
            threads = sum(client.nthreads().values())
            from distributed import KilledWorker
            from distributed.comm.core import CommClosedError

            losses = (KilledWorker, CommClosedError, CancelledError)
            yield Workers(client.get_executor(pure=False), threads, remote=True, losses=losses)
    elif (count := jobs or _cores()) == 1:
        yield Workers()
    else:
        # A forked child would inherit the locks of the progress bar's thread and of open databases.
        pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), initializer=_follow_parent)
        try:
            yield Workers(pool, count, alone=0 if jobs else _START_SECONDS)
        finally:
            pool.shutdown(cancel_futures=True)


def _cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, 61)  # the most that Windows allows


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and don't outlive it if it is killed."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _connect(address: str) -> Iterator[Any]:
    from tersely import __version__

    try:
        import distributed
    except ImportError:
        raise WorkerError("--cluster needs Dask; in tersely's folder, pip install '.[dask]'") from None

    def installed() -> str:  # nested, so that it is sent by value and runs where tersely is missing
        try:
            import tersely
        except ImportError:
            return "no tersely"
        return f"tersely {tersely.__version__}"

    connect: Any = distributed.Client
    try:
        client = connect(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise WorkerError(f"no Dask scheduler answers at {address} ({error})") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise WorkerError(f"the Dask scheduler at {address} has no workers") from None
        for worker, version in client.run(installed).items():
            if version != f"tersely {__version__}":
                raise WorkerError(f"the worker {worker} has {version}; install tersely {__version__} on every worker")
        yield client
