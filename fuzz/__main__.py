"""Fuzz one parser with atheris: python fuzz TARGET [FOLDER...] [-max_total_time=180]

It starts from fuzz/cases/TARGET and the FOLDERs, and writes a failing input into the current folder.
Once that is fixed, keep it in fuzz/cases/TARGET, which the test suite replays. Options are libFuzzer's.
"""

import json
import os
import random
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tersely"]):
    import importlib
    import pkgutil

    import tersely

    for package in "output", "rules", "runs", "skills":  # some are imported late, and would go unwatched
        folder = os.path.join(tersely.__path__[0], package)
        for module in pkgutil.walk_packages([folder], f"tersely.{package}."):
            importlib.import_module(module.name)
    from targets import TARGETS

    from tersely.catalog import HOSTS, host_named

    for host in HOSTS:
        host_named(host)

ODD = (None, True, 0, -1, 1e999, 10**30, "", "\ud800", "\0", [], {}, [[]], [None], [{}], {"text": 1})


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    """Changing bytes seldom leaves valid JSON or a repeated line, so half of the changes are to a value or a line."""
    choose, lines = random.Random(seed), data.split(b"\n")
    if choose.random() < 0.5:
        return atheris.Mutate(data, max_size)
    at = choose.randrange(len(lines))
    try:
        lines[at] = json.dumps(_changed(json.loads(lines[at]), choose)).encode()
    except (ValueError, RecursionError):
        copied = lines[at : at + choose.choice((1, 1, 3, 10))] * choose.choice((1, 1, 5))
        to = choose.randrange(len(lines) + 1)
        lines[to:to] = copied
    return b"\n".join(lines)[:max_size]


def _changed(value: object, choose: random.Random) -> object:
    if isinstance(value, dict | list) and value and choose.random() < 0.9:
        key = choose.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if choose.random() < 0.05:
            del value[key]
        else:
            value[key] = _changed(value[key], choose)
        return value
    if isinstance(value, str) and choose.random() < 0.6:
        return atheris.Mutate(value.encode(errors="replace"), len(value) * 4 + 20).decode(errors="replace")
    return choose.choice((*ODD, [value], json.dumps(value)))


def main() -> None:
    if not sys.argv[1:] or sys.argv[1] not in TARGETS:
        sys.exit(f"{__doc__}\nThe targets are {', '.join(TARGETS)}.")
    name, rest = sys.argv[1], sys.argv[2:]
    cases = Path(__file__).absolute().parent / "cases" / name
    given = [word if word.startswith("-") else os.path.abspath(word) for word in rest]
    options = ["-max_total_time=180", "-max_len=8000", "-timeout=20", f"-artifact_prefix={Path.cwd()}/{name}-"]
    scratch = Path(tempfile.mkdtemp(prefix="tersely-fuzz-"))  # libFuzzer ends the process, so this stays
    for folder in "found", "user", "project":
        (scratch / folder).mkdir()
    os.environ.clear()
    os.environ["HOME"] = str(scratch / "user")
    os.environ["TERSELY_RESIDENT"] = "0"
    os.chdir(scratch / "project")
    print(f"New inputs are kept in {scratch / 'found'}")
    atheris.Setup([name, *options, str(scratch / "found"), str(cases), *given], TARGETS[name], custom_mutator=mutate)
    atheris.Fuzz()


main()
