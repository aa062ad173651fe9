"""What no rule may take, whether it is bundled, learned or imported."""

import random
import re

import logs
import pytest
from rules.recordings import STAYS, examples_in, files_in

from tersely import Session
from tersely.output.patterns import matcher
from tersely.rules.routine import SIGNS
from tersely.support.tokens import estimate

NAMES = ["alder", "birch", "cedar", "elm", "fir", "hazel", "larch", "maple", "oak", "pine", "rowan", "teak"]
MODULES = [f"{name}_{part}" for name in NAMES for part in ("core", "util", "view")]
ERROR = "error: the build stopped\n"


def removed(command, output, exit_code=0):
    """The lines that rules take, in a task of its own."""
    with Session() as session:
        seen = session.observe(command, output, exit_code)
        lines = "".join(session.omitted(seen.id)) if seen.dropped else ""
    assert session.fault is None
    return lines


def each(template, names=MODULES):
    return "".join(template.format(name) + "\n" for name in names)


@pytest.mark.parametrize("sign", SIGNS, ids=lambda sign: sign.name)
def test_each_sign_shows_in_its_example(sign):
    assert matcher((sign.pattern,))(sign.example.encode())


# A command, a routine line with a name and a number, and a word of that line.
ROUTINE = [
    ("pip install .", "  Downloading {name}-1.0-py3-none-any.whl ({number} kB)", "kB"),
    ("apt-get install -y shop", "Get:{n} http://example.com/debian stable {name} [{number} kB]", "stable"),
    ("ctest", "{n}/60 Test #{n}: {name} .......   Passed    {number}.00 sec", "Test"),
    ("npx mocha", "    ✔ {name} answers ({number}ms)", "answers"),
    ("cargo build", "   Compiling {name} v1.0.0 (cache {number})", "cache"),
    ("terraform plan", "queue.{name}: Refreshing state... [id={number}]", "state"),
    ("packer build", "Packing {name} into the bundle, {number} files", "bundle"),
    ("shipper deploy", "Uploaded {name} to staging in {number} ms", "staging"),
]


@pytest.mark.parametrize(("command", "form", "word"), ROUTINE)
def test_a_planted_odd_line_survives_every_rule(command, form, word):
    chance = random.Random(command)

    def run():
        names = chance.sample(MODULES, chance.randint(20, 36))
        return [form.format(n=n + 1, name=name, number=chance.randint(20, 29)) for n, name in enumerate(names)]

    removed(command, "\n".join(run()) + "\ndone\n")  # to learn from
    oddities = [
        lambda line: line.replace(word, chance.choice(["locked", "verweigert", "失败"])),
        lambda line: re.sub(r"2\d(?=\D*(?:00 sec)?$)", "0", line),
        lambda line: re.sub(r"2\d(?=\D*(?:00 sec)?$)", str(chance.randint(4000, 9000)), line),
        lambda line: f"{line} but kept the old copy",
    ]
    for oddity in oddities * 3:
        lines = run()
        at = chance.randrange(1, len(lines) - 1)
        odd = lines[at] = oddity(lines[at])
        gone = removed(command, "\n".join(lines) + "\ndone\n").splitlines()
        assert odd not in gone
        assert len(gone) > len(lines) / 2


SPARED = {
    "a test that hangs": (
        "ctest -j2",
        "      Start 99: queue_drain\n"
        + each("      Start 1: {0}\n 1/37 Test #1: {0} ....   Passed    0.01 sec")
        + "37/37 Test #37: price ....***Failed    0.01 sec\n",
        124,
        "queue_drain",
    ),
    "a hung test beside a parallel one": (
        "go test -v ./...",
        "=== RUN   TestDrain\n" + each("=== RUN   Test{0}\n--- PASS: Test{0} (0.00s)") + "FAIL\tshop\t600.0s\n",
        1,
        "TestDrain",
    ),
    "where a run was killed": ("pytest", each("tests/test_{}.py ....") + "Killed\n", 137, "test_teak_view"),
    "a file whose dots break off": (
        "pytest",
        each("tests/test_{}.py .... [ 50%]") + "tests/test_slow.py ..\n+++ Timeout +++\n" + ERROR,
        1,
        "test_slow",
    ),
    "a task with no tests": (
        "gradle smokeTest",
        each("> Task :{}:classes UP-TO-DATE") + "> Task :api:smokeTest NO-SOURCE\n\nBUILD SUCCESSFUL in 8s\n",
        0,
        "smokeTest",
    ),
    "the heading of a task's output": (
        "gradle printVersion",
        each("> Task :{}:classes") + "> Task :cart:printVersion\n3.0.2\n\nBUILD SUCCESSFUL in 8s\n",
        0,
        "printVersion",
    ),
    "the version of what a failure names": (
        "cargo build",
        each("   Compiling {} v1.0.0") + "error: failed to run custom build command for `fir_util`\n",
        101,
        "fir_util v1",
    ),
    "the pin of a source archive": (
        "pip install -r requirements.txt",
        logs.pip() + "Collecting numpy<1.25 (from gateway)\n  Using cached numpy-1.24.4.tar.gz (10 MB)\n" + ERROR,
        1,
        "numpy",
    ),
    "a negative check above a failure": (
        "./configure",
        "checking whether g++ supports C++17... no\n" + each("checking for {}.h... yes") + "configure: " + ERROR,
        1,
        "C++17",
    ),
    "a remark on an archive's member": (
        "unzip -o a.zip",
        each(" extracting: data/{}.csv") + " extracting: data/x.csv  bad CRC 1a2b  (should be 3c4d)\n" * 9 + "a\nb\n",
        0,
        "CRC",
    ),
}


@pytest.mark.parametrize("case", SPARED)
def test_a_bundled_rule_spares(case):
    command, output, exit_code, word = SPARED[case]
    gone = removed(command, output, exit_code)
    assert gone
    assert word not in gone


@pytest.mark.parametrize("command", ["make V=1", "VERBOSE=1 make", "cmake --build . -v"])
def test_the_commands_that_were_asked_for_stay_however_often_they_are_seen(command):
    output = each("gcc -O2 -Iinclude -c src/{0}.c -o build/{0}.o") + "done\n"
    assert removed("make", output)
    assert [removed(command, output) for _ in range(3)] == ["", "", ""]


def test_tests_that_are_picked_by_name_keep_their_results():
    output = each("tests/test_shop.py::test_that_{}_adds_up PASSED [ 50%]", MODULES[:8]) + "== 8 passed ==\n"
    assert "[8 passed tests omitted" in Session().observe("pytest -v", output, 0).text
    assert not removed("pytest -v -k adds_up", output)


@pytest.mark.parametrize("command", ["python sync.py", "./sync.sh", "frobnicate", "cat build.log", "npm run dev"])
def test_only_a_tool_that_does_work_loses_lines(command):
    assert [removed(command, logs.packer(tag=tag)) for tag in "abc"] == ["", "", ""]
    assert not removed(command.replace("npm run", "serve"), logs.pip())


def test_a_pipes_exit_code_does_not_vouch_for_a_last_row_of_dots():
    output = each("tests/test_{}.py .... [ 50%]") + "tests/test_slow.py .."
    assert "test_slow" not in removed("timeout 60 pytest | tail -50", output)


def test_a_script_beside_a_working_tool_loses_nothing():
    output = each("p/data/{}.txt") + each("dups/found/{}.txt")
    assert "dups/" not in removed("tar xzvf p.tgz && python dups.py", output)


@pytest.mark.parametrize("row", ["{0} 0.25 north", "epoch {0} loss=0.25", "user {0} is an admin", "Deleting {0}"])
def test_a_working_tools_results_survive_any_amount_of_learning(row):
    table = each(row)
    taken = [removed("packer build", logs.packer(tag=tag) + table + "done\n") for tag in "abcd"]
    assert taken[-1]
    assert not any(line in gone for line in table.splitlines() for gone in taken)


@pytest.mark.parametrize("path", files_in("unknown"), ids=lambda path: path.stem)
def test_the_third_run_of_an_unknown_tool_saves_half_and_its_failure_survives(path):
    texts = []
    *_, third, broken = examples = list(examples_in(path))
    for example in examples:
        with Session() as session:
            texts.append(session.observe(example.command, example.output, example.exit_code).text)
    assert estimate(texts[2]) < estimate(third.output) / 2
    assert broken.lines(STAYS)
    assert all(line in texts[3] for line in broken.lines(STAYS))
