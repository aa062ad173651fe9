"""`tersely skill check`, and its pre-commit hook."""

import re
from pathlib import Path

import pytest
import yaml

from tersely.skills.library.check import Limits, check_skills
from tersely.skills.update import update_skill

GOOD = """\
---
name: mail
description: Send mail.
disable-model-invocation: true
metadata:
  version: 1.0
---
# Mail

- Keep 3 copies of each sent message.
- Read [the guide](<references/a guide.md#用法-notes>), [this](#mail) and [that](https://example.com/x.md).
- Write links as `[text](file.md)` or [text]({url}).
- See [one](#हिन्दी-नियम), [two](#กฎทั่วไป) and [three](#\ufe0f-warnings).

## हिन्दी नियम
## กฎทั่วไป
## ⚠️ Warnings
"""


@pytest.fixture
def skill():
    Path("mail/references").mkdir(parents=True)
    Path("mail/references/a guide.md").write_text("# 用法: `notes`\n", "utf-8")
    path = Path("mail/SKILL.md")
    path.write_text(GOOD, "utf-8")
    return path


@pytest.mark.parametrize("text", [GOOD, "\ufeff" + GOOD.replace("\n", "\r\n")])
def test_a_sound_skill_passes(skill, text):
    skill.write_bytes(text.encode())
    checked = check_skills([skill])
    assert (len(checked.files), checked.problems) == (2, [])


@pytest.mark.parametrize(
    ("old", "new", "kind", "line", "message"),
    [
        ("guide.md#", "gide.md#", "link", 11, "gide.md"),
        ("-notes", "-nots", "link", 11, "#用法-nots"),
        ("(#mail)", "(#male)", "link", 11, "#male"),
        ("# Mail\n", "# Mail\n\n[logo]: logo.png\n", "link", 10, "logo.png"),
        ("- Write", "- Keep 5 copies of each sent message.\n- Write", "conflict", 12, "line 10"),
        ("- Write", "- Keep 3 copies of each sent message.\n" * 2 + "- Write", "redundancy", 1, "tokens"),
        ("# Mail\n", '# Mail\n\n<img alt="x" src="logo.png">\n', "link", 10, "logo.png"),
        ("- Write", "- Never commit lock files.\n- Commit lock files.\n- Write", "conflict", 13, "forbids"),
        ("name: mail", "name: post", "format", 1, "its folder"),
        ("name: mail\n", "", "format", 1, "name is missing"),
        ("Send mail.", "x" * 1025, "format", 1, "1,024"),
        ("Send mail.", "Use when: mailing", "format", 1, "YAML on line 3"),
        ("Send mail.", "[a, b]", "format", 1, "must be text"),
        ("metadata:", "extra:", "format", 1, "no field extra"),
        ("---\nname", "name", "format", 1, "must start with"),
        ("# Mail", "# Mail\0", "format", 1, "binary"),
    ],
    ids=lambda value: str(value)[:20].encode("unicode_escape").decode(),
)
def test_each_problem_is_named_with_its_line(skill, old, new, kind, line, message):
    skill.write_text(GOOD.replace(old, new, 1), "utf-8")
    (problem,) = [problem for problem in check_skills(["mail"]).problems if "#mail" not in problem.message]
    assert (problem.path.name, problem.kind, problem.line) == ("SKILL.md", kind, line)
    assert message in problem.message


def test_files_that_contradict_each_other_are_named():
    Path("AGENTS.md").write_text("## Git\n\n- Never commit lock files.\n\n## If offline\n\n- Use the cache.\n")
    Path("CLAUDE.md").write_text("## Packages\n\n- Commit lock files.\n- Do not use the cache.\n")
    (problem,) = check_skills(["AGENTS.md", "CLAUDE.md"]).problems
    assert (problem.path.name, problem.line) == ("CLAUDE.md", 3)
    assert "line 3 of AGENTS.md" in problem.message


@pytest.mark.parametrize(
    ("line", "numbers", "conflicts"),
    [
        ("Exit code {} means that the run has failed.", [1, 2], 0),
        ("Node {} is required for the build.", [18, 20], 1),
        ("Exit code {} means that the run has failed.", range(50), 0),
    ],
)
def test_numbers_that_name_cases_are_no_conflict(line, numbers, conflicts):
    Path("AGENTS.md").write_text("".join(f"- {line.format(number)}\n" for number in numbers))
    assert len(check_skills(["AGENTS.md"]).problems) == conflicts


@pytest.mark.parametrize(
    ("numbers", "detail"),
    [
        ([3, 5], "number 3 against number 5"),
        ([3, 5, 7], "number 3 against numbers 5, 7"),
        ([3, 5, 7, 10], "number 3 against numbers 5, 7, 10"),
        (range(50), "number 0 against numbers 1, 2, 3, 4, 5 and more"),
    ],
)
def test_rules_that_differ_only_by_a_number_are_one_conflict(numbers, detail):
    Path("AGENTS.md").write_text("".join(f"- Retry {number} times.\n" for number in numbers))
    (problem,) = check_skills(["AGENTS.md"]).problems
    assert (problem.line, problem.message) == (2, f"contradicts line 1: {detail}")


def test_each_section_has_its_own_conflict_of_numbers():
    rules = "".join(f"- Retry {number} times.\n" for number in (3, 5, 7, 10))
    Path("AGENTS.md").write_text(f"## Uploads\n{rules}## Downloads\n{rules}")
    assert [problem.line for problem in check_skills(["AGENTS.md"]).problems] == [3, 8]


def test_an_update_reports_the_number_that_it_adds_to_a_conflict():
    Path("AGENTS.md").write_text("".join(f"- Retry {number} times.\n" for number in (3, 5, 7)))
    (note,) = update_skill("AGENTS.md", "- Retry 10 times.").report.notes
    assert (note.second.text, note.detail) == ("Retry 10 times.", "number 3 against numbers 10, 5, 7")


def test_the_budget_applies_to_what_is_always_loaded(skill):
    (problem,) = check_skills(["mail/references/a guide.md"], Limits(budget=3)).problems
    assert (problem.path.name, problem.kind) == ("SKILL.md", "budget")


def test_a_references_folder_that_belongs_to_no_skill_is_passed_over():
    Path("docs/references").mkdir(parents=True)
    for name in "docs/references/papers.md", "docs/playbook.md":
        Path(name).write_text("A long list of papers.\n")
    checked = check_skills(["docs/references/papers.md", "docs/playbook.md"], Limits(budget=3))
    assert [problem.path.name for problem in checked.problems] == ["playbook.md"]


def test_the_hook_runs_on_skills_and_fails_on_a_problem(cli, skill):
    (hook,) = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    names = ["mail/SKILL.md", "CLAUDE.md", ".cursor/rules/a.mdc", "mail/references/a.md", "README.md", "docs/a.md"]
    assert [name for name in names if re.search(hook["files"], name)] == names[:4]
    skill.write_text(GOOD.replace("metadata:", "extra:"), "utf-8")
    done = cli(*hook["entry"].split()[1:], skill, "--jobs", 1, "--budget", 10, "--allow-field", "extra")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "1 problem in 2 files")
    assert done.stdout.startswith(f"{skill}:1: budget:")
    assert cli("skill", "check", skill, "--jobs", 1, "--skip", "format").returncode == 0
