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

_CLUSTER_TIMEOUT = 15  # seconds for a scheduler to answer, and then to have a worker
_ITEMS_PER_WORKER = 4
_START_SECONDS = 1.5  # less work than this is done sooner without workers, as each must load the code and vocabulary


class WorkerError(TerselyError):
    """A cluster can't be used, or a worker was lost."""


class Workers:
    """Maps a function over items, in this process or on an executor. `Workers()` uses only this process."""

    def __init__(
        self,
        executor: Executor | None = None,
        count: int = 1,
        *,
        remote: bool = False,
        alone: float = 0.0,
        lost_worker_errors: tuple[type[Exception], ...] = (BrokenExecutor,),
    ) -> None:
        """Use `executor`, which has `count` workers.

        The first `alone` seconds of work are still done in this process, as starting workers doesn't pay for a short
        job. `lost_worker_errors` are the exceptions by which the executor reports that a worker has died.
        """
        self.count = count
        self.remote = remote  # whether items leave this machine
        self._executor = executor
        self._seconds_alone = alone
        self._lost_worker_errors = lost_worker_errors

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Yield `function(item)` for each item, in order. The function, the items and the results must pickle."""
        items = iter(items)
        yield from self._map_locally_at_first(function, items)

        # Peek at what is left, as a single item is not worth starting a local process for.
        next_two = list(islice(items, 2))
        remaining = chain(next_two, items)
        is_worth_sending = self.remote or len(next_two) == 2
        if self._executor is not None and is_worth_sending:
            yield from self._map_on_executor(self._executor, function, remaining)
        else:
            yield from map(function, remaining)

    def _map_on_executor(
        self, executor: Executor, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """Yield the executor's results in order, submitting only a few items ahead for each worker."""
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(executor.submit(function, item))
                if len(pending) >= _ITEMS_PER_WORKER * self.count:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except self._lost_worker_errors as error:
            raise WorkerError(f"a worker was lost, perhaps for lack of memory ({error})") from None
        finally:
            for future in pending:
                future.cancel()

    def _map_locally_at_first(self, function: Callable[[Item], Result], items: Iterator[Item]) -> Iterator[Result]:
        """Yield results from this process until its time is used up. The rest stay in `items`."""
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
    """Return a context manager for the Dask scheduler at `cluster`, or else for `jobs` local processes.

    With neither, there is one process for each core, and they start only if the work lasts long enough.
    """
    if cluster:
        return _cluster_workers(cluster)
    count = jobs or _usable_cores()
    if count == 1:
        return nullcontext(Workers())
    return _local_workers(count, seconds_alone=0 if jobs else _START_SECONDS)


@contextmanager
def _local_workers(count: int, seconds_alone: float) -> Iterator[Workers]:
    """Provide `count` local processes, which are used after `seconds_alone` of work in this process."""
    # Spawn, since a forked child would inherit the locks of the progress bar's thread and of open databases.
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), initializer=_init_worker)
    try:
        yield Workers(pool, count, alone=seconds_alone)
    finally:
        pool.shutdown(cancel_futures=True)


def _usable_cores() -> int:
    """Return the number of cores that this process may use."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, 61)  # the most that Windows allows


def _init_worker() -> None:
    """Make a worker process ignore Ctrl-C, which its parent handles, and exit when the parent dies."""

    def exit_with_parent() -> None:
        parent = multiprocessing.parent_process()
        if parent:
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


@contextmanager
def _cluster_workers(address: str) -> Iterator[Workers]:
    """Connect to the Dask scheduler at `address`, and provide its workers. Raise WorkerError if that fails."""
    try:  # an optional extra
        import distributed
        from distributed.comm.core import CommClosedError
    except ImportError:
        raise WorkerError("--cluster needs Dask; install tersely again with its extra, as '.[dask]'") from None

    connect: Any = distributed.Client  # Any, since it has no type annotations
    try:
        client = connect(address, timeout=_CLUSTER_TIMEOUT, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise WorkerError(f"no Dask scheduler answers at {address} ({error})") from None
    with client:
        _check_cluster(client, address)
        threads = sum(client.nthreads().values())
        lost_worker_errors = (distributed.KilledWorker, CommClosedError, CancelledError)
        yield Workers(client.get_executor(pure=False), threads, remote=True, lost_worker_errors=lost_worker_errors)


def _check_cluster(client: Any, address: str) -> None:
    """Raise WorkerError unless the cluster has workers, and each has our version of tersely."""

    def installed_version() -> str:  # nested, so that it is sent by value and runs where tersely is missing
        try:
            import tersely
        except ImportError:
            return "no tersely"
        return f"tersely {tersely.__version__}"

    try:
        client.wait_for_workers(1, timeout=_CLUSTER_TIMEOUT)
    except TimeoutError:
        raise WorkerError(f"the Dask scheduler at {address} has no workers") from None
    for worker, version in client.run(installed_version).items():
        if version != f"tersely {__version__}":
            raise WorkerError(f"the worker {worker} has {version}; install tersely {__version__} on every worker")
