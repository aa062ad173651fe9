"""Failures are known by their shape, behind any prefix, and are grouped by cause with nothing lost."""

import random
import re

import pytest

from tersely.output.diagnostics import Cycle, SameCause, SameMessage, bundled_shapes, find_diagnostics, group_by_cause

# Users rely on these, so none may go unnoticed. A new shape need not be listed.
RELEASED = """
python-traceback pytest-report unittest-report jest-report vitest-report mocha-report deno-report cargo-test-report
rspec-report minitest-report phpunit-report dotnet-test-report googletest-report gradle-report pip-conflict
tex-error go-panic rust-panic sanitizer-report terraform-error exception java-uncaught cause javascript-uncaught
ruby-exception perl-die assertion python-frame at-frame goroutine pytest-explanation pytest-internal pytest-stopped
go-test-failure go-test-json ninja-failure capital-word capital-word-after-rule word-and-colon
word-and-colon-translated word-first word-after-program word-in-brackets log-level cross exclamation
count-of-failures junit-count cannot step-failed unknown-name signal killed no-command system-error sanitizer linker
make cmake ctest go-compiler eslint lint-code ruff glog tap npm pnpm pip-check apt dpkg curl wget unzip git-conflict
github-actions
"""
PREFIXES = [
    "test\tRun the tests\t2026-05-02T10:00:00.0007919Z ",
    "2026-05-02T10:00:00.123456789Z ",
    "[2026-05-02T10:00:00.123Z] ",
    "web-1  | ",
    "web-1  | 2026-05-02T10:00:00.123456789Z ",
    "#12 0.532 ",
    "[1] ",
    "[pod/web-5d9c/app] ",
    "@shop/web:test: ",
    "May  2 10:00:00 box shop[412]: ",
]


def unprotected(lines, shapes=()):
    """The indexes of the lines that no diagnostic covers."""
    found = find_diagnostics(lines, shapes=shapes)
    return set(range(len(lines))).difference(*(range(one.start, one.end) for one in found))


def groups_of(lines):
    return group_by_cause(lines, find_diagnostics(lines))


def test_no_released_shape_is_gone():
    assert set(RELEASED.split()) <= {shape.name for shape in bundled_shapes()}


@pytest.mark.parametrize("shape", bundled_shapes(), ids=lambda shape: shape.name)
def test_each_example_is_protected_by_its_shape_alone(shape):
    lines = shape.example.splitlines()
    written = {i for i, line in enumerate(lines) if line.strip()}
    assert not written & unprotected(lines)
    assert written & unprotected(lines, tuple(other for other in bundled_shapes() if other is not shape))
    assert not shape.test or any(re.match(shape.test, line) for line in lines)
    for prefix in PREFIXES:
        assert unprotected([prefix + line for line in lines]) == unprotected(lines), prefix


@pytest.mark.parametrize(
    "line",
    [
        "===== 12 passed, 0 failed in 0.2s =====",
        "Setting up libgpg-error0:amd64 (1.46-1) ...",
        "gcc -Werror -DON_ERROR=1 -c src/error.c",
        "Tests run: 3, Failures: 0, Errors: 0",
        "tests/test_errors.py::test_error PASSED",
        "   Compiling thiserror v1.0.69",
    ],
)
def test_a_line_that_only_speaks_of_errors_is_none(line):
    assert find_diagnostics([line]) == []


def test_a_failure_that_looks_like_a_prefix_is_found():
    assert not unprotected(["ERROR | no stock"])


def test_source_code_has_no_explanation():
    lines = ["    except KeyError as error:", "        log(1)"]
    assert [(found.start, found.end) for found in find_diagnostics(lines, shows_source=True)] == [(0, 1)]


def test_one_message_with_all_its_places():
    message = "error: Function is missing a type annotation  [no-untyped-def]"
    lines = [f"src/{name}.py:{line}: {message}" for name in ("cart", "orders") for line in (7, 20, 33)]
    lines.insert(2, "src/cart.py:21: " + message.replace("  ", " "))
    assert groups_of(lines) == [SameMessage([0, 1, 3, 4, 5, 6], "src/cart.py:20, 33; src/orders.py:7, 20, 33")]


def test_tests_with_one_message_are_all_named():
    lines = [f"FAILED tests/test_db.py::test_{name} - ConnectionError: no database at db:5432" for name in "abcd"]
    assert groups_of(lines) == [SameMessage([0, 1, 2, 3], "tests/test_db.py::test_b, test_c, test_d")]


def test_a_finding_stays_with_its_explanation_its_heading_and_its_service():
    finding = "src/shop/cart.c:{}:5: error: implicit declaration of function 'total' is not allowed here"
    explained = [line for i in range(9) for line in (finding.format(i), f"    {i} | total();")]
    headed = [line for i in range(9) for line in (f"Building target {i}", finding.format(i))]
    served = [f"web-{i}  | " + finding.format(i) for i in range(9)]
    assert groups_of(explained) == groups_of(headed) == groups_of(served) == []


def test_a_recursion_is_shown_once_behind_timestamps_too():
    frames = ["\tat app.Tree.depth(Tree.java:14)"] * 2 + ["\tat app.Tree.child(Tree.java:22)"]
    lines = [
        'Exception in thread "main" java.lang.StackOverflowError',
        *frames * 100,
        "\tat app.Main.main(Main.java:3)",
    ]
    stamped = [f"2026-05-02T10:00:00.{i:07}Z {line}" for i, line in enumerate(lines)]
    assert groups_of(lines) == groups_of(stamped) == [Cycle(4, 301, period=3, times=99)]


def unittest_report(rng):
    """Failures whose frames and exceptions come from a small stock, so that they overlap in every way."""
    stacks = [[rng.randrange(9) for _ in range(rng.randint(1, 6))] for _ in range(3)]
    lines = []
    for test in range(rng.randint(2, 9)):
        lines += [
            "=" * 70,
            f"ERROR: test_{test} (test_u.T.test_{test})",
            "-" * 70,
            "Traceback (most recent call last):",
        ]
        for frame in [100 + test, *rng.choice(stacks), *rng.choice(stacks) * rng.choice([1, 1, 5])]:
            lines += [
                f'  File "/srv/app/shop/module{frame}.py", line {frame}, in step',
                f"    return step{frame}(cart)",
            ]
        lines += [rng.choice(["KeyError: 'host'", "TypeError: no stock", "KeyError: 'host' "]), ""]
    return [*lines, "Ran 9 tests in 0.001s"]


def test_every_failure_keeps_its_name_and_exception_and_the_rest_can_be_rebuilt():
    kinds = set()
    for seed in range(150):
        lines = unittest_report(random.Random(seed))
        groups = groups_of(lines)
        gone = [number for group in groups for number in range(group.start, group.end)]
        assert len(gone) == len(set(gone))
        assert not any(lines[number].startswith(("ERROR", "KeyError", "TypeError")) for number in gone), seed
        for group in groups:
            kinds.add(type(group))
            if isinstance(group, Cycle):
                source = range(group.start - group.period, group.start)
                assert lines[group.start : group.end] == [lines[number] for number in source] * group.times
            else:
                source = group.source
                assert lines[group.start : group.end] == [lines[number] for number in source]
                heading = [line for line in lines[: source.start] if line.startswith("ERROR")][-1]
                assert heading.startswith(f"ERROR: {group.name} ")
            assert not set(source) & set(gone), seed
    assert kinds == {Cycle, SameCause}


@pytest.mark.parametrize("prefix", ["", "INTERNALERROR> "])
def test_tracebacks_that_share_frames_keep_their_own_exceptions(prefix):
    frames = [line for i in range(4) for line in (f'  File "/srv/app/m{i}.py", line {i}, in step', f"    step{i}()")]
    errors = ["KeyError: 'host'", "TypeError: no stock", "KeyError: 'port'"]
    lines = [prefix + line for error in errors for line in ("Traceback (most recent call last):", *frames, error)]
    name = "the first KeyError traceback"
    assert groups_of(lines) == [SameCause(11, 19, name, range(1, 9)), SameCause(21, 29, name, range(1, 9))]
