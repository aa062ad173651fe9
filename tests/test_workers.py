import os
import socket
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from threading import current_thread, main_thread

import pytest

from tersely.support import workers
from tersely.support.workers import WorkerError, Workers, open_workers


@pytest.fixture(params=["inline", "cores", pytest.param("cluster", marks=pytest.mark.services)])
def team(request):
    cluster = os.environ["TEST_DASK_ADDRESS"] if request.param == "cluster" else None
    with open_workers(cluster, 1 if request.param == "inline" else 2) as team:
        yield team


def test_endless_input_gives_results_in_order_and_errors_as_they_are(team):
    assert list(islice(team.map(str, count()), 50)) == [str(n) for n in range(50)]
    assert list(team.map(str, [])) == []
    with pytest.raises(ValueError, match="'x'"):
        list(team.map(int, ["1", "x"]))


def test_a_worker_that_dies_is_an_error():
    with open_workers(jobs=2) as team, pytest.raises(WorkerError, match="lost"):
        list(team.map(os._exit, [1, 1]))


@pytest.mark.services
def test_an_address_with_no_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(workers, "_CLUSTER_TIMEOUT", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(WorkerError, match=address), open_workers(address):
            pass


def process_of(_):
    return os.getpid()


def test_a_little_work_starts_no_process():
    with open_workers() as team:
        assert set(team.map(process_of, range(5))) == {os.getpid()}


def test_work_that_outlasts_the_time_alone_goes_to_the_executor_in_order():
    with ThreadPoolExecutor(2) as executor:
        team = Workers(executor, 2, alone=1e-9)
        results = list(team.map(lambda n: (n, current_thread() is main_thread()), range(4)))
    assert results == [(0, True), (1, False), (2, False), (3, False)]
