"""Many processes at once lose no count."""

from contextlib import closing

import pytest
from store.helpers import eventually, fork, server_stopped
from store.pools import one_task, server_uses, uses

from tersely.store import Store
from tersely.team.sync import sync


def agent(home, pool, tasks):
    for _ in range(tasks):
        session, seen = one_task(home, pool)
        assert seen.dropped, session.fault
        assert not session.fault or "shared pool" in str(session.fault), session.fault


def finished(agents):
    for process in agents:
        process.join()
    return not any(process.exitcode for process in agents)


@pytest.mark.parametrize(("processes", "tasks"), [(4, 10), pytest.param(32, 100, marks=pytest.mark.services)])
def test_on_one_store(home, stores, processes, tasks):
    assert finished([fork(agent, home, "", tasks) for _ in range(processes)])
    assert uses(stores(home)) == processes * tasks


@pytest.mark.services
def test_on_a_shared_pool_whose_server_crashes_midway(url, tmp_path):
    homes = [tmp_path / f"machine{n}" for n in range(16)]  # two agents on each, which may both send a task
    assert server_uses(url) == 0
    agents = [fork(agent, home, url, 100) for home in homes * 2]
    eventually(lambda: server_uses(url) > 500)
    with server_stopped():
        assert any(process.is_alive() for process in agents)
        eventually(lambda: sum(map(waiting, homes)) > 500)
    assert finished(agents)
    for home in homes * 2:
        with closing(Store(str(home), url)) as store:
            sync(store)
            last = uses(store)
    assert server_uses(url) == last == 3200


def waiting(home):
    with closing(Store(str(home))) as store:
        return store.outbox.waiting()
