"""`--zip` takes no rule from teammates, shows them nothing private, and writes into no other repository."""

import subprocess
from pathlib import Path

import pytest
from context.writer import API, RELEASE, RELEASE_STEPS, SOURCE, Mover

from tersely.context import Workspace
from tersely.context.zipping import zip_setup
from tersely.skills.library.writing import write_in_place

BAN = "- Never push to the main branch.\n"
TEAM = BAN + "- Be brief.\n"
NESTING = {"project/CLAUDE.md": SOURCE, "project/opencode.json": "{}"}  # two hosts, so rules go to subfolders


def git(*arguments):
    subprocess.run(["git", *arguments], check=True)


@pytest.fixture
def tracked(make):
    """Write a set-up, and have git track all that it doesn't ignore."""

    def tracked(files):
        workspace = make({"project/api/orders.py": "", "project/.gitignore": "mine.md\n*.local.md\n"} | files)
        git("add", ".")
        return workspace

    return tracked


def zip_in_place(workspace, model=None, host="claude"):
    """Compress the set-up, and return the names of the files that were written."""
    writes = zip_setup(host, Workspace.at(workspace.folder, workspace.env), model).writes
    write_in_place(workspace.folder, writes)
    return [workspace.display_path(write.path) for write in writes]


@pytest.mark.parametrize("private", ["@../../docs/style.md\n", ("../../docs/style.md",)])
def test_a_rule_stays_if_its_other_copy_loads_only_through_an_ignored_file(tracked, private):
    files = {"project/.claude/rules/team.md": TEAM, "project/docs/style.md": BAN}
    assert not zip_in_place(tracked(files | {"project/.claude/rules/mine.md": private}))


def test_a_rule_goes_if_its_other_copy_loads_through_tracked_files(tracked):
    files = {"project/.claude/rules/team.md": TEAM, "project/docs/style.md": BAN}
    assert zip_in_place(tracked(files | {"project/CLAUDE.md": "@docs/style.md\n"})) == [".claude/rules/team.md"]


def test_a_rule_stays_if_its_other_copy_loads_only_through_ignored_settings(tracked):
    workspace = tracked(
        {
            "project/opencode.json": {"instructions": [".opencode/team.md"]},
            "project/.opencode/opencode.json": {"instructions": ["style.md"]},
            "project/.gitignore": ".opencode/opencode.json\n",
            "project/.opencode/team.md": TEAM,
            "project/style.md": BAN,
        }
    )
    assert not zip_in_place(workspace, host="opencode")


@pytest.mark.parametrize("importer", ["project/CLAUDE.local.md", "home/.claude/rules/a.md"])
def test_a_tracked_file_never_gives_way_to_the_users_whoever_imports_it(tracked, importer):
    files = {"home/.claude/CLAUDE.md": BAN, "project/.claude/team.md": TEAM}
    assert not zip_in_place(tracked(files | {importer: "@$TOP/project/.claude/team.md\n"}))


@pytest.mark.parametrize(("folder", "is_rewritten"), [("work/team", False), (".claude/team", True)])
def test_a_users_import_is_rewritten_only_in_their_host_folder(tracked, folder, is_rewritten):
    workspace = tracked({"home/.claude/CLAUDE.md": f"@~/{folder}/AGENTS.md\n", f"home/{folder}/AGENTS.md": SOURCE})
    assert (f"~/{folder}/AGENTS.md" in zip_in_place(workspace, Mover([RELEASE]))) == is_rewritten


def test_an_ignored_rules_index_stays_out_of_tracked_files(tracked):
    files = {"project/CLAUDE.md": TEAM, "project/.gitignore": ".claude/\n", "project/.claude/rules/mine.md": SOURCE}
    assert zip_in_place(tracked(files), Mover([API])) == [".claude/rules/api.md", ".claude/rules/mine.md"]


def test_ignored_and_shared_descriptions_never_share_a_prompt(tracked):
    padding = "A powerful, thorough and very careful helper that you will enjoy. " * 12
    files = {
        f"project/.claude/agents/{name}.md": f"---\nname: {name}\ndescription: Use for {topic}. {padding}\n---\nx\n"
        for name, topic in {"ours": "Postgres", "mine": "Acme"}.items()
    }
    model = Mover()
    zip_in_place(tracked(files), model)
    assert sorted(("Acme" in prompt, "Postgres" in prompt) for prompt in model.prompts) == [(0, 1), (1, 0)]


def test_no_rule_moves_into_gits_own_folder(tracked):
    workspace = tracked(NESTING | {"project/CLAUDE.md": SOURCE.replace("## API", "## Git")})
    zip_in_place(workspace, Mover([API | {"paths": [".git/**"]}]))
    assert "Reply29" in Path("CLAUDE.md").read_text()


def test_no_rule_moves_into_a_nested_repository(tracked):
    workspace = tracked(NESTING)
    git("init", "-q", "api")
    assert "api/CLAUDE.md" not in zip_in_place(workspace, Mover([API]))


def test_no_rule_moves_into_a_submodule_that_is_not_checked_out(tracked):
    workspace = tracked(NESTING)
    git("rm", "-rq", "--cached", "api")
    git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},api")
    assert "api/CLAUDE.md" not in zip_in_place(workspace, Mover([API]))


@pytest.mark.parametrize("name", ["null", "404"])
def test_a_skills_name_is_quoted_so_that_yaml_reads_it_as_text(tracked, name):
    workspace = tracked({"project/CLAUDE.md": SOURCE.replace("## Release", f"## {name}")})
    zip_in_place(workspace, Mover([RELEASE | {"name": name}]))
    assert f'name: "{name}"' in Path(f".claude/skills/{name}/SKILL.md").read_text()


def test_a_second_run_extends_the_first_index(tracked):
    workspace = tracked({"project/CLAUDE.md": SOURCE, "project/ci/run.sh": ""})
    zip_in_place(workspace, Mover([API]))
    zip_in_place(workspace, Mover([RELEASE | {"paths": ["ci/**"]}]))
    text = Path("CLAUDE.md").read_text()
    for part in ("# On demand", "Unless already loaded", "When updating", "rules/api.md", "rules/release.md"):
        assert text.count(part) == 1


@pytest.mark.parametrize(
    "files",
    [
        {"project/api/AGENTS.md": TEAM, "project/CLAUDE.md": BAN + "\n@api/AGENTS.md\n"},
        {"project/.cursor/rules/a.mdc": TEAM, "project/CLAUDE.md": BAN + "\n@.cursor/rules/a.mdc\n"},
        {"project/.claude/skills/a/SKILL.md": TEAM, "project/CLAUDE.md": BAN + "\n@.claude/skills/a/SKILL.md\n"},
        {"project/HELP.md": TEAM, "project/CLAUDE.md": BAN, "project/.claude/rules/a.md": ("../../HELP.md",)},
    ],
    ids=["subfolder", "other tool", "skill", "link"],
)
def test_a_file_that_is_also_read_by_itself_keeps_its_rules(tracked, files):
    assert not zip_in_place(tracked(files))


def test_a_subfolders_link_takes_no_rule_from_the_root(tracked):
    workspace = tracked({"project/AGENTS.md": SOURCE, "project/api/CLAUDE.md": ("../AGENTS.md",)})
    assert not zip_in_place(Workspace.at("api", workspace.env), Mover([RELEASE]))


def test_a_file_with_a_hard_link_keeps_its_rules(tracked):
    workspace = tracked({"project/CLAUDE.md": SOURCE})
    Path("AGENTS.md").hardlink_to("CLAUDE.md")
    zip_in_place(workspace, Mover())
    assert Path("AGENTS.md").read_text() == SOURCE


def test_a_submodules_rules_stay_in_it(tracked):
    workspace = tracked({"project/CLAUDE.md": BAN, "project/.claude/rules/company/a.md": TEAM})
    git("init", "-q", ".claude/rules/company")
    assert not zip_in_place(workspace)


def test_a_rule_stays_for_a_host_that_loads_its_file_only_in_a_fresh_clone(tracked):
    files = {"project/CLAUDE.md": TEAM, "project/.claude/rules/a.md": BAN, "project/AGENTS.md": "Mine.\n"}
    assert not zip_in_place(tracked(files | {"project/.gitignore": "AGENTS.md\n"}))


def test_a_rule_stays_if_its_other_copy_loads_only_through_the_users_settings(tracked):
    files = {"project/GEMINI.md": TEAM, "project/NOTES.md": BAN}
    settings = {"home/.gemini/settings.json": {"context": {"fileName": ["NOTES.md"]}}}
    assert not zip_in_place(tracked(files | settings), host="gemini")


NOTES = f"Never name the client Acme.\n\n## Steps\n\n{RELEASE_STEPS}"
NOTES_USE = {"file": "mine.md", "description": "Use when releasing."}


def test_nothing_moves_while_git_cannot_say_what_is_ignored(tracked):
    workspace = tracked({"project/CLAUDE.md": "Be brief. @mine.md\n", "project/mine.md": NOTES})
    without_git = Workspace.at(workspace.folder, {**workspace.env, "PATH": str(workspace.folder)})
    assert not zip_in_place(without_git, Mover([], documents=[NOTES_USE]))


def test_an_untracked_files_text_stays_out_of_tracked_files(tracked):
    workspace = tracked({"project/CLAUDE.md": "Be brief. @mine.md\n", "project/.gitignore": ""})
    Path("mine.md").write_text(NOTES)
    assert not zip_in_place(workspace, Mover([], documents=[NOTES_USE]))


@pytest.mark.parametrize(
    "files",
    [
        {"home/.claude/CLAUDE.md": SOURCE, "home/team/a": "", "home/.claude/skills": ("../team",)},
        {"home/team/a.md": SOURCE, "home/.claude/rules/a.md": ("../../team/a.md",)},
        {"home/team/a.md": TEAM, "home/.claude/rules/a.md": ("../../team/a.md",), "home/.claude/CLAUDE.md": BAN},
    ],
)
def test_no_text_passes_between_the_users_files_and_a_repository_that_they_link_to(tracked, files):
    workspace = tracked(files)
    git("init", "-q", workspace.home / "team")
    assert not zip_in_place(workspace, Mover([RELEASE]))
