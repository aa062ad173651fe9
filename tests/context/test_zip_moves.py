"""`--zip` with a model: what moves must be loaded whenever it applies, and what goes must be stated elsewhere."""

import random
import re
import subprocess
from pathlib import Path

import pytest
from context.writer import API, API_RULES, RELEASE, RELEASE_STEPS, SOURCE, Mover

from tersely.cli import main
from tersely.context import read_setup
from tersely.context.zipping import zip_setup
from tersely.skills.library.writing import write_in_place

CODE = {"project/api/orders.py": "", "project/jobs/nightly.py": "", "project/db/a.sql": ""}
RULE = Path(".claude/rules/api.md")
BAN = "Never return a raw row."
WITH_BAN = SOURCE.replace("See [the guide](guide.md).", f"- {BAN}")


@pytest.fixture
def always_loaded(make):
    """Compress a set-up with a model, write the result, and return all that every call then carries."""

    def always_loaded(files, model):
        workspace = make(CODE | files)
        subprocess.run(["git", "add", "."], check=True)
        write_in_place(workspace.folder, zip_setup("claude", workspace, model).writes)
        return "".join(item.sent_text for item in read_setup("claude", workspace).items)

    return always_loaded


def test_an_index_line_sends_the_agent_to_a_rule_before_it_creates_a_file(always_loaded):
    sent = always_loaded({"project/CLAUDE.md": SOURCE}, Mover())
    assert "before you plan, create, edit or run what it covers:\n- `.claude/rules/api.md`: API code\n" in sent
    assert "Reply29" not in sent


@pytest.mark.parametrize(
    "verdict",
    [
        {"covered": ""},
        {"place": "another"},
        {"gaps": [{"units": "34", "missed": "a job that answers a request"}]},
        {"add_paths": ["../**"]},
    ],
)
def test_a_unit_whose_trigger_is_not_approved_stays_always_loaded(always_loaded, verdict):
    assert "`Reply29`" in always_loaded({"project/CLAUDE.md": SOURCE}, Mover([API], verdict=verdict))


def test_a_repair_may_bring_a_refused_unit_back_in_its_short_wording(always_loaded):
    short = {"units": "34", "text": "- API v29 handlers return `Reply29`."}
    moved_passage = 64  # after the main file's 32 passages, a heading, a link and 29 rules
    edits = [
        {"action": "replace", "passage": moved_passage, "passages": []},
        {"action": "append", "passage": 0, "passages": [short]},
    ]
    model = Mover([API], verdict={"gaps": [{"units": "34", "missed": "jobs"}]}, Repaired={"edits": edits})
    sent = always_loaded({"project/CLAUDE.md": SOURCE}, model)
    assert sent.count("Reply29") == sent.count(short["text"]) == 1
    assert "Reply29" not in RULE.read_text()


def test_text_that_is_restored_under_an_approved_trigger_stays_moved(always_loaded):
    class Merging(Mover):
        def _rewrite(self, prompt):
            answer = super()._rewrite(prompt)
            heading, _, *rules = answer["files"][0]["passages"]
            answer["files"][0]["passages"] = [{"units": heading["units"] + ",4", "text": "- See `nowhere`."}, *rules]
            return answer

    assert "Reply29" not in always_loaded({"project/CLAUDE.md": SOURCE}, Merging([API]))
    assert "**API:** See [the guide]" in RULE.read_text()


def test_the_audit_may_widen_a_trigger(always_loaded):
    wider = {"add_paths": ["jobs/**"], "add_occasion": "jobs @that <answer>"}
    sent = always_loaded({"project/CLAUDE.md": SOURCE}, Mover([API], verdict=wider))
    assert RULE.read_text().startswith('---\npaths: ["api/**", "jobs/**"]\n')
    assert ": API code; jobs that answer\n" in sent


@pytest.mark.parametrize(
    ("name", "glob"), [("jobs/", "jobs/**"), ("jobs/nightly.py", "jobs/nightly.py"), ("*.sql", "**/*.sql")]
)
def test_a_rule_is_loaded_for_the_files_that_it_names(always_loaded, name, glob):
    source = SOURCE.replace("See [the guide](guide.md).", f"Log requests in `{name}`, `api/orders.py` and `a/b`.")
    always_loaded({"project/CLAUDE.md": source}, Mover([API]))
    assert RULE.read_text().startswith(f'---\npaths: ["api/**", "{glob}"]\n')


def test_a_rule_that_names_other_files_does_not_move_to_one_folder(always_loaded):
    source = SOURCE.replace("See [the guide](guide.md).", "- Log requests in `jobs/` too.")
    sent = always_loaded({"project/CLAUDE.md": source, "project/opencode.json": "{}"}, Mover([API]))
    assert "Log requests in `jobs/` too." in sent
    assert "Reply29" in Path("api/CLAUDE.md").read_text()


@pytest.mark.parametrize(
    ("files", "topic", "moves"),
    [
        ({"project/CLAUDE.md": WITH_BAN}, API, True),
        ({"project/CLAUDE.md": WITH_BAN}, API | {"paths": []}, False),
        ({"project/CLAUDE.md": WITH_BAN, "project/opencode.json": "{}"}, API, False),
        ({"project/AGENTS.md": WITH_BAN}, API, False),
        ({"project/CLAUDE.md": "@AGENTS.md\n", "project/AGENTS.md": WITH_BAN}, API, False),
    ],
)
def test_a_ban_moves_only_to_a_rule_that_the_host_loads_by_path(always_loaded, files, topic, moves):
    sent = always_loaded(files, Mover([topic]))
    assert "Reply29" not in sent
    assert (BAN in sent) != moves
    assert not moves or BAN in RULE.read_text()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_a_refused_unit_is_always_loaded_whatever_else_goes_wrong(always_loaded, seed):
    rng = random.Random(seed)
    refused = rng.sample(range(5, 35), 3)  # the rule on version N is unit N + 5
    kinds = ["lost", "changed", "misplaced", "invented"]
    faults = [
        {"unit": rng.randint(0, 64), "passage": rng.randint(0, 64), "kind": kind, "note": "wrong"} for kind in kinds
    ]
    edits = [{"action": "replace", "passage": rng.randint(0, 64), "passages": []} for _ in range(4)]
    gaps = [{"units": str(unit), "missed": "jobs"} for unit in refused]
    model = Mover(verdict={"gaps": gaps}, Audited={"faults": faults}, Repaired={"edits": edits})
    sent = always_loaded({"project/CLAUDE.md": SOURCE}, model)
    assert all(f"`Reply{unit - 5}`" in sent for unit in refused)
    written = "".join(path.read_text() for path in Path().rglob("*.md"))
    assert all(line.partition(" ")[2] in written for line in (API_RULES + RELEASE_STEPS).splitlines())


def test_a_ban_needs_an_approval_of_its_own(always_loaded):
    assert BAN in always_loaded({"project/CLAUDE.md": WITH_BAN}, Mover(verdict={"safe_bans": ""}))


def test_files_that_come_together_share_one_index_and_an_emptied_one_costs_nothing(always_loaded):
    files = {"project/CLAUDE.md": SOURCE, "project/.claude/rules/more.md": "# API\n\n" + API_RULES.replace("Rep", "Ap")}
    sent = always_loaded(files, Mover())
    assert sent.count("rules/api.md") == 1
    assert "more.md" not in sent
    assert Path(".claude/rules/more.md").read_text() == "<!-- These rules are now in .claude/rules/api.md. -->\n"
    assert all(name in RULE.read_text() for name in ("Reply29", "Aply29"))


@pytest.mark.parametrize(
    ("holder", "rule", "goes"),
    [
        ("project/CLAUDE.md", "Each commit must be signed with `gpg`.", True),
        ("project/CLAUDE.md", "Each commit must be signed.", False),
        ("project/CLAUDE.md", "<!-- BEGIN a -->\nEach commit must be signed with `gpg`.\n<!-- END a -->", False),
        ("project/CLAUDE.md", "Never sign commits with `gpg`.", False),
        ("home/.claude/CLAUDE.md", "Each commit must be signed with `gpg`.", False),
    ],
)
def test_a_rule_in_other_words_goes_if_a_file_always_beside_it_states_it_all(always_loaded, holder, rule, goes):
    own = "Sign commits with `gpg`."
    repeats = {"repeats": [{"units": "1", "blocks": "1"}]}
    model = Mover([API], change=lambda text: text.replace(own, ""), RewrittenInCompany=repeats)
    sent = always_loaded({holder: rule, "project/.claude/rules/a.md": f"{own}\n\n{SOURCE}"}, model)
    assert re.sub("<!--.*-->", "", rule).strip() in sent
    assert (own in sent) != goes


GUIDE = (
    f"# Guide\n\n## Keys\n\nNever print a key. Test keys are exempt; see [why](why.md).\n\n## Steps\n\n{RELEASE_STEPS}"
)
IMPORTING = {"project/CLAUDE.md": "Be brief. Steps: @docs/guide.md\n", "project/docs/guide.md": GUIDE}
GUIDE_USE = {"file": "docs/guide.md", "description": "Use when releasing."}


def test_an_imported_document_is_read_on_demand_but_its_bans_stay_loaded(always_loaded):
    sent = always_loaded(IMPORTING, Mover([], documents=[GUIDE_USE], verdict={"covered": "1-33"}))
    assert "- `docs/guide.md`: Use when releasing." in sent
    assert "**Keys:** Never print a key. Test keys are exempt; see [why](docs/why.md)." in sent
    assert ("stage28" in sent, "stage29" in sent) == (False, True)
    assert Path("docs/guide.md").read_text() == GUIDE


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "verdict"),
    [
        ({}, {"covered": "1-9"}),
        ({"project/.gitignore": "docs/"}, {}),
        ({"project/docs/guide.md": GUIDE + "\n@more.md\n", "project/docs/more.md": "Be kind."}, {}),
        ({"project/CLAUDE.local.md": "@docs/guide.md\n"}, {}),
    ],
)
def test_an_import_stays_if_ending_it_would_lose_or_leak_something(always_loaded, files, verdict):
    always_loaded(IMPORTING | files, Mover([], documents=[GUIDE_USE], verdict=verdict))
    assert Path("CLAUDE.md").read_text() == IMPORTING["project/CLAUDE.md"]


def test_a_file_of_imports_alone_becomes_an_index(always_loaded):
    files = {"project/CLAUDE.md": "@package.json\n", "project/package.json": str(list(range(200)))}
    sent = always_loaded(files, Mover([], documents=[{"file": "package.json", "description": "Use for scripts."}]))
    assert sent.endswith("- `package.json`: Use for scripts.\n\n")


PRAISE = "A powerful, thorough and very careful helper that you will enjoy. " * 12
AGENT = f"---\nname: sql\ndescription: Use it when: a query in `db/` is slow. {PRAISE}\ntools: Read\n---\nTune it.\n"
SHORT = "Use when: a `db/` query is slow."


@pytest.mark.parametrize(
    ("text", "audit", "is_taken"),
    [
        (SHORT, {}, True),
        (SHORT, {"same": ""}, False),
        (SHORT, {"faults": [{"number": 1, "text": "narrower"}]}, False),
        ("Use when a query is slow.", {}, False),
    ],
)
def test_a_description_is_shortened_only_with_the_audits_approval(always_loaded, text, audit, is_taken):
    saved = AGENT.replace("\n", "\r\n")
    model = Mover(Descriptions={"descriptions": [{"number": 1, "text": text}]}, DescriptionsAudited=audit)
    sent = always_loaded({"project/.claude/agents/sql.md": saved}, model)
    assert (sent == f"- sql: {SHORT} (Tools: Read)\n") == is_taken
    assert not is_taken or main(["skill", "undo", "."]) == 0
    assert Path(".claude/agents/sql.md").read_bytes() == saved.encode()


@pytest.mark.parametrize(
    ("topics", "places"),
    [([API], "those files"), ([RELEASE], "the skill release"), ([API, RELEASE], "those files and the skill release")],
)
def test_an_update_to_the_instructions_reaches_the_text_that_has_moved(always_loaded, topics, places):
    sent = always_loaded({"project/CLAUDE.md": SOURCE}, Mover(topics))
    assert f"When updating these instructions, include {places}.\n" in sent
