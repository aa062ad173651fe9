"""`--zip` must not change what hosts load, or who sees it, except as planned."""

import re
import subprocess
from pathlib import Path

import pytest
from context.writer import API, API_RULES, RELEASE_STEPS, SOURCE, Mover

from tersely.context import read_setup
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
