"""Folders of skills: references, links, copies, undo and `--split`."""

import json
import os
import re
from pathlib import Path

import pytest

from tersely import update_skill
from tersely.skills.library.folder import zip_folder
from tersely.skills.library.writing import undo_writes, write_copy, write_in_place
from tersely.support.errors import SkillError
from tersely.support.workers import Workers

RULE = "- Never send a message without a subject.\n"
FRONT = "---\nname: mail\ndescription: Send mail.\n---\n"
SKILL = f"{FRONT}# Mail\n\nSee [replies](references/reply.md).\n\n## Rules\n\n{RULE}"
REPLY = f"# Replies\n\n- Quote the sender.\n{RULE}"
WORDY = "- Sign it in order to prove it.\n"
LONG = "".join(f"send --to user{n} --subject 'Report {n}'\n" for n in range(30))


def tree(files, root="mail"):
    for name, text in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(errors="surrogateescape"))
    return Path(root)


def contents(root):
    files = [path for path in root.rglob("*") if path.is_file()]
    return {path.relative_to(root).as_posix(): path.read_bytes().decode(errors="surrogateescape") for path in files}


def zipped(files, **options):
    root = tree(files)
    write_in_place(zip_folder(root, **options))
    return contents(root)


def test_a_reference_loses_what_the_skill_says_and_other_files_stay():
    others = {"README.md": WORDY, "templates/a.md": WORDY, "notes.md": WORDY, "logo.png": "\udc89PNG", "in.md": WORDY}
    others["run.py"] = "open('in.md')"
    skill = SKILL + "\nCopy `templates/a.md` or `in.md`.\n"
    result = zipped({"SKILL.md": skill, "references/reply.md": REPLY.replace("\n", "\r\n"), **others})
    assert result == {"SKILL.md": skill, "references/reply.md": "# Replies\r\n\r\n- Quote the sender.\r\n", **others}


@pytest.mark.parametrize(
    "changes",
    [
        {"references/reply.md": "---\nname: reply\n---\n" + REPLY},
        {"AGENTS.md": "Read [this](references/reply.md).\n"},
        {"other/SKILL.md": "Read `../references/reply.md`.\n"},
        {"SKILL.md": SKILL.replace("See [", "Give a subagent [")},
        {"SKILL.md": SKILL.replace("## Rules", "## Forwarding")},
        {"SKILL.md": SKILL.replace(RULE, "On Fridays:\n" + RULE)},
        {"SKILL.md": SKILL + "\nReplies are exempt.\n"},
        {"references/reply.md": REPLY.replace(RULE, "## Safety\n" + RULE)},
        {"references/reply.md": "<!-- DO NOT EDIT -->\n" + REPLY},
        {"SKILL.md": SKILL.replace(RULE, "Production is different.\n\n" + RULE)},
        {"SKILL.md": SKILL.replace("## Rules", "The rules below are for production.\n\n## Rules")},
        {"references/reply.md": REPLY.replace("# Replies", "# Replies\n## Bad advice")},
    ],
)
def test_nothing_goes_from_a_file_read_alone_or_where_the_skills_copy_does_not_hold(changes):
    assert RULE in zipped({"SKILL.md": SKILL, "references/reply.md": REPLY} | changes)["references/reply.md"]


def test_a_heading_that_another_file_links_to_stays():
    reply = "# Replies\n\n## Tone\n\n- Use names.\n\n## Tone\n\n- Avoid jokes.\n"
    assert zipped({"SKILL.md": SKILL, "references/reply.md": reply})["references/reply.md"] != reply
    linking = SKILL.replace("reply.md", "reply.md#tone-1")
    assert zipped({"SKILL.md": linking, "references/reply.md": reply})["references/reply.md"] == reply


def test_a_library_is_copied_whole_by_several_processes(cli):
    files = {"a/SKILL.md": SKILL, "a/references/reply.md": REPLY, "b/SKILL.md": WORDY, "c/SKILL.md": "\udcff", "x": "x"}
    root = tree(files, "skills")
    (root / "x").chmod(0o755)
    (root / "CLAUDE.md").symlink_to("b/SKILL.md")
    before = contents(root)
    done = cli("skill", "zip", root, "-o", "out", "--jobs", 2, "--json")
    short = "- Sign it to prove it.\n"
    changed = {"a/references/reply.md": REPLY.replace(RULE, ""), "b/SKILL.md": short, "CLAUDE.md": short}
    assert (contents(Path("out")), contents(root)) == (before | changed, before)
    assert (Path("out/CLAUDE.md").is_symlink(), os.access("out/x", os.X_OK)) == (True, True)
    assert "not UTF-8" in done.stderr
    report = json.loads(done.stdout)
    assert report["always_loaded"]["after"] < report["total"]["after"] < report["total"]["before"]


@pytest.mark.parametrize("target", ["mail/out", "full"])
def test_a_copy_overwrites_nothing(target):
    tree({"keep.md": "x"}, "full")
    with pytest.raises(SkillError, match=r"inside|exists"):
        write_copy(zip_folder(tree({"SKILL.md": WORDY})), target)


def test_a_file_with_a_secret_is_not_sent_to_a_cluster():
    class Cluster(Workers):
        def map(self, function, items):
            sent.extend(items)
            return super().map(function, items)

    sent = []
    secret = WORDY + "- Use the token `ghp_" + "a1B2c3D4e" * 4 + "`.\n"
    result = zipped({"a/SKILL.md": secret, "b/SKILL.md": WORDY}, workers=Cluster(remote=True))
    assert (sent, result["a/SKILL.md"]) == ([WORDY], secret.replace("in order ", ""))


def test_split_moves_examples_and_rare_cases_and_undo_takes_them_back():
    rare = f"Follow [the guide](references/reply.md) and [the rules](#rules).\n\n```sh\n{LONG}[a](b)\n```\n"
    skill = f"{SKILL}\n## If the server is down\n\n{rare}\n## Sending\n\nExample:\n```sh\n{LONG}```\nBe quick.\n"
    files = {"SKILL.md": skill, "references/reply.md": "# Replies\n", "references/sending-example.md": "mine"}
    folder = zip_folder(root := tree(files), split=True)
    write_in_place(folder)
    result = contents(root)
    assert result["SKILL.md"] == (
        f"{SKILL}\n## If the server is down\n\n"
        "If the server is down, read [if-the-server-is-down.md](references/if-the-server-is-down.md).\n\n"
        "## Sending\n\nExample:\n\n"
        "When you need this example, read [sending-example-2.md](references/sending-example-2.md).\n\nBe quick.\n"
    )
    rebased = rare.replace("(references", "(../references").replace("(#rules", "(../SKILL.md#rules")
    assert result["references/if-the-server-is-down.md"] == f"# If the server is down\n\n{rebased}"
    assert LONG in result["references/sending-example-2.md"]
    before, after = folder.tokens(always_loaded=True)
    assert after < before / 4
    assert folder.tokens()[1] > folder.tokens()[0]
    undo_writes(root)
    assert contents(root) == files


@pytest.mark.parametrize(
    "section",
    [
        "## When to use\n\n",
        "## Before you send\n\n",
        "## If you are an agent\n\n",
        "## When sending to...\n\n",
        "## Examples\n\nNever mail the whole company.\n\n",
        "## Required format\n\nExample:\n",
        "## Troubleshooting\n\n[m-001] Restart it.\n\n",
        "[See](#ports)\n\n## Troubleshooting\n\n### Ports\n\n",
    ],
)
def test_split_leaves_what_every_task_needs_and_what_is_pointed_to(section):
    files = {"SKILL.md": f"# Mail\n\n{section}```sh\n{LONG}```\n"}
    assert zipped(files, split=True) == files


def test_a_rule_that_a_split_moves_out_stays_in_the_references():
    section = f"\n## If the server is down\n\n- Use the queue.\n{RULE}"
    files = {
        "SKILL.md": f"# Mail\n\nSee references/a.md.\n{section}\n```\n{LONG}```\n",
        "references/a.md": f"# A\n{section}- Tell the user.\n",
    }
    assert RULE in zipped(files, split=True)["references/a.md"]
    assert RULE not in zipped(files)["references/a.md"]


def test_the_requests_of_all_files_wait_together(cli):
    root = tree(files := {"a/SKILL.md": WORDY, "b/SKILL.md": RULE})
    done = cli("skill", "zip", root, "--write", "--ask", "ask")
    assert (done.returncode, len(list(Path("ask").iterdir())), contents(root)) == (75, 2, files)


def test_split_keeps_the_tags_around_examples():
    result = zipped({"SKILL.md": f"<examples>\n<one>\n```sh\n{LONG}```\n</one>\n</examples>\n"}, split=True)
    assert re.fullmatch(r"<examples>\n.*references/examples.md.*\n+</examples>\n", result["SKILL.md"])
    assert result["references/examples.md"] == f"# examples\n\n<one>\n```sh\n{LONG}```\n</one>\n"


def test_one_file_can_be_split_and_by_default_nothing_is_written(cli):
    files = {"AGENTS.md": f"# Mail\n\n## Examples\n\n```sh\n{LONG}```\n"}
    root = tree(files)
    done = cli("skill", "zip", root / "AGENTS.md", "--split")
    assert (contents(root), "+When you need an example" in done.stdout) == (files, True)
    assert [line.split()[0] for line in done.stderr.splitlines()[-3:]] == ["Always", "Total", "Nothing"]
    write_in_place(zip_folder(root / "AGENTS.md", split=True))
    assert set(contents(root)) == {"AGENTS.md", "references/examples.md"}
    undo_writes(root / "AGENTS.md")
    assert contents(root) == files


@pytest.mark.parametrize(
    ("title", "body"),
    [
        ("Sample size", "Use at least 30 rows."),
        ("Writing examples", "Keep each one short."),
        ("Rules for examples", "Keep each one short."),
        ("If statements", "Use braces."),
        ("When Claude should use it", "For mail."),
        ("When this is used", "For mail."),
        ("Examples", "Use this layout for each commit."),
        ("Troubleshooting", "Never delete the queue."),
        ("Troubleshooting", "See @help.md for details."),
        ("Troubleshooting", "Repeat the steps above."),
        ("Troubleshooting", "```sh\nsend $ARGUMENTS\n```"),
    ],
)
def test_split_leaves_ordinary_rules_and_what_works_only_in_its_place(title, body):
    files = {"CLAUDE.md": f"# Mail\n\n## {title}\n\n{body}\n\n```sh\n{LONG}```\n"}
    assert zipped(files, split=True) == files


@pytest.mark.parametrize(
    "naming",
    [
        "Post the text of `reply.md` verbatim.",
        "When someone asks a question that the list of common questions answers, copy\n[the reply](reply.md).",
        "The notice is in reply.md.\n\nInclude it word for word.",
        "Run `gh pr create --body-file reply.md`.",
        "Compare the result with reply.md.",
        "See [the rule](reply.md#L1).",
        "Use these as is:\n- reply.md",
        "## Templates\n\n- [Reply](reply.md)",
        "```sh\ncat reply.md\n```",
    ],
)
def test_a_reference_that_is_copied_stays_byte_for_byte(naming):
    assert zipped({"SKILL.md": f"# Mail\n\n{naming}\n", "reply.md": WORDY})["reply.md"] == WORDY


def test_undo_of_a_folder_leaves_a_later_update_unless_forced():
    files = {"SKILL.md": SKILL + WORDY, "references/reply.md": REPLY}
    write_in_place(zip_folder(root := tree(files)))
    update_skill(root / "SKILL.md", "- Be brief.")
    updated = contents(root)
    with pytest.raises(SkillError, match=r"SKILL\.md changed after"):
        undo_writes(root)
    assert contents(root) == updated
    undo_writes(root, force=True)
    assert contents(root) == files
    undo_writes(root / "SKILL.md")
    assert contents(root)["SKILL.md"] == updated["SKILL.md"]


def test_an_action_stays_at_its_place_in_a_reference():
    reply = "# Replies\n\n- Write the draft.\n- Run the spell check.\n- Send the draft.\n"
    files = {"SKILL.md": SKILL + "- Run the spell check.\n", "references/reply.md": reply}
    assert zipped(files) == files
