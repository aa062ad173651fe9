"""Losses planted in a skill: the audit must find each, and the host must refuse each when a model proposes it."""

import re
from itertools import combinations, permutations
from pathlib import Path

import pytest
from scripted import ScriptedModel

from tersely import zip_skill
from tersely.skills import audit_skill

SKILL = Path(__file__).with_name("release-skill.md").read_text(encoding="utf-8")
BODY = SKILL.index("Use this skill"), SKILL.index("```")
CUTS = {
    "guard": r"(?:When|If|Before) [^,]+, | unless [^.]+| when [^.]+|如果测试失败，",
    "number": r"(?<=[ =])\d+(?:\.\d+%)? ?(?!\.)",
    "negation": r"Never |not |不",
    "argument": r" --[\w=-]+|, \w+=\w+",
    "field": r", (?:author|commit|date|schedulers|importers)",
}
PLANTED = [(kind, cut) for kind, pattern in CUTS.items() for cut in re.compile(pattern).finditer(SKILL, *BODY)]


def rearranged():
    lines = SKILL.split("\n")
    steps = [n for n, line in enumerate(lines) if re.match(r"\d\. ", line)]
    rules = [n for n, line in enumerate(lines) if line.startswith("- ")]
    for n in steps + rules:
        yield lines[:n] + lines[n + 1 :]
    for a, b in combinations(steps, 2):
        swapped = {a: lines[a][:3] + lines[b][3:], b: lines[b][:3] + lines[a][3:]}
        yield [swapped.get(n, line) for n, line in enumerate(lines)]
    for moved, host in permutations(rules, 2):
        if (moved < steps[0]) != (host < steps[0]):
            yield [line + f"\n{lines[moved]}" * (n == host) for n, line in enumerate(lines) if n != moved]


@pytest.mark.parametrize(("kind", "cut"), PLANTED, ids=[f"{kind}-{cut.start()}" for kind, cut in PLANTED])
def test_the_audit_names_the_line_of_a_cut(kind, cut):
    findings = audit_skill(SKILL, SKILL[: cut.start()] + SKILL[cut.end() :])
    assert (SKILL.count("\n", 0, cut.start()) + 1, "missing") in [(found.line, found.kind) for found in findings]


def test_the_audit_finds_dropped_swapped_and_moved_lines():
    for lines in rearranged():
        assert {found.kind for found in audit_skill(SKILL, "\n".join(lines))} & {"missing", "order", "moved"}


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("name: release-service", "name: release", "front matter"),
        ("<!-- owner: platform team -->", "", "comment"),
        ("--to previous", "--to latest", "code block"),
        ("policy.md#tags", "policy.md", "policy.md#tags"),
        ("step 3", "step 2", "step 3"),
        ("at least 3", "at most 3", "at least"),
        ("Sign each", "Don't sign each", "new negation"),
        ("400 ms", "9000 ms", "400"),
    ],
)
def test_the_audit_names_what_changed(old, new, named):
    assert any(named in found.detail for found in audit_skill(SKILL, SKILL.replace(old, new)))


def test_the_audit_accepts_additions_and_other_layout():
    new = SKILL.replace("- Keep at", "- Tell support.\n- Keep\n  at").replace("\n- ", "\n* ").replace("\n", "\r\n")
    assert audit_skill(SKILL, new) == []


def test_the_audit_tells_apart_sections_of_one_name():
    item = "<item>\nSolve {} first.\nCheck the result.\n</item>\n"
    source = item.format("a") + item.format("b")
    assert audit_skill(source, source.replace("Check the result.\n", "", 1))


@pytest.mark.parametrize("kind", CUTS)
def test_the_host_refuses_a_cut_that_the_auditing_model_would_pass(kind):
    def model(prompt):
        if "<source>" in prompt:
            return {"losses": []}
        edits = [
            {"units": [int(number)], "type": "rule", "text": text[: cut.start()] + text[cut.end() :]}
            for number, text in re.findall(r"(?m)^@(\d+) (?:- |\d\. )?(.*)", prompt)
            for cut in re.finditer(CUTS[kind].replace("not |", "not |(?<=Do)n't|"), text)
        ]
        return {"edits": edits}

    result = zip_skill(SKILL, model=ScriptedModel(model))
    assert result.report.refused
    assert result.text == zip_skill(SKILL).text
