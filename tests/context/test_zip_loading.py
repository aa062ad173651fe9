"""`--zip` must not change what hosts load, or who sees it, except as planned."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from context.writer import API, API_RULES, RELEASE, RELEASE_STEPS, SOURCE, Mover

from tersely.context import Workspace, read_setup
from tersely.context.zipping import zip_setup
from tersely.skills import zip_skill
from tersely.skills.library.writing import write_in_place


@pytest.fixture
def sent_after_zip(make):
    """Compress a set-up, write the result, and return all that every call then carries."""

    def sent_after_zip(files, model):
        workspace = make({"project/api/orders.py": ""} | files)
        subprocess.run(["git", "add", "."], check=True)
        write_in_place(workspace.folder, zip_setup("claude", workspace, model).writes)
        return "".join(item.sent_text for item in read_setup("claude", workspace).items)

    return sent_after_zip


def test_ignored_and_shared_files_are_planned_apart(sent_after_zip):
    private = "Staging is at acme-private.\n\n" + API_RULES.replace("Reply", "Mine")
    files = {"project/CLAUDE.md": SOURCE, "project/.gitignore": "mine.md\n", "project/.claude/rules/mine.md": private}
    model = Mover([])
    sent_after_zip(files, model)
    plans = [prompt for prompt in model.prompts if "=== FOLDERS ===" in prompt and "File: " in prompt]
    assert sorted(("acme-private" in plan, "Reply29" in plan) for plan in plans) == [(False, True), (True, False)]


@pytest.mark.parametrize(
    ("name", "ban"),
    [
        ("guide.txt", "Never print a key."),
        ("guide.rst", "You must\nnot print a key."),
        ("guide.md", "```text\nNever print a key.\n```"),
    ],
)
def test_a_documents_ban_stays_loaded_in_any_format(sent_after_zip, name, ban):
    files = {"project/CLAUDE.md": f"Be brief. Steps: @{name}\n", f"project/{name}": f"{ban}\n\n{RELEASE_STEPS}"}
    assert ban in sent_after_zip(files, Mover([], documents=[{"file": name, "description": "Use when releasing."}]))


def test_two_files_cannot_each_switch_off_their_import_of_one_file(sent_after_zip):
    files = {
        "project/CLAUDE.md": f"Follow @safety.md always.\n\n{SOURCE}",
        "project/.claude/rules/a.md": "Also @../../safety.md applies.\n\n" + SOURCE.replace("Reply", "Other"),
        "project/safety.md": "Never log tokens.\n",
    }
    assert "Never log tokens." in sent_after_zip(files, Mover(change=lambda text: re.sub(r"(@\S+)", r"(\1)", text)))


@pytest.mark.parametrize("files", [{"project/.env": "PRIVATE=dummy\n"}, {}])
@pytest.mark.parametrize("neighbour", ["- Never commit secrets.", "See [the guide](guide.md)."])
def test_a_mention_never_becomes_an_import(sent_after_zip, files, neighbour):
    source = SOURCE.replace(neighbour, f"{neighbour}\n\nSettings are in `.env`.")
    model = Mover([API], change=lambda text: text.replace("`.env`.", "@.env"))
    assert "PRIVATE" not in sent_after_zip(files | {"project/CLAUDE.md": source}, model)
    assert not any("@.env" in path.read_text() for path in Path().rglob("*.md"))


class FrontMatterWriter(Mover):
    """Shortens the rules, and puts these passages before them."""

    def __init__(self, *first_passages):
        super().__init__([], change=lambda text: re.sub(" the envelope| of version| its", "", text))
        self.first_passages = [{"units": "", "text": text} for text in first_passages]

    def _rewrite(self, prompt):
        answer = super()._rewrite(prompt)
        return answer | {"passages": self.first_passages + answer["passages"]}


PATHS = "---\npaths: api/**\n---"


@pytest.mark.parametrize("passages", [[PATHS], [PATHS, PATHS], PATHS.split("\n")])
def test_a_model_cannot_add_front_matter(sent_after_zip, passages):
    assert "Never commit" in sent_after_zip({"project/.claude/rules/a.md": SOURCE}, FrontMatterWriter(*passages))
    assert not zip_skill(SOURCE, model=FrontMatterWriter(*passages)).text.startswith("---")


def test_a_shared_import_stays_though_a_local_file_has_it_too(sent_after_zip):
    files = {
        "project/CLAUDE.md": f"Follow @safety.md always.\n\n{SOURCE}",
        "project/CLAUDE.local.md": "@safety.md\n",
        "project/safety.md": "Never log tokens.\n",
    }
    sent_after_zip(files, Mover(change=lambda text: text.replace("@safety.md", "(@safety.md)")))
    assert "Follow @safety.md always." in Path("CLAUDE.md").read_text()


@pytest.mark.parametrize("name", ["~/.claude/my-shop.md", "notes.local.md"])
def test_an_import_stays_though_only_teammates_have_its_file(sent_after_zip, name):
    source = f"Follow @{name} always.\n\n{SOURCE}"
    model = Mover(change=lambda text: text.replace(f"@{name}", f"(@{name})"))
    assert f"Follow @{name} always." in sent_after_zip({"project/CLAUDE.md": source}, model)


@pytest.mark.parametrize(
    ("files", "model"),
    [
        ({"project/.claude/settings.json": {"skillListingBudgetFraction": 0.001}}, Mover([RELEASE])),
        ({"project/.claude/settings.json": {"claudeMdExcludes": ["**/.claude/rules/**"]}}, Mover([API])),
        ({"project/.claude/settings.json": {"skillOverrides": {"release": "off"}}}, Mover([RELEASE])),
    ],
    ids=["full list of skills", "excluded rules", "skill switched off"],
)
def test_text_stays_if_the_host_would_not_offer_its_new_file(sent_after_zip, files, model):
    sent = sent_after_zip(files | {"project/CLAUDE.md": SOURCE}, model)
    assert "Reply29" in sent
    assert "stage29" in sent


def test_the_users_index_holds_in_every_project_when_made_in_the_home_folder(make):
    workspace = make({"home/.codex/AGENTS.md": SOURCE})
    write_in_place(workspace.home, zip_setup("codex", Workspace.at(workspace.home, workspace.env), Mover()).writes)
    assert "`~/.agents/skills/release/SKILL.md`" in (workspace.home / ".codex/AGENTS.md").read_text()


@pytest.mark.parametrize(
    ("rule", "goes"),
    [
        ("Never push to the main branch.", True),
        ("Always follow [the guide](guide.md).", False),
        ("Never edit the files in `src/generated`.", False),
        ("Never add a new dependency to this package.", False),
    ],
)
def test_a_repeat_stays_if_it_means_something_else_in_its_folder(make, rule, goes):
    workspace = make({"project/CLAUDE.md": f"- {rule}\n", "project/api/CLAUDE.md": f"- Be brief.\n- {rule}\n"})
    subprocess.run(["git", "add", "."], check=True)
    assert bool(zip_setup("claude", Workspace.at("api", workspace.env)).writes) == goes


@pytest.mark.parametrize(
    ("general", "rule"),
    [
        ("- Be kind.\n\n# On Windows\n\n", "- Never use symbolic links.\n"),
        ("", "- Always follow [the guide](guide.md).\n"),
        ("", "- Always follow @guide.md in full.\n"),
    ],
)
def test_the_same_words_are_no_repeat_under_a_later_title_or_with_another_target(sent_after_zip, general, rule):
    files = {"project/CLAUDE.md": general + rule, "project/.claude/rules/a.md": f"- Be brief.\n{rule}"}
    assert sent_after_zip(files, None).count(rule.strip()) == 2


def test_a_subfolders_index_also_serves_a_host_that_starts_above_it(make):
    workspace = make({"project/api/CLAUDE.md": SOURCE})
    write_in_place("api", zip_setup("claude", Workspace.at("api", workspace.env), Mover([RELEASE])).writes)
    visible_text = Path("api/CLAUDE.md").read_text().partition("<!--")[0]
    assert "- `.claude/skills/release/SKILL.md` in `api/`: Use when releasing" in visible_text


def test_a_parent_folders_rule_stays_for_the_hosts_that_load_it_only_there(make):
    rule = "- Never push to the main branch.\n"
    files = {"project/CLAUDE.md": f"- Be brief.\n{rule}", "project/.claude/rules/a.md": rule}
    workspace = make(files | {"project/api/AGENTS.md": "Be kind.", "project/AGENTS.override.md": "Be quick."})
    subprocess.run(["git", "add", "."], check=True)
    assert not zip_setup("claude", Workspace.at("api", workspace.env)).writes


@pytest.mark.parametrize("link", [".claude", ".claude/skills"])
def test_the_users_text_moves_to_a_skill_behind_a_link(make, link):
    files = {f"home/{link}": ("../" * link.count("/") + "dotfiles",), "home/.claude/CLAUDE.md": SOURCE}
    workspace = make({"home/dotfiles/notes": ""} | files)
    write_in_place(workspace.folder, zip_setup("claude", workspace, Mover([RELEASE])).writes)
    assert "stage29" in (workspace.home / ".claude/skills/release/SKILL.md").read_text()


@pytest.mark.parametrize("ending", ["<!-- to do", "```sh\nmake"])
def test_text_stays_if_an_open_block_would_swallow_the_index(sent_after_zip, ending):
    assert "Reply29" in sent_after_zip({"project/CLAUDE.md": f"{SOURCE}\n## End\n\n{ending}\n"}, Mover([API]))


@pytest.mark.parametrize(
    ("importer", "copies"),
    [
        ("# Shop\n\n@more.md\n", 1),
        ("## Rules\n\nSee @AGENTS.md for the rules.\n", 1),
        ("## On Windows\n\n@more.md\n", 2),
        ("On Windows:\n- @more.md\n", 2),
        ("Follow @more.md in forks.\n", 2),
        ("Follow @forks.md in forks.\n", 2),
    ],
)
def test_a_rule_never_gives_way_to_a_file_that_is_imported_for_one_case(sent_after_zip, importer, copies):
    rule = "- Never use symbolic links.\n"
    files = {"CLAUDE.md": importer, "forks.md": "@more.md", "more.md": rule, "AGENTS.md": rule}
    files[".claude/rules/a.md"] = f"- Be brief.\n{rule}"
    sent = sent_after_zip({f"project/{name}": text for name, text in files.items()}, None)
    assert sent.count(rule.strip()) == copies


def test_a_document_whose_ban_names_someone_does_not_hold_up_its_importer(sent_after_zip):
    guide = f"Never release without asking @maria.\n\n## Steps\n\n{RELEASE_STEPS}"
    model = Mover([API], documents=[{"file": "guide.md", "description": "Use when releasing."}])
    sent = sent_after_zip({"project/CLAUDE.md": f"@guide.md\n\n{SOURCE}", "project/guide.md": guide}, model)
    assert "@maria" in sent
    assert "Reply29" not in sent


@pytest.mark.parametrize(
    "text", ["Get the tag with `awk '{print $1}'`.", "The log ends in !`date`.", "```sh\necho $ARGUMENTS\n```"]
)
def test_text_that_a_host_would_expand_stays_out_of_skills(sent_after_zip, text):
    tags = RELEASE | {"name": "tags"}
    sent = sent_after_zip({"project/CLAUDE.md": f"{SOURCE}\n## Tags\n\n{text}\n"}, Mover([RELEASE, tags]))
    assert text in sent
    assert "stage29" not in sent


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_text_stays_if_its_index_could_not_name_the_folder(make):
    workspace = make({"project/caf\udce9/CLAUDE.md": SOURCE})
    assert not zip_setup("claude", Workspace.at("caf\udce9", workspace.env), Mover([RELEASE])).writes
