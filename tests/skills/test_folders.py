"""Folders of skills: references, links, copies, undo and `--split`."""

import json
import os
from pathlib import Path

import pytest

from tersely import update_skill
from tersely.cli import main
from tersely.skills.checks.exact import must_stay_loaded
from tersely.skills.library.folder import zip_folder
from tersely.skills.library.layout import Library
from tersely.skills.library.writing import undo, write_copy, write_in_place
from tersely.skills.parse.contract import Contract
from tersely.support.errors import SkillError
from tersely.support.workers import Workers

RULE = "- Never send a message without a subject.\n"
FRONT = "---\nname: mail\ndescription: Send mail.\n---\n"
SKILL = f"{FRONT}# Mail\n\nSee [replies](references/reply.md).\n\n## Rules\n\n{RULE}"
SHORT = "- Always sign it.\n"
WORDY = SHORT * 2
REPLY = f"# Replies\n\n- Quote the sender.\n{RULE}{WORDY}"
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
    zip_in_place(root, **options)
    return contents(root)


def zip_in_place(path, **options):
    folder = zip_folder(Library(path), **options)
    write_in_place(folder.root, folder.writes())
    return folder


def test_references_are_compressed_and_other_files_stay():
    others = {"README.md": WORDY, "templates/a.md": WORDY, "notes.md": WORDY, "logo.png": "\udc89PNG", "in.md": WORDY}
    others |= {"run.py": "open('in.md')", "SKILL.md": SKILL + "\nCopy `templates/a.md` or `in.md`.\n"}
    root = tree({"references/reply.md": REPLY, **others})
    (note,) = zip_in_place(root).notes
    assert contents(root) == {"references/reply.md": REPLY.replace(WORDY, SHORT), **others}
    assert (Path(note.first.path).name, Path(note.second.path).name, note.kind) == ("SKILL.md", "reply.md", "duplicate")


def test_if_one_file_can_not_be_written_none_is(monkeypatch):
    files = {"a/SKILL.md": f"# A\n\n## Examples\n\n```\n{LONG}```\n", "b/SKILL.md": WORDY}
    root = tree(files)
    rename = os.replace

    def full_disk(draft, target):
        if Path(target).parent.name == "b":
            raise OSError("no space left")
        rename(draft, target)

    monkeypatch.setattr(os, "replace", full_disk)
    with pytest.raises(OSError, match="no space"):
        zip_in_place(root, split=True)
    assert contents(root) == files


def test_split_moves_rare_cases_and_undo_takes_them_back():
    rare = f"Follow [the guide](references/reply.md) and [the rules](#rules).\n\n```sh\n{LONG}[a](b)\n```\n"
    skill = f"{SKILL}\n## If the server is down\n\n{rare}\n## 示例\n\n```sh\n{LONG}```\n"
    files = {"SKILL.md": skill, "references/reply.md": "# Replies\n", "references/示例.md": "mine"}
    root = tree(files)
    folder = zip_in_place(root, split=True)
    result = contents(root)
    assert result["SKILL.md"] == (
        f"{SKILL}\n## If the server is down\n\n"
        "→ [references/if-the-server-is-down.md](references/if-the-server-is-down.md)\n\n"
        "## 示例\n\n→ [references/示例-2.md](references/示例-2.md)\n"
    )
    rebased = rare.replace("(references", "(../references").replace("(#rules", "(../SKILL.md#rules")
    assert result["references/if-the-server-is-down.md"] == f"# If the server is down\n\n{rebased}"
    assert folder.always_loaded.after < folder.always_loaded.before / 4
    undo(root)
    assert contents(root) == files


def test_the_audit_passes_an_offline_split_and_still_sees_a_loss_in_it(capsys):
    rare = f"Read [the guide](guide.md) and [the title](#mail).\n\n### Ports\n\n- Open port 25.\n\n```sh\n{LONG}```\n"
    source = f"# Mail\n\n## Troubleshooting\n\n{rare}\n## Rules\n\n{RULE}"
    Path("old.md").write_text(source, "utf-8")
    zip_in_place(tree({"SKILL.md": source}), split=True)
    assert main(["skill", "audit", "old.md", "mail/SKILL.md"]) == 0
    moved = Path("mail/references/troubleshooting.md")
    moved.write_text(moved.read_text("utf-8").replace("25", "26"), "utf-8")
    assert main(["skill", "audit", "old.md", "mail/SKILL.md"]) == 1
    assert "25 became 26" in capsys.readouterr().out


def test_a_heading_that_another_file_links_to_stays():
    reply = "# Replies\n\n## Tone\n\n- Use names.\n\n## Tone\n\n- Use names.\n"
    assert zipped({"SKILL.md": SKILL, "references/reply.md": reply})["references/reply.md"] != reply
    linking = SKILL.replace("reply.md", "reply.md#tone-1")
    assert zipped({"SKILL.md": linking, "references/reply.md": reply})["references/reply.md"] == reply


@pytest.mark.slow
def test_a_library_is_copied_whole_by_several_processes(cli):
    files = {"a/SKILL.md": SKILL, "a/references/reply.md": REPLY, "b/SKILL.md": WORDY, "c/SKILL.md": "\udcff", "x": "x"}
    root = tree(files, "skills")
    (root / "x").chmod(0o755)
    (root / "CLAUDE.md").symlink_to("b/SKILL.md")
    before = contents(root)
    done = cli("skill", "zip", root, "-o", "out", "--jobs", 2, "--json")
    changed = {"a/references/reply.md": REPLY.replace(WORDY, SHORT), "b/SKILL.md": SHORT, "CLAUDE.md": SHORT}
    assert (contents(Path("out")), contents(root)) == (before | changed, before)
    assert (Path("out/CLAUDE.md").is_symlink(), os.access("out/x", os.X_OK)) == (True, True)
    assert "not UTF-8" in done.stderr
    report = json.loads(done.stdout)
    assert report["always_loaded"]["after"] < report["total"]["after"] < report["total"]["before"]


@pytest.mark.parametrize("target", ["mail/out", "full"])
def test_a_copy_overwrites_nothing(target):
    tree({"keep.md": "x"}, "full")
    with pytest.raises(SkillError, match=r"inside|exists"):
        write_copy(zip_folder(Library(tree({"SKILL.md": WORDY}))), target)


def test_a_file_with_a_secret_is_not_sent_to_a_cluster():
    class Cluster(Workers):
        def map(self, function, items):
            sent.extend(job.text for job in items)
            return super().map(function, items)

    sent = []
    secret = WORDY + "- Use the token `ghp_" + "a1B2c3D4e" * 4 + "`.\n"
    result = zipped({"a/SKILL.md": secret, "b/SKILL.md": WORDY}, workers=Cluster(remote=True))
    assert (sent, result["a/SKILL.md"]) == ([WORDY], secret.replace(WORDY, SHORT))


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


@pytest.mark.parametrize("lead_in", ["Never:", "**Never:**", "__Never:__"])
def test_an_item_under_a_ban_may_not_move_however_the_ban_is_emphasised(lead_in):
    item = Contract(f"{lead_in}\n\n- Mail the whole company.\n").units[-1]
    assert must_stay_loaded(item)


def test_the_requests_of_all_files_wait_together():
    root = tree(files := {"a/SKILL.md": WORDY, "b/SKILL.md": RULE})
    status = main(["skill", "zip", str(root), "--write", "--ask", "ask"])
    assert (status, len(list(Path("ask").iterdir())), contents(root)) == (75, 2, files)


def test_one_file_can_be_split_and_by_default_nothing_is_written(capsys):
    files = {"AGENTS.md": f"# Mail\n\n## Examples\n\n```sh\n{LONG}```\n"}
    root = tree(files)
    assert main(["skill", "zip", "mail/AGENTS.md", "--split"]) == 0
    shown = capsys.readouterr()
    assert (contents(root), "+→ [references" in shown.out, "Always loaded" in shown.err) == (files, True, True)
    zip_in_place(root / "AGENTS.md", split=True)
    assert set(contents(root)) == {"AGENTS.md", "references/examples.md"}
    undo(root / "AGENTS.md")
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
        ("Troubleshooting", "Restart $0 or $name."),
        ("Troubleshooting", "```!\ndate\n```"),
        ("Troubleshooting", "See [the guide][1]."),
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
    root = tree(files)
    zip_in_place(root)
    update_skill(root / "SKILL.md", "- Be brief.")
    updated = contents(root)
    with pytest.raises(SkillError, match=r"SKILL\.md changed after"):
        undo(root)
    assert contents(root) == updated
    undo(root, force=True)
    assert contents(root) == files
    undo(root / "SKILL.md")
    assert contents(root)["SKILL.md"] == updated["SKILL.md"]
