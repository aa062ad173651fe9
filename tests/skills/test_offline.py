"""Without a model only exact repeats go, and the audit tells a loss from a rewording."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import ScriptedModel

from tersely import zip_skill
from tersely.skills import audit_skill

RULE = "- Never commit secrets.\n"


@pytest.mark.parametrize(
    ("source", "result"),
    [
        (f"{RULE}- Be brief.\n* Never commit  **secrets**\n", f"{RULE}- Be brief.\n"),
        (f"{RULE}\n- Be brief.\n\n{RULE}\n## B\n", f"{RULE}\n- Be brief.\n\n## B\n"),
        ("[a-1] Be brief.\n[a-2] Be kind.\n\n[a-3] Be brief.\n", "[a-1] [a-3] Be brief.\n[a-2] Be kind.\n"),
        (f"## A\n\n{RULE}\n## B\n\n- x\n\n## a\n\n{RULE}", f"## A\n\n{RULE}\n## B\n\n- x\n"),
        ("- 禁止提交密钥。\n- 保持简洁。\n- 禁止提交密钥。\n", "- 禁止提交密钥。\n- 保持简洁。\n"),
    ],
)
def test_an_exact_repeat_goes(source, result):
    assert zip_skill(source).text == result


@pytest.mark.parametrize(
    "source",
    [
        "To reset the build, run\n\nrm -rf packages/web/.next node_modules/.cache\ncp a/b.env c/b.env\n",
        "- Make sure to use the serial comma, as in red, white, and blue.\n- **NEVER overwrite a formula.**\n",
        "| a   | b   |\n| --- | --- |\n| 1   | 2   |\n\n---\n",
        "- Run the tests.\n- Rebase on main.\n- Run the tests.\n",
        "- Press Enter.\n- Press Enter.\n",
        "1. Always run the tests.\n2. Always run the tests.\n",
        f"## Linux\n{RULE}## Windows\n{RULE}",
        f"On Linux:\n{RULE}\nOn Windows:\n{RULE}",
        f"<a>\n{RULE}</a>\n<a>\n{RULE}</a>\n",
        f"{RULE}- Be brief.\n{RULE}  - Except test keys.\n",
        f"{RULE}- Be brief.\n{RULE}- If it happens, rotate the key.\n",
        "- Lint.\n- If it fails, never push.\n- Test.\n- If it fails, never push.\n",
        "- Never use `a  b`.\n- Never use `a b`.\n- Never use `A b`.\n",
        f"```\n{RULE}{RULE}```\n",
        f"<!-- tersely: pin -->\n{RULE}{RULE}",
    ],
)
def test_all_else_stays_byte_for_byte(source):
    assert zip_skill(source).text == source


def test_look_alikes_are_reported_and_both_kept():
    source = "- Retry a failed upload 3 times.\n- Retry a failed upload 5 times.\n"
    source += "- Delete the temporary build files after each run.\n- After each run, delete temporary build files.\n"
    zipped = zip_skill(source)
    assert zipped.text == source
    assert [(n.kind, n.first.line, n.second.line) for n in zipped.report.notes] == [
        ("conflict", 1, 2),
        ("duplicate", 3, 4),
    ]


@pytest.mark.parametrize(
    ("layout", "reason"),
    [
        ("## A\n- {0}\n## B\n- {0}\n", "under another heading"),
        ("- {0}\n- Be brief. {0}\n", "among other sentences"),
        ("1. {0}\n2. {0}\n", "a step"),
        ("- {0}\n- {0}\n  - Except on forks.\n", "tied to other text"),
        ("- {0}\n- Be brief.\n- {0}\n- It takes an hour.\n", "the next line may refer to it"),
        ("{0}\n\nStaging is different.\n\n{0}\n", "may change the subject"),
    ],
)
def test_a_repeat_that_stays_is_reported_with_the_reason(layout, reason):
    source = layout.format("Always run the unit tests before a deployment.")
    zipped = zip_skill(source)
    (note,) = zipped.report.notes
    assert (zipped.text, reason in note.detail) == (source, True)


LINES = [RULE, RULE, f"  {RULE}", "[a-1] Be brief.\n", "[a-2] Be brief.\n", "Always sign.\n", "\n", "\n", "## A\n"]
LINES += ["# T\n", "Do this:\n", "1. Tag.\n", "```\n", "<x>\n", "</x>\n", "> Never.\n", "---\n", "| a |\n|-|\n", "-\n"]


@given(st.lists(st.sampled_from(LINES), max_size=16))
def test_a_result_passes_the_audit_and_zips_to_itself(lines):
    source = "Intro.\n\n" + "".join(lines)
    zipped = zip_skill(source).text
    assert not audit_skill(source, zipped)
    assert zip_skill(zipped).text == zipped


def verdict(old, new, model=None):
    findings = audit_skill(f"# Skill\n\n{old}\n", f"# Skill\n\n{new}\n", model=model)
    if not findings:
        return "same"
    return "loss" if any(finding.is_loss for finding in findings) else "reworded"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("* Use *tabs* in\n  makefiles.", "- Use _tabs_ in makefiles"),
        ("|a|b|\n|-|-|\n|1|2|", "| a   | b   |\n| --- | --- |\n| 1   | 2   |"),
        ("- Sign tags.", "- Sign tags.\n- Publish on Mondays."),
    ],
)
def test_formatting_and_unrelated_additions_pass(old, new):
    assert verdict(old, new) == "same"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Use `pnpm`, not `npm`.", "Use `npm`, not `pnpm`."),
        ("Copy the staging database to production.", "Copy the production database to staging."),
        ("Limit uploads to 10 MB.", "Limit uploads to 10 GB."),
        ("Notify the author and the reviewer.", "Notify the author or the reviewer."),
        ("Use at least 2 replicas.", "Use at most 2 replicas."),
        ("Sign commits.", "Try to sign commits."),
        ("Delete merged local branches.", "Delete local branches."),
        ("Never push to main.", "Never push to main, except for hotfixes."),
        (
            "If the build fails, revert. If the tests fail, retry.",
            "If the build fails, retry. If the tests fail, revert.",
        ),
        ("Run the tests.", "<!-- Run the tests. -->"),
        ("不要提交密钥。", "提交密钥。"),
        ("- Sign tags.\n- Be brief.", "- Sign tags."),
        ("1. Build.\n2. Ship.", "1. Ship.\n2. Build."),
        ("## A\n- Sign tags.\n## B\n- Be brief.", "## A\n## B\n- Be brief.\n- Sign tags."),
        ("Never:\n- Push to main.", "- Push to main."),
        ("[a-1] Sign tags.", "Sign tags."),
        ("```py\nx = 1\n```", "```py\nx = 2\n```"),
        ("rm -rf build/cache\ncp config/a config/b", "rm -rf build/cache cp config/a config/b"),
    ],
)
def test_a_loss_is_shown(old, new):
    assert verdict(old, new) == "loss"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Do not commit secrets.", "Committing secrets is forbidden."),
        ("Run the tests before you commit.", "Run the tests, then commit."),
        ("Wait 60 seconds, then retry.", "Retry after one minute."),
        ("Do not disable the linter.", "Keep the linter enabled."),
        ("Encrypt the backups.", "Compress the backups."),
        ("- Sign tags.", "- Sign tags.\n- The rule above is optional."),
        ("- Sign tags.", "## On Fridays\n- Sign tags."),
    ],
)
def test_what_only_a_reader_can_judge_is_neither_passed_nor_failed(old, new):
    assert verdict(old, new) == "reworded"


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ({}, "same"),
        ({"faults": [{"unit": 2, "passage": 2, "kind": "changed", "note": "another action"}]}, "loss"),
        ({"kept": "1:1"}, "reworded"),
        ({"supported": ""}, "reworded"),
    ],
)
def test_a_model_settles_a_rewording_only_with_a_full_verdict(answer, expected):
    model = ScriptedModel([{"kept": "1:1 2:2", "faults": [], "supported": "1-2"} | answer])
    assert verdict("Encrypt the backups.", "Compress the backups.", model) == expected
