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
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import chain, islice
from typing import Any, TypeVar

from tersely import __version__
from tersely.support.errors import TerselyError

Item = TypeVar("Item")
Result = TypeVar("Result")

_PATIENCE = 15  # seconds for a scheduler to answer, and then to have a worker
_ITEMS_PER_WORKER = 4
_START_SECONDS = 1.5  # less work than this is done sooner without workers, as each must load the code and vocabulary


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
        self._seconds_alone = alone
        self._losses = losses

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Results in the order of the items, which are read only a little ahead. All of it must pickle."""
        items = iter(items)
        yield from self._begin_alone(function, items)
        first_two = list(islice(items, 2))
        remaining = chain(first_two, items)
        worth_sending = self.remote or len(first_two) == 2
        if self._executor is not None and worth_sending:
            yield from self._map_on(self._executor, function, remaining)
        else:
            yield from map(function, remaining)

    def _map_on(
        self, executor: Executor, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """Have the executor do the work, with a few items waiting for each worker."""
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(executor.submit(function, item))
                if len(pending) >= _ITEMS_PER_WORKER * self.count:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except self._losses as error:
            raise WorkerError(f"a worker was lost, perhaps for lack of memory ({error})") from None
        finally:
            for future in pending:
                future.cancel()

    def _begin_alone(self, function: Callable[[Item], Result], items: Iterator[Item]) -> Iterator[Result]:
        """Work in this process until the seconds allowed for that are used up."""
        if self._seconds_alone <= 0:
            return
        for item in items:
            began = time.monotonic()
            result = function(item)
            self._seconds_alone -= time.monotonic() - began
            yield result
            if self._seconds_alone <= 0:
                return


def open_workers(cluster: str | None = None, jobs: int | None = None) -> AbstractContextManager[Workers]:
    """The Dask scheduler at `cluster`, or else `jobs` local processes, by default one a core if work lasts."""
    if cluster:
        return _cluster_workers(cluster)
    count = jobs or _cores()
    if count == 1:
        return nullcontext(Workers())
    return _local_workers(count, seconds_alone=0 if jobs else _START_SECONDS)


@contextmanager
def _local_workers(count: int, seconds_alone: float) -> Iterator[Workers]:
    # A forked child would inherit the locks of the progress bar's thread and of open databases.
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), initializer=_follow_parent)
    try:
        yield Workers(pool, count, alone=seconds_alone)
    finally:
        pool.shutdown(cancel_futures=True)


def _cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, 61)  # the most that Windows allows


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and don't outlive it if it is killed."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        if parent:
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster_workers(address: str) -> Iterator[Workers]:
    try:  # an optional extra
        import distributed
        from distributed.comm.core import CommClosedError
    except ImportError:
        raise WorkerError("--cluster needs Dask; install tersely again with its extra, as '.[dask]'") from None

    connect: Any = distributed.Client
    try:
        client = connect(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise WorkerError(f"no Dask scheduler answers at {address} ({error})") from None
    with client:
        _check_cluster(client, address)
        threads = sum(client.nthreads().values())
        losses = (distributed.KilledWorker, CommClosedError, CancelledError)
        yield Workers(client.get_executor(pure=False), threads, remote=True, losses=losses)


def _check_cluster(client: Any, address: str) -> None:
    """Raise WorkerError unless the cluster has workers, and each has our version of tersely."""

    def installed() -> str:  # nested, so that it is sent by value and runs where tersely is missing
        try:
            import tersely
        except ImportError:
            return "no tersely"
        return f"tersely {tersely.__version__}"

    try:
        client.wait_for_workers(1, timeout=_PATIENCE)
    except TimeoutError:
        raise WorkerError(f"the Dask scheduler at {address} has no workers") from None
    for worker, version in client.run(installed).items():
        if version != f"tersely {__version__}":
            raise WorkerError(f"the worker {worker} has {version}; install tersely {__version__} on every worker")
