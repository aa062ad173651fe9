"""`tersely rules`."""

import json
from pathlib import Path

import logs
import pytest

from tersely import Session
from tersely.cli import main

FILE = """\
[[rule]]
name = "packer"
label = "asset packing"
programs = ["packer"]
strip = ['^Packing asset \\d+/']
"""


@pytest.fixture
def pack(monkeypatch):
    def observe(evolve="pool", **options):
        monkeypatch.setenv("TERSELY_EVOLVE", evolve)
        with Session(**options) as session:
            return session.observe("packer build", logs.packer(), 0).text

    return observe


@pytest.mark.parametrize("data", [FILE.encode(), FILE.replace("\n", "\r\n").encode("utf-8-sig")])
def test_an_imported_rule_is_used_until_it_is_disabled(cli, pack, data):
    Path("mine.toml").write_bytes(data)
    assert cli("rules", "import", "mine.toml").stdout == "Imported 1 rule.\n"
    assert "asset packing" in pack()
    cli("rules", "disable", "packer")
    assert "omitted" not in pack()
    assert "asset packing (disabled)" in cli("rules", "list").stdout
    cli("rules", "enable", "packer")
    assert "asset packing" in pack()


def test_a_disabled_rule_is_not_learned_again(cli, pack):
    pack("full")
    pack("full")
    cli("rules", "disable", json.loads(cli("rules", "list", "--json").stdout)[0]["name"])
    assert "omitted" not in pack("full") + pack("full")


@pytest.mark.parametrize("form", ["toml", "json", "taco"])
def test_rules_travel_to_another_machine(cli, pack, monkeypatch, tmp_path, form):
    pack("full")
    assert cli("rules", "export", "out", "--format", form).returncode == 0
    monkeypatch.setenv("TERSELY_HOME", str(tmp_path))
    assert cli("rules", "import", "out").returncode == 0
    assert "omitted" in pack()


def test_tacos_cache_is_imported_through_the_gate(cli, pack):
    base = {"trigger_regex": r"\bpacker\b", "max_lines": 20, "summary_header": "[cut]", "times_applied": 9}
    strips = {"packing": r"^Packing asset", "greedy": ".", "ahead": "^(?!error)"}
    cache = {"build": [{**base, "rule_id": name, "strip_patterns": [strip]} for name, strip in strips.items()]}
    Path("cache.json").write_text(json.dumps(cache))
    done = cli("rules", "import", "cache.json")
    assert (done.returncode, done.stdout) == (1, "Imported 1 rule; refused 2.\n")
    assert "'greedy': its patterns are so wide" in done.stderr
    assert "'ahead': strip has a pattern that is not valid RE2" in done.stderr
    assert "shard_a12x" in pack()
    assert "lines of packing" in pack()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "holds no rules"),
        (b"[[rule", "not valid TOML"),
        (b'[{"rule_id": "packing", "strip_patterns": ["^Packing"]}]', "'packing' has no trigger_regex"),
        (FILE.encode("utf-16"), "UTF-8"),
        (FILE.replace("strip", "drop").encode(), "unknown field 'drop'"),
        (FILE.replace('"packer"\n', '"pip"\n').encode(), "a bundled rule has this name"),
        (FILE.encode() + b"confidence = 7", "confidence must be"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(cli, data, cause):
    Path("bad.toml").write_bytes(data)
    done = cli("rules", "import", "bad.toml")
    assert done.returncode
    assert "bad.toml" in done.stderr
    assert cause in done.stderr


def test_a_rule_is_tried_on_a_sample_without_being_added(cli):
    Path("mine.toml").write_text(FILE)
    lines = cli("rules", "test", "mine.toml", stdin=logs.packer(4)).stdout.splitlines()
    assert lines[:2] == ["- Packing asset 0/4 sprite-a0.png", "  Indexing shard shard_a0x"]
    assert lines[-1] == "4 of 6 lines would go."
    assert "no rule is named" in cli("rules", "show", "packer").stderr
    assert "0 of 61" in cli("rules", "test", "pip", "--command", "cat x", stdin=logs.pip()).stdout


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("packer", "counts as a script"),
        ("cat build.log", "asks for these lines"),
        ("zork build", "it is for packer, and the command runs zork"),
        ("packer test", "its trigger build is not in the command"),
        ("packer build --loud", "`unless`"),
    ],
)
def test_a_trial_says_why_a_rule_does_not_apply(capsys, command, reason):
    Path("mine.toml").write_text(FILE + "trigger = 'build'\nunless = '--loud'\n")
    Path("build.log").write_text(logs.packer(4))
    main(["rules", "test", "mine.toml", "build.log", "--command", command])
    *_, count, why = capsys.readouterr().out.splitlines()
    assert count == "0 of 6 lines would go."
    assert why.startswith("packer does not apply: ") and reason in why


def test_learning_does_not_undo_the_disabling_of_a_bundled_rule(cli):
    cli("rules", "disable", "pip")
    for stem in "abc":
        with Session() as session:
            assert not session.observe("pip install .", logs.pip(stem=stem), 0).dropped


def test_show_gives_a_rules_back_offs(cli):
    with Session() as session:
        session.recall(session.observe("pip install .", logs.pip(), 0).id, grep="Collecting")
    (back_off,) = json.loads(cli("rules", "show", "pip", "--json").stdout)["back_offs"]
    assert (back_off["rule"], back_off["example"]) == ("pip", "Collecting package0")
    assert "Collecting package0" in cli("rules", "show", "pip").stdout
