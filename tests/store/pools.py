"""Made-up rules and outcomes, a tool whose rule is learned, and a look at the server."""

from contextlib import contextmanager

from tersely import Session
from tersely.rules.pool import Outcome, Pool
from tersely.rules.schema import Rule
from tersely.store.postgres import connect
from tersely.store.shared import SharedRows
from tersely.support.settings import Settings

INSTALL = "pip install shop"  # a bundled rule fires on it once
INSTALLED = "".join(f"Requirement already satisfied: lib{n} in ./site (from shop)\n" for n in range(20)) + "Done\n"


def one_task(home, pool="", command=INSTALL, output=INSTALLED):
    with Session(settings=Settings(home, pool=pool)) as session:
        seen = session.observe(command, output, 0)
    return session, seen


def rule(name="indexer-1", **fields):
    return Rule(**{"name": name, "programs": ["indexer"], "strip": [r"^Indexing \S+ into"], **fields})


def outcome(rule, confidence=0.9, uses=1, replaced_by=""):
    return Outcome(rule, confidence, uses, replaced_by)


def write_back(store, *outcomes):
    Pool(store).write_back(outcomes)


def uses(store):
    return sum(rule.uses for rule in Pool(store).all())


@contextmanager
def server_rows(url):
    with connect(url, 120) as server:
        yield SharedRows(server)


def server_uses(url):
    with server_rows(url) as rows:
        return sum(row.uses for row in rows.all())
