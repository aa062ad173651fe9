"""Each real Python host with its adapter. Every assertion is on what the model server received."""

import itertools
import json

import pytest
from hosts.python_drivers import PYTHON_DRIVERS
from hosts.samples import DONE, ERROR, log, source

pytestmark = [pytest.mark.hosts, pytest.mark.parametrize("name", PYTHON_DRIVERS)]

STATUS = {"mini": "returncode: 2\n", "openhands": "exit code 2]"}  # Terminus never tells the model a status


def test_compression_failure_and_recall(start, name):
    host = start(name)
    results = host.play("make deps", "make broken", host.recall(1))
    built, failed, recalled = map(host.read, results)
    assert DONE in built
    assert len(built) < len(log()) / 4
    assert f"{ERROR}\nmake: *** [Makefile:4: broken] Error 1" in failed
    assert len(failed) < len(log()) / 4
    assert STATUS.get(name, "") in failed
    assert log(name="piece", last=ERROR) in recalled  # though tersely is not on the PATH of the agent's shell
    assert not any(word in recalled for word in ("not found", "code: 127", "code 127", "tersely show"))
    assert host.results(host.rig.requests[1]) == results[:1]


def test_a_store_that_cannot_be_opened_leaves_every_result(start, name):
    host = start(name)
    host.write(".tersely/store.db", "not a database" * 100)
    built, failed = map(host.read, host.play("make deps", "make broken", flags=host.ageing))
    assert log() in built
    assert log(name="piece", last=ERROR) in failed


def test_ageing_keeps_the_prefix_stable_between_rare_steps_and_an_aged_result_is_recalled(start, name):
    host = start(name)
    host.rig.env["TERSELY_CACHE_PRICES"] = "0.25,1.25"  # the scripted model has none, and would get the dearest
    words = [f"{first}{second}" for first in ("tax", "fee", "duty", "toll", "rent", "wage") for second in "abcde"]
    for word in words:
        (host.rig.project / f"{word}.py").write_text(source(word).replace("order", f"{word}_order"))

    def oldest_digest(request):
        return next(n for n, text in enumerate(host.results(request)) if "[aged: " in text)

    reads = [f"cat {word}.py" for word in words]
    results = host.play(*reads, lambda request: host.recall(oldest_digest(request))(request), flags=host.ageing)
    histories = [[json.dumps(message) for message in request.body["messages"]] for request in host.rig.requests]
    rewrites = sum(later[: len(earlier)] != earlier for earlier, later in itertools.pairwise(histories))
    assert 1 <= rewrites <= len(words) / 4
    aged = oldest_digest(host.rig.requests[len(words)])
    whole = host.results(host.rig.requests[aged + 1])[aged]
    assert f"{words[aged]}_39(" in whole
    assert len(results[aged]) < len(whole) / 3
    assert (host.rig.project / f"{words[aged]}.py").read_text().strip() in host.read(results[-1])
    assert all(f"{word}_39(" in text for word, text in zip(words[-1:], results[-2:], strict=False))
