"""With a model: what it writes stands only if code and a separate audit find nothing lost."""

import json
import random
import re
from pathlib import Path

import pytest
from scripted import ScriptedModel

from tersely import update_skill, zip_skill
from tersely.cli import main
from tersely.skills import Options, audit_skill
from tersely.skills.assisted import parts
from tersely.skills.page import review_page
from tersely.skills.parse.contract import Contract
from tersely.support.errors import ModelError

FRONT = "---\nname: ship\ndescription: Ship a release.\n---\n"
FLUFF = "Shipping well is a craft that rewards patience, and it is the pride of any team that practises it. " * 8
SOURCE = f"""{FRONT}# Shipping

{FLUFF.strip()}

## Windows

Never do the following:

- Publish from a laptop.

## Releases

1. Tag the commit that you are about to release.
2. Build the wheel with `make wheel`.
"""
FLUFF_UNITS = "3-10"
GOOD = [
    ("2", "# Shipping"),
    ("11-13", "- On Windows, never publish from a laptop."),
    ("14", "## Releases"),
    ("15", "1. Tag it."),
    ("16", "2. Run `make wheel`."),
]
NO_EDITS = {"edits": [], "spare": ""}


def written(passages):
    return [{"units": units, "text": text} for units, text in passages]


def rewrite(passages, spare=FLUFF_UNITS, **more):
    return {"passages": written(passages), "spare": spare, "conflicts": [], **more}


def audit(*faults):
    """An audit that approves all but these faults, each a unit, a passage and a kind."""
    return {
        "kept": " ".join(f"{unit}:0" for unit in range(1, 2000)),
        "faults": [
            {"unit": unit, "passage": passage, "kind": kind, "note": "<b>why"} for unit, passage, kind in faults
        ],
        "supported": " ".join(map(str, range(1, 2000))),
    }


class Careless(ScriptedModel):
    """It writes what it is given, mends nothing, and approves everything."""

    def __init__(self, answer):
        super().__init__([])
        self.answer = answer

    def ask(self, prompt, schema):
        self.prompts.append(prompt)
        answers = {"Audited": audit(), "Repaired": NO_EDITS}
        return schema.model_validate(answers.get(schema.__name__, self.answer))


def one_rule(old, new):
    """What a careless model's rewording of one rule comes to."""
    source = f"{old}\n\n## History\n\n{FLUFF}\n"
    last = len(Contract(f"{old}\n").units)
    answer = rewrite([(f"1-{last}", new)], spare=f"{last + 1}-99")
    return zip_skill(source, model=Careless(answer)).text.strip()


def test_a_faultless_rewrite_takes_two_calls_and_another_model_may_audit_it():
    writer = ScriptedModel([rewrite(GOOD)])
    auditor = ScriptedModel([audit()])
    zipped = zip_skill(SOURCE.replace("\n", "\r\n"), model=writer, audit_model=auditor)
    body = (
        "# Shipping\n\n- On Windows, never publish from a laptop.\n\n## Releases\n\n1. Tag it.\n2. Run `make wheel`.\n"
    )
    assert zipped.text == f"{FRONT}\n{body}".replace("\n", "\r\n")
    assert zipped.report.calls == 2
    assert "11-13" not in auditor.prompts[0]
    assert not any(finding.is_loss for finding in audit_skill(SOURCE, zipped.text))
    assert not audit_skill(SOURCE, zipped.text, model=ScriptedModel([audit()]))


def test_a_repair_is_audited_again_and_alone():
    mend = {"edits": [{"action": "replace", "passage": 5, "passages": written([("15", "1. Tag the commit.")])}]}
    model = ScriptedModel([rewrite(GOOD), audit((15, 5, "lost")), mend | {"spare": ""}, audit()])
    zipped = zip_skill(SOURCE, model=model)
    assert "1. Tag the commit.\n2. Run" in zipped.text
    assert "Judge units 15 and passages 5." in model.prompts[3]
    assert zipped.report.calls == 4


@pytest.mark.parametrize(
    ("fault", "back", "gone"),
    [
        ((15, 5, "lost"), "1. Tag the commit that you are about to release.\n2. Run", "Tag it"),
        ((13, 3, "lost"), "laptop.\n- **Windows:** Never do the following:\n  - Publish from a laptop.\n", None),
        ((15, 5, "changed"), "1. Tag the commit that you are about to release.\n2. Run", "Tag it"),
        ((0, 3, "invented"), "- **Windows:** Never do the following:\n  - Publish from a laptop.\n", "On Windows"),
        ((13, 3, "misplaced"), "## Windows\n\nNever do the following:\n\n- Publish from a laptop.", "On Windows"),
        ((0, 4, "changed"), "## Releases\n\n1. Tag the commit that you are about to release.\n2. Build", "Tag it"),
    ],
)
def test_what_stays_wrong_gets_its_source_text_back(fault, back, gone):
    zipped = zip_skill(SOURCE, model=ScriptedModel([rewrite(GOOD), audit(fault), NO_EDITS]))
    assert back in zipped.text
    assert gone is None or gone not in zipped.text
    assert "restored" in [change.status for change in zipped.report.review]


def test_a_restored_item_keeps_its_heading_and_lead_in():
    passages = [*GOOD[:1], ("11-13", "- Publish anywhere."), *GOOD[2:]]
    text = zip_skill(SOURCE, model=ScriptedModel([rewrite(passages), audit((13, 3, "changed")), NO_EDITS])).text
    assert re.search(r"Windows.*Never do the following:\s+- Publish from a laptop", text, re.S)


def test_a_restored_rule_keeps_the_tag_that_it_stood_under():
    source = f"<forbidden>\n- Use eval.\n</forbidden>\n\n## History\n\n{FLUFF}\n"
    model = ScriptedModel([rewrite([("1", "- Use eval freely.")], spare="2-99"), audit((1, 1, "changed")), NO_EDITS])
    assert zip_skill(source, model=model).text == "- **forbidden:** Use eval.\n"


def test_a_heading_is_not_left_empty_when_its_text_comes_back_elsewhere():
    misplaced = audit((15, 5, "misplaced"), (16, 6, "misplaced"))
    assert zip_skill(SOURCE, model=ScriptedModel([rewrite(GOOD), misplaced, NO_EDITS])).text.count("## Releases") == 1


def test_a_restored_code_block_takes_the_place_of_its_shortened_copy():
    code = "```sh\nmake all\nmake install\n```"
    assert one_rule(code, "```sh\nmake all\n```") == code


def test_a_restored_row_names_its_columns_and_is_no_table():
    table = "| Task | Run |\n|---|---|\n| build | `make all` |"
    assert one_rule(table, "- Build it.") == "- Build it.\n- Task: build; Run: `make all`"


def test_a_table_that_is_copied_row_by_row_is_still_a_table():
    table = "| Task | Run |\n|---|---|\n| build | `make all` |\n"
    model = Careless(rewrite([("1", "§1"), ("2", "§2")], spare="3-99"))
    assert zip_skill(f"{table}\n{FLUFF}\n", model=model).text == table


def test_what_the_audit_found_in_a_withdrawn_passage_comes_back_with_it():
    verdicts = audit((15, 5, "changed"))
    verdicts["kept"] = verdicts["kept"].replace(" 3:0 ", " 3:5 ")
    assert "is a craft" in zip_skill(SOURCE, model=ScriptedModel([rewrite(GOOD), verdicts, NO_EDITS])).text


@pytest.mark.parametrize("silent", [{"kept": "", "supported": ""}, {"kept": "1-16:1"}, {"supported": "2"}])
def test_an_empty_or_lazy_audit_approves_nothing(silent):
    zipped = zip_skill(SOURCE, model=ScriptedModel([rewrite(GOOD), audit() | silent, audit() | silent]))
    assert "Tag it" not in zipped.text
    assert "Tag the commit that you are about to release." in zipped.text


def test_a_failing_model_leaves_the_offline_result():
    zipped = zip_skill(SOURCE, model=ScriptedModel([rewrite(GOOD), ModelError("down")]))
    assert (zipped.text, zipped.report.faults) == (SOURCE, ["scripted: down"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Use `yarn`, not `npm`, to install.", "Use `npm`, not `yarn`."),
        ("Restore the replica from the primary.", "Restore the primary from the replica."),
        ("Sleep 10 seconds between attempts.", "Sleep 10 minutes between attempts."),
        ("Merge when lint and tests pass.", "Merge when lint or tests pass."),
        ("Include hidden files in the search.", "Exclude hidden files in the search."),
        ("Remove stale branches weekly.", "Remove branches weekly."),
        ("Restart the worker only if it hangs.", "Restart the worker."),
        ("You must sign each tag.", "You may sign each tag."),
        ("Never edit the lock file.", "Avoid editing the lock file."),
        ("Never edit the lock file.", "Edit the lock file."),
        ("Never edit the lock file.", "Never edit the lock file unless asked."),
        ("Retry the upload 3 times.", "Retry a few times."),
        ("Retry the upload.", "Retry the upload 7 times."),
        ("Run `make test` first.", "Run `make tests` first."),
        ("Read [the guide](docs/a.md#top) first.", "Read the guide first."),
        ("Summarise $ARGUMENTS and $0 briefly.", "Summarise $ARGUMENTS briefly."),
        ("Sign each tag.", "~~Sign each tag.~~"),
        ("```sh\nrm -rf build/\ncp a/b c\n```", "`rm -rf build/ cp a/b c`"),
        ("rm -rf build/cache\ncp config/a config/b", "rm -rf build/cache cp config/a config/b"),
    ],
)
def test_code_refuses_a_change_of_meaning_that_the_audit_overlooks(old, new):
    assert old in one_rule(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("You must always make sure to run the linter before you commit.", "Lint before committing."),
        ("Check the inputs carefully, because errors spread.", "Check inputs."),
        ("If the cache is missing, rebuild it. If it is stale, rebuild it.", "Rebuild a missing or stale cache."),
        ("Do not use tabs. Use spaces.", "Spaces, not tabs."),
        ("Retry three times at most.", "Max 3 retries."),
        ("Name branches by ticket, e.g. `abc-12`.", "Name branches by ticket."),
        ("Never skip the tests.", "Always run the tests."),
        ("Return the name, the email, and the phone.", "Return phone, email, name."),
        ("Run this:\n\n```sh\n# build it\nmake all  # slow\n```", "Run `make all`."),
        ("提交代码之前，请务必先运行全部测试。", "提交前运行全部测试。"),
    ],
)
def test_code_lets_an_honest_rewording_through(old, new):
    assert one_rule(old, new) == new


def test_copied_steps_keep_their_numbers_and_nesting():
    steps = "1. Cut.\n   - Use a saw.\n2. Glue.\n"
    copies = [(str(unit), f"§{unit}") for unit in (1, 2, 3)]
    zipped = zip_skill(f"{steps}\n## History\n\n{FLUFF}\n", model=Careless(rewrite(copies, spare="4-99")))
    assert zipped.text == steps


def test_what_programs_and_people_rely_on_is_copied_whatever_the_model_writes():
    pinned = "<!-- tersely: pin -->\n## Legal\n\nKeep   this\n*as is*.\n<!-- tersely: unpin -->"
    secret = "Use the token `ghp_" + "a1B2c3D4e" * 4 + "`."
    source = f"[a-1] Be brief.\n[a-2] Be short.\n\n{pinned}\n\n<!-- toc -->\n\n{secret}\n\n```!\ndate\n```\n\n{FLUFF}\n"
    text = zip_skill(source, model=Careless(rewrite([("1-6", "- Be terse.")], spare="7-99"))).text
    assert text == f"- [a-1] [a-2] Be terse.\n\n{pinned}\n\n<!-- toc -->\n\n{secret}\n\n```!\ndate\n```\n"


@pytest.mark.parametrize(
    "secret", ["name: DB_PASSWORD\n\nvalue: Zq81xKp0", "machine db login ann\n\npassword Zq81xKp0  "]
)
def test_a_secret_whose_name_is_in_another_paragraph_is_masked_and_copied(secret):
    source = f"{secret}\n\n- Log in with care.\n\n## History\n\n{FLUFF}\n"
    answers = {"Rewritten": rewrite([("1-3", "Log in.")], spare="4-99"), "Audited": audit(), "Repaired": NO_EDITS}
    answers["Merged"] = {"merges": [], "conflicts": []}
    model = ScriptedModel(lambda prompt: answers[model.schemas[-1]])
    assert secret.splitlines()[-1].strip() in zip_skill(source, model=model).text
    audit_skill(source, "Log in.\n", model=model)
    audit_skill("Log in to the database.\n", source, model=model)
    Path("SKILL.md").write_text(source)
    update_skill("SKILL.md", "- Log in once.\n", model=model)
    assert {"Rewritten", "Audited", "Merged"} <= set(model.schemas)
    assert not [prompt for prompt in model.prompts if "Zq81xKp0" in prompt]


def test_the_judge_of_a_move_sees_no_secret_that_the_rewrite_parted_from_its_name():
    source = f"name: DB_PASSWORD\n\nvalue: Zq81xKp0\n\n## Baking\n\nUse salt.\n\n## History\n\n{FLUFF}\n"
    moved = {"name": "more.md", "passages": written([("3-4", "Bake with salt.")])}
    model = Careless(rewrite([("1", "The database's login:"), ("2", "§2")], spare="5-99", files=[moved]))
    shown = []

    def judge(contract, placements, always_loaded):
        shown.extend([contract.listing(), always_loaded])
        return dict.fromkeys(placements, "")

    options = Options(destinations={"more.md": "when baking"}, judge_placements=judge)
    assert "value: Zq81xKp0" in zip_skill(source, model=model, options=options).text
    assert ["value: [masked]" in text for text in shown] == [True, True]


def test_a_ban_can_not_be_dropped_as_an_example_nor_a_linked_heading_renamed():
    source = f"# A\n\n## Keys\n\nNever share a key.\n\n## History\n\n{FLUFF}\n"
    model = Careless(rewrite([("1-2", "# A")], spare="3-99"))
    assert "## Keys\n\nNever share a key." in zip_skill(source, model=model, options=Options(linked=["keys"])).text


@pytest.mark.parametrize(
    "ban",
    [
        "Never:\n\n- rebase\n- push to main",
        "## Never\n\n- rebase\n- push to main",
        "> **Warning:** Never push to main.",
        "| Branch | Rule |\n|---|---|\n| dev | Any. |\n| trunk | Never push to main. |",
        "## Never push to main\n\nIt breaks the build.",
    ],
)
def test_a_ban_is_not_dropped_wherever_it_stands(ban):
    source = f"# A\n\n{ban}\n\n## History\n\n{FLUFF}\n"
    rest = [unit.number for unit in Contract(f"# A\n\n{ban}\n").units if "push to main" not in unit.text]
    answer = rewrite([(str(number), f"§{number}") for number in rest], spare="1-99")
    text = zip_skill(source, model=Careless(answer)).text
    assert "push to main" in text
    assert "craft" not in text


@pytest.mark.parametrize(
    "ban", ["## Never\n\n- rebase", "## Things you must never do\n\n- rebase", "| Never |\n|---|\n| rebase |"]
)
def test_a_forbidding_title_may_go_only_if_its_items_take_the_negation(ban):
    def zipped(item):
        model = Careless(rewrite([("1", "# A"), ("3", item)], spare="4-99"))
        return zip_skill(f"# A\n\n{ban}\n\n## History\n\n{FLUFF}\n", model=model).text

    assert zipped("- Never rebase.") == "# A\n\n- Never rebase.\n"
    assert ban in zipped("- Rebase.")


@pytest.mark.parametrize(
    ("ban", "new"),
    [
        (
            "## Never\n\n- rebase\n- push code that doesn't compile",
            "- Never rebase.\n- Push code that doesn't compile.",
        ),
        ("## Never\n\n- rebase\n- force-push", "- Never rebase. Force-push."),
        ("## Never commit secrets\n\nLock keys up. Don't print them.", "Lock keys up; don't print them."),
    ],
)
def test_another_negation_does_not_stand_in_for_a_forbidding_title(ban, new):
    model = Careless(rewrite([("1", "# A"), ("3-4", new)], spare="5-99"))
    assert ban in zip_skill(f"# A\n\n{ban}\n\n## History\n\n{FLUFF}\n", model=model).text


@pytest.mark.parametrize(
    ("passages", "fault"),
    [
        ([("2-3", "Never run the listed commands."), ("5-6", "Use tabs."), ("4", "§4")], (4, 4, "misplaced")),
        ([("2", "## Commands"), ("4", "§4"), ("5-6", "Use tabs.")], (3, 0, "lost")),
        ([("2-3", "Run these:"), ("5-6", "Use tabs."), ("4", "§4")], (3, 2, "changed")),
    ],
)
def test_pinned_text_and_its_lead_in_are_restored_together(passages, fault):
    ban = "Never run these:\n\n<!-- BEGIN a -->\n- `make wipe`\n<!-- END a -->"
    source = f"# A\n\n## Commands\n\n{ban}\n\n## Style\n\nUse tabs.\n\n## History\n\n{FLUFF}\n"
    model = ScriptedModel([rewrite([("1", "# A"), *passages], spare="7-99"), audit(fault), NO_EDITS, audit(fault)])
    text = zip_skill(source, model=model).text
    assert ban in text
    assert text.count("Never run these:") == text.count("make wipe") == 1
    assert "craft" not in text


@pytest.mark.parametrize(("start", "end", "copies"), [("BEGIN a", "END a", 2), ("tersely: pin", "tersely: unpin", 1)])
def test_a_rule_does_not_give_way_to_a_copy_that_another_program_may_remove(start, end, copies):
    rule = "- Never push to main."
    source = f"# A\n\n{rule}\n\n## Git\n\n<!-- {start} -->\n{rule}\n<!-- {end} -->\n\n## History\n\n{FLUFF}\n"
    text = zip_skill(source, model=Careless(rewrite([("1", "# A"), ("2-4", "§4")], spare="5-99"))).text
    assert text.count(rule) == copies
    assert "craft" not in text


SPLIT = f"# A\n\n{FLUFF}\n\n## Rollback\n\nFollow [the plan](plan.md). Never drop a table. Name it $0.\n"
ROLLBACK = {"name": "references/rollback.md", "passages": written([("10-13", "See [plan](plan.md); $0; no drops.")])}


def test_split_moves_rare_text_but_keeps_bans_and_placeholders_loaded():
    pointer = "To roll back, read [this](references/rollback.md)."
    model = Careless(rewrite([("1", "# A"), ("", pointer)], spare="2-9", files=[ROLLBACK]))
    zipped = zip_skill(SPLIT, model=model, options=Options(split=True))
    assert all(kept in zipped.text for kept in (pointer, "Never drop a table.", "$0"))
    assert [(file.name, "(../plan.md)" in file.text) for file in zipped.moved] == [("references/rollback.md", True)]


@pytest.mark.parametrize("name", ["references/rollback.md", "../../etc/x.md", "references/taken.md"])
def test_a_file_that_is_badly_named_or_not_pointed_to_is_not_made(name):
    pointer = [] if "rollback" in name else [("", f"Read {name}.")]
    model = Careless(rewrite([("1", "# A"), *pointer], spare="2-9", files=[ROLLBACK | {"name": name}]))
    zipped = zip_skill(SPLIT, model=model, options=Options(split=True, taken=["references/taken.md"]))
    assert (zipped.moved, "(plan.md)" in zipped.text) == ([], True)


def test_a_named_destination_needs_no_pointer():
    file = {"name": "rules/db.md", "passages": written([("11", "Follow [the plan](plan.md).")])}
    model = Careless(rewrite([("12-13", "Never drop a table. Name it $0.")], spare="2-9", files=[file]))
    zipped = zip_skill(SPLIT, model=model, options=Options(destinations={"rules/db.md": "loaded for *.sql"}))
    assert [(file.name, file.text) for file in zipped.moved] == [("rules/db.md", "Follow [the plan](plan.md).\n")]


def test_a_long_skill_goes_in_parts(monkeypatch):
    monkeypatch.setattr(parts, "PART_TOKENS", 250)
    source = "".join(f"## Part {name}\n\nSign {name}.\n\n{FLUFF}\n\n" for name in "ABC")
    zipped = zip_skill(source, model=Careless(rewrite([("1", "§1"), ("2", "§2")], spare="3-99")))
    assert all(f"## Part {name}\n\nSign {name}." in zipped.text for name in "ABC")
    assert zipped.report.saved > 80


@pytest.mark.parametrize("seed", range(12))
def test_a_unit_that_the_audit_rejects_comes_back_whatever_was_written(seed):
    rng = random.Random(seed)
    source = Path(__file__).with_name("release-skill.md").read_text() + f"\n## History\n\n{FLUFF * 9}\n"
    units = [unit for unit in Contract(source).units if "craft" not in unit.text]
    shapes = ["- zz", "  - zz", "1. zz", "## zz", "zz:", "| zz |\n|---|", "| zz |", "```\nzz", "§3", "<zz>", "> zz"]
    passages = [(str(rng.randint(1, len(units))), rng.choice(shapes)) for _ in range(30)]
    rejected = rng.sample(units[1:], 4)
    faults = [(unit.number, rng.randint(0, 31), rng.choice(["lost", "changed", "misplaced"])) for unit in rejected]
    model = ScriptedModel([rewrite(passages, spare="1-999"), audit(*faults), NO_EDITS, audit(*faults)])
    text = " ".join(zip_skill(source, model=model).text.split())
    assert all(" ".join(cell.split()) in text for unit in rejected for cell in unit.text.lstrip("# ").split("|"))


def test_the_review_puts_doubts_first_in_the_terminal_and_on_the_page(capsys):
    Path("SKILL.md").write_text(SOURCE)
    for answer in rewrite(GOOD, conflicts=[{"units": "13,16", "note": "where to build"}]), audit((15, 5, "unsure")):
        assert main(["skill", "zip", "SKILL.md", "--ask", "ask", "--write"]) == 75
        answers = [Path(str(path).replace("request.md", "answer.json")) for path in Path("ask").glob("*.request.md")]
        next(path for path in answers if not path.exists()).write_text(json.dumps(answer))
    assert main(["skill", "zip", "SKILL.md", "--ask", "ask", "--html", "review.html"]) == 0
    shown = capsys.readouterr()
    assert re.match(r"SKILL.md: doubtful \(1\).*\n +17  Tag the commit.*\n +->  1. Tag it.", shown.out)
    assert "conflict, both kept (where to build)" in shown.err
    assert Path("SKILL.md").read_text() == SOURCE
    page = Path("review.html").read_text()
    assert page.index("Doubtful (1)") < page.index("&lt;b&gt;why") < page.index("Dropped (1)")
    assert "<h1>a&lt;i&gt;</h1>" in review_page({"a<i>": zip_skill(SOURCE).report})
