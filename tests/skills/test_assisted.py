"""A model proposes; the host and a separate audit decide."""

import re

import pytest
from scripted import ScriptedModel

from tersely import zip_skill
from tersely.skills import audit_skill
from tersely.support.errors import AnswerPending, ModelError

LONG = "When an upload fails, you will want to retry the upload a total of 3 times, and never skip the checksum."
SHORT = "If upload fails, retry 3 times; never skip checksum."
AGAIN = "A failed upload gets retried 3 times."
CLEAN = {"losses": []}


def edits(*pairs, conflicts=()):
    return {"edits": [{"units": units, "type": "rule", "text": text} for units, text in pairs], "conflicts": conflicts}


def test_a_merge_keeps_every_id_and_is_audited_in_a_call_that_sees_no_proposal():
    model = ScriptedModel([edits(([1, 2], SHORT)), CLEAN])
    result = zip_skill(f"# Tips\n[up-001] {LONG}\n[up-002] {AGAIN}\n", model=model)
    assert result.text == f"# Tips\n[up-001] [up-002] {SHORT}\n"
    assert model.schemas == ["SkillEdits", "SkillLosses"]
    assert "<skill>" not in model.prompts[1]
    assert result.report.operations["share"]["count"] == 1


def test_a_refused_edit_gets_one_repair_within_three_calls():
    model = ScriptedModel([edits(([0], "If upload fails, retry; never skip checksum.")), edits(([0], SHORT)), CLEAN])
    result = zip_skill(f"- {LONG}\n", model=model)
    assert (result.text, result.report.calls) == (f"- {SHORT}\n", 3)
    assert "number 3" in model.prompts[1]


def test_a_second_editor_tightens_the_draft_and_cannot_spoil_it():
    drafts = [
        ([n], f"When upload {n} fails, you retry the upload 3 times, never skip the checksum.") for n in range(10, 30)
    ]
    source = "".join(f"- {LONG.replace('an upload', f'upload {n}')}\n" for n in range(30))
    revision = edits(([10], SHORT.replace("upload", "upload 10")), ([11], "If upload 11 fails, retry."))
    result = zip_skill(source, model=ScriptedModel([edits(*drafts), revision, CLEAN]))
    assert result.text.splitlines()[10:12] == [f"- {revision['edits'][0]['text']}", f"- {drafts[1][1]}"]
    assert result.report.calls == 3


@pytest.mark.parametrize(("kind", "expected"), [("missing", f"- {SHORT}\n- {AGAIN}\n"), ("changed", None)])
def test_what_the_audit_finds_is_restored(kind, expected):
    source = f"- {LONG}\n- {AGAIN}\n"
    model = ScriptedModel([edits(([0, 1], SHORT)), {"losses": [{"unit": 1, "kind": kind, "what": "a detail"}]}])
    assert zip_skill(source, model=model).text == (expected or source)


@pytest.mark.parametrize(
    "answers",
    [
        ["chatter", "more chatter"],
        [edits(([0], SHORT)), ModelError("down")],
        [edits(([0], SHORT)), {"losses": [{"unit": 99, "kind": "missing", "what": "something"}]}],
    ],
)
def test_without_a_usable_audit_nothing_changes(answers):
    result = zip_skill(f"- {LONG}\n", model=ScriptedModel(answers))
    assert result.text == f"- {LONG}\n"
    assert result.report.faults


@pytest.mark.parametrize(
    ("source", "units", "text"),
    [
        (f"## A\n- {LONG}\n- Be brief.\n## B\n- {AGAIN}\n- Be kind.\n", [1, 4], SHORT),
        (f"Do:\n- {LONG}\n\nDon't:\n- {AGAIN}\n", [1, 3], SHORT),
        (f"1. {LONG}\n2. {AGAIN}\n", [0, 1], SHORT),
        (f"- {LONG}\n", [0], f"# {SHORT}"),
        (f"- {LONG}\n", [0], ""),
        (f"- {LONG}\n", [0], "If upload fails, retry 3 times; never skip `sum`."),
        (f"- {LONG}\n", [0], "If upload fails, you may retry 3 times; never skip checksum."),
        (f"- {LONG}\n", [7], SHORT),
        ("```\nretry the upload a few times\n```\n", [0], "retry upload"),
        (
            "- Go on to run `ship --eu` daily.\n- Go on to run `ship --us` daily.\n",
            [0, 1],
            "Run `ship --eu`, `ship --us` daily.",
        ),
        ("- You go on to (1) stop the workers, (2) copy the database.\n", [0], "Copy database, stop workers."),
        (
            "- If no key exists, warn. If no key exists yet, make one for the user.\n",
            [0],
            "If no key exists, warn. Make one for the user.",
        ),
        ("- Mind `mug`: `cup`, `mug`, `pot` and `pan` differ.\n", [0], "Mind `mug`: `cup`, `pot` and `pan` differ."),
        ("1. Identify selectors from results\n2. Run actions using selectors\n", [0], "Run actions using selectors"),
        (
            "- Take the minimum of levels. This is NOT the shortfall.\n",
            [0],
            "Take the minimum of levels. This is the shortfall.",
        ),
        ("- You are to wait 5 seconds for each of 2 retries.\n", [0], "Wait 2 seconds for 5 retries."),
        ("- If there is any way, prefer short names for variables.\n", [0], "If any way, use short variable names."),
    ],
)
def test_the_host_refuses(source, units, text):
    model = ScriptedModel(lambda prompt: CLEAN if "<source>" in prompt else edits((units, text)))
    assert zip_skill(source, model=model).text == zip_skill(source).text


@pytest.mark.parametrize(
    ("text", "passes"),
    [("Exports: fetch all orders, refunds and fees.", False), ("Exporting orders, refunds and fees: fetch all.", True)],
)
def test_what_a_guard_lists_may_not_move_into_the_command(text, passes):
    source = "- When exporting the orders, refunds, and fees, you will want to fetch all of them.\n"
    model = ScriptedModel(lambda prompt: CLEAN if "<source>" in prompt else edits(([0], text)))
    assert (text in zip_skill(source, model=model).text) == passes


def test_conflicting_rules_are_reported_and_both_kept():
    source = f"- {LONG}\n- Give up at once on a failed upload.\n"
    answer = edits(([0], SHORT), conflicts=[{"first": 0, "second": 1, "why": "retry or not"}])
    result = zip_skill(source, model=ScriptedModel([answer]))
    assert result.text == source
    assert [(note.kind, note.lines, note.detail) for note in result.report.notes] == [
        ("conflict", (1, 2), "retry or not")
    ]


def test_a_rule_worded_differently_in_every_branch_is_lifted():
    source = (
        "# Build\n\n## Linux\n\n- Use make.\n- Always check the licence of every bundled library for compliance.\n\n"
        "## Web\n\n- Use vite.\n- You must check each bundled library for licence compliance.\n"
    )
    text = zip_skill(
        source, model=ScriptedModel([edits(([3, 6], "Check bundled library licence compliance.")), CLEAN])
    ).text
    assert 'Under "Linux" and "Web":\n- Check bundled library licence compliance.\n\n## Linux' in text


def test_a_unit_with_a_secret_is_neither_sent_nor_edited():
    token = "ghp_" + "a1B2" * 9
    source = f"- You will want to log in with the token {token} each time.\n- {LONG}\n"
    model = ScriptedModel(lambda prompt: edits(([0], "Log in with token.")))
    assert zip_skill(source, model=model).text == source
    assert token not in "".join(model.prompts)


def test_a_long_skill_is_sent_in_parts_that_cover_every_unit():
    rule = "- Check the {0} gauge and then write its value to log {1}.\n"
    source = "".join(f"## Area {a}\n" + "".join(rule.format(a, n) for n in range(200)) for a in range(4))
    model = ScriptedModel(lambda prompt: edits())
    zip_skill(source, model=model)
    assert len(model.prompts) > 1
    assert len(re.findall(r"(?m)^@\d+ ", "\n".join(model.prompts))) == 800


def test_in_a_long_skill_an_edit_that_fails_the_audit_is_repaired_and_audited_again():
    source = f"- {LONG}\n\n```\n" + "".join(f"row {n}\n" for n in range(1600)) + "```\n"
    loss = {"losses": [{"unit": 0, "kind": "changed", "what": "retry what?"}]}
    clearer = SHORT.replace("retry", "retry it")
    model = ScriptedModel([edits(([0], SHORT)), loss, edits(([0], clearer)), CLEAN])
    assert zip_skill(source, model=model).text == source.replace(LONG, clearer)
    assert "retry what?" in model.prompts[2]


def test_a_model_judges_rewordings_but_cannot_excuse_a_lost_fact():
    assert {found.kind for found in audit_skill(LONG, SHORT)} == {"reworded"}
    assert audit_skill(LONG, SHORT, model=ScriptedModel([CLEAN])) == []
    assert audit_skill(LONG, SHORT.replace("3", "some"), model=ScriptedModel([CLEAN]))


def test_a_model_can_be_named_by_its_spec(tmp_path):
    with pytest.raises(AnswerPending):
        zip_skill(f"# Rules\n\n- {LONG}\n", model=f"ask:{tmp_path}")
    assert list(tmp_path.glob("*.request.md"))
