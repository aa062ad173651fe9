"""`--zip` keeps its promises in random set-ups, judged by what each host loads for the user and in a real clone."""

import json
import os
import random
import re
import subprocess

import pytest
from context.setups import PLAIN_GIT, write
from context.writer import API, RELEASE, Mover

from tersely.context import HOSTS, Workspace, read_setup
from tersely.context.zipping import zip_setup
from tersely.skills.library.writing import undo, write_in_place

pytestmark = pytest.mark.slow

USERS = [".claude/CLAUDE.md", ".claude/rules/mine.md", ".codex/AGENTS.md", ".gemini/GEMINI.md"]
ENTRIES = ["CLAUDE.md", "AGENTS.md", "GEMINI.md", "api/CLAUDE.md", "api/AGENTS.md"]
OTHERS = [".claude/CLAUDE.md", ".claude/rules/a.md", ".claude/rules/规则.md", ".claude/more.md", "docs/guide.md"]
LOCALS = ["CLAUDE.local.md", "AGENTS.override.md"]
TRACES = ["project/opencode.json", "home/.pi/agent/settings.json", "home/.codex/config.toml"]
COMMON_BANS = [f"- Never push to the branch `Common{number}`.\n" for number in range(4)]
INDEX_LINE = re.compile(r"^- `([^`]+)`(?: in `([^`]+)`)?: ", re.M)
RULE_NAME = re.compile(r"`((?:Common|Ban|Reply|Stage)\w+)`")


def rules(rng, number):
    """Return an instruction file. Each rule has a name in backticks, which only a common ban shares with others."""
    text = rng.choice(["", "# Shop\n\n"]) + f"- Never delete `Ban{number}`.\n" + "".join(rng.sample(COMMON_BANS, 2))
    if rng.random() < 0.7:
        text += "\n## API\n\n" + "".join(f"- Handlers of kind {n} return `Reply{number}x{n}`.\n" for n in range(12))
    if rng.random() < 0.7:
        text += "\n## Release\n\n" + "".join(f"{n}. Run `Stage{number}x{n}` and read its log.\n" for n in range(1, 12))
    return text


def random_files(rng):
    """Return the files of a set-up, some of which import others or link to them."""
    in_project = rng.sample(ENTRIES + OTHERS + LOCALS, rng.randint(2, 7))
    names = [f"project/{name}" for name in in_project] + [f"home/{name}" for name in rng.sample(USERS, 2)]
    files = {}
    for number, name in enumerate(names):
        target = rng.choice(names[: len(in_project)])
        way_there = os.path.relpath(target, os.path.dirname(name))
        text = rules(rng, number)
        if name.startswith("project/") and isinstance(files.get(target), str) and rng.random() < 0.3:
            files[name] = (way_there,)
            continue
        if name.startswith("project/") and target != name and rng.random() < 0.5:
            text = f"@{way_there}\n\n{text}"
        files[name] = rng.choice([text, text, "\ufeff" + text.replace("\n", "\r\n")])
    ignored = LOCALS + rng.sample([*ENTRIES, *OTHERS, ".claude/", ".agents/"], rng.randint(0, 2))
    files["project/.gitignore"] = "".join(f"/{name}\n" for name in ignored)
    return files | {"project/api/orders.py": ""} | dict.fromkeys(rng.sample(TRACES, rng.randint(0, 2)), "")


def random_model(rng):
    """Return no model, a faithful one, or one that breaks imports. The auditor approves everything."""
    documents = [{"file": name, "description": "Use when releasing."} for name in ENTRIES + OTHERS + LOCALS]
    careless = Mover(change=lambda text: re.sub(r"(@\S+)", r"(\1)", text), documents=documents)
    return rng.choice([None, Mover(documents=documents), Mover([rng.choice([API, RELEASE])]), careless])


def clone(project, target):
    """Commit the project as it is, and return a teammate's copy."""
    subprocess.run(["git", "add", "-A"], cwd=project, check=True)
    subprocess.run(["git", "checkout-index", "-a", f"--prefix={target}/"], cwd=project, check=True)
    subprocess.run(["git", "init", "-q", target], check=True)
    return target


def rule_names(paths):
    return {name for path in paths if path.is_file() for name in RULE_NAME.findall(path.read_text("utf-8"))}


def reachable_rules(project, home):
    """Return the rules that each host can get to, for each folder in which it may start."""
    approval = {"projects": {str(project): {"hasClaudeMdExternalIncludesApproved": True}}}  # of imports from above
    home.mkdir(exist_ok=True)
    (home / ".claude.json").write_text(json.dumps(approval))
    workspaces = {start: Workspace.at(project / start, {"HOME": str(home)}) for start in (".", "api")}
    return {(host, start): rules_for(host, workspace) for host in HOSTS for start, workspace in workspaces.items()}


def rules_for(host, workspace):
    """Return the rules in the files that the host loads, and in those that their indexes name."""
    items = read_setup(host, workspace).items
    paths = [item.path for item in items]
    for item in items:
        for name, folder in INDEX_LINE.findall(item.text):
            paths.append(workspace.resolve(name, workspace.root / folder))
    return rule_names(paths)


def snapshot(*folders):
    """Return the mode of every file, link and folder outside `.git`, with each file's bytes."""
    paths = [path for folder in folders for path in folder.rglob("*") if ".git" not in path.parts]
    return {path: (path.lstat().st_mode, path.is_file() and path.read_bytes()) for path in paths}


@pytest.mark.parametrize("seed", range(30))
def test_no_rule_is_lost_or_leaked_and_undo_restores_everything(tmp_path, seed):
    rng = random.Random(seed)
    project, home, other_home = tmp_path / "project", tmp_path / "home", tmp_path / "nobody"
    write(tmp_path, random_files(rng))
    first_clone = clone(project, tmp_path / "clone")
    shared_rules = rule_names(first_clone.rglob("*.md"))
    users_rules = reachable_rules(project, home)
    teammates_rules = reachable_rules(first_clone, other_home)

    undo_steps = []
    for run in range(2):
        folder = rng.choice([project, project, project, project / "api"])
        workspace = Workspace.at(folder, {"HOME": str(home), "PATH": os.environ["PATH"], **PLAIN_GIT})
        writes = zip_setup(rng.choice(["claude", "claude", *HOSTS]), workspace, random_model(rng)).writes
        if writes:
            undo_steps.append((folder, snapshot(project, home)))
            write_in_place(folder, writes, tmp_path / "store")
        new_clone = clone(project, tmp_path / f"clone{run}")
        assert rule_names(new_clone.rglob("*.md")) == shared_rules
        for host, now in reachable_rules(project, home).items():
            assert not users_rules[host] - now, host
        for host, now in reachable_rules(new_clone, other_home).items():
            assert not teammates_rules[host] - now, host

    for folder, before in reversed(undo_steps):
        undo(folder, home=tmp_path / "store")
        assert snapshot(project, home) == before
